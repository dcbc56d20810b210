"""Layers that only the optional passes make. A backend meets them only if it calls those passes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ferrule.graph import dims
from ferrule.graph.descriptor import Descriptor, Requirements
from ferrule.graph.dims import Dim, Shape
from ferrule.graph.layers.convolution import BatchMatMul, Convolution2d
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


@dataclass(frozen=True)
class LayerNormalisation(Descriptor):
    """d / sqrt(mean(d * d) + epsilon) along the last axis, where d is x - mean(x) if `centred`, and else x.

    Optional further inputs are a factor, then an offset, for each position along that axis.
    """

    arity = (1, 3)
    epsilon: float
    centred: bool = True

    def infer(self, inputs: Sequence[TensorInfo], require: Requirements) -> TensorInfo:
        x, *others = inputs
        require.that(x.dtype.kind == "f" and x.rank > 0, f"it needs rows of floats, not {x}")
        require.that(all(info == x.with_shape(x.shape[-1:]) for info in others), f"its parameters do not fit {x}")
        return x


@dataclass(frozen=True)
class Attention(Descriptor):
    """softmax(queries @ keys * scale + mask) @ values, over the last two axes. The others broadcast.

    The inputs are queries [..., m, d], keys [..., d, n], values [..., n, e] and an optional mask.
    """

    arity = (3, 4)
    scale: float

    def infer(self, inputs: Sequence[TensorInfo], require: Requirements) -> TensorInfo:
        queries, keys, values, *mask = inputs
        require.that(queries.dtype.kind == "f", f"it needs floats, not {queries}")
        scores = BatchMatMul().infer([queries, keys], require)
        masked = scores.with_shape(require.broadcast(scores.shape, *(info.shape for info in mask)))
        require.equal(masked.shape[-1], scores.shape[-1], "its mask covers {} keys, but there are {}")
        return BatchMatMul().infer([masked, values], require)

    def work(self, inputs: Sequence[TensorInfo], output: TensorInfo) -> Dim:
        depth, keys = inputs[1].shape[-2:]
        return dims.product(output.shape[:-1]) * keys * (depth + output.shape[-1])
