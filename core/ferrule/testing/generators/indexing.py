"""Layers that take or make indices."""

import numpy as np

from ferrule.graph import layers
from ferrule.testing.case import EVERY_TYPE, Case
from ferrule.testing.recipes import Outputs, generator


@generator(dtype=EVERY_TYPE, index_type=["int32", "int64"])
def gather(case: Case, dtype: str, index_type: str) -> Outputs:
    axis, shape = case.between(0, 2), [case.open_size(2, 3), case.size(1, 5), case.pick(1, 3, 17)]
    shape[axis] = 7
    indices = (case.values(case.pick((), (5,), (2, 3)), "int8") % 14 - 7).astype(index_type)
    case.allow(tolerance=0)
    make = case.pick(case.given, case.constant)
    return case.add(layers.Gather(axis), case.variable(shape, dtype), make(np.asarray(indices)))


@generator()
def iota(case: Case) -> Outputs:
    return case.add(layers.Iota(case.variable((case.open_size(5, 37),)).shape[0]))


@generator(dtype=["bool", "int32", "float32"], shape=[(37,), (3, 1, 5)])
def non_zero(case: Case, dtype: str, shape: tuple[int, ...]) -> Outputs:
    values = case.values(shape, dtype) * case.values(shape, bool)
    return case.add(layers.NonZero(int(np.count_nonzero(values))), case.given(values))
