"""Memory stays flat over a long life, and the work of loading keeps in step with the size of a graph."""

import gc
import inspect
import itertools
import sys

import numpy as np
import pytest

from ferrule import GraphBuilder, Session, layers
from ferrule.graph import dims
from onnx_models import model, node
from robustness.caps import capped, memory_in_use
from robustness.models import X

IMAGE = np.ones((1, 2, 4, 4), np.float32)
CONSTANTS = {
    "w": np.eye(2, dtype=np.float32).reshape(2, 2, 1, 1),
    "1": [1],
    "3": [3],
    "far": [1000],
    "pads": [0] * 7 + [1],
}


def chain(link, count, x=IMAGE, shape=(1, 2, "h", "w")):
    """`link(a, b)` gives the nodes that lead from tensor a to tensor b."""
    names = ["x", *(f"t{n}" for n in range(count - 1)), "y"]
    nodes = [made for pair in itertools.pairwise(names) for made in link(*pair)]
    return model(nodes, {"x": x}, constants=CONSTANTS, shapes={"x": shape}).SerializeToString()


def residual(a, b):
    return [node("Conv", [a, "w"], [f"{b}c"]), node("Relu", [f"{b}c"], [f"{b}r"]), node("Max", [a, f"{b}r"], [b])]


def growth(repeat, warm_up, count):
    """In Python's blocks and resident bytes, while `repeat` is called for each number."""
    measures = []
    for numbers in (range(warm_up), range(warm_up, warm_up + count)):
        for number in numbers:
            repeat(number)
        gc.collect()
        measures.append(np.array([sys.getallocatedblocks(), memory_in_use()[1]]))
    return measures[1] - measures[0]


def test_memory_is_flat_over_100_000_runs(host_backend):
    session = Session(chain(lambda a, b: [node("Neg", [a], [b])], 2, X["x"], [2]), [host_backend])
    blocks, nbytes = growth(lambda _: session.run(X), 100, 100_000)
    assert blocks < 100
    assert nbytes < 1 << 20


def test_memory_is_flat_over_1000_shapes(host_backend):
    session = Session(chain(residual, 1), [host_backend])
    shapes = [(1, 2, 45 - number % 45, 45 - number // 45) for number in range(2000)]
    blocks, nbytes = growth(lambda number: session.run({"x": np.ones(shapes[number], np.float32)}), 1000, 1000)
    assert blocks < 6000  # Bounded caches empty and fill again.
    assert nbytes < 2 << 20


def test_memory_is_flat_over_500_loads(host_backend):
    data = chain(residual, 1)
    blocks, nbytes = growth(lambda _: Session(data, [host_backend]).run({"x": IMAGE}), 50, 500)
    assert blocks < 500
    assert nbytes < 2 << 20


def shrinking(a, b):
    """Each size is a call on the one before."""
    return [node("Pad", [a, "pads"], [f"{b}p"], mode="edge"), node("Slice", [f"{b}p", "1", "far", "3"], [b])]


def reshaping(a, b):
    return [node("Shape", [a], [f"{b}s"]), node("Neg", [a], [f"{b}n"]), node("Reshape", [f"{b}n", f"{b}s"], [b])]


def joining(a, b):
    return [node("Concat", [a, "x"], [b], axis=1)]


def negating(a, b):
    return [node("Neg", [a], [b])]


LINKS = [negating, residual, shrinking, reshaping, joining]


def lines_run(function):
    """A measure of Python's work that no other process disturbs."""
    counter = itertools.count()

    def trace(*_):
        next(counter)
        return trace

    sys.settrace(trace)
    try:
        function()
    finally:
        sys.settrace(None)
    return next(counter)


@pytest.mark.parametrize("link", LINKS)
def test_ten_times_the_nodes_take_ten_times_the_work(host_backend, link):
    def work(count):
        data = chain(link, count)
        return lines_run(lambda: Session(data, [host_backend]).run({"x": IMAGE}))

    work(1)
    assert work(200) < 13 * work(20)


@pytest.mark.parametrize("link", LINKS)
def test_a_long_graph_needs_no_deep_recursion(host_backend, link):
    def result():
        data = chain(link, 300)
        Session(chain(link, 1), [host_backend])
        sys.setrecursionlimit(len(inspect.stack(0)) + 150)
        session = Session(data, [host_backend])
        return str(session.outputs["y"]) and session.run({"x": IMAGE})["y"]

    assert (capped(result) == 1).all()


def test_a_size_at_the_end_of_a_long_chain_can_be_shown():
    size = dims.named("n")
    for _ in range(2000):
        size = dims.minimum(size + 1, 1000) + size // 7
    assert len(str(size)) < 300


def test_many_tensors_that_are_alive_at_once():
    def work(count):
        x = np.arange(4, dtype=np.float32)
        nodes = [node("Neg", [f"t{n - 1}" if n else "x"], [f"t{n}"]) for n in range(count)]
        nodes += [node("Sub", [f"u{n - 1}" if n else "x", f"t{count - 1 - n}"], [f"u{n}"]) for n in range(count)]
        data, results = model(nodes, {"x": x}, [f"u{count - 1}"]).SerializeToString(), []
        lines = lines_run(lambda: results.extend(Session(data, ["reference"]).run({"x": x}).values()))
        np.testing.assert_array_equal(results, [x])
        return lines

    assert work(1200) < 5.5 * work(300)


def test_the_reference_is_right_beyond_int32():
    builder = GraphBuilder()
    y = builder.add(layers.Gather(0), builder.input("x", ["n"], np.int8), builder.input("i", [2], np.int64))
    x = np.zeros(2**31 + 9, np.int8)
    x[-2] = 7
    assert Session(builder.build({"y": y}), ["reference"]).run({"x": x, "i": [7, 2**31 + 7]})["y"].tolist() == [0, 7]
