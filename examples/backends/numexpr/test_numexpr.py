import pytest

from ferrule import Session, layers
from ferrule.testing import Case, Conformance, assert_all_match


class TestConformance(Conformance):
    backend = "numexpr"


def checked_session(case, *outputs):
    graph, feeds = case.graph(*outputs), case.feeds()
    session = Session(graph, backends=["numexpr"])
    assert_all_match(session.run(feeds), Session(graph, backends=["reference"]).run(feeds))
    return session


def test_a_chain_becomes_one_workload():
    case = Case()
    a, b = case.data((3, 37)), case.data((37,))
    y = case.add(layers.Activation("tanh"), case.add(layers.Subtraction(), a, b))
    session = checked_session(case, case.add(layers.Division(), b, y))
    assert len(session.placement) == 3
    assert [event.kernel for event in session.profile(case.feeds(), runs=1).events] == ["x0 / (tanh((x1 - x2)))"]


def test_a_tensor_with_two_readers_is_computed_once():
    case = Case()
    shared = case.add(layers.Activation("exp"), case.data((5,)))
    assert len(checked_session(case, shared, case.add(layers.Activation("sin"), shared)).workloads) == 2


@pytest.mark.parametrize("link", [layers.Addition(), layers.Activation("swish")], ids=["many operands", "repeats"])
def test_a_long_chain_is_cut(link):
    case = Case()
    y = case.data((7,))
    for _ in range(100):
        y = case.add(link, y, *[case.data((7,))] * (link.arity[0] - 1))
    assert 1 < len(checked_session(case, y).workloads) < 50
