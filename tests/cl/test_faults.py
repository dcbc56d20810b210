"""Indices that are out of range."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from ferrule import BackendError, GraphBuilder, Session, layers
from ferrule_cl.device import Device

TABLE = np.arange(15, dtype=np.float32).reshape(5, 3)


def indexing(descriptor, dtype="int64"):
    builder = GraphBuilder()
    inputs = [builder.input("x", ["rows", 3]), builder.input("indices", ["n", 1], dtype)]
    if isinstance(descriptor, layers.ScatterND):
        inputs.append(builder.add(layers.Broadcast((inputs[1].shape[0], 3)), builder.constant(np.float32(7))))
    graph = builder.build({"y": builder.add(descriptor, *inputs, name="culprit")})
    return Session(graph, ["cl"]), Session(graph, ["reference"])


def feeds(*indices, dtype="int64", table=TABLE):
    return {"x": table, "indices": np.array(indices, dtype)[:, None]}


@pytest.mark.parametrize("descriptor", [layers.Gather(0), layers.GatherND(), layers.ScatterND()], ids=str)
@pytest.mark.parametrize(("index", "dtype"), [(5, "int64"), (-6, "int8"), (2**32, "int64"), (2**32 - 1, "uint32")])
@pytest.mark.parametrize("others", [1, 300])
def test_a_bad_index_is_named_and_then_forgotten(descriptor, index, dtype, others):
    session, reference = indexing(descriptor, dtype)
    with pytest.raises(BackendError, match=rf"'culprit'.*index {index} is out of bounds for an axis of size 5"):
        session.run(feeds(*[4] * others, index, dtype=dtype))
    good = feeds(*[4] * others, 0, dtype=dtype)
    np.testing.assert_array_equal(session.run(good)["y"], reference.run(good)["y"])


def test_nothing_can_be_picked_from_an_empty_axis():
    with pytest.raises(BackendError, match="index 0 is out of bounds for an axis of size 0"):
        indexing(layers.Gather(0))[0].run(feeds(0, table=TABLE[:0]))


@pytest.mark.parametrize("kind", ["desktop", "small_mali"])
@pytest.mark.parametrize("count", [1, 20000])
def test_the_fault_reaches_its_own_run_however_that_ends(pretend, kind, count):
    pretend(kind)
    session, bad = indexing(layers.Gather(0))[0], feeds(*[9] * count)
    supplied = {"y": session.memory("cl").empty((count, 1, 3))}
    for options in ({}, {"keep": ["y"]}, {"outputs": supplied}):
        with pytest.raises(BackendError, match="index 9"):
            session.run(bad, **options)
    with pytest.raises(BackendError, match="index 9"):
        session.profile(bad)
    assert session.run(feeds(1))["y"].tolist() == [[[3, 4, 5]]]


def test_checking_adds_no_wait(pretend, monkeypatch):
    pretend("desktop")
    monkeypatch.delattr(Device, "finish")
    with pytest.raises(BackendError, match="index 9"):
        indexing(layers.Gather(0))[0].run(feeds(9))


def test_threads_get_only_their_own_faults():
    session = indexing(layers.Gather(0))[0]

    def outcome(index):
        try:
            return session.run(feeds(index))["y"].item(0)
        except BackendError as error:
            return f"index {index} " in str(error)

    indices = [number % 5 if number % 3 else number + 5 for number in range(300)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(outcome, indices)) == [3 * index if index < 5 else True for index in indices]


@pytest.mark.parametrize("count", [1, 3])
def test_a_wrong_count_of_elements_that_are_not_zero(count):
    builder = GraphBuilder()
    session = Session(builder.build({"y": builder.add(layers.NonZero(count), builder.input("x", [4]))}), ["cl"])
    with pytest.raises(BackendError, match=f"2 elements are not zero, instead of {count}"):
        session.run({"x": np.float32([0, 1, -0.0, np.nan])})
