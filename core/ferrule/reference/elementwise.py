"""Elementwise layers in numpy."""

import math
from collections.abc import Callable

import numpy as np

from ferrule.graph import Array, TensorInfo, layers, quantised
from ferrule.reference.dispatch import Operand, implements


def _sigmoid(x: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-x)))


_FUNCTIONS: dict[str, Callable[[Array, float, float], Array]] = {
    "relu": lambda x, alpha, beta: np.maximum(x, 0),
    "clip": lambda x, alpha, beta: np.clip(x, alpha, beta),
    "leaky_relu": lambda x, alpha, beta: np.where(x < 0, x * alpha, x),
    "elu": lambda x, alpha, beta: np.where(x < 0, np.expm1(x) * alpha, x),
    "sigmoid": lambda x, alpha, beta: _sigmoid(x),
    "hard_sigmoid": lambda x, alpha, beta: np.clip(x * alpha + beta, 0, 1),
    "hard_swish": lambda x, alpha, beta: x * np.clip(x / 6 + 0.5, 0, 1),
    "swish": lambda x, alpha, beta: x * _sigmoid(x),
    "softplus": lambda x, alpha, beta: np.logaddexp(x, 0),
    "neg": lambda x, alpha, beta: -x,
    "erf": lambda x, alpha, beta: np.vectorize(math.erf, [x.dtype])(x),
    "gelu": lambda x, alpha, beta: x / 2 * np.vectorize(math.erfc, [x.dtype])(x * -math.sqrt(0.5)),
}  # The other functions have numpy's names.


def activate(activation: layers.Activation | None, x: Array) -> Array:
    if activation is None:
        return x
    if x.dtype.kind in "iu" and activation.bounds:
        return np.clip(x, *quantised.stored_range(TensorInfo((), x.dtype), activation))
    if activation.function in _FUNCTIONS:
        return _FUNCTIONS[activation.function](x, activation.alpha, activation.beta)
    return np.asarray(getattr(np, activation.function)(x))


@implements
def activation(layer: layers.Activation, output: TensorInfo, x: Operand) -> Array:
    return activate(layer, x.data)


def _divide(a: Array, b: Array) -> Array:
    if a.dtype.kind == "f":
        return np.asarray(a / b)
    if not b.all():
        raise ZeroDivisionError("integer division by zero")
    return np.asarray((a - np.fmod(a, b)) // b)


def _power(a: Array, b: Array) -> Array:
    if a.dtype.kind != "i":
        return np.asarray(a**b)
    return np.where((b < 0) & (np.abs(a) != 1), 0, a ** np.abs(b))


_OPERATIONS: dict[type, Callable[[Array, Array], Array]] = {
    layers.Multiplication: np.multiply,
    layers.Addition: np.add,
    layers.Subtraction: np.subtract,
    layers.Division: _divide,
    layers.Maximum: np.maximum,
    layers.Minimum: np.minimum,
    layers.ParametricRelu: lambda a, b: np.where(a < 0, a * b, a),
    layers.Power: _power,
}


@implements
def arithmetic(layer: layers.Arithmetic, output: TensorInfo, a: Operand, b: Operand) -> Array:
    if output.quantisation:
        products = quantised.centred(*a) * quantised.centred(*b)
        return quantised.for_products(a.info, b.info, output, layer.activation).apply(products)
    return activate(layer.activation, _OPERATIONS[type(layer)](a.data, b.data))


@implements
def function(layer: layers.Unary | layers.Binary, output: TensorInfo, *inputs: Operand) -> Array:
    return np.asarray(getattr(np, layer.function)(*(operand.data for operand in inputs)))


@implements
def comparison(layer: layers.Comparison, output: TensorInfo, a: Operand, b: Operand) -> Array:
    return np.asarray(getattr(np, layer.relation)(a.data, b.data))


@implements
def select(layer: layers.Select, output: TensorInfo, condition: Operand, a: Operand, b: Operand) -> Array:
    return np.where(condition.data, a.data, b.data)


@implements
def cast(layer: layers.Cast, output: TensorInfo, x: Operand) -> Array:
    return x.data


@implements
def quantize(layer: layers.Quantize, output: TensorInfo, x: Operand) -> Array:
    scales, zero_points = layer.quantisation.arrays(output.rank)
    limits = np.iinfo(output.dtype)
    stored = np.rint(x.data / scales) + zero_points
    return np.asarray(np.fmin(np.fmax(stored, limits.min), limits.max))  # NaN becomes the lowest value.


@implements
def dequantize(layer: layers.Dequantize, output: TensorInfo, x: Operand) -> Array:
    assert x.info.quantisation
    return quantised.centred(*x).astype(np.float32) * x.info.quantisation.arrays(output.rank)[0]
