"""Convolutions and matrix products."""

from typing import Any

import numpy as np

from ferrule.graph import Quantisation, layers
from ferrule.graph.layers.image import Layout
from ferrule.plugin.regions import Ints
from ferrule.testing.case import CHANNELS, DTYPES, FLOATS, LAYOUTS, QUANTISED, SAME, Case
from ferrule.testing.recipes import Outputs, generator

# (input channels, filters, smallest image, parameters)
SHAPES: dict[str, Any] = {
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


@generator(dtype=DTYPES, name=SHAPES)
def convolution(case: Case, dtype: str, name: str) -> Outputs:
    (channels, filters, smallest, parameters) = SHAPES[name]
    layout = case.pick(*LAYOUTS)
    x = case.data(case.image(layout, channels, smallest, spread=4), dtype)
    return case.convolve(x, filters, layout=layout, **parameters)


WINOGRAD: dict[str, Any] = {
    "64 to 64": (64, 64, (14, 14), SAME),
    "37 to 70": (37, 70, (13, 19), ((0, 2), (1, 0))),
    "32 to 32": (32, 32, (29, 30), SAME),
}


@generator(name=WINOGRAD)
def winograd(case: Case, name: str) -> Outputs:
    channels, filters, size, pads = WINOGRAD[name]
    x = case.data((case.open_size(1, 2), channels, case.open_size(size[0], 3), size[1]))
    return case.convolve(x, filters, (3, 3), pads=pads)


@generator(dtype=DTYPES, variant=range(8))
def random_convolution(case: Case, dtype: str, variant: int) -> Outputs:
    layout, groups = case.pick(*LAYOUTS), case.pick(1, 1, 2, 3)
    x = case.data(case.image(layout, groups * case.pick(1, 3, 17), (7, 7), spread=4), dtype)
    window: Any = {"strides": case.pair(1, 3), "dilations": case.pair(1, 2), "pads": (case.pair(0, 3), case.pair(0, 3))}
    y = case.convolve(x, groups * case.pick(1, 3, 17), case.pair(1, 4), layout=layout, groups=groups, **window)
    return y


@generator(dtype=QUANTISED, weight=[-128, 127])
def pairs_of_products_do_not_saturate_in_16_bits(case: Case, dtype: str, weight: int) -> Outputs:
    limits = np.iinfo(dtype)
    x = case.given(np.full((4, 600), limits.max, dtype), Quantisation(1, 0))
    weights = case.constant(np.full((17, 600), weight, np.int8), Quantisation(1, 0))
    output = Quantisation(600 * 128 * 2.5, (limits.min + limits.max) // 2)
    return case.add(layers.FullyConnected(quantisation=output), x, weights)


@generator(dtype=DTYPES, leading=[(), (1,), (13,), (2, 3)])
def fully_connected(case: Case, dtype: str, leading: Ints) -> Outputs:
    x = case.data((*(case.size(size, size + 1) for size in leading), case.pick(*CHANNELS, 300)), dtype)
    return case.weighted(layers.FullyConnected, x, (case.pick(*CHANNELS), x.shape[-1]))


@generator(
    dtype=FLOATS, batches=[((), ()), ((3,), (3,)), ((2, 3), ()), ((), (2,)), ((2, 1), (1, 3))], constant=[False, True]
)
def batch_mat_mul(case: Case, dtype: str, batches: Any, constant: bool) -> Outputs:
    inner, columns = (case.pick(*CHANNELS) if constant else case.size(1, 40) for _ in range(2))
    a, shape = case.data((*batches[0], case.size(1, 20), inner), dtype), (*batches[1], inner, columns)
    b = case.constant(case.values(shape, dtype)) if constant else case.data(shape, dtype)
    return case.add(layers.BatchMatMul(), a, b)


@generator()
def a_product_over_an_empty_axis_is_zero(case: Case) -> Outputs:
    inner = case.open_size(5, 0)
    return case.add(layers.BatchMatMul(), case.data((2, inner)), case.data((inner, 3)))


@generator(kind=[layers.Convolution2d, layers.TransposeConvolution2d], layout=LAYOUTS, dtype=DTYPES, side=[1, 3])
def plain_convolution(case: Case, kind: type[layers.Convolution], layout: Layout, dtype: str, side: int) -> Outputs:
    """No parameter is set, so that even a backend with the simplest of kernels has cases."""
    x = case.data(case.image(layout, 3, (3, 3), spread=4), dtype)
    return [case.convolve(x, filters, (side, side), kind, layout, activation=None) for filters in (1, 5)]


@generator(dtype=DTYPES, features=[3, 37])
def plain_fully_connected(case: Case, dtype: str, features: int) -> Outputs:
    x = case.data((case.open_size(3, 1), features), dtype)
    return [case.weighted(layers.FullyConnected, x, (units, features), activation=None) for units in (1, 5, 17)]
