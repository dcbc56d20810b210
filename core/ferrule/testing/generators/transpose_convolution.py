"""Transposed convolutions."""

from typing import Any

import numpy as np

from ferrule.graph import Quantisation
from ferrule.graph.layers import TransposeConvolution2d
from ferrule.graph.layers.image import Layout
from ferrule.testing.case import CHANNELS, DTYPES, LAYOUTS, QUANTISED, Case
from ferrule.testing.recipes import Outputs, generator

SHAPES: dict[str, Any] = {
    "2x2 stride 2": {"kernel": (2, 2), "strides": (2, 2)},
    "4x4 stride 2": {"kernel": (4, 4), "strides": (2, 2), "pads": ((1, 1), (1, 1))},
    "3x3 stride 2": {"kernel": (3, 3), "strides": (2, 2), "pads": ((1, 1), (1, 1)), "output_padding": (1, 1)},
    "kernel smaller than stride": {"kernel": (1, 2), "strides": (3, 4)},
    "one dimension": {"kernel": (1, 5), "strides": (1, 3), "pads": ((0, 0), (2, 1))},
    "stride 1": {"kernel": (3, 2), "pads": ((2, 0), (0, 1))},
    "dilation shares a factor with the stride": {"kernel": (3, 2), "strides": (2, 4), "dilations": (2, 2)},
    "output shape crops": {"kernel": (3, 3), "strides": (2, 2), "pads": ((1, 0), (0, 0)), "output_shape": (2, 3)},
    "output shape extends": {"kernel": (3, 2), "strides": (2, 3), "output_shape": (17, 23)},
    "weights are inputs": {"kernel": (3, 4), "strides": (2, 2), "pads": ((0, 1), (1, 1)), "constant": False},
}


@generator(layout=LAYOUTS, dtype=DTYPES, name=SHAPES)
def transposed_convolution(case: Case, layout: Layout, dtype: str, name: str) -> Outputs:
    x = case.data(case.image(layout, case.pick(*CHANNELS), (1, 2), spread=4), dtype)
    y = case.convolve(x, case.pick(*CHANNELS[:4]), kind=TransposeConvolution2d, layout=layout, **SHAPES[name])
    return y


@generator(layout=LAYOUTS, dtype=DTYPES, variant=range(6))
def random_transposed_convolution(case: Case, layout: Layout, dtype: str, variant: int) -> Outputs:
    groups, strides = case.pick(1, 2, 3, 7), case.pair(1, 3)
    x = case.data(case.image(layout, groups * case.pick(1, 1, 3, 5), (5, 5), spread=2), dtype)
    y = case.convolve(
        x,
        groups * case.pick(1, 2, 5),
        case.pair(1, 4),
        TransposeConvolution2d,
        layout,
        groups,
        strides=strides,
        dilations=case.pair(1, 3),
        pads=(case.pair(0, 2), case.pair(0, 2)),
        output_padding=tuple(case.between(0, stride - 1) for stride in strides),
        constant=variant > 0,
    )
    return y


@generator(dtype=QUANTISED, end=["min", "max"])
def transposed_sums_of_extreme_values(case: Case, dtype: str, end: str) -> Outputs:
    limits = np.iinfo(dtype)
    x = case.given(np.full((1, 70, 3, 3), limits.max, dtype), Quantisation(1, limits.min))
    weights = case.constant(np.full((3, 70, 4, 4), getattr(limits, end), dtype), Quantisation(1, limits.max // 2))
    output = Quantisation(300.0 * (limits.max - limits.min), (limits.min + limits.max) // 2)
    return case.add(TransposeConvolution2d(strides=(2, 2), quantisation=output), x, weights)
