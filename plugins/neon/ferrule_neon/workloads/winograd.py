"""The cost model that picks between direct convolution and the two Winograd kernels. Costs are in vector operations."""

import dataclasses

from ferrule.plugin import HostHandle
from ferrule_neon._native import ffi
from ferrule_neon.machine import Machine
from ferrule_neon.sizing import FLOAT_BYTES, LONG_BYTES, divide_up, even_block, round_up, shared_block
from ferrule_neon.steps import Call
from ferrule_neon.workloads.geometry import Geometry

_POSITIONS = 36
_TRANSFORM_COST = 280  # Of one vector of a tile, in or out.
_WEIGHT_TRANSFORM_COST = 80  # Of one vector of 3x3 weights, in registers.
_BYTES_PER_OPERATION = 6  # What arrives from memory in the time of one vector operation.


def winograd_call(geometry: Geometry, direct: Call, transformed: HostHandle | None, machine: Machine) -> Call | None:
    """The cheaper Winograd call, unless `direct` is cheaper still."""
    tiles = geometry.images * divide_up(geometry.y["output"], 4) * divide_up(geometry.x["output"], 4)
    calls = [_lean(dataclasses.replace(geometry), tiles, direct, machine)] if geometry.fold == 1 else []
    if transformed:
        calls.append(_pretransformed(dataclasses.replace(geometry), tiles, direct, transformed, machine))
    best = min(calls, key=lambda call: call.work)
    direct_work = geometry.pixels * 9 * geometry.weight_vectors(machine.lanes)
    return best if best.work < direct_work else None


def _pretransformed(geometry: Geometry, tiles: int, direct: Call, weights: HostHandle, machine: Machine) -> Call:
    depth, width, lanes = (
        round_up(geometry.channels, machine.lanes),
        round_up(geometry.panel_width, machine.lanes),
        machine.lanes,
    )
    tile_bytes = _POSITIONS * (depth + width) * FLOAT_BYTES + 8 * LONG_BYTES
    rows = machine.kernels.tile_rows[geometry.panel_width * geometry.fold // lanes]
    if weights.nbytes <= machine.l2_bytes * 2 // 3:  # The weights can stay in L2, beside a few tiles.
        block = shared_block(tiles, 2 * rows, machine.threads, rows)
    else:
        block = even_block(tiles, max(machine.l2_bytes * 3 // 4 // tile_bytes, 3 * rows))
    products = tiles * _POSITIONS * geometry.weight_vectors(lanes)
    work = max(products, weights.nbytes // _BYTES_PER_OPERATION)
    call = _call(machine.kernels.winograd, geometry, tiles, block, work, direct, machine)
    call.tensors = [*direct.tensors[:2], weights, *direct.tensors[3:]]
    call.scratch_bytes = block * tile_bytes + 2 * _POSITIONS * lanes * FLOAT_BYTES
    return call


def _lean(geometry: Geometry, tiles: int, direct: Call, machine: Machine) -> Call:
    group, lanes = machine.kernels.lean_tiles, machine.lanes
    tile_bytes = _POSITIONS * round_up(geometry.channels, lanes) * FLOAT_BYTES
    block = even_block(tiles, machine.l2_bytes // 3 // tile_bytes, group)
    weight_vectors = geometry.channels * divide_up(geometry.filters, lanes)
    work = divide_up(tiles, group) * weight_vectors * (_POSITIONS * group + _WEIGHT_TRANSFORM_COST)
    call = _call(machine.kernels.winograd_lean, geometry, tiles, block, work, direct, machine)
    call.scratch_bytes = block * tile_bytes + _POSITIONS * group * lanes * FLOAT_BYTES
    return call


def _call(
    kernel: object, geometry: Geometry, tiles: int, block: int, products: int, direct: Call, machine: Machine
) -> Call:
    geometry.filter_block = geometry.filters
    geometry.share_filters(divide_up(tiles, block), machine.threads)
    vectors = divide_up(geometry.channels, machine.lanes) + divide_up(geometry.filters, machine.lanes)
    units = divide_up(tiles, block) * divide_up(geometry.filters, geometry.filter_block)
    flag = ffi.new("int *")
    struct = ffi.new("struct winograd *", (geometry.fields(), block, flag))
    return Call(kernel, struct, direct.tensors, units, products + tiles * vectors * _TRANSFORM_COST, tables=[flag])
