"""A float convolution's sizes, and how its direct form is cut into blocks."""

from typing import Any, NamedTuple

from ferrule_neon.machine import Machine
from ferrule_neon.sizing import FLOAT_BYTES, LONG_BYTES, divide_up, even_block, round_up, shared_block

_FEWEST_PIXELS = 48  # In a block: enough tiles to repay reading the weights.
_MOST_PIXELS = 768
_DEPTHWISE_PIXELS = (8, 7)  # In the tiles of depthwise.c.
_DEPTHWISE_ROWS = 16
_CLIPPED_SHARE = 0.72  # Windows are clipped if less than this share of their taps lie inside the input.
_COLD_CACHES = 2  # A tensor that is so many times L2 is prefetched.


class Axis(NamedTuple):
    """`struct axis`, less its block."""

    input: int
    output: int
    kernel: int
    stride: int
    dilation: int
    pad: int

    def reach(self, outputs: int) -> int:
        """How many input positions, padding included, some neighbouring outputs read."""
        return (outputs - 1) * self.stride + (self.kernel - 1) * self.dilation + 1

    def taps_inside(self) -> int:
        """Over all outputs, the taps that lie inside the input."""
        starts = range(-self.pad, self.kernel * self.dilation - self.pad, self.dilation)
        ends = [
            (max(divide_up(-s, self.stride), 0), min(divide_up(self.input - s, self.stride), self.output))
            for s in starts
        ]
        return sum(max(end - first, 0) for first, end in ends)


class Blocks(NamedTuple):
    """The output rows, columns and filters in a unit of work."""

    rows: int
    columns: int
    filters: int


class Plan(NamedTuple):
    """A call without its tensors. With a `band`, the units come in order, the same number for each so many rows."""

    kernel: Any
    parameters: Any
    units: int
    work: int
    scratch_bytes: int
    band: int


class Geometry(NamedTuple):
    y: Axis
    x: Axis
    images: int
    channels: int
    filters: int
    groups: int
    panel_width: int
    fold: int
    row_phases: int
    epilogue: tuple[Any, ...]
    gated: bool
    band: int = 0  # In a chain, the rows that it would like at a time.
    buffered: tuple[bool, bool] = (False, False)  # Whether a chain keeps the input, and the output, in the cache.

    @property
    def pixels(self) -> int:
        return self.images * self.y.output * self.x.output

    @property
    def taps(self) -> int:
        return self.y.kernel * self.x.kernel

    @property
    def depth(self) -> int:
        """The channels that each filter reads."""
        return self.channels // self.groups

    @property
    def direct_taps(self) -> int:
        """Those that the direct kernel multiplies, over all outputs. It skips the padding if much of it is that."""
        every = self.pixels * self.taps
        if self.taps == 1 or all(5 * axis.reach(1) <= 2 * axis.output or axis.kernel == 1 for axis in (self.y, self.x)):
            return every
        inside = self.images * self.y.taps_inside() * self.x.taps_inside()
        return inside if inside < _CLIPPED_SHARE * every else every

    def weight_vectors(self, lanes: int) -> int:
        """The vectors that one tap's weights fill."""
        return self.channels // self.fold * divide_up(self.filters // self.groups * self.fold, lanes)

    def tile_rows(self, machine: Machine) -> int:
        return machine.tile_rows[self.panel_width * self.fold // machine.lanes]

    def units(self, blocks: Blocks, groups: int) -> int:
        pixel_blocks = self.images * divide_up(self.y.output, blocks.rows) * divide_up(self.x.output, blocks.columns)
        return pixel_blocks * groups * divide_up(self.filters // groups, blocks.filters)

    @property
    def run_bytes(self) -> int:
        return round_up(2 * self.taps, 8) * LONG_BYTES

    def patch_bytes(self, rows: int, columns: int) -> int:
        """The scratch for a block's list of runs, and for its padded patch or its gated panel."""
        if self.gated:
            return (16 + self.depth * self.panel_width) * FLOAT_BYTES
        return self.run_bytes + self.y.reach(rows) * self.x.reach(columns) * self.depth * FLOAT_BYTES

    def fields(
        self, blocks: Blocks, machine: Machine, depthwise_depth: int = 0, clips: bool = False
    ) -> tuple[Any, ...]:
        """Those of `struct convolution`."""
        weight_bytes = self.filters * self.taps * self.depth * FLOAT_BYTES
        large = max(_COLD_CACHES * machine.l2_bytes, 4 * weight_bytes) // FLOAT_BYTES
        cold_input = self.images * self.y.input * self.x.input * self.channels > large and not self.buffered[0]
        cold_output = self.pixels * self.filters > large and not self.buffered[1]
        group = (depthwise_depth, self.filters) if depthwise_depth else (self.depth, self.filters // self.groups)
        sizes = (*self.y, blocks.rows), (*self.x, blocks.columns), self.images, self.channels, self.filters, *group
        cold = cold_input, cold_output, weight_bytes > machine.l1_bytes // 2
        return (
            *sizes,
            self.panel_width,
            self.fold,
            blocks.filters,
            self.row_phases,
            self.gated,
            clips,
            *cold,
            self.epilogue,
        )

    def direct_blocks(self, machine: Machine) -> Blocks:
        """Weights that fit in L2 are reused by small blocks of pixels. Larger ones are read once for many pixels."""
        filters, tile_rows = self.filters // self.groups, self.tile_rows(machine)
        pixel_bytes = max(1, self.depth * self.y.stride * self.x.stride) * FLOAT_BYTES
        small = filters * self.taps * self.depth * FLOAT_BYTES <= machine.l2_bytes // 2
        reused = small and self.pixels >= _FEWEST_PIXELS * machine.threads
        room = machine.l1_bytes // 2 if reused and not self.gated else machine.l2_bytes // 3
        most = min(max(room // pixel_bytes, _FEWEST_PIXELS), _MOST_PIXELS)
        rows, columns = self._pixel_block(most, tile_rows, machine.threads if reused else 1)
        blocks = Blocks(rows, columns, max(filters, 1))
        if reused or self.band:
            return blocks
        return blocks._replace(filters=self.filter_block(self.units(blocks, self.groups), machine.threads))

    def filter_block(self, blocks: int, threads: int) -> int:
        """The filters are cut too, if `blocks` of pixels are too few to keep the threads evenly busy."""
        filters = self.filters // self.groups
        uneven = blocks % threads and blocks < 4 * threads
        return shared_block(filters, filters, threads, self.panel_width) if uneven else filters

    def _pixel_block(self, most: int, unit: int, threads: int) -> tuple[int, int]:
        """Whole rows where they fit, else parts of rows that are multiples of `unit`."""
        rows, columns, threads = self.y.output, self.x.output, 1 if self.band else divide_up(threads, self.images)
        fewest_rows = min(rows, self.y.kernel, self.band or rows)  # Neighbouring rows share their input.
        if rows > 1 and columns * fewest_rows <= 2 * most:
            return shared_block(rows, max(fewest_rows, min(most // columns, self.band or rows)), threads), columns
        block = shared_block(columns, most // fewest_rows, threads if rows == 1 else 1, unit)
        return even_block(rows, fewest_rows), block

    def depthwise_blocks(self, machine: Machine) -> tuple[Blocks, int]:
        """Also the channels to take at a time. A window's rows of a block then stay in L1."""
        y, x, room = self.y, self.x, machine.l1_bytes * 2 // 3 // FLOAT_BYTES
        column = (y.kernel + y.stride - 1) * x.stride + 1  # Floats in use for each output column and channel.
        tile = min(_DEPTHWISE_PIXELS, key=lambda pixels: divide_up(x.output, pixels) * (pixels + 1))
        narrowest = min(x.output, 2 * tile)
        channels = even_block(self.channels, room // (column * narrowest + self.taps), machine.lanes)
        columns = even_block(x.output, max(narrowest, room // (column * channels)), tile)
        threads = divide_up(machine.threads, self.images)
        rows = min(self.band, y.output) or shared_block(y.output, _DEPTHWISE_ROWS, threads)
        if y.output == 1 and not self.band:
            columns = shared_block(x.output, columns, threads, tile)
        return Blocks(rows, columns, self.channels), channels
