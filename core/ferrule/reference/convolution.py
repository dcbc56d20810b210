"""Convolutions and matrix products in numpy."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from ferrule.graph import Array, TensorInfo, dims, layers, quantised
from ferrule.reference.dispatch import Operand, implements
from ferrule.reference.elementwise import activate
from ferrule.reference.image import from_nhwc, taps, to_nhwc


def _summable(operand: Operand) -> Array:
    """Quantised values go through float64, which holds their sums exactly and has fast matrix products."""
    return quantised.centred(*operand).astype(np.float64) if operand.info.quantisation else operand.data


def _finish(layer: layers.Weighted, output: TensorInfo, sums: Array, inputs: Sequence[Operand]) -> Array:
    """Add the bias to channels-last sums, then activate or requantise."""
    x, weights, *bias = inputs
    offset = bias[0].data if bias else 0
    if output.quantisation:
        requantiser = quantised.for_products(x.info, weights.info, output, layer.activation)
        return requantiser.apply(sums.astype(np.int64) + offset)
    return activate(layer.activation, sums + offset)


def _mix_channels(pixels: Array, weights: Array, groups: int) -> Array:
    """Multiply channels-last pixels by one tap's [out, in / groups] weights."""
    filters, depth = weights.shape
    if filters == groups and depth == 1:
        return np.asarray(pixels * weights[:, 0])
    count = int(np.prod(pixels.shape[:-1]))
    grouped = pixels.reshape(count, groups, depth).transpose(1, 0, 2)
    matrices = np.ascontiguousarray(weights).reshape(groups, filters // groups, depth).transpose(0, 2, 1)
    return np.asarray(grouped @ matrices).transpose(1, 0, 2).reshape(*pixels.shape[:-1], filters)


@implements
def convolution(layer: layers.Convolution2d, output: TensorInfo, *inputs: Operand) -> Array:
    x, weights = (to_nhwc(layer, _summable(operand)) for operand in inputs[:2])
    sums = np.zeros(layer.nhwc(dims.fixed(output.shape)), x.dtype)
    for row, column, positions, pixels in taps(layer, weights.shape[1:3], sums.shape[1:3], x.shape[1:3]):
        sums[positions] += _mix_channels(x[pixels], weights[:, row, column], layer.groups)
    return from_nhwc(layer, _finish(layer, output, sums, inputs))


@implements
def transpose_convolution(layer: layers.TransposeConvolution2d, output: TensorInfo, *inputs: Operand) -> Array:
    x, weights = (to_nhwc(layer, _summable(operand)) for operand in inputs[:2])
    sums = np.zeros(layer.nhwc(dims.fixed(output.shape)), x.dtype)
    for row, column, positions, pixels in taps(layer, weights.shape[1:3], x.shape[1:3], sums.shape[1:3]):
        sums[pixels] += _mix_channels(x[positions], weights[:, row, column], layer.groups)
    return from_nhwc(layer, _finish(layer, output, sums, inputs))


@implements
def fully_connected(layer: layers.FullyConnected, output: TensorInfo, *inputs: Operand) -> Array:
    return _finish(layer, output, _summable(inputs[0]) @ _summable(inputs[1]).T, inputs)


@implements
def batch_mat_mul(layer: layers.BatchMatMul, output: TensorInfo, a: Operand, b: Operand) -> Array:
    return np.asarray(a.data @ b.data)


@implements
def fused_convolution(layer: layers.FusedConvolution2d, output: TensorInfo, *inputs: Operand) -> Array:
    sums = convolution(dataclasses.replace(layer, activation=None), output, *inputs[:3])
    return activate(layer.activation, sum((residual.data for residual in inputs[3:]), sums)) * layer.scale + layer.shift
