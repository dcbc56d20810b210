"""Reductions in numpy."""

import math

import numpy as np

from ferrule.graph import Array, TensorInfo, layers
from ferrule.reference.dispatch import Operand, implements


def _extremes(array: Array) -> tuple[float, float]:
    if array.dtype.kind in "iu":
        return np.iinfo(array.dtype).min, np.iinfo(array.dtype).max
    return (False, True) if array.dtype == bool else (-np.inf, np.inf)


@implements
def reduce(layer: layers.Reduce, output: TensorInfo, x: Operand) -> Array:
    values = x.data.astype(np.float64) if x.data.dtype.kind == "f" else x.data
    lowest, highest = _extremes(values)
    operation, start = {"max": (np.maximum, lowest), "min": (np.minimum, highest), "product": (np.multiply, 1)}.get(
        layer.reduction, (np.add, 0)
    )
    result = operation.reduce(values, layer.axes, keepdims=True, initial=start)
    if layer.reduction == "mean":
        result = result / math.prod(values.shape[axis] for axis in layer.axes)
    return np.asarray(result)


@implements
def softmax(layer: layers.Softmax, output: TensorInfo, x: Operand) -> Array:
    """In float64, so that a backend can match a quantised result bit for bit."""
    powers = np.exp(x.data.astype(np.float64) - x.data.max(layer.axis, keepdims=True, initial=-np.inf))
    return np.asarray(powers / powers.sum(layer.axis, keepdims=True))


@implements
def arg_reduce(layer: layers.ArgReduce, output: TensorInfo, x: Operand) -> Array:
    values = np.flip(x.data, layer.axis) if layer.last else x.data
    index = (np.argmax if layer.reduction == "max" else np.argmin)(values, layer.axis, keepdims=True)
    return np.asarray(values.shape[layer.axis] - 1 - index if layer.last else index)


@implements
def cumulative(layer: layers.Cumulative, output: TensorInfo, x: Operand) -> Array:
    return (np.cumsum if layer.reduction == "sum" else np.cumprod)(x.data, layer.axis)


@implements
def fourier(layer: layers.Fourier, output: TensorInfo, x: Operand) -> Array:
    spectrum = (np.fft.ifft if layer.inverse else np.fft.fft)(x.data[..., 0] + 1j * x.data[..., 1])
    return np.stack([spectrum.real, spectrum.imag], -1)
