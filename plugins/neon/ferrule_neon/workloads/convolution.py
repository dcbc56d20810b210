"""Convolutions: dense, depthwise and quantised."""

from ferrule_neon._native import ffi
from ferrule_neon.geometry import Geometry
from ferrule_neon.packed import PackedConvolution
from ferrule_neon.planning import Bound, planner
from ferrule_neon.quantised.workloads import convolution_call
from ferrule_neon.sizing import FLOAT_BYTES
from ferrule_neon.steps import Call
from ferrule_neon.workloads.winograd import winograd_call

_DEPTHWISE_PIXELS = 8  # As in depthwise.c.


@planner
def convolution(packed: PackedConvolution, bound: Bound) -> list[Call]:
    machine, geometry = bound.machine, Geometry.of(packed, bound)
    work = bound.vectors(bound.output.size * (geometry.taps * (1 if packed.depthwise else geometry.depth) + 8))
    if packed.depthwise:
        floats = geometry.channels * (
            geometry.x["stride"] * geometry.y["stride"] if bound.output_info.quantisation else 1
        )
        geometry.cut_pixels(machine.l2_bytes // 8 // (floats * FLOAT_BYTES), _DEPTHWISE_PIXELS, machine.threads)
    else:
        geometry.cut_for_caches(machine)
    if bound.output_info.quantisation:
        return [convolution_call(packed, geometry, work, bound)]
    tensors = bound.tensors[:-1] if packed.transformed else bound.tensors
    struct = ffi.new("struct convolution *", geometry.fields())
    if packed.depthwise:
        return [Call(machine.kernels.floats.depthwise, struct, tensors, geometry.units, work)]
    direct = Call(machine.kernels.floats.convolution, struct, tensors, geometry.units, work, geometry.scratch_bytes)
    fast = (
        winograd_call(geometry, direct, bound.inputs[-1] if packed.transformed else None, machine)
        if packed.winograd
        else None
    )
    if fast is None:
        return [direct]
    direct.requested = fast.parameters.not_finite
    return [fast, direct]
