"""Elementwise operations that take several layers."""

import math

import numpy as np

from ferrule.formats.lowering.context import Lowering
from ferrule.graph import Tensor, layers
from ferrule.graph.layers import Activation, Multiplication


def prelu(node: Lowering, x: Tensor, slope: Tensor) -> Tensor:
    if slope.value is not None and slope.value.size == 1 and x.dtype.kind == "f":
        return node.add(Activation("leaky_relu", slope.value.item()), x)
    return node.add(layers.ParametricRelu(), x, slope)


def power(node: Lowering, x: Tensor, exponent: Tensor) -> Tensor:
    if exponent.value is not None and exponent.info.size == 1 and exponent.rank <= x.rank and exponent.value == 2:
        return node.add(Multiplication(), x, x)
    common = np.float64 if x.dtype.kind != "f" and exponent.dtype.kind == "f" else x.dtype
    return node.cast(node.add(layers.Power(), node.cast(x, common), node.cast(exponent, common)), x.dtype)


def gelu(node: Lowering, x: Tensor, approximate: bool) -> Tensor:
    if not approximate:
        return node.apply("gelu", x)
    cubic = node.plus(x, node.times(node.times(node.times(x, x), x), 0.044715))
    step = node.apply("tanh", node.times(cubic, math.sqrt(2 / math.pi)))
    return node.times(node.times(x, 0.5), node.plus(step, 1))


def remainder(node: Lowering, a: Tensor, b: Tensor) -> Tensor:
    """With the sign of a."""
    if a.dtype.kind == "f":
        return node.add(layers.Binary("fmod"), a, b)
    return node.minus(a, node.times(node.over(a, b), b))


def modulo(node: Lowering, a: Tensor, b: Tensor) -> Tensor:
    """With the sign of b."""
    left, right = map(node.builder.known, (a, b))
    if left is not None and right is not None and a.dtype == b.dtype and a.dtype in (np.int32, np.int64):
        sizes = np.asarray(left.astype(object) % right.astype(object), object)
        return node.cast(node.builder.from_sizes(sizes, node.name), a.dtype)
    rest = remainder(node, a, b)
    wrong_sign = node.select(
        node.compare(b, "less", 0), node.compare(rest, "greater", 0), node.compare(rest, "less", 0)
    )
    return node.select(wrong_sign, node.plus(rest, b), rest)


def sign(node: Lowering, x: Tensor) -> Tensor:
    y = node.select(node.compare(x, "greater", 0), 1, x)
    return node.select(node.compare(x, "less", 0), node.apply("neg", node.constant(1, x.dtype)), y)


def not_(node: Lowering, x: Tensor) -> Tensor:
    return node.compare(x, "equal", False)


def and_(node: Lowering, a: Tensor, b: Tensor) -> Tensor:
    return node.select(a, b, False)


def or_(node: Lowering, a: Tensor, b: Tensor) -> Tensor:
    return node.select(a, True, b)
