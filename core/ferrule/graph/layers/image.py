"""What layers on images share: layouts and sliding windows."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias, TypeVar

from ferrule.graph import limits
from ferrule.graph.descriptor import Descriptor, Requirements
from ferrule.graph.dims import Dim
from ferrule.graph.tensor import TensorInfo

Layout: TypeAlias = Literal["NCHW", "NHWC"]
Pair: TypeAlias = tuple[int, int]
Pads: TypeAlias = tuple[tuple[Dim, Dim], tuple[Dim, Dim]]  # ((top, bottom), (left, right))
TO_NHWC = (0, 2, 3, 1)
TO_NCHW = (0, 3, 1, 2)
T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class OnImages(Descriptor):
    """A layer whose input and output are batches of images in `layout`."""

    layout: Layout = "NCHW"

    def nhwc(self, shape: Sequence[T]) -> tuple[T, T, T, T]:
        """(batch, height, width, channels) of a shape that is in this layer's layout."""
        a, b, c, d = shape
        return (a, b, c, d) if self.layout == "NHWC" else (a, c, d, b)

    def in_layout(self, batch: T, height: T, width: T, channels: T) -> tuple[T, T, T, T]:
        return (batch, height, width, channels) if self.layout == "NHWC" else (batch, channels, height, width)

    def image(self, info: TensorInfo, require: Requirements) -> tuple[Dim, Dim, Dim, Dim]:
        require.choice("the layout", self.layout, Layout)
        require.that(info.rank == 4, f"it needs 4 dimensions ({self.layout}), not {info}")
        return self.nhwc(info.shape)

    def permuted(self, order: Sequence[int]) -> Descriptor | None:
        if self.layout == "NCHW" and tuple(order) == TO_NHWC:
            return dataclasses.replace(self, layout="NHWC")
        return None


@dataclass(frozen=True, kw_only=True)
class Windowed(OnImages):
    """A layer that slides a window over images. Pairs are (vertical, horizontal)."""

    strides: Pair = (1, 1)
    dilations: Pair = (1, 1)
    pads: Pads = ((0, 0), (0, 0))

    def check_window(self, kernel: Sequence[Dim], require: Requirements) -> None:
        for name, pair in {"strides": self.strides, "dilations": self.dilations, "kernel size": kernel}.items():
            valid = _is_pair(pair) and all(isinstance(size, int) and size > 0 for size in pair)
            require.that(valid, f"the {name} must be two positive integers, not {pair!r}")
        valid = _is_pair(self.pads) and all(map(_is_pair, self.pads))
        require.that(valid, f"pads must be ((top, bottom), (left, right)), not {self.pads!r}")
        spans = (self.extent(0, kernel[0]), self.extent(1, kernel[1]), *self.pads[0], *self.pads[1])
        widest = max([abs(span) for span in (*spans, *self.dilations) if isinstance(span, int)])
        limits.require_within(widest, limits.MOST_WINDOW, "a window or pad spans {} pixels")

    def extent(self, axis: int, kernel: Dim) -> Dim:
        """How many pixels a window spans along the vertical (0) or horizontal (1) axis."""
        return (kernel - 1) * self.dilations[axis] + 1

    def padded(self, axis: int, size: Dim) -> Dim:
        return size + self.pads[axis][0] + self.pads[axis][1]


def _is_pair(value: object) -> bool:
    return isinstance(value, tuple) and len(value) == 2
