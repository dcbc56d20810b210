"""The memory plan, the cache of bindings, and what a Session keeps alive."""

import gc
import itertools
import random
import weakref

import numpy as np
import pytest

from cases import Case
from ferrule import BackendError, GraphBuilder, Session, layers
from ferrule.runtime.memory_plan import MemoryPlan


@pytest.mark.parametrize("seed", range(20))
def test_buffers_that_are_alive_together_never_overlap(seed):
    rng = random.Random(seed)
    lifetimes = [(first, first + rng.choice([0, 1, 1, 3, 20])) for first in rng.choices(range(30), k=40)]
    sizes = [rng.choice([0, 1, 64, 65, rng.randint(1, 5000)]) for _ in lifetimes]
    offsets, total = MemoryPlan(lifetimes, 64).place(sizes)
    assert all(offset % 64 == 0 and offset + size <= total for offset, size in zip(offsets, sizes, strict=True))
    for a, b in itertools.combinations(range(len(sizes)), 2):
        together = max(lifetimes[a][0], lifetimes[b][0]) <= min(lifetimes[a][1], lifetimes[b][1])
        shared = max(offsets[a], offsets[b]) < min(offsets[a] + sizes[a], offsets[b] + sizes[b])
        assert not (together and shared)


def doublings(count):
    case = Case()
    y = case.data(["n"])
    for _ in range(count):
        y = case.add(layers.Addition(), y, y)
    return Session(case.graph(y), backends=["sums"])


def run(session, size):
    return session.run({"x0": np.ones(size, np.float32)})["y0"]


def details(events, kind):
    return [detail for event, detail in events if event == kind]


def test_a_chain_needs_two_buffers(installed):
    events = installed("sums")
    assert (run(doublings(20), 1024) == 2**20).all()
    assert details(events, "allocate") == [2 * 4096]


def test_a_shape_is_bound_once_and_smaller_shapes_share_the_arena(installed):
    events = installed("sums")
    session = doublings(1)
    for size in (900, 5, 900, 7, 5, 900):
        assert run(session, size).tolist() == [2] * size
    assert details(events, "bind") == [(900,), (5,), (7,)]
    assert len(details(events, "allocate")) == 1


def test_the_least_recently_used_binding_goes_first(installed):
    events = installed("sums")
    session = doublings(1)
    for size in range(1, 200):
        run(session, 500)
        run(session, size)
    events.clear()
    for size in (500, 199, 1):
        run(session, size)
    assert details(events, "bind") == [(1,)]


def test_growing_shapes_rarely_allocate(installed):
    events = installed("sums")
    session = doublings(2)
    for size in range(1000, 4000, 20):
        assert (run(session, size) == 4).all()
    assert len(details(events, "allocate")) < 10


def test_source_weights_and_the_callers_arrays_are_released(backend):
    builder = GraphBuilder()
    weights, x = np.ones((4, 3, 3, 3), np.float32), np.ones((1, 3, 5, 5), np.float32)
    y = builder.add(layers.Convolution2d(), builder.input("x", x.shape), builder.constant(weights))
    session = Session(builder.build({"y": y}), backends=[backend])
    weights[...] = 0
    result = session.run({"x": x})["y"]
    assert (result == 27).all()
    references = list(map(weakref.ref, (weights, x, result)))
    del builder, weights, x, y, result
    gc.collect()
    assert [reference() for reference in references] == [None] * 3


@pytest.mark.parametrize("reduced", [False, True])
def test_a_tensor_too_large_for_memory_is_an_error(reduced):
    case = Case()
    y = case.add(layers.Broadcast((2**18, 2**20, 1)), case.data([1]))
    y = case.add(layers.Reduce("max", (0, 1)), y) if reduced else y
    with pytest.raises(BackendError, match="Could not allocate"):
        Session(case.graph(y), backends=["reference"]).run(case.feeds())


def test_each_stage_keeps_its_own_bindings(installed):
    events = installed("sums")
    builder = GraphBuilder()
    x = y = builder.input("x", [1], np.int64)
    for _ in range(70):
        y = builder.add(layers.WriteSizes(builder.read_sizes(builder.add(layers.Addition(), x, y)), (1,)))
    session = Session(builder.build({"y": y}), backends=["sums"])
    for _ in range(2):  # The arena grows during the first run.
        assert session.run({"x": [1]})["y"].tolist() == [71]
    events.clear()
    session.run({"x": [1]})
    assert not details(events, "bind")
