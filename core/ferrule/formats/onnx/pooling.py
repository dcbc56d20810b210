"""Pooling."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ferrule.formats.lowering import indexing, movement, reduction
from ferrule.formats.onnx.node import Node, operator
from ferrule.formats.onnx.windows import Window, as_image, check_lengths, on_image, per_axis
from ferrule.graph import (
    Dim,
    Tensor,
    dims,
    layers,
    limits,
)
from ferrule.graph.layers.pooling import PoolMode


def _window(node: Node, x: Tensor, kernel_shape: Sequence[int], **attributes: Any) -> Window:
    sizes = as_image(node, x).shape[2:]
    check_lengths(x, kernel_shape=kernel_shape, **attributes)
    return Window.over(sizes, per_axis(kernel_shape, 1, len(sizes)), **attributes)


def _pooling(mode: PoolMode, window: Window, ceil_mode: int = 0, count_padding: bool = False) -> layers.Pooling2d:
    rows, columns = dims.fixed(window.kernel[-2:])
    return layers.Pooling2d(
        mode, (rows, columns), "ceiling" if ceil_mode else "floor", count_padding, **window.planar()
    )


def _separably(node: Node, x: Tensor, window: Window, pool: Callable[[Tensor, Window], Tensor]) -> Tensor:
    """Pool a volume's planes, and then across them."""
    if x.rank < 5:
        return pool(x, window)
    batch, channels, depth, *plane = x.shape
    planes = pool(node.reshape(x, (batch, channels * depth, *plane)), window)
    y = pool(node.reshape(planes, (batch, channels, depth, dims.product(planes.shape[2:]))), window.depth())
    return node.reshape(y, (*y.shape[:3], *planes.shape[2:]))


@operator("MaxPool")
def max_pool(node: Node, x: Tensor, *, storage_order: int = 0, ceil_mode: int = 0, **attributes: Any) -> list[Tensor]:
    window = _window(node, x, **attributes)
    y = _separably(node, x, window, lambda image, part: on_image(node, _pooling("max", part, ceil_mode), image))
    if not any(node.outputs[1:]):
        return [y]
    indices = _maxima_indices(node, as_image(node, x), as_image(node, y), window, bool(storage_order))
    return [y, node.reshape(indices, y.shape)]


def _maxima_indices(node: Node, x: Tensor, maxima: Tensor, window: Window, column_major: bool) -> Tensor:
    """Where in the flattened x each window first has its maximum."""
    limits.require_within(
        math.prod(dims.fixed(window.kernel)), limits.MOST_TAPS, "indices are wanted for windows of {}"
    )
    spatial, counts = range(2, x.rank), maxima.shape[2:]
    order = (0, 1, *(reversed(spatial) if column_major else spatial))
    indices = node.transpose(node.reshape(node.iota(x.info.size), (x.shape[axis] for axis in order)), order)
    pads = {2 + axis: (before, after + window.strides[axis]) for axis, (before, after) in enumerate(window.pads)}

    def taps(tensor: Tensor, fill: Tensor | None) -> Tensor:
        padded = movement.pad(node, tensor, pads, fill)
        offsets = (range(0, dims.fixed([window.extent(a)])[0], step) for a, step in enumerate(window.dilations))
        slices = (
            dict(enumerate(zip(tap, counts, window.strides, strict=True), 2)) for tap in itertools.product(*offsets)
        )
        return node.stack((movement.take(node, padded, ranges) for ranges in slices), 0)

    places = taps(indices, node.constant(-1, np.int64))
    found = node.select(
        node.compare(taps(x, None), "less", maxima), node.constant(False), node.compare(places, "greater", -1)
    )
    return indexing.gather_elements(node, places, reduction.arg_reduce(node, "max", found, 0))


@operator("MaxUnpool")
def max_unpool(node: Node, x: Tensor, indices: Tensor, output_shape: Tensor | None = None, **attributes: Any) -> Tensor:
    window, sizes = _window(node, x, **attributes), as_image(node, x).shape[2:]
    spans = [(n - 1) * window.strides[a] + window.kernel[a] - sum(window.pads[a]) for a, n in enumerate(sizes)]
    shape = node.sizes(output_shape) if output_shape else (*x.shape[:2], *spans[2 - x.rank :])
    zeros = node.filled([dims.product(shape)], 0, x.dtype)
    return node.reshape(node.add(layers.ScatterND(), zeros, node.with_axis(indices, -1), x), shape)


@operator("AveragePool")
def average_pool(node: Node, x: Tensor, *, ceil_mode: int = 0, count_include_pad: int = 0, **attributes: Any) -> Tensor:
    def pool(image: Tensor, window: Window) -> Tensor:
        return on_image(node, _pooling("average", window, ceil_mode, bool(count_include_pad)), image)

    return _separably(node, x, _window(node, x, **attributes), pool)


@operator("LpPool")
def lp_pool(node: Node, x: Tensor, *, p: int = 2, ceil_mode: int = 0, **attributes: Any) -> Tensor:
    """ONNX's is a norm, not a mean. Zeros fill the ceiling's overhang, so that every window has one divisor."""

    def pool(image: Tensor, window: Window) -> Tensor:
        taken = as_image(node, image)
        counts, pads = node.add(_pooling("max", window, ceil_mode), taken).shape, []
        for axis in (-2, -1):
            before, reach = window.pads[axis][0], (counts[axis] - 1) * window.strides[axis] + window.extent(axis)
            pads.append((before, dims.maximum(reach - taken.shape[axis] - before, 0)))
        pooling = _pooling("l2", dataclasses.replace(window, pads=pads), count_padding=True)
        return _norm(node, image, p, dims.product(window.kernel[-2:]), pooling)

    return _separably(node, x, _window(node, x, **attributes), pool)


@operator("GlobalAveragePool", "GlobalMaxPool")
def global_pool(node: Node, x: Tensor) -> Tensor:
    pooling = layers.Pooling2d("max" if node.op_type == "GlobalMaxPool" else "average")
    return _globally(node, x, lambda image: node.add(pooling, image))


def _globally(node: Node, x: Tensor, pool: Callable[[Tensor], Tensor]) -> Tensor:
    """Pool over any number of spatial axes."""
    image = x if x.rank == 4 else node.reshape(x, (*x.shape[:2], 1, dims.product(x.shape[2:])))
    return node.reshape(pool(image), (*x.shape[:2], *[1] * (x.rank - 2)))


@operator("GlobalLpPool")
def global_lp_pool(node: Node, x: Tensor, *, p: int = 2) -> Tensor:
    return _globally(node, x, lambda image: _norm(node, image, p, dims.product(x.shape[2:]), layers.Pooling2d("l2")))


def _norm(node: Node, x: Tensor, p: int, pixels: Dim, pooling: layers.Pooling2d) -> Tensor:
    """The p-norm of windows, from a pooling layer that divides each by `pixels`."""

    def power(base: Tensor, exponent: float) -> Tensor:
        return base if exponent == 1 else node.add(layers.Power(), base, node.constant(exponent, base.dtype))

    if p == 2:
        means = on_image(node, pooling, x)
    else:
        powers = power(node.add(layers.Activation("abs"), x), p)
        means = power(on_image(node, dataclasses.replace(pooling, mode="average"), powers), 1 / p)
    factor = power(node.cast(node.from_sizes(pixels), np.promote_types(x.dtype, np.float32)), 1 / p)
    return node.add(layers.Multiplication(), means, node.cast(factor, x.dtype))
