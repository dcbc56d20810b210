"""Lays out integer weights, and each filter's terms, in the order that the kernels read them."""

import math

import numpy as np

from ferrule.graph import Array
from ferrule_neon.machine import Machine
from ferrule_neon.parameters import Fields
from ferrule_neon.sizing import divide_up, even_block, round_up

_STAGING_COST = 0.3  # Of a depthwise layer's input, for each of its pixels, as a share of the work on an output pixel.
_MOST_WASTE = 1.07  # Lanes of a group of pixels, over those that it fills.


def _padded(array: Array, axis: int, unit: int) -> Array:
    missing = -array.shape[axis] % unit
    zeros = np.zeros((*array.shape[:axis], missing, *array.shape[axis + 1 :]), array.dtype)
    return np.concatenate([array, zeros], axis) if missing else array


def _as_bytes(array: Array, *leading: int) -> Array:
    return np.ascontiguousarray(array).reshape(*leading, math.prod(array.shape[len(leading) :])).view(np.uint8)


def as_operands(weights: Array, machine: Machine) -> Array:
    return weights.astype(np.int8 if machine.kernels.quantised.lane_operands == 4 else np.int16, order="C")


def _in_vectors(operands: Array, machine: Machine) -> Array:
    """From consecutive lanes of operands."""
    split = machine.kernels.quantised.split_pairs
    return operands.reshape(-1, machine.lanes, 2).swapaxes(1, 2).reshape(operands.shape) if split else operands


def product_panels(weights: Array, terms: list[Array], groups: int, machine: Machine) -> tuple[Array, Fields]:
    """From [filter, run, value] operands. The last panel of each group has only as many vectors as it needs."""
    kernels, filters = machine.kernels.quantised, len(weights) // groups
    operands = _padded(weights, 2, kernels.step_bytes // weights.itemsize)
    steps = _as_bytes(operands, groups * filters).view(f"u{kernels.step_bytes}")
    rows = [
        _padded(row.reshape(groups, filters, row.size // len(weights)), 1, machine.lanes) for row in (*terms, steps)
    ]
    padded = round_up(filters, machine.lanes)
    width = even_block(padded, kernels.panel_vectors * machine.lanes, machine.lanes)

    def panels(first: int, count: int, width: int) -> Array:
        parts = [row[:, first : first + count * width].reshape(groups, count, width, row.shape[2]) for row in rows]
        *heads, body = (_as_bytes(part.swapaxes(2, 3), groups, count) for part in parts)
        body = _in_vectors(body.view(operands.dtype), machine).view(np.uint8)
        return _as_bytes(np.concatenate([*heads, body], 2), groups)

    whole, rest = divmod(padded, width)
    packed = panels(0, whole, width)
    if rest:
        packed = np.concatenate([packed, panels(whole * width, 1, rest)], 1)
    return packed, {"panel_width": width, "filter_bytes": packed.shape[1] // padded}


def depthwise_chunks(
    weights: Array, starts: Array, multipliers: Array, stride: int, machine: Machine
) -> tuple[Array, Fields]:
    """From [channel, row, column] weights."""
    operands, size = machine.kernels.quantised.lane_operands, 4 * machine.lanes
    channels, rows, _ = weights.shape
    pixels = _pixels_together(channels, stride, size)
    firsts = np.arange(0, max(pixels, 1) * channels, size)
    firsts = firsts if pixels else np.minimum(firsts, channels - size)
    spread = np.arange(size).reshape(-1, 4, 4).swapaxes(0, 1).ravel()
    lanes = (firsts[:, None] + spread) % channels
    parts = [weights]
    if operands == 4 and (weights.min() < -128 or weights.max() > 127):
        signs = np.where(weights.max(axis=(1, 2)) > 254, -1, 1)  # Two bytes reach -256, but only 254.
        weights, starts, multipliers = weights * signs[:, None, None], starts * signs, multipliers * signs
        parts = [weights >> 1, weights - (weights >> 1)]
    taps = _padded(as_operands(np.stack(parts, 1), machine), 3, operands)
    grouped = taps.reshape(channels, len(parts), rows, -1, operands)[lanes].transpose(0, 4, 3, 2, 1, 5)
    chunks = starts.astype(np.int32)[lanes], multipliers.astype(np.float32)[lanes], _in_vectors(grouped, machine)
    fields = {"channels": channels, "pixels": pixels, "chunks": len(lanes), "parts": len(parts)}
    return np.concatenate([_as_bytes(part, len(lanes)) for part in chunks], 1), fields


def _pixels_together(channels: int, stride: int, size: int) -> int:
    """How many staged pixels share their chunks, or 0 if it costs less to read each in place."""

    def waste(pixels: int) -> float:
        return divide_up(pixels * channels, size) * size / (pixels * channels)

    pixels = next(count for count in range(1, size + 1) if waste(count) <= _MOST_WASTE)
    return 0 if channels >= size and waste(1) <= waste(pixels) + _STAGING_COST * stride**2 else pixels
