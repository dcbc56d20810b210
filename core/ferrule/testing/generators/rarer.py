"""Layers that few models need."""

from typing import get_args

import numpy as np

from ferrule.graph import layers
from ferrule.graph.layers.elementwise import BinaryFunction, UnaryFunction
from ferrule.graph.layers.reduction import Accumulation, Extreme
from ferrule.testing.case import FLOATS, INTEGERS, NUMBERS, Case
from ferrule.testing.recipes import Outputs, generator

_REALS = [*FLOATS, "float64"]


@generator(function=get_args(UnaryFunction), dtype=_REALS)
def unary(case: Case, function: UnaryFunction, dtype: str) -> Outputs:
    return case.add(layers.Unary(function), case.variable((case.open_size(3, 1), 37), dtype))


@generator(function=["fmod", "atan2"], dtype=_REALS)
@generator(function=["bitwise_and", "bitwise_or", "bitwise_xor", "left_shift", "right_shift"], dtype=INTEGERS)
def binary(case: Case, function: BinaryFunction, dtype: str) -> Outputs:
    shifts = np.arange(37) * 2 % (8 * np.dtype(dtype).itemsize + 3)
    b = case.given(shifts.astype(dtype)) if "shift" in function else case.variable((37,), dtype)
    return case.add(layers.Binary(function), case.variable((case.open_size(3, 1), 37), dtype), b)


@generator(reduction=get_args(Extreme), dtype=NUMBERS)
def arg_reduce(case: Case, reduction: Extreme, dtype: str) -> Outputs:
    tensors = case.variable((case.open_size(3, 1), 37), dtype), case.whole_numbers((5, 19), dtype, 0, 3)
    return [
        case.add(layers.ArgReduce(reduction, case.between(0, 1), last), x) for x in tensors for last in (False, True)
    ]


@generator(descending=[False, True], dtype=NUMBERS)
def arg_sort(case: Case, descending: bool, dtype: str) -> Outputs:
    tensors = case.variable((case.open_size(3, 1), 37), dtype), case.whole_numbers((5, 19), dtype, 0, 3)
    return [case.add(layers.ArgSort(case.between(0, 1), descending), x) for x in tensors]


@generator(reduction=get_args(Accumulation), dtype=NUMBERS)
def cumulative(case: Case, reduction: Accumulation, dtype: str) -> Outputs:
    x = case.variable((case.open_size(3, 1), 5, 7), dtype)
    return [case.add(layers.Cumulative(reduction, axis), x) for axis in range(3)]


@generator(inverse=[False, True], dtype=_REALS)
def fourier(case: Case, inverse: bool, dtype: str) -> Outputs:
    return case.add(layers.Fourier(inverse), case.variable((3, case.open_size(16, 7), 2), dtype))
