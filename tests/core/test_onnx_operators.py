"""Operators that take many layers agree with onnxruntime on what onnx's node tests leave out."""

import itertools

import numpy as np
import pytest
from onnx import helper

from core.onnx_oracle import check
from ferrule import Session
from onnx_models import model, node

RNG = np.random.default_rng(0)
MICROSOFT = {"domain": "com.microsoft"}


def real(*shape):
    return RNG.normal(size=shape).astype(np.float32)


def whole(dtype, *shape, low=0, high=100):
    return RNG.integers(low, high, shape).astype(dtype)


def compare(op_type, inputs, outputs=("y",), fed=1, open_axes=(), opset=20, tolerance=1e-4, steps=0, **attributes):
    """The first `fed` inputs are fed and the others stored. The first has `open_axes`. Gives the layers' kinds."""
    names = ["" if value is None else f"x{index}" for index, value in enumerate(inputs)]
    pairs = [(name, np.asarray(value)) for name, value in zip(names, inputs, strict=True) if name]
    feeds, constants = dict(pairs[:fed]), dict(pairs[fed:])
    shape = [None if axis in open_axes else size for axis, size in enumerate(inputs[0].shape)]
    made = model(
        [node(op_type, names, outputs, **attributes)], feeds, filter(None, outputs), constants, opset, {"x0": shape}
    )
    made.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    return check(made, feeds, tolerance=tolerance, steps=steps)


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize(("steps", "open_axes", "ragged"), [(2, (), True), (7, (), False), (7, (0, 1), True)])
@pytest.mark.parametrize(
    ("op_type", "gates", "attributes"),
    [
        ("RNN", 1, {}),
        ("GRU", 3, {}),
        ("GRU", 3, {"linear_before_reset": 1, "clip": 0.7}),
        ("LSTM", 4, {}),
        ("LSTM", 4, {"input_forget": 1, "clip": 0.7}),
    ],
)
def test_recurrent(op_type, gates, attributes, steps, open_axes, ragged, direction):
    ways = 1 + (direction == "bidirectional")
    inputs = [real(steps, 3, 5), real(ways, gates * 4, 5), real(ways, gates * 4, 4) / 2, real(ways, gates * 8)]
    inputs += [np.int32([steps, 1, 2]) if ragged else None, real(ways, 3, 4)]
    inputs += [real(ways, 3, 4), real(ways, 12)] if op_type == "LSTM" else []
    outputs = "yhc"[: 2 + (op_type == "LSTM")]
    kinds = compare(
        op_type, inputs, list(outputs), open_axes=open_axes, direction=direction, hidden_size=4, **attributes
    )
    assert ("Loop" in kinds) == (steps == 7)


def test_recurrent_activations():
    functions = {
        "activations": ["HardSigmoid", "Softsign", "ScaledTanh"],
        "activation_alpha": [0.3, 2.0],
        "activation_beta": [0.4, 0.5],
    }
    compare("LSTM", [real(3, 2, 5), real(1, 16, 5), real(1, 16, 4)], hidden_size=4, **functions)


@pytest.mark.parametrize("open_axes", [(), (0, 2, 3, 4)])
@pytest.mark.parametrize("window", [{"pads": [1, 0, 1, 0, 1, 1], "dilations": [2, 1, 1]}, {"auto_pad": "SAME_LOWER"}])
def test_volumes(window, open_axes):
    x, window = real(2, 4, 7, 6, 5), window | {"strides": [2, 1, 2], "kernel_shape": [3, 2, 2], "open_axes": open_axes}
    assert "Convolution2d" in compare("Conv", [x, real(6, 2, 3, 2, 2), real(6)], group=2, **window)
    compare("ConvTranspose", [x, real(4, 3, 3, 2, 2), real(6)], group=2, output_padding=[1, 0, 0], **window)
    compare("AveragePool", [x], count_include_pad=1, **window)
    compare("LpPool", [x], p=3, **window)
    for order in (0, 1):
        compare("MaxPool", [x.round()], ["y", "indices"], storage_order=order, **window)


COORDINATES = [
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
    "tf_crop_and_resize",
]


@pytest.mark.parametrize("coordinates", COORDINATES)
@pytest.mark.parametrize("mode", [{"mode": "nearest"}, {"mode": "linear"}, {"mode": "cubic", "exclude_outside": 1}])
@pytest.mark.parametrize("fed", [1, 3])
def test_resize(coordinates, mode, fed):
    inputs = [real(1, 2, 6, 9), np.float32([0, 0, 0.13, -0.21, 1, 1, 0.87, 1.1]), np.float32([1, 1, 2.3, 0.57])]
    compare(
        "Resize",
        inputs,
        fed=fed,
        open_axes=(2, 3),
        coordinate_transformation_mode=coordinates,
        extrapolation_value=5.0,
        **mode,
    )


@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_antialiasing(mode):
    compare(
        "Resize", [real(1, 2, 17, 9), None, None, np.int64([1, 2, 5, 12])], open_axes=(2, 3), mode=mode, antialias=1
    )


@pytest.mark.parametrize(
    ("mode", "padding", "aligned"),
    list(itertools.product(["nearest", "linear"], ["zeros", "border", "reflection"], [0, 1])),
)
def test_grid_sample(mode, padding, aligned):
    compare(
        "GridSample",
        [real(2, 3, 4, 5), real(2, 6, 7, 2) * 2],
        fed=2,
        mode=mode,
        padding_mode=padding,
        align_corners=aligned,
    )


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhqd,bhkd->bhqk", [(2, 3, 4, 5), (2, 3, 6, 5)]),
        ("...ij,...jk", [(2, 1, 3, 4), (1, 5, 4, 2)]),
        ("ij,jk,kl->li", [(2, 3), (3, 4), (4, 5)]),
        ("iji,k->kj", [(3, 2, 3), (4,)]),
        ("ba", [(2, 3)]),
    ],
)
def test_einsum(equation, shapes):
    compare("Einsum", [real(*shape) for shape in shapes], fed=3, equation=equation)


def test_axes_that_only_a_run_can_tell():
    x, axes = real(2, 1, 4, 1), np.int64([-1, 1])
    for op_type in ("ReduceMax", "ReduceLogSumExp"):
        compare(op_type, [x, np.int64([2, -4])], fed=2, keepdims=0)
    compare("Squeeze", [x, axes], fed=2)
    compare("Unsqueeze", [x, axes], fed=2)
    compare("Slice", [x, np.int64([-1]), np.int64([0]), np.int64([2]), np.int64([-2])], fed=5)


@pytest.mark.parametrize("op_type", ["MatMulInteger", "ConvInteger"])
def test_integer_sums_are_exact_beyond_float32(op_type):
    shapes = [(3, 3001), (3001, 4)] if op_type == "MatMulInteger" else [(1, 3001, 2, 2), (4, 3001, 1, 1)]
    compare(op_type, [*(whole(np.uint8, *shape, low=200, high=256) for shape in shapes), np.uint8(3), np.uint8(1)])


def test_a_dynamically_quantised_product_runs_as_a_weighted_layer():
    inputs = [real(2, 5, 16), whole(np.int8, 16, 4, low=-60, high=60), np.float32([0.1, 0.2, 0.3, 0.4]), None, real(4)]
    kinds = compare("DynamicQuantizeMatMul", inputs, **MICROSOFT)
    assert "FullyConnected" in kinds and "BatchMatMul" not in kinds


MASKS = [None, np.int32([5, 2]), np.int32([[1, 1, 1, 1, 1], [1, 1, 0, 0, 0]]), np.tril(np.ones((2, 5, 5), np.int32))]


@pytest.mark.parametrize("mask", MASKS)
def test_attention(mask):
    x, options = real(2, 5, 8), {"num_heads": 2, "open_axes": (0, 1), **MICROSOFT}
    compare("Attention", [x, real(8, 24), real(24), mask], unidirectional=1, **options)
    compare(
        "Attention", [x, real(8, 20), real(20), mask, None, real(2, 2, 5, 5)], qkv_hidden_sizes=[8, 8, 4], **options
    )
    compare("MultiHeadAttention", [x, real(2, 5, 8), real(2, 5, 8), real(24), mask], scale=0.3, **options)
    stored = [whole(np.uint8, 2, 5, 8), whole(np.int8, 8, 24, low=-50, high=50), real(24)]
    compare("QAttention", [*stored, np.float32(0.02), np.float32(0.01), mask, np.uint8(50)], **options)


def test_fused_operators():
    x, row = real(2, 5, 8), real(8)
    for op_type, others in (("Gelu", []), ("BiasGelu", [row]), ("FastGelu", [row]), ("QuickGelu", [])):
        compare(op_type, [x, *others], **MICROSOFT)
    compare("FusedMatMul", [x, real(5, 3, 8)], alpha=0.5, transB=1, transBatchA=1, **MICROSOFT)
    compare("SimplifiedLayerNormalization", [x, row])
    compare("SkipLayerNormalization", [x, real(2, 5, 8), row, real(8), real(8)], ["y", "", "", "sum"], **MICROSOFT)
    compare("SkipSimplifiedLayerNormalization", [x, real(2, 5, 8), row, real(8)], ["y", "", "", "sum"], **MICROSOFT)
    tokens = [whole(np.int32, 2, 5, high=9), whole(np.int32, 2, 5, high=2)]
    inputs = [*tokens, real(9, 8), real(7, 8), real(2, 8), row, real(8), MASKS[2]]
    compare("EmbedLayerNormalization", inputs, ["y", "lengths"], fed=2, **MICROSOFT)


def test_quantised_operators():
    def stored(*shape):
        return [whole(np.uint8, *shape), np.float32(0.03), np.uint8(40)]

    result, options = [np.float32(0.05), np.uint8(100)], {"steps": 1, **MICROSOFT}
    for op_type in ("QLinearAdd", "QLinearMul"):
        compare(op_type, [*stored(3, 4), *stored(4), *result], **options)
    compare("QLinearGlobalAveragePool", [*stored(1, 3, 4, 5), *result], channels_last=1, **options)
    compare("QGemm", [*stored(3, 4), *stored(5, 4), whole(np.int32, 5) * 9, *result], transB=1, alpha=0.5, **options)
    compare(
        "MatMulIntegerToFloat", [*itertools.chain(*zip(stored(3, 4), stored(4, 5), strict=True)), real(5)], **MICROSOFT
    )


def test_a_steady_frame_has_a_phase():
    constants = {"hop": np.int64(5), "window": np.hanning(21)[:20].astype(np.float32)}
    x = np.random.default_rng(0).random((200, 1, 1), np.float32).repeat(20, 1)
    stft = model([node("STFT", ["x", "hop", "window"], ["y"])], {"x": x}, constants=constants)
    assert Session(stft.SerializeToString(), ["reference"]).run({"x": x})["y"][..., 0].all()


@pytest.mark.parametrize("channels", [(), (12,)])
def test_a_dynamically_quantised_lstm(channels):
    """onnxruntime also rounds the data to bytes."""
    stored = [whole(np.uint8, 2, size, 12, low=68, high=188) for size in (5, 3)]
    scales = [0.005 + 0.002 * np.abs(real(2, *channels)), np.full((2, *channels), 128, np.uint8)] * 2
    constants = dict(zip("wrbstuv", [*stored, real(2, 24), *scales], strict=True))
    names, x = ["x", "w", "r", "b", "", "", "", "", *"stuv"], real(6, 2, 5)
    lstm = node("DynamicQuantizeLSTM", names, ["y"], domain="com.microsoft", hidden_size=3, direction="bidirectional")
    proto = model([lstm], {"x": x}, constants=constants)
    proto.opset_import.add(domain="com.microsoft", version=1)
    check(proto, {"x": x}, tolerance=0.03)
