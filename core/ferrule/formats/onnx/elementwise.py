"""Elementwise operators."""

import math
from functools import reduce

import numpy as np

from ferrule.errors import UnsupportedError
from ferrule.formats.lowering import elementwise
from ferrule.formats.onnx.node import OPERATORS, Node, operator
from ferrule.graph import Descriptor, Tensor, layers
from ferrule.graph.layers import Activation, Addition, Comparison, Multiplication

_ONE_LAYER: dict[str, Descriptor] = {
    "Abs": Activation("abs"),
    "Ceil": Activation("ceil"),
    "Cos": Activation("cos"),
    "Erf": Activation("erf"),
    "Exp": Activation("exp"),
    "Floor": Activation("floor"),
    "HardSwish": Activation("hard_swish"),
    "Log": Activation("log"),
    "Neg": Activation("neg"),
    "Relu": Activation("relu"),
    "Round": Activation("round"),
    "Sigmoid": Activation("sigmoid"),
    "Sin": Activation("sin"),
    "Softplus": Activation("softplus"),
    "Sqrt": Activation("sqrt"),
    "Tanh": Activation("tanh"),
    "Tan": layers.Unary("tan"),
    "Asin": layers.Unary("asin"),
    "Acos": layers.Unary("acos"),
    "Atan": layers.Unary("atan"),
    "Sinh": layers.Unary("sinh"),
    "Cosh": layers.Unary("cosh"),
    "Asinh": layers.Unary("asinh"),
    "Acosh": layers.Unary("acosh"),
    "Atanh": layers.Unary("atanh"),
    "Log1p": layers.Unary("log1p"),
    "Expm1": layers.Unary("expm1"),
    "BitwiseAnd": layers.Binary("bitwise_and"),
    "BitwiseOr": layers.Binary("bitwise_or"),
    "BitwiseXor": layers.Binary("bitwise_xor"),
    "Add": Addition(),
    "Sub": layers.Subtraction(),
    "Mul": Multiplication(),
    "Div": layers.Division(),
    "Equal": Comparison("equal"),
    "Greater": Comparison("greater"),
    "GreaterOrEqual": Comparison("greater_equal"),
    "Less": Comparison("less"),
    "LessOrEqual": Comparison("less_equal"),
    "Xor": Comparison("not_equal"),
    "Where": layers.Select(),
}
_VARIADIC: dict[str, Descriptor] = {"Sum": Addition(), "Max": layers.Maximum(), "Min": layers.Minimum()}


@operator(*_ONE_LAYER)
def one_layer(node: Node, *inputs: Tensor) -> Tensor:
    return node.add(_ONE_LAYER[node.op_type], *inputs)


@operator(*_VARIADIC)
def variadic(node: Node, *inputs: Tensor) -> Tensor:
    return reduce(lambda a, b: node.add(_VARIADIC[node.op_type], a, b), inputs)


@operator("Mean")
def mean(node: Node, *inputs: Tensor) -> Tensor:
    total = reduce(lambda a, b: node.add(Addition(), a, b), inputs)
    return node.add(layers.Division(), total, node.constant(len(inputs), total.dtype))


@operator("LeakyRelu")
def leaky_relu(node: Node, x: Tensor, *, alpha: float = 0.01) -> Tensor:
    return node.add(Activation("leaky_relu", alpha), x)


@operator("Elu")
def elu(node: Node, x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return node.add(Activation("elu", alpha), x)


@operator("Selu")
def selu(node: Node, x: Tensor, *, alpha: float = 1.6732632423543772, gamma: float = 1.0507009873554805) -> Tensor:
    return node.add(Multiplication(), elu(node, x, alpha=alpha), node.constant(gamma, x.dtype))


@operator("Swish")
def swish(node: Node, x: Tensor, *, alpha: float = 1.0) -> Tensor:
    steeper = x if alpha == 1 else node.add(Multiplication(), x, node.constant(alpha, x.dtype))
    return node.add(Multiplication(), x, node.add(Activation("sigmoid"), steeper))


@operator("Mish")
def mish(node: Node, x: Tensor) -> Tensor:
    return node.add(Multiplication(), x, node.add(Activation("tanh"), node.add(Activation("softplus"), x)))


@operator("HardSigmoid")
def hard_sigmoid(node: Node, x: Tensor, *, alpha: float = 0.2, beta: float = 0.5) -> Tensor:
    return node.add(Activation("hard_sigmoid", alpha, beta), x)


@operator("Clip")
def clip(node: Node, x: Tensor, low: Tensor | None = None, high: Tensor | None = None, **attributes: float) -> Tensor:
    if all(bound is None or bound.is_constant for bound in (low, high)):
        alpha = node.value(low, "min").item() if low else attributes.get("min", -math.inf)
        beta = node.value(high, "max").item() if high else attributes.get("max", math.inf)
        return node.add(Activation("clip", alpha, beta), x)
    x = node.add(layers.Maximum(), x, low) if low else x
    return node.add(layers.Minimum(), x, high) if high else x


@operator("Reciprocal")
def reciprocal(node: Node, x: Tensor) -> Tensor:
    return node.add(layers.Division(), node.constant(1, x.dtype), x)


@operator("Identity")
def identity(node: Node, x: Tensor) -> Tensor:
    return x


@operator("Dropout")
def dropout(
    node: Node, x: Tensor, rate: Tensor | None = None, training: Tensor | None = None, **attributes: object
) -> list[Tensor]:
    if training and node.value(training, "training_mode").any():
        raise UnsupportedError("training mode is not supported")
    return [x, node.add(layers.Broadcast(x.shape), node.constant(1, bool if node.opset >= 10 else x.dtype))]


@operator("Mod")
def mod(node: Node, a: Tensor, b: Tensor, *, fmod: int = 0) -> Tensor:
    if fmod:
        return elementwise.remainder(node, a, b)
    return elementwise.modulo(node, a, b)


@operator("Gelu")
def gelu(node: Node, x: Tensor, *, approximate: str = "none") -> Tensor:
    return elementwise.gelu(node, x, {"none": False, "tanh": True}[approximate])


@operator("BitwiseNot")
def bitwise_not(node: Node, x: Tensor) -> Tensor:
    return node.add(layers.Binary("bitwise_xor"), x, node.constant(~np.zeros((), x.dtype)))


@operator("BitShift")
def bit_shift(node: Node, x: Tensor, amount: Tensor, *, direction: str) -> Tensor:
    shifts = {"LEFT": layers.Binary("left_shift"), "RIGHT": layers.Binary("right_shift")}
    return node.add(shifts[direction], x, amount)


@operator("IsNaN")
def is_nan(node: Node, x: Tensor) -> Tensor:
    return node.compare(x, "not_equal", x)


@operator("IsInf")
def is_inf(node: Node, x: Tensor, *, detect_negative: int = 1, detect_positive: int = 1) -> Tensor:
    below = node.compare(x, "equal", -math.inf if detect_negative else math.nan)
    return elementwise.or_(node, below, node.compare(x, "equal", math.inf if detect_positive else math.nan))


OPERATORS.update(And=elementwise.and_, Or=elementwise.or_, Not=elementwise.not_)
OPERATORS.update(Pow=elementwise.power, PRelu=elementwise.prelu, Sign=elementwise.sign)
