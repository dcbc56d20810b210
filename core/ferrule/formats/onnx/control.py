"""Branches."""

from collections.abc import Sequence

import onnx

from ferrule.formats.onnx.importer import import_graph
from ferrule.formats.onnx.node import Node, Scope, operator
from ferrule.graph import Graph, Layer, Tensor, layers
from ferrule.graph.builder import needed_layers
from ferrule.graph.graph import free_tensors
from ferrule.passes.folding import FoldingBuilder


@operator("If")
def if_(
    node: Node, condition: Tensor, *, then_branch: onnx.GraphProto, else_branch: onnx.GraphProto
) -> Sequence[Tensor]:
    outer = node.scope
    if condition.value is not None:
        taken = then_branch if condition.value.item() else else_branch
        return import_graph(taken, Scope(outer.builder, outer.tensors.new_child(), outer.opset))
    branches = [_branch(graph, outer) for graph in (then_branch, else_branch)]
    captured = dict.fromkeys(tensor for members, outputs in branches for tensor in free_tensors(members, outputs))
    graphs = [Graph.numbered(list(captured), outputs, members) for members, outputs in branches]
    return outer.builder.add_multiple(layers.If.between(*graphs), condition, *captured, name=node.name)


def _branch(graph: onnx.GraphProto, outer: Scope) -> tuple[Sequence[Layer], list[Tensor]]:
    builder = FoldingBuilder()
    builder.symbolic.update(outer.builder.symbolic)
    outputs = import_graph(graph, Scope(builder, outer.tensors.new_child(), outer.opset))
    return needed_layers(builder.layers, outputs), outputs
