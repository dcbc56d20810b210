"""The table of a race: times, ratios, shares of the measured peak and geometric means. And its chart."""

from dataclasses import dataclass
from pathlib import Path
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

    @property
    def ratios(self) -> tuple[float, float]:
        """Against the first peer, and against the best."""
        ours, *peers = self.seconds.values()
        return peers[0] / ours, min(peers) / ours


def table(results: list[Result]) -> list[list[str]]:
    names = list(max((result.seconds for result in results), key=len))
    rows = [["Model", *(f"{name} ms" for name in names), f"vs {names[1]}", "vs best peer"]]
    rows[0] += ["% of peak", "Best peer's %", "Measured peak"]
    for result in results:
        times = [milliseconds(result.seconds[name]) if name in result.seconds else "fails" for name in names]
        rows.append([result.model, *times, *(f"{ratio:.2f}x" for ratio in result.ratios), *shares(result)])
    means = [f"{geometric_mean(column):.2f}x" for column in zip(*(result.ratios for result in results), strict=True)]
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


def draw(results: list[Result], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((7, 1 + 0.3 * len(results)), layout="constrained")
    axes, ordered = figure.subplots(), sorted(results, key=lambda result: result.ratios)
    for column, (label, shift) in enumerate([("the native runtime", 0.2), ("the best peer", -0.2)]):
        places = [row + shift for row in range(len(ordered))]
        axes.barh(places, [result.ratios[column] for result in ordered], 0.4, label=label)
    axes.set_yticks(range(len(ordered)), [result.model for result in ordered])
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xlabel("Times faster than")
    axes.legend(loc="lower right")
    figure.savefig(path)
