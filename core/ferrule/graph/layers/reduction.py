"""Layers that combine the elements along axes."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from ferrule.graph.descriptor import Descriptor, Requirements
from ferrule.graph.tensor import TensorInfo

Reduction: TypeAlias = Literal["sum", "mean", "max", "min", "product"]
Extreme: TypeAlias = Literal["max", "min"]
Accumulation: TypeAlias = Literal["sum", "product"]


@dataclass(frozen=True)
class Reduce(Descriptor):
    """Reduces each of `axes` to size 1."""

    reduction: Reduction
    axes: tuple[int, ...]

    def infer(self, inputs: Sequence[TensorInfo], require: Requirements) -> TensorInfo:
        [x] = inputs
        require.choice("the reduction", self.reduction, Reduction)
        require.that(not x.quantisation, "a quantised tensor must be dequantised first")
        require.that(len(set(self.axes)) == len(self.axes), f"axes {self.axes} repeat")
        for axis in self.axes:
            require.axis(axis, x)
        return x.with_shape(1 if axis in self.axes else size for axis, size in enumerate(x.shape))

    def permuted(self, order: Sequence[int]) -> Descriptor:
        return dataclasses.replace(self, axes=tuple(sorted(map(order.index, self.axes))))


@dataclass(frozen=True)
class Softmax(Descriptor):
    """exp(x) over its sum along `axis`."""

    axis: int

    def infer(self, inputs: Sequence[TensorInfo], require: Requirements) -> TensorInfo:
        [x] = inputs
        require.axis(self.axis, x)
        require.that(x.dtype.kind == "f", f"it needs floats, not {x}")
        return x

    def permuted(self, order: Sequence[int]) -> Descriptor:
        return Softmax(order.index(self.axis))


@dataclass(frozen=True)
class ArgReduce(Descriptor):
    """The int64 index of the first, or `last`, extreme along `axis`, which gets size 1. NaN counts as the extreme."""

    reduction: Extreme
    axis: int
    last: bool = False

    def infer(self, inputs: Sequence[TensorInfo], require: Requirements) -> TensorInfo:
        [x] = inputs
        require.choice("the reduction", self.reduction, Extreme)
        require.axis(self.axis, x)
        require.that(not x.per_channel, "only weights may be quantised per channel")
        require.at_least(x.shape[self.axis], 1, "an axis of size {} has no extreme: it needs at least {}")
        return TensorInfo((1 if axis == self.axis else size for axis, size in enumerate(x.shape)), np.int64)

    def permuted(self, order: Sequence[int]) -> Descriptor:
        return dataclasses.replace(self, axis=order.index(self.axis))


@dataclass(frozen=True)
class Cumulative(Descriptor):
    """The sum or product of each element and those before it along `axis`."""

    reduction: Accumulation
    axis: int

    def infer(self, inputs: Sequence[TensorInfo], require: Requirements) -> TensorInfo:
        [x] = inputs
        require.choice("the reduction", self.reduction, Accumulation)
        require.axis(self.axis, x)
        require.that(x.dtype.kind in "fiu" and not x.quantisation, f"it needs floats or plain integers, not {x}")
        return x


@dataclass(frozen=True)
class Fourier(Descriptor):
    """The discrete Fourier transform of [..., length, (real, imaginary)]. The inverse divides by the length."""

    inverse: bool = False

    def infer(self, inputs: Sequence[TensorInfo], require: Requirements) -> TensorInfo:
        [x] = inputs
        require.that(x.dtype.kind == "f" and x.rank >= 2 and x.shape[-1] == 2, f"it needs pairs of floats, not {x}")
        return x
