"""The ONNX importer."""

from pathlib import Path

import onnx
from google.protobuf.message import DecodeError

from ferrule.errors import ModelError
from ferrule.formats.extensions import Extensions
from ferrule.formats.onnx import (  # noqa: F401 (they register operators)
    attention,
    control,
    convolution,
    einsum,
    elementwise,
    indexing,
    linear,
    microsoft,
    movement,
    normalisation,
    pooling,
    quantisation,
    random,
    recurrent,
    reduction,
    resize,
    sampling,
    shapes,
    spectra,
)
from ferrule.formats.onnx.external import load_external_data
from ferrule.formats.onnx.importer import import_model
from ferrule.graph import Graph

__all__ = ["import_model", "parse", "read"]


def parse(data: bytes) -> onnx.ModelProto | None:
    """The model in a file's bytes, or None if they hold no graph with outputs."""
    try:
        model = onnx.load_model_from_string(data)
    except DecodeError:
        return None
    return model if model.graph.output else None


def read(model: onnx.ModelProto, description: str, path: Path | None, extensions: Extensions) -> Graph:
    """Import a model whose external data, if it has any, lies beside `path`."""
    if path is not None:
        try:
            load_external_data(model, path)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise ModelError(f"Cannot read the external data of {description}: {error}") from None
    return import_model(model, extensions)
