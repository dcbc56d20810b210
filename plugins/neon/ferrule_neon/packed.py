"""The layers that only this backend's rewrites make."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self, TypeAlias

from ferrule.graph import Descriptor, Dim, Requirements, Shape, Sizes, TensorInfo, dims, layers
from ferrule_neon import parameters
from ferrule_neon.parameters import Fields

# How products are summed: as floats; as bytes, 16-bit integers or exact floats that stand for bytes; or in 64 bits.
Method: TypeAlias = Literal["floats", "quads", "pairs", "exact floats", "wide"]
OPERANDS_IN_A_LANE: dict[Method, int] = {"floats": 1, "quads": 4, "pairs": 2, "exact floats": 1, "wide": 1}


@dataclass(frozen=True)
class Packed(Descriptor):
    """Stands for layers whose inputs no longer have their usual form."""

    arity = (2, 5)
    result: TensorInfo

    def infer(self, inputs: Sequence[TensorInfo], require: Requirements) -> TensorInfo:
        return self.result

    def resolve(self, sizes: Sizes) -> Self:
        """Its planner evaluates the little that it needs."""
        return self


@dataclass(frozen=True, kw_only=True)
class PackedConvolution(Packed):
    """An NHWC convolution. Inputs: data, packed weights, bias, then any residual, then any `transformed` weights."""

    convolution: layers.Convolution2d
    convolved: Shape  # The result's shape, before any `row_phases` are interleaved.
    weights: TensorInfo  # As they were before packing.
    method: Method
    panel_width: int
    fold: int = 1
    row_phases: int = 1
    depthwise: bool = False
    winograd: bool = False
    transformed: bool = False

    @property
    def kind(self) -> str:
        return "Convolution2d"

    @cached_property
    def kernel(self) -> tuple[int, ...]:
        return dims.fixed(self.weights.shape[1:3])

    @cached_property
    def epilogue(self) -> Fields:
        layer = self.convolution
        if isinstance(layer, layers.FusedConvolution2d):
            return parameters.epilogue(layer.activation, layer.scale, layer.shift)
        return parameters.epilogue(None)

    def work(self, inputs: Sequence[TensorInfo], output: TensorInfo) -> Dim:
        return self.convolution.work([inputs[0], self.weights], output)


class PaddedMatMul(Packed):
    """A BatchMatMul whose right matrix has its rows padded to whole vectors."""

    def work(self, inputs: Sequence[TensorInfo], output: TensorInfo) -> Dim:
        return layers.BatchMatMul().work(inputs, output)
