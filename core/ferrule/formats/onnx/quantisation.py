"""Quantisation. In ONNX an integer tensor has no scale of its own, so one is attached only around these operators."""

from typing import Any

import numpy as np

from ferrule.errors import UnsupportedError
from ferrule.formats.onnx.node import Node, operator
from ferrule.formats.onnx.protos import element_type
from ferrule.formats.onnx.windows import conv
from ferrule.graph import Quantisation, Tensor, layers


def _quantisation(node: Node, x: Tensor, scale: Tensor, zero: Tensor | None, axis: int, block: int) -> Quantisation:
    if block:
        raise UnsupportedError("blocked quantisation is not supported")
    scales = node.value(scale, "scale")
    zero_points = node.value(zero, "zero point") if zero else 0
    return Quantisation(scales, zero_points, node.axis(axis, x.rank) if scales.size != 1 else None)


@operator("QuantizeLinear")
def quantize_linear(
    node: Node,
    x: Tensor,
    scale: Tensor,
    zero: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    saturate: int = 1,
    precision: int = 0,
) -> Tensor:
    dtype = zero.dtype if zero else element_type(output_dtype) if output_dtype else np.dtype(np.uint8)
    descriptor = layers.Quantize(dtype, _quantisation(node, x, scale, zero, axis, block_size))
    real = x if x.dtype.kind == "f" else node.cast(x, np.float32)
    return node.add(layers.Reinterpret(None), node.add(descriptor, real))


@operator("DequantizeLinear")
def dequantize_linear(
    node: Node,
    x: Tensor,
    scale: Tensor,
    zero: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Tensor:
    stored = node.add(layers.Reinterpret(_quantisation(node, x, scale, zero, axis, block_size)), x)
    return node.add(layers.Dequantize(element_type(output_dtype) if output_dtype else scale.dtype), stored)


@operator("QLinearConv")
def q_linear_conv(node: Node, *inputs: Tensor, **attributes: Any) -> Tensor:
    """Written as a dequantise, convolve, quantise group, which simplification fuses again."""
    x, weights = dequantize_linear(node, *inputs[0:3]), dequantize_linear(node, *inputs[3:6], axis=0)
    unit = node.add(layers.Multiplication(), inputs[1], inputs[4])
    bias = [dequantize_linear(node, stored, unit, axis=0) for stored in filter(None, inputs[8:])]
    return quantize_linear(node, conv(node, x, weights, *bias, **attributes), *inputs[6:8])
