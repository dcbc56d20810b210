"""Walks an ONNX graph and lowers each node to layers."""

import dataclasses
from collections import ChainMap
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import onnx
import onnx.inliner
from google.protobuf.message import DecodeError

from ferrule.errors import ModelError, UnsupportedError
from ferrule.formats.extensions import NO_EXTENSIONS, Extensions, Operator
from ferrule.formats.lowering import ImportBuilder, blaming, refuse_operators
from ferrule.formats.lowering.calls import check_calls
from ferrule.formats.onnx import compact, functions
from ferrule.formats.onnx.node import OPERATORS, Node, Scope
from ferrule.formats.onnx.ordering import in_order
from ferrule.formats.onnx.protos import (
    attribute_value,
    declared_shapes,
    densified,
    element_type,
    graphs_in,
    nodes_in,
    to_array,
)
from ferrule.graph import Graph, Tensor

_STANDARD_DOMAINS = ("", "ai.onnx")
_OLDEST_OPSET = 7


def import_model(model: onnx.ModelProto, extensions: Extensions = NO_EXTENSIONS) -> Graph:
    model = _inlined(model) if model.functions else model
    opset = next((entry.version for entry in model.opset_import if entry.domain in _STANDARD_DOMAINS), 0)
    if not model.opset_import:
        raise ModelError("The model declares no opset, so its file may be cut short")
    lacking = [node for graph in graphs_in(model.graph) for node in graph.node if _key(node) not in OPERATORS]
    keys = [_key(node) for node in lacking if not functions.composite_schema(node, opset)]
    refuse_operators(key for key in keys if key not in extensions.operators)
    if opset < _OLDEST_OPSET and model.graph.node:
        raise UnsupportedError(f"The model has opset {opset}; Ferrule reads opset {_OLDEST_OPSET} and newer")
    builder, scope = ImportBuilder(), Scope(ChainMap(), opset, extensions)
    stored = {tensor.name for tensor in model.graph.initializer}
    stored.update(sparse.values.name for sparse in model.graph.sparse_initializer)
    try:
        inputs = [value for value in model.graph.input if value.name not in stored]
        for value, shape in zip(inputs, declared_shapes(inputs), strict=True):
            dtype = element_type(value.type.tensor_type.elem_type)
            scope.tensors[value.name] = builder.input(value.name, shape, dtype)
        outputs = import_graph(model.graph, builder, scope)
    except (ValueError, TypeError, LookupError, ArithmeticError) as error:
        raise ModelError(f"The model has a malformed input or initializer: {error}") from error
    return builder.build({value.name: tensor for value, tensor in zip(model.graph.output, outputs, strict=True)})


def _inlined(model: onnx.ModelProto) -> onnx.ModelProto:
    bodies = {_function_name(f.domain, f.name, f.overload): f.node for f in model.functions}

    def contents(name: str) -> tuple[int, list[str]]:
        nodes = nodes_in(bodies[name] if name else model.graph.node)
        called = [_function_name(node.domain, node.op_type, node.overload) for node in nodes]
        return len(called), [callee for callee in called if callee in bodies]

    check_calls("", contents, "function")
    try:
        return onnx.inliner.inline_local_functions(model, convert_version=True)
    except (ValueError, DecodeError, *functions.ONNX_ERRORS) as error:
        raise ModelError(f"The model's functions cannot be inlined: {error}") from None


def _function_name(domain: str, name: str, overload: str) -> str:
    return f"{'' if domain in _STANDARD_DOMAINS else domain}.{name}{f':{overload}' if overload else ''}"


class _UndefinedError(ModelError):
    """A tensor is read that no earlier node makes."""


def import_graph(graph: onnx.GraphProto, builder: ImportBuilder, scope: Scope) -> list[Tensor]:
    """Add a graph's nodes to the builder, and give its outputs."""
    for tensor in graph.initializer:
        scope.tensors[tensor.name] = builder.constant(to_array(tensor))
    for sparse in graph.sparse_initializer:
        scope.tensors[sparse.values.name] = builder.constant(densified(sparse))
    _import_nodes(graph.node, builder, scope)
    return [_named(value.name, scope) for value in graph.output]


def _import_nodes(protos: Sequence[onnx.NodeProto], builder: ImportBuilder, scope: Scope) -> None:
    for index, proto in enumerate(protos):
        node = Node(builder, proto.name or next(iter(proto.output), proto.op_type), scope, proto.op_type, proto.output)
        try:
            with blaming(f"Node {node.name!r} ({node.op_type})"):
                _import_node(node, proto)
        except _UndefinedError:
            if rest := in_order(protos[index:]):
                return _import_nodes(rest, builder, scope)
            raise


def _import_node(node: Node, proto: onnx.NodeProto) -> None:
    inputs = [_named(name, node.scope) if name else None for name in proto.input]
    for name in proto.output:
        if name and name in node.scope.tensors.maps[0]:
            raise ModelError(f"tensor {name!r} is defined twice")
    if (key := _key(proto)) not in OPERATORS and (schema := functions.composite_schema(proto, node.opset)):
        _import_body(node, *functions.body(schema, proto, inputs, node.opset), inputs)
        return
    attributes = {attribute.name: attribute_value(attribute) for attribute in proto.attribute}
    outputs: Sequence[Tensor]
    if key in OPERATORS:
        outputs = compact.call_widened(node, partial(_lower, OPERATORS[key], node, attributes), inputs)
    elif key in node.scope.extensions.operators:
        outputs = node.scope.extensions.lower(key, node.builder, node.name, inputs, attributes)
    else:
        raise UnsupportedError("Ferrule does not have this operator")
    for extra in filter(None, node.outputs[len(outputs) :]):
        raise UnsupportedError(f"its optional output {extra!r} is not supported")
    node.scope.tensors.update(zip(node.outputs, outputs, strict=False))


def _lower(function: Operator, node: Node, attributes: Mapping[str, Any], *inputs: Tensor | None) -> list[Tensor]:
    result = function(node, *inputs, **attributes)
    return [result] if isinstance(result, Tensor) else list(result)


def _import_body(node: Node, body: onnx.GraphProto, opset: int, inputs: Sequence[Tensor | None]) -> None:
    """The body's nodes take the name of the node that they stand for."""
    given = {value.name: x for value, x in zip(body.input, inputs, strict=False) if x}
    omitted = {value.name for value in body.input} - given.keys()
    for inner in (inner for graph in graphs_in(body) for inner in graph.node):
        inner.name = node.name
        inner.input[:] = ["" if name in omitted else name for name in inner.input]
    # A body's attributes may be graphs that read the caller's tensors.
    outputs = import_graph(body, node.builder, dataclasses.replace(node.scope.inner(given), opset=opset))
    node.scope.tensors.update(zip(filter(None, node.outputs), outputs, strict=True))


def _named(name: str, scope: Scope) -> Tensor:
    try:
        return scope.tensors[name]
    except KeyError:
        raise _UndefinedError(f"tensor {name!r} is used before anything defines it") from None


def _key(node: onnx.NodeProto) -> str:
    """Text that is not UTF-8 arrives as bytes."""
    return str(node.op_type) if node.domain in _STANDARD_DOMAINS else f"{node.domain}.{node.op_type}"
