import numpy as np
import pytest

from cases import CHANNELS, DTYPES, LAYOUTS, QUANTISED, Case
from ferrule import Quantisation, Session
from ferrule.graph.layers import Pooling2d

MODES = ["max", "average", "l2"]
every_type = pytest.mark.parametrize(
    ("mode", "layout", "dtype"), [(mode, layout, dtype) for mode in MODES for layout in LAYOUTS for dtype in DTYPES]
)


def check(case, backend, pooling, x):
    """The definition takes an exact root, and the backends a fixed-point one."""
    case.check(backend, case.add(pooling, x), steps=int(backend == "reference" and pooling.mode == "l2"))


@every_type
@pytest.mark.parametrize("rounding", ["floor", "ceiling"])
@pytest.mark.parametrize("count_padding", [False, True])
def test_random_windows(backend, mode, layout, dtype, rounding, count_padding):
    case = Case(mode, layout, dtype, rounding, count_padding)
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
        pads=[case.pair(0, size - 1) for size in kernel],
        quantisation=case.pick(None, case.quantisation(dtype)),
    )
    check(case, backend, pooling, x)


@every_type
@pytest.mark.parametrize("kernel", [None, (2, 2), (3, 3), (1, 3)], ids=str)
def test_common_windows(backend, mode, layout, dtype, kernel):
    case = Case(mode, layout, dtype, kernel)
    x = case.data(case.image(layout, case.pick(*CHANNELS), (3, 9)), dtype)
    window = {"strides": (2, 2), "pads": [((size - 1) // 2,) * 2 for size in kernel]} if kernel else {}
    output = case.pick(None, case.quantisation(dtype))
    check(case, backend, Pooling2d(mode, kernel, layout=layout, quantisation=output, **window), x)


@pytest.mark.parametrize("dtype", ["uint8", "int8"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_maximum_of_plain_integers(backend, dtype, layout):
    case = Case(dtype, layout)
    x = case.variable(case.image(layout, 17, (3, 3)), dtype)
    check(case, backend, Pooling2d("max", (3, 2), layout=layout, pads=((1, 2), (1, 0))), x)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("dtype", QUANTISED)
def test_large_sums_of_extreme_values(backend, mode, dtype):
    case, limits = Case(), np.iinfo(dtype)
    x = case.given(np.full((1, 1, 190, 190), limits.max, dtype), Quantisation(1, limits.min))
    y = case.add(Pooling2d(mode, quantisation=Quantisation(5, limits.min)), x)
    got = Session(case.graph(y), backends=[backend]).run(case.feeds())["y0"]
    assert got.item() == limits.min + (limits.max - limits.min) // 5


def test_half_precision_sums_do_not_overflow(backend):
    case = Case()
    y = case.add(Pooling2d("average"), case.given(np.full((1, 2, 112, 112), 10, np.float16)))
    assert Session(case.graph(y), backends=[backend]).run(case.feeds())["y0"].ravel().tolist() == [10, 10]
