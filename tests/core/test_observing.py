"""Workloads' identities, profiles, the debug callback and background runs."""

import asyncio
import concurrent.futures
import json

import numpy as np
import pytest

from cases import Case, assert_matches
from ferrule import InputError, Session, layers

NAME = "first\x1b[31m <b>"


def network():
    case = Case()
    x = case.data([1, 3, 6, 6])
    convolved = case.add(layers.Convolution2d(), x, case.constant(case.values((5, 3, 3, 3), "float32")), name=NAME)
    rectified = case.add(layers.Activation("relu"), convolved, name="second")
    pooled = case.add(layers.Pooling2d("max", (2, 2)), rectified, name="third")
    return case, case.graph(pooled), case.graph(convolved, rectified, pooled)


def test_workloads_have_names_and_stable_ids(backend):
    first, second = (Session(network()[1], backends=[backend]).workloads for _ in range(2))
    assert [(w.id, w.name, w.kind) for w in first] == [(w.id, w.name, w.kind) for w in second]
    assert [w.id for w in first] == list(range(len(first)))
    assert {NAME, "third"} <= {w.name for w in first}
    assert sum(w.constant_bytes for w in first) >= 5 * 27 * 4


def test_a_profile_counts_each_workload_and_saves_a_trace(backend, tmp_path):
    case, graph, _ = network()
    session = Session(graph, backends=[backend])
    profile = session.profile(case.feeds(), runs=3)
    executed = [event for event in profile.events if event.workload]
    assert [event.workload for event in executed] == session.workloads * 3
    assert all(event.kernel and event.nbytes for event in executed)
    assert max(event.operations for event in executed) == 5 * 4 * 4 * 27
    assert all(arena.planned_bytes >= arena.live_bytes > 0 for arena in profile.arenas.values())
    assert "first\\x1b[31m <b>" in str(profile)
    profile.save(tmp_path / "trace.json")
    slices = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert all(entry["ph"] == "X" and entry["ts"] >= 0 and entry["dur"] >= 0 for entry in slices)
    pooling = [entry for entry in slices if entry["args"].get("kind") == "Pooling2d"]
    assert [entry["cat"] for entry in pooling] == ["prepare"] + ["execute"] * 3
    assert pooling[0]["args"]["parameters"]["kernel"] == "(2, 2)"


def test_the_debug_callback_sees_layers_that_would_be_fused(backend):
    case, graph, with_every_layer = network()
    seen, feeds = [], case.feeds()
    result = Session(graph, backends=[backend], debug=lambda *arguments: seen.append(arguments)).run(feeds)
    assert [(where.name, where.backend) for where, _ in seen] == [(name, backend) for name in (NAME, "second", "third")]
    wanted = Session(with_every_layer, backends=["reference"]).run(feeds).values()
    for (_, array), expected in zip(seen, wanted, strict=True):
        assert_matches(array, expected)
    np.testing.assert_array_equal(result["y0"], seen[-1][1])


def test_an_exception_from_the_debug_callback_passes_unchanged():
    case, graph, _ = network()
    with pytest.raises(ZeroDivisionError):
        Session(graph, backends=["reference"], debug=lambda *_: 1 / 0).run(case.feeds())


def test_run_async_gives_a_future_that_can_also_be_awaited(backend):
    case, graph, _ = network()
    session, feeds = Session(graph, backends=[backend]), [case.feeds() for _ in range(4)]

    async def gather():
        return await asyncio.gather(*(session.run_async(one) for one in feeds))

    futures = [session.run_async(one) for one in feeds]
    assert not concurrent.futures.wait(futures).not_done
    for one, future, awaited in zip(feeds, futures, asyncio.run(gather()), strict=True):
        np.testing.assert_array_equal(future.result()["y0"], session.run(one)["y0"])
        np.testing.assert_array_equal(awaited["y0"], future.result()["y0"])
    assert isinstance(session.run_async({}).exception(), InputError)
