"""Plugins registered in-process, the environment's choice, options, and what plugins add besides backends."""

import json
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper

import ferrule
from core import fake_plugins
from core.fake_plugins import Adder
from core.test_plugins import doubling
from ferrule import BackendError, GraphBuilder, InputError, ModelError, Session, UnsupportedError, layers
from ferrule.plugin import ArrayWorkload, Option, Support, hookimpl, registry


@pytest.fixture
def register():
    names = []
    yield lambda plugin, name=None: names.append(ferrule.register(plugin, name).name)
    for name in names:
        ferrule.unregister(name)


def test_a_backend_is_registered_and_removed_without_packaging():
    ferrule.register(Adder("mine"))
    assert "mine" in [info.name for info in ferrule.backends()]
    session = Session(doubling(), backends=["mine"])
    ferrule.unregister("mine")
    assert session.run({"x0": [1, 2, 3]})["y0"].tolist() == [2, 4, 6]
    with pytest.raises(BackendError, match="no backend named 'mine'"):
        Session(doubling(), backends=["mine"])


class Unmarked(Adder):
    def ferrule_link_steps(self, steps):
        pass


class WrongArgument(Adder):
    @hookimpl
    def ferrule_link_steps(self, stops):
        pass


@pytest.mark.parametrize(
    ("plugin", "message"),
    [
        (Adder("reference"), "already a plugin named 'reference'"),
        (fake_plugins.misspelt, "Did you mean 'ferrule_link_steps'"),
        (fake_plugins.future, "Upgrade Ferrule"),
        (Adder("old", api_version=0), "Upgrade the plugin"),
        (Unmarked("unmarked"), "ferrule_link_steps is not marked as a hook. Put @"),
        (Adder("able", capabilities={"zerocopy"}), "unknown capability 'zerocopy'. Did you mean 'zero_copy'"),
        (WrongArgument("wrong"), "stops"),
    ],
)
def test_a_faulty_registration_gives_the_cause(plugin, message):
    with pytest.raises(BackendError, match=message):
        ferrule.register(plugin)


def test_a_repeated_name_is_listed_and_does_not_replace_the_first(installed):
    installed("reference")
    first, second = [info for info in ferrule.backends() if info.name == "reference"]
    assert (first.available, second.available) == (True, False)
    assert "'fakes' repeats the name of 'ferrule'. Uninstall" in second.detail
    assert Session(doubling(), backends=["reference"]).run({"x0": [1, 2, 3]})["y0"].tolist() == [2, 4, 6]


def test_naming_a_backend_loads_no_other(installed):
    installed("adder", "nowhere")
    registry._load.cache_clear()
    Session(doubling(), backends=["adder"])
    assert registry._load.cache_info().currsize == 1


@pytest.mark.parametrize(
    ("listed", "chosen"), [("adder,eager", "adder"), ("absent, reference", "reference"), ("", "eager")]
)
def test_the_environment_narrows_and_orders_the_default(installed, monkeypatch, listed, chosen):
    installed("adder", "eager", "absent")
    monkeypatch.setenv("FERRULE_BACKENDS", listed)
    assert Session(doubling()).placement[0].backend == chosen
    assert Session(doubling(), backends=["eager"]).placement[0].backend == "eager"


@pytest.mark.parametrize(("listed", "message"), [("ader", "Did you mean 'adder'"), ("absent", "plug the card in")])
def test_a_wrong_environment_is_named(installed, monkeypatch, listed, message):
    installed("adder", "absent")
    monkeypatch.setenv("FERRULE_BACKENDS", listed)
    with pytest.raises(BackendError, match=f"FERRULE_BACKENDS: .*{message}"):
        Session(doubling())


class Configurable(Adder):
    def __init__(self):
        options = Option("unroll", int, 4, "", (1, 4)), Option("folder", Path, None, ""), Option("gain", float, 1.0, "")
        super().__init__("tunable", options=options)

    @hookimpl
    def ferrule_create_context(self, options):
        self.values = options.values


def test_options_reach_the_backend_with_their_types(register):
    register(plugin := Configurable())
    Session(doubling(), backends=["tunable"], options={"tunable": {"folder": "cache", "gain": 2}})
    assert plugin.values == {"unroll": 4, "folder": Path("cache"), "gain": 2.0}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tunable": {"unrol": 1}}, "no option 'unrol'. Did you mean 'unroll'"),
        ({"tunable": {"unroll": 3}}, r"'unroll' of backend 'tunable' must be one of \[1, 4\], not 3"),
        ({"tunable": {"unroll": True}}, "must be int, not True"),
        ({"tunable": {"gain": "2"}}, "must be float"),
        ({"reference": {"gain": 2}}, "It has no options"),
        ({"unroll": 4}, "map each backend's name to a dict"),
    ],
)
def test_wrong_options(register, options, message):
    register(Configurable())
    with pytest.raises(InputError, match=message):
        Session(doubling(), backends=["tunable"], options=options)


class Overconfident(Adder):
    """Accepts all arithmetic, and can prepare only additions."""

    @hookimpl
    def ferrule_layer_support(self):
        return Support.yes()

    @hookimpl
    def ferrule_create_workload(self, layer):
        return ArrayWorkload({"Addition": np.add}[layer.kind])


def sum_then_product():
    builder = GraphBuilder()
    x = builder.input("x", [2])
    return builder.build({"y": builder.add(layers.Multiplication(), builder.add(layers.Addition(), x, x), x)})


def test_a_layer_that_fails_to_prepare_moves_on_alone(register):
    register(Overconfident("bold"))
    session = Session(sum_then_product(), backends=["bold", "reference"])
    assert [where.backend for where in session.placement] == ["bold", "reference"]
    assert "could not prepare" in session.placement[1].refusals["bold"]
    assert session.run({"x": [2, 3]})["y"].tolist() == [8, 18]
    with pytest.raises(BackendError, match=r"could not prepare .*KeyError: 'Multiplication'"):
        Session(sum_then_product(), backends=["bold"])


def test_layers_that_fail_only_together_all_move_on(register):
    class BadFusion(Adder):
        @hookimpl
        def ferrule_rewrite_subgraph(self, graph):
            assert len(graph.layers) == 1

    register(BadFusion("fuser"))
    builder = GraphBuilder()
    x = builder.input("x", [1])
    graph = builder.build({"y": builder.add(layers.Addition(), builder.add(layers.Addition(), x, x), x)})
    assert [where.backend for where in Session(graph, backends=["fuser", "reference"]).placement] == ["reference"] * 2


class Extension:
    @hookimpl
    def ferrule_operators(self):
        def scale(builder, name, x, *, by):
            return builder.add(layers.Multiplication(), x, builder.constant(np.float32(by)), name=name)

        return {"com.example.Scale": scale}

    @hookimpl
    def ferrule_read_model(self, data):
        return doubling(json.loads(data)["size"]) if data.startswith(b'{"size"') else None


def test_a_plugin_adds_an_operator_and_a_format(register):
    declared = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, [2])] for name in "xy"]
    graph = helper.make_graph([helper.make_node("Scale", ["x"], ["y"], domain="com.example", by=3.0)], "g", *declared)
    model = helper.make_model(graph).SerializeToString()
    with pytest.raises(UnsupportedError, match=r"com\.example\.Scale"):
        ferrule.load(model)
    register(Extension(), "extension")
    assert "extension" not in [info.name for info in ferrule.backends()]
    assert Session(model, backends=["reference"]).run({"x": [1, 2]})["y"].tolist() == [3, 6]
    assert Session(b'{"size": 2}', backends=["reference"]).run({"x0": [1, 2]})["y0"].tolist() == [2, 4]
    with pytest.raises(ModelError):
        ferrule.load(b"{}")
