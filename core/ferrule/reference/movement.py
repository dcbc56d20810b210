"""Layers that move or resample elements, in numpy."""

import numpy as np

from ferrule.graph import Array, TensorInfo, dims, layers
from ferrule.reference.dispatch import Operand, implements
from ferrule.reference.image import from_nhwc, to_nhwc


@implements
def reshape(layer: layers.Reshape | layers.Reinterpret, output: TensorInfo, x: Operand) -> Array:
    return x.data.reshape(dims.fixed(output.shape))


@implements
def transpose(layer: layers.Transpose, output: TensorInfo, x: Operand) -> Array:
    return x.data.transpose(layer.order)


@implements
def depth_to_space(layer: layers.DepthToSpace, output: TensorInfo, x: Operand) -> Array:
    values, block = to_nhwc(layer, x.data), layer.block_size
    shape = layer.nhwc(dims.fixed(output.shape))
    if layer.mode == "DCR":
        blocks = values.reshape(*values.shape[:3], block, block, shape[3]).transpose(0, 1, 3, 2, 4, 5)
    else:
        blocks = values.reshape(*values.shape[:3], shape[3], block, block).transpose(0, 1, 4, 2, 5, 3)
    return from_nhwc(layer, blocks.reshape(shape))


@implements
def concat(layer: layers.Concat, output: TensorInfo, *inputs: Operand) -> Array:
    return np.concatenate([operand.data for operand in inputs], layer.axis)


@implements
def slice_(layer: layers.Slice, output: TensorInfo, x: Operand) -> Array:
    pairs = zip(dims.fixed(layer.starts), dims.fixed(layer.steps), strict=True)
    onwards = x.data[tuple(slice(start, None, step) for start, step in pairs)]
    return onwards[tuple(slice(count) for count in dims.fixed(layer.shape))]


@implements
def pad(layer: layers.Pad, output: TensorInfo, x: Operand, *value: Operand) -> Array:
    pads = [dims.fixed(pair) for pair in layer.pads]
    if not pads:
        return x.data
    if layer.mode == "constant":
        return np.pad(x.data, pads, constant_values=value[0].data.reshape(()))
    return np.pad(x.data, pads, layer.mode)


@implements
def broadcast(layer: layers.Broadcast, output: TensorInfo, x: Operand) -> Array:
    return np.broadcast_to(x.data, dims.fixed(output.shape))


@implements
def resize(layer: layers.Resize, output: TensorInfo, x: Operand) -> Array:
    values = x.data
    for axis in layer.changed_axes(x.data.shape):
        source = values.shape[axis]
        first, weights = layer.samples(axis, source, dims.fixed(output.shape)[axis])
        picked = np.take(values, first, axis)
        if layer.interpolation == "linear":
            weights = weights.reshape(-1, *[1] * (values.ndim - axis - 1))
            following = np.take(values, np.minimum(first + 1, source - 1), axis)
            picked = picked * (1 - weights) + following * weights
        values = picked
    return values


@implements
def interleave(layer: layers.Interleave, output: TensorInfo, *inputs: Operand) -> Array:
    phases = np.concatenate([operand.data for operand in inputs], axis=3)
    batch, rows, columns, _ = phases.shape
    (top, left), (_, height, width, channels) = dims.fixed(layer.offset), dims.fixed(output.shape)
    woven = phases.reshape(batch, rows, columns, *layer.strides, channels).transpose(0, 1, 3, 2, 4, 5)
    image = woven.reshape(batch, rows * layer.strides[0], columns * layer.strides[1], channels)
    return image[:, top : top + height, left : left + width]
