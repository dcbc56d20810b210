"""Binds a schedule to one set of sizes, and keeps bindings for reuse."""

import math
from collections import OrderedDict, defaultdict
from collections.abc import Hashable
from typing import Any

import numpy as np

from ferrule.errors import BackendError
from ferrule.graph import Array, Sizes, Tensor
from ferrule.plugin import HostHandle, Step, TensorHandle, TensorHandleFactory
from ferrule.runtime.backend import blaming
from ferrule.runtime.schedule import Buffer, Schedule, Segment, Slot

_MOST_BINDINGS = 64
_GROWTH = 1.25  # An arena grows by at least this factor, since growing discards the bindings.


class Workspace:
    """The arenas and bindings that one run at a time uses. Runs in parallel each take their own."""

    def __init__(self) -> None:
        self._arenas: dict[TensorHandleFactory[Any], tuple[Any, int]] = {}
        self._bindings: OrderedDict[Hashable, Binding] = OrderedDict()

    def find(self, key: Hashable) -> "Binding | None":
        binding = self._bindings.get(key)
        if binding:
            self._bindings.move_to_end(key)
        return binding

    def keep(self, key: Hashable, binding: "Binding") -> None:
        self._bindings[key] = binding
        if len(self._bindings) > _MOST_BINDINGS:
            self._bindings.popitem(last=False)

    def arena(self, memory: TensorHandleFactory[Any], nbytes: int) -> Any:
        """A block of at least `nbytes`, shared with all other bindings."""
        capacity = self._arenas.get(memory, (None, 0))[1]
        if nbytes > capacity or not capacity:
            if self._arenas.pop(memory, None):
                self._bindings.clear()
            capacity = max(nbytes, int(capacity * _GROWTH), 1)
            with blaming(f"Could not allocate {capacity} bytes of {memory.kind} memory"):
                self._arenas[memory] = memory.allocate(capacity), capacity
        return self._arenas[memory][0]


class _Handles:
    """Makes one handle for each slot of a schedule."""

    def __init__(self, schedule: Schedule, sizes: Sizes, workspace: Workspace) -> None:
        self._sizes = sizes
        self._homes: dict[Buffer, tuple[Any, int]] = {}
        self._made: dict[Slot, TensorHandle] = {}
        self.external: dict[Buffer, list[HostHandle]] = defaultdict(list)
        for memory, (buffers, plan) in schedule.arenas.items():
            offsets, total = plan.place([math.prod(sizes.shape(b.info.shape)) * b.info.dtype.itemsize for b in buffers])
            block = workspace.arena(memory, total)
            self._homes.update((buffer, (block, offset)) for buffer, offset in zip(buffers, offsets, strict=True))

    def of(self, slot: Slot) -> TensorHandle:
        if slot not in self._made:
            buffer, shape = slot.buffer, self._sizes.shape(slot.info.shape)
            if buffer.external:
                self.external[buffer].append(HostHandle(shape, slot.info.dtype))
                self._made[slot] = self.external[buffer][-1]
            else:
                self._made[slot] = buffer.memory.view(*(buffer.home or self._homes[buffer]), shape, slot.info.dtype)
        return self._made[slot]


class Binding:
    """A stage's steps for one set of sizes."""

    def __init__(self, schedule: Schedule, sizes: Sizes, workspace: Workspace) -> None:
        handles = _Handles(schedule, sizes, workspace)
        self._steps = [step for segment in schedule.segments for step in _bind(segment, handles, sizes)]
        self._outputs = [(t, sizes.shape(slot.info.shape), t.dtype) for t, slot in schedule.outputs.items()]
        self._external = [
            (tensor, handle)
            for tensor, slot in (schedule.inputs | schedule.outputs).items()
            for handle in handles.external[slot.buffer]
        ]

    def run(self, arrays: dict[Tensor, Array]) -> None:
        """Read the stage's inputs from `arrays`, and add its outputs as new arrays."""
        for tensor, shape, dtype in self._outputs:
            arrays[tensor] = _new_output(tensor, shape, dtype)
        for tensor, handle in self._external:
            array = arrays[tensor]
            handle.array = array if array.shape == handle.shape else array.reshape(handle.shape)
        try:
            for step in self._steps:
                step.execute()
        except Exception:
            with blaming(f"Running {step.label} failed"):
                raise
        finally:
            for _, handle in self._external:
                del handle.array


def _new_output(tensor: Tensor, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    try:
        return np.empty(shape, dtype)
    except (MemoryError, ValueError) as error:
        raise BackendError(f"Could not allocate {tensor.name!r} as {dtype}{list(shape)}: {error}") from None


def _bind(segment: Segment, handles: _Handles, sizes: Sizes) -> list[Step]:
    steps = []
    for label, workload, inputs, outputs in segment.operations:
        try:
            targets = [handles.of(slot) for slot in outputs]
            if any(handle.size for handle in targets):
                steps.append(workload.bind([handles.of(slot) for slot in inputs], targets, sizes))
                steps[-1].label = label
        except Exception:
            with blaming(f"Binding {label} failed"):
                raise
    return segment.backend.link(steps) if segment.backend and steps else steps
