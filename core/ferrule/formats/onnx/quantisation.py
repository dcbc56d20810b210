"""Quantisation. In ONNX an integer tensor has no scale of its own, so one is attached only around these operators."""

from typing import Any

import ml_dtypes
import numpy as np

from ferrule.formats.lowering import linear, movement
from ferrule.formats.onnx import compact
from ferrule.formats.onnx.convolution import conv
from ferrule.formats.onnx.linear import centred
from ferrule.formats.onnx.node import Node, operator
from ferrule.formats.onnx.protos import element_type
from ferrule.graph import Quantisation, Tensor, layers


def _quantisation(
    node: Node, x: Tensor, scale: Tensor, zero: Tensor | None, axis: int, block: int
) -> Quantisation | None:
    """None if the parameters need arithmetic: they come in blocks, change from run to run, or are not positive."""
    zeros = zero.value if zero else np.array(0)
    if block or scale.value is None or zeros is None or not (np.isfinite(scale.value) & (scale.value > 0)).all():
        return None
    return Quantisation(scale.value, zeros, node.axis(axis, x.rank) if scale.value.size != 1 else None)


def _spread(node: Node, values: Tensor, x: Tensor, axis: int, block: int) -> Tensor:
    """Scales or zero points as float32, shaped to broadcast against x."""
    values = compact.convert(node, values, np.dtype(np.float32))
    if values.info.size == 1:
        return node.reshape(values, ())
    axis = node.axis(axis, x.rank)
    if not block:
        return node.reshape(values, (values.info.size, *[1] * (x.rank - 1 - axis)))
    before, count, after = values.shape[:axis], values.shape[axis], values.shape[axis + 1 :]
    repeated = node.broadcast(node.with_axis(values, axis + 1), (*before, count, block, *after))
    return movement.take(node, node.reshape(repeated, (*before, count * block, *after)), {axis: (0, x.shape[axis], 1)})


def _stored(node: Node, real: Tensor, dtype: np.dtype[Any], quantisation: Quantisation) -> Tensor:
    return node.add(layers.Reinterpret(None), node.add(layers.Quantize(dtype, quantisation), real))


@operator("QuantizeLinear", "com.microsoft.QuantizeLinear")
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
    real, scale = (t if t.dtype == np.float16 else compact.convert(node, t, np.dtype(np.float32)) for t in (x, scale))
    ordinary = dtype.kind in "iu"
    if ordinary and (quantisation := _quantisation(node, x, scale, zero, axis, block_size)):
        return _stored(node, real, dtype, quantisation)
    y = node.over(node.widened(real), _spread(node, scale, x, axis, block_size))
    y = node.apply("round", y) if compact.is_integer(dtype) else y
    y = node.plus(y, _spread(node, zero, x, axis, block_size)) if zero else y
    if ordinary:
        return _stored(node, y, dtype, Quantisation(1))
    if compact.is_integer(dtype):
        limits = ml_dtypes.iinfo(dtype)  # type: ignore[no-untyped-call]
        y = node.apply("clip", y, limits.min, limits.max)
    return compact.convert(node, y, dtype, bool(saturate))


@operator("DequantizeLinear", "com.microsoft.DequantizeLinear")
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
    dtype = element_type(output_dtype) if output_dtype else scale.dtype
    x, scale, zero = compact.widened(node, x), compact.widened(node, scale), zero and compact.widened(node, zero)
    if x.dtype.kind in "iu" and (quantisation := _quantisation(node, x, scale, zero, axis, block_size)):
        descriptor = layers.Dequantize(dtype if dtype == np.float16 else np.float32)
        return node.cast(node.add(descriptor, node.add(layers.Reinterpret(quantisation), x)), dtype)
    y = centred(node, x, zero and _spread(node, zero, x, axis, block_size), np.float32)
    return node.cast(node.times(y, _spread(node, scale, x, axis, block_size)), dtype)


def real(node: Node, x: Tensor, scale: Tensor, zero: Tensor | None = None, *, axis: int = 1) -> Tensor:
    """Dequantised to float32. Simplification fuses a group of this, an operator and a quantisation again."""
    return dequantize_linear(node, x, node.widened(scale), zero, axis=axis)


@operator("DynamicQuantizeLinear")
def dynamic_quantize_linear(node: Node, x: Tensor) -> list[Tensor]:
    low, high = (node.reshape(node.reduce(extreme, x, range(x.rank)), ()) for extreme in ("min", "max"))
    low = node.smaller(low, 0)
    scale = node.over(node.minus(node.larger(high, 0), low), 255)
    scale = node.plus(scale, node.larger(node.minus(1, node.apply("ceil", scale)), 0))  # A scale of 0 becomes 1.
    zero = quantize_linear(node, node.apply("neg", low), scale)
    return [quantize_linear(node, x, scale, zero), scale, zero]


@operator("QLinearConv")
def q_linear_conv(node: Node, *inputs: Tensor, **attributes: Any) -> Tensor:
    x, weights = real(node, *inputs[0:3]), real(node, *inputs[3:6], axis=0)
    bias = [real(node, stored, node.times(inputs[1], inputs[4]), axis=0) for stored in filter(None, inputs[8:])]
    return quantize_linear(node, conv(node, x, weights, *bias, **attributes), *inputs[6:8])


@operator("QLinearMatMul")
def q_linear_mat_mul(node: Node, *inputs: Tensor) -> Tensor:
    product = linear.mat_mul(node, real(node, *inputs[0:3], axis=-2), real(node, *inputs[3:6], axis=-1))
    return quantize_linear(node, product, *inputs[6:8], axis=-2)


@operator("ConvInteger")
def conv_integer(
    node: Node,
    x: Tensor,
    weights: Tensor,
    x_zero: Tensor | None = None,
    weight_zero: Tensor | None = None,
    **attributes: Any,
) -> Tensor:
    """Exact in float64. As with MatMulInteger, float32 will do where the result is cast to that."""
    weight_zero = weight_zero and _spread(node, weight_zero, weights, 0, 0)
    exact, floats = (
        conv(node, centred(node, x, x_zero, dtype), centred(node, weights, weight_zero, dtype), **attributes)
        for dtype in (np.float64, np.float32)
    )
    result = node.cast(exact, np.int32)
    node.builder.in_floats[result] = floats
    return result
