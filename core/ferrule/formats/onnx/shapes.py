"""Operators that read, make or change shapes."""

from collections.abc import Sequence

import numpy as np

from ferrule.errors import UnsupportedError
from ferrule.formats.lowering import shapes
from ferrule.formats.onnx.axes import fixed_axes, is_dynamic, shape_with, shape_without
from ferrule.formats.onnx.node import OPERATORS, Node, operator
from ferrule.formats.onnx.protos import element_type
from ferrule.graph import Array, Tensor, dims, layers


@operator("Constant")
def constant(node: Node, **attributes: Array) -> Tensor:
    [(name, value)] = attributes.items()
    types: dict[str, type | None] = {"value": None, "value_float": np.float32, "value_floats": np.float32}
    types |= {"sparse_value": None, "value_int": np.int64, "value_ints": np.int64}
    if name not in types:
        raise UnsupportedError(f"{name} is not supported")
    return node.constant(value, types[name])


@operator("ConstantOfShape")
def constant_of_shape(node: Node, shape: Tensor, *, value: Array | None = None) -> Tensor:
    element = node.constant(np.float32(0) if value is None else value.reshape(()))
    return node.add(layers.Broadcast(node.sizes(shape)), element)


@operator("Shape")
def shape_(node: Node, x: Tensor, *, start: int = 0, end: int | None = None) -> Tensor:
    return node.from_sizes(x.shape[start:end])


@operator("Size")
def size_(node: Node, x: Tensor) -> Tensor:
    return node.from_sizes(x.info.size)


@operator("Flatten")
def flatten(node: Node, x: Tensor, *, axis: int = 1) -> Tensor:
    axis = axis if axis == x.rank else node.axis(axis, x.rank)
    return node.reshape(x, (dims.product(x.shape[:axis]), dims.product(x.shape[axis:])))


@operator("Squeeze")
def squeeze(node: Node, x: Tensor, chosen: Tensor | None = None, *, axes: Sequence[int] = ()) -> Tensor:
    if chosen and is_dynamic(chosen):
        return node.reshape(x, shape_without(node, x.shape, chosen))
    return shapes.squeeze(node, x, fixed_axes(node, chosen or axes, x.rank))


@operator("Unsqueeze")
def unsqueeze(node: Node, x: Tensor, chosen: Tensor | None = None, *, axes: Sequence[int] = ()) -> Tensor:
    return node.reshape(x, shape_with(node, x.shape, chosen or axes))


@operator("EyeLike")
def eye_like(node: Node, x: Tensor, *, dtype: int = 0, k: int = 0) -> Tensor:
    rows, columns = x.shape
    diagonal = node.compare(node.plus(node.iota(rows, 0, 2), k), "equal", node.iota(columns))
    return node.cast(diagonal, element_type(dtype) if dtype else x.dtype)


@operator("Range")
def range_(node: Node, start: Tensor, limit: Tensor, delta: Tensor, *, stash_type: int = 1) -> Tensor:
    operands = (node.widened(x) if x.dtype.kind == "f" else x for x in (start, limit, delta))
    return node.cast(shapes.range_(node, *operands), start.dtype)


OPERATORS.update(Reshape=shapes.reshape, NonZero=shapes.non_zero)
