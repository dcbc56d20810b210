"""Operators and formats from outside are used where Ferrule has none, and only there."""

import numpy as np
import pytest

from ferrule import GraphBuilder, ModelError, Session, layers
from ferrule.formats import Extensions, load
from onnx_models import model, node

X = {"x": np.array([1, -2], np.float32)}
SCALED = model([node("Scale", ["x"], ["y"], domain="vendor", factor=3.0)], X).SerializeToString()


def scale(builder, name, x, *, factor):
    return builder.add(layers.Multiplication(), x, builder.constant(np.float32(factor)), name=name)


def test_an_operator_gets_its_inputs_and_attributes():
    graph = load(SCALED, Extensions({"vendor.Scale": scale}))
    assert Session(graph, backends=["reference"]).run(X)["y"].tolist() == [3, -6]


@pytest.mark.parametrize("faulty", [lambda *inputs, factor: None, lambda *inputs, factor: 1 / 0])
def test_a_faulty_operator_is_named(faulty):
    with pytest.raises(ModelError, match=r"Node 'y'.*extension for 'vendor\.Scale'"):
        load(SCALED, Extensions({"vendor.Scale": faulty}))


def test_formats_are_tried_in_order():
    graph = GraphBuilder().build({})
    assert load(b"some other format", Extensions(formats=[lambda data: None, lambda data: graph])) is graph


def test_extensions_are_left_alone_until_something_is_missing():
    plain = model([node("Relu", ["x"], ["y"])], X).SerializeToString()
    assert len(load(plain, Extensions(operators=None, formats=None)).layers) == 1
