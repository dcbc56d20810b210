"""Small valid models of kinds that runtimes have got wrong. The answers follow from the operators' definitions."""

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

from cases import Case, assert_all_match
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
    "uint8_times_int8_does_not_saturate_in_16_bits": case(
        [node("MatMulInteger", ["x", "w"], ["y"])],
        {"x": np.full((4, 64), 255, np.uint8)},
        {"y": np.full((4, 16), 64 * 255 * 127, np.int32)},
        {"w": np.full((64, 16), 127, np.int8)},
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


def check_kind(backend, nodes, inputs, constants=None, outputs=("y",), expected=None):
    """Against two oracles: the reference backend, and `expected` or else onnx's own evaluator."""
    proto = model(nodes, inputs, outputs, constants)
    expected = expected or dict(zip(outputs, ReferenceEvaluator(proto).run(None, inputs), strict=True))
    helped = backend == "cl" and nodes[0].op_type == "ConvInteger"  # That needs float64.
    lists = [backend, "reference"] if helped else [backend], ["reference"]
    got, second = (Session(proto.SerializeToString(), backends=names).run(inputs) for names in lists)
    assert_all_match(got, expected)
    assert_all_match(got, second)


@pytest.mark.parametrize("seed", range(6))
def test_transpose_convolutions(backend, seed):
    """Each input pixel adds its taps, group by group, and SAME padding crops that to the input times the stride."""
    random = Case(seed)
    groups, stride, dilation, taps = (random.between(*ends) for ends in [(1, 3), (1, 3), (1, 3), (3, 4)])
    x, w = random.values((1, 2 * groups, 5), "float32"), random.values((2 * groups, 3, taps), "float32")
    full = np.zeros((1, 3 * groups, 4 * stride + (taps - 1) * dilation + 1), np.float32)
    for channel, pixel, tap in np.ndindex(2 * groups, 5, taps):
        first = channel // 2 * 3
        full[0, first : first + 3, pixel * stride + tap * dilation] += x[0, channel, pixel] * w[channel, :, tap]
    spare, mode = full.shape[2] - 5 * stride, random.pick("SAME_UPPER", "SAME_LOWER")
    start = spare // 2 if mode == "SAME_UPPER" else spare - spare // 2
    layer = node(
        "ConvTranspose", ["x", "w"], ["y"], group=groups, strides=[stride], dilations=[dilation], auto_pad=mode
    )
    check_kind(backend, [layer], {"x": x}, {"w": w}, expected={"y": full[..., start : start + 5 * stride]})


@pytest.mark.parametrize("count_padding", [0, 1])
@pytest.mark.parametrize(("size", "taps", "stride"), [(4, 3, 2), (6, 4, 3), (8, 3, 2)])
def test_means_that_overhang(backend, size, taps, stride, count_padding):
    x = Case(size).values((1, 1, size), "float32")
    line = np.pad(x[0, 0], 1, constant_values=0 if count_padding else np.nan)
    means = [np.nanmean(line[start : start + taps]) for start in range(0, line.size - taps + stride, stride)]
    window = {"kernel_shape": [taps], "strides": [stride], "pads": [1, 1], "ceil_mode": 1}
    layer = node("AveragePool", ["x"], ["y"], count_include_pad=count_padding, **window)
    check_kind(backend, [layer], {"x": x}, expected={"y": floats(means, 1, 1, -1)})


@pytest.mark.parametrize("fill", [0, -0.5])
@pytest.mark.parametrize("operator", ["MaxPool", "AveragePool", "Conv"])
def test_a_pad_before_a_window_keeps_its_value(backend, operator, fill):
    reader = node(operator, ["t", "w"][: 1 + (operator == "Conv")], ["y"], kernel_shape=[3, 3])
    constants = BORDER | {"fill": np.float32(fill), "w": ones(1, 2, 3, 3)}
    x = -1 - abs(Case().values((1, 2, 4, 5), "float32"))
    check_kind(backend, [node("Pad", ["x", "pads", "fill"], ["t"]), reader], {"x": x}, constants)


@pytest.mark.parametrize("block", [2, 3])
@pytest.mark.parametrize("mode", ["DCR", "CRD"])
def test_depth_to_space_orders(backend, mode, block):
    x = Case().values((2, 3 * block**2, 2, 5), "float32")
    check_kind(backend, [node("DepthToSpace", ["x"], ["y"], blocksize=block, mode=mode)], {"x": x})


@pytest.mark.parametrize("operator", ["MatMulInteger", "ConvInteger"])
@pytest.mark.parametrize("weight", [np.int8(-128), np.int8(127), np.uint8(255)], ids=repr)
@pytest.mark.parametrize("value", [np.uint8(255), np.int8(-128)], ids=repr)
def test_extreme_bytes_multiply_exactly(backend, operator, value, weight):
    """The sums are beyond both 16 bits and float32's whole numbers."""
    shapes = (
        [(3, 1031), (1031, 5), (3, 5)]
        if operator == "MatMulInteger"
        else [(1, 1031, 1, 3), (5, 1031, 1, 1), (1, 5, 1, 3)]
    )
    x, w, y = map(np.full, shapes, (value, weight, np.int32(1031 * int(value) * int(weight))))
    check_kind(backend, [node(operator, ["x", "w"], ["y"])], {"x": x}, {"w": w}, expected={"y": y})


@pytest.mark.parametrize(
    ("operator", "constants", "shape"),
    [
        ("ReduceMean", {}, (1, 1, 1, 1)),
        ("ReduceMean", {"axes": np.array([2])}, (1, 2, 1, 1)),
        ("GlobalAveragePool", {}, (1, 2, 1, 1)),
    ],
)
def test_half_precision_totals_are_wide(backend, operator, constants, shape):
    x, y = np.full((1, 2, 9000, 1), 10, np.float16), np.full(shape, 10, np.float16)
    check_kind(backend, [node(operator, ["x", *constants], ["y"])], {"x": x}, constants, expected={"y": y})


@pytest.mark.parametrize("dtype", ["float32", "float16", "int32"])
@pytest.mark.parametrize("shapes", [((2, 0), (0, 3)), ((4, 2, 0), (4, 0, 19))], ids=str)
def test_sums_over_nothing(backend, shapes, dtype):
    x, w = (np.ones(shape, dtype) for shape in shapes)
    nodes = [node("MatMul", ["x", "w"], ["y"]), node("ReduceSum", ["x", "axes"], ["total"])]
    check_kind(backend, nodes, {"x": x, "w": w}, {"axes": np.array([-1])}, ("y", "total"))


LAYOUTS = {
    "fortran": np.asfortranarray,
    "reversed": lambda x: x[::-1, ::-1],
    "every other": lambda x: x.repeat(2, 1)[:, ::2],
    "broadcast": lambda x: np.broadcast_to(x[0], x.shape),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_inputs_are_read_by_their_strides(backend, layout):
    x, k = Case().values((2, 5, 19), "float32")
    check_kind(backend, [node("Mul", ["x", "k"], ["y"])], {"x": LAYOUTS[layout](x)}, {"k": k})


@pytest.mark.parametrize("inner", ["raw", "scaled", "summed", "gate"])
def test_each_tensor_inside_a_fusion_can_be_an_output(backend, inner):
    nodes = [
        node("Conv", ["x", "w"], ["raw"]),
        node("Mul", ["raw", "k"], ["scaled"]),
        node("Add", ["scaled", "x"], ["summed"]),
        node("Sigmoid", ["summed"], ["gate"]),
        node("Mul", ["summed", "gate"], ["y"]),
    ]
    x, w, k = (Case().values(shape, "float32") for shape in [(1, 5, 3, 4), (5, 5, 1, 1), (5, 1, 1)])
    check_kind(backend, nodes, {"x": x}, {"w": w, "k": k}, (inner, "y"))
