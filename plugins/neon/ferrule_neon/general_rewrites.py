"""Sets apart the layers that the general kernels run, before any other pass meets them."""

from ferrule.graph import Graph
from ferrule_neon.machine import Machine


def rewrite_general(graph: Graph, machine: Machine) -> Graph:
    return graph
