"""The bodies that onnx gives its composite operators."""

from collections.abc import Mapping, Sequence
from typing import Any

import onnx
from onnx import helper

from ferrule.errors import ModelError, UnsupportedError
from ferrule.formats.onnx.protos import graphs_in
from ferrule.graph import Tensor

ONNX_ERRORS = (
    RuntimeError,
    onnx.checker.ValidationError,
    onnx.defs.SchemaError,
    onnx.shape_inference.InferenceError,
    onnx.version_converter.ConvertError,
)
_ON_SEQUENCES = {"SequenceMap"}


def composite_schema(node: onnx.NodeProto, opset: int) -> onnx.defs.OpSchema | None:
    """The definition of a node's operator, if that has a body."""
    domain = "" if node.domain == "ai.onnx" else node.domain
    try:
        schema = onnx.defs.get_schema(node.op_type, opset, domain)
    except (onnx.defs.SchemaError, TypeError):
        return None
    return schema if _versions(schema) and node.op_type not in _ON_SEQUENCES else None


def _versions(schema: Any) -> list[int]:
    return sorted(schema.all_function_opset_versions)


def body(schema: Any, node: onnx.NodeProto, inputs: Sequence[Tensor | None], opset: int) -> tuple[onnx.GraphProto, int]:
    """The graph that computes a node's outputs from its inputs, and that graph's opset."""
    version = max((version for version in _versions(schema) if version <= opset), default=_versions(schema)[0])
    try:
        if version in schema.function_opset_versions:
            data = schema.get_function_with_opset_version(version)
        else:
            types = [_type(x).SerializeToString() for x in inputs]
            data = schema.get_context_dependent_function_with_opset_version(version, node.SerializeToString(), types)
    except ONNX_ERRORS as error:
        raise ModelError(f"onnx cannot expand it: {error}") from None
    function = onnx.FunctionProto.FromString(data)
    if not function.node:
        raise UnsupportedError("onnx has no body for it with these inputs and attributes")
    outputs = [name for name, wanted in zip(function.output, node.output, strict=False) if wanted]
    taken, given = (list(map(helper.make_empty_tensor_value_info, names)) for names in (function.input, outputs))
    graph = helper.make_graph(function.node, node.op_type, taken, given)
    defaults = {name: entry.default_value for name, entry in schema.attributes.items() if entry.default_value.type}
    _bind_attributes(graph, defaults | {attribute.name: attribute for attribute in node.attribute})
    return graph, next((entry.version for entry in function.opset_import if not entry.domain), version)


def _type(x: Tensor | None) -> onnx.TypeProto:
    if x is None:
        return onnx.TypeProto()
    shape = [size if isinstance(size, int) else None for size in x.shape]
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(x.dtype), shape)


def _bind_attributes(graph: onnx.GraphProto, values: Mapping[str, onnx.AttributeProto]) -> None:
    """Replace each reference to an attribute of the caller, or drop it if the caller has none."""
    for node in [node for inner in graphs_in(graph) for node in inner.node]:
        for attribute in [attribute for attribute in node.attribute if attribute.ref_attr_name]:
            name = attribute.name
            if attribute.ref_attr_name in values:
                attribute.CopyFrom(values[attribute.ref_attr_name])
                attribute.name = name
            else:
                node.attribute.remove(attribute)
