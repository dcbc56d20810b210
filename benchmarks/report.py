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
    names = list(max((result.seconds for result in results), key=len))
    rows = [["Model", *(f"{name} ms" for name in names), f"vs {names[1]}", "vs best peer"]]
    rows[0] += ["% of peak", "Best peer's %", "Measured peak"]
    ratios = []
    for result in results:
        mine, *theirs = result.seconds.values()
        ratios.append((theirs[0] / mine, min(theirs) / mine))
        times = [milliseconds(result.seconds[name]) if name in result.seconds else "fails" for name in names]
        rows.append([result.model, *times, *(f"{ratio:.2f}x" for ratio in ratios[-1]), *shares(result)])
    means = [f"{geometric_mean(column):.2f}x" for column in zip(*ratios, strict=True)]
    return [*rows, ["Geometric mean", *[""] * len(names), *means, "", "", ""]]


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:.{3 if seconds < 1e-3 else 2}f}"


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
