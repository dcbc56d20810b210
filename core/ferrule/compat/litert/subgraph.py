"""The tensors of one subgraph, which a program sets and reads by their positions."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from typing import Any

import numpy as np

from ferrule.compat.litert.details import stored_details
from ferrule.compat.litert.errors import Failure, WrongValue
from ferrule.compat.litert.model import Compiled, Model, Sizes
from ferrule.errors import FerruleError, ModelError, UnsupportedError
from ferrule.formats.tflite.file import TensorEntry
from ferrule.graph import Array

_SESSIONS_KEPT = 4  # More than one is needed only where the model cannot be imported with open sizes.
_EXPOSED_SINGLY = 4


class Subgraph:
    """A size is fixed in the Session until the program changes it. From then on it is open, and resizing is cheap."""

    def __init__(self, model: Model, number: int, preserving: bool) -> None:
        self._model, self._number, self._preserving = model, number, preserving
        self.entry = model.file.subgraphs[number]
        self._shapes = {position: self.entry.tensors[position].default_shape for position in self.entry.inputs}
        self._patterns = dict(self._shapes)  # The same, with -1 for each size that has changed.
        self._can_be_open = True
        self._outputs = tuple(dict.fromkeys(self.entry.outputs))
        self._compile = lru_cache(_SESSIONS_KEPT)(partial(_compile, model, number))
        self._compiled: Compiled | None = None  # Until it is allocated.
        self._arrays: dict[int, Array] = {}
        self._lent: set[int] = set()  # The program may hold views of these, so they are written in place.
        self._last_feed: dict[str, Array] | None = None
        self._names = {position: str(position) for position in self._shapes}

    def details(self, position: int) -> dict[str, Any]:
        tensor = self._tensor(position)
        array = self._arrays.get(position)
        shape = self._shapes.get(position, tensor.default_shape if array is None else array.shape)
        stored = self._model.flatbuffer.Subgraphs(self._number).Tensors(position)
        return {
            "name": tensor.name,
            "index": int(position),
            "shape": np.array(shape, np.int32),
            "shape_signature": np.array(tensor.shape if stored.ShapeSignatureLength() else shape, np.int32),
            "dtype": _scalar_type(tensor),
            **stored_details(stored),
        }

    def resize(self, position: int, shape: Sizes, strict: bool = False) -> None:
        if self._shapes.get(position) == shape:
            return
        declared = self._tensor(position).shape
        if position not in self._shapes:
            return  # Other tensors get their shapes from the inputs.
        if min(shape, default=0) < 0:
            raise WrongValue(f"Tensor {position} cannot have shape {list(shape)}")
        if strict and (len(shape) != len(declared) or _merged(declared, shape) != declared):
            raise Failure(f"A strict resize only changes the sizes marked -1: {list(declared)} is not {list(shape)}")
        self._shapes[position], self._compiled = shape, None

    def allocate(self) -> None:
        if self._compiled is not None:
            return
        patterns = {position: _merged(self._patterns[position], shape) for position, shape in self._shapes.items()}
        with _failing():
            compiled = self._compiled_for(patterns)
            found = compiled.output_shapes(tuple(self._shapes.values()))
        for position, known in (self._shapes | found).items():
            shape = self.entry.tensors[position].default_shape if known is None else known
            if position not in self._arrays or self._arrays[position].shape != shape:
                self._arrays[position] = np.zeros(shape, self.entry.tensors[position].dtype)
        self._patterns, self._compiled, self._last_feed = patterns, compiled, None
        self.reset_variables()

    def reset_variables(self) -> None:
        """Variable tensors start again. Resource variables keep their values."""
        for name in list(self._model.variables):
            if name.startswith(f"variable {self._number}."):
                del self._model.variables[name]

    def invoke(self) -> None:
        compiled, arrays, variables = self._compiled, self._arrays, self._model.variables
        if compiled is None:
            raise Failure("Invoke called on model that is not ready. Call allocate_tensors() first.")
        feed = {name: arrays[position] for position, name in self._names.items()}
        for name, first in compiled.variables.items():
            feed[name] = variables.get(name, first)
        try:
            results = compiled.session.run(feed)
        except FerruleError as error:
            raise Failure(str(error)) from error
        for name in compiled.variables:
            variables[name] = results.pop(name)
        for name, result in results.items():
            self._store(int(name), result)
        self._last_feed = {name: array.copy() for name, array in feed.items()} if self._preserving else feed

    def set(self, position: int, value: Any) -> None:
        array = np.array(value, order="C", copy=None if position in self._lent else True)
        present = self._arrays.get(position)
        if present is None or self._compiled is None:
            present = self._variable_or_fail(position)
        if array.dtype != present.dtype or array.shape != present.shape:
            array = self._conformed(position, array, present)
        if position in self._arrays:
            self._store(position, array)
        else:
            self._model.variables[self._variable_name(position)] = array.copy()

    def copy(self, position: int) -> Any:
        """As in LiteRT, a tensor without axes comes as a numpy scalar."""
        array = self._get(position)
        return array.copy() if array.ndim else array[()]

    def lend(self, position: int) -> Array:
        array = self._get(position)
        self._lent.add(position)
        return array.view()

    def _get(self, position: int) -> Array:
        if position in self._arrays:
            return self._arrays[position]
        tensor = self._tensor(position)
        if tensor.value is not None:
            return tensor.value
        if tensor.is_variable:
            return self._variable_or_fail(position)
        self._expose(position)
        return self._arrays[position]

    def _store(self, position: int, array: Array) -> None:
        if position in self._lent and self._arrays[position].shape == array.shape:
            self._arrays[position][...] = array
        else:
            self._arrays[position] = array

    def _tensor(self, position: int) -> TensorEntry:
        if not 0 <= position < len(self.entry.tensors):
            raise WrongValue(f"Invalid tensor index {position}: there are {len(self.entry.tensors)} tensors")
        return self.entry.tensors[position]

    def _variable_name(self, position: int) -> str:
        return f"variable {self._number}.{position} {self.entry.tensors[position].name}"

    def _variable_or_fail(self, position: int) -> Array:
        tensor, name = self._tensor(position), self._variable_name(position)
        if self._compiled is None:
            raise WrongValue(f"Tensor {position} is unallocated. Call allocate_tensors() first.")
        if name not in self._compiled.variables:
            raise WrongValue(f"Cannot set tensor {position}, {tensor.name!r}: it is not an input")
        return self._model.variables.setdefault(name, self._compiled.variables[name].copy())

    def _conformed(self, position: int, array: Array, present: Array) -> Array:
        label = f"input {position}, name: {self.entry.tensors[position].name}"
        if not np.can_cast(array.dtype, present.dtype, "equiv"):
            types = f"Got value of type {array.dtype.name.upper()} but expected type {present.dtype.name.upper()}"
            raise WrongValue(f"Cannot set tensor: {types} for {label}")
        if array.shape != present.shape:
            shapes = f"Got {list(array.shape)} but expected {list(present.shape)}"
            raise WrongValue(f"Cannot set tensor: Dimension mismatch. {shapes} for {label}")
        return array.astype(present.dtype)

    def _compiled_for(self, patterns: Mapping[int, Sizes]) -> Compiled:
        if self._can_be_open and patterns != self._shapes:
            with suppress(ModelError, UnsupportedError):
                return self._compile(tuple(patterns.items()), self._outputs)
        compiled = self._compile(tuple(self._shapes.items()), self._outputs)
        self._can_be_open &= patterns == self._shapes
        return compiled

    def _expose(self, position: int) -> None:
        """Make an inner tensor an output, and repeat the last run. A program that reads several gets them all."""
        if self._last_feed is None or self._compiled is None:
            raise WrongValue(f"Tensor data is null for tensor {position}. Run allocate_tensors() and invoke() first.")
        made = [p for entry in self.entry.operators for p in entry.outputs if _is_plain(self.entry.tensors[p])]
        if position not in made:
            raise WrongValue(f"Tensor {position}, {self.entry.tensors[position].name!r}, holds no plain numbers")
        few = len(self._outputs) < len(self.entry.outputs) + _EXPOSED_SINGLY
        self._outputs = tuple(dict.fromkeys([*self._outputs, *([position] if few else made)]))
        with _failing():
            self._compiled = self._compiled_for(self._patterns)
            results = self._compiled.session.run(self._last_feed)
        self._arrays = {output: results[str(output)] for output in self._outputs} | self._arrays


def _compile(model: Model, number: int, shapes: tuple[tuple[int, Sizes], ...], outputs: tuple[int, ...]) -> Compiled:
    return model.compile(number, dict(shapes), outputs)


def _merged(pattern: Sizes, shape: Sizes) -> Sizes:
    """The pattern, opened where the shape differs from it."""
    if len(pattern) != len(shape):
        return shape
    return tuple([size if size == before else -1 for before, size in zip(pattern, shape, strict=True)])


def _is_plain(tensor: TensorEntry) -> bool:
    return tensor.type.startswith(("FLOAT", "INT", "UINT", "BOOL"))


def _scalar_type(tensor: TensorEntry) -> type:
    others = {"STRING": np.bytes_, "COMPLEX64": np.complex64, "COMPLEX128": np.complex128}
    return tensor.dtype.type if _is_plain(tensor) else others.get(tensor.type, np.object_)


@contextmanager
def _failing() -> Iterator[None]:
    try:
        yield
    except FerruleError as error:
        raise Failure(str(error)) from error
