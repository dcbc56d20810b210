"""Layers that only the optional passes make. A backend meets them only if it calls those passes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ferrule.graph.descriptor import Requirements
from ferrule.graph.dims import Dim, Shape
from ferrule.graph.layers.convolution import Convolution2d
from ferrule.graph.layers.image import Pair
from ferrule.graph.layers.movement import Movement
from ferrule.graph.tensor import TensorInfo


@dataclass(frozen=True, kw_only=True)
class FusedConvolution2d(Convolution2d):
    """activation(convolution + bias + residual) * scale + shift, on floats.

    The inputs are data, weights, bias and, optionally, a residual with the output's shape.
    """

    arity = (3, 4)
    scale: float = 1.0
    shift: float = 0.0

    def infer(self, inputs: Sequence[TensorInfo], require: Requirements) -> TensorInfo:
        result = super().infer(inputs[:3], require)
        require.that(all(info == result for info in inputs[3:]), f"its residual must be {result}")
        return result


@dataclass(frozen=True)
class Interleave(Movement):
    """Weaves the phases of a strided transposed convolution into one NHWC image, and crops that.

    Pixel (y, x) of phase (a, b) lands at (y * strides[0] + a - offset[0], x * strides[1] + b - offset[1]).
    The phases come in row-major order, as separate inputs or along the channels of a single one.
    """

    arity = (1, None)
    strides: Pair
    offset: tuple[Dim, Dim]
    size: tuple[Dim, Dim]

    def output_shape(self, inputs: Sequence[TensorInfo], require: Requirements) -> Shape:
        batch, _, _, channels = inputs[0].shape
        return batch, *self.size, channels * len(inputs) // (self.strides[0] * self.strides[1])
