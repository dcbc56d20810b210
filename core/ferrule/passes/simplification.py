"""The rewrites that every model gets before it is partitioned."""

import dataclasses

from ferrule.graph import Graph, Layer, layers
from ferrule.passes.fold_affine import fold_affine
from ferrule.passes.fold_pads import fold_pads
from ferrule.passes.fuse_quantised import fuse_quantised
from ferrule.passes.loop_constants import inline_loop_constants
from ferrule.passes.recognise_activations import recognise_activations
from ferrule.passes.remove_identities import remove_identities


def simplify(graph: Graph) -> Graph:
    """Constants are folded along the way, by every pass."""
    graph = inline_loop_constants(graph)
    graph = dataclasses.replace(graph, layers=tuple(map(_simplify_branches, graph.layers)))
    for rewriting in (remove_identities, fuse_quantised, fold_pads, recognise_activations, fold_affine):
        graph = rewriting(graph)
    return graph


def _simplify_branches(layer: Layer) -> Layer:
    match layer.descriptor:
        case layers.If(then_graph, else_graph, results):
            return dataclasses.replace(layer, descriptor=layers.If(simplify(then_graph), simplify(else_graph), results))
        case layers.Loop(body) as loop:
            return dataclasses.replace(layer, descriptor=dataclasses.replace(loop, body=simplify(body)))
    return layer
