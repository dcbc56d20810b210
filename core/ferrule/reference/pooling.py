"""Pooling in numpy."""

import math
from collections.abc import Sequence

import numpy as np

from ferrule.graph import Array, TensorInfo, dims, layers, quantised
from ferrule.reference.dispatch import Operand, implements
from ferrule.reference.image import from_nhwc, taps, to_nhwc


def _combine(layer: layers.Pooling2d, x: Array, size: Sequence[int], lowest: float) -> Array:
    """Each window's maximum, sum or sum of squares."""
    values = x * x if layer.mode == "l2" else x
    operation, start = (np.maximum, lowest) if layer.mode == "max" else (np.add, 0)
    if layer.kernel is None:
        return np.asarray(operation.reduce(values, axis=(1, 2), keepdims=True))
    result = np.full((len(x), *size, x.shape[3]), start, x.dtype)
    for _, _, positions, pixels in taps(layer, layer.kernel, size, x.shape[1:3]):
        result[positions] = operation(result[positions], values[pixels])
    return result


def _pool_quantised(layer: layers.Pooling2d, output: TensorInfo, x: Operand, size: Sequence[int]) -> Array:
    values = to_nhwc(layer, quantised.centred(*x))
    sums = _combine(layer, values, size, np.iinfo(x.info.dtype).min - quantised.zero_point(x.info))
    if layer.mode == "l2":
        bits = quantised.root_fraction_bits(x.info, math.prod(layer.window(*values.shape[1:3])))
        sums = np.vectorize(math.isqrt, [np.int64])(sums << 2 * bits)
    requantiser = quantised.for_pooling(layer, x.info, output, values.shape[1:3], size)
    return requantiser.apply(sums.transpose(0, 3, 1, 2)).transpose(0, 2, 3, 1)


@implements
def pooling(layer: layers.Pooling2d, output: TensorInfo, x: Operand) -> Array:
    size = layer.nhwc(dims.fixed(output.shape))[1:3]
    if output.quantisation:
        return from_nhwc(layer, _pool_quantised(layer, output, x, size))
    values = to_nhwc(layer, x.data)
    if layer.mode == "max":
        lowest = -np.inf if values.dtype.kind == "f" else np.iinfo(values.dtype).min
        return from_nhwc(layer, _combine(layer, values, size, lowest))
    pixels = np.outer(*layer.divisors(values.shape[1:3], size))[..., None]
    means = _combine(layer, values.astype(np.float64), size, 0) / pixels
    return from_nhwc(layer, np.sqrt(means) if layer.mode == "l2" else means)
