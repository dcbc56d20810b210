"""What an operator's function works with, and the tables of those functions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar

from ferrule.errors import ModelError, UnsupportedError
from ferrule.formats.extensions import Extensions
from ferrule.formats.lowering import Lowering
from ferrule.formats.tflite.file import File, TensorEntry
from ferrule.formats.tflite.variables import Variables
from ferrule.graph import Tensor, layers


@dataclass(frozen=True)
class Complex:
    real: Tensor
    imaginary: Tensor


@dataclass(frozen=True)
class Resource:
    """Stands for the variable of that name."""

    name: str


Value: TypeAlias = Tensor | Complex | Resource
# "real": quantised inputs arrive dequantised. "stored": they arrive as they are.
# "moved": likewise, and a complex first input is handled part by part. "any": inputs need not be tensors.
Takes: TypeAlias = Literal["real", "stored", "moved", "any"]
F = TypeVar("F", bound=Callable[..., Value | Sequence[Value]])


class Definition(NamedTuple):
    function: Callable[..., Any]
    takes: Takes


OPERATORS: dict[str, Definition] = {}
CUSTOM_OPERATORS: dict[str, Definition] = {}
_ACTIVATIONS = {
    0: None,
    1: layers.Activation("relu"),
    2: layers.Activation("clip", -1, 1),
    3: layers.Activation("clip", 0, 6),
    4: layers.Activation("tanh"),
}


def operator(*names: str, takes: Takes = "real", table: dict[str, Definition] = OPERATORS) -> Callable[[F], F]:
    """Register a function that takes an Operation, the inputs (None if omitted), and the options as keywords.

    Its results are converted to the types and quantisations that the file declares.
    """

    def register(function: F) -> F:
        table.update(dict.fromkeys(names, Definition(function, takes)))
        return function

    return register


def activation(code: int) -> layers.Activation | None:
    if code not in _ACTIVATIONS:
        raise UnsupportedError(f"the fused activation {code} is not supported")
    return _ACTIVATIONS[code]


@dataclass(frozen=True)
class Scope:
    """What all the subgraphs of a model share."""

    file: File
    variables: Variables
    extensions: Extensions


@dataclass(frozen=True)
class Operation(Lowering):
    """The TFLite operator that is being lowered. `inputs` and `outputs` are as the file declares them."""

    scope: Scope
    code: str
    inputs: Sequence[TensorEntry | None]
    outputs: Sequence[TensorEntry]
    variable_names: Mapping[int, str]  # Of the inputs that are variables, by position.

    def real(self, x: Tensor) -> Tensor:
        return self.add(layers.Dequantize(), x) if x.info.quantisation else x

    def activated(self, x: Tensor, code: int) -> Tensor:
        fused = activation(code)
        return self.add(fused, x) if fused else x

    def converted(self, x: Tensor, declared: TensorEntry) -> Tensor:
        """With the declared type and quantisation."""
        if (x.dtype, x.info.quantisation) == (declared.dtype, declared.quantisation):
            return x
        if declared.quantisation and (x.info.quantisation or x.dtype.kind == "f"):
            return self.add(layers.Quantize(declared.dtype, declared.quantisation), self.real(x))
        if declared.dtype.kind == "f":
            return self.cast(self.real(x), declared.dtype)
        y = self.cast(x, declared.dtype)
        return (
            y
            if y.info.quantisation == declared.quantisation
            else self.add(layers.Reinterpret(declared.quantisation), y)
        )

    def as_input(self, x: Tensor, position: int) -> Tensor:
        """Converted to the declared type of an input."""
        declared = self.inputs[position]
        if declared is None:
            raise ModelError(f"it needs input {position}")
        return self.converted(x, declared)

    def update(self, position: int, value: Tensor) -> None:
        """Give a new value to an input that is a variable."""
        if position not in self.variable_names:
            raise ModelError(f"its input {position} must be a variable")
        self.scope.variables.write(self, self.variable_names[position], self.as_input(value, position))

    def integer(self, tensor: Tensor, what: str) -> int:
        """The value of a scalar input that has to be constant."""
        return int(self.value(tensor, what).item())
