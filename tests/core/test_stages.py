"""Branches, sizes that are read from values, and the conditions that wait for sizes."""

import numpy as np
import pytest

from cases import Case
from ferrule import GraphBuilder, InputError, Session, UnsupportedError, layers
from ferrule.passes import simplify
from ferrule.runtime.stages import split_into_stages

NEGATE = layers.Activation("neg")


def branch(builder, condition, then, otherwise, *inputs):
    """Add an If. `then` and `otherwise` take a builder and the inputs, and give the branch's one output."""

    def graph(function):
        inner = GraphBuilder()
        given = [inner.input(str(index), tensor.shape, tensor.dtype) for index, tensor in enumerate(inputs)]
        return inner.build({"y": function(inner, *given)})

    return builder.add(layers.If.between(graph(then), graph(otherwise)), condition, *inputs)


def unchanged(builder, x, *others):
    return x


def twice(builder, x, *others):
    return builder.add(layers.Concat(0), x, x)


def test_a_size_that_differs_by_branch_reaches_later_layers(backend):
    case = Case()
    x, condition = case.data(["n"]), case.input("c", (), bool)
    y = case.add(NEGATE, branch(case, condition, twice, unchanged, case.add(NEGATE, x)))
    session = Session(case.graph(y), backends=[backend])
    for values, taken in [([1, 2], True), ([1, 2], False), ([3], True), ([], True), ([1, 2], True)]:
        assert session.run({"x0": values, "c": taken})["y0"].tolist() == values * (1 + taken)


def test_nested_branches(backend):
    def nested(builder, x, inner):
        return builder.add(NEGATE, branch(builder, inner, twice, unchanged, x))

    case = Case()
    x, outer, inner = case.data(["n"]), case.input("outer", [1], bool), case.input("inner", (), bool)
    session = Session(case.graph(branch(case, outer, nested, twice, x, inner)), backends=[backend])
    for a, b, expected in [(True, True, [-5, -5]), (True, False, [-5]), (False, True, [5, 5])]:
        assert session.run({"x0": [5], "outer": [a], "inner": b})["y0"].tolist() == expected
    assert [(p.kind, p.backend) for p in session.placement][:3] == [("If", "runtime")] * 2 + [("Concat", backend)]


def test_only_the_branch_that_is_taken_must_fit_the_inputs():
    def four(builder, x):
        return builder.add(layers.Reshape([4]), x, name="four")

    case = Case()
    y = branch(case, case.input("c", ["k"], bool), four, unchanged, case.input("x", ["n"]))
    session = Session(case.graph(y), backends=["reference"])
    assert session.run({"x": [1, 2, 3], "c": [False]})["y0"].tolist() == [1, 2, 3]
    with pytest.raises(InputError, match=r"layer 'four' \(Reshape\): 3 elements"):
        session.run({"x": [1, 2, 3], "c": [True]})
    with pytest.raises(InputError, match="the condition has 2 elements"):
        session.run({"x": [1], "c": [True, False]})


def test_branches_must_agree_in_rank():
    case = Case()
    with pytest.raises(UnsupportedError, match="differ in number, type or rank"):
        branch(
            case, case.input("c", (), bool), unchanged, lambda b, x: b.add(layers.Reshape([1, 2]), x), case.data([2])
        )


def counting():
    """The numbers below x's largest, and x negated."""
    case = Case()
    x = case.input("x", [2], np.int64)
    [count] = case.read_sizes(case.add(layers.Reduce("max", (0,)), x))
    return case.graph(case.add(layers.Iota(count), name="count"), case.add(NEGATE, x))


def test_sizes_that_are_computed():
    session = Session(counting(), backends=["reference"])
    for largest in (3, 0, 700, 3):
        assert session.run({"x": [largest, -1]})["y0"].tolist() == list(range(largest))
    with pytest.raises(InputError, match=r"layer 'count' \(Iota\): the count is -1"):
        session.run({"x": [-1, -1]})


def test_layers_run_in_the_earliest_stage_that_can_hold_them():
    stages = split_into_stages(counting())
    assert [[layer.kind for layer in stage.layers] for stage in stages] == [["Reduce", "Activation"], ["Iota"]]


def there_and_back(case, x):
    return case.add(layers.Reshape(x.shape), case.add(layers.Reshape((1, 1, 2, 2)), x, name="checked"))


def padded_convolution(case, x):
    pads = (0, 0), (0, 0), (0, 0), (x.shape[3] - 4, 0)
    padded = case.add(layers.Pad(pads), x, case.constant(np.float32(0)), name="checked")
    return case.convolve(padded, 1, (1, 1))


def needless_broadcast(case, x):
    y = case.add(layers.Multiplication(), x, case.constant(np.ones(4, np.float32)), name="checked")
    return case.add(layers.Broadcast(x.shape), y)


@pytest.mark.parametrize("make", [there_and_back, padded_convolution, needless_broadcast])
def test_a_layer_that_a_pass_removes_still_has_its_sizes_checked(make):
    case = Case()
    graph = case.graph(make(case, case.data((1, 1, 1, "w"))))
    assert len(simplify(graph).layers) < len(graph.layers)
    session = Session(graph, backends=["reference"])
    assert session.run({"x0": np.ones((1, 1, 1, 4), np.float32)})["y0"].shape == (1, 1, 1, 4)
    for _ in range(2):
        with pytest.raises(InputError, match="do not fit layer 'checked'"):
            session.run({"x0": np.ones((1, 1, 1, 3), np.float32)})
