"""Carries out the control layers."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from ferrule.graph import Array, Graph, Layer, Sizes, Tensor, dims, layers
from ferrule.graph.dims import Symbol
from ferrule.runtime.binding import Workspace
from ferrule.runtime.run import Action, Run

Subprogram: TypeAlias = Callable[[Sequence[Array], dict[Symbol, int], Workspace], list[Array]]


def control_action(layer: Layer, prepare: Callable[[Graph], Subprogram]) -> Action:
    match layer.descriptor:
        case layers.ReadSizes(sizes):
            return _read_sizes(layer.inputs[0], sizes)
        case layers.WriteSizes(sizes, shape):
            return _write_sizes(layer.output, sizes, shape)
        case layers.If() as branches:
            return _Branch(layer, branches, prepare).run
    raise NotImplementedError(layer.kind)


def _define(run: Run, sizes: dims.Shape, values: Sequence[int]) -> None:
    for size, value in zip(sizes, values, strict=True):
        if symbol := dims.as_symbol(size):
            run.symbols[symbol] = value


def _read_sizes(source: Tensor, sizes: dims.Shape) -> Action:
    return lambda run: _define(run, sizes, run.arrays[source].ravel().tolist())


def _write_sizes(target: Tensor, sizes: dims.Shape, shape: tuple[int, ...]) -> Action:
    def write(run: Run) -> None:
        wrapped = [(value + 2**63) % 2**64 - 2**63 for value in Sizes(run.symbols).shape(sizes)]  # As int64 would.
        run.arrays[target] = np.array(wrapped, np.int64).reshape(shape)

    return write


class _Branch:
    def __init__(self, layer: Layer, descriptor: layers.If, prepare: Callable[[Graph], Subprogram]) -> None:
        self._inputs, self._outputs = layer.inputs, layer.outputs
        self._then, self._else = prepare(descriptor.then_graph), prepare(descriptor.else_graph)

    def run(self, run: Run) -> None:
        condition, *inputs = (run.arrays[tensor] for tensor in self._inputs)
        results = (self._then if condition.item() else self._else)(inputs, run.symbols, run.workspace)
        for tensor, array in zip(self._outputs, results, strict=True):
            run.arrays[tensor] = array
            _define(run, tensor.shape, array.shape)
