"""Writes a run of elementwise layers as C. Numbers become arguments, so formulas of one form share a program."""

import math
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ferrule.graph import Descriptor, Layer, Requirements, Tensor, TensorInfo, layers, quantised
from ferrule_cl import arguments
from ferrule_cl.arguments import C_TYPES, floats, ints

STORED_FLOATS = {"float16": "ushort", "bfloat16": "ushort", "float64": "ulong"}  # See conversions.cl.

# On floats, then on integers. Those are added and multiplied as ulong, the only way in which C lets them all wrap.
_ARITHMETIC: dict[type, tuple[str, str]] = {
    layers.Addition: ("a + b", "(ulong)a + b"),
    layers.Subtraction: ("a - b", "(ulong)a - b"),
    layers.Multiplication: ("a * b + {zero}", "(ulong)a * b"),
    layers.Division: ("divide(a, b)", "b == 0 ? 0 : b < 0 && b == -1 ? 0 - (ulong)a : (ulong)(a / b)"),
    layers.Maximum: ("LARGER(a, b)", "LARGER(a, b)"),
    layers.Minimum: ("SMALLER(a, b)", "SMALLER(a, b)"),
    layers.ParametricRelu: ("a < 0 ? a * b : a", "a < 0 ? (ulong)a * b : a"),
    layers.Power: ("pow(a, b)", "b < 0 && a != 1 && a != -1 ? 0 : integer_power(a, b)"),
}
_INTEGER_ACTIVATIONS = {"abs": "abs(a)", "neg": "0 - (ulong)a"}
# A bit for each outcome in which the relation holds: less, equal, greater, unordered.
_RELATIONS = {"less": 1, "equal": 2, "less_equal": 3, "greater": 4, "greater_equal": 6, "not_equal": 13}
# Whether the result has the bits that both operands have, and those that only one has.
_BITWISE = {"bitwise_and": (True, False), "bitwise_or": (True, True), "bitwise_xor": (False, True)}


@dataclass(frozen=True)
class Scaling(layers.Elementwise):
    """A Quantize or Dequantize whose second and third inputs are the scales and the zero points."""

    arity = (3, 3)
    output: TensorInfo

    def infer(self, inputs: Sequence[TensorInfo], require: Requirements) -> TensorInfo:
        return self.output


@dataclass(frozen=True)
class Formula(Descriptor):
    """C statements that make the variable `result` from `in0`, `in1` and so on, and from the words of `constants`."""

    arity = (0, None)
    title: str
    statements: str
    result: str
    constants: bytes

    @property
    def kind(self) -> str:
        return self.title

    @property
    def is_checked(self) -> bool:
        return "REPORT" in self.statements


def c_type(dtype: np.dtype[Any]) -> str:
    """What a formula holds an element in. See formats.cl."""
    if dtype.kind not in "biu":
        return STORED_FLOATS.get(dtype.name, "float")
    return "int" if np.can_cast(dtype, np.int32) else "long" if np.can_cast(dtype, np.int64) else "ulong"


def format_of(dtype: np.dtype[Any]) -> int:
    return -dtype.itemsize if dtype.kind == "i" else dtype.itemsize


def casts_through_float32(source: np.dtype[Any], target: np.dtype[Any]) -> bool:
    """Whether both types have conversions, and one of them fits float32, so that the result is rounded only once."""
    known = all(dtype in C_TYPES or dtype.name in STORED_FLOATS for dtype in (source, target))
    return known and (source.itemsize <= 2 or np.float32 in (source, target))


def is_number(tensor: Tensor) -> bool:
    """Whether a tensor goes into a formula's constants."""
    return tensor.value is not None and tensor.value.size == 1


def tensor_inputs(chain: Sequence[Layer]) -> list[Tensor]:
    made = {layer.output for layer in chain}
    used = dict.fromkeys(tensor for layer in chain for tensor in layer.inputs)
    return [tensor for tensor in used if tensor not in made and not is_number(tensor)]


def as_one_layer(chain: Sequence[Layer]) -> Layer:
    """The layer that gives the output of the chain's last."""
    inputs, last = tensor_inputs(chain), chain[-1]
    writer = _Writer(inputs)
    for layer in chain:
        writer.write(layer)
    title = last.kind if len(chain) == 1 else "Elementwise"
    formula = Formula(title, " ".join(writer.statements), writer.names[last.output], writer.constants or ints(0))
    return Layer(last.name, formula, tuple(inputs), last.outputs)


class _Writer:
    def __init__(self, inputs: Sequence[Tensor]) -> None:
        self.names = {tensor: f"in{number}" for number, tensor in enumerate(inputs)}
        self.statements: list[str] = []
        self.constants = b""

    def write(self, layer: Layer) -> None:
        descriptor, output = layer.descriptor, layer.output.info
        if isinstance(descriptor, layers.Broadcast | layers.Reinterpret):
            name = self._value_of(layer.inputs[0])
        elif isinstance(descriptor, layers.Activation):
            name = self._activate(descriptor, self._value_of(layer.inputs[0]), output)
        else:
            name = self._as_line(layer) or self._operate(layer)
            if isinstance(descriptor, layers.Activated) and descriptor.activation and not output.quantisation:
                name = self._activate(descriptor.activation, name, output)
        self.names[layer.output] = name

    def _assign(self, dtype: np.dtype[Any], preamble: str, expression: str) -> str:
        name = f"value{len(self.statements)}"
        if c_type(dtype) in ("int", "long"):
            expression = f"wrap_{c_type(dtype)}({expression}, {self._int(format_of(dtype))})"
        self.statements.append(f"{c_type(dtype)} {name}; {{ {preamble} {name} = {expression}; }}")
        return name

    def _words(self, packed: bytes) -> list[str]:
        first = len(self.constants) // 4
        self.constants += packed
        return [f"k.word[{index}]" for index in range(first, len(self.constants) // 4)]

    def _float(self, value: float) -> str:
        return f"as_float({self._words(floats(value))[0]})"

    def _int(self, value: int) -> str:
        return f"(int){self._words(ints(value))[0]}"

    def _bits(self, value: int, dtype: np.dtype[Any]) -> str:
        low, high = self._words(struct.pack("Q", value % 2**64))
        return f"({c_type(dtype)})upsample({high}, {low})"

    def _value_of(self, tensor: Tensor) -> str:
        if tensor.value is None or not is_number(tensor):
            return self.names[tensor]
        if tensor.dtype == np.float32:
            return self._float(tensor.value.item())
        if tensor.dtype.kind in "biu":
            return self._bits(tensor.value.item(), tensor.dtype)
        return self._bits(int.from_bytes(tensor.value.tobytes(), "little"), tensor.dtype)

    def _activate(self, activation: layers.Activation, name: str, output: TensorInfo) -> str:
        if output.dtype.kind == "f":
            return self._respond(name, *arguments.activation(activation))
        expression = _INTEGER_ACTIVATIONS.get(activation.function)
        if not expression:
            lowest, highest = (self._bits(end, output.dtype) for end in quantised.stored_range(output, activation))
            expression = f"min(max(a, {lowest}), {highest})"
        return self._assign(output.dtype, f"const {c_type(output.dtype)} a = {name};", expression)

    def _respond(self, name: str, expression: str, parameters: bytes) -> str:
        *reals, gated = self._words(parameters)
        fields = ", ".join([*(f"as_float({word})" for word in reals), gated])
        return self._assign(
            np.dtype(np.float32), f"const float x = {name}; const Activation f = {{{fields}}};", expression
        )

    def _as_line(self, layer: Layer) -> str | None:
        """Most arithmetic with a number has the form of relu, exactly."""
        if not isinstance(layer.descriptor, layers.Arithmetic) or layer.output.dtype != np.float32:
            return None
        for position, number in enumerate(layer.inputs):
            if number.value is None or not is_number(number) or not math.isfinite(c := number.value.item()):
                continue
            line = {
                layers.Addition: (1, c, -math.inf, math.inf),
                layers.Subtraction: (*((1, -c) if position else (-1, c)), -math.inf, math.inf),
                layers.Multiplication: (c, -0.0, -math.inf, math.inf),
                layers.Maximum: (1, -0.0, c, math.inf),
                layers.Minimum: (1, -0.0, -math.inf, c),
            }.get(type(layer.descriptor))
            if line:
                name = self._value_of(layer.inputs[1 - position])
                return self._respond(name, arguments.CLAMPED_LINE, floats(*line) + ints(False))
        return None

    def _operate(self, layer: Layer) -> str:
        pairs = zip("abc", layer.inputs, strict=False)
        preamble = " ".join(f"const {c_type(x.dtype)} {name} = {self._value_of(x)};" for name, x in pairs)
        if isinstance(layer.descriptor, layers.Division) and layer.output.dtype.kind != "f":
            divisor = layer.inputs[1].value
            preamble += " if (b == 0) REPORT(0, 0);" if divisor is None or not divisor.all() else ""
        return self._assign(layer.output.dtype, preamble, self._expression(layer))

    def _expression(self, layer: Layer) -> str:
        """Adding a -0.0 that the compiler cannot see makes a product round before the next layer's sum."""
        descriptor, source, output = layer.descriptor, layer.inputs[0].info, layer.output.info
        on_floats = output.dtype.kind == "f"
        match descriptor:
            case Scaling() if on_floats:
                return f"(float)((long)a - c) * b + {self._float(-0.0)}"
            case Scaling():
                lowest, highest = map(self._int, quantised.stored_range(output, None))
                return f"to_stored(divide(a, b), (Requantiser){{c, {lowest}, {highest}}})"
            case layers.Cast():
                return _cast(source.dtype, output.dtype)
            case layers.Select():
                return "a ? b : c"
            case layers.Comparison(relation):
                return f"{self._int(_RELATIONS[relation])} >> (a < b ? 0 : a == b ? 1 : a > b ? 2 : 3) & 1"
            case layers.Unary(function):
                return f"{function}(a)"
            case layers.Binary(function):
                return f"{function}(a, b)" if on_floats else self._on_bits(function, output.dtype)
            case layers.Multiplication(activation=activation) if output.quantisation:
                return self._quantised_product(source, layer.inputs[1].info, output, activation)
        expression = _ARITHMETIC[type(descriptor)][not on_floats]
        return expression.format(zero=self._float(-0.0)) if "{zero}" in expression else expression

    def _on_bits(self, function: str, dtype: np.dtype[Any]) -> str:
        if function in _BITWISE:
            both, one = (self._int(-wanted) for wanted in _BITWISE[function])
            return f"(a & b & (long){both}) | ((a ^ b) & (long){one})"
        left, inside = self._int(function == "left_shift"), f"(ulong)b < {self._int(8 * dtype.itemsize)}"
        return f"{left} ? ({inside} ? (ulong)a << b : 0) : {inside} ? (ulong)(a >> b) : a < 0 ? ULONG_MAX : 0"

    def _quantised_product(
        self, a: TensorInfo, b: TensorInfo, output: TensorInfo, activation: layers.Activation | None
    ) -> str:
        rule = quantised.for_products(a, b, output, activation)
        product = f"(long)(a - {self._int(quantised.zero_point(a))}) * (b - {self._int(quantised.zero_point(b))})"
        fields = ", ".join(self._words(arguments.requantiser(rule)))
        return f"requantise({product}, {self._float(rule.multipliers.item())}, (Requantiser){{{fields}}})"


def _cast(source: np.dtype[Any], target: np.dtype[Any]) -> str:
    if source == target and source.name in STORED_FLOATS:
        return "a"
    value = f"from_{source.name}(a)" if source.name in STORED_FLOATS else "a"
    if target.name in STORED_FLOATS:
        return f"to_{target.name}({value})"
    if target.kind == "b":
        return f"{value} != 0"
    return f"({c_type(target)}){value}"
