"""Computes once what several layers compute alike, as the indexing code of exported models often does."""

from collections.abc import Hashable

from ferrule.graph import Graph, Layer, Tensor, layers
from ferrule.passes.rewriter import Rewriter, rewrite

_LARGEST_COMPARED = 64  # Elements. Larger constants count as equal only if they are one tensor.


def merge_twins(graph: Graph) -> Graph:
    """For a graph with no control layers. Random layers stay apart."""
    made: dict[Hashable, Tensor] = {}

    def rule(layer: Layer, new: Rewriter) -> Tensor | None:
        if isinstance(layer.descriptor, layers.Random):
            return None
        key = layer.descriptor, layer.output.info, *map(_identity, layer.inputs)
        first = made.setdefault(key, layer.output)
        return None if first is layer.output else first

    return rewrite(graph, rule)


def _identity(tensor: Tensor) -> Hashable:
    if tensor.value is None or tensor.value.size > _LARGEST_COMPARED:
        return tensor
    return tensor.info, tensor.value.tobytes()
