"""Runs a graph one workload at a time, with every tensor between guard bytes in the backend's own memory."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ferrule.graph import Array, Graph, Layer, Sizes, Tensor
from ferrule.passes import simplify
from ferrule.plugin import Step, TensorHandle, TensorHandleFactory, View, Workload
from ferrule.runtime.backend import Backend, blaming
from ferrule.runtime.feeds import symbol_values
from ferrule.runtime.partition import place, subgraphs
from ferrule.testing.case import Arrays
from ferrule.testing.compare import during, require

_LEAST_GUARD_BYTES = 256
_GUARD = 0xFF  # A NaN in every float type, so that using what lies beyond an input shows too.


def as_bytes(array: Array) -> Array:
    return np.frombuffer(array.tobytes(), np.uint8)


def blank(shape: Sequence[int], dtype: np.dtype[Any]) -> Array:
    """An array made of guard bytes."""
    return np.full(math.prod(shape) * dtype.itemsize, _GUARD, np.uint8).view(dtype).reshape(shape)


class Guarded:
    """A copy of an array in a block of its own, and no better aligned than the memory promises."""

    def __init__(self, memory: TensorHandleFactory[Any], array: Array, may_be_part: bool = True) -> None:
        margin = math.lcm(_LEAST_GUARD_BYTES, memory.alignment)
        unit = math.lcm((may_be_part and memory.sub_tensor_alignment) or memory.alignment, array.itemsize)
        self._inside = slice(margin + unit, margin + unit + array.nbytes)
        self._before = np.full(self._inside.stop + margin, _GUARD, np.uint8)
        self._before[self._inside] = as_bytes(array)
        self._whole: TensorHandle = memory.tensor(self._before)
        self.handle: TensorHandle = memory.handle(self._whole.block, self._inside.start, array.shape, array.dtype)

    def contents(self) -> Array:
        """The tensor, once the guards are found intact."""
        now = self._whole.numpy()
        require((now[: self._inside.start] == _GUARD).all(), "bytes before its start were overwritten")
        require((now[self._inside.stop :] == _GUARD).all(), "bytes past its end were overwritten")
        return now[self._inside].copy().view(self.handle.dtype).reshape(self.handle.shape)

    def require_unchanged(self) -> None:
        require(np.array_equal(as_bytes(self.contents()), self._before[self._inside]), "it was changed")


class _Run(NamedTuple):
    sizes: Sizes
    arrays: dict[Tensor, Array]

    def value(self, tensor: Tensor) -> Array:
        return self.arrays[tensor] if tensor.value is None else tensor.value


def run_guarded(graph: Graph, backends: Sequence[Backend], feeds: Sequence[Arrays], move: bool = False) -> list[Arrays]:
    """The outputs for each of `feeds`. To `move` is to give the handles other memory after they are bound."""
    graph, by_name = simplify(graph), {backend.name: backend for backend in backends}
    backend_of = {layer: by_name[where.backend] for layer, where in place(graph, backends, {}).items()}
    runs = [_start(graph, arrays) for arrays in feeds]
    for backend, part in subgraphs(graph.layers, list(graph.outputs.values()), backend_of, separately=False):
        rewritten = backend.rewrite(part)
        for layer in rewritten.layers:
            with during(f"In {layer} on {backend.name!r}"):
                _run_layer(backend, layer, runs, move)
        for run in runs:
            run.arrays.update({tensor: run.value(rewritten.outputs[name]) for name, tensor in part.outputs.items()})
    return [{name: run.value(tensor) for name, tensor in graph.outputs.items()} for run in runs]


def _start(graph: Graph, feeds: Arrays) -> _Run:
    infos = {name: tensor.info for name, tensor in graph.inputs.items()}
    sizes = Sizes(symbol_values(infos, tuple(feeds[name].shape for name in infos)))
    return _Run(sizes, {tensor: feeds[name] for name, tensor in graph.inputs.items()})


def _run_layer(backend: Backend, layer: Layer, runs: Sequence[_Run], move: bool) -> None:
    """All runs are bound before any executes, which shows a workload that binding changes."""
    workload = backend.create_workload(layer)
    if isinstance(workload, View):
        for run in runs:
            source = as_bytes(run.value(layer.inputs[0])).view(layer.output.dtype)
            run.arrays[layer.output] = source.reshape(run.sizes.shape(layer.output.shape))
        return
    for bound in [_Bound(backend, layer, workload, run, move) for run in runs]:
        bound.execute()


class _Bound:
    def __init__(self, backend: Backend, layer: Layer, workload: Workload[Any], run: _Run, move: bool) -> None:
        self._memory, self._run, self._move = backend.memory, run, move
        self._left_behind: list[Any] = []  # Kept, so that a step that does not follow its handles cannot crash.
        taken = [tensor for index, tensor in enumerate(layer.inputs) if index not in workload.absorbed]
        self._inputs = [(t, Guarded(self._memory, run.value(t), not t.is_constant)) for t in taken]
        self._outputs = [(t, Guarded(self._memory, blank(run.sizes.shape(t.shape), t.dtype))) for t in layer.outputs]
        inputs, outputs = ([self._handle(*pair) for pair in pairs] for pairs in (self._inputs, self._outputs))
        self._steps: list[Step] = []
        if any(handle.size for handle in outputs):
            with blaming("Binding failed"):
                self._steps = backend.link([workload.bind(inputs, outputs, run.sizes)])
        for handle, (_, guarded) in zip([*inputs, *outputs], [*self._inputs, *self._outputs], strict=True):
            if handle.external:
                self._memory.move(handle, guarded.handle.block, guarded.handle.offset)

    def _handle(self, tensor: Tensor, guarded: Guarded) -> TensorHandle:
        if not self._move or tensor.is_constant:
            return guarded.handle
        elsewhere: TensorHandle = self._memory.tensor(blank(guarded.handle.shape, tensor.dtype))
        elsewhere.external = True
        self._left_behind.append(elsewhere.block)
        return elsewhere

    def execute(self) -> None:
        for step in self._steps:
            with blaming("Running failed"):
                step.execute()
        for tensor, guarded in self._outputs:
            with during(f"Output {tensor.info}"):
                self._run.arrays[tensor] = guarded.contents()
        for tensor, guarded in self._inputs:
            with during(f"Input {tensor.info}"):
                guarded.require_unchanged()
