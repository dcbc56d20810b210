"""Layouts and sliding windows in numpy."""

from collections.abc import Iterator, Sequence

import numpy as np

from ferrule.graph import Array, dims, layers
from ferrule.graph.layers.image import TO_NCHW, TO_NHWC


def to_nhwc(layer: layers.OnImages, array: Array) -> Array:
    return array if layer.layout == "NHWC" else array.transpose(TO_NHWC)


def from_nhwc(layer: layers.OnImages, array: Array) -> Array:
    return array if layer.layout == "NHWC" else array.transpose(TO_NCHW)


def taps(
    layer: layers.Windowed, kernel: Sequence[int], positions: Sequence[int], size: Sequence[int]
) -> Iterator[tuple[int, int, tuple[slice, ...], tuple[slice, ...]]]:
    """Slide a window to `positions` (rows, columns) over an NHWC image of `size` (height, width).

    For each tap, yields its row and column, the positions at which it lies in the image, and the pixels that it reads.
    """

    def along(axis: int, tap: int) -> tuple[slice, slice]:
        stride = layer.strides[axis]
        pixels = np.arange(positions[axis]) * stride + tap * layer.dilations[axis] - dims.fixed(layer.pads[axis])[0]
        inside = np.flatnonzero((pixels >= 0) & (pixels < size[axis]))
        if not inside.size:
            return slice(0), slice(0)
        return slice(inside[0], inside[-1] + 1), slice(pixels[inside[0]], pixels[inside[-1]] + 1, stride)

    def reaching(axis: int) -> dict[int, tuple[slice, slice]]:
        """A window may be far wider than the image, so its taps that only ever meet padding are not tried."""
        pad, dilation = dims.fixed(layer.pads[axis])[0], layer.dilations[axis]
        first = max((pad - (positions[axis] - 1) * layer.strides[axis]) // dilation, 0)
        return {tap: along(axis, tap) for tap in range(first, min((pad + size[axis]) // dilation + 1, kernel[axis]))}

    columns = reaching(1)
    for row, vertical in reaching(0).items():
        for column, horizontal in columns.items():
            yield row, column, (slice(None), vertical[0], horizontal[0]), (slice(None), vertical[1], horizontal[1])
