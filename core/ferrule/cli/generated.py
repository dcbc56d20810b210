"""Makes up the inputs that the user does not give. The same model always gets the same ones."""

import re
from collections.abc import Mapping

import numpy as np

from ferrule import BackendError, InputError, Session, TensorInfo
from ferrule.graph import Array, Sizes, dims
from ferrule.graph.dims import Symbol
from ferrule.runtime.feeds import symbol_values

# What open sizes are tried at, until the model accepts one.
_PICTURE_SIDES = (224, 256, 48, 32, 512, 1)
_LENGTHS = (128, 512, 576, 16000, 32, 1)


def complete(session: Session, given: Mapping[str, Array], shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Array]:
    """All of the model's inputs. Open sizes follow from the given arrays and shapes where they can."""
    infos = session.inputs
    settled = {**shapes, **{name: array.shape for name, array in given.items()}}
    known = symbol_values({name: infos[name] for name in settled}, tuple(settled.values()))
    free = {symbol for info in infos.values() for symbol in info.symbols} - known.keys()
    by_name = {symbol.name: size for symbol, size in known.items() if symbol.name != "?"}
    known |= {symbol: by_name[symbol.name] for symbol in free if symbol.name in by_name}
    failures = []
    for size in _PICTURE_SIDES if any(info.rank >= 4 for info in infos.values()) else _LENGTHS:
        feeds = _feeds(infos, given, Sizes(_guesses(infos, size) | known))
        try:
            if free:
                session.run(feeds)
                session.reset()
            return feeds
        except (InputError, BackendError) as error:
            failures.append(error)
    listing = ", ".join(f"{name!r}: {info}" for name, info in infos.items())
    raise type(failures[0])(f"{failures[0]}\nNo usual size suits {listing}. Give --shape or --input.")


def _guesses(infos: Mapping[str, TensorInfo], size: int) -> dict[Symbol, int]:
    guesses: dict[Symbol, int] = {}
    for info in infos.values():
        for axis, dimension in enumerate(info.shape):
            if symbol := dims.as_symbol(dimension):
                guesses.setdefault(symbol, _guess(info, axis, symbol.name.lower(), size))
    return guesses


def _guess(info: TensorInfo, axis: int, name: str, size: int) -> int:
    is_state = info.rank == 3 and axis == 1 and len(info.symbols) == 1 and info.shape[0] not in (1, info.shape[1])
    if axis == 0 or "batch" in name or is_state:
        return 1
    return 3 if info.rank == 4 and ("channel" in name or (axis == 1 and len(info.symbols) == 4)) else size


def _feeds(infos: Mapping[str, TensorInfo], given: Mapping[str, Array], sizes: Sizes) -> dict[str, Array]:
    random, shapes = np.random.default_rng(0), {name: sizes.shape(info.shape) for name, info in infos.items()}
    length = next((shape[-1] for shape in shapes.values() if len(shape) > 1), 1)
    try:
        return {
            name: given[name] if name in given else _values(name.lower(), info, shapes[name], length, random)
            for name, info in infos.items()
        }
    except (MemoryError, ValueError):
        raise InputError(f"There is no room for inputs of these shapes: {shapes}") from None


def _values(name: str, info: TensorInfo, shape: tuple[int, ...], length: int, random: np.random.Generator) -> Array:
    """Wide integers tend to be indices, which 0 and 1 always suit, unless their name says otherwise."""
    dtype = info.dtype
    if dtype.kind == "b" or "mask" in name:
        return np.ones(shape, dtype)
    if dtype.kind not in "iu":
        return np.asarray(random.random(shape, np.float32), dtype)
    if info.quantisation or dtype.itemsize == 1:
        return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    if re.search(r"^sr$|sampl(e|ing)_?rate", name):
        return np.full(shape, 16000, dtype)
    if len(shape) < 2:
        return np.full(shape, length if "len" in name else 1, dtype)
    return random.integers(0, 2, shape, dtype)
