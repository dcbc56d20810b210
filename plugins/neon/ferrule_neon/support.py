"""Which layers the kernels can run. Each function gives the reason for refusing a layer, or None."""

from functools import singledispatch

import numpy as np

from ferrule.graph import Descriptor, Layer, layers
from ferrule_neon.parameters import MOST_RANK, function_code

_FLOATS = (np.float32, np.float16)
_NARROW_INTEGERS = (np.uint8, np.int8, np.uint16, np.int16)


def refusal(layer: Layer) -> str | None:
    descriptor = layer.descriptor
    activation = descriptor.activation if isinstance(descriptor, layers.Activated) else descriptor
    if isinstance(activation, layers.Activation) and function_code(activation) is None:
        return f"there is no kernel for the function {activation.function!r}"
    if layer.outputs[0].rank > MOST_RANK:
        return f"the kernels take at most {MOST_RANK} dimensions"
    return _refusal(descriptor, layer)


def _unless_typed(layer: Layer, *allowed: type) -> str | None:
    dtype = layer.inputs[0].dtype
    return None if dtype in allowed else f"there is no {layer.kind} kernel for {dtype}"


@singledispatch
def _refusal(descriptor: Descriptor, layer: Layer) -> str | None:
    return f"there is no kernel for {layer.kind}"


@_refusal.register
def _movement(descriptor: layers.Movement | layers.Reinterpret, layer: Layer) -> str | None:
    return None


@_refusal.register
def _on_floats(descriptor: layers.Activation | layers.Softmax | layers.BatchMatMul, layer: Layer) -> str | None:
    return _unless_typed(layer, *_FLOATS)


@_refusal.register
def _windows(descriptor: layers.Weighted | layers.Pooling2d, layer: Layer) -> str | None:
    return _unless_typed(layer, *_FLOATS, *_NARROW_INTEGERS)


@_refusal.register
def _arithmetic(descriptor: layers.Arithmetic, layer: Layer) -> str | None:
    if isinstance(descriptor, layers.Power):
        return "there is no kernel for Power"
    wraps = isinstance(descriptor, layers.Addition | layers.Subtraction | layers.Multiplication)
    return None if wraps and layer.output.dtype.kind in "iu" else _unless_typed(layer, *_FLOATS)


@_refusal.register
def _cast(descriptor: layers.Cast | layers.Dequantize, layer: Layer) -> str | None:
    if layer.inputs[0].info.per_channel and isinstance(descriptor, layers.Dequantize):
        return "only weights may be quantised per channel"
    if layer.output.dtype not in _FLOATS:
        return f"there is no kernel that converts to {layer.output.dtype}"
    return _unless_typed(layer, *_FLOATS, *_NARROW_INTEGERS)


@_refusal.register
def _quantize(descriptor: layers.Quantize, layer: Layer) -> str | None:
    if layer.output.info.per_channel or layer.output.dtype not in _NARROW_INTEGERS:
        return "the kernel quantises to 8 or 16 bits, with one scale"
    return _unless_typed(layer, *_FLOATS)


@_refusal.register
def _reduce(descriptor: layers.Reduce, layer: Layer) -> str | None:
    return "there is no kernel for products" if descriptor.reduction == "product" else _unless_typed(layer, *_FLOATS)


@_refusal.register
def _resize(descriptor: layers.Resize, layer: Layer) -> str | None:
    return _unless_typed(layer, *_FLOATS)
