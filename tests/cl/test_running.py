"""Binding, transfers and threads."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from cases import Case, assert_all_match
from ferrule import FerruleError, Session, layers
from ferrule_cl import host_copy, transfers
from ferrule_cl.driver import Launch


def small_network():
    case = Case("network")
    x = case.convolve(case.data(("n", 3, "h", "w")), 36, (3, 3), activation=layers.Activation("relu"))
    x = case.convolve(case.add(layers.Pooling2d("max", (2, 2)), x), 36, (1, 1), activation=None)
    return case, case.graph(case.add(layers.Softmax(1), case.add(layers.Pooling2d("average"), x)))


def test_a_new_shape_builds_nothing(pretend, sources):
    pretend("desktop", compute_units=3)
    case, graph = small_network()
    session, reference = Session(graph, ["cl"]), Session(graph, ["reference"])
    assert sources
    sources.clear()
    for shape in [(1, 3, 4, 4), (2, 3, 9, 31), (1, 3, 90, 80)]:
        feeds = {"x0": case.values(shape, "float32")}
        assert_all_match(session.run(feeds), reference.run(feeds))
    assert not sources


def test_a_models_words_stay_out_of_kernels(pretend, sources):
    pretend("desktop", compute_units=5)
    case = Case("names")
    y = case.add(layers.Activation("leaky_relu", 0.375), case.input("secret_input", ["secret_size"]), name="secret")
    Session(case.graph(y), ["cl"])
    assert sources
    assert not any("secret" in source or "0.375" in source for source in sources)


def test_threads_share_a_session(pretend):
    pretend("desktop")
    case, graph = small_network()
    session, reference = Session(graph, ["cl"]), Session(graph, ["reference"])
    inputs = [{"x0": case.values((1 + index % 2, 3, 6 + index % 5, 9), "float32")} for index in range(60)]
    with ThreadPoolExecutor(6) as pool:
        for feeds, result in zip(inputs, pool.map(session.run, inputs), strict=True):
            assert_all_match(result, reference.run(feeds))


@pytest.mark.parametrize("threads", [1, 3])
def test_pinned_transfers_of_any_size(pretend, monkeypatch, threads):
    pretend("desktop")
    monkeypatch.setattr(transfers, "CHUNK_BYTES", 4096)
    monkeypatch.setattr(host_copy, "BYTES_PER_THREAD", 500)
    case = Case("transfers")
    a, b = (case.variable([name], "uint8") for name in "mn")
    session = Session(case.graph(case.add(layers.Concat(0), a, b)), ["cl"], threads=threads)
    for size in (0, 1, 999, 4096, 4097, 8193, 50001, 3):
        first, second = case.values((size,), "uint8"), case.values((size // 3,), "uint8")
        np.testing.assert_array_equal(session.run({"x0": first, "x1": second})["y0"], np.concatenate([first, second]))


def test_a_failed_launch_names_its_layer(monkeypatch):
    case = Case("failure")
    graph = case.graph(case.add(layers.Activation("relu"), case.data((4,)), name="culprit"))
    monkeypatch.setattr(Launch, "enqueue", lambda *call: -4)
    with pytest.raises(FerruleError, match=r"'culprit'.*MEM_OBJECT_ALLOCATION_FAILURE.*smaller batch"):
        Session(graph, ["cl"]).run(case.feeds())


FORKING = """
import gc, os, sys, weakref, ferrule
builder = ferrule.GraphBuilder()
graph = builder.build({"y": builder.add(ferrule.layers.Activation("relu"), builder.input("x", ["n"]))})
session = ferrule.Session(graph, ["cl"])
run = lambda *values: session.run({"x": values})["y"]
kept = session.run({"x": [3.0]}, keep=["y"])["y"]
if not os.fork():
    for attempt in (lambda: run(1.0), lambda: run(1.0, 2.0), lambda: ferrule.Session(graph, ["cl"])):
        try:
            attempt()
        except ferrule.FerruleError as error:
            print(error)
    block = weakref.ref(kept.block)
    del kept, session
    gc.collect()
    sys.exit(block() is None)
print(os.wait()[1], kept.numpy(), run(-1.0, 2.0))
"""


def test_a_forked_child_is_told_the_cure_and_frees_nothing():
    output = subprocess.run([sys.executable, "-c", FORKING], capture_output=True, text=True, timeout=60)
    assert not output.returncode, output.stderr
    assert "leaked" not in output.stderr
    *complaints, parent = output.stdout.splitlines()
    assert ["'spawn'" in complaint for complaint in complaints] == [True] * 3
    assert parent == "0 [3.] [0. 2.]"
