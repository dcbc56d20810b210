"""Places buffers in an arena, so that those which are never alive together share memory."""

import itertools
from collections.abc import Sequence

_MOST_ALIVE = 256  # Planning takes the square of this number, so those beyond it get room of their own.


def aligned(nbytes: int, alignment: int) -> int:
    return -(-nbytes // alignment) * alignment


class MemoryPlan:
    """Lifetimes, as inclusive (first, last) times, are known once. Sizes change with each new input shape."""

    def __init__(self, lifetimes: Sequence[tuple[int, int]], alignment: int) -> None:
        self._lifetimes, self._alignment = lifetimes, alignment
        self._conflicts: list[list[int]] = [[] for _ in lifetimes]
        self._apart: set[int] = set()
        alive: list[int] = []
        for index in sorted(range(len(lifetimes)), key=lifetimes.__getitem__):
            alive = [other for other in alive if lifetimes[other][1] >= lifetimes[index][0]]
            if len(alive) >= _MOST_ALIVE:
                alive.remove(longest := max(alive, key=lambda other: lifetimes[other][1]))
                self._apart.add(longest)
            for other in alive:
                self._conflicts[other].append(index)
                self._conflicts[index].append(other)
            alive.append(index)

    def place(self, sizes: Sequence[int]) -> tuple[list[int], int]:
        """Each buffer's offset, and the arena's size.

        The largest go first. If that wastes memory, those alive at the fullest times do, or the longest-lived.
        """
        indices, live = range(len(sizes)), self._live_bytes(sizes)
        plan = self._place_in_order(sizes, sorted(indices, key=sizes.__getitem__, reverse=True))
        if plan[1] <= 1.08 * max(live) or self._apart:
            return plan
        fullest = [(-max(live[first : last + 1]), first, last) for first, last in self._lifetimes]
        longest = [(first - last,) for first, last in self._lifetimes]
        others = [self._place_in_order(sizes, sorted(indices, key=ranks.__getitem__)) for ranks in (fullest, longest)]
        return min(plan, *others, key=lambda each: each[1])

    def _place_in_order(self, sizes: Sequence[int], order: Sequence[int]) -> tuple[list[int], int]:
        """Each buffer goes as low as it fits."""
        spans: dict[int, tuple[int, int]] = {}
        for index in [index for index in order if index not in self._apart] if self._apart else order:
            size, offset = aligned(sizes[index], self._alignment), 0
            for start, end in sorted([spans[other] for other in self._conflicts[index] if other in spans]):
                if offset + size <= start:
                    break
                offset = max(offset, end)
            spans[index] = offset, offset + size
        total = max((end for _, end in spans.values()), default=0)
        for index in sorted(self._apart):
            spans[index] = total, (total := total + aligned(sizes[index], self._alignment))
        return [spans[index][0] for index in range(len(sizes))], total

    def peak(self, sizes: Sequence[int]) -> int:
        """The most bytes that are alive at once, which no plan can beat."""
        return max(self._live_bytes(sizes))

    def _live_bytes(self, sizes: Sequence[int]) -> list[int]:
        """At each time."""
        changes = [0] * (max((last for _, last in self._lifetimes), default=0) + 2)
        for (first, last), size in zip(self._lifetimes, sizes, strict=True):
            changes[first] += size
            changes[last + 1] -= size
        return list(itertools.accumulate(changes))
