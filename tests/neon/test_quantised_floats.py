"""Layers that take bytes and give floats run on the integer tiles: dynamic quantisation, and unquantised results."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from cases import Case, assert_all_match
from ferrule import Quantisation, Session, layers
from ferrule_neon.machine import kernel_sets

DYNAMIC = "find_extremes choose_grid quantise_to_grid integer_convolution"


def kernels_used(model, *runs):
    reference, used = Session(model, backends=["reference"]), set()
    for name in kernel_sets():
        session = Session(model, backends=["neon"], threads=3, options={"neon": {"instruction_set": name}})
        for feeds in runs:
            assert_all_match(session.run(feeds), reference.run(feeds))
        used.add(" ".join(event.kernel for event in session.profile(runs[0], runs=1).events))
    [kernels] = used
    return kernels


def onnx_model(nodes, shape, **constants):
    """Each node is "Operator inputs > outputs", or that and its attributes. They lead from x to y."""
    made = []
    for text, attributes in ((node, {}) if isinstance(node, str) else node for node in nodes):
        (operator, *inputs), outputs = (side.split() for side in text.split(">"))
        made.append(helper.make_node(operator, inputs, outputs, **attributes))
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, s) for name, s in (("x", shape), ("y", None)))
    graph = helper.make_graph(made, "g", [x], [y], [numpy_helper.from_array(v, k) for k, v in constants.items()])
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets).SerializeToString()


def weights(case, shape, filters, dtype, per_channel):
    count = [filters] if per_channel else []
    scales = np.asarray(np.abs(case.values(count, "float32")) / 100 + 1e-3, np.float32)
    zeros = case.values(count, dtype) if dtype == "uint8" else np.zeros(count, dtype)
    return {"w": case.values(shape, dtype), "ws": scales, "wz": zeros, "b": case.values([filters], "float32")}


def scaled(*rest):
    cast = ("Cast sums > real", {"to": TensorProto.FLOAT})
    return ["DynamicQuantizeLinear x > q s z", *rest, cast, "Mul s ws > m", "Mul real m > p", "Add b p > a"]


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
@pytest.mark.parametrize("per_channel", [False, True])
def test_a_dynamically_quantised_product_with_its_bias_residual_and_activation(dtype, per_channel):
    case = Case(dtype, per_channel)
    nodes = [*scaled("MatMulInteger q w z wz > sums"), "Add a x > r", "Tanh r > y"]
    model = onnx_model(nodes, [2, "rows", 83], **weights(case, [83, 83], 83, dtype, per_channel))
    x = case.values([2, 61, 83], "float32")
    inputs = [x, x[:, :1], np.abs(x), -np.abs(x), x * 0, np.where(x > 3, np.float32("nan"), x)]
    assert kernels_used(model, *({"x": np.ascontiguousarray(x)} for x in inputs)) == DYNAMIC


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_a_dynamically_quantised_convolution_pads_with_the_zero_point(dtype):
    case = Case(dtype)
    constants = weights(case, [21, 5, 3, 3], 21, dtype, False)
    constants["b"] = constants["b"].reshape(1, 21, 1, 1)
    nodes = [*scaled(("ConvInteger q w z wz > sums", {"pads": [1, 1, 1, 1]})), "Relu a > y"]
    kernels = kernels_used(onnx_model(nodes, [1, 5, 9, 8], **constants), {"x": case.values([1, 5, 9, 8], "float32")})
    assert kernels.replace("copy", "").split() == DYNAMIC.split()


@pytest.mark.parametrize("per_channel", [False, True])
def test_onnxruntimes_fused_operator(per_channel):
    case = Case(per_channel)
    nodes = [("DynamicQuantizeMatMul x w ws wz b > y", {"domain": "com.microsoft"})]
    model = onnx_model(nodes, [7, 130], **weights(case, [130, 19], 19, "int8", per_channel))
    assert kernels_used(model, {"x": case.values([7, 130], "float32")}) == DYNAMIC


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
@pytest.mark.parametrize("whole", [False, True])
def test_dequantised_data_meets_weights_that_are_bytes_or_not(dtype, whole):
    case = Case(dtype)
    x = case.add(layers.Dequantize(), case.data([1, 6, 7, 20], dtype))
    stored = case.constant(case.values([35, 3, 3, 20], dtype), Quantisation(np.geomspace(1e-4, 1e-2, 35), 9, axis=0))
    filters = case.add(layers.Dequantize(), stored) if whole else case.constant(case.values([35, 3, 3, 20], "float32"))
    y = case.add(layers.Convolution2d(layout="NHWC", pads=((1, 0), (2, 1)), strides=(2, 1)), x, filters)
    assert kernels_used(case.graph(y), case.feeds()) == ("integer_convolution" if whole else "convert convolution")
