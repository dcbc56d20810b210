import numpy as np
import pytest

import ferrule
from onnx_models import model, node

A, B = np.float32([5, 7]), np.float32([1, 2])
SUBTRACT = node("Sub", ["a", "b"], ["y"])
MODEL = model([SUBTRACT], {"a": A, "b": B})


@pytest.mark.parametrize("inputs", [[A, B], {"b": B, "a": A}], ids=["list", "dict"])
def test_outputs_come_by_position_and_by_name(backend, inputs):
    prepared = ferrule.onnx_backend.prepare(MODEL, backends=[backend])
    outputs = prepared.run(inputs)
    assert outputs[0].tolist() == outputs["y"].tolist() == [4, 5]
    assert prepared.session.placement[0].backend == backend


def test_run_node():
    assert ferrule.onnx_backend.run_node(SUBTRACT, [A, B])[0].tolist() == [4, 5]
    assert ferrule.onnx_backend.run_node(node("Mul", ["a", "a"], ["y"]), [A, A])[0].tolist() == [25, 49]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda interface: interface.run_model(MODEL, A), "1 arrays were given"),
        (lambda interface: interface.run_model(MODEL, None), "1 arrays were given"),
        (lambda interface: interface.run_node(SUBTRACT, [A]), "1 arrays were given"),
        (lambda interface: interface.prepare(MODEL, "CUDA"), "device must be 'CPU'"),
        (lambda interface: interface.prepare("model.onnx"), "must be an onnx.ModelProto"),
    ],
)
def test_mistakes(mistake, message):
    with pytest.raises(ferrule.InputError, match=message):
        mistake(ferrule.onnx_backend)
