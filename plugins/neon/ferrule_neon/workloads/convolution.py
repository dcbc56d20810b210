"""Convolutions: dense, depthwise and quantised."""

import numpy as np

from ferrule.graph import quantised
from ferrule_neon import parameters
from ferrule_neon._native import ffi
from ferrule_neon.packed import PackedConvolution
from ferrule_neon.sizing import FLOAT_BYTES
from ferrule_neon.steps import Call
from ferrule_neon.workloads.base import Bound, planner
from ferrule_neon.workloads.geometry import Geometry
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
        return [_quantised(packed, geometry, work, bound)]
    tensors = bound.tensors[:-1] if packed.transformed else bound.tensors
    struct = ffi.new("struct convolution *", geometry.fields())
    if packed.depthwise:
        return [Call(machine.kernels.depthwise, struct, tensors, geometry.units, work)]
    direct = Call(machine.kernels.convolution, struct, tensors, geometry.units, work, geometry.scratch_bytes)
    fast = (
        winograd_call(geometry, direct, bound.inputs[-1] if packed.transformed else None, machine)
        if packed.winograd
        else None
    )
    if fast is None:
        return [direct]
    direct.requested = fast.parameters.not_finite
    return [fast, direct]


def _quantised(packed: PackedConvolution, geometry: Geometry, work: int, bound: Bound) -> Call:
    x, output, bias, kernels = bound.input_infos[0], bound.output_info, bound.inputs[2], bound.machine.kernels
    activation = packed.convolution.activation
    scales = quantised.for_products(x, packed.weights, output, activation).multipliers
    multipliers = ffi.from_buffer("float[]", np.full(geometry.filters, scales, np.float32))
    fields = {
        "convolution": geometry.fields(),
        "input": parameters.storage(x),
        "output": parameters.storage(output, activation),
        "bias": parameters.element(bias.dtype),
        "operands": geometry.operands,
        "multipliers": multipliers,
    }
    narrow = kernels.byte_depthwise if packed.depthwise else kernels.byte_convolution
    wide = kernels.wide_depthwise if packed.depthwise else kernels.wide_convolution
    kernel, struct = wide if packed.method == "wide" else narrow, ffi.new("struct quantised_convolution *", fields)
    scratch = geometry.scratch_bytes + packed.depthwise * geometry.x["block"] * geometry.channels * FLOAT_BYTES
    return Call(kernel, struct, bound.tensors, geometry.units, 2 * work, scratch, tables=[multipliers])
