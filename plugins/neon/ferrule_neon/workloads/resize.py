"""Resizing along one axis, or two adjacent ones."""

import math

import numpy as np

from ferrule.graph import layers
from ferrule_neon._native import ffi
from ferrule_neon.planning import Bound, planner
from ferrule_neon.sizing import FLOAT_BYTES
from ferrule_neon.steps import Call


@planner
def resize(layer: layers.Resize, bound: Bound) -> list[Call]:
    source, target = bound.inputs[0].shape, bound.output.shape
    changed = layer.changed_axes(source)
    last = max(changed, default=len(source) - 1)

    def samples(axis: int) -> tuple[object, ...]:
        if axis not in changed:
            size = source[axis] if axis >= 0 else 1
            return size, size, ffi.from_buffer("int[]", np.arange(size, dtype=np.int32))
        first, weights = layer.samples(axis, source[axis], target[axis])
        blended = ffi.from_buffer("float[]", weights) if layer.interpolation == "linear" else ffi.NULL
        return source[axis], target[axis], ffi.from_buffer("int[]", first), blended

    channels = math.prod(source[last + 1 :])
    fields = samples(last - 1), samples(last), channels
    units, work, row_bytes = (
        math.prod(target[:last]),
        6 * bound.vectors(bound.output.size),
        source[last] * channels * FLOAT_BYTES,
    )
    parameters = ffi.new("struct resize *", fields)
    return [Call(bound.machine.kernels.floats.resize, parameters, bound.tensors, units, work, row_bytes, tables=fields)]
