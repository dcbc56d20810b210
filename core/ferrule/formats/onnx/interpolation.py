"""Interpolation along one axis, written out as picks and weights."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ferrule.errors import ModelError
from ferrule.formats.lowering import elementwise
from ferrule.formats.onnx.node import Node
from ferrule.graph import Dim, Tensor, layers


def cubic_weights(node: Node, distances: Tensor, a: float) -> Tensor:
    """Keys' kernel, whose slope at distance 1 is `a`."""

    def polynomial(first: float, *others: float) -> Tensor:
        total = node.constant(first, distances.dtype)
        for coefficient in others:
            total = node.plus(node.times(total, distances), coefficient)
        return total

    far = node.select(node.compare(distances, "less", 2), polynomial(a, -5 * a, 8 * a, -4 * a), 0)
    return node.select(node.compare(distances, "less_equal", 1), polynomial(a + 2, -a - 3, 0, 1), far)


def clamped_indices(node: Node, places: Tensor, size: Dim) -> Tensor:
    """Whole numbers in floats, as indices of an axis of that size."""
    return node.cast(node.smaller(node.larger(places, 0), node.number(size - 1, places.dtype)), np.int64)


def within(node: Node, places: Tensor, size: Dim) -> Tensor:
    last = node.number(size - 1, places.dtype)
    return elementwise.and_(node, node.compare(places, "greater_equal", 0), node.compare(places, "less_equal", last))


@dataclass(frozen=True)
class Resampling:
    """The attributes of a Resize. Scales, and the (start, end) of a region, are float32 scalars."""

    mode: Any = "nearest"
    coordinate_transformation_mode: Any = "half_pixel"
    nearest_mode: Any = "round_prefer_floor"
    antialias: int = 0
    cubic_coeff_a: float = -0.75
    exclude_outside: int = 0
    extrapolation_value: float = 0.0

    def along(
        self, node: Node, x: Tensor, axis: int, target: Dim, scale: Tensor, region: Sequence[Tensor]
    ) -> tuple[Tensor, Tensor]:
        """x resampled, and which indices of the result lie within x."""
        source, trailing = x.shape[axis], [1] * (x.rank - 1 - axis)
        places = self._places(node, source, target, scale, region)
        inside = node.reshape(within(node, places, source), (target, *trailing))
        if self.mode == "nearest":
            return node.add(layers.Gather(axis), x, clamped_indices(node, self._nearest(node, places), source)), inside
        taps, weights = self._taps(node, node.with_axis(places, 1), scale, source)
        picked = node.add(layers.Gather(axis), x, clamped_indices(node, taps, source))
        terms = node.times(picked, node.reshape(node.cast(weights, x.dtype), (*weights.shape, *trailing)))
        return node.without_axes(node.reduce("sum", terms, [axis + 1]), [axis + 1]), inside

    def _places(self, node: Node, source: Dim, target: Dim, scale: Tensor, region: Sequence[Tensor]) -> Tensor:
        """Where each output index lies in the input."""
        index, before, after = (
            node.iota(target, dtype=np.float32),
            *(node.number(n, np.float32) for n in (source, target)),
        )
        last, steps = node.minus(before, 1), node.larger(node.minus(after, 1), 1)
        several, centres = node.compare(after, "greater", 1), node.over(node.plus(index, 0.5), scale)
        match self.coordinate_transformation_mode:
            case "half_pixel":
                return node.minus(centres, 0.5)
            case "pytorch_half_pixel":
                return node.select(several, node.minus(centres, 0.5), 0)
            case "half_pixel_symmetric":
                return node.plus(node.times(node.minus(last, node.over(after, scale)), 0.5), centres)
            case "tf_half_pixel_for_nn":
                return centres
            case "asymmetric":
                return node.over(index, scale)
            case "align_corners":
                return node.over(node.times(index, last), steps)
            case "tf_crop_and_resize":
                start, end = region
                fractions = node.select(several, node.over(index, steps), 0.5)
                return node.times(
                    node.plus(node.times(start, node.minus(1, fractions)), node.times(end, fractions)), last
                )
        raise ModelError(f"coordinate_transformation_mode cannot be {self.coordinate_transformation_mode!r}")

    def _nearest(self, node: Node, places: Tensor) -> Tensor:
        roundings: dict[str, tuple[Literal["floor", "ceil"], float]] = {
            "round_prefer_floor": ("ceil", -0.5),
            "round_prefer_ceil": ("floor", 0.5),
            "floor": ("floor", 0),
            "ceil": ("ceil", 0),
        }
        function, shift = roundings[self.nearest_mode]
        return node.apply(function, node.plus(places, shift))

    def _taps(self, node: Node, places: Tensor, scale: Tensor, source: Dim) -> tuple[Tensor, Tensor]:
        """The pixels that each place reads, and their weights. Antialiasing stretches the kernel when shrinking."""
        radius = {"linear": 1, "cubic": 2}[self.mode]
        squeeze = node.smaller(scale, 1) if self.antialias else node.constant(1, np.float32)
        [reach] = node.sizes(node.cast(node.apply("ceil", node.over(radius, squeeze)), np.int64))
        offsets = node.minus(node.iota(2 * reach, dtype=np.float32), node.number(reach - 1, np.float32))
        taps = node.plus(node.apply("floor", places), offsets)
        distances = node.times(node.apply("abs", node.minus(taps, places)), squeeze)
        weights = (
            node.larger(node.minus(1, distances), 0)
            if radius == 1
            else cubic_weights(node, distances, self.cubic_coeff_a)
        )
        if self.exclude_outside:
            weights = node.select(within(node, taps, source), weights, 0)
        return taps, node.over(weights, node.reduce("sum", weights, [1]))
