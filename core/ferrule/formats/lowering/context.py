"""The vocabulary that operators are lowered in."""

import itertools
import operator
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import numpy.typing as npt

from ferrule.errors import FerruleError, ModelError, UnsupportedError, out_of_memory
from ferrule.graph import Array, Descriptor, Dim, Layer, Requirements, Shape, Tensor, dims, layers, limits
from ferrule.graph.layers.elementwise import Function, Relation
from ferrule.graph.layers.reduction import Reduction
from ferrule.passes.folding import FoldingBuilder

Operand: TypeAlias = Tensor | float  # A number takes the type of the tensor beside it.


@contextmanager
def blaming(label: str) -> Iterator[None]:
    """Name the operator in whatever goes wrong while it is lowered."""
    try:
        yield
    except FerruleError as error:
        raise type(error)(f"{label}: {error}") from error.__cause__
    except (ValueError, TypeError, LookupError, ArithmeticError, AttributeError) as error:
        raise ModelError(f"{label} has invalid inputs or attributes: {error}") from error
    except MemoryError as error:
        raise out_of_memory(f"{label} does not fit in memory", error) from None


def refuse_operators(names: Iterable[str]) -> None:
    """Raise one error for all the operators that are missing, given the name of each use."""
    if missing := Counter(names):
        listed = ", ".join(f"{name!r} ({count} node{'s' * (count > 1)})" for name, count in sorted(missing.items()))
        raise UnsupportedError(f"The model uses operators that Ferrule does not have: {listed}")


class ImportBuilder(FoldingBuilder):
    """Keeps every layer's conditions: a layer is not needed if only its shape is read, but that shape must be valid."""

    def __init__(self) -> None:
        super().__init__()
        self.in_floats: dict[Tensor, Tensor] = {}  # A cheaper way to some integer tensors' values as float32.
        self.retries = itertools.count(1)  # Shared with the builders of branches and loop bodies.

    def append(self, layer: Layer) -> tuple[Tensor, ...]:
        for condition in layer.conditions:
            self.inherited.setdefault(condition, str(layer))
        return super().append(layer)


@dataclass(frozen=True)
class Lowering:
    """One operator of a model file. The layers that it adds take its name."""

    builder: ImportBuilder
    name: str

    def add(self, descriptor: Descriptor, *inputs: Tensor | None) -> Tensor:
        """Add a layer. Omitted optional inputs are left out."""
        return self.builder.add(descriptor, *filter(None, inputs), name=self.name)

    def constant(self, value: npt.ArrayLike, dtype: npt.DTypeLike | None = None) -> Tensor:
        return self.builder.constant(np.asarray(value, dtype))

    def from_sizes(self, sizes: Shape | Dim) -> Tensor:
        return self.builder.from_sizes(np.array(sizes, object), self.name)

    def reshape(self, x: Tensor, shape: Iterable[Dim]) -> Tensor:
        shape = tuple(shape)
        return x if shape == x.shape else self.add(layers.Reshape(shape), x)

    def cast(self, x: Tensor, dtype: npt.DTypeLike) -> Tensor:
        if dtype == np.float32 and x in self.builder.in_floats:
            return self.builder.in_floats[x]
        return x if x.dtype == dtype else self.add(layers.Cast(dtype), x)

    def sizes(self, value: Tensor | Sequence[Dim]) -> Shape:
        """An integer input or attribute as dimensions. Values that only a run can tell end the stage."""
        if not isinstance(value, Tensor):
            return tuple(value)
        if value.dtype.kind not in "iu":
            raise ModelError(f"sizes must be integers, not {value.dtype}")
        if isinstance(value.info.size, int):
            limits.require_within(value.info.size, limits.MOST_SIZES, "{} sizes are read from one tensor")
        return self.builder.to_sizes(value, self.name)

    def require(self, test: Callable[..., bool], operands: Shape, complaint: str) -> None:
        """Add a condition on sizes that none of the node's layers has."""
        require = Requirements()
        require.sizes(test, operands, complaint)
        self.builder.inherited.update(dict.fromkeys(require.pending, f"node {self.name!r}"))

    def value(self, tensor: Tensor, what: str) -> Array:
        """The values of an input that has to be constant."""
        if tensor.value is None:
            raise UnsupportedError(f"its {what} must be constant")
        return tensor.value

    def axis(self, axis: int, rank: int) -> int:
        if not -rank <= axis < rank:
            raise ModelError(f"axis {axis} is out of range for {rank} dimensions")
        return operator.index(axis) % rank

    def axes(self, axes: Tensor | Sequence[int], rank: int) -> tuple[int, ...]:
        listed = self.value(axes, "axes").ravel().tolist() if isinstance(axes, Tensor) else axes
        return tuple(self.axis(axis, rank) for axis in dims.fixed(listed))

    def widened(self, x: Tensor) -> Tensor:
        """In a float type that is wide enough for sums of squares."""
        return self.cast(x, np.promote_types(x.dtype, np.float32))

    def number(self, size: Dim, dtype: npt.DTypeLike = np.int64) -> Tensor:
        """A size as a scalar tensor."""
        return self.cast(self.from_sizes(size), dtype)

    def iota(self, count: Dim, axis: int = 0, rank: int = 1, dtype: npt.DTypeLike = np.int64) -> Tensor:
        """0, 1, 2 and so on, shaped to broadcast along one axis."""
        return self.reshape(self.cast(self.add(layers.Iota(count)), dtype), (count, *[1] * (rank - 1 - axis)))

    def filled(self, shape: Iterable[Dim], value: float, dtype: npt.DTypeLike) -> Tensor:
        return self.broadcast(self.constant(value, dtype), shape)

    def broadcast(self, x: Tensor, shape: Iterable[Dim]) -> Tensor:
        return self.add(layers.Broadcast(tuple(shape)), x)

    def transpose(self, x: Tensor, order: Iterable[int]) -> Tensor:
        order = tuple(order)
        return x if order == tuple(range(x.rank)) else self.add(layers.Transpose(order), x)

    def move_axis(self, x: Tensor, source: int, target: int) -> Tensor:
        order = list(range(x.rank))
        order.insert(self.axis(target, x.rank), order.pop(self.axis(source, x.rank)))
        return self.transpose(x, order)

    def with_axis(self, x: Tensor, axis: int) -> Tensor:
        """With a new axis of size 1."""
        axis = self.axis(axis, x.rank + 1)
        return self.reshape(x, (*x.shape[:axis], 1, *x.shape[axis:]))

    def without_axes(self, x: Tensor, axes: Sequence[int]) -> Tensor:
        """Without some axes of size 1."""
        dropped = self.axes(axes, x.rank)
        return self.reshape(x, (size for axis, size in enumerate(x.shape) if axis not in dropped))

    def concat(self, parts: Sequence[Tensor], axis: int) -> Tensor:
        return self.add(layers.Concat(self.axis(axis, parts[0].rank)), *parts)

    def stack(self, parts: Iterable[Tensor], axis: int) -> Tensor:
        return self.concat([self.with_axis(part, axis) for part in parts], axis)

    def apply(self, function: Function, x: Tensor, alpha: float = 0.0, beta: float = 0.0) -> Tensor:
        return self.add(layers.Activation(function, alpha, beta), x)

    def reduce(self, reduction: Reduction, x: Tensor, axes: Iterable[int]) -> Tensor:
        chosen = self.axes(list(axes), x.rank)
        return self.add(layers.Reduce(reduction, chosen), x) if chosen else x

    def plus(self, a: Operand, b: Operand) -> Tensor:
        return self.add(layers.Addition(), *self._tensors(a, b))

    def minus(self, a: Operand, b: Operand) -> Tensor:
        return self.add(layers.Subtraction(), *self._tensors(a, b))

    def times(self, a: Operand, b: Operand) -> Tensor:
        return self.add(layers.Multiplication(), *self._tensors(a, b))

    def over(self, a: Operand, b: Operand) -> Tensor:
        return self.add(layers.Division(), *self._tensors(a, b))

    def larger(self, a: Operand, b: Operand) -> Tensor:
        return self.add(layers.Maximum(), *self._tensors(a, b))

    def smaller(self, a: Operand, b: Operand) -> Tensor:
        return self.add(layers.Minimum(), *self._tensors(a, b))

    def compare(self, a: Operand, relation: Relation, b: Operand) -> Tensor:
        return self.add(layers.Comparison(relation), *self._tensors(a, b))

    def select(self, condition: Tensor, a: Operand, b: Operand) -> Tensor:
        return self.add(layers.Select(), condition, *self._tensors(a, b))

    def _tensors(self, *operands: Operand) -> list[Tensor]:
        dtype = [operand.dtype for operand in operands if isinstance(operand, Tensor)].pop()
        return [operand if isinstance(operand, Tensor) else self.constant(operand, dtype) for operand in operands]
