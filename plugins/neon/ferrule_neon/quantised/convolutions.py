"""The calls for integer convolutions."""

import numpy as np

from ferrule.graph import quantised
from ferrule_neon import parameters
from ferrule_neon._native import ffi
from ferrule_neon.machine import Machine
from ferrule_neon.parameters import Fields
from ferrule_neon.planning import Bound, planner
from ferrule_neon.quantised import kinds
from ferrule_neon.sizing import divide_up, even_block, round_up, shared_block
from ferrule_neon.steps import Call

_FEWEST_PIXELS = 48  # In a block: enough tiles to repay reading the weights.
_MOST_PIXELS = 768
_KEPT_ROWS = 24  # As in convolution.c.
_COLUMN_ROWS = 32  # Of a depthwise block.
_SPARE_BYTES = 1024  # For the lists' padding, and for what is written beyond a patch.


def _axes(packed: kinds.IntegerLayer, bound: Bound, flatten: bool = True) -> tuple[int, Fields, Fields]:
    """The number of images, and their two axes. The pixels of a pointwise layer make one long row."""
    layer, kernel = packed.convolution.resolve(bound.sizes), packed.kernel
    (images, *size, _), output = bound.inputs[0].shape, bound.output.shape[1:3]
    if flatten and kernel == layer.strides == (1, 1) and layer.pads == ((0, 0), (0, 0)):
        images, size = 1, [1, images * size[0] * size[1]]
        output = tuple(size)
    y, x = (parameters.axis(layer, axis, size[axis], output[axis], kernel[axis]) for axis in (0, 1))
    return images, y, x


def _cut_pixels(y: Fields, x: Fields, most: int, unit: int, threads: int) -> int:
    """Blocks of whole rows where they fit, else of parts of one row. Returns their number.

    One row of outputs alone reads all the rows of a window, but its inner parts need no padding.
    """
    if y["output"] > 1 and x["output"] <= max(most, 2 * _FEWEST_PIXELS):
        y["block"] = shared_block(y["output"], (most + x["output"] // 2) // x["output"], threads)
    else:
        most = max(most // divide_up(y["kernel"], y["stride"]), _FEWEST_PIXELS)
        y["block"], x["block"] = 1, shared_block(x["output"], most, threads if y["output"] == 1 else 1, unit)
    return parameters.blocks(y) * parameters.blocks(x)


def _cut(fields: Fields, value_bytes: int, weight_bytes: int, width: int, machine: Machine) -> tuple[int, int]:
    """Sets the blocks, and gives the number of units and the scratch bytes for their lists and patch.

    Weights that fit in L2 are reused by small blocks of pixels. Larger ones are read once for many pixels.
    """
    y, x, images, filters = fields["y"], fields["x"], fields["images"], fields["filters"] // fields["groups"]
    threads, pixel_bytes = machine.threads, fields["channels"] * value_bytes
    reads = pixel_bytes * min(y["stride"], y["kernel"]) * x["stride"] + 1
    small = weight_bytes <= machine.l2_bytes // 2 and images * y["output"] * x["output"] >= _FEWEST_PIXELS * threads
    most = machine.l1_bytes // 2 // reads if small else machine.l2_bytes // 3 // reads
    unit = machine.kernels.quantised.tile_rows[width // machine.lanes]
    most = min(max(most, _FEWEST_PIXELS), _MOST_PIXELS)
    blocks = images * _cut_pixels(y, x, most, unit, divide_up(threads, images) if small else 1)
    input_bytes = images * y["input"] * x["input"] * pixel_bytes
    fields["streams"] = input_bytes > max(machine.l2_bytes // 2, 4 * weight_bytes)
    uneven = blocks % threads and blocks < 4 * threads
    fields["filter_block"] = shared_block(filters, filters, threads if uneven else 1, width)
    patch = parameters.reach(y, y["block"]) * parameters.reach(x, x["block"]) * pixel_bytes
    lists = 4 * (4 * y["block"] * x["block"] + fields["runs"])
    return blocks * divide_up(filters, fields["filter_block"]), patch + lists + _SPARE_BYTES


def _fields(packed: kinds.IntegerLayer, bound: Bound) -> Fields:
    images, y, x = _axes(packed, bound)
    sizes = {"images": images, "channels": bound.inputs[0].shape[3], "filters": bound.output.shape[3]}
    return packed.fields | sizes | {"y": y, "x": x}


@planner
def convolution(packed: kinds.IntegerConvolution, bound: Bound) -> list[Call]:
    machine, fields, (x, panels, *_) = bound.machine, _fields(packed, bound), bound.inputs
    kernels = machine.kernels.quantised
    value_bytes = x.dtype.itemsize * 4 // kernels.lane_operands
    units, scratch = _cut(fields, value_bytes, panels.nbytes, fields["panel_width"], machine)
    scratch += _KEPT_ROWS * kernels.panel_vectors * machine.lanes * 4
    work = bound.vectors(bound.output.size * (fields["filter_bytes"] // 4 * x.dtype.itemsize + 8))
    struct = ffi.new("struct integer_convolution *", fields)
    return [Call(kernels.integer_convolution, struct, bound.tensors, units, work, scratch)]


@planner
def bfloat16_convolution(packed: kinds.Bfloat16Convolution, bound: Bound) -> list[Call]:
    machine, fields = bound.machine, _fields(packed, bound)
    units, scratch = _cut(fields, 2, bound.inputs[1].nbytes, fields["panel_width"], machine)
    work = bound.vectors(bound.output.size * (fields["filter_bytes"] // 4 + 8))
    struct = ffi.new("struct integer_convolution *", fields)
    return [Call(machine.kernels.quantised.bfloat16_convolution, struct, bound.tensors, units, work, scratch)]


@planner
def wide_convolution(packed: kinds.WideConvolution, bound: Bound) -> list[Call]:
    machine, fields = bound.machine, _fields(packed, bound)
    units, scratch = _cut(fields, 4, bound.inputs[1].nbytes, machine.lanes, machine)
    scales = quantised.for_products(bound.input_infos[0], packed.weights, bound.output_info, None).multipliers
    multipliers = ffi.from_buffer("float[]", np.full(fields["filters"], scales, np.float32))
    terms = fields["runs"] * fields["run_length"]
    largest = terms * quantised.largest_magnitude(bound.input_infos[0]) * quantised.largest_magnitude(packed.weights)
    bias = parameters.element(bound.inputs[2].dtype)
    struct = ffi.new("struct wide_convolution *", (fields, bias, largest < 2**31, multipliers))
    kernels = machine.kernels.quantised
    kernel = kernels.wide_depthwise if packed.depthwise else kernels.wide_convolution
    work = 4 * bound.vectors(bound.output.size * (terms + 8))
    return [Call(kernel, struct, bound.tensors, units, work, scratch, tables=[multipliers])]


@planner
def depthwise(packed: kinds.IntegerDepthwise, bound: Bound) -> list[Call]:
    machine, fields, (images, y, x) = bound.machine, packed.fields, _axes(packed, bound, flatten=False)
    kernels, channels, vector = machine.kernels.quantised, fields["channels"], 4 * machine.lanes
    threads = divide_up(machine.threads, images)
    tall = max(_COLUMN_ROWS // y["stride"], 2 * (y["kernel"] - 1) * y["dilation"])
    y["block"] = shared_block(y["output"], tall, threads if y["output"] >= 8 * threads else 1, 4)
    rows, patch = parameters.reach(y, y["block"]), 0
    across = divide_up(threads, parameters.blocks(y))
    if fields["pixels"]:
        most = machine.l1_bytes // 2 // (rows * channels * x["stride"])
        x["block"] = shared_block(x["output"], max(most, 4 * x["dilation"]), across, fields["pixels"])
        patch = (
            rows * x["stride"] * round_up(divide_up(parameters.reach(x, x["block"]), x["stride"]) * channels, vector)
        )
    else:
        x["block"] = even_block(x["output"], divide_up(x["output"], across))
    groups = divide_up(x["kernel"], kernels.lane_operands)
    scratch = 4 * vector * groups * rows + 16 * x["kernel"] + patch + _SPARE_BYTES
    units = images * parameters.blocks(y) * parameters.blocks(x)
    work = bound.vectors(bound.output.size * (groups * y["kernel"] * fields["parts"] + 8))
    struct = ffi.new("struct integer_depthwise *", fields | {"y": y, "x": x})
    return [Call(kernels.integer_depthwise, struct, bound.tensors, units, work, scratch)]
