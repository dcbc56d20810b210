"""The table of a race: times, ratios, shares of the measured peak and geometric means."""

from dataclasses import dataclass
from statistics import geometric_mean


@dataclass(frozen=True)
class Peak:
    seconds: float  # What a bare loop takes for the model's work.
    rate: str


@dataclass(frozen=True)
class Result:
    model: str
    seconds: dict[str, float]  # By contestant, ours first.
    peak: Peak | None


def table(results: list[Result]) -> list[list[str]]:
    ours, *peers = results[0].seconds
    header = ["Model", *(f"{name} ms" for name in (ours, *peers)), *(f"vs {peer}" for peer in peers)]
    rows = [[*header, "% of peak", "Best peer's %", "Measured peak"]]
    ratios = [[result.seconds[peer] / result.seconds[ours] for peer in peers] for result in results]
    for result, speed_ups in zip(results, ratios, strict=True):
        times = [f"{seconds * 1000:.{3 if seconds < 1e-3 else 2}f}" for seconds in result.seconds.values()]
        rows.append([result.model, *times, *(f"{ratio:.2f}x" for ratio in speed_ups), *shares(result)])
    means = [f"{geometric_mean(column):.2f}x" for column in zip(*ratios, strict=True)]
    return [*rows, ["Geometric mean", *[""] * (1 + len(peers)), *means, "", "", ""]]


def shares(result: Result) -> list[str]:
    if not result.peak:
        return ["", "", ""]
    ours, *peers = (100 * result.peak.seconds / seconds for seconds in result.seconds.values())
    return [f"{ours:.0f}", f"{max(peers):.0f}", result.peak.rate]


def aligned(rows: list[list[str]]) -> list[list[str]]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [[row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in rows]


def as_text(rows: list[list[str]]) -> str:
    return "\n".join("  ".join(row).rstrip() for row in aligned(rows))


def as_markdown(rows: list[list[str]]) -> str:
    rule = ["---", *["---:"] * (len(rows[0]) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in [rows[0], rule, *rows[1:]])
