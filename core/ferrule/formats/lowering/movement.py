"""Operations that move elements."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np

from ferrule.formats.lowering.context import Lowering
from ferrule.graph import (
    Dim,
    Tensor,
    dims,
    layers,
    limits,
    quantised,
)
from ferrule.graph.layers.movement import PadMode


def take(node: Lowering, x: Tensor, ranges: Mapping[int, tuple[Dim, Dim, Dim]]) -> Tensor:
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


def _is_unbounded(index: int) -> bool:
    """Between int32's extremes and the limit on tensors, an index may be meant as it stands."""
    return abs(index) in (dims.UNBOUNDED, dims.UNBOUNDED + 1) or abs(index) >= limits.MOST_TENSOR_BYTES


def _position(index: Dim, size: Dim) -> Dim | None:
    """An end of a forward slice, from 0 to `size`, if the index's sign is known."""
    if isinstance(index, int) and _is_unbounded(index) and not isinstance(size, int):
        return size if index > 0 else 0
    if dims.non_negative(index):
        return dims.minimum(index, size)
    return dims.maximum(size + index, 0) if isinstance(index, int) else None


def slice_range(size: Dim, start: Dim, end: Dim, step: Dim) -> tuple[Dim, Dim, Dim]:
    """The (start, count, step) of a slice whose ends may be negative or out of range."""
    first, last = _position(start, size), _position(end, size)
    if isinstance(step, int) and step > 0 and first is not None and last is not None:
        return first, dims.ceil_divide(dims.maximum(last - first, 0), step), step
    return dims.derived(_slice_start, size, start, end, step), dims.derived(_slice_count, size, start, end, step), step


def tile(node: Lowering, x: Tensor, repeats: Tensor) -> Tensor:
    pairs = list(zip(node.sizes(repeats), x.shape, strict=True))
    spaced = node.reshape(x, itertools.chain(*((1, size) for size in x.shape)))
    repeated = node.add(layers.Broadcast(tuple(itertools.chain(*pairs))), spaced)
    return node.reshape(repeated, (times * size for times, size in pairs))


def split(node: Lowering, x: Tensor, axis: int, counts: Sequence[Dim]) -> list[Tensor]:
    axis = node.axis(axis, x.rank)
    node.require(lambda a, b: a == b, (sum(counts), x.shape[axis]), "its parts add up to {}, but the axis has size {}")
    starts = itertools.accumulate(counts, initial=0)
    return [take(node, x, {axis: (start, count, 1)}) for start, count in zip(starts, counts, strict=False)]


def split_evenly(node: Lowering, x: Tensor, axis: int, parts: int) -> list[Tensor]:
    return split(node, x, axis, [x.shape[axis] // parts] * parts)


def unstack(node: Lowering, x: Tensor, axis: int, count: int) -> list[Tensor]:
    return [node.without_axes(part, [axis]) for part in split(node, x, axis, [1] * count)]


def flip(node: Lowering, x: Tensor, axes: Tensor | Sequence[int]) -> Tensor:
    return take(node, x, {axis: (x.shape[axis] - 1, x.shape[axis], -1) for axis in node.axes(axes, x.rank)})


def pad(node: Lowering, x: Tensor, pads: Mapping[int, tuple[Dim, Dim]], fill: Tensor | PadMode | None = None) -> Tensor:
    """Add (before, after) elements along some axes: `fill`, what that mode gives, or zeros. Negative pads crop."""
    pairs = [pads.get(axis, (0, 0)) for axis in range(x.rank)]
    added = tuple((dims.maximum(before, 0), dims.maximum(after, 0)) for before, after in pairs)
    if isinstance(fill, str):
        return node.add(layers.Pad(added, fill), _crop(node, x, pairs))
    fill = fill or node.builder.constant(np.array(quantised.zero_point(x.info), x.dtype), x.info.quantisation)
    return _crop(node, node.add(layers.Pad(added), x, fill), pairs)  # One side's crop may reach into the other's pad.


def _crop(node: Lowering, x: Tensor, pads: Sequence[tuple[Dim, Dim]]) -> Tensor:
    crops = [(dims.maximum(-before, 0), dims.maximum(-after, 0)) for before, after in pads]
    return take(node, x, {axis: (a, x.shape[axis] - a - b, 1) for axis, (a, b) in enumerate(crops) if a or b})


def space_to_depth(node: Lowering, x: Tensor, block: int, order: Sequence[int], channel_axis: int) -> Tensor:
    """Split the two spatial axes into (count, block) pairs, put the six axes in `order`, and merge the channels."""
    spatial = [axis for axis in (1, 2, 3) if axis != channel_axis]
    parts = [(size // block, block) if axis in spatial else (size,) for axis, size in enumerate(x.shape)]
    shape = [part[0] * (block * block if axis == channel_axis else 1) for axis, part in enumerate(parts)]
    return node.reshape(node.transpose(node.reshape(x, itertools.chain(*parts)), order), shape)
