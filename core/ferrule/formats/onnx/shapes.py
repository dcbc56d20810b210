"""Operators that read, make or change shapes."""

from collections.abc import Sequence

import numpy as np

from ferrule.errors import UnsupportedError
from ferrule.formats.lowering import shapes
from ferrule.formats.onnx.node import OPERATORS, Node, operator
from ferrule.graph import Array, Tensor, dims, layers


@operator("Constant")
def constant(node: Node, **attributes: Array) -> Tensor:
    [(name, value)] = attributes.items()
    types: dict[str, type | None] = {"value": None, "value_float": np.float32, "value_floats": np.float32}
    types |= {"value_int": np.int64, "value_ints": np.int64}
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
    axes = node.axes(chosen or axes, x.rank)
    if not axes and dims.symbols_in(x.shape):
        raise UnsupportedError(f"with no axes, the rank of its result depends on the sizes in {x.info}")
    axes = axes or [axis for axis, size in enumerate(x.shape) if size == 1]
    return node.reshape(x, (size for axis, size in enumerate(x.shape) if axis not in axes))


@operator("Unsqueeze")
def unsqueeze(node: Node, x: Tensor, chosen: Tensor | None = None, *, axes: Sequence[int] = ()) -> Tensor:
    shape = list(x.shape)
    for axis in sorted(node.axes(chosen or axes, x.rank + (node.value(chosen, "axes").size if chosen else len(axes)))):
        shape.insert(axis, 1)
    return node.reshape(x, shape)


@operator("Range")
def range_(node: Node, start: Tensor, limit: Tensor, delta: Tensor, *, stash_type: int = 1) -> Tensor:
    operands = (node.widened(x) if x.dtype.kind == "f" else x for x in (start, limit, delta))
    return node.cast(shapes.range_(node, *operands), start.dtype)


OPERATORS.update(Reshape=shapes.reshape, NonZero=shapes.non_zero)
