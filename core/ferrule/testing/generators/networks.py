"""Whole graphs, in which a backend fuses layers, changes layouts and reuses memory."""

from typing import Any

import numpy as np

from ferrule.graph import Tensor, layers
from ferrule.graph.layers.image import Layout
from ferrule.testing.case import DTYPES, LAYOUTS, QUANTISED, SAME, Case
from ferrule.testing.networks import random_network
from ferrule.testing.recipes import Outputs, generator


@generator(variant=range(40))
def network(case: Case, variant: int) -> Outputs:
    case.threads = variant % 3 + 1
    return random_network(case, LAYOUTS[variant % 4 == 0])


@generator(variant=range(6))
def network_in_half_precision(case: Case, variant: int) -> Outputs:
    case.allow(tolerance=2e-2)
    return random_network(case, LAYOUTS[variant % 2], "float16", blocks=3)


def four_layers(case: Case, x: Tensor, layout: Layout = "NCHW") -> Tensor:
    y = case.convolve(x, 8, (4, 4), layers.TransposeConvolution2d, layout, strides=(2, 2), pads=SAME)
    gate = case.add(layers.Pooling2d("average", layout=layout), y)
    gated = case.add(layers.Multiplication(quantisation=case.quantisation(x.dtype)), y, gate)
    pooled = case.add(layers.Pooling2d("max", (2, 2), layout=layout, strides=(2, 2)), gated)
    return case.convolve(case.add(layers.DepthToSpace(2, layout=layout), pooled), 5, (3, 3), layout=layout, pads=SAME)


@generator(dtype=QUANTISED, layout=LAYOUTS)
def quantised_network(case: Case, dtype: str, layout: Layout) -> Outputs:
    return four_layers(case, case.data(case.image(layout, 3, spread=5), dtype), layout)


@generator(dtype=DTYPES, batches=[(0, 2), (1, 0)])
def empty_batch(case: Case, dtype: str, batches: Any) -> Outputs:
    case.allow(tolerance=1e-2)
    return four_layers(case, case.data((case.open_size(*batches), 3, 2, 3), dtype))


@generator()
def every_tensor_inside_a_fusion_is_an_output(case: Case) -> Outputs:
    x = case.data((2, 5, 4, 7))
    raw = case.convolve(x, 5, (3, 3), pads=SAME, activation=None)
    summed = case.add(layers.Addition(), raw, x)
    active = case.add(layers.Activation("relu"), summed)
    return raw, summed, active, case.add(layers.Multiplication(), active, case.constant(np.float32(3)))


@generator()
def outputs_that_are_inputs_constants_or_duplicates(case: Case) -> Outputs:
    x = case.data((1, 3, 4, 5))
    case.data((2,))  # An input that nothing reads.
    y = case.convolve(x, 4, (1, 1))
    return x, y, case.constant(case.values((2, 3), "float32")), y, case.add(layers.Reshape((80,)), y)


@generator(threads=[1, 2, 3])
def work_large_enough_to_share_between_threads(case: Case, threads: int) -> Outputs:
    x = case.convolve(case.data((2, 16, 21, 23)), 40, (1, 1))
    x = case.convolve(x, 40, (3, 3), groups=40, pads=SAME)
    case.threads = threads
    return case.add(layers.Pooling2d("max", (2, 2), strides=(2, 2)), x), x
