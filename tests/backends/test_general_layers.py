"""Indexing, ordering and elementwise layers beyond the kit's small cases: long lines, extremes, bad data."""

from typing import get_args

import numpy as np
import pytest

from cases import Case, assert_all_match
from conftest import BACKENDS
from ferrule import BackendError, Quantisation, Session, layers
from ferrule.graph.layers.elementwise import UnaryFunction

# Neon's kernels differ by type. OpenCL compiles each case anew, so there one type has to do.
TYPES = ["float32", "uint8", "int64", "float64"] if "neon" in BACKENDS else ["float32"]
LINES = [((2, 5000), 1), ((700, 21), 1), ((3, 70, 9), 1), ((3, 2100), 0)]
SPECIAL = np.array([np.nan, np.inf, -np.inf, 0, -0.0, 1, -1, 2, -2, 3, -3, 0.5, -0.5, 1e30, -1e30], np.float32)


@pytest.fixture(params=[name for name in BACKENDS if name != "reference"])
def plugin(request):
    """A backend that can be compared with the reference."""
    return request.param


def session_of(backend, graph):
    """Neon runs all of these alone."""
    return Session(graph, [backend] if backend in ("neon", "reference") else [backend, "reference"], threads=2)


def check(backend, case, *outputs, **limits):
    graph, feeds = case.graph(*outputs), case.feeds()
    with np.errstate(all="ignore"):
        assert_all_match(session_of(backend, graph).run(feeds), Session(graph, ["reference"]).run(feeds), **limits)


def with_ties(case, shape, dtype):
    values = case.values(shape, dtype)
    if values.dtype.kind == "f":
        values = np.round(values, 2)
        values.flat[[7, 8, 300, 1500, 1700]] = np.nan, -np.inf, np.nan, np.inf, -0.0
    return case.given(values)


def first(case, x, axis, count):
    shape = [count if other == axis else size for other, size in enumerate(x.shape)]
    return case.add(layers.Slice((0,) * x.rank, shape, (1,) * x.rank), x)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize(("shape", "axis"), LINES, ids=str)
def test_ordering(plugin, shape, axis, dtype):
    case = Case(shape, dtype)
    x = with_ties(case, shape, dtype)
    outputs = [case.add(layers.ArgReduce(kind, axis, last), x) for kind in ("max", "min") for last in (False, True)]
    for descending in (False, True):
        for count in {1, min(10, shape[axis]), shape[axis] // 7 + 1, shape[axis]}:
            outputs.append(first(case, case.add(layers.ArgSort(axis, descending), x), axis, count))
    check(plugin, case, *outputs)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize(("shape", "axis"), LINES, ids=str)
def test_totals(plugin, shape, axis, dtype):
    case = Case(shape, dtype)
    x, signs = case.whole_numbers(shape, dtype, 0, 100), case.given(case.values(shape, bool).astype(dtype) * 2 - 1)
    outputs = [case.add(layers.Reduce(kind, (axis,)), x) for kind in ("sum", "mean", "max", "min")]
    outputs += [case.add(layers.Reduce("product", axes), signs) for axes in [(axis,), (0, len(shape) - 1)]]
    check(plugin, case, *outputs, case.add(layers.Cumulative("sum", axis), x))


@pytest.mark.parametrize("dtype", [*TYPES, "bool"])
def test_reductions_of_nothing(plugin, dtype):
    case = Case()
    x = case.variable((3, 0), dtype)
    check(plugin, case, *(case.add(layers.Reduce(kind, (1,)), x) for kind in ("sum", "product", "max", "min")))


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("shapes", [((3, 2500), (2500,)), ((900, 1), (1, 5)), ((40, 1, 37), (3, 1))], ids=str)
def test_broadcasting(plugin, shapes, dtype):
    case = Case(shapes, dtype)
    a, b = (case.whole_numbers(shape, dtype, 1, 5) for shape in shapes)
    larger = case.add(layers.Comparison("greater"), a, b)
    clipped = layers.Activation("clip", 2, 100)
    results = [case.add(kind(activation=clipped), a, b) for kind in (layers.Power, layers.Division, layers.Subtraction)]
    check(plugin, case, larger, case.add(layers.Select(), larger, b, a), case.add(layers.Cast("int16"), a), *results)


@pytest.mark.parametrize("dtype", [*TYPES, "float16"])
@pytest.mark.parametrize(("shape", "count"), [((1, 50, 1), 2500), ((900, 7, 1), 11), ((2, 3, 9000), 4)], ids=str)
def test_gather_and_scatter(plugin, shape, count, dtype):
    case = Case(shape, dtype)
    x, indices = case.variable(shape, dtype), case.whole_numbers((count,), "int16", -shape[1], shape[1] - 1)
    places = case.given(np.stack([case.values(count, "uint16") % size for size in shape[:2]], -1).astype(np.int32))
    updates = case.variable((count, shape[2]), dtype)
    scattered = [case.add(layers.ScatterND(kind), x, places, updates) for kind in ("replace", "max")]
    check(plugin, case, case.add(layers.Gather(1), x, indices), case.add(layers.GatherND(), x, places), *scattered)


def test_non_zero_of_many(plugin):
    case = Case()
    values = case.values((3, 170, 101), "float32") * case.values((3, 170, 1), bool) * case.values((101,), bool)
    check(plugin, case, case.add(layers.NonZero(int(np.count_nonzero(values))), case.given(values)))


@pytest.mark.parametrize("limit", [5, 400])
def test_suppression_of_crowded_boxes(plugin, limit):
    case = Case(limit)
    scores = case.values((1, 2, 600), "float32")
    scores[0, 0, ::3], scores[0, 1, :5] = -np.inf, np.nan
    inputs = case.whole_numbers((1, 600, 4), "float32", 0, 9), case.given(scores), case.constant(np.float32(0.0123))
    check(plugin, case, case.add(layers.NonMaxSuppression(limit), *inputs))


@pytest.mark.parametrize("length", [1, 97, 360])
def test_fourier_of_any_length(plugin, length):
    case = Case(length)
    check(plugin, case, case.add(layers.Fourier(), case.variable((11, length, 2))))


def test_integer_product_of_many_blocks(plugin):
    case = Case()
    a, b = case.variable((2, 37, 23), "int32"), case.variable((23, 300), "int32")
    check(plugin, case, case.add(layers.BatchMatMul(), a, b))


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
def test_convolution_in_double_precision(plugin, layout):
    case, window = Case(layout), {"strides": (2, 1), "dilations": (1, 2), "pads": ((2, -1), (-1, 1))}
    x = case.variable(case.image(layout, 6, (7, 7)), "float64")
    check(plugin, case, case.convolve(x, 4, (3, 2), layout=layout, groups=2, **window))


def test_sum_that_is_quantised_per_channel(plugin):
    case = Case()
    a, b = (case.add(layers.Dequantize(), case.variable((2, 37), "int8", Quantisation(0.25))) for _ in range(2))
    quantise = layers.Quantize("int8", Quantisation([0.5, 0.125], [0, 5], 0))
    check(plugin, case, case.add(quantise, case.add(layers.Addition(), a, b)))


@pytest.mark.parametrize("function", [*get_args(UnaryFunction), "log", "sin", "cos", "softplus"])
def test_functions_keep_their_digits_at_every_size(plugin, function):
    case = Case()
    sizes = np.concatenate([np.geomspace(1e-30, 1e38, 300), np.linspace(0, 80, 300), 1 + np.linspace(-1e-3, 1e-3, 9)])
    kind = layers.Unary if function in get_args(UnaryFunction) else layers.Activation
    x = case.given(np.concatenate([sizes, -sizes, SPECIAL], dtype=np.float32))
    check(plugin, case, case.add(kind(function), x), tolerance=2e-6, scale=1e-30)


@pytest.mark.parametrize("layer", [layers.Power(), layers.Binary("atan2"), layers.Binary("fmod")], ids=str)
def test_functions_of_two_floats(plugin, layer):
    case = Case()
    values = np.concatenate([SPECIAL, np.geomspace(1e-20, 1e20, 40), np.linspace(-30, 30, 45)], dtype=np.float32)
    check(plugin, case, case.add(layer, case.given(values[:, None]), case.given(values)), tolerance=2e-6, scale=1e-30)


INDEXED = {
    "Gather": lambda case, x, indices: case.add(layers.Gather(0), x, indices, name="picky"),
    "GatherND": lambda case, x, indices: case.add(layers.GatherND(), x, indices, name="picky"),
    "ScatterND": lambda case, x, indices: case.add(layers.ScatterND(), x, indices, x, name="picky"),
}


@pytest.mark.parametrize("index", [3, -4, 2**40, -(2**63)])
@pytest.mark.parametrize("kind", INDEXED)
def test_an_index_out_of_range_names_its_layer_and_spoils_no_later_run(backend, kind, index):
    case = Case()
    x, indices = case.add(layers.Activation("abs"), case.variable((3, 5))), case.given(np.array([[0], [-3], [2]]))
    graph, feeds = case.graph(case.add(layers.Activation("neg"), INDEXED[kind](case, x, indices))), case.feeds()
    session = session_of(backend, graph)
    with pytest.raises(BackendError, match=r"'picky'.*out of bounds"):
        session.run(feeds | {"x1": np.array([[0], [index], [1]])})
    assert_all_match(session.run(feeds), Session(graph, ["reference"]).run(feeds))


def test_integer_division_by_zero_names_its_layer(backend):
    case = Case()
    y = case.add(layers.Division(), case.variable((3,), "int32"), case.given(np.int32([1, 0, 2])), name="shares")
    with pytest.raises(BackendError, match=r"'shares'.*division by zero"):
        session_of(backend, case.graph(y)).run(case.feeds())


@pytest.mark.parametrize(("distribution", "mean", "deviation"), [("uniform", 0.5, 12**-0.5), ("normal", 0, 1)])
def test_random_numbers(backend, distribution, mean, deviation):
    case = Case()
    draws = [case.add(layers.Random(distribution, (50_001,), seed)) for seed in (0, 1, None, None)]
    session = session_of(backend, case.graph(*draws))
    once, again = (np.stack(list(session.run({}).values())) for _ in range(2))
    np.testing.assert_array_equal(once[:2], again[:2])
    independent = np.concatenate([once, again[2:], np.roll(once[:1], 1), np.roll(once[:1], 2048)])
    np.testing.assert_allclose(np.corrcoef(independent), np.eye(8), atol=0.03)
    np.testing.assert_allclose([once.mean(), once.std()], [mean, deviation], atol=0.015)
    assert distribution == "normal" or 0 <= once.min() < once.max() < 1
