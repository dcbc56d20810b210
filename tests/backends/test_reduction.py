import numpy as np
import pytest

from cases import FLOATS, Case
from ferrule import layers


@pytest.mark.parametrize("reduction", ["sum", "mean", "max", "min"])
@pytest.mark.parametrize("axes", [(0,), (1,), (3,), (1, 2), (2, 3), (0, 1, 2, 3)], ids=str)
@pytest.mark.parametrize("dtype", FLOATS)
def test_reduce(backend, reduction, axes, dtype):
    case = Case(reduction, axes, dtype)
    x = case.data((case.size(1, 3), case.pick(3, 17), case.size(1, 7), case.pick(1, 5, 37, 70)), dtype)
    case.check(backend, case.add(layers.Reduce(reduction, axes), x), scale=1)


@pytest.mark.parametrize("shape", [(1, 1000), (5, 1), (2, 37, 5), (3, 2, 19)], ids=str)
@pytest.mark.parametrize("dtype", FLOATS)
def test_softmax(backend, shape, dtype):
    case = Case(shape, dtype)
    x = case.data((case.open_size(shape[0], 2), *shape[1:]), dtype)
    case.check(backend, *(case.add(layers.Softmax(axis), x) for axis in range(x.rank)), scale=0.01)


def test_softmax_of_large_and_masked_values(backend):
    case = Case()
    x = case.given(np.float32([[1000, 999, -1000], [-1e4, -1e4 - 1, -1e9], [0, 1, -1e30]]))
    case.check(backend, case.add(layers.Softmax(1), x), scale=0.01)
