"""Each family of layers on every element type that it is defined on, mostly at two shapes."""

from typing import Any, get_args

import numpy as np

from ferrule.graph import Quantisation, Shape, layers
from ferrule.graph.layers.elementwise import Function, Relation
from ferrule.graph.layers.reduction import Reduction
from ferrule.testing.case import EVERY_TYPE, FLOATS, INTEGERS, NUMBERS, QUANTISED, SAME, Case
from ferrule.testing.generators.elementwise import OPERATIONS
from ferrule.testing.recipes import Outputs, generator

_PARAMETERS = {"clip": (-1, 2), "leaky_relu": (0.1,), "elu": (0.7,), "hard_sigmoid": (0.2, 0.5)}


def _shape(case: Case) -> Shape:
    return case.open_size(3, 2), case.open_size(5, 37)


@generator(function=get_args(Function), dtype=[*FLOATS, "float64"])
def typed_activation(case: Case, function: Function, dtype: str) -> Outputs:
    activation = layers.Activation(function, *_PARAMETERS.get(function, ()))
    halves = case.given(np.arange(-3, 3.5, 0.5).astype(dtype))
    return [case.add(activation, x) for x in (case.variable(_shape(case), dtype), case.variable((), dtype), halves)]


@generator(function=["relu", "clip", "abs", "neg"], dtype=INTEGERS)
def typed_integer_activation(case: Case, function: Function, dtype: str) -> Outputs:
    return case.add(layers.Activation(function, *_PARAMETERS.get(function, ())), case.variable(_shape(case), dtype))


@generator(operation=[layers.Multiplication, *OPERATIONS], dtype=NUMBERS)
def typed_arithmetic(case: Case, operation: type[layers.Arithmetic], dtype: str) -> Outputs:
    shape = _shape(case)
    a, b = case.variable(shape, dtype), case.variable(shape[1:], dtype)
    if operation is layers.Division and dtype in INTEGERS:
        b = case.whole_numbers((4, 1, 1), dtype, 1, 9)
    case.allow(scale=0.1)
    return case.add(operation(), a, b)


@generator(dtype=["int8", "int16", "int32", "int64"])
def typed_division_rounds_towards_zero(case: Case, dtype: str) -> Outputs:
    a = case.given(np.array([[np.iinfo(dtype).min], [-7], [0], [7], [np.iinfo(dtype).max]], dtype))
    return case.add(layers.Division(), a, case.given(np.array([-128, -2, -1, 1, 2, 7], dtype)))


@generator(dtype=NUMBERS)
def typed_power(case: Case, dtype: str) -> Outputs:
    return case.add(layers.Power(), case.whole_numbers((3, 19), dtype, 1, 4), case.whole_numbers((19,), dtype, 0, 3))


@generator(relation=get_args(Relation), dtype=EVERY_TYPE)
def typed_comparison(case: Case, relation: Relation, dtype: str) -> Outputs:
    shape, comparison = _shape(case), layers.Comparison(relation)
    ties = case.add(comparison, case.whole_numbers((3, 19), dtype, 0, 2), case.whole_numbers((3, 1), dtype, 0, 2))
    return ties, case.add(comparison, case.variable(shape, dtype), case.variable(shape[1:], dtype))


@generator(dtype=EVERY_TYPE)
def typed_select(case: Case, dtype: str) -> Outputs:
    shape = _shape(case)
    case.allow(tolerance=0)
    return case.add(
        layers.Select(), case.variable(shape, bool), case.variable(shape[1:], dtype), case.variable((), dtype)
    )


@generator(dtype=EVERY_TYPE, other=["float32", "int32"])
def typed_cast(case: Case, dtype: str, other: str) -> Outputs:
    """To `other` and from it, on values that every type can hold the whole part of."""
    values = np.minimum(np.abs(case.values((3, 37), "float64", 30)), 127)
    pairs = (dtype, other), (other, dtype)
    return [case.add(layers.Cast(target), case.given(values.astype(source))) for source, target in pairs]


@generator(dtype=EVERY_TYPE)
def typed_cast_to_every_type(case: Case, dtype: str) -> Outputs:
    """Integers come from their whole range, and wrap."""
    x = case.whole_numbers((37,), dtype, 0, 127) if dtype.startswith("float") else case.variable((37,), dtype)
    return [case.add(layers.Cast(target), x) for target in EVERY_TYPE if target != dtype]


@generator(dtype=[*QUANTISED, "uint16", "int32"], real=[*FLOATS, "float64"])
def typed_quantisation_per_channel(case: Case, dtype: str, real: str) -> Outputs:
    shape, axis = [case.open_size(3, 1), 2, 19], case.between(0, 2)
    shape[axis] = 5
    quantisation = Quantisation([0.25, 0.01, 0.5, 2**-10, 0.0371], [0, 3, 127, 1, 50], axis)
    quantised = case.add(layers.Quantize(dtype, quantisation), case.variable(shape, real))
    return quantised, case.add(layers.Dequantize(real), case.variable(shape, dtype, quantisation))


@generator(reduction=get_args(Reduction), dtype=NUMBERS)
def typed_reduce(case: Case, reduction: Reduction, dtype: str) -> Outputs:
    x = case.whole_numbers((3, 5, 19), dtype, 1, 2) if reduction == "mean" else case.variable((2, *_shape(case)), dtype)
    case.allow(scale=1)
    return case.add(layers.Reduce(reduction, (1,)), x)


@generator(dtype=["float64", *INTEGERS])
def typed_batch_mat_mul(case: Case, dtype: str) -> Outputs:
    shape = _shape(case)
    return case.add(layers.BatchMatMul(), case.variable(shape, dtype), case.variable((2, shape[1], 3), dtype))


@generator(dtype=EVERY_TYPE)
def typed_movement(case: Case, dtype: str) -> Outputs:
    rows, columns = _shape(case)
    x = case.variable((1, 4, rows, columns), dtype)
    moves = [
        layers.Transpose((0, 3, 1, 2)),
        layers.Reshape((rows, 4 * columns)),
        layers.Slice((0, 3, 1, 0), (1, 2, rows - 1, columns), (1, -2, 1, 1)),
        layers.Pad(((0, 0), (0, 0), (1, 0), (2, 1)), "edge"),
        layers.Broadcast((2, 1, 1, 1)),
        layers.DepthToSpace(2),
    ]
    case.allow(tolerance=0)
    return [case.add(layers.Concat(3), x, x), *(case.add(move, x) for move in moves)]


@generator(dtype=["float64", "uint16"])
def typed_image_layers(case: Case, dtype: str) -> Outputs:
    """The types that the generators of these layers leave out."""
    x = case.data(case.image("NCHW", 3, (3, 3), spread=3), dtype)
    modes: list[Any] = ["max", "average"]
    return [
        case.convolve(x, 5, (3, 3), pads=SAME),
        case.convolve(x, 2, (2, 3), layers.TransposeConvolution2d, strides=(2, 2)),
        case.weighted(layers.FullyConnected, case.data((3, 17), dtype), (5, 17)),
        *(case.add(layers.Pooling2d(mode, (2, 3)), x) for mode in modes),
        *([case.add(layers.Softmax(1), x)] if x.dtype.kind == "f" else []),
    ]


@generator(dtype=EVERY_TYPE)
def typed_resize(case: Case, dtype: str) -> Outputs:
    rows, columns = _shape(case)
    resize = layers.Resize((1, 3, 2 * rows, 2 * columns), "nearest", "asymmetric", "floor")
    return case.add(resize, case.variable((1, 3, rows, columns), dtype))


@generator(dtype=QUANTISED)
def typed_reinterpret(case: Case, dtype: str) -> Outputs:
    return case.add(layers.Reinterpret(case.quantisation(dtype)), case.variable(_shape(case), dtype))
