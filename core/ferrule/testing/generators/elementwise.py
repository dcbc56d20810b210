"""Arithmetic, activations and conversions."""

from typing import Any

import numpy as np

from ferrule.graph import Quantisation, Tensor, layers
from ferrule.plugin.regions import Ints
from ferrule.testing.case import ACTIVATIONS, CLAMPS, DTYPES, FLOATS, QUANTISED, Case
from ferrule.testing.recipes import Outputs, generator

_PLAIN: list[Any] = ["abs", "neg", "sqrt", "exp", "erf", "gelu"]
FUNCTIONS = [*ACTIVATIONS, *map(layers.Activation, _PLAIN)]
OPERATIONS = [
    layers.Addition,
    layers.Subtraction,
    layers.Division,
    layers.Maximum,
    layers.Minimum,
    layers.ParametricRelu,
]
BROADCASTS = [
    ((), ()),
    ((2, 17, 5, 7), (2, 17, 5, 7)),
    ((2, 17, 5, 7), (17, 1, 1)),
    ((2, 1, 1, 37), (2, 5, 3, 37)),
    ((), (3, 70)),
    ((131,), (1,)),
    ((3, 1, 5, 1), (4, 1, 19)),
    ((2, 1, 3, 1, 2, 1), (1, 3, 1, 2, 1, 5)),
]


def operands(case: Case, shapes: tuple[Ints, Ints], dtype: str) -> list[Tensor]:
    """Two tensors, of which one may be constant."""
    tensors = [case.data(shape, dtype) for shape in shapes]
    for index in case.pick([], [], [0], [1]):
        tensors[index] = case.constant(case.values(shapes[index], dtype), case.quantisation(dtype))
    return tensors


@generator(dtype=DTYPES, shapes=BROADCASTS, fused=[False, True])
def multiplication(case: Case, dtype: str, shapes: tuple[Ints, Ints], fused: bool) -> Outputs:
    activation = case.pick(*(ACTIVATIONS if dtype in FLOATS else CLAMPS)) if fused else None
    multiplication = layers.Multiplication(activation=activation, quantisation=case.quantisation(dtype))
    return case.add(multiplication, *operands(case, shapes, dtype))


@generator(dtype=DTYPES)
def open_sizes_broadcast_one_way_then_the_other(case: Case, dtype: str) -> Outputs:
    a = case.data((case.open_size(1, 5), case.open_size(19, 1)), dtype)
    b = case.data((case.open_size(4, 5), case.open_size(19, 7)), dtype)
    return case.add(layers.Multiplication(), a, b), case.add(layers.Multiplication(), a, a)


@generator(dtype=[*QUANTISED, "int32"], activation=[None, layers.Activation("relu")])
def plain_integer_products_wrap(case: Case, dtype: str, activation: layers.Activation) -> Outputs:
    a, b = case.variable((3, 1, 37), dtype), case.variable((5, 37), dtype)
    return case.add(layers.Multiplication(activation=activation), a, b)


@generator(operation=OPERATIONS, shapes=BROADCASTS)
def arithmetic(case: Case, operation: type[layers.Arithmetic], shapes: tuple[Ints, Ints]) -> Outputs:
    descriptor = operation(activation=case.pick(None, None, *CLAMPS))
    case.allow(scale=0.1)
    return case.add(descriptor, *operands(case, shapes, case.pick("float32", *FLOATS)))


@generator(activation=FUNCTIONS, dtype=FLOATS)
def activation(case: Case, activation: layers.Activation, dtype: str) -> Outputs:
    values = np.concatenate([np.linspace(-9, 9, 301), [0, 1e-4, -1e-4, 20, -20, 80, -80, 200, -200, 6e4, -6e4]])
    tolerance = 1e-5 if dtype == "float32" else None
    case.allow(tolerance=tolerance, scale=0.2)
    return case.add(activation, case.given(values.astype(dtype)))


@generator()
def every_half_converts_to_float_and_back(case: Case) -> Outputs:
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    halves[np.isnan(halves)] = np.nan  # Signalling NaNs make numpy warn.
    floats = halves[np.isfinite(halves)].astype(np.float32)
    ties = (floats[1:] + floats[:-1]) / 2
    wide = case.add(layers.Cast(np.float32), case.given(halves))
    beyond = np.array([65519, 65520, -1e9, np.inf, np.nan, 1e-10], np.float32)
    narrow = case.add(layers.Cast(np.float16), case.given(np.concatenate([floats, ties, beyond])))
    case.allow(tolerance=0)
    return wide, narrow


@generator(dtype=QUANTISED, scale=[0.25, 0.1, 0.0371])
def quantize_rounds_half_to_even_and_saturates(case: Case, dtype: str, scale: float) -> Outputs:
    halves = np.arange(-601, 602) / 2 * np.float32(scale)
    x = case.given(np.concatenate([halves, case.values(99, "float32"), [1e9, -1e9, 1e30, np.inf, -np.inf]], dtype="f"))
    return case.add(layers.Quantize(dtype, Quantisation(scale, 3)), x)


@generator(dtype=QUANTISED, real=FLOATS)
def dequantize(case: Case, dtype: str, real: str) -> Outputs:
    y = case.add(layers.Dequantize(real), case.data((case.open_size(3, 1), 37), dtype))
    case.allow(tolerance=0 if real == "float32" else None)
    return y
