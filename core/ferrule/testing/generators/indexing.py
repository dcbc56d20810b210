"""Layers that take or make indices."""

from typing import get_args

import numpy as np

from ferrule.graph import layers
from ferrule.graph.layers.indexing import Combination
from ferrule.testing.case import EVERY_TYPE, FLOATS, NUMBERS, Case
from ferrule.testing.recipes import Outputs, generator


@generator(dtype=EVERY_TYPE, index_type=["int32", "int64"])
def gather(case: Case, dtype: str, index_type: str) -> Outputs:
    axis, shape = case.between(0, 2), [case.open_size(2, 3), case.size(1, 5), case.pick(1, 3, 17)]
    shape[axis] = 7
    indices = (case.values(case.pick((), (5,), (2, 3)), "int8") % 14 - 7).astype(index_type)
    case.allow(tolerance=0)
    make = case.pick(case.given, case.constant)
    return case.add(layers.Gather(axis), case.variable(shape, dtype), make(np.asarray(indices)))


@generator(dtype=EVERY_TYPE, depth=[1, 2])
def gather_nd(case: Case, dtype: str, depth: int) -> Outputs:
    indices = case.whole_numbers((2, 5, depth), case.pick("int32", "int64"), -3, 2)
    case.allow(tolerance=0)
    return case.add(layers.GatherND(), case.variable((3, 4, case.open_size(17, 1)), dtype), indices)


@generator(combination=get_args(Combination), dtype=NUMBERS)
def scatter_nd(case: Case, combination: Combination, dtype: str) -> Outputs:
    depth, columns = case.between(1, 2), case.open_size(17, 1)
    x, indices = case.variable((3, 4, columns), dtype), case.whole_numbers((5, depth), "int64", -3, 2)
    return case.add(layers.ScatterND(combination), x, indices, case.variable((5, *x.shape[depth:]), dtype))


@generator(dtype=[*FLOATS, "float64"], limit=[3, 25])
def non_max_suppression(case: Case, dtype: str, limit: int) -> Outputs:
    """No ratio of these whole areas comes near enough to the overlap for rounding to matter."""
    boxes, scores = case.whole_numbers((2, 19, 4), dtype, 0, 5), case.variable((2, 3, 19), dtype)
    return case.add(layers.NonMaxSuppression(limit), boxes, scores, case.constant(np.array(0.34, dtype)))


@generator()
def iota(case: Case) -> Outputs:
    return case.add(layers.Iota(case.variable((case.open_size(5, 37),)).shape[0]))


@generator(dtype=["bool", "int32", "float32"], shape=[(37,), (3, 1, 5)])
def non_zero(case: Case, dtype: str, shape: tuple[int, ...]) -> Outputs:
    values = case.values(shape, dtype) * case.values(shape, bool)
    return case.add(layers.NonZero(int(np.count_nonzero(values))), case.given(values))
