"""A model's inputs from the command line: files and values, and generated arrays for the rest."""

import argparse
import json
import os
import re
import zipfile
import zlib
from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np

from ferrule import InputError, Session, TensorInfo, UnsupportedError
from ferrule.cli import generated, pictures
from ferrule.cli.terminal import note
from ferrule.errors import suggestion
from ferrule.graph import Array
from ferrule.runtime.feeds import symbol_values


def add_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("inputs", "NAME= may be left out if the model has one input.")
    meaning = "a .npy file, a picture, a value such as [1,2], or a .npz file of inputs"
    group.add_argument("-i", "--input", action="append", default=[], metavar="[NAME=]SOURCE", help=meaning)
    meaning = "the shape to generate, or to resize a picture to"
    group.add_argument("-s", "--shape", action="append", default=[], metavar="[NAME=]1x3x64x64", help=meaning)
    group.add_argument("--mean", type=_numbers, metavar="R,G,B", help="subtracted from a picture's values of 0 to 1")
    group.add_argument("--std", type=_numbers, metavar="R,G,B", help="what they are then divided by")


def _numbers(text: str) -> list[float]:
    try:
        return [float(part) for part in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number, or numbers with commas between") from None


def gather(arguments: argparse.Namespace, session: Session, mix: bool = True) -> dict[str, Array]:
    """Unless they may `mix`, given inputs are joined only by generated ones whose shapes were given."""
    infos = dict(session.inputs)
    shapes = dict(_shape(text, infos) for text in arguments.shape)
    for name, shape in shapes.items():
        symbol_values({name: infos[name]}, (shape,))
        try:
            infos[name] = infos[name].with_shape(shape)
        except UnsupportedError as error:
            raise InputError(f"There is no room for input {name!r}: {error}") from None
    given: dict[str, Array] = {}
    for text in arguments.input:
        for name, array in _read(text, infos, arguments).items():
            if name in given:
                raise InputError(f"Input {name!r} is given twice")
            given[name] = _fitted(name, array, infos[name])
    missing = [name for name in infos if name not in given and name not in shapes]
    if given and missing and not mix:
        listing = ", ".join(f"{name!r}: {infos[name]}" for name in missing)
        raise InputError(f"The model also needs {listing}. Give each with --input, or have it generated with --shape.")
    feeds = generated.complete(session, given, shapes)
    for name in feeds:
        if name not in given:
            values = f" = {feeds[name].ravel()[0]}" if feeds[name].size == 1 else ""
            note(f"Generated input {name!r}: {feeds[name].dtype}{list(feeds[name].shape)}{values}")
    return feeds


def files(arguments: argparse.Namespace) -> list[Path]:
    """Every path that the command may read."""
    parts = [text.split("=", count)[-1] for text in arguments.input for count in range(text.count("=") + 1)]
    return [arguments.model, *(Path(part) for part in parts if os.path.exists(part))]


def split_name(text: str, names: Collection[str], noun: str) -> tuple[str | None, str]:
    """The parts of [NAME=]VALUE. Either may hold an equals sign."""
    for name in sorted(names, key=len, reverse=True):
        if text.startswith(f"{name}="):
            return name, text[len(name) + 1 :]
    if "=" in text and not (os.path.exists(text) or os.path.isdir(os.path.dirname(text))):
        raise _unknown(text.partition("=")[0], names, noun)
    return None, text


def only(names: Collection[str], noun: str, text: str) -> str:
    if len(names) != 1:
        raise InputError(f"Say which {noun} is meant, as in NAME={text}. The model's {noun}s are {list(names)}.")
    return next(iter(names))


def _unknown(name: str, names: Collection[str], noun: str) -> InputError:
    return InputError(f"The model has no {noun} {name!r}.{suggestion(name, names)} Its {noun}s are {list(names)}.")


def _shape(text: str, infos: Mapping[str, TensorInfo]) -> tuple[str, tuple[int, ...]]:
    name, sizes = split_name(text, infos, "input")
    if not re.fullmatch(r"(\d+([x,]\d+)*)?", sizes):
        raise InputError(f"{sizes!r} is not a shape such as 1x3x224x224")
    return only(infos, "input", text) if name is None else name, tuple(map(int, re.findall(r"\d+", sizes)))


def _read(text: str, infos: Mapping[str, TensorInfo], arguments: argparse.Namespace) -> dict[str, Array]:
    name, source = split_name(text, infos, "input")
    suffix = Path(source).suffix.lower()
    arrays = _arrays(source) if suffix in (".npy", ".npz") else {}
    if name is None and suffix == ".npz" and (len(arrays), len(infos)) != (1, 1):
        for key in arrays.keys() - infos.keys():
            raise _unknown(key, infos, "input")
        return arrays
    name = only(infos, "input", text) if name is None else name
    if suffix in (".npy", ".npz"):
        if name not in arrays and len(arrays) != 1:
            raise InputError(f"{source!r} has no array named {name!r}. It holds {list(arrays)}.")
        return {name: arrays[name] if name in arrays else next(iter(arrays.values()))}
    if os.path.exists(source):
        return {name: pictures.read(source, infos[name], arguments.mean, arguments.std)}
    return {name: _literal(source, infos[name])}


def _arrays(path: str) -> dict[str, Array]:
    try:
        with open(path, "rb") as file:
            content = np.load(file, allow_pickle=False)
            return {"": content} if isinstance(content, np.ndarray) else {k: np.asarray(content[k]) for k in content}
    except OSError as error:
        raise InputError(f"Cannot read {path!r}: {error.strerror}") from None
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error):
        raise InputError(f"{path!r} is damaged, or is not a numpy file of numbers") from None


def _literal(text: str, info: TensorInfo) -> Array:
    """A single number fills the input, with 1 for each open size."""
    try:
        array = np.array(json.loads(text))
    except ValueError:
        raise InputError(f"{text!r} is neither a file nor a value such as 16000 or [1,2]") from None
    return array if array.ndim else np.full([size if isinstance(size, int) else 1 for size in info.shape], array)


def _fitted(name: str, array: Array, info: TensorInfo) -> Array:
    """With a batch axis if it lacks just that, and in the input's type if that loses no more than floats' precision."""
    if array.ndim == info.rank - 1 and (info.shape[0] == 1 or not isinstance(info.shape[0], int)):
        array = array[None]
    if array.dtype == info.dtype:
        return array
    if array.dtype.kind in ("biu" if info.quantisation else "biuf"):
        with np.errstate(all="ignore"):
            converted = array.astype(info.dtype, order="C")
        if info.dtype.kind not in "biu" or (converted == array).all():
            return converted
    raise InputError(f"Input {name!r} is {info}, which cannot hold these values of {array.dtype}")
