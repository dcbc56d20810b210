"""Recognises the layers that ONNX's DynamicQuantizeLinear is lowered to."""

from typing import Any, NamedTuple

import numpy as np

from ferrule.graph import Descriptor, Layer, Tensor, TensorInfo, layers
from ferrule.passes import Rewriter
from ferrule.passes.rewriter import scalar
from ferrule_neon.quantised import kinds

_BLOCKS = 16  # Of the search for extremes, for as many threads.

# A pattern is a constant, a name for any tensor, or an operation with a pattern for each input.
_LOW = ("Minimum", ("min", "x"), 0)
_STEP = ("Division", ("Subtraction", ("Maximum", ("max", "x"), 0), _LOW), 255)
_SCALE = ("Addition", _STEP, ("Maximum", ("Subtraction", 1, ("ceil", _STEP)), 0))
_ZERO = ("Quantize", ("round", ("Division", ("neg", _LOW), "scale")))
_STORED = ("Addition", ("round", ("Division", "x", "scale")), ("Cast", "zero"))


class Grid(NamedTuple):
    """A `kinds.Grid`, with the tensors that hold its scale and its zero point in the graph."""

    tensor: Tensor
    scale: Tensor
    zero: Tensor


def unmoved(tensor: Tensor, new: Rewriter) -> Tensor:
    """The tensor that holds the same stored values before any reshapes and transposes."""
    source = new.producer(tensor, Descriptor)
    moved = source and isinstance(source.descriptor, layers.Reshape | layers.Transpose | layers.Reinterpret)
    return unmoved(source.inputs[0], new) if source and moved else tensor


def _operations(descriptor: Descriptor, output: Tensor) -> list[str]:
    """What a layer does, last first."""
    match descriptor:
        case layers.Activation(function):
            return [function]
        case layers.Reduce(reduction) if output.info.size == 1:
            return [reduction]
        case layers.Quantize() if not _is_plain_uint8(output):
            return ["other"]
        case layers.Arithmetic(activation=layers.Activation(function)):
            return [function, descriptor.kind]
    return [descriptor.kind]


def _is_plain_uint8(tensor: Tensor) -> bool:
    quantisation = tensor.info.quantisation
    return (
        tensor.dtype == np.uint8
        and quantisation is not None
        and (quantisation.scale, quantisation.zero_point) == (1, 0)
    )


def _matches(pattern: Any, tensor: Tensor, names: dict[str, Tensor], new: Rewriter) -> bool:
    if isinstance(pattern, str):
        return unmoved(names.setdefault(pattern, tensor), new) is unmoved(tensor, new)
    if not isinstance(pattern, tuple):
        return bool(scalar(tensor) == pattern)
    source = new.producer(tensor := unmoved(tensor, new), Descriptor)
    if not source or tensor.dtype not in (np.float32, np.uint8):
        return False
    *outer, inner = _operations(source.descriptor, tensor)
    if outer:
        pattern = pattern[1] if pattern[0] == outer[0] and isinstance(pattern[1], tuple) else ("",)
    pairs = zip(pattern[1:], source.inputs, strict=True)
    return pattern[0] == inner and all(_matches(part, x, names, new) for part, x in pairs)


def quantise_to_grid(layer: Layer, new: Rewriter) -> tuple[Tensor, Grid] | None:
    """The bytes and their grid, if the layer is the last of a dynamic quantisation."""
    names: dict[str, Tensor] = {}
    if not isinstance(layer.descriptor, layers.Quantize) or not _is_plain_uint8(layer.output):
        return None
    [real] = layer.inputs
    addition = new.producer(real, layers.Addition)
    if not addition or not new.producer(addition.inputs[0], layers.Division) or not _matches(_STORED, real, names, new):
        return None
    x, scale, zero = names["x"], names["scale"], names["zero"]
    if not (_matches(_SCALE, scale, names, new) and _matches(_ZERO, zero, names, new)) or x.shape != real.shape:
        return None
    grid = new.add(kinds.Grid(TensorInfo([2])), new.add(kinds.Extremes(TensorInfo([_BLOCKS, 2])), x))
    stored = new.add(kinds.QuantiseToGrid(layer.output.info), x, grid)
    return stored, Grid(grid, unmoved(scale, new), unmoved(zero, new))
