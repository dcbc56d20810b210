"""Elementwise operators."""

from functools import reduce

from ferrule.formats.lowering import elementwise
from ferrule.formats.tflite.operation import Complex, Operation, operator
from ferrule.graph import Descriptor, Tensor, layers
from ferrule.graph.layers import Activation, Comparison

_ONE_LAYER: dict[str, Descriptor] = {
    "ABS": Activation("abs"),
    "CEIL": Activation("ceil"),
    "COS": Activation("cos"),
    "ELU": Activation("elu", 1),
    "EXP": Activation("exp"),
    "FLOOR": Activation("floor"),
    "HARD_SWISH": Activation("hard_swish"),
    "LOG": Activation("log"),
    "LOGISTIC": Activation("sigmoid"),
    "NEG": Activation("neg"),
    "RELU": Activation("relu"),
    "RELU6": Activation("clip", 0, 6),
    "RELU_0_TO_1": Activation("clip", 0, 1),
    "RELU_N1_TO_1": Activation("clip", -1, 1),
    "ROUND": Activation("round"),
    "SIN": Activation("sin"),
    "SQRT": Activation("sqrt"),
    "TANH": Activation("tanh"),
    "ADD": layers.Addition(),
    "SUB": layers.Subtraction(),
    "MUL": layers.Multiplication(),
    "DIV": layers.Division(),
    "MAXIMUM": layers.Maximum(),
    "MINIMUM": layers.Minimum(),
    "ATAN2": layers.Binary("atan2"),
    "BITWISE_XOR": layers.Binary("bitwise_xor"),
    "RIGHT_SHIFT": layers.Binary("right_shift"),
    "EQUAL": Comparison("equal"),
    "NOT_EQUAL": Comparison("not_equal"),
    "GREATER": Comparison("greater"),
    "GREATER_EQUAL": Comparison("greater_equal"),
    "LESS": Comparison("less"),
    "LESS_EQUAL": Comparison("less_equal"),
    "SELECT_V2": layers.Select(),
}
operator("LOGICAL_AND")(elementwise.and_)
operator("LOGICAL_OR")(elementwise.or_)
operator("LOGICAL_NOT")(elementwise.not_)
operator("FLOOR_MOD")(elementwise.modulo)
operator("POW")(elementwise.power)
operator("PRELU")(elementwise.prelu)
operator("SIGN")(elementwise.sign)


@operator(*_ONE_LAYER)
def one_layer(op: Operation, *inputs: Tensor, fused_activation_function: int = 0) -> Tensor:
    return op.activated(op.add(_ONE_LAYER[op.code], *inputs), fused_activation_function)


@operator("QUANTIZE", "DEQUANTIZE", "DENSIFY", takes="stored")
def convert(op: Operation, x: Tensor) -> Tensor:
    """Every result is converted to its declared type, and sparse tensors are dense once read."""
    return x


@operator("CAST", takes="any")
def cast(op: Operation, value: Tensor | Complex) -> Tensor:
    x = value.real if isinstance(value, Complex) else value
    return op.cast(op.add(layers.Reinterpret(None), x) if x.info.quantisation else x, op.outputs[0].dtype)


@operator("ADD_N")
def add_n(op: Operation, *inputs: Tensor) -> Tensor:
    return reduce(op.plus, inputs)


@operator("SQUARE")
def square(op: Operation, x: Tensor) -> Tensor:
    return op.times(x, x)


@operator("SQUARED_DIFFERENCE")
def squared_difference(op: Operation, a: Tensor, b: Tensor) -> Tensor:
    return square(op, op.minus(a, b))


@operator("RSQRT")
def rsqrt(op: Operation, x: Tensor) -> Tensor:
    return op.over(1, op.apply("sqrt", x))


@operator("FLOOR_DIV")
def floor_div(op: Operation, a: Tensor, b: Tensor) -> Tensor:
    if a.dtype.kind == "f":
        return op.apply("floor", op.over(a, b))
    return op.over(op.minus(a, elementwise.modulo(op, a, b)), b)


@operator("LEAKY_RELU")
def leaky_relu(op: Operation, x: Tensor, *, alpha: float = 0.0) -> Tensor:
    return op.apply("leaky_relu", x, alpha)


@operator("GELU")
def gelu(op: Operation, x: Tensor, *, approximate: bool = False) -> Tensor:
    return elementwise.gelu(op, x, approximate)


@operator("SELECT")
def select(op: Operation, condition: Tensor, a: Tensor, b: Tensor) -> Tensor:
    """A condition with one axis picks whole rows."""
    return op.select(op.reshape(condition, (*condition.shape, *[1] * (a.rank - condition.rank))), a, b)
