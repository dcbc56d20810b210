"""Layers that the runtime carries out itself, between stages: branches, and sizes that depend on values."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ferrule.errors import UnsupportedError
from ferrule.graph import dims
from ferrule.graph.descriptor import Descriptor, Requirements
from ferrule.graph.dims import Dim, Shape, Symbol
from ferrule.graph.graph import Graph, Layer
from ferrule.graph.tensor import TensorInfo


@dataclass(frozen=True)
class Control(Descriptor):
    """A layer that no backend is asked about."""

    @property
    def defines(self) -> frozenset[Symbol]:
        """The symbols whose values are known once the layer has run."""
        return frozenset()

    @property
    def graphs(self) -> tuple[Graph, ...]:
        """The graphs that the layer runs."""
        return tuple(value for value in vars(self).values() if isinstance(value, Graph))


@dataclass(frozen=True)
class ReadSizes(Control):
    """Gives each symbol of `sizes` the value of one element of the input. See `GraphBuilder.read_sizes`."""

    sizes: Shape

    @property
    def defines(self) -> frozenset[Symbol]:
        return self.symbols

    def infer(self, inputs: Sequence[TensorInfo], require: Requirements) -> list[TensorInfo]:
        require.that(inputs[0].dtype.kind in "iu", f"sizes must be integers, not {inputs[0].dtype}")
        return []


@dataclass(frozen=True)
class WriteSizes(Control):
    """Makes an int64 tensor of the given `shape` from `sizes`."""

    arity = (0, 0)
    sizes: Shape
    shape: tuple[int, ...]

    def infer(self, inputs: Sequence[TensorInfo], require: Requirements) -> TensorInfo:
        require.equal(len(self.sizes), dims.product(self.shape), "{} sizes cannot fill {} elements")
        return TensorInfo(self.shape, np.int64)


@dataclass(frozen=True)
class If(Control):
    """Runs one of two graphs. The first input is the condition; the others are the inputs of both graphs.

    `results` are the outputs' types. `If.between` works them out.
    """

    arity = (1, None)
    then_graph: Graph
    else_graph: Graph
    results: tuple[TensorInfo, ...]

    @classmethod
    def between(cls, then_graph: Graph, else_graph: Graph) -> If:
        """Each size that depends on the branch taken gets a new symbol."""
        graphs = then_graph, else_graph
        first, second = ([(t.dtype, t.rank, t.info.quantisation) for t in g.outputs.values()] for g in graphs)
        if first != second:
            raise UnsupportedError("the outputs of an If's branches differ in number, type or rank")
        outer = _outer_symbols(then_graph)

        def merged(a: Dim, b: Dim) -> Dim:
            return a if a == b and dims.symbols_in([a]) <= outer else dims.fresh()

        pairs = zip(then_graph.outputs.values(), else_graph.outputs.values(), strict=True)
        return cls(*graphs, tuple(a.info.with_shape(map(merged, a.shape, b.shape)) for a, b in pairs))

    @cached_property
    def symbols(self) -> frozenset[Symbol]:
        """The sizes that the branches take from the enclosing graph."""
        return _outer_symbols(self.then_graph) | _outer_symbols(self.else_graph)

    @property
    def defines(self) -> frozenset[Symbol]:
        return dims.symbols_in(info.shape for info in self.results) - self.symbols

    def infer(self, inputs: Sequence[TensorInfo], require: Requirements) -> list[TensorInfo]:
        require.that(inputs[0].dtype == bool, f"the condition must be bool, not {inputs[0].dtype}")
        require.equal(inputs[0].size, 1, "the condition has {} elements instead of {}")
        for graph in (self.then_graph, self.else_graph):
            declared = [tensor.info for tensor in graph.inputs.values()]
            require.that(declared == list(inputs[1:]), "each branch must take the inputs that follow the condition")
        return list(self.results)


def layer_symbols(layer: Layer) -> tuple[frozenset[Symbol], frozenset[Symbol]]:
    """The symbols that a layer needs, and those that it defines."""
    descriptor = layer.descriptor
    defined = descriptor.defines if isinstance(descriptor, Control) else frozenset()
    mentioned = descriptor.symbols | dims.symbols_in(tensor.shape for tensor in (*layer.inputs, *layer.outputs))
    return mentioned - defined, defined


def _outer_symbols(graph: Graph) -> frozenset[Symbol]:
    used = dims.symbols_in(tensor.shape for tensor in (*graph.inputs.values(), *graph.outputs.values()))
    used |= dims.symbols_in(condition.operands for condition in graph.inherited)
    pairs = [layer_symbols(layer) for layer in graph.layers]
    return used.union(*(needs for needs, _ in pairs)).difference(*(defined for _, defined in pairs))
