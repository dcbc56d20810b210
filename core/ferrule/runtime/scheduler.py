"""Prepares one stage: has each backend rewrite its subgraphs and create workloads, and gives every tensor a place."""

import dataclasses
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from ferrule.graph import Graph, Layer, Tensor, layers
from ferrule.graph.graph import free_tensors
from ferrule.plugin import SHARED_HOST_MEMORY, TensorHandle, View
from ferrule.runtime.backend import Backend, blaming
from ferrule.runtime.memory_plan import MemoryPlan, aligned
from ferrule.runtime.partition import subgraphs
from ferrule.runtime.schedule import (
    Buffer,
    Crossing,
    Memory,
    Observation,
    Operation,
    Rewrite,
    Schedule,
    Segment,
    Slot,
    WorkloadInfo,
)
from ferrule.runtime.sub_tensors import concat_in_place, slice_in_place


@dataclass
class Preparation:
    """What all stages of a Session share while they are prepared."""

    backend_of: dict[Layer, Backend]
    observer: Callable[[Layer], Callable[..., None]] | None = None  # Gives the function that sees a layer's outputs.
    workloads: list[WorkloadInfo] = field(default_factory=list)
    rewrites: list[Rewrite] = field(default_factory=list)
    current: tuple[Backend, Graph] | None = None  # The subgraph in hand, which is to blame if preparing fails.


def prepare(members: Sequence[Layer], outputs: Sequence[Tensor], preparation: Preparation) -> Schedule:
    scheduler, observer = _Scheduler(preparation), preparation.observer
    inputs = {tensor: scheduler.add_input(tensor) for tensor in free_tensors(members)}
    for backend, graph in subgraphs(members, outputs, preparation.backend_of, separately=observer is not None):
        preparation.current = backend, graph
        scheduler.add_subgraph(backend, graph)
        if observer:
            scheduler.add_observation(observer(graph.layers[0]), graph.layers[0].outputs)
    preparation.current = None
    return scheduler.finish(inputs, {tensor: scheduler.add_output(tensor) for tensor in outputs})


class _Scheduler:
    def __init__(self, preparation: Preparation) -> None:
        self._workloads, self._rewrites = preparation.workloads, preparation.rewrites
        self._parts: list[Segment | Crossing | Observation] = []
        self._slots: dict[Tensor, dict[Memory, Slot]] = defaultdict(dict)
        self._buffers: list[Buffer] = []
        self._constants: dict[Buffer, tuple[Slot, Tensor]] = {}
        self._readers: Counter[Buffer] = Counter()
        self._time = 0

    def add_input(self, tensor: Tensor) -> Slot:
        slot = self._create(tensor, SHARED_HOST_MEMORY)
        slot.buffer.callers = True
        return slot

    def add_output(self, tensor: Tensor) -> Slot:
        slot = self._fetch(tensor, SHARED_HOST_MEMORY)
        if slot.buffer.callers or slot.buffer.constant or not slot.is_whole:  # Each output is an array of its own.
            slot = self._cross(tensor, slot, SHARED_HOST_MEMORY)
        slot.buffer.callers = True
        return slot

    def add_subgraph(self, backend: Backend, graph: Graph) -> None:
        start = time.perf_counter()
        rewritten = backend.rewrite(graph)
        self._rewrites.append(Rewrite(backend.name, start, time.perf_counter() - start))
        for tensor in free_tensors(rewritten.layers, rewritten.outputs.values()):
            self._fetch(tensor, backend.memory)
        for layer in rewritten.layers:
            if not self._add_in_place(layer, backend.memory):
                self._add_workload(layer, backend)
        for name, tensor in graph.outputs.items():
            self._slots[tensor] = {backend.memory: self._fetch(rewritten.outputs[name], backend.memory)}

    def add_observation(self, report: Callable[..., None], tensors: Sequence[Tensor]) -> None:
        slots = [self._fetch(tensor, SHARED_HOST_MEMORY) for tensor in tensors]
        self._parts.append(Observation(report, slots))
        self._read(slots)

    def _add_in_place(self, layer: Layer, memory: Memory) -> bool:
        if not isinstance(layer.descriptor, layers.Slice | layers.Concat) or memory.sub_tensor_alignment is None:
            return False
        parts = [self._fetch(tensor, memory) for tensor in layer.inputs]
        if isinstance(layer.descriptor, layers.Slice):
            slot = slice_in_place(layer.descriptor, parts[0], layer.output.info)
        else:
            whole = Buffer(memory, layer.output.info, self._time, self._time)
            slot = Slot(whole, whole.info) if concat_in_place(layer.descriptor, parts, whole) else None
            self._buffers += [whole] if slot else []
        if slot:
            self._slots[layer.output][memory] = slot
        return slot is not None

    def _add_workload(self, layer: Layer, backend: Backend) -> None:
        start = time.perf_counter()
        workload, memory = backend.create_workload(layer), backend.memory
        seconds = time.perf_counter() - start
        taken = [tensor for index, tensor in enumerate(layer.inputs) if index not in workload.absorbed]
        inputs = [self._fetch(tensor, memory) for tensor in taken]
        if isinstance(workload, View):
            self._slots[layer.output][memory] = dataclasses.replace(inputs[0], info=layer.output.info)
            return
        constant_bytes = workload.constant_bytes + sum(t.value.nbytes for t in taken if t.value is not None)
        identity = len(self._workloads), layer.name, layer.kind, backend.name
        parameters = {
            field.name: getattr(layer.descriptor, field.name) for field in dataclasses.fields(layer.descriptor)
        }
        self._workloads.append(info := WorkloadInfo(*identity, parameters, constant_bytes, start, seconds))
        outputs = [self._create(tensor, memory) for tensor in layer.outputs]
        work = layer.descriptor.work([tensor.info for tensor in layer.inputs], outputs[0].info)
        self._segment(backend).operations.append(Operation(info, workload, inputs, outputs, work, str(info)))
        self._read(inputs)

    def _segment(self, backend: Backend) -> Segment:
        latest = self._parts[-1] if self._parts else None
        if not isinstance(latest, Segment) or latest.backend is not backend:
            self._parts.append(latest := Segment(backend))
        return latest

    def _read(self, slots: Iterable[Slot]) -> None:
        """Note what the latest operation reads, and move on to the next."""
        for slot in slots:
            buffer = slot.outermost().buffer
            buffer.last = self._time
            self._readers[buffer] += 1
        self._time += 1

    def _create(self, tensor: Tensor, memory: Memory) -> Slot:
        self._buffers.append(Buffer(memory, tensor.info, self._time, self._time))
        self._slots[tensor][memory] = Slot(self._buffers[-1], tensor.info)
        return self._slots[tensor][memory]

    def _fetch(self, tensor: Tensor, memory: Memory) -> Slot:
        """The tensor in `memory`. It crosses over, by way of the host, if it is not there yet."""
        places = self._slots[tensor]
        if memory in places:
            return places[memory]
        if tensor.is_constant:
            slot = self._create(tensor, memory)
            slot.buffer.constant, self._constants[slot.buffer] = True, (slot, tensor)
            return slot
        on_host = memory is SHARED_HOST_MEMORY
        source = next(iter(places.values())) if on_host else self._fetch(tensor, SHARED_HOST_MEMORY)
        return self._cross(tensor, source, memory)

    def _cross(self, tensor: Tensor, source: Slot, memory: Memory) -> Slot:
        inwards, target = memory is not SHARED_HOST_MEMORY, self._create(tensor, memory)
        self._parts.append(Crossing(tensor, *((source, target) if inwards else (target, source)), inwards))
        self._read([source])
        return target

    def finish(self, inputs: dict[Tensor, Slot], outputs: dict[Tensor, Slot]) -> Schedule:
        exclusive = {}
        for crossing in self._movable_crossings():
            host = crossing.host.outermost().buffer
            crossing.other.buffer.movable = True
            host.first, host.last = 0, self._time  # If it is adopted, the device may use it at any time.
            ours = (inputs if crossing.inwards else outputs).get(crossing.tensor)
            if ours is crossing.host and self._readers[host] == (1 if crossing.inwards else 0):
                exclusive[crossing.tensor] = crossing
        temporary = [b for b in self._buffers if not (b.callers or b.constant or b.inside)]
        arenas = {
            memory: (buffers, MemoryPlan([(buffer.first, buffer.last) for buffer in buffers], memory.alignment))
            for memory, buffers in _by_memory(temporary).items()
        }
        self._slots.clear()  # So that each constant is freed once it is stored.
        return Schedule(self._parts, inputs, outputs, arenas, _store_constants(self._constants), exclusive)

    def _movable_crossings(self) -> list[Crossing]:
        """Those whose far side could be the host's very memory: it fills a buffer that no other crossing touches."""
        crossings = [part for part in self._parts if isinstance(part, Crossing)]
        touched = Counter(crossing.other.outermost().buffer for crossing in crossings)
        return [
            crossing
            for crossing in crossings
            if (buffer := crossing.other.buffer).memory.moves_handles and buffer.memory is not SHARED_HOST_MEMORY
            if crossing.other.is_whole and not buffer.constant and touched[buffer] == 1
        ]


def _store_constants(constants: dict[Buffer, tuple[Slot, Tensor]]) -> dict[Slot, TensorHandle]:
    """Put each memory's constants into one block, in the order of their use. It takes them out of `constants`."""
    handles = {}
    for memory, buffers in _by_memory(constants).items():
        sizes = [aligned(np.asarray(constants[buffer][1].value).nbytes, memory.alignment) for buffer in buffers]
        offsets = np.cumsum([0, *sizes]).tolist()
        with blaming(f"Could not store {offsets[-1]} bytes of constants in {memory.kind} memory"):
            block = memory.allocate(max(offsets[-1], 1))
            for buffer, offset in zip(buffers, offsets, strict=False):
                slot, tensor = constants.pop(buffer)
                buffer.home, value = (block, offset), np.asarray(tensor.value)
                handles[slot] = handle = memory.handle(block, offset, value.shape, value.dtype)
                if value.size:  # Packed weights are views, which host memory can take with no copy in between.
                    memory.write(handle, value if memory is SHARED_HOST_MEMORY else np.asarray(value, order="C"))
    return handles


def _by_memory(buffers: Iterable[Buffer]) -> dict[Memory, list[Buffer]]:
    groups = defaultdict(list)
    for buffer in buffers:
        groups[buffer.memory].append(buffer)
    return groups
