"""onnx's own node tests: each passes or is refused with a FerruleError, and none gets a wrong answer."""

import warnings

import numpy as np
import onnx
import pytest
from onnx.backend.test.loader import load_model_tests

from ferrule import FerruleError, onnx_backend


def as_array(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def as_published(model, inputs):
    return inputs


def with_constant_parameters(model, inputs):
    """Real models store what these tests feed: axes, scales, weights."""
    for declared, value in list(zip(model.graph.input, inputs, strict=True))[1:]:
        if not isinstance(value, np.ndarray | np.generic):
            return inputs
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), declared.name))
    return inputs[:1]


def with_open_sizes(model, inputs):
    for declared in model.graph.input[:1]:
        for axis, dim in enumerate(declared.type.tensor_type.shape.dim):
            dim.dim_param = f"size{axis}"
    return with_constant_parameters(model, inputs)


def passes(case, variant):
    """False if the case is refused. A wrong answer raises."""
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    inputs, expected = (list(map(as_array, values)) for values in case.data_sets[0])
    inputs = variant(model, inputs)
    try:
        outputs = onnx_backend.run_model(model, inputs, backends=["reference"])
    except FerruleError:
        return False
    for got, wanted in zip(outputs, expected, strict=True):
        rounding = np.finfo(got.dtype).eps if got.dtype.kind == "f" else 0  # log(1 + tiny) comes out as 0.
        atol = max(case.atol, rounding)
        np.testing.assert_allclose(got, np.asarray(wanted), case.rtol, atol, strict=True, err_msg=case.name)
    return True


@pytest.fixture(scope="module")
def node_cases():
    with warnings.catch_warnings(action="ignore"):
        return load_model_tests(kind="node")


@pytest.mark.parametrize(
    ("variant", "floor"), [(as_published, 900), (with_constant_parameters, 1050), (with_open_sizes, 1045)]
)
def test_node_cases(node_cases, variant, floor):
    assert sum(passes(case, variant) for case in node_cases) >= floor
