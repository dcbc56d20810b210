"""Layers that sum products of an input and weights."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ferrule.graph import dims, limits
from ferrule.graph.descriptor import Descriptor, Requirements
from ferrule.graph.dims import Dim, Shape
from ferrule.graph.layers.elementwise import Activated
from ferrule.graph.layers.image import Pair, Windowed
from ferrule.graph.tensor import TensorInfo


@dataclass(frozen=True, kw_only=True)
class Weighted(Activated):
    """Inputs: data, weights whose first axis is the output channel, and an optional bias for each such channel.

    Quantised weights may have a scale for each output channel. A quantised layer's bias is int32 or int64,
    in units of the input's scale times the weights'.
    """

    arity = (2, 3)

    def weighted_result(self, inputs: Sequence[TensorInfo], shape: Shape, require: Requirements) -> TensorInfo:
        x, weights, *bias = inputs
        if x.quantisation:
            require.that(weights.quantisation and weights.dtype.itemsize <= 2, "it needs 8 or 16-bit quantised weights")
            require.that(weights.quantisation and not weights.quantisation.axis, "per-channel scales must be on axis 0")
            require.that(all(b.dtype in (np.int32, np.int64) for b in bias), "its bias must be int32 or int64")
        else:
            require.that(x.dtype.kind == "f", f"it needs floats or quantised integers, not {x}")
            require.that(all(t.dtype == x.dtype for t in inputs), f"its weights and bias must be {x.dtype} too")
        for info in bias:
            require.that(info.shape == weights.shape[:1], f"its bias must have shape [{weights.shape[0]}], not {info}")
        return self.result(x, shape, require)

    def work(self, inputs: Sequence[TensorInfo], output: TensorInfo) -> Dim:
        return output.size * dims.product(inputs[1].shape[1:])


@dataclass(frozen=True, kw_only=True)
class Convolution(Weighted, Windowed):
    """Weights are laid out like the data: [out, in / groups, height, width], or [out, height, width, in / groups]."""

    groups: int = 1

    def infer(self, inputs: Sequence[TensorInfo], require: Requirements) -> TensorInfo:
        batch, height, width, channels = self.image(inputs[0], require)
        filters, *kernel, depth = self.image(inputs[1], require)
        self.check_window(tuple(kernel), require)
        require.that(not dims.symbols_in(inputs[1].shape), "the shape of its weights must be fixed")
        require.that(self.groups > 0 and filters % self.groups == 0, f"{filters} filters make no {self.groups} groups")
        require.equal(channels, depth * self.groups, "the input has {} channels, but the weights expect {}")
        rows = self.output_size(0, height, kernel[0], require)
        columns = self.output_size(1, width, kernel[1], require)
        return self.weighted_result(inputs, self.in_layout(batch, rows, columns, filters), require)

    def output_size(self, axis: int, size: Dim, kernel: Dim, require: Requirements) -> Dim:
        raise NotImplementedError

    def permuted(self, order: Sequence[int]) -> Descriptor | None:
        return None  # The bias has no layout, so not all inputs would be transposed alike.


@dataclass(frozen=True, kw_only=True)
class Convolution2d(Convolution):
    """A convolution, depthwise and grouped ones included. Negative pads crop the input."""

    def output_size(self, axis: int, size: Dim, kernel: Dim, require: Requirements) -> Dim:
        padded, extent = self.padded(axis, size), self.extent(axis, kernel)
        require.at_least(padded, extent, "the padded input spans {} pixels, but the kernel spans {}")
        return (padded - extent) // self.strides[axis] + 1


@dataclass(frozen=True, kw_only=True)
class TransposeConvolution2d(Convolution):
    """Input pixel i adds tap k of the kernel to output pixel i * stride + k * dilation - leading pad.

    The pads crop the result, and `output_padding` extends it at the bottom and right. An explicit `output_shape`,
    (height, width), takes the place of `output_padding` and the trailing pads.
    """

    output_padding: Pair = (0, 0)
    output_shape: tuple[Dim, Dim] | None = None

    def output_size(self, axis: int, size: Dim, kernel: Dim, require: Requirements) -> Dim:
        for pair in (self.output_padding, self.output_shape or (0, 0)):
            require.that(isinstance(pair, tuple) and len(pair) == 2, f"it needs a (height, width) pair, not {pair!r}")
        limits.require_within(self.strides[0] * self.strides[1], limits.MOST_TAPS, "its strides multiply to {}")
        require.at_least(size, 1, "the input spans {} pixels, and must span at least {}")
        full = (size - 1) * self.strides[axis] + self.extent(axis, kernel) + self.output_padding[axis]
        result = self.output_shape[axis] if self.output_shape else full - self.pads[axis][0] - self.pads[axis][1]
        require.at_least(result, 1, "the output would span {} pixels, and must span at least {}")
        return result

    def work(self, inputs: Sequence[TensorInfo], output: TensorInfo) -> Dim:
        return super().work(inputs, output) // (self.strides[0] * self.strides[1])


@dataclass(frozen=True, kw_only=True)
class FullyConnected(Weighted):
    """Maps the last axis of the input through weights of shape [out, in]."""

    def infer(self, inputs: Sequence[TensorInfo], require: Requirements) -> TensorInfo:
        x, weights = inputs[:2]
        require.that(x.rank >= 1 and weights.rank == 2, f"it needs data and a matrix, not {x} and {weights}")
        require.that(not dims.symbols_in(weights.shape), "the shape of its weights must be fixed")
        require.equal(x.shape[-1], weights.shape[1], "the input has {} features, but the weights expect {}")
        return self.weighted_result(inputs, (*x.shape[:-1], weights.shape[0]), require)


@dataclass(frozen=True)
class BatchMatMul(Descriptor):
    """Matrix products over the last two axes. The leading axes broadcast."""

    arity = (2, 2)

    def infer(self, inputs: Sequence[TensorInfo], require: Requirements) -> TensorInfo:
        a, b = inputs
        require.that(a.rank >= 2 and b.rank >= 2 and a.dtype == b.dtype, f"it cannot multiply {a} by {b}")
        require.that(not (a.quantisation or b.quantisation), "its inputs must be dequantised first")
        require.equal(a.shape[-1], b.shape[-2], "a matrix with {} columns cannot multiply one with {} rows")
        return a.with_shape((*require.broadcast(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1]))

    def work(self, inputs: Sequence[TensorInfo], output: TensorInfo) -> Dim:
        return output.size * inputs[0].shape[-1]
