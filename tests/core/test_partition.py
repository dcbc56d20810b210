"""Placement, subgraphs, and the copies between their memories."""

from collections import Counter

import pytest

import definitions
from cases import Case, assert_all_match
from ferrule import Session, layers

ADD, MULTIPLY, TANH = layers.Addition(), layers.Multiplication(), layers.Activation("tanh")


def counts(events):
    return Counter(kind for kind, _ in events)


def test_each_layer_goes_to_the_first_backend_that_accepts_it(installed):
    installed("sums", "products", "adder")
    case = Case()
    x = case.data([3])
    y = case.add(TANH, case.add(MULTIPLY, case.add(ADD, x, x, name="a"), x, name="b"), name="c")
    session = Session(case.graph(y), backends=["products", "adder", "sums", "reference"])
    assert [(p.name, p.kind, p.backend, p.refusals) for p in session.placement] == [
        ("a", "Addition", "adder", {"products": "not Multiplication"}),
        ("b", "Multiplication", "products", {}),
        (
            "c",
            "Activation",
            "reference",
            {"products": "not Multiplication", "adder": "adder only adds", "sums": "not Addition"},
        ),
    ]


def test_tensors_stay_on_a_device_within_a_subgraph(installed):
    events = installed("sums")
    case = Case()
    y = x = case.data([5])
    for _ in range(4):
        y = case.add(ADD, case.add(ADD, y, x), case.constant(case.values([5], "float32")))
    session = Session(case.graph(y), backends=["sums"])
    session.run(case.feeds())
    assert ("link", 8) in events
    events.clear()
    session.run(case.feeds())
    assert counts(events) == {"write": 1, "read": 1}


def test_independent_layers_of_one_backend_form_one_subgraph(installed):
    events = installed("sums")
    case = Case()
    x = case.data([5])
    outputs = [case.add(TANH, case.add(ADD, x, case.data([5]))) for _ in range(3)]
    Session(case.graph(*outputs), backends=["sums", "reference"]).run(case.feeds())
    assert [steps for kind, steps in events if kind == "link"] == [3]


def test_a_tensor_is_copied_to_a_device_once(installed):
    events = installed("sums")
    case = Case()
    x = case.data([5])
    y = case.add(ADD, case.add(TANH, case.add(ADD, x, x)), x)
    Session(case.graph(y), backends=["sums", "reference"]).run(case.feeds())
    assert (counts(events)["write"], counts(events)["read"], counts(events)["link"]) == (2, 2, 2)


@pytest.mark.parametrize("seed", range(40))
def test_random_graphs_across_memories(installed, seed):
    installed("sums", "products", "adder")
    case = Case(seed)
    shape = case.open_size(case.between(0, 3), 40), 6
    tensors = [case.data(shape), case.data(shape)]
    constant = case.constant(case.values([6], "float32"))
    for _ in range(25):
        a, b = case.pick(*tensors[-6:]), case.pick(*tensors, constant)
        if case.pick(0, 0, 1):
            flat = case.add(layers.Reshape((a.info.size,)), a)
            tensors.append(case.add(layers.Reshape(shape), case.add(case.pick(ADD, MULTIPLY), flat, flat)))
        else:
            tensors.append(case.add(case.pick(ADD, MULTIPLY), a, b))
        tensors += [case.add(TANH, tensors[-1])] * case.pick(0, 1)
    graph = case.graph(tensors[-1], *(case.pick(*tensors) for _ in range(3)))
    session = Session(graph, backends=[case.pick("sums", "adder"), "products", "reference"])
    for feeds in case.runs():
        assert_all_match(session.run(feeds), definitions.run(graph, feeds))
