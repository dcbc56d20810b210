"""Looks for an integer formula that adds two quantised bytes just as floats do, for all 65,536 pairs.

It saves a division and three conversions. Float rounding decides the few pairs that lie next to a tie, so the formula's
factors are tried a few steps to either side of the true ratios.
"""

import itertools

import numpy as np

from ferrule.graph import Array, TensorInfo, layers, quantised
from ferrule_neon import parameters
from ferrule_neon.parameters import Fields

_NUDGES = np.array(sorted(itertools.product(range(-6, 7), repeat=2), key=lambda pair: np.abs(pair).sum()))
_NEAR_A_TIE = 2.0**-9  # In steps of the output.


def byte_addition(layer: layers.Arithmetic, a: TensorInfo, b: TensorInfo, output: TensorInfo) -> Fields | None:
    """The fields of `struct byte_addition`, if there is such a formula."""
    sign = -1 if isinstance(layer, layers.Subtraction) else 1
    steps = [np.arange(256) + np.iinfo(x.dtype).min - quantised.zero_point(x) for x in (a, b)]
    scales = np.array([quantised.scale(a), sign * quantised.scale(b), quantised.scale(output)])
    ratios, singles = scales[:2] / scales[2], scales.astype(np.float32)
    largest = sum(abs(ratio) * np.abs(step).max() for ratio, step in zip(ratios, steps, strict=True)) + 2
    shift = min(24, 31 - int(largest).bit_length())
    if shift < 16:
        return None
    left, right = (step.astype(np.float32) * scale for step, scale in zip(steps, singles, strict=False))
    with np.errstate(all="ignore"):
        real = np.add.outer(left, right) / singles[2]
    lowest, highest = (end - quantised.zero_point(output) for end in quantised.stored_range(output, layer.activation))
    wanted = np.rint(real).clip(lowest, highest)
    rows, columns = np.nonzero(np.abs(np.abs(real - wanted) - 0.5) < _NEAR_A_TIE)
    factors = np.rint(ratios * 2**shift).astype(np.int64) + _NUDGES
    ties = np.stack([steps[0][rows], steps[1][columns]])
    for (a_factor, b_factor), half in _candidates(factors, ties, wanted[rows, columns], (lowest, highest), shift):
        sums = np.add.outer((steps[0] * a_factor + half).astype(np.int32), (steps[1] * b_factor).astype(np.int32))
        if np.array_equal((sums >> shift).clip(lowest, highest), wanted):
            constant = half + steps[0][0] * a_factor + steps[1][0] * b_factor
            fields = {"a": parameters.storage(a), "b": parameters.storage(b), "shift": shift, "constant": constant}
            fields["output"] = parameters.storage(output, layer.activation)
            return fields | {"a_factor": a_factor, "b_factor": b_factor}
    return None


def _candidates(
    factors: Array, ties: Array, wanted: Array, ends: tuple[int, int], shift: int
) -> list[tuple[list[int], int]]:
    """The first factors that round all the near ties rightly, with the constant that they need in place of one half."""
    gaps = (wanted.astype(np.int64) << shift) - factors @ ties
    slack = int(_NEAR_A_TIE * 2**shift)
    least = gaps.max(1, where=wanted > ends[0], initial=(1 << shift - 1) - slack)
    most = (gaps + (1 << shift) - 1).min(1, where=wanted < ends[1], initial=(1 << shift - 1) + slack)
    halves = np.clip(1 << shift - 1, least, most)
    return [(factors[i].tolist(), int(halves[i])) for i in np.flatnonzero(least <= most)[:2]]
