"""Layers that combine the elements along axes."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from ferrule.graph.descriptor import Descriptor, Requirements
from ferrule.graph.tensor import TensorInfo

Reduction: TypeAlias = Literal["sum", "mean", "max", "min", "product"]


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
