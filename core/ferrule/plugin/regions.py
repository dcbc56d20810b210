"""Index arithmetic for kernels: every movement layer as strided copies, and broadcasting as strides.

Offsets and strides count elements.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, singledispatch
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ferrule.graph import dims, layers

Ints: TypeAlias = tuple[int, ...]


@dataclass(slots=True)
class Region:
    """A copy from input number `source` to the output. Axes are as few as can be, in the output's order."""

    source: int
    shape: Ints
    source_offset: int
    source_strides: Ints
    target_offset: int
    target_strides: Ints


def regions(layer: layers.Movement, inputs: Sequence[Ints], output: Ints) -> list[Region]:
    """The disjoint copies that carry out a resolved movement layer on tensors of these shapes."""
    result = []
    for index, source, target in _copies(layer, [_View.dense(shape) for shape in inputs], _View.dense(output)):
        if math.prod(target.shape):
            shape, (source_strides, target_strides) = coalesce(target.shape, source.strides, target.strides)
            result.append(Region(index, shape, source.offset, source_strides, target.offset, target_strides))
    return result


def coalesce(shape: Ints, *strides: Ints) -> tuple[Ints, list[Ints]]:
    """Drop axes of size 1 and merge neighbours wherever all `strides` allow it. At least one axis remains."""
    axes: list[tuple[int, Ints]] = []
    for size, steps in zip(shape, zip(*strides, strict=True), strict=True):
        if size == 1:
            continue
        if axes and axes[-1][1] == tuple([step * size for step in steps]):
            size *= axes.pop()[0]
        axes.append((size, steps))
    axes = axes or [(1, (1,) * len(strides))]
    sizes, steps_by_axis = zip(*axes, strict=True)
    return sizes, list(zip(*steps_by_axis, strict=True))


@lru_cache(maxsize=1024)
def broadcast_strides(output: Ints, *inputs: Ints) -> tuple[Ints, list[Ints]]:
    """The output's coalesced shape, and each input's strides over it. The innermost strides are 0 or 1."""
    return coalesce(output, *(_View.dense(shape).broadcast(output).strides for shape in inputs))


def around(shape: Ints, first: int, last: int) -> tuple[int, int, int]:
    """The sizes before, from `first` to `last`, and after those axes, each multiplied together."""
    return math.prod(shape[:first]), math.prod(shape[first : last + 1]), math.prod(shape[last + 1 :])


class _View(NamedTuple):
    offset: int
    shape: Ints
    strides: Ints

    @staticmethod
    @lru_cache(maxsize=1024)
    def dense(shape: Ints) -> _View:
        return _View(0, shape, tuple([math.prod(shape[axis + 1 :]) for axis in range(len(shape))]))

    def take(self, axis: int, start: int, count: int, step: int = 1) -> _View:
        shape, strides = list(self.shape), list(self.strides)
        shape[axis], strides[axis] = count, strides[axis] * step
        return _View(self.offset + start * self.strides[axis], tuple(shape), tuple(strides))

    def split(self, axis: int, *sizes: int) -> _View:
        strides = tuple(stride * self.strides[axis] for stride in _View.dense(sizes).strides)
        before, after = slice(axis), slice(axis + 1, None)
        shape = self.shape[before] + sizes + self.shape[after]
        return _View(self.offset, shape, self.strides[before] + strides + self.strides[after])

    def transpose(self, *order: int) -> _View:
        return _View(self.offset, tuple(self.shape[a] for a in order), tuple(self.strides[a] for a in order))

    def broadcast(self, shape: Ints) -> _View:
        strides = tuple(0 if size == 1 else stride for size, stride in zip(self.shape, self.strides, strict=True))
        return _View(self.offset, shape, (0,) * (len(shape) - len(strides)) + strides)


_Copies: TypeAlias = Iterator[tuple[int, _View, _View]]  # (input number, source, target)


@singledispatch
def _copies(layer: layers.Movement, inputs: list[_View], output: _View) -> _Copies:
    raise NotImplementedError(f"{layer.kind} is not made of strided copies")


@_copies.register
def _transpose(layer: layers.Transpose, inputs: list[_View], output: _View) -> _Copies:
    yield 0, inputs[0].transpose(*layer.order), output


@_copies.register
def _broadcast(layer: layers.Broadcast, inputs: list[_View], output: _View) -> _Copies:
    yield 0, inputs[0].broadcast(output.shape), output


@_copies.register
def _slice(layer: layers.Slice, inputs: list[_View], output: _View) -> _Copies:
    [source] = inputs
    for axis, (start, step) in enumerate(zip(dims.fixed(layer.starts), dims.fixed(layer.steps), strict=True)):
        source = source.take(axis, start, output.shape[axis], step)
    yield 0, source, output


@_copies.register
def _concat(layer: layers.Concat, inputs: list[_View], output: _View) -> _Copies:
    start = 0
    for index, source in enumerate(inputs):
        yield index, source, output.take(layer.axis, start, source.shape[layer.axis])
        start += source.shape[layer.axis]


@_copies.register
def _depth_to_space(layer: layers.DepthToSpace, inputs: list[_View], output: _View) -> _Copies:
    block, axes = layer.block_size, layer.nhwc(range(4))
    _, height, width, _ = layer.nhwc(inputs[0].shape)
    channels = output.shape[axes[3]]
    source = inputs[0].transpose(*axes)
    if layer.mode == "DCR":
        source = source.split(3, block, block, channels).transpose(0, 1, 3, 2, 4, 5)
    else:
        source = source.split(3, channels, block, block).transpose(0, 1, 4, 2, 5, 3)
    target = output.transpose(*axes).split(2, width, block).split(1, height, block)
    order = range(6) if layer.layout == "NHWC" else (0, 5, 1, 2, 3, 4)
    yield 0, source.transpose(*order), target.transpose(*order)


@_copies.register
def _interleave(layer: layers.Interleave, inputs: list[_View], output: _View) -> _Copies:
    (down, across), (top, left), channels = layer.strides, dims.fixed(layer.offset), output.shape[3]
    merged = len(inputs) == 1
    for row in range(down):
        first, y = divmod(row - top, down)
        rows = output.take(1, y, len(range(y, output.shape[1], down)), down)
        phases = [inputs[0 if merged else row * across + column] for column in range(across)]
        phases = [phase.take(1, -first, rows.shape[1]) for phase in phases]
        if merged:
            yield from _merged_phase_row(phases[0].take(3, row * across * channels, across * channels), rows, left)
            continue
        for column, phase in enumerate(phases):
            start, x = divmod(column - left, across)
            target = rows.take(2, x, len(range(x, output.shape[2], across)), across)
            yield row * across + column, phase.take(2, -start, target.shape[2]), target


def _merged_phase_row(source: _View, target: _View, left: int) -> _Copies:
    """Each source pixel holds several adjacent target pixels. The first and the last may be cropped."""
    width, channels = target.shape[2:]
    across = source.shape[3] // channels
    source = source.split(3, across, channels)
    head = min(-left % across, width)
    whole, tail = divmod(width - head, across)
    for x, pixels, phases in ((0, 1, head), (head, whole, across), (width - tail, 1, tail)):
        pixel, phase = divmod(x + left, across)
        part = target.take(2, x, pixels * phases).split(2, pixels, phases)
        yield 0, source.take(2, pixel, pixels).take(3, phase, phases), part


@_copies.register
def _pad(layer: layers.Pad, inputs: list[_View], output: _View) -> _Copies:
    pads = [dims.fixed(pair) for pair in layer.pads]
    if layer.mode == "constant":
        for axis, ((before, after), size) in enumerate(zip(pads, inputs[0].shape, strict=True)):
            for start, count in ((0, before), (before + size, after)):
                if count:
                    slab = output.take(axis, start, count)
                    yield 1, _View.dense(()).broadcast(slab.shape), slab
            output = output.take(axis, before, size)
        yield 0, inputs[0], output
        return
    axes = [_padded_runs(size, pair, layer.mode) for size, pair in zip(inputs[0].shape, pads, strict=True)]
    for runs in itertools.product(*axes):
        source, target = inputs[0], output
        for axis, (position, count, start, step) in enumerate(runs):
            source, target = source.take(axis, start, count, step), target.take(axis, position, count)
        yield 0, source, target


def _padded_runs(size: int, pads: Ints, mode: Any) -> list[tuple[int, int, int, int]]:
    before, after = pads
    indices = np.pad(np.arange(size), (before, after), mode) if before or after else np.arange(0)
    leading, trailing = indices[:before].tolist(), indices[before + size :].tolist()
    return [*_even_runs(leading, 0), (before, size, 0, 1), *_even_runs(trailing, before + size)]


def _even_runs(indices: list[int], offset: int) -> Iterator[tuple[int, int, int, int]]:
    """Cut `indices` into evenly spaced runs: (position, count, first index, step)."""
    position = 0
    while position < len(indices):
        end = min(position + 2, len(indices))
        step = indices[end - 1] - indices[position]
        while end < len(indices) and indices[end] - indices[end - 1] == step:
            end += 1
        yield offset + position, end - position, indices[position], step
        position = end
