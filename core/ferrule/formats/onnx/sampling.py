"""Sampling images at computed places."""

import itertools
from collections.abc import Iterator
from functools import reduce

from ferrule.errors import ModelError
from ferrule.formats.lowering import elementwise, indexing, linear, movement
from ferrule.formats.onnx.interpolation import clamped_indices, cubic_weights, within
from ferrule.formats.onnx.node import Node, operator
from ferrule.graph import Dim, Tensor, dims


@operator("AffineGrid")
def affine_grid(node: Node, theta: Tensor, size: Tensor, *, align_corners: int = 0) -> Tensor:
    batch, _, *sizes = node.sizes(size)
    columns = [node.filled(sizes, 1, theta.dtype)]
    for axis, count in enumerate(sizes):
        doubled = node.plus(node.times(node.iota(count, axis, len(sizes), theta.dtype), 2), 0 if align_corners else 1)
        span = node.number(dims.maximum(count - 1, 1) if align_corners else count, theta.dtype)
        columns.append(node.broadcast(node.minus(node.over(doubled, span), 1), sizes))
    points = node.reshape(node.stack(reversed(columns), -1), (dims.product(sizes), len(columns)))
    return node.reshape(linear.mat_mul(node, points, node.move_axis(theta, 1, 2)), (batch, *sizes, len(sizes)))


@operator("GridSample")
def grid_sample(
    node: Node, x: Tensor, grid: Tensor, *, mode: str = "linear", padding_mode: str = "zeros", align_corners: int = 0
) -> Tensor:
    if padding_mode not in ("zeros", "border", "reflection"):
        raise ModelError(f"padding_mode cannot be {padding_mode!r}")
    pixels, axes = node.widened(node.move_axis(x, 1, -1)), []
    coordinates = movement.split_evenly(node, node.cast(grid, pixels.dtype), -1, x.rank - 2)
    for size, coordinate in zip(x.shape[2:], reversed(coordinates), strict=True):
        span = node.number(size - 1 if align_corners else size, pixels.dtype)
        places = node.times(node.minus(node.times(node.plus(coordinate, 1), span), 0 if align_corners else 1), 0.5)
        taps = _taps(node, places, mode.removeprefix("bi"))
        axes.append([_padded(node, tap, weight, size, padding_mode, bool(align_corners)) for tap, weight in taps])
    terms = []
    for corner in itertools.product(*axes):
        picked = indexing.gather_nd(node, pixels, node.concat([index for index, _ in corner], -1), batch_dims=1)
        terms.append(node.times(picked, reduce(node.times, [weight for _, weight in corner])))
    return node.cast(node.move_axis(reduce(node.plus, terms), -1, 1), x.dtype)


def _taps(node: Node, places: Tensor, mode: str) -> Iterator[tuple[Tensor, Tensor]]:
    """The pixels that each place reads along one axis, and their weights."""
    if mode == "nearest":
        yield node.apply("round", places), node.constant(1, places.dtype)
        return
    for offset in {"linear": (0, 1), "cubic": (-1, 0, 1, 2)}[mode]:
        tap = node.plus(node.apply("floor", places), offset)
        distance = node.apply("abs", node.minus(tap, places))
        yield tap, node.minus(1, distance) if mode == "linear" else cubic_weights(node, distance, -0.75)


def _padded(node: Node, tap: Tensor, weight: Tensor, size: Dim, padding: str, aligned: bool) -> tuple[Tensor, Tensor]:
    """The index and weight that stand for a pixel that may lie outside."""
    if padding == "zeros":
        weight = node.select(within(node, tap, size), weight, 0)
    elif padding == "reflection":
        period = node.number(dims.maximum(2 * size - 2, 1) if aligned else 2 * size, tap.dtype)
        phase = elementwise.modulo(node, tap, period)
        tap = node.smaller(phase, node.minus(node.minus(period, phase), 0 if aligned else 1))
    return clamped_indices(node, tap, size), weight
