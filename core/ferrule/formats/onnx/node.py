"""What an operator's function works with, and the table of those functions."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import numpy.typing as npt

from ferrule.errors import ModelError, UnsupportedError
from ferrule.formats.extensions import Extensions, Operator
from ferrule.graph import Array, Descriptor, Dim, Layer, Requirements, Shape, Tensor, dims, layers
from ferrule.passes.folding import FoldingBuilder

F = TypeVar("F", bound=Operator)
OPERATORS: dict[str, Operator] = {}


def operator(*names: str) -> Callable[[F], F]:
    """Register a function that takes a Node, then the inputs (None if omitted), then the attributes as keywords."""

    def register(function: F) -> F:
        OPERATORS.update(dict.fromkeys(names, function))
        return function

    return register


class ImportBuilder(FoldingBuilder):
    """Keeps every layer's conditions: a layer is not needed if only its shape is read, but that shape must be valid."""

    def append(self, layer: Layer) -> tuple[Tensor, ...]:
        for condition in layer.conditions:
            self.inherited.setdefault(condition, str(layer))
        return super().append(layer)


@dataclass(frozen=True)
class Scope:
    """The graph that is being imported, and the tensors that its nodes can name."""

    builder: ImportBuilder
    tensors: ChainMap[str, Tensor]
    opset: int
    extensions: Extensions


@dataclass(frozen=True)
class Node:
    """The ONNX node that is being lowered. The layers that it adds take its name."""

    scope: Scope
    name: str
    op_type: str
    outputs: Sequence[str]

    @property
    def opset(self) -> int:
        return self.scope.opset

    def add(self, descriptor: Descriptor, *inputs: Tensor | None) -> Tensor:
        """Add a layer. Omitted optional inputs are left out."""
        return self.scope.builder.add(descriptor, *filter(None, inputs), name=self.name)

    def constant(self, value: npt.ArrayLike, dtype: npt.DTypeLike | None = None) -> Tensor:
        return self.scope.builder.constant(np.asarray(value, dtype))

    def from_sizes(self, sizes: Shape | Dim) -> Tensor:
        return self.scope.builder.from_sizes(np.array(sizes, object), self.name)

    def reshape(self, x: Tensor, shape: Iterable[Dim]) -> Tensor:
        shape = tuple(shape)
        return x if shape == x.shape else self.add(layers.Reshape(shape), x)

    def cast(self, x: Tensor, dtype: npt.DTypeLike) -> Tensor:
        return x if x.dtype == dtype else self.add(layers.Cast(dtype), x)

    def sizes(self, value: Tensor | Sequence[int]) -> Shape:
        """An integer input or attribute as dimensions. Values that only a run can tell end the stage."""
        if not isinstance(value, Tensor):
            return tuple(value)
        if value.dtype.kind not in "iu":
            raise ModelError(f"sizes must be integers, not {value.dtype}")
        return self.scope.builder.to_sizes(value, self.name)

    def require(self, test: Callable[..., bool], operands: Shape, complaint: str) -> None:
        """Add a condition on sizes that none of the node's layers has."""
        require = Requirements()
        require.sizes(test, operands, complaint)
        self.scope.builder.inherited.update(dict.fromkeys(require.pending, f"node {self.name!r} ({self.op_type})"))

    def value(self, tensor: Tensor, what: str) -> Array:
        """The values of an input that has to be constant."""
        if tensor.value is None:
            raise UnsupportedError(f"its {what} must be constant")
        return tensor.value

    def axis(self, axis: int, rank: int) -> int:
        if not -rank <= axis < rank:
            raise ModelError(f"axis {axis} is out of range for {rank} dimensions")
        return axis % rank

    def axes(self, axes: Tensor | Sequence[int], rank: int) -> tuple[int, ...]:
        listed = self.value(axes, "axes").ravel().tolist() if isinstance(axes, Tensor) else axes
        return tuple(self.axis(axis, rank) for axis in dims.fixed(listed))
