from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ferrule
from cases import LAYOUTS, QUANTISED, Case, assert_all_match
from ferrule import Session, layers
from mixed.placing import scattered
from networks import SAME, random_network

ALL = ["cl", "neon", "reference"]


def assert_agrees_with_reference(session, graph, runs):
    reference = Session(graph, backends=["reference"])
    for feeds in runs:
        assert_all_match(session.run(feeds), reference.run(feeds))


@pytest.mark.parametrize("seed", range(16))
def test_random_networks_cut_at_random(seed):
    case = Case(seed)
    graph = case.graph(*random_network(case, LAYOUTS[seed % 2], blocks=6))
    assert_agrees_with_reference(scattered(case, graph, ALL), graph, case.runs())


@pytest.mark.parametrize("dtype", QUANTISED)
def test_quantised_results_do_not_depend_on_the_placement(dtype):
    case = Case(dtype)
    y = case.data((2, 3, case.open_size(4, 7), 5), dtype)
    for _ in range(4):
        y = case.convolve(y, 5, (4, 4), layers.TransposeConvolution2d, strides=(2, 2), pads=SAME)
        y = case.add(layers.Pooling2d("average", (2, 2), strides=(2, 2)), y)
    graph = case.graph(y)
    assert_agrees_with_reference(scattered(case, graph, ALL), graph, case.runs())


def test_many_threads_run_a_split_graph():
    case = Case()
    graph = case.graph(*random_network(case, blocks=6))
    session, runs = scattered(case, graph, ALL), [case.feeds(run % 2) for run in range(12)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda feeds: assert_agrees_with_reference(session, graph, [feeds]), runs))


def with_pooled_doubles(case):
    """Casts around a layer that only the reference has."""
    y = case.add(layers.Cast(np.float64), case.data((1, 3, 6, case.open_size(5, 9))))
    return case.graph(case.add(layers.Cast(np.float32), case.add(layers.Pooling2d("max", (2, 2)), y)))


@pytest.mark.parametrize("plugins", [("cl", "neon"), ("neon", "cl")], ids="-".join)
def test_the_listed_order_decides_and_refusals_have_reasons(plugins):
    case = Case()
    graph = with_pooled_doubles(case)
    session = Session(graph, backends=[*plugins, "reference"])
    assert [placement.backend for placement in session.placement] == [plugins[0], "reference", plugins[0]]
    refusals = session.placement[1].refusals
    assert tuple(refusals) == plugins
    assert all("float64" in reason for reason in refusals.values())
    assert_agrees_with_reference(session, graph, case.runs())


def test_by_default_a_small_model_runs_on_neon_then_the_reference():
    session = Session(with_pooled_doubles(Case()))
    assert [(p.backend, list(p.refusals)) for p in session.placement] == [
        ("neon", []),
        ("reference", ["neon"]),
        ("neon", []),
    ]


def test_all_three_backends_are_found():
    assert set(ALL) <= {info.name for info in ferrule.backends() if info.available}
