"""Layers that take or make indices, in numpy."""

import itertools
from collections.abc import Iterator

import numpy as np

from ferrule.graph import (
    Array,
    TensorInfo,
    dims,
    layers,
)
from ferrule.reference.dispatch import Operand, implements

_BOXES_AT_ONCE = 64
_COMBINATIONS: dict[str, np.ufunc] = {"sum": np.add, "product": np.multiply, "max": np.maximum, "min": np.minimum}


@implements
def gather(layer: layers.Gather, output: TensorInfo, x: Operand, indices: Operand) -> Array:
    return np.take(x.data, indices.data, layer.axis)


@implements
def iota(layer: layers.Iota, output: TensorInfo) -> Array:
    return np.arange(*dims.fixed(output.shape))


@implements
def non_zero(layer: layers.NonZero, output: TensorInfo, x: Operand) -> Array:
    return np.array(np.nonzero(x.data))


@implements
def gather_nd(layer: layers.GatherND, output: TensorInfo, x: Operand, indices: Operand) -> Array:
    return np.asarray(x.data[tuple(np.moveaxis(indices.data, -1, 0))])


@implements
def scatter_nd(layer: layers.ScatterND, output: TensorInfo, x: Operand, indices: Operand, updates: Operand) -> Array:
    result, places = x.data.copy(), tuple(np.moveaxis(indices.data, -1, 0))
    if layer.combination == "replace":
        result[places] = updates.data
    else:
        _COMBINATIONS[layer.combination].at(result, places, updates.data)
    return result


@implements
def arg_sort(layer: layers.ArgSort, output: TensorInfo, x: Operand) -> Array:
    if not layer.descending:
        return np.argsort(x.data, layer.axis, stable=True)
    from_the_end = np.argsort(np.flip(x.data, layer.axis), layer.axis, stable=True)
    return np.asarray(x.data.shape[layer.axis] - 1 - np.flip(from_the_end, layer.axis))


def _area(low: Array, high: Array) -> Array:
    sides = np.maximum(high - low, 0)
    return np.asarray(sides[..., 0] * sides[..., 1])


def _overlapping(a: Array, b: Array, overlap: Array) -> Array:
    """For each box of a and of b, as [count, 2 corners, 2], whether their intersection over union is too large."""
    (low_a, high_a), (low_b, high_b) = a.transpose(1, 0, 2)[:, :, None], b.transpose(1, 0, 2)
    shared = _area(np.maximum(low_a, low_b), np.minimum(high_a, high_b))
    return np.asarray(shared / (_area(low_a, high_a) + _area(low_b, high_b) - shared) > overlap)


def _survivors(boxes: Array, scores: Array, overlap: Array) -> Iterator[int]:
    """Boxes are examined a batch at a time, since most callers need only the first few."""
    order = np.argsort(-scores, stable=True)[: np.count_nonzero(scores > -np.inf)]
    picked = np.empty((0, 2, 2), boxes.dtype)
    for start in range(0, order.size, _BOXES_AT_ONCE):
        indices = order[start : start + _BOXES_AT_ONCE]
        batch = np.sort(boxes[indices].reshape(-1, 2, 2), axis=1)
        alive = np.asarray(~_overlapping(picked, batch, overlap).any(axis=0))
        clashes = np.triu(_overlapping(batch, batch, overlap), 1)
        for place, index in enumerate(indices):
            if alive[place]:
                yield index
                alive &= ~clashes[place]
        picked = np.concatenate([picked, batch[alive]])


@implements
def suppress(
    layer: layers.NonMaxSuppression, output: TensorInfo, boxes: Operand, scores: Operand, overlap: Operand
) -> Array:
    result = np.full(dims.fixed(output.shape), -1)
    for image, kind in np.ndindex(result.shape[:2]):
        survivors = _survivors(boxes.data[image], scores.data[image, kind], overlap.data.reshape(()))
        picked = list(itertools.islice(survivors, result.shape[2]))
        result[image, kind, : len(picked)] = picked
    return result
