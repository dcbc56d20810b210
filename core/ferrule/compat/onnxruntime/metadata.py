"""What a model says about itself."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ferrule.graph import TensorInfo

if TYPE_CHECKING:
    import onnx

__all__ = ["ModelMetadata", "NodeArg"]

_NO_VERSION = 2**63 - 1


@dataclass(eq=False)
class ModelMetadata:
    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


@dataclass(frozen=True, eq=False, repr=False)
class NodeArg:
    """An input or output. Each size is a number, a name, or None."""

    name: str
    type: str
    _sizes: tuple[int | str | None, ...]

    @property
    def shape(self) -> list[int | str | None]:
        return list(self._sizes)

    def __repr__(self) -> str:
        return f"NodeArg(name={self.name!r}, type={self.type!r}, shape={self.shape})"


def model_metadata(model: onnx.ModelProto) -> ModelMetadata:
    version = model.model_version if model.HasField("model_version") else _NO_VERSION
    custom = {entry.key: entry.value for entry in model.metadata_props}
    graph = model.graph
    return ModelMetadata(
        model.producer_name, graph.name, model.domain, model.doc_string, graph.doc_string, version, custom
    )


def type_code(dtype: np.dtype[Any]) -> int:
    import onnx  # Slow, so it waits until it is needed.

    return int(onnx.helper.np_dtype_to_tensor_dtype(dtype))


def type_name(code: int) -> str:
    import onnx

    return f"tensor({onnx.TensorProto.DataType.Name(code).lower()})"


def declared_argument(value: onnx.ValueInfoProto) -> NodeArg:
    tensor = value.type.tensor_type
    return NodeArg(value.name, type_name(tensor.elem_type), tuple(map(_declared_size, tensor.shape.dim)))


def _declared_size(dim: onnx.TensorShapeProto.Dimension) -> int | str | None:
    return dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else dim.dim_param or None


def inferred_argument(declared: NodeArg, info: TensorInfo, input_sizes: Collection[object]) -> NodeArg:
    """An output, with what inference adds to the file's word: fixed sizes, and the names of the inputs' sizes."""
    stated = declared.shape if len(declared.shape) == info.rank else [None] * info.rank
    sizes = [
        found if isinstance(found, int) else size or (str(found) if str(found) in input_sizes else None)
        for size, found in zip(stated, info.shape, strict=True)
    ]
    return NodeArg(declared.name, type_name(type_code(info.dtype)), tuple(sizes))
