"""Each pass leaves the expected layers, and results that agree with the definitions of the original ones."""

import numpy as np
import pytest

import definitions
from cases import DTYPES, LAYOUTS, Case, assert_all_match
from ferrule import ModelError, Quantisation, Session, layers
from ferrule.passes import channels_last, fuse_epilogues, lower, simplify, split_transposed, widen_half
from networks import SAME, random_network

ADD, MULTIPLY, RELU = layers.Addition(), layers.Multiplication(), layers.Activation("relu")


def kinds_after(rewriting, case, *outputs, **limits):
    """The kinds of layer that a pass leaves, once its results are checked."""
    graph = case.graph(*outputs)
    rewritten = rewriting(graph)
    session = Session(rewritten, backends=["reference"])
    for feeds in case.runs():
        assert_all_match(session.run(feeds), definitions.run(graph, feeds), **limits)
    return [layer.kind for layer in rewritten.layers]


def floats(case, *shape):
    return case.constant(case.values(shape, "float32"))


def number(case, value):
    return case.constant(np.float32(value))


@pytest.fixture
def case(request):
    return Case(request.node.name)


@pytest.fixture
def x(case):
    return case.data((case.open_size(1, 2), 4, case.open_size(4, 3), 4))


def convolved(case, x, **parameters):
    return case.convolve(x, 4, (3, 3), **{"pads": SAME, "activation": None} | parameters)


def test_constants_are_folded(case, x):
    constant = case.add(layers.Transpose((1, 0)), case.add(RELU, floats(case, 4, 1)))
    assert kinds_after(simplify, case, case.add(ADD, x, constant)) == ["Addition"]


def test_a_constant_is_not_expanded_to_a_huge_size(case):
    graph = case.graph(case.add(layers.Broadcast((10**5, 10**5)), number(case, 1)))
    assert [layer.kind for layer in simplify(graph).layers] == ["Broadcast"]


@pytest.mark.parametrize("symbolic", [False, True])
def test_a_fault_in_constants_is_a_model_error(case, x, symbolic):
    table = case.add(layers.WriteSizes(x.shape, (4,))) if symbolic else floats(case, 4)
    with pytest.raises(ModelError, match=r"layer 'pick' \(Gather\): index 9"):
        simplify(case.graph(case.add(layers.Gather(0), table, case.constant([9]), name="pick")))


def test_identities_are_removed(case, x):
    y = x
    for descriptor in [
        layers.Transpose((0, 2, 3, 1)),
        layers.Transpose((0, 3, 1, 2)),
        layers.Reshape((x.info.size,)),
        layers.Reshape(x.shape),
        layers.Cast(np.float32),
        layers.Broadcast((4,)),
        layers.Concat(1),
        layers.Pad(((0, 0),) * 4, "edge"),
        layers.DepthToSpace(1),
        layers.Slice((0,) * 4, x.shape, (1,) * 4),
        layers.Resize(x.shape),
    ]:
        y = case.add(descriptor, y)
    assert kinds_after(simplify, case, y) == []


def test_what_only_keeps_the_shape_is_no_identity(case):
    x = case.data((3, 3))
    y = case.add(layers.Slice((2, 0), (3, 3), (-1, 1)), case.add(layers.Transpose((1, 0)), x))
    assert kinds_after(simplify, case, y) == ["Transpose", "Slice"]


@pytest.mark.parametrize(
    ("pads", "fill", "left"),
    [
        ([(0, 0), (0, 0), (1, 2), (0, 1)], 0, []),
        ([(0, 0), (0, 0), (1, 1), (1, 1)], 1, ["Pad"]),
        ([(1, 0), *[(0, 0)] * 3], 0, ["Pad"]),
    ],
)
def test_only_zeros_around_the_image_fold_into_a_convolution(case, x, pads, fill, left):
    y = convolved(case, case.add(layers.Pad(pads), x, number(case, fill)))
    assert kinds_after(simplify, case, y) == [*left, "Convolution2d"]


@pytest.mark.parametrize("kind", [layers.Convolution2d, layers.TransposeConvolution2d])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_arithmetic_on_channels_folds_into_weights(case, kind, layout):
    y = convolved(case, case.data((2, 4, 4, 4)), kind=kind, layout=layout, groups=2)
    shape = (4, 1, 1) if layout == "NCHW" else (4,)
    y = case.add(layers.Subtraction(), floats(case, *shape), case.add(MULTIPLY, floats(case, *shape), y))
    y = case.add(ADD, case.add(layers.Division(), y, number(case, 3)), floats(case, *shape))
    assert kinds_after(simplify, case, y) == [kind.__name__]


@pytest.mark.parametrize("reason", ["along the width", "after an activation", "also an output", "infinite", "enlarges"])
def test_arithmetic_that_cannot_fold_into_weights(case, x, reason):
    y = convolved(case, x, activation=RELU if reason == "after an activation" else None)
    special = {"along the width": floats(case, 4), "infinite": number(case, np.inf), "enlarges": floats(case, *[1] * 5)}
    product = case.add(MULTIPLY, y, special.get(reason, number(case, -2)))
    outputs = [product, y] if reason == "also an output" else [product]
    assert kinds_after(simplify, case, *outputs) == ["Convolution2d", "Multiplication"]


@pytest.mark.parametrize("gate", [layers.Activation("sigmoid"), layers.Activation("hard_sigmoid", 1 / 6, 0.5)], ids=str)
def test_swish_is_recognised(case, x, gate):
    assert kinds_after(simplify, case, case.add(MULTIPLY, case.add(gate, x), x)) == ["Activation"]


@pytest.mark.parametrize(("offset", "count"), [(3, 1), (2, 4)])
def test_hard_swish_is_recognised_by_its_constants(case, x, offset, count):
    gate = case.add(layers.Activation("clip", 0, 6), case.add(ADD, x, number(case, offset)))
    y = case.add(layers.Division(), case.add(MULTIPLY, x, gate), number(case, 6))
    assert len(kinds_after(simplify, case, y)) == count


@pytest.mark.parametrize("order", [(0, 1, 2), (0, 2, 1), (2, 1, 0)])
@pytest.mark.parametrize(
    ("scaling", "factor", "count"), [(layers.Division(), 2**0.5, 1), (MULTIPLY, 0.5**0.5, 1), (MULTIPLY, 2**0.5, 5)]
)
def test_gelu_is_recognised_by_its_constants(case, x, order, scaling, factor, count):
    erf = case.add(layers.Activation("erf"), case.add(scaling, x, number(case, factor)))
    a, b, c = ([x, number(case, 0.5), case.add(ADD, erf, number(case, 1))][index] for index in order)
    assert len(kinds_after(simplify, case, case.add(MULTIPLY, case.add(MULTIPLY, a, b), c))) == count


def real(case, tensor):
    return case.add(layers.Dequantize(), tensor)


def stored_weights(case, *shape):
    return real(case, case.constant(case.values(shape, "int8"), case.quantisation("int8", 1, shape[0])))


GROUPS = {
    "Convolution2d": lambda case, x: case.add(
        RELU, case.add(layers.Convolution2d(pads=SAME), x, stored_weights(case, 3, 4, 3, 3), floats(case, 3))
    ),
    "TransposeConvolution2d": lambda case, x: case.add(
        layers.TransposeConvolution2d(strides=(2, 2)), x, stored_weights(case, 3, 4, 2, 2)
    ),
    "FullyConnected": lambda case, x: case.add(layers.FullyConnected(), x, stored_weights(case, 3, 5)),
    "Pooling2d": lambda case, x: case.add(layers.Pooling2d("average", (2, 2)), x),
    "DepthToSpace": lambda case, x: case.add(layers.DepthToSpace(2), x),
    "Multiplication": lambda case, x: case.add(MULTIPLY, x, x),
}


def quantised_group(case, kind, dtype, output):
    x = case.variable((2, 4, 5, 5), dtype, Quantisation(2 / np.iinfo(dtype).max, 3))
    y = GROUPS[kind](case, real(case, x))
    return y, case.add(layers.Quantize(dtype, output or x.info.quantisation), y)


@pytest.mark.parametrize("kind", GROUPS)
@pytest.mark.parametrize("dtype", ["uint8", "int8", "int16"])
def test_dequantise_compute_quantise_becomes_one_layer(case, kind, dtype):
    _, y = quantised_group(case, kind, dtype, None if kind == "DepthToSpace" else Quantisation(0.03, 5))
    assert kinds_after(simplify, case, y, steps=1) == [kind]


def test_a_movement_between_different_scales_stays_in_floats(case):
    _, y = quantised_group(case, "DepthToSpace", "int8", Quantisation(0.03))
    assert kinds_after(simplify, case, y, steps=1) == ["Dequantize", "DepthToSpace", "Quantize"]


def test_weights_are_dequantised_once_if_the_float_result_is_needed(case):
    outputs = quantised_group(case, "TransposeConvolution2d", "int8", None)
    assert kinds_after(simplify, case, *outputs, steps=1) == ["Dequantize", "TransposeConvolution2d", "Quantize"]


def test_channels_last_transposes_only_at_the_ends(case, x):
    y = case.add(layers.Pooling2d("max", (2, 2)), case.add(RELU, convolved(case, x)))
    y = convolved(case, case.add(layers.Concat(1), y, case.add(MULTIPLY, y, floats(case, 4, 1, 1))))
    kinds = kinds_after(channels_last, case, y)
    assert [index for index, kind in enumerate(kinds) if kind == "Transpose"] == [0, len(kinds) - 1]


def test_an_epilogue_takes_residual_activation_and_scale(case, x):
    y = case.add(MULTIPLY, case.add(RELU, case.add(ADD, x, convolved(case, x))), number(case, 3))
    assert kinds_after(fuse_epilogues, case, case.add(ADD, y, number(case, 1))) == ["FusedConvolution2d"]


def test_a_factor_does_not_fold_under_an_epilogues_shift(case, x):
    y = case.add(MULTIPLY, case.add(ADD, convolved(case, x), number(case, 1)), floats(case, 4, 1, 1))
    assert kinds_after(fuse_epilogues, case, y) == ["FusedConvolution2d", "Multiplication"]


def test_half_precision_is_widened_once(case):
    y = case.add(RELU, convolved(case, case.data((1, 4, 3, 3), "float16")))
    assert kinds_after(widen_half, case, y) == ["Cast", "Convolution2d", "Activation", "Cast"]


@pytest.mark.parametrize(("kernel", "convolutions"), [(2, 1), (4, 1), (3, 4)])
def test_phases_of_one_size_share_a_convolution(case, kernel, convolutions):
    y = case.convolve(case.data((1, 3, 4, 5)), 2, (kernel,) * 2, layers.TransposeConvolution2d, "NHWC", strides=(2, 2))
    assert kinds_after(split_transposed, case, y) == ["Convolution2d"] * convolutions + ["Interleave"]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("seed", range(12))
def test_lowering_a_transposed_convolution(case, dtype, seed):
    layout, groups = case.pick(*LAYOUTS), case.pick(1, 1, 2)
    x = case.data(case.image(layout, 2 * groups, (5, 5), spread=1), dtype)
    window = {"strides": case.pair(1, 4), "dilations": case.pair(1, 3), "pads": (case.pair(-1, 2), case.pair(0, 2))}
    window |= case.pick({}, {"output_padding": case.pair(0, 2)}, {"output_shape": case.pair(1, 25)})
    y = case.convolve(
        x, 3 * groups, case.pair(1, 4), layers.TransposeConvolution2d, layout, groups, constant=seed > 1, **window
    )
    assert "TransposeConvolution2d" not in kinds_after(lower, case, y)


@pytest.mark.parametrize("dtype", DTYPES)
def test_lowering_a_fully_connected_layer(case, dtype):
    y = case.weighted(layers.FullyConnected, case.data((case.open_size(2, 3), 2, 7), dtype), (5, 7))
    assert "FullyConnected" not in kinds_after(lower, case, y)


@pytest.mark.parametrize("seed", range(30))
def test_lowering_a_random_network(case, seed):
    dtype, tolerance = ("float16", 2e-2) if seed % 5 == 0 else ("float32", None)
    outputs = random_network(case, case.pick(*LAYOUTS), dtype, blocks=4)
    kinds = kinds_after(lambda graph: lower(simplify(graph)), case, *outputs, tolerance=tolerance)
    assert {kind for kind in kinds if "Convolution" in kind} == {"FusedConvolution2d"}
