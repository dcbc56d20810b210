"""The reference backend's hooks. It registers through an entry point, like any other plugin."""

from collections.abc import Sequence

import numpy as np

from ferrule.graph import Layer, Sizes
from ferrule.plugin import (
    SHARED_HOST_CAPABILITIES,
    SHARED_HOST_MEMORY,
    BackendInfo,
    FunctionStep,
    HostHandle,
    HostMemory,
    Step,
    Support,
    View,
    Workload,
    hookimpl,
)
from ferrule.reference import evaluate, is_implemented


class ReferenceWorkload(Workload[HostHandle]):
    def __init__(self, layer: Layer) -> None:
        self._descriptor = layer.descriptor
        self._inputs = [tensor.info for tensor in layer.inputs]
        self._output = layer.output.info

    def bind(self, inputs: Sequence[HostHandle], outputs: Sequence[HostHandle], sizes: Sizes) -> Step:
        descriptor, output = self._descriptor.resolve(sizes), self._output.with_shape(outputs[0].shape)

        def execute() -> None:
            outputs[0].array[...] = evaluate(descriptor, output, [handle.array for handle in inputs], self._inputs)

        return FunctionStep(execute, "numpy")


@hookimpl
def ferrule_describe_backend() -> BackendInfo:
    return BackendInfo(
        "reference", api_version=1, priority=0, detail=f"numpy {np.__version__}", capabilities=SHARED_HOST_CAPABILITIES
    )


@hookimpl
def ferrule_layer_support(layer: Layer) -> Support:
    return Support.yes() if is_implemented(layer.descriptor) else Support.no(f"no numpy function for {layer.kind}")


@hookimpl
def ferrule_create_workload(layer: Layer) -> Workload[HostHandle]:
    return View() if View.fits(layer) else ReferenceWorkload(layer)


@hookimpl
def ferrule_tensor_handles() -> HostMemory:
    return SHARED_HOST_MEMORY
