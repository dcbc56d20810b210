"""Convolutions and matrix products."""

import numpy as np
import pytest

from cases import CHANNELS, DTYPES, FLOATS, LAYOUTS, QUANTISED, Case
from ferrule import Quantisation, layers

SAME = ((1, 1), (1, 1))
# (input channels, filters, smallest image, parameters)
SHAPES = {
    "1x1": (70, 37, (3, 5), {"kernel": (1, 1)}),
    "1x1 stride 2": (17, 70, (5, 5), {"kernel": (1, 1), "strides": (2, 2)}),
    "1x1 deep": (531, 19, (1, 1), {"kernel": (1, 1)}),
    "3x3": (17, 3, (3, 5), {"kernel": (3, 3), "pads": SAME}),
    "3x3 one filter": (37, 1, (3, 5), {"kernel": (3, 3)}),
    "7x7 stem": (3, 17, (7, 9), {"kernel": (7, 7), "strides": (2, 2), "pads": ((3, 3), (3, 3))}),
    "depthwise 3x3": (37, 37, (2, 9), {"kernel": (3, 3), "groups": 37, "pads": SAME}),
    "depthwise 3x3 stride 2": (70, 70, (5, 9), {"kernel": (3, 3), "groups": 70, "strides": (2, 2), "pads": SAME}),
    "depthwise 5x5": (17, 17, (2, 7), {"kernel": (5, 5), "groups": 17, "pads": ((2, 2), (2, 2))}),
    "depthwise 2x7 dilated": (3, 3, (4, 13), {"kernel": (2, 7), "groups": 3, "dilations": (3, 2)}),
    "depthwise with a multiplier": (5, 15, (3, 3), {"kernel": (3, 3), "groups": 5}),
    "weights are inputs": (17, 5, (3, 3), {"kernel": (3, 3), "pads": SAME, "constant": False}),
    "negative pads": (3, 5, (6, 6), {"kernel": (2, 3), "pads": ((-1, 2), (4, -2))}),
}


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", SHAPES)
def test_common_shapes(backend, dtype, name):
    case, (channels, filters, smallest, parameters) = Case(dtype, name), SHAPES[name]
    layout = case.pick(*LAYOUTS)
    x = case.data(case.image(layout, channels, smallest, spread=4), dtype)
    case.check(backend, case.convolve(x, filters, layout=layout, **parameters))


@pytest.mark.parametrize(
    ("channels", "filters", "size", "pads"),
    [(64, 64, (14, 14), SAME), (37, 70, (13, 19), ((0, 2), (1, 0))), (32, 32, (29, 30), SAME)],
)
def test_3x3_large_enough_for_winograd(backend, channels, filters, size, pads):
    case = Case(channels)
    x = case.data((case.open_size(1, 2), channels, case.open_size(size[0], 3), size[1]))
    case.check(backend, case.convolve(x, filters, (3, 3), pads=pads))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("seed", range(8))
def test_random_parameters(backend, dtype, seed):
    case = Case(dtype, seed)
    layout, groups = case.pick(*LAYOUTS), case.pick(1, 1, 2, 3)
    x = case.data(case.image(layout, groups * case.pick(1, 3, 17), (7, 7), spread=4), dtype)
    window = {"strides": case.pair(1, 3), "dilations": case.pair(1, 2), "pads": (case.pair(0, 3), case.pair(0, 3))}
    y = case.convolve(x, groups * case.pick(1, 3, 17), case.pair(1, 4), layout=layout, groups=groups, **window)
    case.check(backend, y)


@pytest.mark.parametrize("dtype", QUANTISED)
@pytest.mark.parametrize("weight", [-128, 127])
def test_pairs_of_products_do_not_saturate_in_16_bits(backend, dtype, weight):
    case, limits = Case(), np.iinfo(dtype)
    x = case.given(np.full((4, 600), limits.max, dtype), Quantisation(1, 0))
    weights = case.constant(np.full((17, 600), weight, np.int8), Quantisation(1, 0))
    output = Quantisation(600 * 128 * 2.5, (limits.min + limits.max) // 2)
    case.check(backend, case.add(layers.FullyConnected(quantisation=output), x, weights))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("leading", [(), (1,), (13,), (2, 3)], ids=str)
def test_fully_connected(backend, dtype, leading):
    case = Case(dtype, leading)
    x = case.data((*(case.size(size, size + 1) for size in leading), case.pick(*CHANNELS, 300)), dtype)
    case.check(backend, case.weighted(layers.FullyConnected, x, (case.pick(*CHANNELS), x.shape[-1])))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("batches", [((), ()), ((3,), (3,)), ((2, 3), ()), ((), (2,)), ((2, 1), (1, 3))], ids=str)
@pytest.mark.parametrize("constant", [False, True])
def test_batch_mat_mul(backend, dtype, batches, constant):
    case = Case(dtype, batches, constant)
    inner, columns = (case.pick(*CHANNELS) if constant else case.size(1, 40) for _ in range(2))
    a, shape = case.data((*batches[0], case.size(1, 20), inner), dtype), (*batches[1], inner, columns)
    b = case.constant(case.values(shape, dtype)) if constant else case.data(shape, dtype)
    case.check(backend, case.add(layers.BatchMatMul(), a, b))


def test_a_product_over_an_empty_axis_is_zero(backend):
    case = Case()
    inner = case.open_size(5, 0)
    case.check(backend, case.add(layers.BatchMatMul(), case.data((2, inner)), case.data((inner, 3))))
