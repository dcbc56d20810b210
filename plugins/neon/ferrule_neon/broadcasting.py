"""Calls of kernels that walk broadcast tensors."""

from typing import Any

from ferrule.plugin.regions import broadcast_strides
from ferrule_neon import parameters
from ferrule_neon._native import ffi
from ferrule_neon.parameters import Fields
from ferrule_neon.planning import Bound
from ferrule_neon.steps import Call

BLOCK = 8192  # Elements in a unit of work.


def broadcasting_call(kernel: Any, struct: str, fields: Fields, bound: Bound) -> Call:
    """`fields` are those of `struct`, less its grid."""
    shape, strides = broadcast_strides(bound.output.shape, *(handle.shape for handle in bound.tensors))
    grid, units = parameters.flat_grid(shape, strides, BLOCK)
    return Call(
        kernel, ffi.new(struct, fields | {"grid": grid}), bound.tensors, units, 4 * bound.vectors(bound.output.size)
    )
