"""How far one result is from another."""

import math
from collections.abc import Sequence

import numpy as np

from ferrule.graph import Array


def difference(got: Sequence[Array], wanted: Sequence[Array]) -> float:
    """The largest error in any array, over the largest value of that array in `wanted`.

    It is infinite if the shapes differ, or the places of NaNs and infinities.
    """
    if [array.shape for array in got] != [array.shape for array in wanted]:
        return math.inf
    return max(map(_difference, got, wanted), default=0.0)


def _difference(got: Array, wanted: Array) -> float:
    if np.array_equal(got, wanted):
        return 0.0
    if wanted.dtype.kind in "iu" and wanted.itemsize == 8:  # Floats would round small errors away.
        return float(np.max(abs(got.astype(object) - wanted)) / (np.max(abs(wanted.astype(object))) or 1))
    got, wanted = (array.astype(np.result_type(array, np.float32)) for array in (got, wanted))
    finite = np.isfinite(got) & np.isfinite(wanted)
    if not finite.all():
        if not np.array_equal(got[~finite], wanted[~finite], equal_nan=True):
            return math.inf
        got, wanted = got[finite], wanted[finite]
    with np.errstate(over="ignore"):
        return float(np.abs(got - wanted).max(initial=0)) / (float(np.abs(wanted).max(initial=0)) or 1.0)
