"""Layers that the runtime carries out itself, between stages: branches, loops, and sizes that depend on values."""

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

    takes_compact_types = True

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


@dataclass(frozen=True)
class Loop(Control):
    """Runs `body` until a limit is reached or a condition fails. `Loop.around` works out the last two fields.

    Inputs: the int64 limit, the first condition, `carried` tensors, `sliced` tensors, and others that the body reads.
    The body takes the turn's int64 number, the carried tensors, that row of each sliced one, and the others.
    It gives the next condition, the next carried tensors, and any number of rows.
    Outputs: the last carried tensors, and the rows of all turns, stacked.
    """

    arity = (2, None)
    body: Graph
    carried: int
    sliced: int
    results: tuple[TensorInfo, ...]
    own_sizes: Shape

    @classmethod
    def around(cls, body: Graph, initial: Sequence[TensorInfo], sliced: int = 0, turns: Dim | None = None) -> Loop:
        """A size that changes from turn to turn must be a symbol of its own in the body's carried inputs.

        `initial` are the types of the carried tensors before the loop. Give `turns` only if it is certain.
        """
        carried = [tensor.info for tensor in body.inputs.values()][1 : 1 + len(initial)]
        pairs = zip(carried, initial, strict=True)
        own = [size for a, b in pairs for size, first in zip(a.shape, b.shape, strict=True) if size != first]
        outer = _outer_symbols(body) - dims.symbols_in(own)

        def unknown() -> Dim:
            own.append(dims.fresh())
            return own[-1]

        count = unknown() if turns is None else turns
        stacks = [
            row.info.with_shape(
                [count, *(size if dims.symbols_in([size]) <= outer else unknown() for size in row.shape)]
            )
            for row in list(body.outputs.values())[1 + len(initial) :]
        ]
        return cls(body, len(initial), sliced, (*carried, *stacks), tuple(own))

    @cached_property
    def symbols(self) -> frozenset[Symbol]:
        """The sizes that the loop takes from the enclosing graph."""
        return (_outer_symbols(self.body) | dims.symbols_in(info.shape for info in self.results)) - self.defines

    @property
    def defines(self) -> frozenset[Symbol]:
        return dims.symbols_in(self.own_sizes)

    def infer(self, inputs: Sequence[TensorInfo], require: Requirements) -> list[TensorInfo]:
        limit, condition, *rest = inputs
        taken, given = ([t.info for t in tensors.values()] for tensors in (self.body.inputs, self.body.outputs))
        require.that(len(taken) == len(rest) + 1 and len(given) > self.carried, "its body does not fit its inputs")
        require.that(limit.dtype == np.int64, f"the limit must be int64, not {limit.dtype}")
        require.that(condition.dtype == given[0].dtype == bool, "the conditions must be bool")
        for info in (limit, condition, given[0]):
            require.equal(info.size, 1, "a limit or condition has {} elements instead of {}")
        for inner, *others in zip(taken[1 : 1 + self.carried], rest, given[1:], strict=False):
            for info in others:
                same = (info.dtype, info.rank, info.quantisation) == (inner.dtype, inner.rank, inner.quantisation)
                require.that(same, f"a carried tensor cannot be both {inner} and {info}")
                for size, wanted in zip(info.shape, inner.shape, strict=True):
                    require.that(size == wanted or wanted in self.own_sizes, f"{info} does not fit the carried {inner}")
        return list(self.results)


def layer_symbols(layer: Layer) -> tuple[frozenset[Symbol], frozenset[Symbol]]:
    """The symbols that a layer needs, and those that it defines."""
    descriptor = layer.descriptor
    defined = descriptor.defines if isinstance(descriptor, Control) else frozenset()
    mentioned = descriptor.symbols.union(*[tensor.info.symbols for tensor in (*layer.inputs, *layer.outputs)])
    return mentioned - defined, defined


def _outer_symbols(graph: Graph) -> frozenset[Symbol]:
    used = dims.symbols_in(tensor.shape for tensor in (*graph.inputs.values(), *graph.outputs.values()))
    used |= dims.symbols_in(condition.operands for condition in graph.inherited)
    pairs = [layer_symbols(layer) for layer in graph.layers]
    return used.union(*(needs for needs, _ in pairs)).difference(*(defined for _, defined in pairs))
