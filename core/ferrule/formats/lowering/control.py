"""Branches and loops. A body is a function that adds its layers through the Lowering that it is given."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import TypeAlias, TypeVar

import numpy as np

from ferrule.errors import UnsupportedError
from ferrule.formats.lowering import movement
from ferrule.formats.lowering.context import ImportBuilder, Lowering
from ferrule.graph import (
    Dim,
    Graph,
    Tensor,
    TensorInfo,
    dims,
    layers,
    limits,
)
from ferrule.graph.builder import needed_layers
from ferrule.graph.graph import free_tensors, numbered

L = TypeVar("L", bound=Lowering)
Tensors: TypeAlias = Sequence[Tensor]
_MOST_UNROLLED = 4  # A scan with no more turns than this is written out, so that it stays within one stage.


def _subgraph(node: L, body: Callable[..., Tensors], parameters: Tensors = ()) -> Graph:
    """A graph whose inputs are `parameters`, then the tensors that it reads from enclosing graphs."""
    builder = ImportBuilder()
    builder.symbolic.update(node.builder.symbolic)
    builder.retries = node.builder.retries
    outputs = body(dataclasses.replace(node, builder=builder), *parameters)
    free = free_tensors(needed_layers(builder.layers, outputs), outputs)
    builder.inputs = numbered(dict.fromkeys([*parameters, *free]))
    return builder.build(numbered(outputs))


def branch(node: L, condition: Tensor, then: Callable[[L], Tensors], otherwise: Callable[[L], Tensors]) -> Tensors:
    if condition.value is not None:
        return then(node) if condition.value.item() else otherwise(node)
    branches = [_subgraph(node, body) for body in (then, otherwise)]
    captured = dict.fromkeys(tensor for graph in branches for tensor in graph.inputs.values())
    graphs = [dataclasses.replace(graph, inputs=numbered(captured)) for graph in branches]
    return node.builder.add_multiple(layers.If.between(*graphs), condition, *captured, name=node.name)


def loop(
    node: L,
    body: Callable[..., Tensors],
    limit: Tensor | None,
    condition: Tensor,
    carried: Tensors,
    sliced: Tensors = (),
) -> Tensors:
    """`body(node, turn, *carried, *rows)` gives the outputs that the body of a Loop layer gives."""
    rows = [Tensor(tensor.name, tensor.info.with_shape(tensor.shape[1:])) for tensor in sliced]
    graph = _settled_body(node, body, [tensor.info for tensor in carried], rows)
    known = node.builder.known(limit) if limit else None
    certain = all(tensor.value is not None and tensor.value.all() for tensor in (condition, graph.outputs["0"]))
    turns = dims.maximum(known.item(), 0) if certain and known is not None else None
    descriptor = layers.Loop.around(graph, [tensor.info for tensor in carried], len(sliced), turns)
    captured = list(graph.inputs.values())[1 + len(carried) + len(sliced) :]
    limit = limit or node.constant(np.iinfo(np.int64).max, np.int64)
    return node.builder.add_multiple(descriptor, limit, condition, *carried, *sliced, *captured, name=node.name)


def _settled_body(node: L, body: Callable[..., Tensors], carried: Sequence[TensorInfo], rows: Tensors) -> Graph:
    """Lower the body until every size that it changes has a symbol of its own."""
    varying: set[Dim] = set()

    def loosened(before: Dim, after: Dim) -> Dim:
        if before == after or before in varying:
            return before
        varying.add(symbol := dims.fresh())
        return symbol

    while True:
        parameters = [Tensor(node.name, info) for info in (TensorInfo((), np.int64), *carried)]
        graph = _subgraph(node, body, [*parameters, *rows])
        pairs = list(zip(carried, list(graph.outputs.values())[1 : 1 + len(carried)], strict=True))
        if any(before.rank != after.rank for before, after in pairs):
            raise UnsupportedError("a tensor changes its rank from one turn to the next")
        wider = [before.with_shape(map(loosened, before.shape, after.shape)) for before, after in pairs]
        if wider == carried:
            return graph
        carried = wider
        limits.require_within(next(node.builder.retries), limits.MOST_RETRIES, "the loops change their sizes {} times")


def scan(node: L, step: Callable[..., Tensors], carried: Tensors, sliced: Tensors) -> Tensors:
    """`step(node, *carried, *rows)` gives the next carried tensors, then rows. Gives the last ones, then the stacks."""
    count = sliced[0].shape[0]
    for tensor in sliced[1:]:
        node.require(lambda a, b: a == b, (count, tensor.shape[0]), "it scans sequences of lengths {} and {}")
    if isinstance(count, int) and 0 < count <= _MOST_UNROLLED:
        turns = []
        for rows in zip(*(movement.unstack(node, tensor, 0, count) for tensor in sliced), strict=True):
            results = step(node, *carried, *rows)
            carried = results[: len(carried)]
            turns.append(results[len(carried) :])
        return [*carried, *(node.stack(rows, 0) for rows in zip(*turns, strict=True))]
    always = node.constant(True)
    return loop(
        node, lambda inner, _, *taken: [always, *step(inner, *taken)], node.number(count), always, carried, sliced
    )
