"""The plugin's hooks."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ferrule.errors import BackendError
from ferrule.graph import Graph, Layer
from ferrule.plugin import BackendInfo, Option, SessionOptions, Step, Support, Workload, hookimpl
from ferrule_cl import discovery, workloads
from ferrule_cl.device import Device
from ferrule_cl.forking import PROCESS
from ferrule_cl.memory import DeviceMemory
from ferrule_cl.rewriting import rewrite_for
from ferrule_cl.steps import Launches, LinkedLaunches
from ferrule_cl.tuning import Tuner

GPU_PRIORITY = 100
MINIMUM_WORK = 50_000_000  # Multiply-adds that one CPU core does in the time of a few dozen launches.
_TUNING = "off", "saved", "search"
OPTIONS = (
    Option("device", str, "", "A device's number, or part of its name. By default FERRULE_CL_DEVICE, or the best."),
    Option("cache_folder", Path, None, "Where built programs are kept. By default FERRULE_CL_CACHE, or the user's."),
    Option("tensor_cores", bool, True, "Whether to use tensor cores where the device has them."),
    Option("tuning", str, "off", "Whether to time launches at each new shape, or use saved results.", _TUNING),
)


@dataclass(frozen=True)
class Context:
    device: Device
    options: SessionOptions
    tuner: Tuner | None
    workloads: dict[Hashable, Workload[Any]] = field(default_factory=dict)


@hookimpl
def ferrule_describe_backend() -> BackendInfo:
    try:
        device = discovery.default_device()
    except BackendError as error:
        return BackendInfo("cl", api_version=1, available=False, detail=str(error))
    priority = GPU_PRIORITY if device.traits.is_gpu else None
    detail = discovery.title(device.queue.device)
    return BackendInfo(
        "cl",
        api_version=1,
        detail=detail,
        priority=priority,
        minimum_work=MINIMUM_WORK,
        options=OPTIONS,
        capabilities=frozenset({"zero_copy", "sub_tensors", "replaces_handles", "device_timing"}),
    )


@hookimpl
def ferrule_create_context(options: SessionOptions) -> Context:
    PROCESS.enter_driver()
    choice = options.values["device"], options.values["cache_folder"]
    device = discovery.device_for(*choice) if any(choice) else discovery.default_device()
    tuning = options.values["tuning"]
    return Context(device, options, None if tuning == "off" else Tuner(device, search=tuning == "search"))


@hookimpl
def ferrule_layer_support(layer: Layer) -> Support:
    return Support(workloads.refusal(layer))


@hookimpl
def ferrule_tensor_handles(context: Context) -> DeviceMemory:
    return DeviceMemory(context.device, context.options.threads)


@hookimpl
def ferrule_rewrite_subgraph(graph: Graph, context: Context) -> Graph:
    return rewrite_for(context.device, context.options, graph)


@hookimpl
def ferrule_create_workload(layer: Layer, context: Context) -> Workload[Any]:
    key = layer.descriptor, *(tensor.info for tensor in (*layer.inputs, *layer.outputs))
    if key not in context.workloads:
        context.workloads[key] = workloads.create(layer, context.device, context.tuner)
    return context.workloads[key]


@hookimpl
def ferrule_link_steps(steps: Sequence[Launches]) -> Step:
    return LinkedLaunches(steps)
