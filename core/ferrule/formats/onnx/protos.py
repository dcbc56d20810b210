"""ONNX's types, tensors and attributes as Python values."""

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ferrule.errors import ModelError, UnsupportedError
from ferrule.graph import Array


def element_type(code: int) -> np.dtype[Any]:
    name = onnx.TensorProto.DataType.Name(code)
    dtype = helper.tensor_dtype_to_np_dtype(code) if code else None
    if dtype is None or dtype.kind not in "biuf" or dtype.isbuiltin != 1:
        raise UnsupportedError(f"tensors of type {name} are not supported")
    return dtype


def to_array(tensor: onnx.TensorProto) -> Array:
    element_type(tensor.data_type)
    if tensor.data_location == onnx.TensorProto.EXTERNAL:
        raise ModelError(f"tensor {tensor.name!r} is stored in another file: load the model from its path")
    return numpy_helper.to_array(tensor)


def attribute_value(attribute: onnx.AttributeProto) -> Any:
    value = helper.get_attribute_value(attribute)
    if isinstance(value, onnx.TensorProto):
        return to_array(value)
    return value.decode() if isinstance(value, bytes) else value


def declared_shape(value: onnx.ValueInfoProto) -> list[int | str | None]:
    """An input's shape for the builder. Exporters also write -1 and "?" for sizes that have no name."""
    if not value.type.tensor_type.HasField("shape"):
        raise UnsupportedError(f"input {value.name!r} is not declared as a tensor of known rank")

    def size(dim: onnx.TensorShapeProto.Dimension) -> int | str | None:
        if dim.HasField("dim_value"):
            return dim.dim_value if dim.dim_value >= 0 else None
        return None if dim.dim_param in ("", "?", "-1", "None") else dim.dim_param

    return [size(dim) for dim in value.type.tensor_type.shape.dim]
