"""Gives each layer to a backend, and groups the layers into subgraphs."""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ferrule.errors import UnsupportedError
from ferrule.graph import Graph, Layer, Tensor, layers
from ferrule.graph.graph import free_tensors
from ferrule.runtime.backend import Backend

RUNTIME = "runtime"  # The "backend" of control layers.


@dataclass(frozen=True)
class Placement:
    """Where a layer runs, and why each more preferred backend refused it."""

    name: str
    kind: str
    backend: str
    refusals: dict[str, str]


def place(
    graph: Graph, backends: Sequence[Backend], failures: Mapping[tuple[Layer, str], str]
) -> dict[Layer, Placement]:
    """Each layer, those in branches included, goes to the first backend that accepts it and has not failed on it."""
    placements = {layer: _place(layer, backends, failures) for layer in _all_layers(graph)}
    refused = [
        f"  {layer}: " + "; ".join(f"{name}: {why}" for name, why in placement.refusals.items())
        for layer, placement in placements.items()
        if not placement.backend
    ]
    if refused:
        names = [backend.name for backend in backends]
        raise UnsupportedError("\n".join([f"The backends {names} cannot run {len(refused)} of the layers:", *refused]))
    return placements


def _all_layers(graph: Graph) -> Iterator[Layer]:
    for layer in graph.layers:
        yield layer
        if isinstance(layer.descriptor, layers.Control):
            for inner in layer.descriptor.graphs:
                yield from _all_layers(inner)


def _place(layer: Layer, backends: Sequence[Backend], failures: Mapping[tuple[Layer, str], str]) -> Placement:
    if isinstance(layer.descriptor, layers.Control):
        return Placement(layer.name, layer.kind, RUNTIME, {})
    refusals: dict[str, str] = {}
    for backend in backends:
        refusal = failures.get((layer, backend.name)) or backend.refusal(layer)
        if refusal is None:
            return Placement(layer.name, layer.kind, backend.name, refusals)
        refusals[backend.name] = refusal
    return Placement(layer.name, layer.kind, "", refusals)


def subgraphs(
    members: Sequence[Layer], outputs: Sequence[Tensor], backend_of: dict[Layer, Backend], separately: bool
) -> list[tuple[Backend, Graph]]:
    """Runs of layers on one backend each, in an order in which they can execute. `separately`, each is one layer."""
    runs = [[layer] for layer in members] if separately else _runs(members, backend_of)
    inputs = [free_tensors(run) for run in runs]
    shared = set(outputs).union(*inputs)
    shared.update(tensor for layer in members if separately for tensor in layer.outputs)
    result = []
    for run, taken in zip(runs, inputs, strict=True):
        given = [tensor for layer in run for tensor in layer.outputs if tensor in shared]
        result.append((backend_of[run[0]], Graph.numbered(taken, given, run)))
    return result


def _runs(members: Sequence[Layer], backend_of: dict[Layer, Backend]) -> list[list[Layer]]:
    """Stay on one backend for as long as it has a layer whose inputs are ready."""
    made = {tensor for layer in members for tensor in layer.outputs}
    missing = [made.intersection(layer.inputs) for layer in members]
    readers: dict[Tensor, list[int]] = defaultdict(list)
    ready: dict[Backend, list[int]] = defaultdict(list)
    for index, layer in enumerate(members):
        for tensor in missing[index]:
            readers[tensor].append(index)
        if not missing[index]:
            ready[backend_of[layer]].append(index)
    runs: list[list[Layer]] = []
    while queue := min(filter(None, ready.values()), key=lambda indices: indices[0], default=None):
        runs.append([])
        while queue:
            runs[-1].append(members[heapq.heappop(queue)])
            for tensor in runs[-1][-1].outputs:
                for index in readers[tensor]:
                    missing[index].remove(tensor)
                    if not missing[index]:
                        heapq.heappush(ready[backend_of[members[index]]], index)
    return runs
