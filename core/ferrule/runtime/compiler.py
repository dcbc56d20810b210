"""Places and prepares a graph, and moves layers that a backend fails to prepare on to the next."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from ferrule.errors import FerruleError, UnsupportedError
from ferrule.graph import Graph, Layer
from ferrule.graph.graph import free_tensors
from ferrule.runtime.backend import Backend
from ferrule.runtime.partition import RUNTIME, Placement, place
from ferrule.runtime.program import Program
from ferrule.runtime.schedule import Rewrite, WorkloadInfo
from ferrule.runtime.scheduler import Preparation


class Compiled(NamedTuple):
    program: Program
    placement: list[Placement]
    workloads: list[WorkloadInfo]
    rewrites: list[Rewrite]


def compile_graph(graph: Graph, backends: Sequence[Backend], debug: Callable[..., None] | None) -> Compiled:
    by_name = {backend.name: backend for backend in backends}
    failures: dict[tuple[Layer, str], str] = {}
    placements = place(graph, backends, failures)
    while True:
        backend_of = {layer: by_name[where.backend] for layer, where in placements.items() if where.backend != RUNTIME}
        reports = {layer: partial(debug, where) for layer, where in placements.items()} if debug else None
        preparation = Preparation(backend_of, reports.__getitem__ if reports else None)
        try:
            program = Program(graph, preparation)
            return Compiled(program, list(placements.values()), preparation.workloads, preparation.rewrites)
        except FerruleError as error:
            if preparation.current is None:
                raise
            backend, subgraph = preparation.current
            failures |= {(layer, backend.name): why for layer, why in _culprits(backend, subgraph, error).items()}
            try:
                placements = place(graph, backends, failures)
            except UnsupportedError:
                raise error from error.__cause__


def _culprits(backend: Backend, subgraph: Graph, error: FerruleError) -> dict[Layer, str]:
    """The layers that fail even alone or, if only their combination does, all of them."""
    alone = {layer: why for layer in subgraph.layers if (why := _failure_alone(backend, layer))}
    return alone or dict.fromkeys(subgraph.layers, str(error))


def _failure_alone(backend: Backend, layer: Layer) -> str | None:
    try:
        for part in backend.rewrite(Graph.numbered(free_tensors([layer]), layer.outputs, [layer])).layers:
            backend.create_workload(part)
    except FerruleError as error:
        return str(error)
    return None
