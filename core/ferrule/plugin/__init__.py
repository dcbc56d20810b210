"""All that a backend's author imports, besides the graph and the passes."""

from ferrule.plugin.handles import SHARED_HOST_MEMORY, HostHandle, HostMemory, TensorHandle, TensorHandleFactory
from ferrule.plugin.hookspecs import API_VERSION, BackendInfo, SessionOptions, Support, hookimpl
from ferrule.plugin.workload import ArrayWorkload, FunctionStep, Step, View, Workload

__all__ = [
    "API_VERSION",
    "SHARED_HOST_MEMORY",
    "ArrayWorkload",
    "BackendInfo",
    "FunctionStep",
    "HostHandle",
    "HostMemory",
    "SessionOptions",
    "Step",
    "Support",
    "TensorHandle",
    "TensorHandleFactory",
    "View",
    "Workload",
    "hookimpl",
]
