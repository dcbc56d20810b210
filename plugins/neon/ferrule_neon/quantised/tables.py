"""Turns any chain of elementwise layers from one quantised tensor to another into a table.

The reference computes the table, so the results are its own, bit for bit.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from ferrule import reference
from ferrule.graph import Array, Layer, Tensor, layers
from ferrule.passes import Rewriter
from ferrule_neon.quantised.kinds import LookUp


class Function(NamedTuple):
    """A tensor's values as a function of the bits of `source`."""

    source: Tensor
    values: Callable[[], Array]


def is_narrow(tensor: Tensor, most_bytes: int = 2) -> bool:
    return tensor.dtype.kind in "iu" and tensor.dtype.itemsize <= most_bytes and not tensor.info.per_channel


def all_values(dtype: np.dtype[np.generic]) -> Array:
    """Every value of an 8 or 16-bit type, in the order of their bits."""
    return np.arange(256**dtype.itemsize, dtype=f"u{dtype.itemsize}").view(dtype)


class Tables:
    """The functions found so far in one pass. `tabulate` is its rule."""

    def __init__(self) -> None:
        self.functions: dict[Tensor, Function] = {}

    def tabulate(self, layer: Layer, new: Rewriter) -> Tensor | None:
        function = self._function(layer)
        if function is None:
            return None
        output, source = layer.output, function.source
        if output.info.quantisation and is_narrow(output):
            table = function.values()
            same = output.dtype == source.dtype and np.array_equal(table, all_values(source.dtype))
            if same and output.info.quantisation == source.info.quantisation:
                return source
            kind, constants = (
                (layers.Reinterpret(output.info.quantisation), []) if same else (LookUp(output.info), [table])
            )
            output = new.add(kind, source, *map(new.constant, constants))
        self.functions[output] = function
        return None if output is layer.output else output

    def _function(self, layer: Layer) -> Function | None:
        if not isinstance(layer.descriptor, layers.Elementwise) or layer.output.info.per_channel:
            return None
        if layer.output.dtype.kind != "f" and not layer.output.info.quantisation:
            return None
        known = {x: self.functions.get(x) or _identity(x) for x in layer.inputs if x.value is None or x.value.size != 1}
        sources = {function and function.source for function in known.values()}
        if len(sources) != 1 or not (source := sources.pop()) or source.shape != layer.output.shape:
            return None

        @cache
        def values() -> Array:
            arrays = [f.values() if (f := known.get(x)) else np.ravel(np.asarray(x.value)) for x in layer.inputs]
            info = layer.output.info.with_shape([max(map(len, arrays))])
            return reference.evaluate(layer.descriptor, info, arrays, [x.info for x in layer.inputs])

        return Function(source, values)


def _identity(x: Tensor) -> Function | None:
    return Function(x, lambda: all_values(x.dtype)) if is_narrow(x) else None
