"""Operators that move or pick elements."""

import itertools
from collections.abc import Sequence
from typing import Any

from ferrule.formats.onnx.node import Node, operator
from ferrule.graph import Dim, Tensor, dims, layers


@operator("Transpose")
def transpose(node: Node, x: Tensor, *, perm: Sequence[int] = ()) -> Tensor:
    return node.add(layers.Transpose(tuple(perm or reversed(range(x.rank)))), x)


@operator("DepthToSpace")
def depth_to_space(node: Node, x: Tensor, *, blocksize: int, mode: Any = "DCR") -> Tensor:
    return node.add(layers.DepthToSpace(blocksize, mode), x)


@operator("SpaceToDepth")
def space_to_depth(node: Node, x: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    batch, channels, height, width = x.shape
    rows, columns = height // blocksize, width // blocksize
    blocks = node.reshape(x, (batch, channels, rows, blocksize, columns, blocksize))
    moved = node.add(layers.Transpose({"DCR": (0, 3, 5, 1, 2, 4), "CRD": (0, 1, 3, 5, 2, 4)}[mode]), blocks)
    return node.reshape(moved, (batch, channels * blocksize**2, rows, columns))


@operator("Concat")
def concat(node: Node, *inputs: Tensor, axis: int) -> Tensor:
    return node.add(layers.Concat(node.axis(axis, inputs[0].rank)), *inputs)


@operator("Gather")
def gather(node: Node, x: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    axis = node.axis(axis, x.rank)
    if indices.value is None or indices.value.size != 1:
        return node.add(layers.Gather(axis), x, indices)
    index = indices.value.item()
    picked = _take(node, x, {axis: (index + x.shape[axis] if index < 0 else index, 1, 1)})
    return node.reshape(picked, (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]))


@operator("Expand")
def expand(node: Node, x: Tensor, shape: Tensor) -> Tensor:
    return node.add(layers.Broadcast(node.sizes(shape)), x)


@operator("Tile")
def tile(node: Node, x: Tensor, repeats: Tensor) -> Tensor:
    pairs = list(zip(node.sizes(repeats), x.shape, strict=True))
    spaced = node.reshape(x, itertools.chain(*((1, size) for size in x.shape)))
    repeated = node.add(layers.Broadcast(tuple(itertools.chain(*pairs))), spaced)
    return node.reshape(repeated, (times * size for times, size in pairs))


def _take(node: Node, x: Tensor, ranges: dict[int, tuple[Dim, Dim, Dim]]) -> Tensor:
    """Slice by a (start, count, step) for some of the axes."""
    complete = [ranges.get(axis, (0, size, 1)) for axis, size in enumerate(x.shape)]
    return node.add(layers.Slice(*zip(*complete, strict=True)), x) if ranges else x


def _clamped_range(size: int, start: int, end: int, step: int) -> range:
    if step == 0:
        raise ArithmeticError("a slice's step is 0")
    return range(size)[max(start, -size) : end : step]


def _slice_start(size: int, start: int, end: int, step: int) -> int:
    return max(_clamped_range(size, start, end, step).start, 0)


def _slice_count(size: int, start: int, end: int, step: int) -> int:
    return len(_clamped_range(size, start, end, step))


def _position(index: Dim, size: Dim) -> Dim | None:
    """An end of a forward slice, from 0 to `size`, if the index's sign is known."""
    if isinstance(index, int) and abs(index) >= dims.UNBOUNDED and not isinstance(size, int):
        return size if index > 0 else 0
    if dims.non_negative(index):
        return dims.minimum(index, size)
    return dims.maximum(size + index, 0) if isinstance(index, int) else None


def _slice_range(size: Dim, start: Dim, end: Dim, step: Dim) -> tuple[Dim, Dim, Dim]:
    first, last = _position(start, size), _position(end, size)
    if isinstance(step, int) and step > 0 and first is not None and last is not None:
        return first, dims.ceil_divide(dims.maximum(last - first, 0), step), step
    return dims.derived(_slice_start, size, start, end, step), dims.derived(_slice_count, size, start, end, step), step


@operator("Slice")
def slice_(node: Node, x: Tensor, *inputs: Tensor | None, **attributes: Sequence[int]) -> Tensor:
    given = attributes | {name: t for name, t in zip(("starts", "ends", "axes", "steps"), inputs, strict=False) if t}
    starts, ends = node.sizes(given["starts"]), node.sizes(given["ends"])
    axes = node.axes(given.get("axes", range(len(starts))), x.rank)
    bounds = zip(axes, starts, ends, node.sizes(given.get("steps", [1] * len(starts))), strict=True)
    return _take(node, x, {axis: _slice_range(x.shape[axis], *rest) for axis, *rest in bounds})


@operator("Split")
def split_(
    node: Node,
    x: Tensor,
    given: Tensor | None = None,
    *,
    axis: int = 0,
    split: Sequence[int] = (),
    num_outputs: int = 0,
) -> list[Tensor]:
    axis, parts = node.axis(axis, x.rank), num_outputs or len(node.outputs)
    size, counts = x.shape[axis], node.sizes(given or split)
    if not counts:
        each = dims.ceil_divide(size, parts)
        counts = (*[each] * (parts - 1), size - each * (parts - 1))
    node.require(
        lambda total, whole: total == whole, (sum(counts), size), "its parts add up to {}, but the axis has size {}"
    )
    return [_take(node, x, {axis: (sum(counts[:index]), count, 1)}) for index, count in enumerate(counts)]


@operator("Pad")
def pad(
    node: Node,
    x: Tensor,
    given: Tensor | None = None,
    fill: Tensor | None = None,
    axes: Tensor | None = None,
    *,
    mode: Any = "constant",
    pads: Sequence[int] = (),
    value: float = 0.0,
) -> Tensor:
    amounts, padded = node.sizes(given or pads), node.axes(axes or range(x.rank), x.rank)
    pairs = dict(zip(padded, zip(amounts[: len(padded)], amounts[len(padded) :], strict=True), strict=True))
    added = [pairs.get(axis, (0, 0)) for axis in range(x.rank)]
    descriptor = layers.Pad(tuple((dims.maximum(a, 0), dims.maximum(b, 0)) for a, b in added), mode)
    if mode != "constant":
        return node.add(descriptor, _crop(node, x, added))
    fill = fill if fill and fill.info.size != 0 else node.constant(value, x.dtype)
    return _crop(node, node.add(descriptor, x, fill), added)  # One side's crop may reach into the other's padding.


def _crop(node: Node, x: Tensor, pads: Sequence[tuple[Dim, Dim]]) -> Tensor:
    """Remove what negative pads ask for."""
    crops = [(dims.maximum(-before, 0), dims.maximum(-after, 0)) for before, after in pads]
    return _take(node, x, {axis: (a, x.shape[axis] - a - b, 1) for axis, (a, b) in enumerate(crops) if a or b})
