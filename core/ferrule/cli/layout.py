"""Lays a graph out from top to bottom, in time that grows with its size. Long edges get lanes between the nodes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

NODE_WIDTH, _LANE_WIDTH = 236, 14  # Each with the gap beside it.


@dataclass(frozen=True)
class Layout:
    """`tracks[node]` maps rows to x: the node's own centre, then its lane in each row that its edges pass."""

    rows: list[int]
    tracks: list[dict[int, int]]


def lay_out(sources: Sequence[Sequence[int]]) -> Layout:
    """`sources[node]` lists the earlier nodes that it reads."""
    readers: list[list[int]] = [[] for _ in sources]
    for node, read in enumerate(sources):
        for source in read:
            readers[source].append(node)
    rows = _rows(sources, readers)
    members: dict[int, list[int]] = defaultdict(list)
    for node, row in enumerate(rows):
        for passed in range(row, max((rows[reader] for reader in readers[node]), default=row + 1)):
            members[passed].append(node)
    tracks: list[dict[int, int]] = [{} for _ in sources]
    for row in sorted(members):
        above = {node: sources[node] if rows[node] == row else [node] for node in members[row]}
        wishes = {node: _wish([tracks[source][row - 1] for source in above[node]]) for node in members[row]}
        order = sorted(wishes, key=wishes.__getitem__)
        widths = [NODE_WIDTH if rows[node] == row else _LANE_WIDTH for node in order]
        for node, x in zip(order, _spread([wishes[node] for node in order], widths), strict=True):
            tracks[node][row] = round(x)
    return Layout(rows, tracks)


def _rows(sources: Sequence[Sequence[int]], readers: Sequence[Sequence[int]]) -> list[int]:
    """Each node stands right above its first reader. One with no reader stands right below its last source."""
    rows: list[int] = []
    for read in sources:
        rows.append(1 + max((rows[source] for source in read), default=-1))
    for node in reversed(range(len(rows))):
        if readers[node]:
            rows[node] = min(rows[reader] for reader in readers[node]) - 1
    return rows


def _wish(above: Sequence[int]) -> float:
    """Under what it comes from, but a little nearer the middle, so that a long graph does not drift sideways."""
    return 0.9 * fmean(above) if above else 0


def _spread(wishes: Sequence[float], widths: Sequence[int]) -> list[float]:
    """The centres nearest to the sorted `wishes` that leave each its width. Neighbours that collide move as one."""
    offsets, edge = [], 0
    for width in widths:
        offsets.append(edge + width / 2)
        edge += width
    groups: list[tuple[float, int]] = []  # The shift and size of each.
    for wish, offset in zip(wishes, offsets, strict=True):
        shift, size = wish - offset, 1
        while groups and groups[-1][0] > shift:
            other, count = groups.pop()
            shift, size = (shift * size + other * count) / (size + count), size + count
        groups.append((shift, size))
    shifts = [shift for shift, size in groups for _ in range(size)]
    return [shift + offset for shift, offset in zip(shifts, offsets, strict=True)]
