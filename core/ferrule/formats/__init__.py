"""Model files to graphs. Nothing outside this package knows a file format."""

import os
from pathlib import Path
from typing import TypeAlias

from ferrule.errors import InputError, ModelError, memory_errors
from ferrule.formats.extensions import NO_EXTENSIONS, Extensions
from ferrule.formats.files import read_file, what_it_is
from ferrule.graph import Graph

__all__ = ["Extensions", "Source", "load", "read_file"]

Source: TypeAlias = str | os.PathLike[str] | bytes | bytearray | memoryview


@memory_errors("The model does not fit in memory")
def load(source: Source, extensions: Extensions = NO_EXTENSIONS, signature: str | None = None) -> Graph:
    """Read a model from a path or from a file's bytes. The format is told from the content.

    `signature` chooses among the entry points of a TFLite model.
    """
    if isinstance(source, bytes | bytearray | memoryview):
        return _parse(bytes(source), "The model data", None, extensions, signature)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"A model is a path, a file's bytes or a ferrule.Graph, not {type(source).__name__}")
    path = Path(source)
    return _parse(read_file(path), repr(str(path)), path, extensions, signature)


def _parse(data: bytes, description: str, path: Path | None, extensions: Extensions, signature: str | None) -> Graph:
    """Each format's library is slow to import, so that waits until a file needs it."""
    if data[4:8] == b"TFL3":
        from ferrule.formats import tflite

        return tflite.import_model(tflite.parse(data, description), extensions, signature)
    if signature is not None:
        raise InputError(f"{description} has no signature {signature!r}: only TFLite models have signatures")
    from ferrule.formats import onnx

    if model := onnx.parse(data):
        return onnx.read(model, description, path, extensions)
    for read in extensions.formats:
        if (graph := read(data)) is not None:
            return graph
    raise ModelError(f"{description} is not an ONNX model or a TFLite one, or is damaged. {what_it_is(data)}")
