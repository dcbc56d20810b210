"""Binds a schedule to one set of sizes, and runs it."""

from typing import Any

import numpy as np

from ferrule.errors import BackendError
from ferrule.graph import Array, Sizes, Tensor
from ferrule.plugin import SHARED_HOST_MEMORY, FunctionStep, Step, TensorHandle
from ferrule.runtime.backend import blaming
from ferrule.runtime.edges import Edge
from ferrule.runtime.layout import Families, Layout
from ferrule.runtime.schedule import Crossing, Observation, Operation, Schedule, Segment
from ferrule.runtime.workspace import Workspace

STAY = object()
"""In place of an output's array: leave the result in the memory where it is computed."""


class Binding:
    """A stage's steps for one set of sizes."""

    def __init__(self, schedule: Schedule, layout: Layout, sizes: Sizes, workspace: Workspace) -> None:
        self._handles, families = layout.handles(sizes, workspace)
        self._sizes, self._recorder = sizes, workspace.recorder
        self._edges: dict[Crossing, Edge] = {}
        self._steps = [step for part in schedule.parts for step in self._bind(part, families)]
        self._handles.clear()
        sizes.memo.clear()
        self._movable = [edge for crossing, edge in self._edges.items() if crossing.other.buffer.movable]
        self._steps[:0] = [edge.opening() for edge in self._movable if not edge.inwards]
        self._exclusive = {t: self._edges[c] for t, c in schedule.exclusive.items() if c in self._edges}
        self._outputs = [(t, sizes.shape(slot.info.shape), t.dtype) for t, slot in schedule.outputs.items()]
        ends = schedule.inputs | schedule.outputs
        self._families: list[tuple[Tensor, Any]] = [(t, families[s.buffer]) for t, s in ends.items()]
        self._attached: list[Any] = [handle for _, family in self._families for handle, _ in family]

    def _bind(self, part: Segment | Crossing | Observation, families: Families) -> list[Step]:
        if isinstance(part, Crossing):
            return self._bind_crossing(part, families)
        if isinstance(part, Observation):
            seen = [self._handles[slot] for slot in part.slots]
            return [_Report(lambda: part.report(*(handle.array.copy() for handle in seen)))]
        steps = [step for operation in part.operations for step in self._bind_operation(operation)]
        return part.backend.link(steps) if steps and not self._recorder else steps

    def _bind_operation(self, operation: Operation) -> list[Step]:
        handles = self._handles
        inputs, outputs = [handles[slot] for slot in operation.inputs], [handles[slot] for slot in operation.outputs]
        if not (outputs[0].size or any(handle.size for handle in outputs)):
            return []
        try:
            step = operation.workload.bind(inputs, outputs, self._sizes)
            step.label = operation.label
        except Exception:
            with blaming(f"Binding {operation.info} failed"):
                raise
        if self._recorder:
            return [self._recorder.timed(step, operation.info, [*inputs, *outputs], self._sizes.of(operation.work))]
        return [step]

    def _bind_crossing(self, crossing: Crossing, families: Families) -> list[Step]:
        buffer, way = crossing.other.buffer, "to" if crossing.inwards else "from"
        label = f"the transfer of {crossing.tensor.name!r} {way} {buffer.memory.kind} memory"
        host, other = self._handles[crossing.host], self._handles[crossing.other]
        if not host.size:
            return []
        edge = Edge(host, other, crossing.inwards, families[buffer] if buffer.movable else None)
        edge.label, self._edges[crossing] = label, edge
        return [self._recorder.timed(edge, None, [host], 0) if self._recorder else edge]

    def run(self, tensors: dict[Tensor, Any]) -> None:
        """Take the stage's inputs from `tensors`, and add its outputs. An output that is there already is filled."""
        step: Step | None = None
        try:
            self._attach(tensors)
            for step in self._steps:
                step.execute()
        except Exception:
            if step is None or isinstance(step, _Report):
                raise
            with blaming(f"Running {step.label} failed"):
                raise
        finally:
            for handle in self._attached:
                handle.array = None
            for edge in self._movable:
                edge.close()

    def repeat(self, turns: int, rows: dict[Tensor, Array], fixed: dict[Tensor, Array]) -> None:
        """Run once for each turn, with that row of each of `rows`. The outputs are among those."""
        [step, *others] = self._steps or [FunctionStep(lambda: None)]
        try:
            self._attach(fixed | {tensor: array[0, ...] for tensor, array in rows.items()})
            strides = {h: rows[t][0].nbytes for t, family in self._families if t in rows for h, _ in family}
            repeated = not others and step.repeat(turns, strides)
        except Exception:
            with blaming(f"Running {step.label} failed"):
                raise
        finally:
            for handle in self._attached:
                handle.array = None
        for turn in range(0 if repeated else turns):
            self.run(fixed | {tensor: array[turn, ...] for tensor, array in rows.items()})

    def _attach(self, tensors: dict[Tensor, Any]) -> None:
        """Point the external handles at this run's arrays."""
        for tensor, shape, dtype in self._outputs:
            target = tensors.get(tensor)
            if target is None:
                tensors[tensor] = _new_array(tensor, shape)
            elif not self._can_fill(tensor, target, shape):
                resident = self._exclusive.get(tensor) if target is STAY else None
                tensors[tensor] = resident.memory.empty(shape, dtype) if resident else _new_array(tensor, shape)
        for tensor, family in self._families:
            array = tensors[tensor]
            if type(array) is not np.ndarray:
                if self._use_directly(tensor, array):
                    continue
                array = np.asarray(array)
            shape = array.shape
            for handle, offset in family:
                if handle.shape == shape:
                    handle.array = array
                else:
                    SHARED_HOST_MEMORY.move(handle, array, offset)

    def _can_fill(self, tensor: Tensor, target: Any, shape: tuple[int, ...]) -> bool:
        if target is STAY or target.shape != shape:
            return False
        return isinstance(target, np.ndarray) or self._use_directly(tensor, target)

    def _use_directly(self, tensor: Tensor, handle: TensorHandle) -> bool:
        edge = self._exclusive.get(tensor)
        if edge:
            edge.resident = edge.memory.adopt(handle)
        return bool(edge and edge.resident)


class _Report(FunctionStep):
    """Calls the user's own function, whose exceptions pass unchanged."""


def _new_array(tensor: Tensor, shape: tuple[int, ...]) -> Array:
    try:
        return np.empty(shape, tensor.info.dtype)
    except (MemoryError, ValueError) as error:
        raise BackendError(f"Could not allocate {tensor.name!r} as {tensor.dtype}{list(shape)}: {error}") from None
