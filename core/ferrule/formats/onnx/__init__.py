"""The ONNX importer."""

from pathlib import Path

import onnx
from google.protobuf.message import DecodeError

from ferrule.errors import ModelError
from ferrule.formats.onnx import (  # noqa: F401 (they register operators)
    control,
    elementwise,
    linear,
    movement,
    normalisation,
    quantisation,
    resize,
    shapes,
    windows,
)
from ferrule.formats.onnx.importer import import_model
from ferrule.graph import Graph

__all__ = ["import_model", "read"]


def read(data: bytes, description: str, folder: Path | None) -> Graph:
    """Parse a file's bytes. External data is looked for in `folder`."""
    try:
        model = onnx.load_model_from_string(data)
    except DecodeError:
        raise ModelError(f"{description} is not an ONNX model, or is damaged. It starts with {data[:32]!r}") from None
    if not model.graph.output:
        raise ModelError(f"{description} is not an ONNX model: it holds no graph with outputs")
    if folder is not None:
        try:
            onnx.load_external_data_for_model(model, str(folder))
        except (OSError, ValueError, onnx.checker.ValidationError) as error:
            raise ModelError(f"Cannot read the external data of {description}: {error}") from None
    return import_model(model)
