"""Moves constants that a loop carries unchanged into its body, where weights are then packed once.

TensorFlow's loops carry everything that their bodies read.
"""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import TypeVar

from ferrule.graph import Graph, Layer, Tensor, layers
from ferrule.graph.graph import numbered

T = TypeVar("T")


def inline_loop_constants(graph: Graph) -> Graph:
    """Loops inside other loops are left for a call on their own graph."""
    if not any(isinstance(layer.descriptor, layers.Loop) for layer in graph.layers):
        return graph
    constants: dict[Tensor, Tensor] = {}
    kept = [_inline(_substituted(layer, constants), constants) for layer in graph.layers]
    outputs = {name: constants.get(tensor, tensor) for name, tensor in graph.outputs.items()}
    return dataclasses.replace(graph, layers=tuple(kept), outputs=outputs)


def _substituted(layer: Layer, constants: Mapping[Tensor, Tensor]) -> Layer:
    return dataclasses.replace(layer, inputs=tuple(constants.get(tensor, tensor) for tensor in layer.inputs))


def _inline(layer: Layer, results: dict[Tensor, Tensor]) -> Layer:
    """Adds the outputs that it drops to `results`, each with its constant."""
    loop = layer.descriptor
    if not isinstance(loop, layers.Loop):
        return layer
    taken, given, first = list(loop.body.inputs.values()), list(loop.body.outputs.values()), layer.inputs[2:]
    fixed = [i for i in range(loop.carried) if first[i].is_constant and given[1 + i] is taken[1 + i]]

    def others(values: Sequence[T], leading: int) -> tuple[T, ...]:
        return tuple(value for position, value in enumerate(values, -leading) if position not in fixed)

    constants = {taken[1 + i]: first[i] for i in fixed}
    results.update({layer.outputs[i]: first[i] for i in fixed})
    body = dataclasses.replace(
        loop.body,
        inputs=numbered(others(taken, 1)),
        outputs=numbered(constants.get(tensor, tensor) for tensor in others(given, 1)),
        layers=tuple(_substituted(inner, constants) for inner in loop.body.layers),
    )
    loop = dataclasses.replace(loop, body=body, carried=loop.carried - len(fixed), results=others(loop.results, 0))
    return dataclasses.replace(layer, descriptor=loop, inputs=others(layer.inputs, 2), outputs=others(layer.outputs, 0))
