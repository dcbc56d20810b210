"""What the planners of the kernels for every element type share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ferrule.graph import Descriptor, Dim, TensorInfo, layers
from ferrule.plugin.regions import around
from ferrule_neon import parameters
from ferrule_neon._native import ffi, lib
from ferrule_neon.packed import Packed
from ferrule_neon.parameters import Fields
from ferrule_neon.planning import Bound
from ferrule_neon.sizing import LONG_BYTES, divide_up, shared_block
from ferrule_neon.steps import Call

RUN: int = lib.RUN_LENGTH
RUN_SCRATCH_BYTES: int = lib.RUN_BUFFERS * RUN * LONG_BYTES
ELEMENTS_IN_A_UNIT = 16384


@dataclass(frozen=True)
class General(Packed):
    """A layer for a general kernel, hidden from the passes and the planner that its kind has on floats."""

    arity = (1, 3)
    layer: Descriptor

    @property
    def kind(self) -> str:
        return self.layer.kind

    def work(self, inputs: Sequence[TensorInfo], output: TensorInfo) -> Dim:
        return self.layer.work(inputs, output)


class GeneralReduce(General):
    layer: layers.Reduce


class GeneralMatMul(General):
    """Of one working type."""


class GeneralResize(General):
    """Nearest neighbours along one axis."""

    layer: layers.Resize


class Rescale(General):
    """A Quantize or Dequantize. Inputs: data, float32 scales, float64 zero points."""


class PartialSort(General):
    """The first indices of an ArgSort."""

    layer: layers.ArgSort


def working_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """What the kernels compute in, as WORKING_ELEMENT says."""
    return np.promote_types(dtype, np.float32 if dtype.kind == "f" else np.int32) if dtype != np.uint64 else dtype


def general_call(name: str, struct: str, fields: Fields, units: int, work: int, bound: Bound) -> Call:
    """`work` counts operations on single elements."""
    kernel, filled = getattr(bound.machine.kernels.general, name), ffi.new(f"struct {struct} *", fields)
    tables = [value for value in fields.values() if isinstance(value, ffi.CData)]
    call = Call(kernel, filled, bound.tensors, units, bound.vectors(work), RUN_SCRATCH_BYTES, tables=tables)
    call.fault = fields.get("fault")
    return call


def new_fault() -> Any:
    return ffi.new("struct fault *")


def lines(first: int, last: int, bound: Bound) -> tuple[Fields, int]:
    """The first input as lines along those axes, in blocks of at most RUN lines, and the number of blocks."""
    x, machine = bound.inputs[0], bound.machine
    outer, length, inner = around(x.shape, first, last)
    inner_block = min(inner, shared_block(inner, RUN, divide_up(machine.threads, outer), machine.lanes))
    outer_block = max(1, min(RUN, ELEMENTS_IN_A_UNIT // max(length, 1)) // inner) if inner_block == inner else 1
    fields = {"outer": outer, "length": length, "inner": inner, "outer_block": outer_block, "inner_block": inner_block}
    units = divide_up(outer, outer_block) * divide_up(inner, inner_block)
    return fields | {"element": parameters.element(x.dtype)}, units
