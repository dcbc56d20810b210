"""A convolution's sizes, and how its direct form is cut into blocks."""

from __future__ import annotations

import operator
from dataclasses import dataclass
from typing import Any

from ferrule_neon import parameters
from ferrule_neon.machine import Machine
from ferrule_neon.packed import OPERANDS_IN_A_LANE, PackedConvolution
from ferrule_neon.parameters import Fields
from ferrule_neon.planning import Bound
from ferrule_neon.sizing import FLOAT_BYTES, LONG_BYTES, divide_up, even_block, round_up, shared_block

_FEWEST_PIXELS = 48  # In a block: enough tiles to repay reading the weights.
_MOST_PIXELS = 384


@dataclass(slots=True)
class Geometry:
    """The fields of `struct convolution`."""

    y: Fields
    x: Fields
    images: int
    channels: int
    filters: int
    groups: int
    panel_width: int
    fold: int
    filter_block: int
    row_phases: int
    streams: bool
    epilogue: Fields
    operands: int  # In each 32 bits of the patch and the weights. This one is not in the struct.

    @classmethod
    def of(cls, packed: PackedConvolution, bound: Bound) -> Geometry:
        layer, kernel = packed.convolution.resolve(bound.sizes), packed.kernel
        images, *size, channels = bound.inputs[0].shape
        _, *output, filters = bound.output.shape if packed.row_phases == 1 else bound.sizes.shape(packed.convolved)
        pointwise = kernel == layer.strides == (1, 1) and layer.pads == ((0, 0), (0, 0))
        if pointwise and packed.row_phases == 1:  # All pixels make one long row.
            images, size = 1, [1, images * size[0] * size[1]]
            output = size
        y = parameters.axis(layer, 0, size[0], output[0], kernel[0])
        x = parameters.axis(layer, 1, size[1], output[1], kernel[1])
        groups = 1 if packed.depthwise else layer.groups
        streams = packed.method == "floats" and max(bound.inputs[0].nbytes, bound.output.nbytes) > max(
            bound.machine.l2_bytes, 4 * bound.inputs[1].nbytes
        )
        panels = packed.panel_width, packed.fold, filters // groups, packed.row_phases
        return cls(
            y,
            x,
            images,
            channels,
            filters,
            groups,
            *panels,
            streams,
            packed.epilogue,
            OPERANDS_IN_A_LANE[packed.method],
        )

    def fields(self) -> Any:
        return _FIELDS(self)

    @property
    def pixels(self) -> int:
        return int(self.images * self.y["output"] * self.x["output"])

    @property
    def taps(self) -> int:
        return int(self.y["kernel"] * self.x["kernel"])

    @property
    def depth(self) -> int:
        """The channels that each filter reads, in units of 32 bits."""
        return divide_up(self.channels // self.groups, self.operands)

    @property
    def pixel_blocks(self) -> int:
        return self.images * parameters.blocks(self.y) * parameters.blocks(self.x)

    @property
    def units(self) -> int:
        return self.pixel_blocks * self.groups * divide_up(self.filters // self.groups, self.filter_block)

    @property
    def scratch_bytes(self) -> int:
        """For a block's lists of pixels and its padded patch."""
        patch = parameters.reach(self.y, self.y["block"]) * parameters.reach(self.x, self.x["block"]) * self.depth
        return 2 * round_up(self.y["block"] * self.x["block"], 8) * LONG_BYTES + (patch + 16) * FLOAT_BYTES

    def weight_vectors(self, lanes: int) -> int:
        """The vectors that one tap's weights fill."""
        return self.channels // self.fold * divide_up(self.filters * self.fold, lanes)

    def tile_rows(self, machine: Machine) -> int:
        return int(machine.kernels.tile_rows[self.panel_width * self.fold // machine.lanes])

    def cut_pixels(self, most: int, unit: int, threads: int = 1) -> None:
        """Blocks of whole rows where they fit, else of parts of rows that are multiples of `unit`."""
        rows, columns, threads = self.y["output"], self.x["output"], divide_up(threads, self.images)
        fewest_rows = min(rows, self.y["kernel"])  # Neighbouring rows share their input.
        if rows > 1 and columns * fewest_rows <= 2 * most:
            self.y["block"] = shared_block(rows, max(fewest_rows, most // columns), threads)
        else:
            self.y["block"] = even_block(rows, fewest_rows)
            self.x["block"] = shared_block(columns, most // fewest_rows, threads if rows == 1 else 1, unit)

    def cut_for_caches(self, machine: Machine) -> None:
        """Weights that fit in L2 are reused by small blocks of pixels. Larger ones are read once for many pixels."""
        pixel_bytes = max(1, self.depth * self.y["stride"] * self.x["stride"]) * FLOAT_BYTES
        weight_bytes = self.filters // self.groups * self.taps * self.depth * FLOAT_BYTES
        tile_rows = self.tile_rows(machine)
        if weight_bytes <= machine.l2_bytes // 2 and self.pixels >= _FEWEST_PIXELS * machine.threads:
            most = min(max(machine.l1_bytes // 2 // pixel_bytes, _FEWEST_PIXELS), _MOST_PIXELS)
            self.cut_pixels(most, tile_rows, machine.threads)
            return
        self.cut_pixels(min(max(machine.l2_bytes // 3 // pixel_bytes, _FEWEST_PIXELS), _MOST_PIXELS), tile_rows)
        self.share_filters(self.pixel_blocks * self.groups, machine.threads)

    def share_filters(self, blocks: int, threads: int) -> None:
        """Cut the filters too, if `blocks` of pixels are too few to keep the threads evenly busy."""
        if blocks % threads and blocks < 4 * threads:
            filters = self.filters // self.groups
            self.filter_block = shared_block(filters, filters, threads, self.panel_width)


_FIELDS = operator.attrgetter(*Geometry.__slots__[:-1])
