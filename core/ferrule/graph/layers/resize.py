"""Resizing by interpolation."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from ferrule.graph import dims, limits
from ferrule.graph.descriptor import Descriptor, Requirements
from ferrule.graph.dims import Shape
from ferrule.graph.tensor import Array, TensorInfo

Interpolation: TypeAlias = Literal["nearest", "linear"]
Coordinates: TypeAlias = Literal[
    "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric", "tf_half_pixel_for_nn"
]
Nearest: TypeAlias = Literal["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
_TIE = 1e-6  # As in onnxruntime, a place this close to the middle of two pixels counts as the middle.


@dataclass(frozen=True)
class Resize(Descriptor):
    """Resamples to `shape`. `coordinates` and `nearest` are as in ONNX. `scales` default to the sizes' ratios."""

    shape: Shape
    interpolation: Interpolation = "nearest"
    coordinates: Coordinates = "half_pixel"
    nearest: Nearest = "round_prefer_floor"
    scales: tuple[float, ...] | None = None

    def infer(self, inputs: Sequence[TensorInfo], require: Requirements) -> TensorInfo:
        [x] = inputs
        require.choice("the interpolation", self.interpolation, Interpolation)
        require.choice("coordinates", self.coordinates, Coordinates)
        require.choice("nearest", self.nearest, Nearest)
        require.that(len(self.shape) == len(self.scales or self.shape) == x.rank, f"it needs {x.rank} sizes")
        require.that(x.dtype.kind == "f" or self.interpolation == "nearest", f"it cannot interpolate {x}")
        require.that(all(scale > 0 for scale in self.scales or ()), f"scales must be positive, not {self.scales}")
        for axis in self.changed_axes(x.shape):
            require.at_least(x.shape[axis], 1, "an axis of size {} cannot be resized: it needs at least {}")
            require.at_least(self.shape[axis], 0, "a size is {}, and must be at least {}")
        return x.with_shape(self.shape)

    def permuted(self, order: Sequence[int]) -> Descriptor:
        scales = self.scales and tuple(self.scales[axis] for axis in order)
        return dataclasses.replace(self, shape=tuple(self.shape[axis] for axis in order), scales=scales)

    def changed_axes(self, source: Shape) -> list[int]:
        scales = self.scales or [1.0] * len(source)
        return [axis for axis, size in enumerate(source) if size != self.shape[axis] or scales[axis] != 1]

    def samples(self, axis: int, source: int, target: int) -> tuple[Array, Array]:
        """For each output index along `axis`: the input index to read, and the float32 weight of the next one."""
        limits.require_within(source, dims.UNBOUNDED, "an axis of size {} is resized")
        scale = self.scales[axis] if self.scales else target / source
        places = np.arange(target) if scale == 1 and source == target else self._places(scale, source, target)
        places = np.clip(places, 0, source - 1)
        if self.interpolation == "linear":
            first = np.floor(places)
            return first.astype(np.int32), (places - first).astype(np.float32)
        rounded = {
            "round_prefer_floor": np.ceil(places.astype(np.float64) - 0.5 - _TIE),
            "round_prefer_ceil": np.floor(places.astype(np.float64) + 0.5 + _TIE),
            "floor": np.floor(places),
            "ceil": np.ceil(places),
        }[self.nearest]
        return rounded.astype(np.int32), np.zeros(target, np.float32)

    def _places(self, scale: float, source: int, target: int) -> Array:
        """Where each output index lies in the input. Float32, as in other runtimes, since it decides ties."""
        index, ratio = np.arange(target, dtype=np.float32), np.float32(scale)
        centres = (index + 0.5) / ratio
        match self.coordinates:
            case "asymmetric":
                return index / ratio
            case "align_corners":
                return index * (source - 1) / max(target - 1, 1)
            case "tf_half_pixel_for_nn":
                return centres
            case "pytorch_half_pixel" if target == 1:
                return index
            case "half_pixel_symmetric":
                return source / 2 * (1 - target / (ratio * source)) + centres - 0.5
        return centres - 0.5
