"""Checks the arrays that a caller passes against a model's inputs."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ferrule.errors import InputError, suggestion
from ferrule.graph import Array, TensorInfo, dims
from ferrule.graph.dims import Symbol


def ready_arrays(
    feeds: Any, dtypes: Sequence[tuple[str, np.dtype[Any]]]
) -> tuple[list[Array], tuple[tuple[int, ...], ...]] | None:
    """The feeds in the model's order and their shapes, if they are the usual dict of arrays that need nothing done."""
    if type(feeds) is not dict or len(feeds) != len(dtypes):
        return None
    arrays, shapes = [], []
    for name, dtype in dtypes:
        array = feeds.get(name)
        if type(array) is not np.ndarray or array.dtype != dtype or not array.flags.carray:
            return None
        arrays.append(array)
        shapes.append(array.shape)
    return arrays, tuple(shapes)


def ordered_arrays(
    feeds: Mapping[str, Any], inputs: Mapping[str, TensorInfo], aliases: Mapping[str, str] | None = None
) -> list[Array]:
    """The feeds in the model's order, as aligned C-contiguous arrays. Those that already are, are not copied."""
    if not isinstance(feeds, dict | Mapping):
        raise InputError(f"Pass a dict from input name to array, not {type(feeds).__name__}. Inputs: {list(inputs)}")
    if feeds.keys() != inputs.keys():
        renamed = {(aliases or {}).get(name, name): value for name, value in feeds.items()}
        if len(renamed) < len(feeds):
            raise InputError(f"An input is given under two of its names: {list(feeds)}")
        if renamed.keys() != inputs.keys():
            raise InputError(_wrong_names(renamed, inputs))
        feeds = renamed
    return [_converted(name, feeds[name], info) for name, info in inputs.items()]


def _wrong_names(feeds: Mapping[str, Any], inputs: Mapping[str, TensorInfo]) -> str:
    missing = [name for name in inputs if name not in feeds]
    expected = "Its inputs are " + (", ".join(f"{name!r}: {info}" for name, info in inputs.items()) or "none") + "."
    for name in feeds:
        if name not in inputs:
            return f"The model has no input named {name!r}.{suggestion(name, missing)} {expected}"
    return f"The model needs {' and '.join(map(repr, missing))} as well. {expected}"


def _converted(name: str, value: Any, info: TensorInfo) -> Array:
    """Lists and Python numbers take the input's type if they fit it. Arrays must have that type already."""
    try:
        array = np.asarray(value)
        untyped = isinstance(value, list | tuple | int | float) and not isinstance(value, np.generic)
        kinds = {"f": "fiu", "i": "iu", "u": "iu"}.get(info.dtype.kind, "b")
        if untyped and (array.dtype.kind in kinds or not array.size):
            array = np.array(array.tolist(), info.dtype).reshape(array.shape)
    except Exception as error:  # An array-like object may raise anything.
        raise InputError(f"Input {name!r} must be an array of {info.dtype}: {error}") from None
    if not np.can_cast(array.dtype, info.dtype, "equiv"):
        given = f"{array.dtype}. Convert it with astype()" if isinstance(value, np.ndarray) else f"{value!r:.60}"
        raise InputError(f"Input {name!r} must be {info.dtype}, not {given}")
    return np.require(array, info.dtype, ["C", "A"])


def symbol_values(inputs: Mapping[str, TensorInfo], shapes: tuple[tuple[int, ...], ...]) -> dict[Symbol, int]:
    """The sizes that the inputs' shapes give to the model's symbols."""
    found: dict[Symbol, tuple[int, str]] = {}
    for (name, info), shape in zip(inputs.items(), shapes, strict=True):
        pairs = list(zip(info.shape, shape, strict=False))
        if len(shape) != info.rank or any(isinstance(wanted, int) and wanted != size for wanted, size in pairs):
            raise InputError(f"Input {name!r} must have shape {list(info.shape)}, not {list(shape)}")
        for wanted, size in pairs:
            symbol = dims.as_symbol(wanted)
            if symbol and found.setdefault(symbol, (size, name))[0] != size:
                first, source = found[symbol]
                raise InputError(f"Size {symbol.name!r} is {first} in input {source!r}, but {size} in input {name!r}")
    return {symbol: size for symbol, (size, _) in found.items()}
