"""All that a backend's author imports, besides the graph and the passes."""

from ferrule.plugin.handles import TensorHandle, TensorHandleFactory
from ferrule.plugin.hookspecs import API_VERSION, SHARED_HOST_CAPABILITIES, BackendInfo, Capability, Support, hookimpl
from ferrule.plugin.host import SHARED_HOST_MEMORY, HostHandle, HostMemory, host_array
from ferrule.plugin.options import Option, SessionOptions
from ferrule.plugin.workload import ArrayWorkload, FunctionStep, Step, View, Workload

__all__ = [
    "API_VERSION",
    "SHARED_HOST_CAPABILITIES",
    "SHARED_HOST_MEMORY",
    "ArrayWorkload",
    "BackendInfo",
    "Capability",
    "FunctionStep",
    "HostHandle",
    "HostMemory",
    "Option",
    "SessionOptions",
    "Step",
    "Support",
    "TensorHandle",
    "TensorHandleFactory",
    "View",
    "Workload",
    "hookimpl",
    "host_array",
]
