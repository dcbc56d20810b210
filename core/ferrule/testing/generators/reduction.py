"""Reductions and softmax."""

import numpy as np

from ferrule.graph import layers
from ferrule.graph.layers.reduction import Reduction
from ferrule.plugin.regions import Ints
from ferrule.testing.case import FLOATS, Case
from ferrule.testing.recipes import Outputs, generator


@generator(reduction=["sum", "mean", "max", "min"], axes=[(0,), (1,), (3,), (1, 2), (2, 3), (0, 1, 2, 3)], dtype=FLOATS)
def reduce(case: Case, reduction: Reduction, axes: Ints, dtype: str) -> Outputs:
    x = case.data((case.size(1, 3), case.pick(3, 17), case.size(1, 7), case.pick(1, 5, 37, 70)), dtype)
    case.allow(scale=1)
    return case.add(layers.Reduce(reduction, axes), x)


@generator(shape=[(1, 1000), (5, 1), (2, 37, 5), (3, 2, 19)], dtype=FLOATS)
def softmax(case: Case, shape: Ints, dtype: str) -> Outputs:
    x = case.data((case.open_size(shape[0], 2), *shape[1:]), dtype)
    case.allow(scale=0.01)
    return [case.add(layers.Softmax(axis), x) for axis in range(x.rank)]


@generator()
def softmax_of_large_and_masked_values(case: Case) -> Outputs:
    x = case.given(np.array([[1000, 999, -1000], [-1e4, -1e4 - 1, -1e9], [0, 1, -1e30]], np.float32))
    case.allow(scale=0.01)
    return case.add(layers.Softmax(1), x)
