"""Sparse weights."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import tflite

from ferrule.errors import ModelError
from ferrule.graph import Array
from ferrule.resources import require_memory


def densified(values: Array, shape: Sequence[int], sparsity: tflite.SparsityParameters) -> Array:
    """The stored values are the leaves of a tree with one level for each axis, and one for each axis of a block."""
    require_memory(math.prod(shape) * values.itemsize)
    levels = [sparsity.DimMetadata(level) for level in range(sparsity.DimMetadataLength())]
    places = np.zeros((1, 0), np.int64)  # A row for each node of the level, with its index at every level so far.
    for level in levels:
        if level.Format() == tflite.DimensionType.DENSE:
            if max(len(places), 1) * level.DenseSize() > math.prod(shape):
                raise ModelError("a sparse tensor holds more values than its shape")
            counts, indices = np.array(level.DenseSize()), np.tile(np.arange(level.DenseSize()), len(places))
        else:
            counts = np.diff(_indices(level.ArraySegmentsType(), level.ArraySegments()))
            indices = _indices(level.ArrayIndicesType(), level.ArrayIndices())
            if counts.sum() != indices.size or indices.min(initial=0) < 0:
                raise ModelError("a sparse tensor's indices do not fit its segments")
        places = np.column_stack([np.repeat(places, counts, axis=0), indices])
    order = sparsity.TraversalOrderAsNumpy().tolist()
    coordinates = [places[:, order.index(axis)] for axis in range(len(shape))]
    for block in range(sparsity.BlockMapLength()):
        axis, depth = sparsity.BlockMap(block), order.index(len(shape) + block)
        coordinates[axis] = coordinates[axis] * levels[depth].DenseSize() + places[:, depth]
    dense = np.zeros(shape, values.dtype)
    dense[tuple(coordinates)] = values
    return dense


def _indices(kind: int, table: Any) -> Array:
    vector = {1: tflite.Int32Vector, 2: tflite.Uint16Vector, 3: tflite.Uint8Vector}[kind]()
    vector.Init(table.Bytes, table.Pos)
    return np.array(vector.ValuesAsNumpy() if vector.ValuesLength() else [], np.int64)
