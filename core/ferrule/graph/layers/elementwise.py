"""Layers whose every output element depends on the input elements at the same place."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
import numpy.typing as npt

from ferrule.graph.descriptor import Descriptor, Requirements
from ferrule.graph.dims import Shape
from ferrule.graph.tensor import Quantisation, TensorInfo

Function: TypeAlias = Literal[
    "relu", "clip", "leaky_relu", "elu", "sigmoid", "tanh", "hard_sigmoid", "hard_swish", "swish", "softplus",
    "gelu", "abs", "neg", "sqrt", "exp", "log", "erf", "floor", "ceil", "round", "sin", "cos",
]  # fmt: skip
UnaryFunction: TypeAlias = Literal[
    "tan", "asin", "acos", "atan", "sinh", "cosh", "asinh", "acosh", "atanh", "log1p", "expm1"
]  # fmt: skip
BinaryFunction: TypeAlias = Literal[
    "fmod", "atan2", "bitwise_and", "bitwise_or", "bitwise_xor", "left_shift", "right_shift"
]
Relation: TypeAlias = Literal["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"]


@dataclass(frozen=True)
class Elementwise(Descriptor):
    """Inputs are broadcast against each other by numpy's rule."""

    def permuted(self, order: Sequence[int]) -> Descriptor | None:
        return self


@dataclass(frozen=True)
class Activation(Elementwise):
    """A function of one value, as a layer or fused into one.

    clip keeps values from `alpha` to `beta`; leaky_relu and elu scale their negative side by `alpha`;
    hard_sigmoid is `alpha * x + beta`, kept from 0 to 1; round takes halves to even.
    """

    function: Function
    alpha: float = 0.0
    beta: float = 0.0

    @property
    def bounds(self) -> tuple[float, float] | None:
        """The lowest and highest result, if the function does nothing but clamp."""
        return {"relu": (0, math.inf), "clip": (min(self.alpha, self.beta), self.beta)}.get(self.function)

    def infer(self, inputs: Sequence[TensorInfo], require: Requirements) -> TensorInfo:
        [x] = inputs
        require.choice("the function", self.function, Function)
        require.that(
            isinstance(self.alpha, int | float) and isinstance(self.beta, int | float), "alpha and beta must be numbers"
        )
        require.that(not x.quantisation, "a quantised tensor must be dequantised first")
        on_integers = x.dtype.kind in "iu" and self.function in ("relu", "clip", "abs", "neg")
        require.that(x.dtype.kind == "f" or on_integers, f"{self.function} is not defined on {x.dtype}")
        return x


@dataclass(frozen=True, kw_only=True)
class Requantising(Descriptor):
    """A layer whose result, on quantised inputs, has its own `quantisation`: by default the first input's."""

    quantisation: Quantisation | None = None

    def result(self, x: TensorInfo, shape: Shape, require: Requirements) -> TensorInfo:
        require.that(x.quantisation or not self.quantisation, "only quantised inputs give a quantised result")
        require.that(not x.quantisation or x.dtype.itemsize <= 2, f"quantised {x.dtype} is only for biases")
        result = TensorInfo(shape, x.dtype, self.quantisation or x.quantisation)
        require.that(not (x.per_channel or result.per_channel), "only weights may be quantised per channel")
        return result


@dataclass(frozen=True, kw_only=True)
class Activated(Requantising):
    """A layer with a fused `activation`. On integers, that can only be one that clamps."""

    activation: Activation | None = None

    def result(self, x: TensorInfo, shape: Shape, require: Requirements) -> TensorInfo:
        if self.activation:
            require.choice("the activation", self.activation.function, Function)
            require.that(x.dtype.kind == "f" or self.activation.bounds, "integers can only fuse relu or clip")
        return super().result(x, shape, require)


@dataclass(frozen=True)
class Arithmetic(Elementwise, Activated):
    """An operation on two tensors of one type. Plain integers wrap."""

    arity = (2, 2)

    def infer(self, inputs: Sequence[TensorInfo], require: Requirements) -> TensorInfo:
        a, b = inputs
        _require_same_type(a, b, require)
        require.that(a.dtype.kind in "fiu", f"arithmetic is not defined on {a.dtype}")
        require.that(not a.quantisation or isinstance(self, Multiplication), "its inputs must be dequantised first")
        require.that(not b.per_channel, "only weights may be quantised per channel")
        return self.result(a, require.broadcast(a.shape, b.shape), require)


class Multiplication(Arithmetic):
    """a * b. Quantised results round half to even and saturate."""


class Addition(Arithmetic):
    """a + b."""


class Subtraction(Arithmetic):
    """a - b."""


class Division(Arithmetic):
    """a / b. Integers round towards zero."""


class Maximum(Arithmetic):
    """The larger of a and b, or NaN if either is."""


class Minimum(Arithmetic):
    """The smaller of a and b, or NaN if either is."""


class ParametricRelu(Arithmetic):
    """a, times b where a is negative."""


class Power(Arithmetic):
    """a ** b."""


@dataclass(frozen=True)
class Unary(Elementwise):
    """One of C's less common functions of a float. Unlike an Activation, it is never fused."""

    function: UnaryFunction

    def infer(self, inputs: Sequence[TensorInfo], require: Requirements) -> TensorInfo:
        require.choice("the function", self.function, UnaryFunction)
        require.that(inputs[0].dtype.kind == "f", f"it needs floats, not {inputs[0]}")
        return inputs[0]


@dataclass(frozen=True)
class Binary(Elementwise):
    """C's fmod or atan2 of floats, or an operation on the bits of integers. A shift may move every bit out."""

    arity = (2, 2)
    function: BinaryFunction

    def infer(self, inputs: Sequence[TensorInfo], require: Requirements) -> TensorInfo:
        a, b = inputs
        require.choice("the function", self.function, BinaryFunction)
        _require_same_type(a, b, require)
        kinds = "f" if self.function in ("fmod", "atan2") else "iu"
        require.that(a.dtype.kind in kinds and not a.quantisation, f"{self.function} is not defined on {a}")
        return a.with_shape(require.broadcast(a.shape, b.shape))


@dataclass(frozen=True)
class Comparison(Elementwise):
    """Whether `relation` holds between a and b."""

    arity = (2, 2)
    relation: Relation

    def infer(self, inputs: Sequence[TensorInfo], require: Requirements) -> TensorInfo:
        a, b = inputs
        require.choice("the relation", self.relation, Relation)
        _require_same_type(a, b, require)
        require.that(a.quantisation == b.quantisation, "its inputs are quantised differently")
        return TensorInfo(require.broadcast(a.shape, b.shape), bool)


@dataclass(frozen=True)
class Select(Elementwise):
    """The second input where the first is true, else the third."""

    arity = (3, 3)

    def infer(self, inputs: Sequence[TensorInfo], require: Requirements) -> TensorInfo:
        condition, a, b = inputs
        require.that(condition.dtype == bool, f"the condition must be bool, not {condition.dtype}")
        _require_same_type(a, b, require)
        require.that(a.quantisation == b.quantisation, "its inputs are quantised differently")
        return a.with_shape(require.broadcast(condition.shape, a.shape, b.shape))


@dataclass(frozen=True)
class Cast(Elementwise):
    """Converts stored values to `dtype`. Floats become integers by dropping their fraction."""

    takes_compact_types = True
    dtype: npt.DTypeLike

    def infer(self, inputs: Sequence[TensorInfo], require: Requirements) -> TensorInfo:
        return TensorInfo(inputs[0].shape, self.dtype)


@dataclass(frozen=True)
class Quantize(Elementwise):
    """Divides floats by the scale, rounds half to even, adds the zero point and saturates."""

    dtype: npt.DTypeLike
    quantisation: Quantisation

    def infer(self, inputs: Sequence[TensorInfo], require: Requirements) -> TensorInfo:
        require.that(inputs[0].dtype.kind == "f", f"only floats can be quantised, not {inputs[0]}")
        require.that(self.quantisation, "it needs a quantisation")
        return TensorInfo(inputs[0].shape, self.dtype, self.quantisation)

    def permuted(self, order: Sequence[int]) -> Descriptor | None:
        return self if self.quantisation.axis is None else None


@dataclass(frozen=True)
class Dequantize(Elementwise):
    """The real values of a quantised tensor."""

    dtype: npt.DTypeLike = np.float32

    def infer(self, inputs: Sequence[TensorInfo], require: Requirements) -> TensorInfo:
        require.that(inputs[0].quantisation, f"its input, {inputs[0]}, is not quantised")
        require.that(np.dtype(self.dtype).kind == "f", f"real values are floats, not {np.dtype(self.dtype)}")
        return TensorInfo(inputs[0].shape, self.dtype)


def _require_same_type(a: TensorInfo, b: TensorInfo, require: Requirements) -> None:
    same = a.dtype == b.dtype and bool(a.quantisation) == bool(b.quantisation)
    require.that(same, f"its inputs differ in type: {a} and {b}")
