"""A builder that computes what it can at once: layers on constants, and arithmetic on sizes."""

import operator
from collections.abc import Callable, Hashable, Sequence

import numpy as np

from ferrule import reference
from ferrule.errors import ModelError
from ferrule.graph import Array, Descriptor, Dim, GraphBuilder, Layer, Tensor, TensorInfo, dims, layers

_LARGEST_EXPANSION = 1 << 20  # Folding may make a constant this many elements larger than its sources.
_LARGEST_GROWN = 1 << 28  # Nor does it grow one past this, since a chain of layers may double it again and again.
_LARGEST_COMPARED = 16  # Constants with this many elements or fewer count as one if they are equal.


class FoldingBuilder(GraphBuilder):
    """Layers on constants give constants. Integer tensors made from sizes keep their values as expressions.

    A layer that repeats an earlier one gives that one's outputs.
    """

    def __init__(self) -> None:
        super().__init__()
        self._earlier: dict[Hashable, tuple[Tensor, ...]] = {}
        self._sizes_read: dict[Tensor, dims.Shape] = {}
        self.symbolic: dict[Tensor, Array] = {}
        self._parts: dict[Tensor, tuple[Tensor, ...]] = {}  # The inputs of each Concat along the first axis.

    def known(self, tensor: Tensor) -> Array | None:
        """A tensor's values, if they are constants or expressions."""
        return tensor.value if tensor.is_constant else self.symbolic.get(tensor)

    def to_sizes(self, tensor: Tensor, name: str | None = None) -> dims.Shape:
        """An integer tensor's values as dimensions. Only the parts that are not known are read when the model runs."""
        known = self.known(tensor)
        if known is not None:
            return tuple(known.ravel().tolist())
        if tensor in self._parts:
            return tuple(size for part in self._parts[tensor] for size in self.to_sizes(part, name))
        if tensor not in self._sizes_read:
            self._sizes_read[tensor] = self.read_sizes(tensor, name)
        return self._sizes_read[tensor]

    def from_sizes(self, values: Array, name: str | None = None) -> Tensor:
        """An int64 tensor of an object array of dimensions."""
        if not dims.symbols_in(values.flat):
            return self.constant(values.astype(np.int64))
        return self.add(layers.WriteSizes(tuple(values.flat), values.shape), name=name)

    def append(self, layer: Layer) -> tuple[Tensor, ...]:
        if not _is_repeatable(layer):
            return self._append(layer)
        key = layer.descriptor, *map(_identity, layer.inputs)
        if key not in self._earlier:
            self._earlier[key] = self._append(layer)
        return self._earlier[key]

    def _append(self, layer: Layer) -> tuple[Tensor, ...]:
        descriptor = layer.descriptor
        if type(descriptor) is layers.WriteSizes:
            self.symbolic[layer.output] = np.array(descriptor.sizes, object).reshape(descriptor.shape)
        if type(descriptor) is layers.Concat and descriptor.axis == 0:
            self._parts[layer.output] = layer.inputs
        values = []
        for tensor in layer.inputs:
            if tensor.value is None and tensor not in self.symbolic:
                break
            values.append(np.asarray(self.known(tensor)))
        if len(values) == len(layer.inputs) and self.may_fold(layer):
            constant = all(tensor.is_constant for tensor in layer.inputs)
            try:
                folded = _fold(layer, values) if constant else self._fold_sizes(layer, values)
            except (IndexError, ArithmeticError, MemoryError) as error:
                raise ModelError(f"{layer}: {error}") from None
            if folded:
                return (folded,)
        return super().append(layer)

    def may_fold(self, layer: Layer) -> bool:
        """Dequantize is kept, so that quantised weights can be recognised, and Random, so that runs differ."""
        descriptor = layer.descriptor
        kept = isinstance(descriptor, layers.Dequantize | layers.Random)
        if kept or descriptor.symbols or not reference.is_implemented(descriptor):
            return False
        size, *sources = (tensor.info.size for tensor in (layer.output, *layer.inputs))
        if dims.symbols_in([size, *sources]):
            return False
        made, *taken = dims.fixed([size, *sources])
        return made <= min(4 * sum(taken) + _LARGEST_EXPANSION, max([_LARGEST_GROWN, *taken]))

    def _fold_sizes(self, layer: Layer, values: Sequence[Array]) -> Tensor | None:
        output = layer.output
        try:
            result = np.asarray(_on_sizes(layer.descriptor, output.info, [v.astype(object) for v in values]), object)
        except _UndecidedError:
            return None
        if not dims.symbols_in(result.flat):
            return self.constant(result.astype(output.dtype))
        if output.dtype == np.int64:
            return self.from_sizes(result, layer.name)
        if output.dtype == np.int32:
            self.symbolic[output] = result
        return None


def _is_repeatable(layer: Layer) -> bool:
    """Whether it is one of our own layers, is left to run, and gives the same results each time."""
    descriptor = layer.descriptor
    if isinstance(descriptor, layers.Random | layers.Control):
        return isinstance(descriptor, layers.WriteSizes)
    folds = bool(layer.inputs) and all(tensor.is_constant for tensor in layer.inputs) and not descriptor.symbols
    return not folds and getattr(layers, descriptor.kind, None) is type(descriptor)


def _identity(tensor: Tensor) -> Hashable:
    """Exporters repeat small constants."""
    small = tensor.value is not None and tensor.value.size <= _LARGEST_COMPARED
    return (tensor.info, np.asarray(tensor.value).tobytes()) if small else tensor


def _fold(layer: Layer, values: Sequence[Array]) -> Tensor:
    output = layer.output
    value = reference.evaluate(layer.descriptor, output.info, values, [tensor.info for tensor in layer.inputs])
    return Tensor(output.name, output.info, value)


class _UndecidedError(Exception):
    """The result cannot be written as dimensions."""


def _towards_zero(a: int, b: int) -> int:
    return a // b if (a < 0) == (b < 0) else -(-a // b)


def _divide(a: Dim, b: Dim) -> Dim:
    return a // b if dims.non_negative(a) and dims.non_negative(b) else dims.derived(_towards_zero, a, b, signed=True)


def _equal(a: Dim, b: Dim) -> bool:
    if not (a == b or dims.non_negative(a - b - 1) or dims.non_negative(b - a - 1)):
        raise _UndecidedError
    return a == b


_ARITHMETIC: dict[Descriptor, Callable[[Dim, Dim], Dim]] = {
    layers.Addition(): operator.add,
    layers.Subtraction(): operator.sub,
    layers.Multiplication(): operator.mul,
    layers.Division(): _divide,
    layers.Maximum(): dims.maximum,
    layers.Minimum(): dims.minimum,
    layers.Comparison("equal"): _equal,
}


def _on_sizes(descriptor: Descriptor, output: TensorInfo, values: list[Array]) -> object:
    """Run a layer on object arrays of dimensions."""
    match descriptor:
        case layers.Cast() if output.dtype in (np.int32, np.int64):
            return values[0]
        case layers.Reduce("product", axes):
            return np.prod(values[0], axes, keepdims=True)
        case layers.Gather(axis) if not dims.symbols_in(values[1].flat):
            return np.take(values[0], values[1].astype(np.int64), axis)
        case layers.Movement() | layers.Select():
            boxed = TensorInfo(output.shape, object)
            return reference.evaluate(descriptor, boxed, values, [boxed] * len(values))
    if descriptor not in _ARITHMETIC:
        raise _UndecidedError
    return np.frompyfunc(_ARITHMETIC[descriptor], 2, 1)(*values)
