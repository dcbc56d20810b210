"""Layers that take or make indices."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from ferrule.graph.descriptor import Descriptor, Requirements
from ferrule.graph.dims import Dim, Shape
from ferrule.graph.tensor import TensorInfo

Combination: TypeAlias = Literal["replace", "sum", "product", "max", "min"]


@dataclass(frozen=True)
class Gather(Descriptor):
    """Picks slices along `axis` by the indices in the second input. Negative indices count from the end."""

    arity = (2, 2)
    axis: int

    def infer(self, inputs: Sequence[TensorInfo], require: Requirements) -> TensorInfo:
        x, indices = inputs
        require.axis(self.axis, x)
        require.that(indices.dtype.kind in "iu", f"indices must be integers, not {indices.dtype}")
        require.that(not x.per_channel, "it cannot move a tensor that is quantised per channel")
        return x.with_shape((*x.shape[: self.axis], *indices.shape, *x.shape[self.axis + 1 :]))


@dataclass(frozen=True)
class Iota(Descriptor):
    """The int64 numbers from 0 up to, but without, `count`."""

    arity = (0, 0)
    count: Dim

    def infer(self, inputs: Sequence[TensorInfo], require: Requirements) -> TensorInfo:
        require.at_least(self.count, 0, "the count is {}, and must be at least {}")
        return TensorInfo([self.count], np.int64)


@dataclass(frozen=True)
class NonZero(Descriptor):
    """The indices of the `count` elements that are not zero, one row for each axis."""

    count: Dim

    def infer(self, inputs: Sequence[TensorInfo], require: Requirements) -> TensorInfo:
        require.that(inputs[0].rank > 0, "it needs at least one axis")
        return TensorInfo([inputs[0].rank, self.count], np.int64)


def _addressed(x: TensorInfo, indices: TensorInfo, require: Requirements) -> Shape:
    """The shape of the slices of x whose leading coordinates lie along the last axis of `indices`."""
    require.that(indices.dtype.kind in "iu", f"indices must be integers, not {indices.dtype}")
    depth = indices.shape[-1] if indices.rank and isinstance(indices.shape[-1], int) else 0
    require.that(1 <= depth <= x.rank, f"{indices} holds no coordinates of {x}")
    require.that(not x.per_channel, "it cannot move a tensor that is quantised per channel")
    return *indices.shape[:-1], *x.shape[depth:]


@dataclass(frozen=True)
class GatherND(Descriptor):
    """Picks the slices whose leading coordinates lie along the second input's last axis. Negative ones count back."""

    arity = (2, 2)

    def infer(self, inputs: Sequence[TensorInfo], require: Requirements) -> TensorInfo:
        return inputs[0].with_shape(_addressed(inputs[0], inputs[1], require))


@dataclass(frozen=True)
class ScatterND(Descriptor):
    """The first input, with the slices that GatherND would pick by the second combined, in order, with the third."""

    arity = (3, 3)
    combination: Combination = "replace"

    def infer(self, inputs: Sequence[TensorInfo], require: Requirements) -> TensorInfo:
        x, indices, updates = inputs
        require.choice("the combination", self.combination, Combination)
        require.that(x.dtype == updates.dtype, f"it cannot update {x} with {updates}")
        require.that(not (x.quantisation or updates.quantisation), "its inputs must be dequantised first")
        shape = _addressed(x, indices, require)
        require.that(len(shape) == updates.rank, f"the updates must have shape {list(shape)}, not {updates}")
        for given, wanted in zip(updates.shape, shape, strict=True):
            require.equal(given, wanted, "an axis of the updates has size {} instead of {}")
        return x


@dataclass(frozen=True)
class ArgSort(Descriptor):
    """The int64 indices that sort the input along `axis`. Equal elements keep their order, and NaN is the largest."""

    axis: int
    descending: bool = False

    def infer(self, inputs: Sequence[TensorInfo], require: Requirements) -> TensorInfo:
        require.axis(self.axis, inputs[0])
        require.that(not inputs[0].per_channel, "only weights may be quantised per channel")
        return TensorInfo(inputs[0].shape, np.int64)


@dataclass(frozen=True)
class NonMaxSuppression(Descriptor):
    """For each class, picks up to `limit` boxes by falling score, and skips those that overlap one already picked.

    Inputs: boxes [batch, count, 4] as two opposite corners, scores [batch, classes, count], and the largest
    intersection over union that is tolerated. A score of minus infinity or NaN is never picked.
    The output is int64 [batch, classes, limit]: indices, followed by -1 where there are too few.
    """

    arity = (3, 3)
    limit: Dim

    def infer(self, inputs: Sequence[TensorInfo], require: Requirements) -> TensorInfo:
        boxes, scores, overlap = inputs
        require.that(all(info.dtype.kind == "f" for info in inputs), "its inputs must be floats")
        require.that(boxes.rank == scores.rank == 3, f"it cannot take boxes {boxes} and scores {scores}")
        require.equal(overlap.size, 1, "the overlap has {} elements instead of {}")
        require.at_least(self.limit, 0, "the limit is {}, and must be at least {}")
        for given, wanted in zip(boxes.shape, (scores.shape[0], scores.shape[2], 4), strict=True):
            require.equal(given, wanted, "an axis of the boxes has size {} instead of {}")
        return TensorInfo((*scores.shape[:2], self.limit), np.int64)
