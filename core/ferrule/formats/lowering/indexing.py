"""Operations that pick elements by index."""

import numpy as np

from ferrule.errors import ModelError
from ferrule.formats.lowering.context import Lowering
from ferrule.formats.lowering.movement import take
from ferrule.graph import Dim, Tensor, layers


def gather(node: Lowering, x: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    axis = node.axis(axis, x.rank)
    if indices.value is None or indices.value.size != 1:
        return node.add(layers.Gather(axis), x, indices)
    index = indices.value.item()
    picked = take(node, x, {axis: (index + x.shape[axis] if index < 0 else index, 1, 1)})
    return node.reshape(picked, (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]))


def with_leading_coordinates(node: Lowering, indices: Tensor, count: int) -> Tensor:
    """Coordinates along the last axis of `indices`, preceded by their own position on the first `count` axes."""
    column = (*indices.shape[:-1], 1)
    own = [node.broadcast(node.iota(column[axis], axis, indices.rank, indices.dtype), column) for axis in range(count)]
    return node.concat([*own, indices], -1)


def element_coordinates(node: Lowering, indices: Tensor, axis: int) -> Tensor:
    """The coordinates of each element of `indices`, with its value in place of that on `axis`."""
    own = [node.iota(size, position, indices.rank, indices.dtype) for position, size in enumerate(indices.shape)]
    own[node.axis(axis, indices.rank)] = indices
    return node.stack((node.broadcast(coordinate, indices.shape) for coordinate in own), -1)


def gather_elements(node: Lowering, x: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    if x.rank != indices.rank:
        raise ModelError(f"{indices.info} cannot index the elements of {x.info}")
    return node.add(layers.GatherND(), x, element_coordinates(node, indices, axis))


def gather_nd(node: Lowering, x: Tensor, indices: Tensor, *, batch_dims: int = 0) -> Tensor:
    return node.add(layers.GatherND(), x, with_leading_coordinates(node, indices, batch_dims))


def top_k(node: Lowering, x: Tensor, k: Dim, axis: int = -1, largest: bool = True) -> list[Tensor]:
    """The values and their indices."""
    axis = node.axis(axis, x.rank)
    indices = take(node, node.add(layers.ArgSort(axis, largest), x), {axis: (0, k, 1)})
    return [gather_elements(node, x, indices, axis=axis), indices]


def one_hot(node: Lowering, indices: Tensor, depth: Dim, on: Tensor, off: Tensor, axis: int) -> Tensor:
    column = node.with_axis(node.cast(indices, np.int64), axis)
    classes = node.iota(depth, node.axis(axis, column.rank), column.rank)
    return node.select(node.compare(column, "equal", classes), on, off)


def reverse_sequences(node: Lowering, x: Tensor, lengths: Tensor, batch_axis: int, time_axis: int) -> Tensor:
    """Reverse the first `lengths` steps of each sequence."""
    batch_axis, time_axis = node.axes([batch_axis, time_axis], x.rank)
    order = [batch_axis, time_axis, *(axis for axis in range(x.rank) if axis not in (batch_axis, time_axis))]
    steps, ends = node.iota(x.shape[time_axis]), node.with_axis(node.cast(lengths, np.int64), 1)
    sources = node.select(node.compare(steps, "less", ends), node.minus(node.minus(ends, 1), steps), steps)
    moved = gather_nd(node, node.transpose(x, order), node.with_axis(sources, -1), batch_dims=1)
    return node.transpose(moved, map(order.index, range(x.rank)))
