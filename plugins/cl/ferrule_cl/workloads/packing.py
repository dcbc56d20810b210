"""Rewrites convolutions so that they take their weights as the kernels read them.

Packing is itself made of layers. On constant weights they fold away; on others they run with the model.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ferrule.graph import Descriptor, Layer, Requirements, Sizes, Tensor, TensorInfo, dims, layers, quantised
from ferrule.graph.layers.image import TO_NHWC
from ferrule.passes import Rewriter
from ferrule.passes.packing import centred, padded
from ferrule_cl.arguments import CLAMPED_LINE, activation
from ferrule_cl.workloads.base import ceil_divide
from ferrule_cl.workloads.products import InnerProduct

_FUSED_WORK = 18  # The most taps times blocks of 64 filters for which computing a depthwise layer in place pays.


@dataclass(frozen=True, kw_only=True)
class Packed(Descriptor):
    """Inputs: data, packed weights, bias, then the residual of a float layer or the multipliers of a quantised one."""

    arity = (3, 5)
    convolution: layers.Convolution2d
    weights: TensorInfo  # As they were before packing.
    output: TensorInfo

    def infer(self, inputs: Sequence[TensorInfo], require: Requirements) -> TensorInfo:
        return self.output

    def resolve(self, sizes: Sizes) -> Self:
        return replace(self, convolution=self.convolution.resolve(sizes)) if self.convolution.symbols else self

    def work(self, inputs: Sequence[TensorInfo], output: TensorInfo) -> dims.Dim:
        return self.convolution.work([inputs[0], self.weights], output)

    @property
    def kind(self) -> str:
        return "Convolution2d"


class PackedDepthwise(Packed):
    """One filter for each channel."""


@dataclass(frozen=True, kw_only=True)
class PackedConvolution(Packed):
    """With `planar`, the data are NCHW. With `depthwise`, that runs first, and its weights are the last input."""

    product: InnerProduct
    planar: bool = False
    depthwise: PackedDepthwise | None = None


def is_pointwise(convolution: layers.Convolution2d, weights: TensorInfo) -> bool:
    return (weights.shape[1:3], convolution.strides, convolution.pads) == ((1, 1), (1, 1), ((0, 0), (0, 0)))


def pack_weights(product: InnerProduct, layer: Layer, new: Rewriter) -> Tensor:
    convolution = layer.descriptor
    assert isinstance(convolution, layers.Convolution2d)
    x, weights, bias, *extra = layer.inputs
    filters, height, width, depth = dims.fixed(weights.shape)
    is_depthwise = depth == 1 and filters == convolution.groups
    groups, block = (1, 4) if is_depthwise else (convolution.groups, product.block)
    values = weights
    if x.info.quantisation:
        rule = quantised.for_products(x.info, weights.info, layer.output.info, convolution.activation)
        extra = [_by_group(new.constant(np.broadcast_to(rule.multipliers, filters)), groups, block, new)]
        values, bias = (
            centred(weights, np.int16 if weights.dtype.itemsize == 1 else np.int32, new),
            new.add(layers.Cast(np.int64), bias),
        )
    bias = _by_group(bias, groups, block, new)
    matrices = new.reshape(values, (groups, filters // groups, height * width * depth))
    if is_depthwise:
        depthwise = PackedDepthwise(convolution=convolution, weights=weights.info, output=layer.output.info)
        return new.add(depthwise, x, new.transpose(padded(matrices, (1, 4, 1), new), (0, 2, 1)), bias, *extra)
    packed = PackedConvolution(convolution=convolution, weights=weights.info, output=layer.output.info, product=product)
    packed, x, more = _absorb_producer(packed, x, new)
    return new.add(packed, x, _arranged(matrices, product, new), bias, *extra, *more)


def _by_group(vector: Tensor, groups: int, block: int, new: Rewriter) -> Tensor:
    return padded(new.reshape(vector, (groups, vector.shape[0] // groups)), (1, block), new)


def _arranged(matrices: Tensor, product: InnerProduct, new: Rewriter) -> Tensor:
    """From [groups, filters, terms] to the order that the inner product's source describes."""
    whole = padded(matrices, (1, product.block, product.block), new)
    if not product.tensor_cores:
        return new.transpose(whole, (0, 2, 1))
    groups, filters, terms = whole.shape
    split = new.reshape(whole, (groups, filters // 16, 4, 2, 2, terms // 16, 4, 4))
    if product.operands == "fp16":
        return new.transpose(new.add(layers.Cast(np.float16), split), (0, 5, 1, 2, 4, 6, 3, 7))
    return new.transpose(split, (0, 5, 1, 3, 2, 4, 6, 7))


def _absorb_producer(
    packed: PackedConvolution, x: Tensor, new: Rewriter
) -> tuple[PackedConvolution, Tensor, list[Tensor]]:
    """Saves the launch of the layer before, where the kernel can do its work while it gathers patches."""
    transpose = new.producer(x, layers.Transpose)
    if transpose and transpose.descriptor.order == TO_NHWC and packed.weights.shape[3] % 4:
        return replace(packed, planar=True), transpose.inputs[0], []
    before = new.private_producer(x, PackedDepthwise)
    if before and len(before.inputs) == 3 and can_fuse(before.descriptor, packed):
        source, weights, bias = before.inputs
        joined = new.add(layers.Concat(0), new.reshape(weights, weights.shape[1:]), bias)
        return replace(packed, depthwise=before.descriptor), source, [joined]
    return packed, x, []


def can_fuse(depthwise: PackedDepthwise, pointwise: PackedConvolution) -> bool:
    """Each team repeats the depthwise work for its own filters, so only wide teams and few filters gain."""
    first, second = depthwise.convolution, pointwise.convolution
    channels, height, width, _ = dims.fixed(depthwise.weights.shape)
    filters = dims.fixed(pointwise.weights.shape)[0]
    plain = is_pointwise(second, pointwise.weights) and second.groups == 1
    simple = channels % 4 == 0 and not first.symbols and activation(first.activation)[0] == CLAMPED_LINE
    return plain and simple and is_worth_fusing(pointwise.product, height * width, filters)


def is_worth_fusing(product: InnerProduct, taps: int, filters: int) -> bool:
    return product.tensor_cores and taps * ceil_divide(filters, 64) <= _FUSED_WORK
