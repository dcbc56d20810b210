"""A Session's layers, joined by the tensors that pass between them."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ferrule import Graph, Session, layers
from ferrule.graph import Tensor
from ferrule.passes import simplify
from ferrule.runtime.partition import Placement


@dataclass(eq=False)
class Node:
    """A layer or, with no `backend`, an input or output of the model. `sources` pairs tensors with their makers."""

    name: str
    kind: str
    backend: str | None
    results: list[str]
    sources: list[tuple[Tensor, Node]] = field(default_factory=list)
    refusals: Mapping[str, str] = field(default_factory=dict)


def flow(graph: Graph, session: Session) -> list[Node]:
    """The nodes of the Session that was made from `graph`. Each comes after its sources."""
    graph, tracer = simplify(graph), _Tracer(session.placement)
    makers = {
        tensor: tracer.add(Node(name, "input", None, [str(tensor.info)])) for name, tensor in graph.inputs.items()
    }
    tracer.trace(graph, makers)
    for name, tensor in graph.outputs.items():
        tracer.add(Node(name, "output", None, [str(tensor.info)], _sources([tensor], makers)))
    return tracer.nodes


class _Tracer:
    def __init__(self, placement: Sequence[Placement]) -> None:
        self.nodes: list[Node] = []
        self._places: dict[tuple[str, str], deque[Placement]] = defaultdict(deque)
        for place in placement:
            self._places[place.name, place.kind].append(place)

    def add(self, node: Node) -> Node:
        self.nodes.append(node)
        return node

    def trace(self, graph: Graph, makers: dict[Tensor, Node]) -> None:
        """The layers of branches and loops stand between their control layer's sources and the layer itself."""
        for layer in graph.layers:
            place, sources = self._places[layer.name, layer.kind].popleft(), _sources(layer.inputs, makers)
            for inner in layer.descriptor.graphs if isinstance(layer.descriptor, layers.Control) else ():
                passed = zip(reversed(inner.inputs.values()), reversed(layer.inputs), strict=False)
                within = {own: makers[outer] for own, outer in passed if outer in makers}
                self.trace(inner, within)
                sources += _sources(list(inner.outputs.values()), within)
            results = [str(tensor.info) for tensor in layer.outputs]
            node = self.add(Node(layer.name, layer.kind, place.backend, results, sources, place.refusals))
            makers.update(dict.fromkeys(layer.outputs, node))


def _sources(tensors: Sequence[Tensor], makers: Mapping[Tensor, Node]) -> list[tuple[Tensor, Node]]:
    return [(tensor, makers[tensor]) for tensor in dict.fromkeys(tensors) if tensor in makers]
