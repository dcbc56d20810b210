"""bfloat16, 8-bit and 4-bit floats, and integers of 4 and 2 bits. Operators compute on them in wider types."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import ml_dtypes
import numpy as np
import onnx

from ferrule.errors import UnsupportedError
from ferrule.formats.onnx.node import Node, operator
from ferrule.formats.onnx.protos import element_type
from ferrule.graph import Tensor
from ferrule.graph.tensor import is_compact

# These need the types as they are.
_UNWIDENED = {"Cast", "CastLike", "QuantizeLinear", "DequantizeLinear", "Identity", "If", "Loop", "Scan"}


def is_integer(dtype: np.dtype[Any]) -> bool:
    return "int" in dtype.name


def widened(node: Node, x: Tensor) -> Tensor:
    """In an ordinary type that holds the same values."""
    return node.cast(x, np.int8 if is_integer(x.dtype) else np.float32) if is_compact(x.dtype) else x


def convert(node: Node, x: Tensor, dtype: np.dtype[Any], saturate: bool = True) -> Tensor:
    if x.dtype == dtype:
        return x
    y = widened(node, x)
    if dtype.name.startswith("float8") and saturate:
        largest = float(ml_dtypes.finfo(dtype).max)  # type: ignore[no-untyped-call]
        y = node.apply("clip", node.widened(y), -largest, largest)
    return node.cast(y, dtype)


def call_widened(node: Node, function: Callable[..., list[Tensor]], inputs: Sequence[Tensor | None]) -> list[Tensor]:
    """Lower an operator in ordinary types. Outputs that share a compact input's type variable get that type back."""
    if node.op_type in _UNWIDENED or not any(x and is_compact(x.dtype) for x in inputs):
        return function(*inputs)
    if not onnx.defs.has(node.op_type, node.opset):
        raise UnsupportedError("bfloat16 and narrower types are not supported here")
    schema = onnx.defs.get_schema(node.op_type, node.opset)
    types = {
        formal.type_str: x.dtype for formal, x in zip(schema.inputs, inputs, strict=False) if x and is_compact(x.dtype)
    }
    formals = itertools.chain(schema.outputs, itertools.repeat(schema.outputs[-1]))
    outputs = function(*(x and widened(node, x) for x in inputs))
    return [node.cast(y, types.get(formal.type_str, y.dtype)) for y, formal in zip(outputs, formals, strict=False)]


@operator("Cast")
def cast(node: Node, x: Tensor, *, to: int, saturate: int = 1, round_mode: str = "up") -> Tensor:
    return convert(node, x, element_type(to), bool(saturate))


@operator("CastLike")
def cast_like(node: Node, x: Tensor, like: Tensor, *, saturate: int = 1, round_mode: str = "up") -> Tensor:
    return convert(node, x, like.dtype, bool(saturate))
