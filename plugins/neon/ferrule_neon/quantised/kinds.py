"""The layers that the quantised rewrites make."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, Self

from ferrule.graph import Dim, Requirements, TensorInfo, dims, layers
from ferrule_neon.packed import Packed
from ferrule_neon.parameters import Fields


class Fused(Packed):
    """Its calls depend on nothing but its parameters and its tensors' types."""

    plans_alike = True


class LookUp(Fused):
    """Inputs: 8 or 16-bit integers, and a table that their bits index."""


@dataclass(frozen=True)
class QuantisedArithmetic(Fused):
    """Dequantises two tensors, unless one is float32 already, applies `arithmetic` and quantises the result."""

    arithmetic: layers.Arithmetic
    addition: Fields | None = field(hash=False)  # A `struct byte_addition` that gives the same results.


@dataclass(frozen=True)
class QuantisedResize(Fused):
    """Dequantises bytes, resizes and quantises them. Nearest neighbours keep their quantisation."""

    resize: layers.Resize


class QuantisedSoftmax(Fused):
    """Along the last axis. Inputs: bytes, and a float64 table of e to the power of each."""


class Extremes(Fused):
    """For each of some blocks of floats: the largest value and the negated smallest, or zero."""


class Grid(Fused):
    """From `Extremes`: the scale and the zero point, as two floats, that spread all the values over uint8."""


class QuantiseToGrid(Fused):
    """Inputs: floats, and their `Grid`."""


@dataclass(frozen=True, kw_only=True)
class Extended(layers.Convolution2d):
    """A convolution whose `output` may differ in type from its input. It waits to be packed."""

    arity = (3, 6)
    output: TensorInfo

    @classmethod
    def of(cls, layer: layers.Convolution2d, **changes: Any) -> Self:
        return cls(**{each.name: getattr(layer, each.name) for each in fields(layer)} | changes)

    def infer(self, inputs: Sequence[TensorInfo], require: Requirements) -> TensorInfo:
        return self.output


@dataclass(frozen=True, kw_only=True)
class ResidualConvolution(Extended):
    """Its bytes, of type `convolved`, and its fourth input then go through a `struct byte_addition`."""

    convolved: TensorInfo
    addition: Fields = field(hash=False)


@dataclass(frozen=True, kw_only=True)
class DequantisingConvolution(Extended):
    """A convolution of bytes that gives floats: activation(sums * grid's scale * factors + bias + residual).

    Inputs: bytes, whole weights, float bias, factors, the grid, and any residual. Then come `scale` and `shift`.
    """

    scale: float = 1.0
    shift: float = 0.0


@dataclass(frozen=True, kw_only=True)
class IntegerLayer(Fused):
    """A packed NHWC convolution. `fields` are those of its struct that do not depend on the input's size."""

    convolution: layers.Convolution2d
    weights: TensorInfo  # As they were before packing.
    fields: Fields = field(hash=False)

    @property
    def kind(self) -> str:
        return "Convolution2d"

    @cached_property
    def kernel(self) -> tuple[int, ...]:
        return dims.fixed(self.weights.shape[1:3])

    def work(self, inputs: Sequence[TensorInfo], output: TensorInfo) -> Dim:
        return self.convolution.work([inputs[0], self.weights], output)


class IntegerConvolution(IntegerLayer):
    """Inputs: data, panels, then the grid if it gives floats, then any residual."""


class Bfloat16Convolution(IntegerLayer):
    """Inputs: floats, panels of bfloat16, and any residual."""


class IntegerDepthwise(IntegerLayer):
    """Inputs: bytes, and chunks of weights."""


@dataclass(frozen=True, kw_only=True)
class WideConvolution(IntegerLayer):
    """With 64-bit sums. Inputs: data, centred int32 weights in panels of one vector, and the bias."""

    depthwise: bool
