"""Operators that take or make indices."""

import math

import numpy as np

from ferrule.errors import UnsupportedError
from ferrule.formats.lowering import elementwise, indexing, movement, shapes
from ferrule.formats.onnx.node import OPERATORS, Node, operator
from ferrule.graph import Tensor, dims, layers
from ferrule.graph.layers.indexing import Combination

_COMBINATIONS: dict[str, Combination] = {"none": "replace", "add": "sum", "mul": "product", "max": "max", "min": "min"}
OPERATORS.update(Gather=indexing.gather, GatherElements=indexing.gather_elements, GatherND=indexing.gather_nd)


@operator("ScatterND")
def scatter_nd(node: Node, x: Tensor, indices: Tensor, updates: Tensor, *, reduction: str = "none") -> Tensor:
    if reduction not in _COMBINATIONS:
        raise UnsupportedError(f"reduction={reduction!r} is not supported")
    return node.add(layers.ScatterND(_COMBINATIONS[reduction]), x, indices, updates)


@operator("ScatterElements", "Scatter")
def scatter_elements(
    node: Node, x: Tensor, indices: Tensor, updates: Tensor, *, axis: int = 0, reduction: str = "none"
) -> Tensor:
    return scatter_nd(node, x, indexing.element_coordinates(node, indices, axis), updates, reduction=reduction)


@operator("TensorScatter")
def tensor_scatter(
    node: Node, cache: Tensor, update: Tensor, starts: Tensor | None = None, *, axis: int = -2, mode: str = "linear"
) -> Tensor:
    axis = node.axis(axis, cache.rank)
    places = node.iota(update.shape[axis])
    places = node.plus(places, node.reshape(starts, (starts.shape[0], *[1] * axis))) if starts else places
    if {"linear": False, "circular": True}[mode]:
        places = elementwise.modulo(node, places, node.number(cache.shape[axis]))
    return scatter_elements(node, cache, node.broadcast(places, update.shape[: axis + 1]), update, axis=axis)


@operator("TopK")
def top_k(
    node: Node, x: Tensor, given: Tensor | None = None, *, k: int = 0, axis: int = -1, largest: int = 1, sorted: int = 1
) -> list[Tensor]:
    [count] = node.sizes(given or [k])
    return indexing.top_k(node, x, count, axis, bool(largest))


@operator("OneHot")
def one_hot(node: Node, indices: Tensor, depth: Tensor, values: Tensor, *, axis: int = -1) -> Tensor:
    [count], whole = node.sizes(node.cast(depth, np.int64)), node.cast(indices, np.int64)
    whole = node.select(node.compare(whole, "less", 0), node.plus(whole, node.number(count)), whole)
    off, on = (indexing.gather(node, values, node.constant(index)) for index in (0, 1))
    return indexing.one_hot(node, whole, count, on, off, axis)


@operator("Compress")
def compress(node: Node, x: Tensor, condition: Tensor, *, axis: int | None = None) -> Tensor:
    indices = node.without_axes(shapes.non_zero(node, condition), [0])
    return indexing.gather(node, node.reshape(x, [x.info.size]) if axis is None else x, indices, axis=axis or 0)


@operator("Trilu")
def trilu(node: Node, x: Tensor, k: Tensor | None = None, *, upper: int = 1) -> Tensor:
    diagonals = node.minus(node.iota(x.shape[-1]), node.iota(x.shape[-2], 0, 2))
    return node.select(node.compare(diagonals, "greater_equal" if upper else "less_equal", k or 0), x, 0)


@operator("ReverseSequence")
def reverse_sequence(node: Node, x: Tensor, lengths: Tensor, *, batch_axis: int = 1, time_axis: int = 0) -> Tensor:
    return indexing.reverse_sequences(node, x, lengths, batch_axis, time_axis)


@operator("NonMaxSuppression")
def non_max_suppression(
    node: Node,
    boxes: Tensor,
    scores: Tensor,
    limit: Tensor | None = None,
    overlap: Tensor | None = None,
    threshold: Tensor | None = None,
    *,
    center_point_box: int = 0,
) -> Tensor:
    """Gives a row of (batch, class, box) for each box that is picked."""
    if center_point_box:
        centres, sizes = movement.split_evenly(node, boxes, 2, 2)
        halves = node.times(sizes, 0.5)
        boxes = node.concat([node.minus(centres, halves), node.plus(centres, halves)], 2)
    if threshold:
        scores = node.select(node.compare(scores, "greater", node.reshape(threshold, ())), scores, -math.inf)
    [most] = node.sizes(limit or [0])
    descriptor = layers.NonMaxSuppression(dims.minimum(dims.maximum(most, 0), boxes.shape[1]))
    picked = node.add(descriptor, boxes, scores, overlap or node.constant(0, boxes.dtype))
    places = node.transpose(shapes.non_zero(node, node.compare(picked, "greater_equal", 0)), (1, 0))
    rows = indexing.with_leading_coordinates(node, node.with_axis(picked, -1), 2)
    return indexing.gather_nd(node, rows, places)
