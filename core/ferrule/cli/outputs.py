"""Writes a model's outputs to the files that the command line names."""

import os
import re
import zipfile
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import numpy as np

from ferrule import InputError
from ferrule.cli import pictures
from ferrule.cli.inputs import only, split_name
from ferrule.cli.options import check_target
from ferrule.graph import Array
from ferrule.graph.tensor import is_compact


def plan(texts: Sequence[str], names: Collection[str], sources: Sequence[Path]) -> dict[Path, list[str]]:
    """The outputs that go into each file."""
    files: dict[Path, list[str]] = {}
    for text in texts:
        for path, chosen in _files(text, names).items():
            check_target(path, *sources)
            if path in files and path.suffix.lower() != ".npz":
                raise InputError(f"{str(path)!r} can hold only one output")
            files[path] = list(dict.fromkeys([*files.get(path, []), *chosen]))
    return files


def _files(text: str, names: Collection[str]) -> dict[Path, list[str]]:
    name, target = split_name(text, names, "output")
    path, chosen = Path(target), list(names) if name is None else [name]
    if path.is_dir() or not path.suffix or target.endswith(os.sep):
        path.mkdir(parents=True, exist_ok=True)
        return {path / f"{stem}.npy": [name] for stem, name in zip(_stems(chosen), chosen, strict=True)}
    if path.suffix.lower() == ".npz":
        return {path: chosen}
    if path.suffix.lower() == ".npy" or pictures.is_picture(path):
        return {path: [only(chosen, "output", text)]}
    raise InputError(f"Cannot write {target!r}. Name a .npz file, a .npy file, a picture or a folder.")


def _stems(names: Sequence[str]) -> list[str]:
    """Names that stay inside the folder, and are numbered if any two would be alike."""
    stems = [re.sub(r"[^\w-]", "_", name, flags=re.ASCII)[-100:] or "_" for name in names]
    distinct = len({stem.lower() for stem in stems}) == len(stems)
    return stems if distinct else [f"{position}_{stem}" for position, stem in enumerate(stems)]


def write(path: Path, arrays: Mapping[str, Array]) -> None:
    """numpy's files have no bfloat16 or narrower types, so those are written as float32."""
    arrays = {name: array.astype(np.float32) if is_compact(array.dtype) else array for name, array in arrays.items()}
    if path.suffix.lower() == ".npz":
        with zipfile.ZipFile(path, "w") as archive:  # np.savez would take an output named "file" for its argument.
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array)
    elif path.suffix.lower() == ".npy":
        with path.open("wb") as file:
            np.save(file, *arrays.values())  # type: ignore[arg-type]
    else:
        pictures.write(path, *arrays.values())
