"""Operators that read, make or change shapes."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from ferrule.errors import UnsupportedError
from ferrule.formats.onnx.node import Node, operator
from ferrule.graph import Array, Dim, Tensor, dims, layers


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


def _is_read(size: Dim) -> bool:
    """Whether a size comes from a tensor's values, and so may turn out to be Reshape's 0 or -1."""
    return not dims.non_negative(size) and any(symbol.signed for symbol in dims.symbols_in([size]))


def _or_if_zero(size: int, other: int) -> int:
    return size or other


def _fill_in(size: int, total: int, product: int) -> int:
    """With one -1 among the sizes, their product is minus that of the others."""
    return total // -product if size == -1 and product < 0 else size


def _quotient(top: Sequence[Dim], bottom: Sequence[Dim]) -> Dim:
    """Of two products. Equal sizes cancel first, so that a fixed result stays fixed whatever form they have."""
    above, below = Counter(top), Counter(bottom)
    return dims.product((above - below).elements()) // dims.product((below - above).elements())


@operator("Reshape")
def reshape(node: Node, x: Tensor, target: Tensor, *, allowzero: int = 0) -> Tensor:
    shape = list(node.sizes(target))
    for axis, (size, kept) in enumerate(zip(shape, () if allowzero else x.shape, strict=False)):
        if size == 0:
            shape[axis] = kept
        elif size != kept and _is_read(size):
            shape[axis] = dims.derived(_or_if_zero, size, kept, signed=True)
    if -1 in shape:
        axis = shape.index(-1)
        shape[axis] = _quotient(x.shape, shape[:axis] + shape[axis + 1 :])
    elif any(map(_is_read, shape)):
        total, product = x.info.size, dims.product(shape)
        shape = [dims.derived(_fill_in, s, total, product, signed=True) if _is_read(s) else s for s in shape]
    return node.reshape(x, shape)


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


def _range_length(start: int, limit: int, delta: int) -> int:
    return max(-((start - limit) // delta), 0)


@operator("Range")
def range_(node: Node, start: Tensor, limit: Tensor, delta: Tensor, *, stash_type: int = 1) -> Tensor:
    count: Dim
    if start.dtype.kind == "f":
        steps = node.add(layers.Division(), node.add(layers.Subtraction(), limit, start), delta)
        [count] = node.sizes(node.cast(node.add(layers.Activation("ceil"), steps), np.int64))
        count = dims.maximum(count, 0)
    else:
        [first], [end], [step] = node.sizes(start), node.sizes(limit), node.sizes(delta)
        node.require(bool, (step,), "its step is {}")
        count = dims.maximum(end - first, 0) if step == 1 else dims.derived(_range_length, first, end, step)
    offsets = node.add(layers.Multiplication(), node.cast(node.add(layers.Iota(count)), start.dtype), delta)
    return node.reshape(node.add(layers.Addition(), offsets, start), [count])


@operator("NonZero")
def non_zero(node: Node, x: Tensor) -> Tensor:
    if not x.rank:
        raise UnsupportedError("a scalar input is not supported")
    marks = node.cast(node.cast(x, bool), np.int64)
    [count] = node.sizes(node.add(layers.Reduce("sum", tuple(range(x.rank))), marks))
    return node.add(layers.NonZero(dims.maximum(count, 0)), x)
