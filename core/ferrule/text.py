"""Text for terminals. Names come from models, so they may hold anything."""

from collections.abc import Iterable, Mapping


def printable(text: str) -> str:
    """With an escape, such as \\x1b, in place of each character that could steer a terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def shortened(name: str, room: int = 60) -> str:
    """Converters join the names of fused layers, and one such name would widen a whole table."""
    return name if len(name) <= room else f"{name[: room // 2 - 3]}...{name[-room // 2 :]}"


def table(columns: Mapping[str, str], rows: Iterable[Iterable[object]]) -> str:
    """`columns` maps each heading to a number format, or to "" for text. None leaves a cell empty."""
    from tabulate import tabulate  # It is slow to import.

    cells = [
        [
            "" if cell is None else printable(format(cell, form))
            for cell, form in zip(row, columns.values(), strict=True)
        ]
        for row in rows
    ]
    sides = ["right" if form else "left" for form in columns.values()] if cells else None
    return tabulate(cells, list(columns), disable_numparse=True, colalign=sides)
