"""Which layers the kernels can run. Each function gives the reason for refusing a layer, or None."""

from functools import singledispatch

import numpy as np

from ferrule.graph import Descriptor, Layer, layers, limits
from ferrule_neon.general_rewrites import FLOATS, NARROW_INTEGERS
from ferrule_neon.parameters import MOST_RANK
from ferrule_neon.steps import MOST_ELEMENTS, TOO_LARGE

_ON_EVERY_TYPE = (
    layers.Movement,
    layers.Reinterpret,
    layers.Elementwise,
    layers.Reduce,
    layers.ArgReduce,
    layers.Cumulative,
    layers.Fourier,
    layers.Softmax,
    layers.BatchMatMul,
    layers.Gather,
    layers.GatherND,
    layers.ScatterND,
    layers.Iota,
    layers.NonZero,
    layers.ArgSort,
    layers.Random,
)


def refusal(layer: Layer) -> str | None:
    for tensor in (*layer.inputs, *layer.outputs):
        if len(tensor.info.shape) > MOST_RANK:
            return f"the kernels take at most {MOST_RANK} dimensions"
        if not tensor.info.symbols and isinstance(size := tensor.info.size, int) and size > MOST_ELEMENTS:
            return TOO_LARGE
    if isinstance(layer.descriptor, layers.Windowed) and max(layer.descriptor.strides) > limits.MOST_WINDOW:
        return f"the kernels take strides of at most {limits.MOST_WINDOW:,}"
    return _refusal(layer.descriptor, layer)


def _unless_typed(layer: Layer, *allowed: type) -> str | None:
    dtype = layer.inputs[0].dtype
    return None if dtype in allowed else f"there is no {layer.kind} kernel for {dtype}"


@singledispatch
def _refusal(descriptor: Descriptor, layer: Layer) -> str | None:
    return None if isinstance(descriptor, _ON_EVERY_TYPE) else f"there is no kernel for {layer.kind}"


@_refusal.register
def _windows(descriptor: layers.Weighted | layers.Pooling2d, layer: Layer) -> str | None:
    return _unless_typed(layer, *FLOATS, *NARROW_INTEGERS)


@_refusal.register
def _products(descriptor: layers.FullyConnected | layers.Convolution2d, layer: Layer) -> str | None:
    return _unless_typed(layer, *FLOATS, np.float64, *NARROW_INTEGERS)


@_refusal.register
def _conversion(descriptor: layers.Cast | layers.Quantize | layers.Dequantize, layer: Layer) -> str | None:
    for dtype in (layer.inputs[0].dtype, layer.output.dtype):
        if dtype.type.__module__ != np.__name__:
            return f"there is no kernel that converts {dtype}"
    wide = isinstance(descriptor, layers.Quantize) and layer.output.dtype.itemsize > 4
    return "the kernels quantise to at most 32 bits" if wide else None


@_refusal.register
def _resize(descriptor: layers.Resize, layer: Layer) -> str | None:
    return None if descriptor.interpolation == "nearest" else _unless_typed(layer, *FLOATS)


@_refusal.register
def _suppression(descriptor: layers.NonMaxSuppression, layer: Layer) -> str | None:
    wide = any(tensor.dtype == np.float64 for tensor in layer.inputs)
    return "there is no NonMaxSuppression kernel for float64" if wide else None
