"""Branches."""

import dataclasses
from collections.abc import Sequence

import onnx

from ferrule.formats.onnx.importer import import_graph
from ferrule.formats.onnx.node import ImportBuilder, Node, Scope, operator
from ferrule.graph import Graph, Tensor, layers
from ferrule.graph.builder import needed_layers
from ferrule.graph.graph import free_tensors, numbered


@operator("If")
def if_(
    node: Node, condition: Tensor, *, then_branch: onnx.GraphProto, else_branch: onnx.GraphProto
) -> Sequence[Tensor]:
    outer = node.scope
    if condition.value is not None:
        taken = then_branch if condition.value.item() else else_branch
        return import_graph(taken, Scope(outer.builder, outer.tensors.new_child(), outer.opset, outer.extensions))
    branches = [_branch(graph, outer) for graph in (then_branch, else_branch)]
    captured = dict.fromkeys(tensor for graph in branches for tensor in graph.inputs.values())
    graphs = [dataclasses.replace(graph, inputs=numbered(captured)) for graph in branches]
    return outer.builder.add_multiple(layers.If.between(*graphs), condition, *captured, name=node.name)


def _branch(graph: onnx.GraphProto, outer: Scope) -> Graph:
    """A graph whose inputs are the tensors that it reads from enclosing graphs."""
    builder = ImportBuilder()
    builder.symbolic.update(outer.builder.symbolic)
    outputs = import_graph(graph, Scope(builder, outer.tensors.new_child(), outer.opset, outer.extensions))
    builder.inputs = numbered(free_tensors(needed_layers(builder.layers, outputs), outputs))
    return builder.build(numbered(outputs))
