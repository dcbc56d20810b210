"""Convolutions and matrix products."""

import dataclasses

import numpy as np

from ferrule.errors import ModelError, UnsupportedError
from ferrule.formats.lowering import linear, shapes, windows
from ferrule.formats.tflite.images import window_pads
from ferrule.formats.tflite.operation import (
    CUSTOM_OPERATORS,
    Operation,
    activation,
    operator,
)
from ferrule.graph import (
    Shape,
    Tensor,
    dims,
    layers,
)


def _weighted(
    op: Operation, descriptor: layers.Weighted, x: Tensor, weights: Tensor, bias: Tensor | None, fused: int
) -> Tensor:
    """A quantised layer if the data is quantised. Otherwise quantised weights are only a way to store floats."""
    quantisation = op.outputs[0].quantisation
    if x.info.quantisation and quantisation and x.dtype == op.outputs[0].dtype:
        descriptor = dataclasses.replace(descriptor, quantisation=quantisation, activation=activation(fused))
        return op.add(descriptor, x, weights, bias and op.add(layers.Reinterpret(None), bias))
    x = op.real(x)
    return op.activated(op.add(descriptor, x, *(op.cast(op.real(t), x.dtype) for t in (weights, bias) if t)), fused)


@operator("CONV_2D", "DEPTHWISE_CONV_2D", takes="stored")
def conv(
    op: Operation,
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    *,
    padding: int,
    stride_w: int,
    stride_h: int,
    dilation_w_factor: int,
    dilation_h_factor: int,
    fused_activation_function: int,
) -> Tensor:
    if op.code == "DEPTHWISE_CONV_2D":
        weights = _channels_first(op, weights)
    declared = op.inputs[0].default_shape if op.inputs[0] else x.shape
    channels, depth = dims.fixed([x.shape[3] if isinstance(x.shape[3], int) else declared[3], weights.shape[3]])
    strides, dilations = (stride_h, stride_w), (dilation_h_factor, dilation_w_factor)
    rows, columns = window_pads(padding, x.shape[1:3], weights.shape[1:3], strides, dilations)
    descriptor = layers.Convolution2d(
        layout="NHWC", groups=channels // depth, strides=strides, dilations=dilations, pads=(rows, columns)
    )
    return _weighted(op, descriptor, x, weights, bias, fused_activation_function)


def _channels_first(op: Operation, weights: Tensor) -> Tensor:
    """Depthwise weights are stored as [1, height, width, out]."""
    quantisation = weights.info.quantisation
    if quantisation and quantisation.axis not in (None, 3):
        raise ModelError(f"its weights have a scale for each index of axis {quantisation.axis}, not of axis 3")
    moved = op.transpose(op.add(layers.Reinterpret(None), weights), (3, 1, 2, 0))
    return op.add(layers.Reinterpret(quantisation and quantisation.along(0)), moved)


@operator("CONV_3D")
def conv_3d(
    op: Operation,
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    *,
    padding: int,
    fused_activation_function: int,
    **steps: int,
) -> Tensor:
    strides, dilations = [steps[f"stride_{a}"] for a in "dhw"], [steps[f"dilation_{a}_factor"] for a in "dhw"]
    planes, rows, columns = window_pads(padding, x.shape[1:4], weights.shape[:3], strides, dilations)
    planar = layers.Convolution2d(
        strides=(strides[1], strides[2]), dilations=(dilations[1], dilations[2]), pads=(rows, columns)
    )
    inputs = op.move_axis(x, -1, 1), op.transpose(weights, (4, 3, 0, 1, 2)), bias
    y = windows.convolve_volume(op, planar, inputs, strides[0], dilations[0], planes)
    return op.activated(op.move_axis(y, 1, -1), fused_activation_function)


@operator("TRANSPOSE_CONV", takes="stored")
def transpose_conv(
    op: Operation,
    shape: Tensor,
    weights: Tensor,
    x: Tensor,
    bias: Tensor | None = None,
    *,
    padding: int,
    stride_w: int,
    stride_h: int,
    fused_activation_function: int,
) -> Tensor:
    descriptor = _transposed(padding, op.sizes(shape)[1:3], weights, (stride_h, stride_w))
    return _weighted(op, descriptor, x, weights, bias, fused_activation_function)


@operator("Convolution2DTransposeBias", table=CUSTOM_OPERATORS)
def transpose_conv_bias(op: Operation, x: Tensor, weights: Tensor, bias: Tensor, *, options: bytes) -> Tensor:
    """MediaPipe's. The options are a C struct: the padding (1 is SAME, 2 is VALID), then the strides."""
    padding, stride_w, stride_h = np.frombuffer(options, "<i4", 3).tolist()
    strides = stride_h, stride_w
    size: Shape = op.outputs[0].shape[1:3]
    if dims.symbols_in(x.shape[1:3]) or len(size) < 2:
        axes = zip(x.shape[1:3], weights.shape[1:3], strides, strict=True)
        size = tuple(count * stride if padding == 1 else (count - 1) * stride + taps for count, taps, stride in axes)
    return op.add(_transposed(padding - 1, size, weights, strides), x, weights, bias)


def _transposed(padding: int, size: Shape, weights: Tensor, strides: tuple[int, int]) -> layers.Weighted:
    """The pads are those of the convolution that leads back from a result of that size."""
    (rows, columns), (height, width) = window_pads(padding, size, weights.shape[1:3], strides), size
    return layers.TransposeConvolution2d(
        layout="NHWC", strides=strides, pads=(rows, columns), output_shape=(height, width)
    )


@operator("FULLY_CONNECTED", takes="stored")
def fully_connected(
    op: Operation,
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    *,
    fused_activation_function: int = 0,
    weights_format: int = 0,
    keep_num_dims: bool = False,
) -> Tensor:
    if weights_format:
        raise UnsupportedError("shuffled weights are not supported")
    rows = x if keep_num_dims else shapes.reshape(op, x, [-1, weights.shape[1]], allowzero=True)
    if dims.symbols_in(weights.shape):
        y = linear.dense(op, op.real(rows), op.real(weights), bias and op.real(bias))
        return op.activated(y, fused_activation_function)
    return _weighted(op, layers.FullyConnected(), rows, weights, bias, fused_activation_function)


@operator("BATCH_MATMUL")
def batch_matmul(op: Operation, a: Tensor, b: Tensor, *, adj_x: bool = False, adj_y: bool = False) -> Tensor:
    return linear.mat_mul(op, op.move_axis(a, -1, -2) if adj_x else a, op.move_axis(b, -1, -2) if adj_y else b)
