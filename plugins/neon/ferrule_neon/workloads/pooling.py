"""Pooling."""

import numpy as np

from ferrule.graph import layers
from ferrule_neon import parameters
from ferrule_neon._native import ffi, lib
from ferrule_neon.parameters import Fields
from ferrule_neon.planning import Bound, planner
from ferrule_neon.quantised.workloads import pooling_call
from ferrule_neon.sizing import FLOAT_BYTES, even_block, round_up
from ferrule_neon.steps import Call

_OPERATIONS = {"max": lib.MAXIMUM, "average": lib.ADD, "l2": lib.ADD_SQUARES}


@planner
def pooling(layer: layers.Pooling2d, bound: Bound) -> list[Call]:
    images, *size, channels = layer.nhwc(bound.inputs[0].shape)
    output_size, kernel = layer.nhwc(bound.output.shape)[1:3], layer.window(*size)
    if layer.layout == "NCHW":
        images, channels = images * channels, 1
    y, x = (parameters.axis(layer, axis, size[axis], output_size[axis], kernel[axis]) for axis in (0, 1))
    fields = {"y": y, "x": x, "channels": channels, "operation": _OPERATIONS[layer.mode]}
    work = 2 * bound.vectors(bound.output.size * kernel[0] * kernel[1])
    plan = _floats if bound.output.dtype.kind == "f" else pooling_call
    return [plan(layer, fields, images, work, bound)]


def _floats(layer: layers.Pooling2d, fields: Fields, images: int, work: int, bound: Bound) -> Call:
    y, x, machine = fields["y"], fields["x"], bound.machine
    divisors = layer.divisors((y["input"], x["input"]), (y["output"], x["output"]))
    factors = [ffi.from_buffer("float[]", (1 / counts).astype(np.float32)) for counts in divisors]
    padded = max(parameters.reach(x, x["output"]), x["pad"] + x["input"]) * fields["channels"]
    length = round_up(padded, machine.lanes)
    y["block"] = even_block(y["output"], machine.l1_bytes // 4 // (length * FLOAT_BYTES))
    fields |= {"row_factors": factors[0], "column_factors": factors[1], "padded_length": padded, "row_stride": length}
    units, scratch = images * parameters.blocks(y), (y["block"] * length + 3 * machine.lanes) * FLOAT_BYTES
    struct = ffi.new("struct pooling *", fields)
    return Call(machine.kernels.floats.pooling, struct, bound.tensors, units, work, scratch, tables=factors)
