"""ONNX's types, tensors and attributes as Python values."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ferrule.errors import ModelError, UnsupportedError
from ferrule.formats.lowering.calls import check_nesting
from ferrule.graph import Array, Dim, Shape, dims
from ferrule.graph.tensor import is_compact
from ferrule.resources import require_memory


def element_type(code: int) -> np.dtype[Any]:
    name = onnx.TensorProto.DataType.Name(code)
    dtype = helper.tensor_dtype_to_np_dtype(code) if code else None
    if dtype is None or not (dtype.kind in "biuf" or is_compact(dtype)) or name == "FLOAT8E8M0":
        raise UnsupportedError(f"tensors of type {name} are not supported")
    return dtype


def to_array(tensor: onnx.TensorProto) -> Array:
    element_type(tensor.data_type)
    if tensor.data_location == onnx.TensorProto.EXTERNAL:
        raise ModelError(f"tensor {tensor.name!r} is stored in another file: load the model from its path")
    if min(tensor.dims, default=0) < 0:
        raise ModelError(f"tensor {tensor.name!r} cannot have shape {list(tensor.dims)}")
    array = numpy_helper.to_array(tensor)
    return np.asarray(array.view(np.uint8) != 0) if array.dtype == bool else array  # Kernels rely on 0 and 1.


def densified(sparse: onnx.SparseTensorProto) -> Array:
    """The indices are either positions in the flattened tensor, or rows of coordinates."""
    values, indices = to_array(sparse.values), to_array(sparse.indices)
    require_memory(math.prod(sparse.dims) * values.itemsize)
    dense = np.zeros(sparse.dims, values.dtype)
    dense[
        np.unravel_index(indices if indices.ndim == 1 else np.ravel_multi_index(indices.T, dense.shape), dense.shape)
    ] = values
    return dense


def attribute_value(attribute: onnx.AttributeProto) -> Any:
    value = helper.get_attribute_value(attribute)
    if value is None:
        raise ModelError(f"attribute {attribute.name!r} has no type")
    if isinstance(value, onnx.TensorProto):
        return to_array(value)
    if isinstance(value, onnx.SparseTensorProto):
        return densified(value)
    if attribute.type == onnx.AttributeProto.STRINGS:
        return [text.decode() for text in value]
    return value.decode() if isinstance(value, bytes) else value


def declared_shapes(inputs: Sequence[onnx.ValueInfoProto]) -> list[Shape]:
    """The inputs' shapes. Exporters give one name to sizes that may differ, so each open size is its own symbol."""
    seen = set()

    def size(dim: onnx.TensorShapeProto.Dimension) -> Dim:
        if dim.HasField("dim_value") and dim.dim_value >= 0:
            return dim.dim_value
        name = str(dim.dim_param or "?")
        symbol = dims.fresh(name) if name in seen else dims.named(name)
        seen.add(name)
        return symbol

    for value in inputs:
        if not value.type.tensor_type.HasField("shape"):
            raise UnsupportedError(f"input {value.name!r} is not declared as a tensor of known rank")
    return [tuple(map(size, value.type.tensor_type.shape.dim)) for value in inputs]


def nodes_in(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    """The nodes, and those in their graphs at any depth."""
    for node in nodes:
        yield node
        for attribute in node.attribute:
            if attribute.type == onnx.AttributeProto.GRAPH:
                yield from nodes_in(attribute.g.node)


def graphs_in(graph: onnx.GraphProto, depth: int = 0) -> Iterator[onnx.GraphProto]:
    """A graph, and those in its nodes at any depth."""
    check_nesting(depth)
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.type == onnx.AttributeProto.GRAPH:
                yield from graphs_in(attribute.g, depth + 1)
