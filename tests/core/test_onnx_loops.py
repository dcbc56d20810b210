"""Loop and Scan, and the random numbers that must differ from turn to turn and from run to run."""

import numpy as np
import pytest
from onnx import TensorProto, helper

from core.onnx_oracle import check
from ferrule import InputError, Session, UnsupportedError
from onnx_models import model, node

X = np.float32([1, 2, 3])


def loop(nodes, outputs, results, limit="limit"):
    """A model of one Loop that carries x, as v. Its body may read x, and hands `go` on unless it defines `more`."""
    taken = [("turn", TensorProto.INT64, []), ("go", TensorProto.BOOL, []), ("v", TensorProto.FLOAT, None)]
    if not any("more" in inner.output for inner in nodes):
        nodes = [*nodes, node("Identity", ["go"], ["more"])]
    given = list(map(helper.make_empty_tensor_value_info, ["more", *outputs]))
    body = helper.make_graph(nodes, "body", [helper.make_tensor_value_info(*entry) for entry in taken], given)
    constants = {"yes": True, "bound": np.float32(50), "first": np.int64([0])}
    looping = node("Loop", [limit, "yes", "x"], results, body=body)
    return model([looping], feeds(0), results, constants, shapes={"x": ["n"]})


def feeds(limit, x=X):
    return {"limit": np.array(limit, np.int64), "x": x}


def run(exported, limit):
    return Session(exported.SerializeToString(), backends=["reference"]).run(feeds(limit))


GROW = node("Concat", ["v", "x"], ["w"], axis=0)


def test_a_carried_tensor_may_grow():
    nodes = [GROW, node("Shape", ["w"], ["size"])]
    check(loop(nodes, ["w", "size"], ["y", "sizes"]), feeds(3), feeds(1, X[:2]), feeds(2))


def test_the_condition_ends_a_loop():
    nodes = [
        node("Add", ["v", "v"], ["w"]),
        node("ReduceSum", ["w"], ["sum"], keepdims=0),
        node("Less", ["sum", "bound"], ["more"]),
    ]
    for limit in ("limit", ""):
        check(loop(nodes, ["w", "sum"], ["y", "sums"], limit), feeds(9), feeds(2), feeds(9, X[:1]))


def test_a_loop_of_no_turns_gives_a_copy_and_no_rows():
    y, rows = run(loop([node("Neg", ["v"], ["w"])], ["w", "w"], ["y", "rows"]), 0).values()
    assert (y.tolist(), rows.shape) == ([1, 2, 3], (0, 3))
    assert not np.shares_memory(y, X)


def test_rows_must_have_one_shape():
    with pytest.raises(InputError, match="rows of different shapes"):
        run(loop([GROW], ["w", "w"], ["y", "rows"]), 2)


def test_a_carried_tensor_keeps_its_rank():
    with pytest.raises(UnsupportedError, match="changes its rank"):
        run(loop([node("Unsqueeze", ["v", "first"], ["w"])], ["w"], ["y"]), 2)


@pytest.mark.parametrize("shape", [(2, 3), (2, "steps")])
def test_scan_along_other_axes_and_backwards(shape):
    rows = [helper.make_tensor_value_info(name, TensorProto.FLOAT, [2]) for name in ("sum", "row", "next", "out")]
    body = helper.make_graph(
        [node("Add", ["sum", "row"], ["next"]), node("Neg", ["next"], ["out"])], "body", rows[:2], rows[2:]
    )
    axes = {
        "scan_input_axes": [1],
        "scan_input_directions": [1],
        "scan_output_axes": [-1],
        "scan_output_directions": [1],
    }
    scan, inputs = (
        node("Scan", ["zero", "x"], ["y", "z"], body=body, num_scan_inputs=1, **axes),
        {"x": np.stack([X, X * X])},
    )
    check(model([scan], inputs, ["y", "z"], {"zero": np.zeros(2, np.float32)}, shapes={"x": shape}), inputs)


@pytest.mark.parametrize(
    ("drawing", "mean", "deviation"),
    [
        (node("RandomNormal", [], ["y"], shape=[20000], mean=3.0, scale=2.0), 3, 2),
        (node("RandomUniformLike", ["p"], ["y"], low=1.0, high=4.0), 2.5, 0.75**0.5),
        (node("Bernoulli", ["p"], ["y"]), 0.2, 0.4),
    ],
)
def test_random_numbers_are_drawn_in_every_run(drawing, mean, deviation):
    exported = model([drawing], {}, constants={"p": np.full(20000, 0.2, np.float32)})
    session = Session(exported.SerializeToString(), backends=["reference"])
    first, second = (session.run({})["y"] for _ in range(2))
    assert (first != second).any()
    np.testing.assert_allclose([first.mean(), first.std()], [mean, deviation], atol=deviation / 10)


def test_a_seed_gives_the_same_numbers():
    exported = model([node("RandomNormalLike", ["x"], ["y"], seed=1.5)], feeds(0))
    np.testing.assert_array_equal(run(exported, 0)["y"], run(exported, 0)["y"])
