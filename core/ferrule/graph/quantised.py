"""The one rule of quantised arithmetic, and the constants that let every backend follow it bit for bit.

A layer sums exact integers, converts the sum to float32, multiplies once, rounds half to even, adds the
output's zero point and saturates.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from ferrule.graph.layers import Activation, Pooling2d
from ferrule.graph.tensor import Array, Quantisation, TensorInfo

_PLAIN = Quantisation(1.0)


@dataclass(frozen=True)
class Requantiser:
    """Turns exact sums into stored values. `multipliers` is float32, and broadcasts against the sums."""

    multipliers: Array
    zero_point: int
    lowest: int
    highest: int

    def apply(self, sums: Array) -> Array:
        rounded = np.rint(sums.astype(np.float32) * self.multipliers)
        return np.asarray(np.clip(rounded.astype(np.float64) + self.zero_point, self.lowest, self.highest))


def scale(info: TensorInfo) -> Array:
    """A tensor's scale, or one for each channel, in float64. Plain integers have 1."""
    return np.array((info.quantisation or _PLAIN).scale, np.float64)


def zero_point(info: TensorInfo) -> int:
    """The zero point of a tensor that has just one. Plain integers have 0."""
    return int(np.array((info.quantisation or _PLAIN).zero_point).item())


def centred(values: Array, info: TensorInfo) -> Array:
    """Stored values less their zero points, as int64."""
    return values.astype(np.int64) - (info.quantisation or _PLAIN).arrays(values.ndim)[1]


def stored_range(output: TensorInfo, activation: Activation | None = None) -> tuple[int, int]:
    """The lowest and highest value that an integer output may hold after a clamping activation."""
    limits = np.iinfo(output.dtype)
    if activation is None or activation.bounds is None:
        return limits.min, limits.max
    with np.errstate(over="ignore"):
        steps = np.rint(np.array(activation.bounds, np.float32) / scale(output).astype(np.float32))
    ends = (steps if output.quantisation else np.array(activation.bounds, np.float64)).tolist()
    lowest, highest = (int(min(max(end + zero_point(output), limits.min), limits.max)) for end in ends)
    return lowest, highest


def _requantiser(unit: npt.ArrayLike, output: TensorInfo, activation: Activation | None = None) -> Requantiser:
    """For sums in which 1 stands for the real value `unit`."""
    multipliers = np.array(np.divide(unit, scale(output)), np.float32)
    return Requantiser(multipliers, zero_point(output), *stored_range(output, activation))


def for_products(a: TensorInfo, b: TensorInfo, output: TensorInfo, activation: Activation | None) -> Requantiser:
    """For sums of centred a times centred b. Per-channel weights as `b` give a multiplier for each channel."""
    return _requantiser(scale(a) * scale(b), output, activation)


def largest_magnitude(info: TensorInfo) -> int:
    """A bound on a tensor's centred values."""
    limits, points = np.iinfo(info.dtype), np.array((info.quantisation or _PLAIN).zero_point)
    return int(max(limits.max - points.min(), points.max() - limits.min))


def root_fraction_bits(x: TensorInfo, pixels: int) -> int:
    """L2 pooling's sum is the exact `isqrt(sum of squares << 2 * bits)`. These bits keep that within int64."""
    return max(0, min(8, (62 - (largest_magnitude(x) ** 2 * pixels).bit_length()) // 2))


def for_pooling(
    pooling: Pooling2d, x: TensorInfo, output: TensorInfo, input_size: Sequence[int], output_size: Sequence[int]
) -> Requantiser:
    """For each window's maximum, sum or root of centred values. The multipliers have shape `output_size`."""
    pixels = np.outer(*pooling.divisors(input_size, output_size))
    if pooling.mode == "l2":
        rows, columns = pooling.window(*input_size)
        return _requantiser(scale(x) / np.sqrt(pixels) / 2 ** root_fraction_bits(x, rows * columns), output)
    return _requantiser(scale(x) / (pixels if pooling.mode == "average" else np.ones_like(pixels)), output)
