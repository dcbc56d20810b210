"""The integer kernels of every instruction set give the reference's bits, and the expected kernel runs."""

import os

import numpy as np
import pytest

from cases import CLAMPS, Case
from ferrule import Quantisation, Session, layers
from ferrule_neon.machine import instruction_set, kernel_sets

BYTES = ["uint8", "int8"]
# Under qemu, each emulated CPU runs its own best set.
SETS = [instruction_set()] if "QEMU_CPU" in os.environ else list(kernel_sets())


def kernels_used(case, *outputs):
    """Compares every instruction set, at one or three threads, with the reference."""
    graph, feeds, used = case.graph(*outputs), case.feeds(), set()
    wanted = Session(graph, backends=["reference"]).run(feeds)
    for name in SETS:
        session = Session(
            graph, backends=["neon"], threads=case.pick(1, 3), options={"neon": {"instruction_set": name}}
        )
        for key, got in session.run(feeds).items():
            np.testing.assert_array_equal(got, wanted[key], err_msg=name, strict=True)
        used.add(" ".join(event.kernel for event in session.profile(feeds, runs=1).events))
    [kernels] = used
    return kernels


def real(case, x):
    return case.add(layers.Dequantize(), x)


def stored(case, x, dtype, span=4.0):
    return case.add(layers.Quantize(dtype, case.quantisation(dtype, span)), x)


def convolve(case, x, filters, kernel, groups=1, symmetric=False, **parameters):
    """With symmetric int8 weights and a scale for each filter, or else uint8 weights with one zero point."""
    shape = (filters, *kernel, x.shape[3] // groups)
    step = np.prod(shape[1:]) ** -0.5 / 64
    if symmetric:
        scales = Quantisation([step * case.random.uniform(0.5, 1.5) for _ in range(filters)], axis=0)
    else:
        scales = Quantisation(step, case.pick(0, 111, 128, 140, 255))
    weights = case.constant(case.values(shape, "int8" if symmetric else "uint8"), scales)
    bias = case.constant(case.values([filters], "float64", 3000).astype(np.int32))
    parameters = {"quantisation": case.quantisation(x.dtype, 8), "activation": case.pick(None, *CLAMPS)} | parameters
    return case.add(layers.Convolution2d(layout="NHWC", groups=groups, **parameters), x, weights, bias)


def window(case):
    pads = (case.pair(0, 2), case.pair(0, 3))
    return {"strides": case.pair(1, 3), "dilations": case.pick((1, 1), (1, 1), case.pair(1, 3)), "pads": pads}


@pytest.mark.parametrize("dtype", [*BYTES, "int16", "uint16"])
@pytest.mark.parametrize("channels", [1, 3, 17, 37, 64])
def test_convolution(dtype, channels):
    case = Case(dtype, channels)
    symmetric = case.pick(False, True)
    x = case.data([case.pick(1, 2), case.between(9, 14), case.between(9, 30), channels], dtype)
    pointwise = convolve(case, x, case.pick(5, 16, 24, 48, 83, 160), (1, 1), symmetric=symmetric)
    windowed = convolve(case, x, case.pick(1, 8, 33, 64), case.pair(1, 3), symmetric=symmetric, **window(case))
    assert kernels_used(case, pointwise, windowed) == "integer_convolution integer_convolution"


@pytest.mark.parametrize("dtype", BYTES)
@pytest.mark.parametrize("channels", [2, 3, 8, 17, 37, 64, 96, 130])
def test_depthwise(dtype, channels):
    case = Case(dtype, channels)
    x = case.data([case.pick(1, 2), case.between(13, 37), case.between(22, 29), channels], dtype)
    usual = case.pick({}, {"strides": (2, 2)}, {"dilations": (2, 2)}) | {"pads": ((1, 2), (1, 1))}
    shapes = [((3, 3), usual), ((3, 3), window(case)), (case.pick((5, 5), (1, 2), (2, 8)), window(case))]
    ys = [convolve(case, x, channels, kernel, channels, dtype == "int8", **shape) for kernel, shape in shapes]
    assert kernels_used(case, *ys).split() == ["integer_depthwise"] * 3


@pytest.mark.parametrize("dtype", BYTES)
def test_groups_and_depth_multipliers(dtype):
    case = Case(dtype)
    x = case.data([1, 9, 11, 21], dtype)
    assert kernels_used(case, convolve(case, x, 57, (3, 2), 3, **window(case))) == "integer_convolution"
    assert kernels_used(case, convolve(case, x, 63, (3, 3), 21)) == "copy integer_depthwise"


@pytest.mark.parametrize("dtype", [*BYTES, "int16"])
@pytest.mark.parametrize(("rows", "depth", "filters"), [(1, 900, 70), (50, 300, 90), (1700, 5, 3)])
def test_products_with_a_zero_point_for_each_filter(dtype, rows, depth, filters):
    case = Case(dtype, rows)
    scales = case.quantisation("uint8", 4 * depth**-0.5, filters)
    weights = case.constant(case.values([filters, depth], "uint8"), scales)
    y = case.add(
        layers.FullyConnected(quantisation=case.quantisation(dtype, 64)), case.data([rows, depth], dtype), weights
    )
    assert kernels_used(case, y) == "integer_convolution"


@pytest.mark.parametrize(("dtype", "groups"), [("uint8", 1), ("int8", 2), ("int8", 22)])
@pytest.mark.parametrize(("bias", "scale"), [(99, 2e-3), (2**31 - 1, 1e-9), (2**31 - 1, 6e-3), (0, 1e7)])
def test_sums_and_their_multiples_may_pass_32_bits(dtype, groups, bias, scale):
    """The second filter is ordinary; dead, with a huge bias and a minute scale; alive with a huge bias; or steep."""
    case = Case(dtype, groups)
    x = case.variable([1, 9, 10, 22], dtype, Quantisation(1, 5))
    scales, biases = np.full(22, 2e-3), np.zeros(22, np.int32)
    scales[1], biases[1] = scale, bias
    weights = case.constant(case.values((22, 3, 3, 22 // groups), "int8"), Quantisation(scales, axis=0))
    step = bias * scale / 100.5 if scale == 6e-3 else 3  # The live filter's results then straddle a tie.
    layer = layers.Convolution2d(layout="NHWC", groups=groups, pads=((1, 1), (1, 1)), quantisation=Quantisation(step))
    kernel = kernels_used(case, case.add(layer, x, weights, case.constant(biases)))
    assert kernel.startswith("wide" if groups == 22 and scale > 2e-3 else "integer")


def test_a_very_long_sum_takes_64_bits():
    case = Case()
    x = case.given(np.full((2, 40_000), 255, np.uint8), Quantisation(1))
    weights = case.constant(np.full((3, 40_000), 255, np.uint8), Quantisation(1))
    y = case.add(layers.FullyConnected(quantisation=Quantisation(2e7)), x, weights)
    assert kernels_used(case, y) == "wide_convolution"


@pytest.mark.parametrize("kind", ["Addition", "Subtraction", "Division", "Maximum", "Minimum", "ParametricRelu"])
@pytest.mark.parametrize("other", ["row", "column", "constant"])
def test_broadcast_arithmetic_is_one_kernel(kind, other):
    case = Case(kind, other)
    dtype = case.pick(*BYTES, "int16")
    b = case.constant(case.values([137], "float32"))
    if other != "constant":
        b = real(case, case.data([137] if other == "row" else [5, 1], dtype))
    layer = getattr(layers, kind)(activation=None if kind == "Division" else case.pick(None, *CLAMPS))
    y = stored(case, case.add(layer, real(case, case.data([3, 5, 137], dtype)), b), dtype)
    assert kernels_used(case, y) in ("quantised_arithmetic", "byte_addition")


def test_every_pair_of_bytes_adds_as_floats_do_and_mostly_in_integers():
    used = []
    for seed in range(8):
        case, pairs = Case(seed), np.indices((256, 256)).astype(np.uint8)
        dtypes = [case.pick(*BYTES) for _ in range(3)]
        a, b = (
            case.given(x.view(t), case.quantisation(t, case.random.uniform(2, 6)))
            for x, t in zip(pairs, dtypes, strict=False)
        )
        layer = case.pick(layers.Addition, layers.Subtraction)(activation=case.pick(None, *CLAMPS))
        y = stored(case, case.add(layer, real(case, a), real(case, b)), dtypes[2], case.random.uniform(4, 8))
        used.append(kernels_used(case, y))
    assert used.count("byte_addition") >= 6


@pytest.mark.parametrize("dtype", BYTES)
@pytest.mark.parametrize(("size", "channels", "filters"), [(21, 10, 37), (3, 4000, 150)])
@pytest.mark.parametrize("first", [False, True])
def test_a_convolution_takes_on_its_residual(dtype, size, channels, filters, first):
    case = Case(dtype, size)
    y = convolve(
        case, case.data([1, size, size, channels], dtype), filters, (1, 1), quantisation=Quantisation(0.0313, 9)
    )
    terms = real(case, y), real(case, case.variable(y.shape, dtype, Quantisation(0.0271, 50)))
    total = case.add(layers.Subtraction(), *(terms if first else terms[::-1]))
    assert (
        kernels_used(case, case.add(layers.Quantize(dtype, Quantisation(0.0437, 77)), total)) == "integer_convolution"
    )


@pytest.mark.parametrize("source", [*BYTES, "int16"])
@pytest.mark.parametrize("target", [*BYTES, "int16"])
def test_a_chain_of_functions_is_one_table(source, target):
    case = Case(source, target)
    x = real(case, case.data([7, 143], source))
    gate = stored(case, case.add(layers.Activation("sigmoid"), x), "int8", 2)
    y = case.add(
        layers.Addition(), case.add(layers.Multiplication(), x, real(case, gate)), case.constant(np.float32(0.3))
    )
    assert kernels_used(case, stored(case, y, target)) == "look_up"


@pytest.mark.parametrize("dtype", BYTES)
def test_tensors_with_different_scales_are_joined_as_bytes(dtype):
    case = Case(dtype)
    parts = [real(case, case.variable([5, size], dtype, Quantisation(size / 100, 7))) for size in (3, 70)]
    y = stored(case, case.add(layers.Transpose((1, 0)), case.add(layers.Concat(1), *parts)), dtype)
    assert kernels_used(case, y) == "look_up look_up copy copy"


@pytest.mark.parametrize("dtype", BYTES)
@pytest.mark.parametrize("interpolation", ["linear", "nearest"])
@pytest.mark.parametrize(
    ("source", "target"),
    [((2, 5, 7, 21), (2, 11, 14, 21)), ((1, 3, 9, 8), (1, 3, 18, 37)), ((9, 4, 70), (4, 4, 70)), ((6,), (17,))],
)
def test_resize(dtype, interpolation, source, target):
    case = Case(dtype, source)
    x = case.data(source, dtype)
    y = case.add(layers.Resize(target, interpolation, case.pick("half_pixel", "align_corners")), real(case, x))
    assert kernels_used(case, case.add(layers.Quantize(dtype, x.info.quantisation), y)) == "quantised_resize"


@pytest.mark.parametrize("dtype", BYTES)
@pytest.mark.parametrize("length", [2, 37, 1001])
def test_softmax(dtype, length):
    case = Case(dtype, length)
    logits = case.add(layers.Multiplication(), real(case, case.data([9, length], dtype)), case.constant(np.float32(7)))
    y = case.add(layers.Quantize("int8", Quantisation(1 / 256, -128)), case.add(layers.Softmax(1), logits))
    assert kernels_used(case, y) == "quantised_softmax"


@pytest.mark.parametrize("dtype", BYTES)
@pytest.mark.parametrize("mode", ["max", "average"])
@pytest.mark.parametrize("channels", [3, 37, 200])
def test_pooling(dtype, mode, channels):
    case = Case(dtype, mode, channels)
    x = case.data([1, 9, 12, channels], dtype)
    windowed = layers.Pooling2d(mode, (3, 2), layout="NHWC", strides=(2, 1), pads=((1, 1), (1, 0)))
    whole = layers.Pooling2d(mode, layout="NHWC", quantisation=case.quantisation(dtype))
    assert kernels_used(case, case.add(windowed, x), case.add(whole, x)) == "byte_pooling byte_pooling"


@pytest.mark.parametrize("dtype", [*BYTES, "int16"])
@pytest.mark.parametrize("axes", [(1, 2), (3,), (0, 1)])
def test_a_mean_is_an_exact_sum(dtype, axes):
    case = Case(dtype, axes)
    x = case.data([2, 4, 3, 70], dtype)
    y = case.add(layers.Quantize(dtype, x.info.quantisation), case.add(layers.Reduce("mean", axes), real(case, x)))
    assert kernels_used(case, y).endswith("pooling")


@pytest.mark.parametrize("dtype", BYTES)
def test_tensors_between_convolutions_may_change_their_sign(dtype):
    case = Case(dtype)
    x = convolve(case, stored(case, case.data([1, 7, 9, 5]), dtype), 20, (3, 3), activation=None)
    y = convolve(case, convolve(case, x, 20, (3, 3), 20, pads=((1, 1), (1, 1))), 9, (1, 1))
    assert kernels_used(case, y, real(case, x)).count("integer_") == 3


@pytest.mark.parametrize("dtype", ["int8", "int16"])
@pytest.mark.parametrize(("size", "dilations"), [((12, 60), (9, 7)), ((1, 1900), (1, 800))])
def test_taps_that_lie_far_apart(dtype, size, dilations):
    case = Case(dtype, size)
    pads = tuple((reach, reach) for reach in dilations)
    y = convolve(
        case, case.data([1, *size, 301 if size[0] > 1 else 9], dtype), 5, (3, 3), dilations=dilations, pads=pads
    )
    assert kernels_used(case, y) == "integer_convolution"


@pytest.mark.parametrize("dtype", BYTES)
def test_a_product_of_two_computed_matrices_has_exact_sums(dtype):
    case = Case(dtype)
    a, b = (case.variable([3, 90, 70], dtype, Quantisation(scale, 21)) for scale in (0.013, 0.029))
    product = case.add(layers.BatchMatMul(), real(case, a), case.add(layers.Transpose((0, 2, 1)), real(case, b)))
    y = case.add(layers.Quantize(dtype, Quantisation(0.013 * 0.029 * 8192, 60)), product)
    assert "mat_mul" in kernels_used(case, y)
    feeds = case.feeds()
    left, right = (x.astype(int) - 21 for x in feeds.values())
    wanted = np.clip(left @ right.swapaxes(1, 2) / 8192 + 60, np.iinfo(dtype).min, np.iinfo(dtype).max)
    assert np.abs(Session(case.graph(y), backends=["neon"]).run(feeds)["y0"] - wanted).max() < 0.501
