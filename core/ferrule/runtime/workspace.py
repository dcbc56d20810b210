"""The arenas and bindings that one run at a time uses."""

from collections import OrderedDict, defaultdict
from collections.abc import Hashable
from typing import Any

from ferrule.resources import memory_bytes
from ferrule.runtime.backend import blaming
from ferrule.runtime.profile import Recorder
from ferrule.runtime.schedule import Memory

_MOST_BINDINGS = 64  # For each stage.
_GROWTH = 1.25  # An arena grows by at least this factor, since growing discards the bindings.


class Workspace:
    """Runs in parallel each take their own. The bindings of one with a `recorder` time every step."""

    def __init__(self, recorder: Recorder | None = None) -> None:
        self.recorder = recorder
        self.turns: int | None = None  # Of the outermost loop in progress, and those within it.
        self.placements: dict[object, list[Any]] = defaultdict(list)  # The latest of each memory plan.
        self._arenas: dict[Memory, tuple[Any, int]] = {}
        self._bindings: dict[object, OrderedDict[Hashable, Any]] = defaultdict(OrderedDict)

    def find(self, stage: object, sizes: Hashable) -> Any:
        bindings = self._bindings[stage]
        binding = bindings.get(sizes)
        if binding:
            bindings.move_to_end(sizes)
        return binding

    def keep(self, stage: object, sizes: Hashable, binding: Any) -> None:
        bindings = self._bindings[stage]
        bindings[sizes] = binding
        if len(bindings) > _MOST_BINDINGS:
            bindings.popitem(last=False)

    def arena(self, memory: Memory, nbytes: int) -> Any:
        """A block of at least `nbytes`, shared with all other bindings."""
        capacity = self._arenas.get(memory, (None, 0))[1]
        if nbytes > capacity or not capacity:
            if self._arenas.pop(memory, None):
                self._bindings.clear()
            capacity = max(nbytes, min(int(capacity * _GROWTH), memory_bytes()), 1)
            self._arenas[memory] = self._allocate(memory, capacity), capacity
        return self._arenas[memory][0]

    def _allocate(self, memory: Memory, nbytes: int) -> Any:
        with blaming(f"Could not allocate {nbytes} bytes of {memory.kind} memory"):
            try:
                return memory.allocate(nbytes)
            except Exception:
                self.placements.clear()  # Or smaller sizes would reuse the placement that is too large.
                raise
