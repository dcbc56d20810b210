"""Whole graphs, in which a backend fuses layers, changes layouts and reuses memory."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from cases import DTYPES, LAYOUTS, QUANTISED, Case, assert_all_match, oracle
from ferrule import Session, layers
from networks import SAME, random_network


@pytest.mark.parametrize("seed", range(40))
def test_random_network(backend, seed):
    case = Case(seed)
    case.check(backend, *random_network(case, LAYOUTS[seed % 4 == 0]), threads=seed % 3 + 1)


@pytest.mark.parametrize("seed", range(6))
def test_random_network_in_half_precision(backend, seed):
    case = Case(seed)
    case.check(backend, *random_network(case, LAYOUTS[seed % 2], "float16", blocks=3), tolerance=2e-2)


def four_layers(case, x, layout="NCHW"):
    y = case.convolve(x, 8, (4, 4), layers.TransposeConvolution2d, layout, strides=(2, 2), pads=SAME)
    gate = case.add(layers.Pooling2d("average", layout=layout), y)
    gated = case.add(layers.Multiplication(quantisation=case.quantisation(x.dtype)), y, gate)
    pooled = case.add(layers.Pooling2d("max", (2, 2), layout=layout, strides=(2, 2)), gated)
    return case.convolve(case.add(layers.DepthToSpace(2, layout=layout), pooled), 5, (3, 3), layout=layout, pads=SAME)


@pytest.mark.parametrize("dtype", QUANTISED)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_quantised_network_is_bit_identical(backend, dtype, layout):
    case = Case(dtype, layout)
    case.check(backend, four_layers(case, case.data(case.image(layout, 3, spread=5), dtype), layout))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("batches", [(0, 2), (1, 0)], ids=str)
def test_empty_batch(backend, dtype, batches):
    case = Case(dtype)
    case.check(backend, four_layers(case, case.data((case.open_size(*batches), 3, 2, 3), dtype)), tolerance=1e-2)


def test_every_tensor_inside_a_fusion_is_an_output(backend):
    case = Case()
    x = case.data((2, 5, 4, 7))
    raw = case.convolve(x, 5, (3, 3), pads=SAME, activation=None)
    summed = case.add(layers.Addition(), raw, x)
    active = case.add(layers.Activation("relu"), summed)
    case.check(backend, raw, summed, active, case.add(layers.Multiplication(), active, case.constant(np.float32(3))))


def test_outputs_that_are_inputs_constants_or_duplicates(backend):
    case = Case()
    x = case.data((1, 3, 4, 5))
    case.data((2,))  # An input that nothing reads.
    y = case.convolve(x, 4, (1, 1))
    case.check(backend, x, y, case.constant(case.values((2, 3), "float32")), y, case.add(layers.Reshape((80,)), y))


def test_outputs_outlive_later_runs_and_inputs_are_untouched(backend):
    case = Case()
    graph = case.graph(four_layers(case, case.data((1, 3, 4, 5))))
    session, feeds = Session(graph, backends=[backend]), case.feeds()
    original = {name: array.copy() for name, array in feeds.items()}
    first = session.run(feeds)
    session.run(case.feeds())
    assert_all_match(feeds, original, tolerance=0)
    assert_all_match(first, oracle(backend, graph)(feeds))


@pytest.mark.parametrize("threads", [1, 2, 3])
def test_work_large_enough_to_share_between_threads(backend, threads):
    case = Case()
    x = case.convolve(case.data((2, 16, 21, 23)), 40, (1, 1))
    x = case.convolve(x, 40, (3, 3), groups=40, pads=SAME)
    case.check(backend, case.add(layers.Pooling2d("max", (2, 2), strides=(2, 2)), x), x, threads=threads)


def test_many_threads_run_one_session(backend):
    case = Case()
    graph = case.graph(four_layers(case, case.data((1, 3, case.open_size(3, 6), 5))))
    session, runs = Session(graph, backends=[backend], threads=2), [case.feeds(run % 2) for run in range(4)]
    expected = list(map(oracle(backend, graph), runs))
    with ThreadPoolExecutor(6) as pool:
        for got, wanted in zip(pool.map(session.run, runs * 12), expected * 12, strict=True):
            assert_all_match(got, wanted)
