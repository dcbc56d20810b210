"""Reads a model's file, and says what it is if it is no model."""

import stat
from pathlib import Path

from ferrule.errors import ModelError
from ferrule.resources import require_memory

_IMPOSTORS = {
    (b"version https://git-lfs",): "a Git LFS pointer. Fetch the file itself with `git lfs pull`",
    (b"<!doctype", b"<html", b"<head", b"<?xml"): "a web page, so its download probably failed",
    (b'{"', b"{\n", b"{\r"): "JSON text",
    (b"pk\x03\x04",): "a zip archive, such as a PyTorch or Keras checkpoint. Unpack it, or export the model",
    (b"\x1f\x8b",): "compressed with gzip. Unpack it first",
}


def read_file(path: Path) -> bytes:
    try:
        status = path.stat()
        if stat.S_ISCHR(status.st_mode):
            raise ValueError("it is a device")
        require_memory(status.st_size)
        return path.read_bytes()
    except MemoryError as error:
        raise ModelError(f"Cannot read {str(path)!r}: it does not fit in memory. {error}".rstrip()) from None
    except (OSError, ValueError) as error:
        raise ModelError(f"Cannot read {str(path)!r}: {getattr(error, 'strerror', error)}") from None


def what_it_is(data: bytes) -> str:
    """A sentence about data that no importer reads."""
    start = data[:256].lstrip().lower()
    for marks, kind in _IMPOSTORS.items():
        if start.startswith(marks):
            return f"It is {kind}"
    if data.startswith(b"\x08"):
        return f"It starts like an ONNX model, so it may be cut short at its {len(data):,} bytes"
    return f"It starts with {data[:32]!r}" if data else "It is empty"
