"""The cost model that picks among direct convolution and the Winograd kernels. Costs are in vector operations."""

from typing import Any, Literal, NamedTuple, TypeAlias

from ferrule.plugin.winograd import KERNEL_SIDES, LINE_POINTS, POSITIONS, line_segments
from ferrule_neon._native import ffi, lib
from ferrule_neon.floats.geometry import Blocks, Geometry, Plan
from ferrule_neon.machine import Machine
from ferrule_neon.sizing import FLOAT_BYTES, divide_up, even_block, round_up, shared_block

# Squares or rows with weights transformed beforehand, or squares with 3x3 weights transformed in registers.
Method: TypeAlias = Literal["winograd", "winograd_rows", "winograd_lean"]

_SQUARE_COST = 280  # Of transforming one vector of a tile, in or out.
_LINE_COST = 50
_WEIGHT_TRANSFORM_COST = 80  # Of one vector of 3x3 weights, in registers.
_BYTES_PER_OPERATION = 6  # What arrives from memory in the time of one vector operation.
_FEWEST_SQUARE_CHANNELS = 8
_MOST_TRANSFORMED_FLOATS = {"winograd": POSITIONS * 256 * 256, "winograd_rows": 640 * 1024}
_WORTH_STORING = 0.85  # Transformed weights are kept if they bring the cost down to this share.


class _Form(NamedTuple):
    """A method's tiles, and the matrix product at each position of their transform."""

    method: Method
    height: int
    width: int
    positions: int
    depth: int
    segments: tuple[int, int] = (0, 0)

    def weight_floats(self, geometry: Geometry) -> int:
        return self.positions * self.depth * round_up(geometry.filters, geometry.panel_width)

    def grid(self, geometry: Geometry) -> tuple[int, int]:
        """The tiles down and across an image. One starts at each of the first `dilation` pixels of a stretch."""
        stretches, rest = divmod(geometry.x.output, self.width * geometry.x.dilation)
        across = stretches * geometry.x.dilation + min(rest, geometry.x.dilation)
        return divide_up(geometry.y.output, self.height), across


def _forms(geometry: Geometry) -> list[_Form]:
    y, x, channels, forms = geometry.y, geometry.x, geometry.channels, []
    if geometry.groups > 1 or geometry.row_phases > 1 or not channels:
        return []
    plain = y.stride == x.stride == y.dilation == x.dilation == 1 and channels >= _FEWEST_SQUARE_CHANNELS
    if plain and y.kernel == x.kernel in KERNEL_SIDES:
        forms.append(_Form("winograd", 7 - x.kernel, 7 - x.kernel, POSITIONS, channels))
    if plain and y.kernel == x.kernel == 3 and geometry.fold == 1:
        forms.append(_Form("winograd_lean", 4, 4, POSITIONS, channels))
    if x.kernel > x.stride and 1 in (x.stride, x.dilation):
        segments, taps = line_segments(x.kernel, x.stride)
        depth = y.kernel * segments * x.stride * channels
        forms.append(_Form("winograd_rows", 1, LINE_POINTS + 1 - taps, LINE_POINTS, depth, (segments, taps)))
    return forms


def _cost(form: _Form, geometry: Geometry, machine: Machine) -> int:
    lanes, (down, across) = machine.lanes, form.grid(geometry)
    tiles, outputs = geometry.images * down * across, divide_up(geometry.filters, lanes)
    if form.method == "winograd_rows":
        run = geometry.x.stride * geometry.channels
        transforms = tiles * (form.depth // run * divide_up(run, lanes) + outputs) * _LINE_COST
    else:
        transforms = tiles * (divide_up(geometry.channels, lanes) + outputs) * _SQUARE_COST
    vectors = geometry.weight_vectors(lanes) * form.depth // geometry.channels
    if form.method == "winograd_lean":
        group = machine.lean_tiles
        return transforms + divide_up(tiles, group) * vectors * (POSITIONS * group + _WEIGHT_TRANSFORM_COST)
    reading = form.weight_floats(geometry) * FLOAT_BYTES // _BYTES_PER_OPERATION
    return transforms + max(tiles * form.positions * vectors, reading)


def _direct_cost(geometry: Geometry, machine: Machine) -> int:
    return geometry.direct_taps * geometry.weight_vectors(machine.lanes)


def method_to_pack_for(geometry: Geometry, constant: bool, machine: Machine) -> Method | None:
    """The best method at a typical size. Only constant weights are transformed beforehand."""
    costs: dict[Method | None, float] = {None: _direct_cost(geometry, machine)}
    for form in _forms(geometry):
        if form.method == "winograd_lean":
            costs[form.method] = _cost(form, geometry, machine) * _WORTH_STORING
        elif constant and form.weight_floats(geometry) <= _MOST_TRANSFORMED_FLOATS[form.method]:
            costs[form.method] = _cost(form, geometry, machine)
    costs[None] *= _WORTH_STORING
    return min(costs, key=costs.__getitem__)


def winograd_plan(geometry: Geometry, packed_for: Method | None, machine: Machine) -> Plan | None:
    """The cheapest Winograd call that the packed weights allow, unless direct convolution is cheaper still."""
    costs = {f: _cost(f, geometry, machine) for f in _forms(geometry) if f.method in (packed_for, "winograd_lean")}
    form = min(costs, key=costs.__getitem__, default=None)
    if form is None or costs[form] >= _direct_cost(geometry, machine):
        return None
    down, across = form.grid(geometry)
    bands, band = (geometry.images * down, across) if geometry.band else (1, geometry.images * down * across)
    block, floats = (_lean_block if form.method == "winograd_lean" else _block)(form, geometry, band, machine)
    blocks = bands * divide_up(band, block)
    filters = geometry.filters if geometry.band else geometry.filter_block(blocks, machine.threads)
    grid = form.height, form.width, down, across, bands, band, block
    struct = ffi.new("struct winograd *", (geometry.fields(Blocks(1, 1, filters), machine), grid, *form.segments))
    scratch_bytes = max(floats * FLOAT_BYTES, geometry.patch_bytes(form.height, 1))
    kernel: Any = getattr(machine.kernels.floats, form.method)
    return Plan(kernel, struct, blocks * divide_up(geometry.filters, filters), costs[form], scratch_bytes, form.height)


def _block(form: _Form, geometry: Geometry, tiles: int, machine: Machine) -> tuple[int, int]:
    """The tiles in a block, and the floats of scratch for them."""
    lanes, rows = machine.lanes, geometry.tile_rows(machine)
    tile_floats = form.positions * (round_up(form.depth, lanes) + geometry.panel_width)
    if form.weight_floats(geometry) * FLOAT_BYTES <= machine.l2_bytes * 2 // 3:  # The weights can stay in L2.
        fitting = min(
            max(machine.l1_bytes * 2 // 3 // (tile_floats * FLOAT_BYTES), rows, 12), lib.MOST_BLOCK_TILES // 2
        )
        block = shared_block(tiles, fitting, 1 if geometry.band else machine.threads, rows)
    else:
        fitting = machine.l2_bytes * 3 // 4 // (tile_floats * FLOAT_BYTES)
        block = even_block(tiles, min(max(fitting, 3 * rows), lib.MOST_BLOCK_TILES))
    return block, block * tile_floats + form.positions * (3 * lanes + geometry.x.stride * geometry.channels)


def _lean_block(form: _Form, geometry: Geometry, tiles: int, machine: Machine) -> tuple[int, int]:
    group, lanes = machine.lean_tiles, machine.lanes
    tile_floats = POSITIONS * round_up(geometry.channels, lanes)
    fitting = machine.l2_bytes // 3 // (tile_floats * FLOAT_BYTES)
    block = even_block(tiles, min(fitting, lib.MOST_BLOCK_TILES - group), group)
    return block, block * tile_floats + POSITIONS * group * lanes
