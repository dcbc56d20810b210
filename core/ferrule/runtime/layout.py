"""Gives the tensors of a schedule their handles, for one set of sizes after another."""

import math
import operator
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ferrule.graph import Dim, Shape, Sizes
from ferrule.plugin import SHARED_HOST_MEMORY, HostHandle
from ferrule.resources import memory_bytes, require_memory
from ferrule.runtime.backend import blaming
from ferrule.runtime.edges import Member
from ferrule.runtime.memory_plan import MemoryPlan
from ferrule.runtime.schedule import Buffer, Crossing, Observation, Schedule, Slot
from ferrule.runtime.workspace import Workspace

Families: TypeAlias = dict[Buffer, list[Member]]  # The external handles on each buffer.

_HEADROOM = 1.25  # For sizes that vary, so that a placement also serves the next few shapes.
_LOOSEST = 3  # A placement serves sizes down to this fraction of its own, below which it would spoil the cache.
_MOST_PLACEMENTS = 8


class _Placement(NamedTuple):
    capacities: list[int]
    offsets: list[int]
    total: int


class _Tensor(NamedTuple):
    slot: Slot
    buffer: Buffer
    offset: Dim
    shape: int  # Its position among the distinct shapes.
    dtype: np.dtype[Any]


class Layout:
    """Works out once whatever does not depend on the sizes."""

    def __init__(self, schedule: Schedule) -> None:
        self._constants, self._shapes = schedule.constants, dict[Shape, int]()
        self._tensors = [self._tensor(slot) for slot in dict.fromkeys(_slots(schedule)) if slot not in self._constants]
        self._outputs = [(self._number(s.info.shape), s.info.dtype.itemsize) for s in schedule.outputs.values()]
        self._arenas = [
            (memory, buffers, plan, [(self._number(b.info.shape), b.info.dtype.itemsize) for b in buffers])
            for memory, (buffers, plan) in schedule.arenas.items()
        ]

    def _number(self, shape: Shape) -> int:
        return self._shapes.setdefault(shape, len(self._shapes))

    def _tensor(self, slot: Slot) -> _Tensor:
        outer = slot.outermost()
        return _Tensor(slot, outer.buffer, outer.offset, self._number(slot.info.shape), slot.info.dtype)

    def handles(self, sizes: Sizes, workspace: Workspace) -> tuple[dict[Slot, Any], Families]:
        shapes = list(map(sizes.shape, self._shapes))
        counts = list(map(math.prod, shapes))
        if (nbytes := sum([counts[number] * itemsize for number, itemsize in self._outputs])) > memory_bytes():
            with blaming("Could not allocate the outputs"):
                require_memory(nbytes)
        homes, handles, families = self._homes(counts, workspace), dict[Slot, Any](self._constants), defaultdict(list)
        with blaming("Placing a tensor failed"):
            for slot, buffer, within, number, dtype in self._tensors:
                within = sizes.of(within) if within != 0 and counts[number] else 0
                if buffer.callers:
                    handle = handles[slot] = HostHandle(shapes[number], dtype)
                    handle.memory = SHARED_HOST_MEMORY
                else:
                    block, offset = buffer.home or homes[buffer]
                    handle = handles[slot] = buffer.memory.handle(block, offset + within, shapes[number], dtype)
                if buffer.callers or buffer.movable:
                    handle.external = True
                    families[buffer].append(Member(handle, within))
        return handles, families

    def _homes(self, counts: list[int], workspace: Workspace) -> dict[Buffer, tuple[Any, int]]:
        homes: dict[Buffer, tuple[Any, int]] = {}
        for memory, buffers, plan, elements in self._arenas:
            nbytes = [counts[number] * itemsize for number, itemsize in elements]
            placement = _placement(plan, buffers, nbytes, workspace.placements[plan])
            block = workspace.arena(memory, placement.total)
            homes |= {buffer: (block, offset) for buffer, offset in zip(buffers, placement.offsets, strict=True)}
            if workspace.recorder:
                workspace.recorder.planned(memory.kind, placement.total, plan.peak(nbytes))
        return homes


def _placement(plan: MemoryPlan, buffers: list[Buffer], nbytes: list[int], earlier: list[_Placement]) -> _Placement:
    """The first is exact, since most programs have one shape."""
    loosest = _LOOSEST * sum(nbytes)
    for placement in earlier:
        if all(map(operator.le, nbytes, placement.capacities)) and sum(placement.capacities) <= loosest:
            return placement
    if earlier:
        nbytes = [int(n * _HEADROOM) if buffer.info.symbols else n for buffer, n in zip(buffers, nbytes, strict=True)]
    earlier[:] = [_Placement(nbytes, *plan.place(nbytes)), *earlier[: _MOST_PLACEMENTS - 1]]
    return earlier[0]


def _slots(schedule: Schedule) -> Iterator[Slot]:
    for part in schedule.parts:
        if isinstance(part, Crossing):
            yield from (part.host, part.other)
        elif isinstance(part, Observation):
            yield from part.slots
        else:
            yield from (slot for operation in part.operations for slot in (*operation.inputs, *operation.outputs))
