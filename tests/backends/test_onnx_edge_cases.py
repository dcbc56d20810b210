"""Small valid models of kinds that runtimes have got wrong. The answers follow from the operators' definitions."""

import numpy as np
import pytest

from cases import assert_all_match
from ferrule import Session
from onnx_models import model, node


def floats(values, *shape):
    return np.array(values, np.float32).reshape(shape)


def ones(*shape):
    return np.ones(shape, np.float32)


def case(nodes, inputs, expected, constants=None):
    return model(nodes, inputs, expected, constants).SerializeToString(), inputs, expected


BORDER = {"pads": np.array([0, 0, 1, 1, 0, 0, 1, 1])}

CASES = {
    "transpose_convolution_same_padding_keeps_size": case(
        [node("ConvTranspose", ["x", "w"], ["y"], auto_pad="SAME_UPPER")],
        {"x": ones(1, 1, 2, 2)},
        {"y": 4 * ones(1, 1, 2, 2)},
        {"w": ones(1, 1, 3, 3)},
    ),
    "transpose_convolution_groups_do_not_interleave": case(
        [node("ConvTranspose", ["x", "w"], ["y"], group=2)],
        {"x": floats([1, 10], 1, 2, 1, 1)},
        {"y": floats([1, 2, 30, 40], 1, 4, 1, 1)},
        {"w": floats([1, 2, 3, 4], 2, 2, 1, 1)},
    ),
    "transpose_convolution_dilated_in_one_dimension": case(
        [node("ConvTranspose", ["x", "w"], ["y"], strides=[2], dilations=[3])],
        {"x": floats([1, 2], 1, 1, 2)},
        {"y": floats([1, 0, 2, 10, 0, 20], 1, 1, 6)},
        {"w": floats([1, 10], 1, 1, 2)},
    ),
    "average_pool_counts_padding_but_not_ceil_overhang": case(
        [
            node(
                "AveragePool",
                ["x"],
                ["y"],
                kernel_shape=[3],
                strides=[2],
                pads=[1, 1],
                ceil_mode=1,
                count_include_pad=1,
            )
        ],
        {"x": floats([3, 6, 9, 12], 1, 1, 4)},
        {"y": floats([3, 9, 6], 1, 1, 3)},
    ),
    "zero_pad_is_not_max_pool_padding": case(
        [node("Pad", ["x", "pads"], ["t"]), node("MaxPool", ["t"], ["y"], kernel_shape=[3, 3])],
        {"x": -ones(1, 1, 2, 2)},
        {"y": 0 * ones(1, 1, 2, 2)},
        BORDER,
    ),
    "depth_to_space_crd_order": case(
        [node("DepthToSpace", ["x"], ["y"], blocksize=2, mode="CRD")],
        {"x": floats(range(8), 1, 8, 1, 1)},
        {"y": floats(range(8), 1, 2, 2, 2)},
    ),
    "half_precision_mean_does_not_overflow": case(
        [node("GlobalAveragePool", ["x"], ["y"])],
        {"x": np.full((1, 4, 112, 112), 10, np.float16)},
        {"y": np.full((1, 4, 1, 1), 10, np.float16)},
    ),
    "matrix_product_over_an_empty_axis_is_zero": case(
        [node("MatMul", ["x", "w"], ["y"])],
        {"x": ones(2, 0), "w": ones(0, 3)},
        {"y": 0 * ones(2, 3)},
    ),
    "fortran_order_input_is_read_by_its_strides": case(
        [node("Mul", ["x", "k"], ["y"])],
        {"x": np.asfortranarray(floats(range(6), 2, 3))},
        {"y": floats([0, 10, 200, 3, 40, 500], 2, 3)},
        {"k": floats([1, 10, 100], 3)},
    ),
    "tensor_inside_a_fusion_is_also_an_output": case(
        [node("Conv", ["x", "w"], ["raw"]), node("Relu", ["raw"], ["y"])],
        {"x": floats([-1, 2], 1, 1, 1, 2)},
        {"raw": floats([-3, 6], 1, 1, 1, 2), "y": floats([0, 6], 1, 1, 1, 2)},
        {"w": floats([3], 1, 1, 1, 1)},
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_edge_case(backend, name):
    data, inputs, expected = CASES[name]
    assert_all_match(Session(data, backends=[backend]).run(inputs), expected, tolerance=1e-5)
