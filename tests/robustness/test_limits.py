"""Each stated limit, from both sides, under caps on memory and time."""

import numpy as np
import pytest

from core.tflite_models import Op, Subgraph, fed, op, result, serialised, table
from ferrule import BackendError, FerruleError, GraphBuilder, InputError, Session, UnsupportedError, layers, resources
from ferrule.graph import Sizes, limits
from onnx_models import model, node
from robustness import models
from robustness.caps import capped
from robustness.models import X

SCALAR = {"x": np.ones((), np.float32)}


def run(proto, feeds=X, backend="reference", **caps):
    """The first output."""
    data = proto if isinstance(proto, bytes) else proto.SerializeToString()
    return capped(lambda: next(iter(Session(data, [backend], 1).run(feeds).values())), **caps)


def test_rank():
    assert run(models.filled([1] * 32), SCALAR).ndim == 32
    with pytest.raises(UnsupportedError, match="33 dimensions, and Ferrule's limit is 32"):
        run(models.filled([1] * 33), SCALAR)


@pytest.mark.parametrize("shape", [[limits.MOST_TENSOR_BYTES // 4 + 1], [2**32, 2**32], [0, 2**62, 2**62]])
def test_a_size_that_overflows(shape):
    with pytest.raises(UnsupportedError, match="above Ferrule's limit"):
        run(models.filled(shape), SCALAR)


@pytest.mark.parametrize("shape", [[2**28], [2**37], [2**32, 2**32], [2**62, 4], [-1, 5]])
@pytest.mark.parametrize("reduced", [False, True])
def test_a_shape_that_is_fed(host_backend, shape, reduced):
    feeds = SCALAR | {"shape": np.int64(shape)}
    nodes = [node("Expand", ["x", "shape"], ["wide"]), node("ReduceMax" if reduced else "Neg", ["wide"], ["y"])]
    with pytest.raises(FerruleError, match=r"allocate|at least 0|elements|limit"):
        run(model(nodes, feeds), feeds, host_backend)


def test_memory_that_the_system_would_grant_and_not_have(host_backend, monkeypatch):
    builder = GraphBuilder()
    wide = builder.add(layers.Broadcast((1000, 1)), builder.input("x", ["n"]))
    session = Session(builder.build({"y": builder.add(layers.Reduce("sum", (0,)), wide)}), [host_backend])
    monkeypatch.setattr(resources, "memory_bytes", lambda: 1_000_000)
    with pytest.raises(BackendError, match="this process may use 1,000,000"):
        session.run({"x": np.ones(300, np.float32)})
    assert (session.run({"x": np.ones(200, np.float32)})["y"] == 1000).all()


def test_outputs_that_the_system_would_grant_and_not_have():
    feeds = SCALAR | {"shape": np.int64([resources.memory_bytes() // 4 + 1])}
    with pytest.raises(BackendError, match="this process may use"):
        run(model([node("Expand", ["x", "shape"], ["y"])], feeds), feeds)


def test_a_model_whose_constants_outgrow_memory():
    nodes = [node("Concat", [f"c{n}"] * 2, [f"c{n + 1}"], axis=0) for n in range(30)]
    with pytest.raises(FerruleError, match=r"memory|allocate"):
        run(model(nodes, X, ["c30"], {"c0": X["x"]}), megabytes=50)


def test_sizes_read_from_one_tensor():
    feeds = X | {"shape": np.ones(2**24, np.int8)}
    with pytest.raises(UnsupportedError, match="sizes are read from one tensor"):
        run(model([node("Reshape", ["x", "shape"], ["y"])], feeds), feeds)


def pooling(width, outputs=("y",)):
    feeds = {"x": np.float32([[[1, 3, 2]]])}
    return model([node("MaxPool", ["x"], outputs, kernel_shape=[width], auto_pad="SAME_UPPER")], feeds), feeds


def test_windows(host_backend):
    assert run(*pooling(2**20), host_backend, seconds=2).tolist() == [[[3, 3, 3]]]
    with pytest.raises(UnsupportedError, match="spans 1,048,577 pixels"):
        run(*pooling(2**20 + 1), host_backend)


def test_windows_that_are_written_out():
    with pytest.raises(UnsupportedError, match="limit is 4,096"):
        run(*pooling(2**20, ["y", "indices"]))


def test_the_strides_of_a_transposed_convolution(host_backend):
    def enlarged(*strides):
        feeds = {"x": np.ones((1, 1, 1, 1), np.float32)}
        return run(model([node("ConvTranspose", ["x", "x"], ["y"], strides=strides)], feeds), feeds, host_backend)

    assert enlarged(8, 8).item() == 1
    with pytest.raises(UnsupportedError, match="strides multiply to 131,074"):
        enlarged(2, 65537)


def tflite_calls(depth, calls):
    def caller(number):
        tensors = [fed(X["x"]), *(result() for _ in range(calls))]
        options = table("StableHLOCompositeOptions", decompositionSubgraphIndex=number + 1)
        return Subgraph([Op("STABLEHLO_COMPOSITE", [tensors[n]], [tensors[n + 1]], options) for n in range(calls)])

    return serialised(*map(caller, range(depth)), Subgraph([op("NEG", [X["x"]])])), {"t0": X["x"]}


@pytest.mark.parametrize(
    "nested",
    [models.nested_branches, lambda depth: (models.calling_functions(depth, 1), X), lambda n: tflite_calls(n, 1)],
    ids=["branches", "functions", "subgraphs"],
)
def test_nesting(nested):
    assert run(*nested(24)).tolist() == [-1, -1]
    with pytest.raises(UnsupportedError, match="nest 25 or more deep"):
        run(*nested(25))


def test_calls_that_multiply():
    for arguments in [(models.calling_functions(20, 3),), tflite_calls(20, 3)]:
        with pytest.raises(UnsupportedError, match="operators, and Ferrule's limit is 1,000,000"):
            run(*arguments)


def test_a_function_that_calls_itself():
    made = models.calling_functions(2, 1)
    made.functions[1].node[0].CopyFrom(node("f0", ["t0"], ["t1"], domain="own"))
    with pytest.raises(UnsupportedError, match="calls itself"):
        run(made)


def test_loops_within_loops_that_each_change_a_size():
    with pytest.raises(UnsupportedError, match="change their sizes"):
        run(*models.counting_loop(2, depth=24, step="Concat", restart=True))


def test_a_loop_that_never_ends():
    idle = models.graph([], ["turn", "go", "carried"], ["go", "carried"])
    with pytest.raises(InputError, match="has not ended after 1,000,000 turns"):
        run(model([node("Loop", ["", "", "x"], ["y"], body=idle)], X), seconds=20)


@pytest.mark.parametrize("steady", [False, True])
def test_loops_within_loops_share_the_limit_which_each_run_gets_anew(monkeypatch, steady):
    monkeypatch.setattr(limits, "MOST_TURNS", 110)
    session = Session(models.counting_loop(10, depth=2, steady=steady)[0].SerializeToString(), ["reference"])
    assert [session.run(X)["y2"][0] for _ in range(2)] == [101, 101]
    with pytest.raises(InputError, match="has not ended"):
        run(*models.counting_loop(11, depth=2, steady=steady))


def test_a_scan_is_limited_by_its_rows_alone(monkeypatch):
    monkeypatch.setattr(limits, "MOST_TURNS", 10)
    feeds, body = {"x": np.ones(50, np.float32)}, models.graph([node("Neg", ["row"], ["out"])], ["row"], ["out"])
    assert run(model([node("Scan", ["x"], ["y"], body=body, num_scan_inputs=1)], feeds), feeds).sum() == -50


def test_a_loop_whose_tensor_doubles(host_backend):
    with pytest.raises(BackendError, match=r"memory|allocate"):
        run(*models.counting_loop(None, step="Concat"), host_backend, megabytes=50)


def test_a_loop_whose_rows_outgrow_memory(monkeypatch):
    monkeypatch.setattr(resources, "memory_bytes", lambda: 4000)
    with pytest.raises(BackendError, match="The run does not fit in memory"):
        run(*models.counting_loop(1000, rows=True, steady=False))


def test_sizes_that_square_themselves():
    nodes = [node("Shape", ["x"], ["size"]), node("Add", ["size", "one"], ["s0"])]
    nodes += [node("Mul", [f"s{n}"] * 2, [f"s{n + 1}"]) for n in range(50)]
    with pytest.raises(InputError, match="overflows"):
        run(model(nodes, X, ["s50"], {"one": np.int64(1)}, shapes={"x": ["n"]}))


def test_a_slice_of_an_axis_longer_than_int32():
    def length(end):
        made = model(
            [node("Slice", ["x", "0", "end"], ["y"])], X, constants={"0": [0], "end": [end]}, shapes={"x": "n"}
        )
        session = Session(made.SerializeToString(), ["reference"])
        [symbol] = session.inputs["x"].symbols
        return Sizes({symbol: 2**33}).of(session.outputs["y"].shape[0])

    assert [length(2**32), length(2**63 - 1)] == [2**32, 2**33]
