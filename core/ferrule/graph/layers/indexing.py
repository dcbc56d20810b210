"""Layers that take or make indices."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ferrule.graph.descriptor import Descriptor, Requirements
from ferrule.graph.dims import Dim
from ferrule.graph.tensor import TensorInfo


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
