"""Every variant of the kernels, forced by a device's traits or by overruling a choice."""

import numpy as np
import pytest

from cases import Case
from ferrule import Session, layers
from ferrule_cl import tensor_cores
from ferrule_cl.discovery import default_device
from ferrule_cl.workloads import packing, products, tiling

SAME = ((1, 1), (1, 1))
RELU = layers.Activation("relu")
# By the way in which patches are gathered: (layout, channels, kernel, pads, groups).
GATHERS = {
    "quads": ("NHWC", 24, (3, 3), SAME, 2),
    "pixels": ("NHWC", 136, (1, 1), ((0, 0), (0, 0)), 1),
    "elements": ("NCHW", 7, (3, 3), SAME, 1),
}


@pytest.fixture(params=["best", "portable"])
def product(request, monkeypatch):
    """On a card with tensor cores, these are two inner products."""
    monkeypatch.setenv("FERRULE_CL_PORTABLE", str(int(request.param == "portable")))


def check_every_tiling(case, output, monkeypatch):
    """Runs once for each tiling that the cost model could choose."""
    ways, tried = [], []

    def next_tiling(problem, group_sizes, traits):
        ways[:] = [way for tile, size in group_sizes for way in tiling.tilings(problem, tile, size, traits)]
        tried.append(ways[len(tried)])
        return tried[-1]

    monkeypatch.setattr(tiling, "best_tiling", next_tiling)
    while not tried or len(tried) < len(ways):
        case.check("cl", output)
    assert len({way.tile for way in tried}) > 1
    assert max(way.slices for way in tried) > 1


@pytest.mark.parametrize(("gather", "dtype"), [*((gather, "float32") for gather in GATHERS), ("quads", "int16")])
def test_every_tiling(pretend, product, monkeypatch, gather, dtype):
    pretend("desktop")
    case, (layout, channels, kernel, pads, groups) = Case(gather, dtype), GATHERS[gather]
    x = case.data(layers.OnImages(layout=layout).in_layout(2, 5, 7, channels), dtype)
    filters = 37 if gather == "elements" else 36 * groups
    y = case.convolve(x, filters, kernel, layout=layout, groups=groups, pads=pads, activation=None)
    if dtype == "float32":
        y = case.add(layers.Addition(activation=RELU), y, case.data(y.shape))
    check_every_tiling(case, y, monkeypatch)


def test_depthwise_fused_into_pointwise(pretend, product, monkeypatch, launches):
    pretend("desktop")
    monkeypatch.setattr(packing, "is_worth_fusing", lambda *sizes: True)
    case, window = Case("fused"), {"pads": SAME, "strides": (2, 1), "activation": layers.Activation("hard_swish")}
    spatial = case.convolve(case.data((2, 9, 6, 40)), 40, (3, 3), layout="NHWC", groups=40, **window)
    check_every_tiling(case, case.convolve(spatial, 36, (1, 1), layout="NHWC", activation=RELU), monkeypatch)
    assert {name for name, *_ in launches} == {"convolution"}


def test_non_finite_sums_in_every_tiling(pretend, product, monkeypatch):
    pretend("desktop")
    case = Case("non-finite")
    x = case.values((1, 9, 9, 12), "float32")
    x[0, 0, 0, 0], x[0, 4, 4, 5], x[0, 8, 8, 11] = np.inf, -np.inf, np.nan
    y = case.convolve(case.given(x), 36, (3, 3), layout="NHWC", pads=SAME, activation=None)
    check_every_tiling(case, case.add(layers.Addition(), y, case.data(y.shape)), monkeypatch)


@pytest.mark.parametrize(
    ("shape", "hidden", "count"), [((3, 5, 4, 24), 6, 1), ((2, 45, 47, 20), 9, 2), ((2, 2, 1, 1100), 3, 1)]
)
def test_squeeze_and_excitation(pretend, launches, shape, hidden, count):
    pretend("desktop")
    case = Case(shape)
    x = case.data(shape)
    gates = case.add(layers.Pooling2d("average", layout="NHWC"), x)
    for filters, activation in ((hidden, RELU), (shape[3], layers.Activation("sigmoid"))):
        gates = case.convolve(gates, filters, (1, 1), layout="NHWC", activation=activation)
    case.check("cl", case.add(layers.Addition(), case.add(layers.Multiplication(), gates, x), x))
    assert [name for name, *_ in launches] == ["reduce", "excitation"][-count:]


@pytest.mark.parametrize(("size", "channels"), [(2, 8), (3, 5), (5, 8)])
def test_unrolled_windows(pretend, size, channels):
    pretend("desktop")
    case, window = Case(size), {"layout": "NHWC", "pads": SAME, "strides": (1, 2), "dilations": (2, 1)}
    x = case.data((2, 11, 9, channels))
    pooled = case.add(layers.Pooling2d("average", (size, size), **window), x)
    case.check("cl", pooled, case.convolve(x, channels, (size, size), groups=channels, activation=RELU, **window))


@pytest.mark.parametrize("reduction", ["mean", "max"])
@pytest.mark.parametrize("shape", [(1, 40000, 1), (2, 5000, 7)])
def test_long_lines_are_reduced_in_two_launches(pretend, launches, reduction, shape):
    pretend("desktop")
    case = Case(reduction, shape)
    case.check("cl", case.add(layers.Reduce(reduction, (1,)), case.data(shape)))
    assert len(launches) == 2


@pytest.mark.parametrize("row", [1, 2, 4, 8, 16, 48])
def test_copies_of_every_width(row):
    case = Case(row)
    case.check("cl", case.add(layers.Transpose((1, 0, 2, 3)), case.variable((11, 19, 33, row), "uint8")))
    case.check("cl", case.add(layers.Transpose((2, 1, 0, 3)), case.variable((35, 3, 11, row), "uint8")))


def test_a_copy_of_more_axes_than_the_kernel_walks(launches):
    case = Case("rank")
    case.check("cl", case.add(layers.Transpose(tuple(reversed(range(10)))), case.data((2, 3) * 5)))
    assert len(launches) == 3 * 2


@pytest.mark.parametrize("magnitude", [1e-30, 1.0, 1e36])
def test_exact_precision_has_float32_accuracy_at_any_magnitude(magnitude):
    case = Case("exact")
    x, weights = case.values((40, 512), "float32", magnitude), case.values((48, 512), "float32", 0.04)
    graph = case.graph(case.add(layers.FullyConnected(), case.given(x), case.constant(weights)))
    wanted = x.astype(np.float64) @ weights.T
    assert np.linalg.norm(Session(graph, ["cl"]).run(case.feeds())["y0"] - wanted) < 1e-6 * np.linalg.norm(wanted)


@pytest.mark.parametrize("groups", [1, 2])
def test_fast_precision_keeps_eleven_bits(groups):
    case = Case("fast")
    graph = case.graph(
        case.convolve(case.data((1, 9, 9, 24)), 36, (3, 3), layout="NHWC", groups=groups, activation=None)
    )
    feeds = case.feeds()
    fast, exact = (Session(graph, ["cl"], precision=precision).run(feeds)["y0"] for precision in ("fast", "exact"))
    np.testing.assert_allclose(fast, exact, rtol=0, atol=5e-3)


@pytest.mark.parametrize(("data", "weights"), [(1e6, 0.04), (1, 1e6), (1, 1e-9)])
def test_fast_precision_takes_values_beyond_fp16(data, weights):
    case = Case("fast")
    x, matrix = case.values((40, 512), "float32", data), case.values((48, 512), "float32", weights)
    graph = case.graph(case.add(layers.FullyConnected(), case.given(x), case.constant(matrix)))
    got, wanted = Session(graph, ["cl"], precision="fast").run(case.feeds())["y0"], x.astype(np.float64) @ matrix.T
    assert np.linalg.norm(got - wanted) < 1e-3 * np.linalg.norm(wanted)


def test_tensor_cores_are_used_wherever_they_exist(monkeypatch):
    device = default_device()
    hardware = device.queue.device
    exist = "NVIDIA" in hardware.platform.name and hardware.compute_capability_major_nv >= 8
    monkeypatch.setenv("FERRULE_CL_PORTABLE", "0")
    assert tensor_cores.has_tensor_cores(device) == exist
    assert not exist or tensor_cores.passes_self_test(device, products.FP16_TENSOR_CORES)
    monkeypatch.setenv("FERRULE_CL_PORTABLE", "1")
    assert not tensor_cores.has_tensor_cores(device)


def test_the_self_test_tells_right_from_wrong(pretend, monkeypatch):
    device, self_test = pretend("desktop"), tensor_cores.passes_self_test.__wrapped__
    assert self_test(device, products.PORTABLE)
    arranged = packing._arranged
    monkeypatch.setattr(
        packing, "_arranged", lambda m, product, new: arranged(new.constant(m.value * 1.001), product, new)
    )
    assert not self_test(device, products.PORTABLE)
