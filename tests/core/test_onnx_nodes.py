"""onnx's own node tests: each passes or is refused with a FerruleError, and none gets a wrong answer."""

import re
import warnings

import numpy as np
import onnx
import pytest
from onnx.backend.test.loader import load_model_tests
from onnx.backend.test.runner import Runner

from ferrule import FerruleError, onnx_backend

EXCUSED = [
    "bernoulli|training_dropout",  # They expect particular random numbers.
    "logsoftmax_small_log_probability.*expanded",  # More digits than their own float32 steps keep.
    "3d_dilations_large.*pad_is_1.*is_True",  # A mean that counts the overhang of a ceiling.
    "attention_4d_causal_fp16",  # The rounding errors of sums in float16.
]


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
    try:
        Runner.assert_similar_outputs(list(map(np.asarray, expected)), outputs, case.rtol, case.atol)
    except AssertionError as error:
        error.add_note(case.name)
        raise
    return True


@pytest.fixture(scope="module")
def node_cases():
    with warnings.catch_warnings(action="ignore"):
        return [case for case in load_model_tests(kind="node") if not re.search("|".join(EXCUSED), case.name)]


@pytest.mark.parametrize(
    ("variant", "floor"), [(as_published, 2030), (with_constant_parameters, 2040), (with_open_sizes, 2020)]
)
def test_node_cases(node_cases, variant, floor):
    assert sum(passes(case, variant) for case in node_cases) >= floor
