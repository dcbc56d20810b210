"""Prepares one stage: workloads in order, the buffers that they use, and the copies between memories."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ferrule.errors import BackendError
from ferrule.graph import Graph, Layer, Sizes, Tensor, TensorInfo
from ferrule.graph.graph import free_tensors
from ferrule.plugin import SHARED_HOST_MEMORY, FunctionStep, Step, TensorHandleFactory, View, Workload
from ferrule.runtime.backend import Backend, blaming
from ferrule.runtime.memory_plan import MemoryPlan, aligned
from ferrule.runtime.partition import subgraphs


@dataclass(eq=False)
class Buffer:
    """Room for one tensor and its views, in use from operation `first` to `last`.

    It is in the arena, unless it is `external` (an input or output of the stage) or has a constant `home`.
    """

    memory: TensorHandleFactory[Any]
    info: TensorInfo
    first: int
    last: int
    external: bool = False
    home: tuple[Any, int] | None = None  # (block, offset)


@dataclass(frozen=True, eq=False)
class Slot:
    """A tensor in one memory."""

    buffer: Buffer
    info: TensorInfo


class Operation(NamedTuple):
    label: str
    workload: Workload[Any]
    inputs: list[Slot]
    outputs: list[Slot]


@dataclass
class Segment:
    """Consecutive operations of one backend or, with no backend, copies."""

    backend: Backend | None
    operations: list[Operation] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Schedule:
    segments: list[Segment]
    inputs: dict[Tensor, Slot]
    outputs: dict[Tensor, Slot]
    arenas: dict[TensorHandleFactory[Any], tuple[list[Buffer], MemoryPlan]]


class _Copy(Workload[Any]):
    """Copies a tensor between shared host memory and `memory`."""

    def __init__(self, memory: TensorHandleFactory[Any], inwards: bool) -> None:
        self._memory, self._inwards = memory, inwards

    def bind(self, inputs: Sequence[Any], outputs: Sequence[Any], sizes: Sizes) -> Step:
        [source], [target], memory = inputs, outputs, self._memory
        if self._inwards:
            return FunctionStep(lambda: memory.write(target, source.array))
        return FunctionStep(lambda: memory.read(source, target.array))


def prepare(members: Sequence[Layer], outputs: Sequence[Tensor], backend_of: dict[Layer, Backend]) -> Schedule:
    scheduler = _Scheduler()
    inputs = {tensor: scheduler.add_input(tensor) for tensor in free_tensors(members)}
    for backend, graph in subgraphs(members, outputs, backend_of):
        scheduler.add_subgraph(backend, graph)
    results = {tensor: scheduler.add_output(tensor) for tensor in outputs}
    scheduler.store_constants()
    return Schedule(scheduler.segments, inputs, results, scheduler.plan_arenas())


class _Scheduler:
    def __init__(self) -> None:
        self.segments: list[Segment] = []
        self._slots: dict[Tensor, dict[TensorHandleFactory[Any], Slot]] = defaultdict(dict)
        self._buffers: list[Buffer] = []
        self._constants: dict[Buffer, Tensor] = {}
        self._time = 0

    def add_input(self, tensor: Tensor) -> Slot:
        slot = self._create(tensor, SHARED_HOST_MEMORY)
        slot.buffer.external = True
        return slot

    def add_output(self, tensor: Tensor) -> Slot:
        slot = self._fetch(tensor, SHARED_HOST_MEMORY)
        if slot.buffer.external or slot.buffer in self._constants:  # Each output is an array of its own.
            slot = self._copy(tensor, slot, SHARED_HOST_MEMORY)
        slot.buffer.external = True
        return slot

    def add_subgraph(self, backend: Backend, graph: Graph) -> None:
        rewritten = backend.rewrite(graph)
        for tensor in free_tensors(rewritten.layers, rewritten.outputs.values()):
            self._fetch(tensor, backend.memory)
        for layer in rewritten.layers:
            self._add_layer(backend, layer)
        for name, tensor in graph.outputs.items():
            result = rewritten.outputs.get(name)
            if result is None or (result.dtype, result.rank) != (tensor.dtype, tensor.rank):
                raise BackendError(f"Backend {backend.name!r} lost or changed {tensor} in rewriting its subgraph")
            self._slots[tensor] = {backend.memory: self._fetch(result, backend.memory)}

    def _add_layer(self, backend: Backend, layer: Layer) -> None:
        workload, memory = backend.create_workload(layer), backend.memory
        inputs = [self._fetch(t, memory) for index, t in enumerate(layer.inputs) if index not in workload.absorbed]
        if isinstance(workload, View):
            self._slots[layer.output][memory] = Slot(inputs[0].buffer, layer.output.info)
            return
        outputs = [self._create(tensor, memory) for tensor in layer.outputs]
        self._emit(backend, Operation(f"{layer} on {backend.name!r}", workload, inputs, outputs))

    def _emit(self, backend: Backend | None, operation: Operation) -> None:
        if not self.segments or self.segments[-1].backend is not backend:
            self.segments.append(Segment(backend))
        self.segments[-1].operations.append(operation)
        for slot in operation.inputs:
            slot.buffer.last = self._time
        self._time += 1

    def _create(self, tensor: Tensor, memory: TensorHandleFactory[Any]) -> Slot:
        self._buffers.append(Buffer(memory, tensor.info, self._time, self._time))
        self._slots[tensor][memory] = Slot(self._buffers[-1], tensor.info)
        return self._slots[tensor][memory]

    def _fetch(self, tensor: Tensor, memory: TensorHandleFactory[Any]) -> Slot:
        """The tensor in `memory`. It is copied there, by way of the host, if it is not there yet."""
        places = self._slots[tensor]
        if memory in places:
            return places[memory]
        if tensor.is_constant:
            slot = self._create(tensor, memory)
            self._constants[slot.buffer] = tensor
            return slot
        on_host = memory is SHARED_HOST_MEMORY
        source = next(iter(places.values())) if on_host else self._fetch(tensor, SHARED_HOST_MEMORY)
        return self._copy(tensor, source, memory)

    def _copy(self, tensor: Tensor, source: Slot, memory: TensorHandleFactory[Any]) -> Slot:
        inwards = memory is not SHARED_HOST_MEMORY
        workload, target = _Copy(memory if inwards else source.buffer.memory, inwards), self._create(tensor, memory)
        label = f"the copy of {tensor.name!r} from {source.buffer.memory.kind} to {memory.kind} memory"
        self._emit(None, Operation(label, workload, [source], [target]))
        return target

    def store_constants(self) -> None:
        """Put each memory's constants into one block, in the order of their use."""
        for memory, buffers in _by_memory(list(self._constants)).items():
            values = [np.asarray(self._constants[buffer].value) for buffer in buffers]
            offsets = np.cumsum([0, *(aligned(value.nbytes, memory.alignment) for value in values)]).tolist()
            with blaming(f"Could not store {offsets[-1]} bytes of constants in {memory.kind} memory"):
                block = memory.allocate(max(offsets[-1], 1))
                for buffer, value, offset in zip(buffers, values, offsets, strict=False):
                    buffer.home = block, offset
                    if value.size:
                        memory.write(memory.view(block, offset, value.shape, value.dtype), np.asarray(value, order="C"))

    def plan_arenas(self) -> dict[TensorHandleFactory[Any], tuple[list[Buffer], MemoryPlan]]:
        temporary = [buffer for buffer in self._buffers if not buffer.external and buffer.home is None]
        return {
            memory: (buffers, MemoryPlan([(buffer.first, buffer.last) for buffer in buffers], memory.alignment))
            for memory, buffers in _by_memory(temporary).items()
        }


def _by_memory(buffers: list[Buffer]) -> dict[TensorHandleFactory[Any], list[Buffer]]:
    groups = defaultdict(list)
    for buffer in buffers:
        groups[buffer.memory].append(buffer)
    return groups
