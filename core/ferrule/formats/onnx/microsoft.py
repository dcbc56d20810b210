"""The fused and quantised operators that onnxruntime's tools write, attention aside."""

import dataclasses
from typing import Any

import numpy as np

from ferrule.errors import UnsupportedError
from ferrule.formats.lowering import elementwise, indexing, linear
from ferrule.formats.onnx.linear import gemm, mat_mul_integer
from ferrule.formats.onnx.node import Node, operator
from ferrule.formats.onnx.normalisation import layer_normalization
from ferrule.formats.onnx.quantisation import dynamic_quantize_linear, quantize_linear, real
from ferrule.formats.onnx.recurrent import recurrent
from ferrule.graph import Tensor


@operator("com.microsoft.Gelu", "com.microsoft.BiasGelu", "com.microsoft.FastGelu")
def gelu(node: Node, x: Tensor, bias: Tensor | None = None) -> Tensor:
    return elementwise.gelu(node, node.plus(x, bias) if bias else x, node.op_type == "FastGelu")


@operator("com.microsoft.QuickGelu")
def quick_gelu(node: Node, x: Tensor, *, alpha: float = 1.702) -> Tensor:
    return node.times(x, node.apply("sigmoid", node.times(x, alpha)))


@operator("com.microsoft.FusedMatMul")
def fused_mat_mul(
    node: Node,
    a: Tensor,
    b: Tensor,
    *,
    alpha: float = 1.0,
    transA: int = 0,
    transB: int = 0,
    transBatchA: int = 0,
    transBatchB: int = 0,
) -> Tensor:
    def arranged(x: Tensor, rows_first: int, swapped: int) -> Tensor:
        x = node.move_axis(x, 0, -2) if rows_first else x
        return node.move_axis(x, -1, -2) if swapped and x.rank > 1 else x

    y = linear.mat_mul(node, arranged(a, transBatchA, transA), arranged(b, transBatchB, transB))
    return y if alpha == 1 else node.times(y, alpha)


@operator("SimplifiedLayerNormalization")
def rms_normalization(
    node: Node, x: Tensor, scale: Tensor, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> Tensor:
    wide = node.widened(x)
    power = node.reduce("mean", node.times(wide, wide), range(node.axis(axis, x.rank), x.rank))
    return node.times(node.cast(node.over(wide, node.apply("sqrt", node.plus(power, epsilon))), scale.dtype), scale)


@operator("com.microsoft.SkipLayerNormalization")
def skip_layer_normalization(
    node: Node,
    x: Tensor,
    skip: Tensor,
    scale: Tensor,
    shift: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    epsilon: float = 1e-12,
) -> list[Tensor]:
    total = node.plus(node.plus(x, bias) if bias else x, skip)
    return [*layer_normalization(node, total, scale, shift, epsilon=epsilon), total]


@operator("com.microsoft.SkipSimplifiedLayerNormalization")
def skip_rms_normalization(
    node: Node, x: Tensor, skip: Tensor, scale: Tensor, bias: Tensor | None = None, *, epsilon: float = 1e-12
) -> list[Tensor]:
    if any(node.outputs[1:3]):
        raise UnsupportedError("its statistics are not supported as outputs")
    total = node.plus(node.plus(x, bias) if bias else x, skip)
    return [rms_normalization(node, total, scale, epsilon=epsilon), total, total, total]


@operator("com.microsoft.EmbedLayerNormalization")
def embed_layer_normalization(
    node: Node,
    tokens: Tensor,
    segments: Tensor | None,
    token_table: Tensor,
    position_table: Tensor,
    segment_table: Tensor | None,
    scale: Tensor,
    shift: Tensor,
    mask: Tensor | None = None,
    positions: Tensor | None = None,
    *,
    epsilon: float = 1e-12,
    mask_index_type: int = 1,
) -> list[Tensor]:
    """Gives the result, the number of tokens that the mask keeps in each sequence, and the sum of the embeddings."""
    places = indexing.gather(node, position_table, positions or node.iota(tokens.shape[1]))
    total = node.plus(indexing.gather(node, token_table, tokens), places)
    if segments and segment_table:
        total = node.plus(total, indexing.gather(node, segment_table, segments))
    kept = node.cast(node.compare(mask, "equal", 1), np.int32) if mask else node.filled(tokens.shape, 0, np.int32)
    lengths = node.without_axes(node.reduce("sum", kept, [1]), [1])
    return [layer_normalization(node, total, scale, shift, epsilon=epsilon)[0], lengths, total]


@operator("com.microsoft.MatMulIntegerToFloat")
def dynamic_product(
    node: Node,
    a: Tensor,
    b: Tensor,
    a_scale: Tensor,
    b_scale: Tensor,
    a_zero: Tensor | None = None,
    b_zero: Tensor | None = None,
    bias: Tensor | None = None,
) -> Tensor:
    sums = node.cast(mat_mul_integer(node, a, b, a_zero, b_zero), np.float32)
    y = node.cast(node.times(sums, node.widened(node.times(a_scale, b_scale))), a_scale.dtype)
    return node.plus(y, bias) if bias else y


@operator("com.microsoft.DynamicQuantizeMatMul")
def dynamic_quantize_mat_mul(
    node: Node, a: Tensor, b: Tensor, b_scale: Tensor, b_zero: Tensor | None = None, bias: Tensor | None = None
) -> Tensor:
    stored, scale, zero = dynamic_quantize_linear(node, a)
    return dynamic_product(node, stored, b, scale, b_scale, zero, b_zero, bias)


@operator("com.microsoft.DynamicQuantizeLSTM")
def dynamic_quantize_lstm(node: Node, x: Tensor, *inputs: Any, **attributes: Any) -> list[Tensor]:
    """The weights are stored transposed. The data stays in floats, whereas onnxruntime quantises it in each step."""

    def weights(stored: Tensor, scale: Tensor, zero: Tensor) -> Tensor:
        scales, zeros = (
            node.reshape(node.cast(t, x.dtype), (t.shape[0], 1, *(t.shape[1:] or [1]))) for t in (scale, zero)
        )
        return node.move_axis(node.times(node.minus(node.cast(stored, x.dtype), zeros), scales), 1, 2)

    pair = weights(inputs[0], *inputs[7:9]), weights(inputs[1], *inputs[9:11])
    return recurrent(dataclasses.replace(node, op_type="LSTM"), x, *pair, *inputs[2:7], **attributes)


def _requantised(node: Node, y: Tensor, like: Tensor, scale: Tensor, zero: Tensor | None = None) -> Tensor:
    return quantize_linear(node, y, scale, zero or node.constant(0, like.dtype))


@operator("com.microsoft.QLinearAdd", "com.microsoft.QLinearMul")
def q_linear_arithmetic(node: Node, *inputs: Tensor) -> Tensor:
    combine = node.plus if node.op_type == "QLinearAdd" else node.times
    return _requantised(node, combine(real(node, *inputs[0:3]), real(node, *inputs[3:6])), inputs[0], *inputs[6:])


@operator("com.microsoft.QLinearGlobalAveragePool")
def q_linear_global_average_pool(node: Node, *inputs: Tensor, channels_last: int = 0) -> Tensor:
    x = real(node, *inputs[0:3])
    mean = node.reduce("mean", x, range(1, x.rank - 1) if channels_last else range(2, x.rank))
    return _requantised(node, mean, inputs[0], *inputs[3:])


@operator("com.microsoft.QGemm")
def q_gemm(node: Node, *inputs: Tensor, alpha: float = 1.0, transA: int = 0, transB: int = 0) -> Tensor:
    """The bias is in the units of the integer sums. With no scale for the result, that is in floats."""
    a, b = real(node, *inputs[0:3]), real(node, *inputs[3:6], axis=0 if transB else 1)
    bias = [real(node, stored, node.times(inputs[1], inputs[4]), axis=-1) for stored in filter(None, inputs[6:7])]
    y = gemm(node, a, b, *bias, alpha=alpha, beta=alpha, transA=transA, transB=transB)
    return _requantised(node, y, inputs[0], *inputs[7:]) if any(inputs[7:]) else y
