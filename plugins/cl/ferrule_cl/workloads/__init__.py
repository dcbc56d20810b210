"""Which layers the backend takes, and the workload for each."""

from collections.abc import Callable
from typing import Any

from ferrule.graph import Descriptor, Layer, layers
from ferrule.plugin import View, Workload
from ferrule_cl.arguments import C_TYPES, MOST_AXES
from ferrule_cl.device import Device
from ferrule_cl.tuning import Tuner
from ferrule_cl.workloads import (
    attention,
    attention_fusion,
    convolution,
    elementwise,
    excitation,
    formulas,
    fourier,
    indexing,
    matmul,
    movement,
    ordering,
    packing,
    pooling,
    reduction,
    resize,
    running_totals,
    sequences,
)
from ferrule_cl.workloads.base import Tunable

_WORKLOADS: list[tuple[tuple[type[Descriptor], ...], Callable[[Layer, Device], Workload[Any]]]] = [
    ((packing.PackedDepthwise,), convolution.Depthwise),
    ((packing.PackedConvolution,), convolution.Convolution),
    ((excitation.Excitation,), excitation.Excite),
    ((layers.Movement,), movement.Movement),
    ((layers.Elementwise, formulas.Formula), elementwise.Elementwise),
    ((layers.Pooling2d,), pooling.Pooling),
    ((layers.Reduce,), reduction.Reduce),
    ((layers.Softmax,), reduction.Softmax),
    ((layers.LayerNormalisation,), reduction.Normalisation),
    ((layers.Attention, attention_fusion.StridedAttention), attention.Attention),
    ((layers.Resize,), resize.Resize),
    ((layers.BatchMatMul,), matmul.MatMul),
    ((layers.Gather, layers.GatherND), indexing.Gather),
    ((layers.ScatterND,), indexing.Scatter),
    ((layers.Cumulative,), running_totals.Cumulative),
    ((layers.NonZero,), running_totals.NonZero),
    ((layers.ArgReduce,), ordering.ArgReduce),
    ((layers.ArgSort,), ordering.ArgSort),
    ((layers.NonMaxSuppression,), ordering.Suppression),
    ((layers.Iota, layers.Random), sequences.Generate),
    ((layers.Fourier,), fourier.Fourier),
]


_MOVING = layers.Movement, layers.Reinterpret, layers.Gather, layers.GatherND
_WALKING = layers.Elementwise, layers.BatchMatMul, layers.Attention, layers.GatherND, layers.ScatterND, layers.NonZero


def refusal(layer: Layer) -> str | None:
    """Why a layer, as it is before any rewrite, cannot run here."""
    descriptor, tensors = layer.descriptor, (*layer.inputs, *layer.outputs)
    if not isinstance(descriptor, (layers.Weighted, layers.Reinterpret, *(kinds for kinds, _ in _WORKLOADS))):
        return f"it has no kernel for {layer.kind}"
    if isinstance(descriptor, _WALKING) and (rank := max(tensor.rank for tensor in tensors)) > MOST_AXES:
        return f"it computes on at most {MOST_AXES} dimensions, not {rank}"
    if isinstance(descriptor, _MOVING):
        dtype = layer.output.dtype
        return None if dtype.itemsize in movement.WIDTHS and not dtype.hasobject else f"it cannot hold {dtype}"
    if isinstance(descriptor, layers.Cast) and formulas.casts_through_float32(*(tensor.dtype for tensor in tensors)):
        return None
    for tensor in tensors:
        if tensor.dtype not in C_TYPES:
            return f"it cannot compute with {tensor.dtype}"
    match descriptor:
        case layers.BatchMatMul() | layers.Reduce("sum" | "mean" | "product") if layer.output.dtype == bool:
            return "it cannot add or multiply bool"
        case layers.Quantize() if layer.output.dtype.itemsize > 2:
            return f"it quantises to 8 or 16 bits, not to {layer.output.dtype}"
    return None


def create(layer: Layer, device: Device, tuner: Tuner | None) -> Workload[Any]:
    if View.fits(layer):
        return View()
    make = next(workload for kinds, workload in _WORKLOADS if isinstance(layer.descriptor, kinds))
    workload = make(layer, device)
    if isinstance(workload, Tunable):
        workload.tuner = tuner
    return workload
