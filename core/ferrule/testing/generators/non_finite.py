"""NaN and infinity reach exactly the outputs that depend on them."""

from typing import Any

import numpy as np

from ferrule.graph import Tensor, layers
from ferrule.graph.layers.reduction import Reduction
from ferrule.testing.case import ACTIVATIONS, SAME, Case
from ferrule.testing.recipes import Outputs, generator

SPECIAL = np.array([np.nan, np.inf, -np.inf, 0, 1, -2], np.float32)


def spoilt(case: Case, channels: int, size: int = 9) -> Tensor:
    """An image with a NaN, and an infinity of each sign, too far apart to share a small window."""
    image = case.values((1, channels, size, size), "float32")
    image[0, 0, 0, 0], image[0, -1, 4, 4], image[0, 1, -1, -1] = SPECIAL[:3]
    return case.given(image)


CONVOLUTIONS: dict[str, Any] = {
    "1x1": (5, 9, {"kernel": (1, 1)}),
    "3x3": (5, 9, {"kernel": (3, 3), "pads": SAME}),
    "winograd": (64, 16, {"kernel": (3, 3), "pads": SAME}),
    "depthwise": (17, 9, {"kernel": (3, 3), "pads": SAME, "groups": 17}),
    "grouped with relu": (6, 9, {"kernel": (3, 3), "groups": 2, "activation": layers.Activation("relu")}),
    "transposed": (5, 9, {"kernel": (3, 3), "strides": (2, 2), "kind": layers.TransposeConvolution2d}),
    "transposed with gaps": (5, 9, {"kernel": (1, 2), "strides": (2, 3), "kind": layers.TransposeConvolution2d}),
}


@generator(name=CONVOLUTIONS)
def non_finite_convolution(case: Case, name: str) -> Outputs:
    channels, size, parameters = CONVOLUTIONS[name]
    return case.convolve(spoilt(case, channels, size), channels, **{"activation": None} | parameters)


@generator(mode=["max", "average", "l2"], window=[{}, {"kernel": (3, 3), "strides": (2, 2), "pads": SAME}])
def non_finite_pooling(case: Case, mode: Any, window: Any) -> Outputs:
    return case.add(layers.Pooling2d(mode, **window), spoilt(case, 5))


@generator(reduction=["sum", "max", "min"])
def non_finite_reduce(case: Case, reduction: Reduction) -> Outputs:
    x = spoilt(case, 5)
    return [case.add(layers.Reduce(reduction, axes), x) for axes in [(1,), (2, 3)]]


@generator(kind=["Multiplication", "Addition", "Subtraction", "Division", "Maximum", "Minimum", "ParametricRelu"])
def non_finite_arithmetic(case: Case, kind: Any) -> Outputs:
    return case.add(getattr(layers, kind)(), case.given(SPECIAL[:, None]), case.given(SPECIAL))


@generator(activation=[*ACTIVATIONS, layers.Activation("exp"), layers.Activation("erf"), layers.Activation("sqrt")])
def non_finite_activation(case: Case, activation: layers.Activation) -> Outputs:
    return case.add(activation, case.given(SPECIAL))
