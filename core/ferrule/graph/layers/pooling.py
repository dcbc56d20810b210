"""Pooling."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from ferrule.graph import dims
from ferrule.graph.descriptor import Requirements
from ferrule.graph.dims import Dim
from ferrule.graph.layers.elementwise import Requantising
from ferrule.graph.layers.image import Pair, Windowed
from ferrule.graph.tensor import Array, TensorInfo

PoolMode: TypeAlias = Literal["max", "average", "l2"]
Rounding: TypeAlias = Literal["floor", "ceiling"]


@dataclass(frozen=True)
class Pooling2d(Requantising, Windowed):
    """The maximum, mean or root mean square ("l2") of each window. With no `kernel`, of each whole image.

    "ceiling" `rounding` adds a last window that overhangs the padding, unless it would start beyond the input.
    With `count_padding`, means divide by the pixels that lie in the input or its padding; the overhang never counts.
    """

    mode: PoolMode
    kernel: Pair | None = None
    rounding: Rounding = "floor"
    count_padding: bool = False

    def infer(self, inputs: Sequence[TensorInfo], require: Requirements) -> TensorInfo:
        [x] = inputs
        require.choice("the mode", self.mode, PoolMode)
        require.choice("the rounding", self.rounding, Rounding)
        defined = x.dtype.kind == "f" or x.quantisation or (self.mode == "max" and x.dtype.kind in "iu")
        require.that(defined, f"{self.mode} pooling needs floats or quantised integers, not {x}")
        batch, height, width, channels = self.image(x, require)
        for size in (height, width):
            require.at_least(size, 1, "the input spans {} pixels, and must span at least {}")
        if self.kernel is None:
            plain = (self.strides, self.dilations, self.pads) == ((1, 1), (1, 1), ((0, 0), (0, 0)))
            require.that(plain, "global pooling takes no strides, dilations or pads")
            return self.result(x, self.in_layout(batch, 1, 1, channels), require)
        self.check_window(self.kernel, require)
        rows = self._output_size(0, height, self.kernel[0], require)
        columns = self._output_size(1, width, self.kernel[1], require)
        return self.result(x, self.in_layout(batch, rows, columns, channels), require)

    def _output_size(self, axis: int, size: Dim, kernel: int, require: Requirements) -> Dim:
        extent, stride = self.extent(axis, kernel), self.strides[axis]
        for pad in self.pads[axis]:
            require.at_least(pad, 0, "a pad is {}, and must be at least {}")
            require.at_least(extent - 1, pad, "this window allows pads up to {}, not {}")
        overhang = stride - 1 if self.rounding == "ceiling" else 0
        reach = self.padded(axis, size) + overhang
        require.at_least(reach, extent, "the padded input spans {} pixels, but the window spans {}")
        windows = (reach - extent) // stride + 1
        return dims.minimum(windows, dims.ceil_divide(size + self.pads[axis][0], stride)) if overhang else windows

    def window(self, height: int, width: int) -> Pair:
        """The kernel size on an image of that size."""
        return self.kernel or (height, width)

    def divisors(self, input_size: Sequence[int], output_size: Sequence[int]) -> tuple[Array, Array]:
        """How many pixels count in each output row's and each output column's windows. Sizes are (height, width)."""

        def counts(axis: int) -> Array:
            before, after = dims.fixed(self.pads[axis])
            starts = np.arange(output_size[axis]) * self.strides[axis] - before
            places = starts[:, None] + np.arange(self.window(*input_size)[axis]) * self.dilations[axis]
            low, high = (-before, input_size[axis] + after) if self.count_padding else (0, input_size[axis])
            return np.asarray(((places >= low) & (places < high)).sum(axis=1).clip(1))

        return counts(0), counts(1)
