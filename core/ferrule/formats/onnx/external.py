"""Tensors that are stored in files beside the model."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import onnx

from ferrule.formats.onnx.protos import graphs_in


def load_external_data(model: onnx.ModelProto, path: Path) -> None:
    """Fill in the tensors of the model at `path`."""
    for tensor in _tensors(model):
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            fields = {entry.key: entry.value for entry in tensor.external_data}
            source = _permitted(fields.get("location", ""), path)
            tensor.raw_data = _read(source, int(fields.get("offset", 0)), fields.get("length"))
            tensor.data_location = onnx.TensorProto.DEFAULT


def _tensors(model: onnx.ModelProto) -> Iterator[onnx.TensorProto]:
    graphs = list(graphs_in(model.graph))
    yield from (tensor for graph in graphs for tensor in graph.initializer)
    nodes = itertools.chain(*(graph.node for graph in graphs), *(function.node for function in model.functions))
    yield from (attribute.t for node in nodes for attribute in node.attribute)


def _permitted(location: str, model: Path) -> Path:
    """A file in the model's folder or below it.

    In Hugging Face's cache, the model and its data are both links into one folder of blobs. So where the model is a
    link, its data may be a link to a file right beside the model's target.
    """
    named = model.parent / location
    target = named.resolve()
    inside = target.is_relative_to(model.parent.resolve()) or target.parent == model.resolve().parent
    if Path(location).is_absolute() or ".." in Path(location).parts or not inside:
        raise ValueError(f"{location!r} lies outside the model's folder")
    if not target.is_file():
        raise ValueError(f"there is no file {location!r}")
    return target


def _read(source: Path, offset: int, length: str | None) -> bytes:
    available = source.stat().st_size - offset
    wanted = available if length is None else int(length)
    if offset < 0 or not 0 <= wanted <= available:
        raise ValueError(f"{source.name!r} does not hold {wanted} bytes from position {offset}")
    with source.open("rb") as file:
        file.seek(offset)
        return file.read(wanted)
