"""Layers that pick slices by their indices, or list indices."""

import math
from typing import Any

import numpy as np

from ferrule.graph import layers
from ferrule.plugin.regions import Ints
from ferrule_neon import parameters
from ferrule_neon._native import ffi, lib
from ferrule_neon.general import ELEMENTS_IN_A_UNIT, RUN, GeneralResize, general_call, new_fault
from ferrule_neon.parameters import Fields
from ferrule_neon.planning import Bound, planner
from ferrule_neon.sizing import divide_up, shared_block
from ferrule_neon.steps import Call
from ferrule_neon.workloads.accumulation import OPERATIONS
from ferrule_neon.workloads.movement import whole_copy

_BLOCK_BYTES = 32768
_LEAST_SCATTERED_BYTES = 1024  # Threads share a scatter only by cutting its slices, so that updates keep their order.
_MOST_COUNTED_BLOCKS = 64


def _indexing(first: int, depth: int, count: int, index_type: np.dtype[Any], bound: Bound) -> Fields:
    """For `count` indices into `depth` axes of the first input, from axis `first` on."""
    shape: Ints = bound.inputs[0].shape
    return {
        "outer": math.prod(shape[:first]),
        "count": count,
        "slice": math.prod(shape[first + depth :]) * bound.output.dtype.itemsize,
        "depth": depth,
        "sizes": shape[first : first + depth],
        "index": parameters.element(index_type),
        "element": parameters.element(bound.output.dtype),
        "fault": new_fault(),
    }


def _work(fields: Fields, bound: Bound) -> int:
    return int(fields["outer"] * fields["count"] * (fields["slice"] + 2 * bound.machine.lanes))


def _gather(fields: Fields, bound: Bound) -> list[Call]:
    slice_block = min(fields["slice"], _BLOCK_BYTES)
    count_block = min(fields["count"], RUN // fields["depth"], _BLOCK_BYTES // slice_block)
    blocks = {"slice": slice_block, "count": count_block, "outer": _BLOCK_BYTES // (slice_block * count_block)}
    units = math.prod(divide_up(fields[name], block) for name, block in blocks.items())
    fields |= {f"{name}_block": block for name, block in blocks.items()}
    return [general_call("gather_slices", "indexing", fields, units, _work(fields, bound), bound)]


@planner
def gather(layer: layers.Gather, bound: Bound) -> list[Call]:
    indices = bound.inputs[1]
    return _gather(_indexing(layer.axis, 1, indices.size, indices.dtype, bound), bound)


def _by_coordinates(bound: Bound) -> Fields:
    *counts, depth = bound.inputs[1].shape
    return _indexing(0, depth, math.prod(counts), bound.inputs[1].dtype, bound)


@planner
def gather_nd(layer: layers.GatherND, bound: Bound) -> list[Call]:
    return _gather(_by_coordinates(bound), bound)


@planner
def resize(general: GeneralResize, bound: Bound) -> list[Call]:
    layer, source = general.layer.resolve(bound.sizes), bound.inputs[0].shape
    axis = max(layer.changed_axes(source), default=0)
    indices, _ = layer.samples(axis, source[axis], bound.output.shape[axis])
    return _gather(_indexing(axis, 1, indices.size, indices.dtype, bound) | {"table": ffi.from_buffer(indices)}, bound)


@planner
def scatter_nd(layer: layers.ScatterND, bound: Bound) -> list[Call]:
    fields = _by_coordinates(bound)
    block = shared_block(fields["slice"], _BLOCK_BYTES, bound.machine.threads, _LEAST_SCATTERED_BYTES)
    operation = OPERATIONS.get(layer.combination, lib.REPLACE)
    fields |= {"slice_block": block, "count_block": RUN // fields["depth"], "operation": operation}
    units = divide_up(fields["slice"], block)
    call = general_call("scatter_slices", "indexing", fields, units, _work(fields, bound), bound)
    call.tensors = [bound.output, *bound.inputs[1:]]
    return [whole_copy(bound), call]


@planner
def non_zero(layer: layers.NonZero, bound: Bound) -> list[Call]:
    [x] = bound.inputs
    block = max(ELEMENTS_IN_A_UNIT, divide_up(x.size, _MOST_COUNTED_BLOCKS))
    units = max(1, divide_up(x.size, block))
    fields = {
        "size": x.size,
        "block": block,
        "count": layer.count,
        "rank": len(x.shape),
        "shape": x.shape,
        "element": parameters.element(x.dtype),
        "counts": ffi.new("long[]", units),
        "fault": new_fault(),
    }
    costs = {"count_non_zero": 2, "list_non_zero": 2 * bound.machine.lanes}
    return [general_call(name, "non_zero", fields, units, cost * x.size, bound) for name, cost in costs.items()]
