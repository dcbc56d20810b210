"""The cost model that picks between direct convolution and the two Winograd kernels. Costs are in vector operations."""

import dataclasses
from typing import Any, NamedTuple

from ferrule.plugin import HostHandle
from ferrule.plugin.winograd import POSITIONS, tile_count
from ferrule_neon._native import ffi, lib
from ferrule_neon.geometry import Geometry
from ferrule_neon.machine import Machine
from ferrule_neon.sizing import FLOAT_BYTES, divide_up, even_block, round_up, shared_block
from ferrule_neon.steps import Call

_TRANSFORM_COST = 280  # Of one vector of a tile, in or out.
_WEIGHT_TRANSFORM_COST = 80  # Of one vector of 3x3 weights, in registers.
_BYTES_PER_OPERATION = 6  # What arrives from memory in the time of one vector operation.


class _Choice(NamedTuple):
    cost: int
    kernel: Any
    weights: HostHandle | None
    block: int
    scratch_floats: int


def winograd_call(geometry: Geometry, direct: Call, transformed: HostHandle | None, machine: Machine) -> Call | None:
    """The cheaper Winograd call, unless `direct` is cheaper still."""
    tiles = geometry.images * tile_count(geometry.y["output"], geometry.x["output"], geometry.x["kernel"])
    choices = [_pretransformed(geometry, tiles, transformed, machine)] if transformed else []
    if geometry.taps == 9 and geometry.fold == 1:
        choices.append(_lean(geometry, tiles, direct.tensors[2], machine))
    if not choices:
        return None
    best = min(choices, key=lambda choice: choice.cost)
    vectors = divide_up(geometry.channels, machine.lanes) + divide_up(geometry.filters, machine.lanes)
    cost = best.cost + tiles * vectors * _TRANSFORM_COST
    if cost >= geometry.pixels * geometry.taps * geometry.weight_vectors(machine.lanes):
        return None
    geometry, blocks = dataclasses.replace(geometry, filter_block=geometry.filters), divide_up(tiles, best.block)
    geometry.share_filters(blocks, machine.threads)
    units, not_finite = blocks * divide_up(geometry.filters, geometry.filter_block), ffi.new("int *")
    struct = ffi.new("struct winograd *", (geometry.fields(), tiles, best.block, not_finite))
    tensors = [*direct.tensors[:2], best.weights, *direct.tensors[3:]]
    return Call(best.kernel, struct, tensors, units, cost, best.scratch_floats * FLOAT_BYTES, tables=[not_finite])


def _pretransformed(geometry: Geometry, tiles: int, weights: HostHandle, machine: Machine) -> _Choice:
    lanes = machine.lanes
    tile_floats = POSITIONS * (round_up(geometry.channels, lanes) + round_up(geometry.panel_width, lanes))
    rows = geometry.tile_rows(machine)
    if weights.nbytes <= machine.l2_bytes * 2 // 3:  # The weights can stay in L2, beside a few tiles.
        block = shared_block(tiles, 2 * rows, machine.threads, rows)
    else:
        fitting = machine.l2_bytes * 3 // 4 // (tile_floats * FLOAT_BYTES)
        block = even_block(tiles, min(max(fitting, 3 * rows), lib.MOST_BLOCK_TILES))
    cost = max(tiles * POSITIONS * geometry.weight_vectors(lanes), weights.nbytes // _BYTES_PER_OPERATION)
    return _Choice(cost, machine.kernels.floats.winograd, weights, block, block * tile_floats + 2 * POSITIONS * lanes)


def _lean(geometry: Geometry, tiles: int, weights: HostHandle | None, machine: Machine) -> _Choice:
    group, lanes = machine.kernels.floats.lean_tiles, machine.lanes
    tile_floats = POSITIONS * round_up(geometry.channels, lanes)
    fitting = machine.l2_bytes // 3 // (tile_floats * FLOAT_BYTES)
    block = even_block(tiles, min(fitting, lib.MOST_BLOCK_TILES - group), group)
    cost = divide_up(tiles, group) * geometry.weight_vectors(lanes) * (POSITIONS * group + _WEIGHT_TRANSFORM_COST)
    return _Choice(
        cost, machine.kernels.floats.winograd_lean, weights, block, block * tile_floats + POSITIONS * group * lanes
    )
