"""Layers that take more launches, or whole work-groups, at sizes beyond the conformance kit's."""

import numpy as np
import pytest

from cases import Case
from ferrule import Session, layers

ODD_FLOATS = np.float32([np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-42, -1e-42])


@pytest.fixture(params=["desktop", "small_mali"])
def case(request, pretend):
    pretend(request.param)
    return Case(request.node.name)


def with_ties(case, shape):
    values = case.values(shape, "float32", 30).round()
    values.flat[: 11 * ODD_FLOATS.size : 11] = ODD_FLOATS
    return case.given(values)


@pytest.mark.parametrize(("shape", "axis"), [((40000,), 0), ((2, 9001, 3), 1)])
def test_running_sums(case, launches, shape, axis):
    case.check("cl", case.add(layers.Cumulative("sum", axis), case.variable(shape, "int32")))
    assert len(launches) == 2


def test_non_zero(case, launches):
    marks = case.values((3, 7, 2003), bool)
    case.check("cl", case.add(layers.NonZero(int(marks.sum())), case.given(marks)))
    assert len(launches) == 2


@pytest.mark.parametrize(("size", "passes"), [(64, 1), (65, 2), (1100, 3)])
def test_sorting(case, launches, size, passes):
    x = with_ties(case, (2, size, 3))
    case.check("cl", *(case.add(layers.ArgSort(1, descending), x) for descending in (False, True)))
    assert len(launches) == 2 * passes


def test_extremes(case):
    x = with_ties(case, (5, 3001))
    case.check("cl", *(case.add(layers.ArgReduce(end, 1, last), x) for end in ("max", "min") for last in (False, True)))


@pytest.mark.parametrize("count", [0, 600])
def test_suppression(case, count):
    boxes, overlap = case.whole_numbers((2, count, 4), "float32", 0, 5), case.constant(np.float32(0.5))
    scores = with_ties(case, (2, 2, count)) if count else case.variable((2, 2, 0))
    case.check("cl", case.add(layers.NonMaxSuppression(70), boxes, scores, overlap))


@pytest.mark.parametrize("combination", ["replace", "sum", "min"])
def test_many_updates_of_few_places(case, launches, combination):
    x, indices = case.variable((9, 11, 2), "int32"), case.whole_numbers((200, 2), "int32", -9, 8)
    case.check("cl", case.add(layers.ScatterND(combination), x, indices, case.variable((200, 2), "int32")))
    assert len(launches) == 3


@pytest.mark.parametrize("length", [1, 400, 512, 2 * 37 * 19])
def test_fourier(length):
    case = Case(length)
    x = case.variable((2, length, 2))
    case.check("cl", case.add(layers.Fourier(), x), case.add(layers.Fourier(inverse=True), x), tolerance=1e-5)


@pytest.mark.parametrize(("distribution", "moments"), [("uniform", [1 / 2, 1 / 3, 1 / 5]), ("normal", [0, 1, 3])])
@pytest.mark.parametrize("seed", [None, 7])
def test_random_numbers(distribution, moments, seed):
    case = Case()
    session = Session(case.graph(case.add(layers.Random(distribution, (200_000,), seed))), ["cl"])
    first, second = (session.run({})["y0"].astype(float) for _ in range(2))
    np.testing.assert_allclose([np.mean(first**power) for power in (1, 2, 4)], moments, rtol=0.04, atol=0.015)
    assert abs(np.corrcoef(first[1:], first[:-1])[0, 1]) < 0.015
    assert np.corrcoef(first, second)[0, 1] == pytest.approx(0 if seed is None else 1, abs=0.015)
