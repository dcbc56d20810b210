"""Float convolutions on bfloat16 dot products."""

import numpy as np
import pytest

from cases import Case, assert_all_match
from ferrule import Session, layers
from ferrule_neon.machine import instruction_set, kernel_sets

pytestmark = pytest.mark.skipif(
    not kernel_sets()[instruction_set()].quantised.has_bfloat16(), reason="this CPU has no bfloat16 dot products"
)


def run(graph, feeds):
    session = Session(graph, backends=["neon"], threads=3, precision="fast")
    return session.run(feeds), [event.kernel for event in session.profile(feeds, runs=1).events]


def short(case, shape, deviation=1.0):
    """Values that bfloat16 holds exactly."""
    return (case.values(shape, "float32", deviation).view(np.uint32) & 0xFFFF0000).view(np.float32)


@pytest.mark.parametrize(("kernel", "channels", "filters"), [(1, 132, 37), (1, 400, 90), (3, 44, 31), (2, 100, 64)])
@pytest.mark.parametrize("function", ["relu", "gelu"])
def test_values_that_need_no_rounding_give_the_float_result(kernel, channels, filters, function):
    case = Case(kernel, channels)
    x = short(case, [2, 11, 13, channels])
    x[1, 4, 4, 0] = np.inf
    weights = case.constant(short(case, [filters, kernel, kernel, channels], 0.1))
    layer = layers.Convolution2d(layout="NHWC", strides=(kernel, kernel), pads=((1, 0), (0, kernel - 1)))
    y = case.add(layer, case.given(x), weights, case.constant(case.values([filters], "float32")))
    graph = case.graph(case.add(layers.Activation(function), case.add(layers.Addition(), y, case.data(y.shape))))
    got, kernels = run(graph, feeds := case.feeds())
    assert kernels == ["bfloat16_convolution"]
    assert_all_match(got, Session(graph, backends=["reference"]).run(feeds))


def test_data_and_weights_round_to_the_nearest_and_halves_to_even():
    case, step = Case(), 2.0**-7
    values = np.float32([1 + step / 2, 1 + 1.5 * step, 1 + 0.51 * step, -1 - 0.49 * step] * 32)
    y = case.add(layers.FullyConnected(), case.given(np.diag(values)), case.constant(np.diag(values)))
    got, kernels = run(case.graph(y), case.feeds())
    assert kernels == ["bfloat16_convolution"]
    np.testing.assert_array_equal(got["y0"], np.diag(np.float32([1, 1 + 2 * step, 1 + step, 1] * 32) ** 2))


def test_a_short_sum_stays_in_float32():
    case = Case()
    y = case.add(layers.FullyConnected(), case.data([50, 4]), case.constant(case.values([16, 4], "float32")))
    assert run(case.graph(y), case.feeds())[1] == ["convolution"]
