"""NaN and infinity reach exactly the outputs that depend on them."""

import numpy as np
import pytest

from cases import ACTIVATIONS, Case
from ferrule import layers

SPECIAL = np.float32([np.nan, np.inf, -np.inf, 0, 1, -2])
SAME = ((1, 1), (1, 1))


def spoilt(case, channels, size=9):
    """An image with a NaN, and an infinity of each sign, too far apart to share a small window."""
    image = case.values((1, channels, size, size), "float32")
    image[0, 0, 0, 0], image[0, -1, 4, 4], image[0, 1, -1, -1] = SPECIAL[:3]
    return case.given(image)


@pytest.mark.parametrize(
    ("channels", "size", "parameters"),
    [
        (5, 9, {"kernel": (1, 1)}),
        (5, 9, {"kernel": (3, 3), "pads": SAME}),
        (64, 16, {"kernel": (3, 3), "pads": SAME}),
        (17, 9, {"kernel": (3, 3), "pads": SAME, "groups": 17}),
        (6, 9, {"kernel": (3, 3), "groups": 2, "activation": layers.Activation("relu")}),
        (5, 9, {"kernel": (3, 3), "strides": (2, 2), "kind": layers.TransposeConvolution2d}),
        (5, 9, {"kernel": (1, 2), "strides": (2, 3), "kind": layers.TransposeConvolution2d}),
    ],
    ids=["1x1", "3x3", "winograd", "depthwise", "grouped with relu", "transposed", "transposed with gaps"],
)
def test_convolution(backend, channels, size, parameters):
    case = Case(channels)
    case.check(backend, case.convolve(spoilt(case, channels, size), channels, **{"activation": None} | parameters))


@pytest.mark.parametrize("mode", ["max", "average", "l2"])
@pytest.mark.parametrize("window", [{}, {"kernel": (3, 3), "strides": (2, 2), "pads": SAME}], ids=["global", "3x3"])
def test_pooling(backend, mode, window):
    case = Case()
    case.check(backend, case.add(layers.Pooling2d(mode, **window), spoilt(case, 5)))


@pytest.mark.parametrize("reduction", ["sum", "max", "min"])
def test_reduce(backend, reduction):
    case = Case()
    x = spoilt(case, 5)
    case.check(backend, *(case.add(layers.Reduce(reduction, axes), x) for axes in [(1,), (2, 3)]))


@pytest.mark.parametrize("kind", ["Multiplication", "Addition", "Subtraction", "Division", "Maximum", "Minimum"])
def test_arithmetic(backend, kind):
    case = Case()
    case.check(backend, case.add(getattr(layers, kind)(), case.given(SPECIAL[:, None]), case.given(SPECIAL)))


@pytest.mark.parametrize(
    "activation", [*ACTIVATIONS, *map(layers.Activation, ["exp", "erf", "sqrt"])], ids=lambda a: a.function
)
def test_activation(backend, activation):
    case = Case()
    case.check(backend, case.add(activation, case.given(SPECIAL)))
