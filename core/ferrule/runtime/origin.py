"""Keeps a way back to a Session's model, for pickling, without keeping its weights in memory."""

import io
import mmap
import os
import pickle
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, Any, TypeAlias

from ferrule.errors import ModelError
from ferrule.formats import Source, read_file
from ferrule.graph import Graph
from ferrule.runtime.loading import load

_SMALL = 1 << 20  # A model of up to this many bytes is simply kept.

# Gives a value whose pickle is read back as the model: a file's bytes, or a Graph.
Origin: TypeAlias = Callable[[], object]


def read_model(model: Source | Graph) -> tuple[Graph, Origin]:
    if isinstance(model, Graph):
        return model, _of_graph(model)
    if not isinstance(model, str | os.PathLike):
        return load(model), _of_bytes(model)
    with suppress(OSError, ValueError, ModelError):
        if Path(model).is_file():
            return _read_file(Path(model).absolute())
    graph = load(model)  # It is a pipe or has data in other files, or else this raises the error that names it.
    return graph, _of_graph(graph)


def _read_file(path: Path) -> tuple[Graph, Origin]:
    data = read_file(path)
    if len(data) <= _SMALL:
        return load(data), _of_bytes(data)
    with ThreadPoolExecutor(1) as aside:
        checksum = aside.submit(zlib.crc32, data)
        return load(data), partial(_read_again, path, len(data), checksum.result())


def _read_again(path: Path, size: int, checksum: int) -> bytes:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise ModelError(f"Cannot pickle this Session without its model {str(path)!r}: {error.strerror}") from None
    if (len(data), zlib.crc32(data)) != (size, checksum):
        raise ModelError(f"Cannot pickle this Session: its model {str(path)!r} has changed since it was loaded")
    return data


def _of_bytes(data: bytes | bytearray | memoryview) -> Origin:
    return partial(bytes, _set_aside(lambda file: file.write(bytes(data))))


def _of_graph(graph: Graph) -> Origin:
    """The caller may change or drop the graph's constants, so it is pickled now."""
    from ferrule.graph import pickling  # Its library is slow to import.

    try:
        return partial(_PickledGraph, _set_aside(partial(pickling.dump, graph)))
    except Exception as error:  # A custom layer may hold anything, and the Session works all the same.
        return partial(_refuse, str(error))


def _refuse(why: str) -> None:
    raise ModelError(f"Cannot pickle this Session's graph: {why}")


class _PickledGraph:
    def __init__(self, data: bytes | mmap.mmap) -> None:
        self._data = bytes(data)

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (self._data,)


def _set_aside(write: Callable[[IO[bytes]], object]) -> bytes | mmap.mmap:
    """What `write` writes: in a nameless temporary file if it is large and there is room, and else in memory."""
    import tempfile  # It is slow to import.

    with suppress(OSError), tempfile.SpooledTemporaryFile(_SMALL) as file:
        write(file)
        size = file.tell()
        file.seek(0)
        return file.read() if size <= _SMALL else mmap.mmap(file.fileno(), size, access=mmap.ACCESS_READ)
    write(buffer := io.BytesIO())
    return buffer.getvalue()
