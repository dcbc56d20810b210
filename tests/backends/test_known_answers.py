"""Cases whose answers are worked out beforehand, and so do not rest on any oracle."""

import numpy as np
import pytest

from ferrule import Quantisation, Session, layers
from ferrule.graph.layers import Pooling2d
from ferrule.testing.case import QUANTISED, Case
from ferrule.testing.generators.pooling import MODES


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("dtype", QUANTISED)
def test_large_sums_of_extreme_values(backend, mode, dtype):
    case, limits = Case(), np.iinfo(dtype)
    x = case.given(np.full((1, 1, 190, 190), limits.max, dtype), Quantisation(1, limits.min))
    y = case.add(Pooling2d(mode, quantisation=Quantisation(5, limits.min)), x)
    got = Session(case.graph(y), backends=[backend]).run(case.feeds())["y0"]
    assert got.item() == limits.min + (limits.max - limits.min) // 5


def test_half_precision_sums_do_not_overflow(backend):
    case = Case()
    y = case.add(Pooling2d("average"), case.given(np.full((1, 2, 112, 112), 10, np.float16)))
    assert Session(case.graph(y), backends=[backend]).run(case.feeds())["y0"].ravel().tolist() == [10, 10]


@pytest.mark.parametrize("dtype", QUANTISED)
def test_quantised_products_round_half_to_even_and_saturate(backend, dtype):
    case, limits = Case(), np.iinfo(dtype)
    zero = (limits.min + limits.max + 1) // 2
    stored = [*(zero + step for step in (1, 3, 5, -1, -3, -5)), limits.max, limits.min]
    a = case.given(np.array(stored, dtype), Quantisation(0.5, zero))
    b = case.given((np.array([1, 1, 1, 1, 1, 1, 100, 100]) + zero).astype(dtype), Quantisation(1, zero))
    y = case.add(layers.Multiplication(quantisation=Quantisation(1, zero + 1)), a, b)
    got = Session(case.graph(y), backends=[backend]).run(case.feeds())["y0"]
    assert got.tolist() == [*(zero + 1 + step for step in (0, 2, 2, 0, -2, -2)), limits.max, limits.min]
