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


def _survivors(boxes: Array, scores: Array, overlap: Array) -> Iterator[int]:
    low, high = np.minimum(boxes[:, :2], boxes[:, 2:]), np.maximum(boxes[:, :2], boxes[:, 2:])
    areas = (high - low).prod(axis=1)
    waiting = np.argsort(-scores, stable=True)[: np.count_nonzero(scores > -np.inf)]
    while waiting.size:
        best, rest = waiting[0], waiting[1:]
        yield best
        shared = (np.minimum(high[best], high[rest]) - np.maximum(low[best], low[rest])).clip(0).prod(axis=1)
        waiting = rest[~(shared / (areas[best] + areas[rest] - shared) > overlap)]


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
