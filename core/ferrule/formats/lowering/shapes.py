"""Operations that make or change shapes."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from ferrule.errors import UnsupportedError
from ferrule.formats.lowering.context import Lowering
from ferrule.graph import Dim, Tensor, dims, layers


def _is_read(size: Dim) -> bool:
    """Whether a size comes from a tensor's values, and so may turn out to be 0 or -1."""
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


def reshape(node: Lowering, x: Tensor, target: Tensor | Sequence[Dim], *, allowzero: int = 0) -> Tensor:
    """A size of -1 is worked out. Unless `allowzero`, 0 keeps the input's size."""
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


def _range_length(start: int, limit: int, delta: int) -> int:
    return max(-((start - limit) // delta), 0)


def range_(node: Lowering, start: Tensor, limit: Tensor, delta: Tensor) -> Tensor:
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


def non_zero(node: Lowering, x: Tensor) -> Tensor:
    if not x.rank:
        raise UnsupportedError("a scalar input is not supported")
    marks = node.cast(node.cast(x, bool), np.int64)
    [count] = node.sizes(node.add(layers.Reduce("sum", tuple(range(x.rank))), marks))
    return node.add(layers.NonZero(dims.maximum(count, 0)), x)


def squeeze(node: Lowering, x: Tensor, axes: Sequence[int]) -> Tensor:
    """Drop `axes`, or with none, every axis of size 1."""
    if not axes and dims.symbols_in(x.shape):
        raise UnsupportedError(f"with no axes, the rank of its result depends on the sizes in {x.info}")
    return node.without_axes(x, axes or [axis for axis, size in enumerate(x.shape) if size == 1])
