"""Which layers the backend takes, and the workload for each."""

from collections.abc import Callable
from typing import Any

from ferrule.graph import Descriptor, Layer, layers
from ferrule.plugin import View, Workload
from ferrule_cl.arguments import C_TYPES, MOST_AXES
from ferrule_cl.device import Device
from ferrule_cl.workloads import (
    convolution,
    elementwise,
    excitation,
    matmul,
    movement,
    packing,
    pooling,
    reduction,
    resize,
)

_BROADCASTING = layers.Activation, layers.Arithmetic, layers.Cast, layers.Quantize, layers.Dequantize
_WORKLOADS: list[tuple[tuple[type[Descriptor], ...], Callable[[Layer, Device], Workload[Any]]]] = [
    ((packing.PackedDepthwise,), convolution.Depthwise),
    ((packing.PackedConvolution,), convolution.Convolution),
    ((excitation.Excitation,), excitation.Excite),
    ((layers.Movement,), movement.Movement),
    ((*_BROADCASTING, elementwise.Scaling), elementwise.Elementwise),
    ((layers.Pooling2d,), pooling.Pooling),
    ((layers.Reduce,), reduction.Reduce),
    ((layers.Softmax,), reduction.Softmax),
    ((layers.Resize,), resize.Resize),
    ((layers.BatchMatMul,), matmul.MatMul),
]


def refusal(layer: Layer) -> str | None:
    """Why a layer, as it is before any rewrite, cannot run here."""
    descriptor, tensors = layer.descriptor, (*layer.inputs, *layer.outputs)
    if isinstance(descriptor, layers.Movement | layers.Reinterpret):
        dtype = layer.output.dtype
        return None if dtype.itemsize in movement.WIDTHS and not dtype.hasobject else f"it cannot hold {dtype}"
    if not isinstance(descriptor, (layers.Weighted, *(kinds for kinds, _ in _WORKLOADS))):
        return f"it has no kernel for {layer.kind}"
    for tensor in tensors:
        if tensor.dtype not in C_TYPES:
            return f"it cannot compute with {tensor.dtype}"
    if isinstance(descriptor, (*_BROADCASTING, layers.BatchMatMul)) and layer.output.rank > MOST_AXES:
        return f"it computes on at most {MOST_AXES} dimensions, not {layer.output.rank}"
    match descriptor:
        case layers.BatchMatMul() | layers.Reduce("sum" | "mean" | "product") if layer.output.dtype == bool:
            return "it cannot add or multiply bool"
        case layers.Quantize() if layer.output.dtype.itemsize > 2:
            return f"it quantises to 8 or 16 bits, not to {layer.output.dtype}"
    return None


def create(layer: Layer, device: Device) -> Workload[Any]:
    if View.fits(layer):
        return View()
    workload = next(workload for kinds, workload in _WORKLOADS if isinstance(layer.descriptor, kinds))
    return workload(layer, device)
