"""What an operator's function works with, and the table of those functions."""

import dataclasses
from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from ferrule.formats.extensions import Extensions, Operator
from ferrule.formats.lowering import Lowering
from ferrule.graph import (
    Tensor,
)

F = TypeVar("F", bound=Operator)
OPERATORS: dict[str, Operator] = {}


def operator(*names: str) -> Callable[[F], F]:
    """Register a function that takes a Node, then the inputs (None if omitted), then the attributes as keywords."""

    def register(function: F) -> F:
        OPERATORS.update(dict.fromkeys(names, function))
        return function

    return register


@dataclass(frozen=True)
class Scope:
    """The tensors that the nodes of a graph can name, and what their operators mean."""

    tensors: ChainMap[str, Tensor]
    opset: int
    extensions: Extensions

    def inner(self, tensors: Mapping[str, Tensor]) -> "Scope":
        return dataclasses.replace(self, tensors=self.tensors.new_child(dict(tensors)))


@dataclass(frozen=True)
class Node(Lowering):
    """The ONNX node that is being lowered."""

    scope: Scope
    op_type: str
    outputs: Sequence[str]

    @property
    def opset(self) -> int:
        return self.scope.opset
