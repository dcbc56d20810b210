"""The machinery that every pass is written with."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np

from ferrule.graph import Descriptor, Dim, Graph, Layer, Quantisation, Tensor, dims, layers
from ferrule.passes.folding import FoldingBuilder

D = TypeVar("D", bound=Descriptor)


class Match(NamedTuple, Generic[D]):
    """A layer of a known kind."""

    descriptor: D
    inputs: tuple[Tensor, ...]
    name: str


class Rewriter(FoldingBuilder):
    """The builder that a rule adds its replacements to, and asks about earlier layers.

    A rule matches a pattern from its last layer backwards. The layers that it bypasses go if nothing else needs them.
    """

    def __init__(self) -> None:
        super().__init__()
        self._producers: dict[Tensor, Layer] = {}
        self._uses: Counter[Tensor] = Counter()
        self._transposes: dict[tuple[Tensor, tuple[int, ...]], Tensor] = {}
        self._name = ""

    def apply(self, graph: Graph, rule: Rule) -> Graph:
        self._uses = graph.uses()
        replaced: dict[Tensor, Tensor] = {}
        for layer in graph.layers:
            if not replaced.keys().isdisjoint(layer.inputs):
                inputs = tuple([replaced.get(tensor, tensor) for tensor in layer.inputs])
                layer = Layer(layer.name, layer.descriptor, inputs, layer.outputs, layer.conditions)
            self._name = layer.name
            result = rule(layer, self)
            outputs = (result,) if result else self.append(layer)
            for old, new in zip(layer.outputs, outputs, strict=True) if outputs is not layer.outputs else ():
                if new is not old:
                    replaced[old] = new
                    self._uses[new] += self._uses[old] - layer.inputs.count(new)
        if not replaced:
            return graph
        self.inputs, self.inherited = dict(graph.inputs), graph.conditions()
        built = self.build({name: replaced.get(tensor, tensor) for name, tensor in graph.outputs.items()})
        return dataclasses.replace(built, state=graph.state, aliases=graph.aliases)

    def add_multiple(self, descriptor: Descriptor, *inputs: Tensor, name: str | None = None) -> tuple[Tensor, ...]:
        """New layers are named after the one that they replace."""
        return super().add_multiple(descriptor, *inputs, name=name or self._name)

    def append(self, layer: Layer) -> tuple[Tensor, ...]:
        """No layers are shared, since the readers of each tensor are counted before the pass."""
        for tensor in layer.outputs:
            self._producers[tensor] = layer
        return self._append(layer)

    def producer(self, tensor: Tensor, kind: type[D]) -> Match[D] | None:
        """The layer that makes `tensor`, if it is of that kind."""
        layer = self._producers.get(tensor)
        if layer is None or not isinstance(layer.descriptor, kind):
            return None
        return Match(layer.descriptor, layer.inputs, layer.name)

    def private_producer(self, tensor: Tensor, kind: type[D]) -> Match[D] | None:
        """Like `producer`, for a tensor that only one layer reads."""
        return self.producer(tensor, kind) if self._uses[tensor] <= 1 else None

    def reshape(self, tensor: Tensor, shape: Sequence[Dim]) -> Tensor:
        """A Reshape that merges with one before it, or is left out if it changes nothing."""
        if earlier := self.producer(tensor, layers.Reshape):
            [tensor] = earlier.inputs
        return tensor if tensor.shape == tuple(shape) else self._move(layers.Reshape(tuple(shape)), tensor)

    def transpose(self, tensor: Tensor, order: Sequence[int]) -> Tensor:
        """A Transpose that merges with one before it, is shared with its twin, or is left out."""
        if earlier := self.producer(tensor, layers.Transpose):
            [tensor], order = earlier.inputs, [earlier.descriptor.order[axis] for axis in order]
        if list(order) == sorted(order):
            return tensor
        key = tensor, tuple(order)
        if key not in self._transposes:
            self._transposes[key] = self._move(layers.Transpose(key[1]), tensor)
        return self._transposes[key]

    def reinterpret(self, tensor: Tensor, quantisation: Quantisation | None) -> Tensor:
        """A Reinterpret that merges with one before it, or is left out."""
        if earlier := self.producer(tensor, layers.Reinterpret):
            [tensor] = earlier.inputs
        same = tensor.info.quantisation == quantisation
        return tensor if same else self.add(layers.Reinterpret(quantisation), tensor)

    def _move(self, descriptor: layers.Movement, tensor: Tensor) -> Tensor:
        """Per-channel weights can be moved too, as long as their first axis stays."""
        if not tensor.info.per_channel:
            return self.add(descriptor, tensor)
        return self.reinterpret(self.add(descriptor, self.reinterpret(tensor, None)), tensor.info.quantisation)

    def with_bias(self, inputs: Sequence[Tensor]) -> tuple[Tensor, ...]:
        """A weighted layer's inputs, with a bias of zeros if it has none."""
        x, weights, *rest = inputs
        zeros = np.zeros(dims.fixed(weights.shape[:1]), np.int32 if x.info.quantisation else x.dtype)
        return x, weights, *(rest or [self.constant(zeros)])


Rule: TypeAlias = Callable[[Layer, Rewriter], Tensor | None]


def rewrite(graph: Graph, *rules: Rule) -> Graph:
    """Make one pass for each rule. A rule returns what replaces a layer's output, or None to keep the layer."""
    for rule in rules:
        graph = Rewriter().apply(graph, rule)
    return graph


def scalar(tensor: Tensor) -> float | None:
    """The value of a constant that has one element."""
    return float(tensor.value.item()) if tensor.value is not None and tensor.value.size == 1 else None


def both_ways(inputs: Sequence[Tensor]) -> list[tuple[Tensor, Tensor]]:
    """The two orders of a commutative layer's inputs."""
    a, b = inputs
    return [(a, b), (b, a)]
