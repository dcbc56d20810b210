"""The base of all layer descriptors, and the requirements that they place on shapes."""

from __future__ import annotations

import dataclasses
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self, get_args

import numpy as np

from ferrule.errors import ModelError
from ferrule.graph import dims
from ferrule.graph.dims import Dim, Shape, Sizes, Symbol
from ferrule.graph.tensor import TensorInfo


@dataclass(frozen=True)
class Condition:
    """A test on sizes. `complaint` has a {} for each operand."""

    test: Callable[..., bool]
    operands: Shape
    complaint: str

    def failure(self, sizes: Sizes) -> str | None:
        values = sizes.shape(self.operands)
        return None if self.test(*values) else self.complaint.format(*values)


def _compatible(a: int, b: int) -> bool:
    return a == b or 1 in (a, b)


class Requirements:
    """Checks what can be checked while a graph is built, and keeps the rest for when sizes are known."""

    def __init__(self) -> None:
        self.pending: list[Condition] = []

    def that(self, holds: object, complaint: str) -> None:
        if not holds:
            raise ModelError(complaint)

    def choice(self, name: str, value: object, literal: object) -> None:
        self.that(value in get_args(literal), f"{name} must be one of {get_args(literal)}, not {value!r}")

    def axis(self, axis: int, info: TensorInfo) -> None:
        self.that(0 <= axis < info.rank, f"axis {axis} is not an axis of {info}")

    def sizes(self, test: Callable[..., bool], operands: Shape, complaint: str) -> None:
        condition = Condition(test, operands, complaint)
        if dims.symbols_in(operands):
            self.pending.append(condition)
        elif failure := condition.failure(Sizes()):
            raise ModelError(failure)

    def equal(self, a: Dim, b: Dim, complaint: str) -> None:
        if a != b:
            self.sizes(operator.eq, (a, b), complaint)

    def at_least(self, a: Dim, b: Dim, complaint: str) -> None:
        if not dims.non_negative(a - b):
            self.sizes(operator.ge, (a, b), complaint)

    def broadcast(self, *shapes: Shape) -> Shape:
        """The shape that `shapes` broadcast to, by numpy's rule."""
        result: list[Dim] = [1] * max(map(len, shapes))
        for shape in shapes:
            for axis, size in enumerate(shape, len(result) - len(shape)):
                if size not in (1, result[axis]) and result[axis] != 1:
                    self.sizes(_compatible, (result[axis], size), "sizes {} and {} do not broadcast")
                result[axis] = dims.broadcast(result[axis], size)
        return tuple(result)


@dataclass(frozen=True)
class Descriptor:
    """A layer's kind and parameters. A subclass states the rule that gives its outputs' types."""

    arity: ClassVar[tuple[int, int | None]] = (1, 1)  # The fewest and the most inputs.
    takes_compact_types: ClassVar[bool] = False

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            object.__setattr__(self, name, _frozen(value))

    @property
    def kind(self) -> str:
        return type(self).__name__

    def infer(self, inputs: Sequence[TensorInfo], require: Requirements) -> TensorInfo | list[TensorInfo]:
        """Validate the parameters against the inputs, and give the type of each output."""
        raise NotImplementedError

    def permuted(self, order: Sequence[int]) -> Descriptor | None:
        """The layer that does the same to tensors that are all transposed by `order`, if there is one."""
        return None

    def work(self, inputs: Sequence[TensorInfo], output: TensorInfo) -> Dim:
        """Roughly how many multiply-adds the layer takes."""
        return output.size

    @cached_property
    def symbols(self) -> frozenset[Symbol]:
        """The unknown sizes that the parameters mention."""
        return dims.symbols_in(self._parameters.values())

    def resolve(self, sizes: Sizes) -> Self:
        """This descriptor with integers in place of expressions."""
        if not self.symbols:
            return self
        resolved = object.__new__(type(self))  # This runs for each new shape, and the constructor is slow.
        vars(resolved).update(zip(self._parameters, sizes.substitute(tuple(self._parameters.values())), strict=True))
        return resolved

    @cached_property
    def _parameters(self) -> dict[str, object]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}


def _frozen(value: object) -> object:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    return tuple(map(_frozen, value)) if isinstance(value, list) or type(value) is tuple else value
