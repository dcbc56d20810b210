"""Each instruction set and each convolution algorithm, forced, against the reference."""

import math
import platform

import numpy as np
import pytest

import ferrule
from cases import Case, assert_all_match
from ferrule import BackendError, InputError, Session, layers
from ferrule_neon.machine import instruction_set, kernel_sets


def kernels_used(case, *outputs, **options):
    graph, feeds = case.graph(*outputs), case.feeds()
    session = Session(graph, backends=["neon"], threads=3, options={"neon": options})
    assert_all_match(session.run(feeds), Session(graph, backends=["reference"]).run(feeds))
    return [event.kernel for event in session.profile(feeds, runs=1).events]


def convolution(case, size, channels, filters, kernel, **parameters):
    x = case.data([1, *size, channels])
    return case.convolve(
        x, filters, (kernel, kernel), layout="NHWC", pads=((1, 2), (2, 1)), activation=None, **parameters
    )


def test_the_detail_names_the_kernels_that_run():
    [info] = [info for info in ferrule.backends() if info.name == "neon"]
    assert info.detail == f"{instruction_set()} kernels"
    assert ("neon" in kernel_sets()) == (platform.machine() == "aarch64")


def test_an_instruction_set_that_the_cpu_lacks_is_refused(monkeypatch):
    case = Case()
    with pytest.raises(InputError, match=r"'instruction_set' of backend 'neon' must be one of .*'plain'"):
        Session(case.graph(case.data([1])), backends=["neon"], options={"neon": {"instruction_set": "sve"}})
    monkeypatch.setenv("FERRULE_NEON_ISA", "sve")
    with pytest.raises(BackendError, match="FERRULE_NEON_ISA is 'sve', but this CPU runs only"):
        instruction_set()


@pytest.mark.parametrize("name", kernel_sets())
@pytest.mark.parametrize("kernel", [2, 3, 4, 5])
def test_winograd(name, kernel):
    case = Case(kernel)
    y = convolution(case, (17, 22), 96, 77, kernel)
    assert kernels_used(case, y, instruction_set=name) == ["winograd"]


@pytest.mark.parametrize("name", kernel_sets())
@pytest.mark.parametrize(
    ("kernel", "stride", "dilation"),
    [((1, 2), 1, 1), ((1, 3), 1, 2), ((1, 4), 1, 1), ((1, 5), 1, 6), ((1, 7), 1, 3), ((1, 11), 1, 1), ((3, 7), 2, 1)],
)
def test_winograd_along_rows(name, kernel, stride, dilation):
    case = Case(kernel)
    x = case.data([2, kernel[0] + 1, case.between(150, 170), case.pick(45, 48)])
    window = {"strides": (1, stride), "dilations": (1, dilation), "pads": ((1, 0), case.pair(0, 9))}
    y = case.convolve(x, case.pick(77, 96), kernel, layout="NHWC", activation=None, **window)
    y = case.add(layers.Activation("tanh"), case.add(layers.Addition(), y, case.data(y.shape)))
    assert kernels_used(case, y, instruction_set=name) == ["winograd_rows"]


@pytest.mark.parametrize("name", kernel_sets())
@pytest.mark.parametrize(("kernel", "stride"), [(3, 1), (3, 2), (5, 1), (5, 2), (7, 1), (4, 1)])
def test_depthwise_tiles_at_every_edge(name, kernel, stride):
    case = Case(kernel, stride)
    outputs = []
    for width in (6, 7, 8, 13, 14, 17, 30, 67):
        channels, pads = case.pick(3, 19, 150), case.pick((kernel // 2,) * 2, (kernel // 2,) * 2, case.pair(0, kernel))
        x = case.data([1, 3, max(width * stride - case.between(0, 1), kernel), channels])
        window = {"strides": (1, stride), "pads": ((1, 1), pads), "groups": channels, "activation": None}
        y = case.convolve(x, channels, (3, kernel), layout="NHWC", **window)
        outputs.append(case.add(layers.Addition(), y, case.data(y.shape)) if width % 2 else y)
    assert set(kernels_used(case, *outputs, instruction_set=name)) == {"depthwise"}


@pytest.mark.parametrize("name", kernel_sets())
def test_winograd_with_weights_transformed_in_registers(name):
    case = Case()
    y = convolution(case, (7, 11), 70, 45, 3, constant=False)
    assert kernels_used(case, y, instruction_set=name)[-1] == "winograd_lean"


@pytest.mark.parametrize("name", kernel_sets())
@pytest.mark.parametrize("filters", [1, 2, 3, 4, 6, 8, 11, 12, 24])
@pytest.mark.parametrize(("kernel", "strides"), [(1, (1, 1)), (3, (1, 1)), (3, (2, 1))])
def test_folded_panels(name, filters, kernel, strides):
    case = Case(filters, kernel)
    y = convolution(case, (13, 14), case.pick(18, 32), filters, kernel, strides=strides)
    y = case.add(layers.Addition(), y, case.data(y.shape)) if filters % 3 else y
    assert len(kernels_used(case, y, instruction_set=name)) == 1


@pytest.mark.parametrize("name", kernel_sets())
def test_an_uncropped_transposed_convolution_is_one_kernel(name):
    case = Case()
    x = case.data([2, 5, 7, 9])
    y = case.convolve(x, 96, (3, 2), layers.TransposeConvolution2d, "NHWC", strides=(3, 2))
    assert kernels_used(case, y, instruction_set=name) == ["convolution"]


@pytest.mark.parametrize("value", [np.inf, np.nan, 3e38])
@pytest.mark.parametrize("dilation", [1, 2])
def test_winograd_keeps_a_bad_value_to_its_own_windows_and_recovers(value, dilation):
    case = Case()
    graph = case.graph(convolution(case, (18, 37), 64, 64, 3, dilations=(1, dilation)))
    session, reference = Session(graph, backends=["neon"]), Session(graph, backends=["reference"])
    clean, bad = case.feeds(), case.feeds()
    bad["x0"][0, 9, 9, :] = value
    first = session.run(clean)
    assert "winograd" in session.profile(clean, runs=1).events[0].kernel
    outside = np.ones(first["y0"].shape[1:3], bool)
    outside[8:11, 11 - 2 * dilation : 12 : dilation] = False
    np.testing.assert_allclose(session.run(bad)["y0"][0, outside], reference.run(bad)["y0"][0, outside], atol=1e-4)
    np.testing.assert_array_equal(session.run(clean)["y0"], first["y0"])


@pytest.mark.parametrize("name", kernel_sets())
@pytest.mark.parametrize("function", ["exp", "sigmoid", "tanh", "swish", "erf", "elu"])
def test_functions_keep_their_relative_accuracy_over_the_whole_range(name, function):
    sizes = np.concatenate([np.geomspace(1e-20, 1, 500), np.linspace(1, 86, 1500), [200, 1e30, np.inf, np.nan]])
    x = np.concatenate([sizes, -sizes, [88.7]]).astype(np.float32)

    def result(dtype, backend, **options):
        case = Case()
        graph = case.graph(case.add(layers.Activation(function, 1), case.given(x.astype(dtype))))
        return Session(graph, backends=[backend], options={backend: options}).run(case.feeds())["y0"]

    with np.errstate(over="ignore"):
        wanted = result(np.float64, "reference").astype(np.float32)
    np.testing.assert_allclose(result(np.float32, "neon", instruction_set=name), wanted, rtol=1e-6, atol=1e-36)


@pytest.mark.parametrize("name", kernel_sets())
def test_every_half_converts_exactly_and_ties_go_to_even(name):
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    finite = np.sort(halves[np.isfinite(halves)]).astype(np.float32)
    floats = np.concatenate([finite, (finite[1:] + finite[:-1]) / 2, [65519.9, 65520, -1e9, 1e-9]], dtype=np.float32)
    case = Case()
    casts = case.add(layers.Cast(np.float32), case.given(halves)), case.add(layers.Cast(np.float16), case.given(floats))
    got = Session(case.graph(*casts), backends=["neon"], options={"neon": {"instruction_set": name}}).run(case.feeds())
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(got["y0"], halves.astype(np.float32))
        np.testing.assert_array_equal(got["y1"], floats.astype(np.float16))


@pytest.mark.parametrize("name", kernel_sets())
@pytest.mark.parametrize("dilation", [1, 3, 6, 20])
def test_windows_that_are_mostly_padding(name, dilation):
    case = Case(dilation)
    outputs = []
    for size in ((9, 11), (2, 3), (1, 1)):
        window = {"dilations": (dilation, dilation), "pads": ((dilation, dilation), (dilation + 2, dilation))}
        groups = case.pick(1, 2)
        outputs.append(
            case.convolve(
                case.data([2, *size, 12]), case.pick(8, 24, 70), (3, 3), layout="NHWC", groups=groups, **window
            )
        )
    assert "convolution" in kernels_used(case, *outputs, instruction_set=name)


@pytest.mark.parametrize("name", kernel_sets())
@pytest.mark.parametrize("filters", [4, 8, 24, 70])
def test_a_gate_scales_the_weights_of_a_pointwise_convolution(name, filters):
    case = Case(filters)
    gated = case.add(layers.Multiplication(), case.data([3, 9, 11, 20]), case.data([3, 1, 1, 20]))
    y = case.convolve(gated, filters, (1, 1), layout="NHWC", activation=None)
    assert kernels_used(case, case.add(layers.Addition(), y, case.data(y.shape)), instruction_set=name) == [
        "convolution"
    ]


@pytest.mark.parametrize("name", kernel_sets())
def test_gelu_is_close_everywhere_and_zero_far_to_the_left(name):
    x = np.concatenate([np.linspace(-16, 16, 4001), [1e30, -1e30, np.inf]]).astype(np.float32)
    case = Case()
    graph = case.graph(case.add(layers.Activation("gelu"), case.given(x)))
    got = Session(graph, backends=["neon"], options={"neon": {"instruction_set": name}}).run(case.feeds())["y0"]
    np.testing.assert_allclose(got, [v * math.erfc(-v / 2**0.5) / 2 for v in x.tolist()], rtol=1.2e-7, atol=3e-7)


def test_weights_that_were_transformed_for_large_images_serve_a_small_one_directly():
    case = Case()
    y = convolution(case, (case.open_size(1, 40), case.open_size(1, 40)), 32, 32, 3)
    assert kernels_used(case, y) == ["convolution"]
