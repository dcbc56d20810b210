"""The specification wants each node after those that it reads, but tools that edit models do not all keep to that."""

from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter

import onnx

from ferrule.errors import ModelError
from ferrule.formats.onnx.protos import graphs_in


def in_order(nodes: Sequence[onnx.NodeProto]) -> list[onnx.NodeProto] | None:
    """The nodes in an order in which they can run, or None if they already are."""
    makers = {name: index for index, node in enumerate(nodes) for name in node.output if name}
    sources = {index: [makers[name] for name in _read_by(node) if name in makers] for index, node in enumerate(nodes)}
    if all(source < index for index, read in sources.items() for source in read):
        return None
    try:
        return [nodes[index] for index in TopologicalSorter(sources).static_order()]
    except CycleError as error:
        names = [repr(nodes[index].name or nodes[index].output[0]) for index in error.args[1][:10]]
        raise ModelError(f"The model's nodes form a cycle: {' -> '.join(names)}") from None


def _read_by(node: onnx.NodeProto) -> list[str]:
    """Its branches and bodies may read the tensors around them."""
    graphs = [graph for attribute in node.attribute for graph in graphs_in(attribute.g)]
    own = {name for graph in graphs for inner in graph.node for name in inner.output}
    own.update(value.name for graph in graphs for value in graph.input)
    own.update(tensor.name for graph in graphs for tensor in graph.initializer)
    read = [name for graph in graphs for inner in graph.node for name in inner.input]
    read += [value.name for graph in graphs for value in graph.output]
    return [*node.input, *(name for name in read if name not in own)]
