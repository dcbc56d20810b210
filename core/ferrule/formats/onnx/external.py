"""Tensors that are stored in files beside the model."""

from collections.abc import Iterator
from pathlib import Path

import onnx

from ferrule.formats.onnx.protos import nodes_in
from ferrule.resources import require_memory


def load_external_data(model: onnx.ModelProto, path: Path) -> None:
    """Fill in the tensors of the model at `path`."""
    stored = [tensor for tensor in _tensors(model) if tensor.data_location == onnx.TensorProto.EXTERNAL]
    places = [_place(tensor, path) for tensor in stored]
    require_memory(sum(length for _, _, length in places))
    for tensor, (source, offset, length) in zip(stored, places, strict=True):
        with source.open("rb") as file:
            file.seek(offset)
            tensor.raw_data = file.read(length)
        tensor.data_location = onnx.TensorProto.DEFAULT


def _tensors(model: onnx.ModelProto) -> Iterator[onnx.TensorProto]:
    yield from model.graph.initializer
    for node in nodes_in([*model.graph.node, *(node for function in model.functions for node in function.node)]):
        for attribute in node.attribute:
            yield from attribute.g.initializer if attribute.type == onnx.AttributeProto.GRAPH else [attribute.t]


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


def _place(tensor: onnx.TensorProto, model: Path) -> tuple[Path, int, int]:
    """The file, offset and length of a tensor's bytes."""
    fields = {entry.key: entry.value for entry in tensor.external_data}
    source, offset = _permitted(fields.get("location", ""), model), int(fields.get("offset", 0))
    available = source.stat().st_size - offset
    wanted = int(fields.get("length", available))
    if offset < 0 or not 0 <= wanted <= available:
        raise ValueError(f"{source.name!r} does not hold {wanted} bytes from position {offset}")
    return source, offset, wanted
