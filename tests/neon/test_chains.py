"""Layers that run band by band. With tiny caches, small tensors are already worth that."""

import numpy as np
import pytest

from cases import LAYOUTS, Case, assert_all_match
from ferrule import Session, layers
from ferrule_neon import machine
from ferrule_neon.floats import chaining
from networks import SAME, random_network


@pytest.fixture(autouse=True)
def eager_chains(monkeypatch):
    monkeypatch.setattr(machine, "cache_bytes", {1: 4096, 2: 1 << 20}.get)
    monkeypatch.setattr(chaining, "_worth_banding", lambda *arguments: True)
    monkeypatch.setattr(chaining, "_MOST_REPEATED", np.inf)


def kinds_run(case, *outputs, threads):
    graph = case.graph(*outputs)
    session, reference = Session(graph, backends=["neon"], threads=threads), Session(graph, backends=["reference"])
    for feeds in case.runs():
        assert_all_match(session.run(feeds), reference.run(feeds))
    return [workload.kind for workload in session.workloads]


def same(case, x, filters, kernel, **parameters):
    pads = ((kernel // 2, kernel // 2),) * 2
    return case.convolve(x, filters, (kernel, kernel), layout="NHWC", pads=pads, activation=None, **parameters)


@pytest.mark.parametrize("seed", range(24))
def test_random_networks(seed):
    case = Case(seed)
    kinds_run(case, *random_network(case, case.pick(*LAYOUTS), blocks=7), threads=case.pick(1, 2, 5))


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("seed", range(4))
def test_a_tall_network_is_one_chain(threads, seed):
    case = Case(seed)
    x = case.data([case.open_size(1, 2), case.open_size(case.between(90, 120), 2), case.between(9, 30), 3])
    x = same(case, x, 32, 3, strides=case.pair(1, 2))
    y = same(case, same(case, same(case, x, 48, 1), 48, 5, groups=48), 32, 3)
    y = case.add(
        layers.Pooling2d("max", (3, 3), layout="NHWC", strides=(2, 1), pads=SAME), case.add(layers.Addition(), x, y)
    )
    gated = case.add(layers.Multiplication(), y, case.data([y.shape[0], 1, 1, 32]))
    y = case.convolve(
        case.add(layers.Concat(3), y, gated), 96, (2, 2), layers.TransposeConvolution2d, "NHWC", strides=(2, 2)
    )
    assert kinds_run(case, same(case, y, 4, 3, strides=(3, 1)), threads=threads) in (["Chain"], ["Broadcast", "Chain"])


@pytest.mark.parametrize("threads", [1, 2])
def test_an_enlarged_image_joins_a_chain(threads):
    case = Case()
    large = case.add(layers.Resize((2, 46, 14, 8), "linear"), case.data([2, 23, 7, 8]))
    padded = case.add(layers.Pad(((0, 0), (0, 0), (0, 0), (0, 4))), large, case.constant(np.float32(1)))
    y = same(case, case.add(layers.Maximum(), padded, case.data([1, 46, 1, 12])), 5, 3)
    assert kinds_run(case, y, threads=threads) == ["Chain"]


def test_a_tensor_that_the_caller_wants_ends_its_chain():
    case = Case()
    first = same(case, same(case, case.data([1, 40, 9, 4]), 8, 3), 8, 1)
    assert kinds_run(case, first, same(case, same(case, first, 8, 3), 8, 1), threads=1) == ["Chain", "Chain"]
