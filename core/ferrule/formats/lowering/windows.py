"""Sliding windows: their padding, and three-dimensional ones in terms of two."""

from ferrule.formats.lowering import movement
from ferrule.formats.lowering.context import Lowering
from ferrule.graph import Dim, Tensor, dims, layers, limits


def same_padding(size: Dim, kernel: Dim, stride: int, dilation: int = 1) -> tuple[Dim, Dim]:
    """The pads that give one window for each stride. An odd pixel goes at the end."""
    reach = (dims.ceil_divide(size, stride) - 1) * stride + (kernel - 1) * dilation + 1
    total = dims.maximum(reach - size, 0)
    return total // 2, total - total // 2


def convolve_volume(
    node: Lowering,
    planar: layers.Convolution,
    inputs: tuple[Tensor, Tensor, Tensor | None],
    stride: int,
    dilation: int,
    pads: tuple[Dim, Dim],
) -> Tensor:
    """A convolution of [batch, channels, depth, height, width], whose last two axes `planar` describes.

    The other arguments are for the depth. Its taps become channels, and its output planes become the batch.
    """
    x, weights, bias = inputs
    [taps] = dims.fixed(weights.shape[2:3])
    limits.require_within(taps, limits.MOST_TAPS, "the kernel has {} planes")
    extent = (taps - 1) * dilation + 1
    if isinstance(planar, layers.TransposeConvolution2d):
        x, weights = _spread(node, x, stride), movement.flip(node, weights, [2])
        stride, pads = 1, (extent - 1 - pads[0], extent - 1 - pads[1])
    x = movement.pad(node, x, {2: pads})
    batch, channels, depth, *plane = x.shape
    node.require(lambda a, b: a >= b, (depth, extent), "the padded input spans {} planes, but the kernel spans {}")
    count = (depth - extent) // stride + 1
    shifted = node.stack((movement.take(node, x, {2: (tap * dilation, count, stride)}) for tap in range(taps)), 2)
    images = node.reshape(node.move_axis(shifted, 3, 1), (batch * count, channels * taps, *plane))
    filters = node.reshape(weights, (weights.shape[0], weights.shape[1] * taps, *weights.shape[3:]))
    y = node.add(planar, images, filters, bias)
    return node.move_axis(node.reshape(y, (batch, count, *y.shape[1:])), 1, 2)


def _spread(node: Lowering, x: Tensor, stride: int) -> Tensor:
    """With zeros between the planes, so that they lie `stride` apart."""
    spaced = movement.pad(node, node.with_axis(x, 3), {3: (0, stride - 1)})
    merged = node.reshape(spaced, (*x.shape[:2], x.shape[2] * stride, *x.shape[3:]))
    return movement.pad(node, merged, {2: (0, 1 - stride)})
