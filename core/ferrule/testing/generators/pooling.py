"""Pooling."""

from typing import Any

from ferrule.graph.layers import Pooling2d
from ferrule.graph.layers.image import Layout
from ferrule.graph.layers.pooling import Rounding
from ferrule.testing.case import CHANNELS, DTYPES, LAYOUTS, Case
from ferrule.testing.recipes import Outputs, generator

MODES = ["max", "average", "l2"]


@generator(mode=MODES, layout=LAYOUTS, dtype=DTYPES, rounding=["floor", "ceiling"], count_padding=[False, True])
def random_pooling(
    case: Case, mode: Any, layout: Layout, dtype: str, rounding: Rounding, count_padding: bool
) -> Outputs:
    kernel, dilations = case.pair(1, 4), case.pick((1, 1), (1, 1), case.pair(1, 2))
    extents = [(size - 1) * dilation + 1 for size, dilation in zip(kernel, dilations, strict=True)]
    x = case.data(case.image(layout, case.pick(*CHANNELS), extents, spread=8), dtype)
    pooling = Pooling2d(
        mode,
        kernel,
        rounding,
        count_padding,
        layout=layout,
        strides=case.pair(1, 3),
        dilations=dilations,
        pads=(case.pair(0, kernel[0] - 1), case.pair(0, kernel[1] - 1)),
        quantisation=case.pick(None, case.quantisation(dtype)),
    )
    return case.add(pooling, x)


@generator(mode=MODES, layout=LAYOUTS, dtype=DTYPES, kernel=[None, (2, 2), (3, 3), (1, 3)])
def pooling(case: Case, mode: Any, layout: Layout, dtype: str, kernel: tuple[int, int] | None) -> Outputs:
    x = case.data(case.image(layout, case.pick(*CHANNELS), (3, 9)), dtype)
    window: Any = {"strides": (2, 2), "pads": [((size - 1) // 2,) * 2 for size in kernel]} if kernel else {}
    output = case.pick(None, case.quantisation(dtype))
    return case.add(Pooling2d(mode, kernel, layout=layout, quantisation=output, **window), x)


@generator(dtype=["uint8", "int8"], layout=LAYOUTS)
def pooling_of_plain_integers(case: Case, dtype: str, layout: Layout) -> Outputs:
    x = case.variable(case.image(layout, 17, (3, 3)), dtype)
    return case.add(Pooling2d("max", (3, 2), layout=layout, pads=((1, 2), (1, 0))), x)
