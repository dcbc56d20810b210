"""The backend's hooks."""

from collections.abc import Sequence

from ferrule.graph import Graph, Layer
from ferrule.plugin import (
    SHARED_HOST_MEMORY,
    BackendInfo,
    HostHandle,
    HostMemory,
    SessionOptions,
    Step,
    Support,
    View,
    Workload,
    hookimpl,
)
from ferrule_neon.machine import Machine, instruction_set
from ferrule_neon.rewrite import rewrite_subgraph
from ferrule_neon.steps import Calls
from ferrule_neon.support import refusal
from ferrule_neon.workloads import KernelWorkload


@hookimpl
def ferrule_describe_backend() -> BackendInfo:
    return BackendInfo("neon", api_version=1, priority=50, detail=f"{instruction_set()} kernels")


@hookimpl
def ferrule_create_context(options: SessionOptions) -> Machine:
    return Machine(options.threads)


@hookimpl
def ferrule_layer_support(layer: Layer) -> Support:
    return Support(refusal(layer))


@hookimpl
def ferrule_tensor_handles() -> HostMemory:
    return SHARED_HOST_MEMORY


@hookimpl
def ferrule_rewrite_subgraph(graph: Graph, context: Machine) -> Graph:
    return rewrite_subgraph(graph, context)


@hookimpl
def ferrule_create_workload(layer: Layer, context: Machine) -> Workload[HostHandle]:
    return View() if View.fits(layer) else KernelWorkload(layer, context)


@hookimpl
def ferrule_link_steps(steps: Sequence[Calls], context: Machine) -> Step:
    return Calls(context, [call for step in steps for call in step.calls])
