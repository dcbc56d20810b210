"""The backend's hooks."""

from collections.abc import Sequence

from ferrule.graph import Graph, Layer
from ferrule.plugin import (
    SHARED_HOST_CAPABILITIES,
    SHARED_HOST_MEMORY,
    BackendInfo,
    HostHandle,
    HostMemory,
    Option,
    SessionOptions,
    Step,
    Support,
    View,
    Workload,
    hookimpl,
)
from ferrule_neon.machine import Machine, instruction_set, kernel_sets
from ferrule_neon.repeating import RepeatableCalls
from ferrule_neon.rewrite import rewrite_subgraph
from ferrule_neon.steps import Calls
from ferrule_neon.support import refusal
from ferrule_neon.workloads import KernelWorkload


@hookimpl
def ferrule_describe_backend() -> BackendInfo:
    name = instruction_set()
    option = Option("instruction_set", str, name, "Which kernels to run.", tuple(kernel_sets()))
    return BackendInfo(
        "neon",
        api_version=1,
        priority=50,
        detail=f"{name} kernels",
        options=(option,),
        capabilities=SHARED_HOST_CAPABILITIES,
    )


@hookimpl
def ferrule_create_context(options: SessionOptions) -> Machine:
    return Machine(options.threads, kernel_sets()[options.values["instruction_set"]], options.precision == "fast")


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
    return RepeatableCalls.linked(context, steps)
