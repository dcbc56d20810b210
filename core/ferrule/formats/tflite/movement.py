"""Operators that move elements."""

import itertools

from ferrule.formats.lowering import movement
from ferrule.formats.tflite.operation import Operation, operator
from ferrule.graph import (
    Dim,
    Tensor,
    dims,
    layers,
)

operator("TILE", takes="moved")(movement.tile)
operator("REVERSE_V2", takes="moved")(movement.flip)


@operator("TRANSPOSE", takes="moved")
def transpose(op: Operation, x: Tensor, order: Tensor) -> Tensor:
    return op.transpose(op.real(x) if x.info.per_channel else x, op.axes(order, x.rank))


@operator("CONCATENATION", takes="stored")
def concatenation(op: Operation, *inputs: Tensor, axis: int = 0, fused_activation_function: int = 0) -> Tensor:
    joined = op.concat([op.converted(x, op.outputs[0]) for x in inputs], axis)
    return op.activated(op.real(joined), fused_activation_function) if fused_activation_function else joined


@operator("PACK", takes="stored")
def pack(op: Operation, *inputs: Tensor, axis: int = 0) -> Tensor:
    return op.stack(inputs, axis)


@operator("UNPACK", takes="stored")
def unpack(op: Operation, x: Tensor, *, num: int, axis: int) -> list[Tensor]:
    return movement.unstack(op, x, axis, len(op.outputs))


@operator("SPLIT", takes="stored")
def split(op: Operation, axis: Tensor, x: Tensor, *, num_splits: int) -> list[Tensor]:
    return movement.split_evenly(op, x, op.integer(axis, "axis"), len(op.outputs))


@operator("SPLIT_V", takes="stored")
def split_v(op: Operation, x: Tensor, sizes: Tensor, axis: Tensor, *, num_splits: int) -> list[Tensor]:
    counts, along = op.sizes(sizes), op.integer(axis, "axis")
    rest = x.shape[along] - sum(counts) - 1
    return movement.split(op, x, along, [_unless_minus_one(count, rest) for count in counts])


def _first_or_second(size: int, rest: int) -> int:
    return rest if size == -1 else size


def _unless_minus_one(size: Dim, rest: Dim) -> Dim:
    if size == -1:
        return rest
    return size if dims.non_negative(size) else dims.derived(_first_or_second, size, rest, signed=True)


@operator("SLICE", takes="moved")
def slice_(op: Operation, x: Tensor, begin: Tensor, sizes: Tensor) -> Tensor:
    bounds = enumerate(zip(op.sizes(begin), op.sizes(sizes), x.shape, strict=True))
    return movement.take(op, x, {axis: (a, _unless_minus_one(n, size - a), 1) for axis, (a, n, size) in bounds})


def _from_the_start(index: int, size: int) -> int:
    return index + size if index < 0 else index


@operator("STRIDED_SLICE", takes="moved")
def strided_slice(
    op: Operation,
    x: Tensor,
    *bounds: Tensor,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
    offset: bool = False,
) -> Tensor:
    """Bit i of each mask is about the i-th (begin, end, stride), as in Python's `x[a:b:c, ..., None, d]`."""
    begins, ends, strides = bounds
    entries = list(zip(op.sizes(begins), op.sizes(ends), op.value(strides, "strides").tolist(), strict=True))
    new_axes = (new_axis_mask & ~ellipsis_mask & ((1 << len(entries)) - 1)).bit_count()
    ranges: dict[int, tuple[Dim, Dim, Dim]] = {}
    shape: list[Dim] = []
    axis = 0
    for index, (begin, end, stride) in enumerate(entries):
        bit, spanned = 1 << index, 1
        if ellipsis_mask & bit:
            spanned = x.rank + new_axes - len(entries) + 1
            shape += x.shape[axis : axis + spanned]
        elif new_axis_mask & bit:
            spanned = 0
            shape.append(1)
        elif shrink_axis_mask & bit:
            start = 0 if begin_mask & bit else begin
            ranges[axis] = dims.derived(_from_the_start, start, x.shape[axis], signed=True), 1, 1
        else:
            first, last = (0, dims.UNBOUNDED) if stride > 0 else (-1, -dims.UNBOUNDED)
            end = last if end_mask & bit else begin + end if offset else end
            ranges[axis] = movement.slice_range(x.shape[axis], first if begin_mask & bit else begin, end, stride)
            shape.append(ranges[axis][1])
        axis += spanned
    return op.reshape(movement.take(op, x, ranges), (*shape, *x.shape[axis:]))


@operator("DYNAMIC_UPDATE_SLICE", takes="stored")
def dynamic_update_slice(op: Operation, x: Tensor, update: Tensor, starts: Tensor) -> Tensor:
    rooms = [whole - part for whole, part in zip(x.shape, update.shape, strict=True)]
    befores = [dims.maximum(dims.minimum(start, room), 0) for start, room in zip(op.sizes(starts), rooms, strict=True)]
    pads = {axis: (before, rooms[axis] - before) for axis, before in enumerate(befores)}
    return op.select(movement.pad(op, op.filled(update.shape, True, bool), pads), movement.pad(op, update, pads), x)


def _pairs(op: Operation, amounts: Tensor, first_axis: int = 0) -> dict[int, tuple[Dim, Dim]]:
    sizes = op.sizes(amounts)
    return dict(enumerate(zip(sizes[::2], sizes[1::2], strict=True), first_axis))


@operator("PAD", "PADV2", takes="stored")
def pad(op: Operation, x: Tensor, amounts: Tensor, value: Tensor | None = None) -> Tensor:
    return movement.pad(op, x, _pairs(op, amounts), value and op.as_input(value, 0))


@operator("MIRROR_PAD", takes="stored")
def mirror_pad(op: Operation, x: Tensor, amounts: Tensor, *, mode: int = 0) -> Tensor:
    """Mode 1 repeats the edge, and mode 0 does not."""
    pads = _pairs(op, amounts)
    if mode == 0:
        return movement.pad(op, x, pads, "reflect")
    for axis, (before, after) in pads.items():
        if before != 0 or after != 0:
            head, tail = (before - 1, before, -1), (x.shape[axis] - 1, after, -1)
            x = op.concat([movement.take(op, x, {axis: head}), x, movement.take(op, x, {axis: tail})], axis)
    return x


@operator("DEPTH_TO_SPACE", takes="stored")
def depth_to_space(op: Operation, x: Tensor, *, block_size: int) -> Tensor:
    return op.add(layers.DepthToSpace(block_size, layout="NHWC"), x)


@operator("SPACE_TO_DEPTH", takes="stored")
def space_to_depth(op: Operation, x: Tensor, *, block_size: int) -> Tensor:
    return movement.space_to_depth(op, x, block_size, (0, 1, 3, 2, 4, 5), 3)


@operator("SPACE_TO_BATCH_ND", takes="stored")
def space_to_batch(op: Operation, x: Tensor, block_shape: Tensor, amounts: Tensor) -> Tensor:
    blocks, x = op.sizes(block_shape), movement.pad(op, x, _pairs(op, amounts, 1))
    counts, rest = [size // block for size, block in zip(x.shape[1:], blocks, strict=False)], x.shape[1 + len(blocks) :]
    parts = op.reshape(x, (x.shape[0], *itertools.chain(*zip(counts, blocks, strict=True)), dims.product(rest)))
    moved = op.transpose(parts, (*range(2, parts.rank - 1, 2), 0, *range(1, parts.rank, 2)))
    return op.reshape(moved, (x.shape[0] * dims.product(blocks), *counts, *rest))


@operator("BATCH_TO_SPACE_ND", takes="stored")
def batch_to_space(op: Operation, x: Tensor, block_shape: Tensor, crops: Tensor) -> Tensor:
    blocks = op.sizes(block_shape)
    rank, batch = len(blocks), x.shape[0] // dims.product(blocks)
    counts, rest = x.shape[1 : 1 + rank], x.shape[1 + rank :]
    parts = op.reshape(x, (*blocks, batch, *counts, dims.product(rest)))
    moved = op.transpose(parts, (rank, *itertools.chain(*((rank + 1 + i, i) for i in range(rank))), parts.rank - 1))
    y = op.reshape(moved, (batch, *(count * block for count, block in zip(counts, blocks, strict=True)), *rest))
    return movement.take(op, y, {axis: (a, y.shape[axis] - a - b, 1) for axis, (a, b) in _pairs(op, crops, 1).items()})
