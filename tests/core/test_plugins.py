"""Finding plugins, choosing among them, and reporting their faults."""

import pytest

import ferrule
from cases import Case
from core import fake_plugins
from ferrule import BackendError, InputError, Session, UnsupportedError, layers

BROKEN = {
    "nowhere": "failed to load: AttributeError",
    "absent": "plug the card in",
    "future": "plugin API 99",
    "renamed": "calls itself 'other'",
    "incomplete": "does not implement ferrule_layer_support",
    "misspelt": "unknown hook 'ferrule_link_step'",
}


def doubling(size=3):
    case = Case()
    x = case.data([size])
    return case.graph(case.add(layers.Addition(), x, x, name="double"))


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_plugin_is_described_and_stops_no_other(installed, name):
    installed(name, "eager")
    described = {info.name: info for info in ferrule.backends()}
    assert not described[name].available
    assert BROKEN[name] in described[name].detail
    assert described["reference"].available
    assert Session(doubling()).placement[0].backend == "eager"
    with pytest.raises(BackendError, match=f"'{name}' is not available: .*{BROKEN[name]}"):
        Session(doubling(), backends=[name, "reference"])


@pytest.mark.parametrize(
    ("name", "message"),
    [("referense", "Did you mean 'reference'"), ("tpu", "installed backends: .*reference.*Install")],
)
def test_a_missing_backend(name, message):
    with pytest.raises(BackendError, match=f"no backend named '{name}'.*{message}"):
        Session(doubling(), backends=[name])


@pytest.mark.parametrize("backends", ["reference", [], [None], 3, {"reference"}], ids=repr)
def test_backends_must_be_a_list_of_names(backends):
    with pytest.raises(InputError, match="a list of one or more names"):
        Session(doubling(), backends=backends)


@pytest.mark.parametrize(("size", "chosen"), [(3, "eager"), (10_000, "heavy")])
def test_the_default_follows_priority_and_the_amount_of_work(installed, size, chosen):
    installed("adder", "eager", "heavy")
    assert Session(doubling(size)).placement[0].backend == chosen


def test_a_backend_without_priority_is_used_only_when_named(installed):
    installed("adder")
    [default] = Session(doubling()).placement
    assert "adder" not in {default.backend, *default.refusals}
    assert Session(doubling(), backends=["adder"]).run({"x0": [1, 2, 3]})["y0"].tolist() == [2, 4, 6]


def test_work_is_estimated_even_if_typical_sizes_do_not_suit_the_model(installed):
    installed("heavy", "eager")
    case = Case()
    x = case.data(["n", "wide"])
    rows = x.shape[1] // 512
    y = case.add(layers.Reshape((rows, x.info.size // rows)), x)
    assert Session(case.graph(case.add(layers.Addition(), y, y))).placement[-1].backend == "eager"


def test_listed_backends_never_fall_back(installed):
    installed("adder", "products")
    case = Case()
    y = case.add(layers.Softmax(0), case.add(layers.Activation("relu"), case.data([3]), name="first"), name="second")
    with pytest.raises(UnsupportedError) as caught:
        Session(case.graph(y), backends=["adder", "products"])
    assert str(caught.value).splitlines()[1:] == [
        "  layer 'first' (Activation): adder: adder only adds; products: not Multiplication",
        "  layer 'second' (Softmax): adder: adder only adds; products: not Multiplication",
    ]


@pytest.mark.parametrize(
    ("phase", "message"),
    [
        ("start", "'faulty' could not start"),
        ("support", "'faulty' could not examine layer 'double'"),
        ("rewrite", "'faulty' could not rewrite"),
        ("prepare", "'faulty' could not prepare layer 'double'"),
        ("allocate", r"Could not allocate \d+ bytes"),
        ("run", r"Running layer 'double' \(Addition\) on 'faulty' failed"),
    ],
)
def test_a_plugins_exception_says_what_was_being_done(installed, monkeypatch, phase, message):
    installed("faulty")
    monkeypatch.setattr(fake_plugins.faulty, "phase", phase)
    with pytest.raises(BackendError, match=f"{message}.*RuntimeError: out of order") as caught:
        Session(doubling(), backends=["faulty"]).run({"x0": [1, 2, 3]})
    assert isinstance(caught.value.__cause__, RuntimeError)


def test_a_session_works_again_after_a_failed_run(installed, monkeypatch):
    installed("faulty")
    session = Session(doubling(), backends=["faulty"])
    with monkeypatch.context() as patch, pytest.raises(BackendError):
        patch.setattr(fake_plugins.faulty, "phase", "run")
        session.run({"x0": [7, 7, 7]})
    assert session.run({"x0": [1, 2, 3]})["y0"].tolist() == [2, 4, 6]
