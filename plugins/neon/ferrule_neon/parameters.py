"""Initialisers for the structs in api.h that several kernels share."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from ferrule import BackendError
from ferrule.graph import TensorInfo, layers, quantised
from ferrule_neon._native import lib
from ferrule_neon.sizing import divide_up

Fields: TypeAlias = dict[str, Any]
MOST_RANK = 10
OPERATIONS = {
    layers.Addition: lib.ADD,
    layers.Subtraction: lib.SUBTRACT,
    layers.Multiplication: lib.MULTIPLY,
    layers.Division: lib.DIVIDE,
    layers.Maximum: lib.MAXIMUM,
    layers.Minimum: lib.MINIMUM,
    layers.ParametricRelu: lib.PARAMETRIC_RELU,
    layers.Power: lib.POWER,
}


def function_code(activation: layers.Activation) -> int:
    return int(getattr(lib, "CLIP" if activation.bounds else activation.function.upper()))


def epilogue(activation: layers.Activation | None, scale: float = 1.0, shift: float = 0.0) -> Fields:
    if activation is None:
        return {"function": lib.IDENTITY, "scale": scale, "shift": shift}
    alpha, beta = activation.bounds or (activation.alpha, activation.beta)
    return {"function": function_code(activation), "alpha": alpha, "beta": beta, "scale": scale, "shift": shift}


def element(dtype: np.dtype[Any]) -> int:
    return int(getattr(lib, dtype.name.upper()))


def storage(info: TensorInfo, activation: layers.Activation | None = None) -> Fields:
    if info.dtype.kind == "f":
        return {"element": element(info.dtype)}
    bounds = np.array(quantised.stored_range(info, activation), info.dtype)
    lowest, highest = bounds.astype(np.int64).tolist()  # Large uint64 values travel as their bits.
    fields = {"element": element(info.dtype), "zero_point": quantised.zero_point(info)}
    return fields | {"lowest": lowest, "highest": highest}


def axis(layer: layers.Windowed, index: int, size: int, output: int, kernel: int) -> Fields:
    """The vertical (0) or horizontal (1) axis of a resolved layer, as one block."""
    return {
        "input": size,
        "output": output,
        "kernel": kernel,
        "stride": layer.strides[index],
        "dilation": layer.dilations[index],
        "pad": layer.pads[index][0],
        "block": output,
    }


def reach(axis: Fields, outputs: int) -> int:
    """How many input positions, padding included, some neighbouring outputs read."""
    return int((outputs - 1) * axis["stride"] + (axis["kernel"] - 1) * axis["dilation"] + 1)


def blocks(axis: Fields) -> int:
    return divide_up(axis["output"], axis["block"])


def grid(
    shape: Sequence[int], strides: Sequence[Sequence[int]], row_block: int, column_block: int
) -> tuple[Fields, int]:
    """A grid over the last two of at least two axes, and its number of blocks."""
    if len(shape) > MOST_RANK:
        raise BackendError(f"it needs {len(shape)} separate axes, and the kernels take {MOST_RANK}")
    *outer, rows, columns = shape
    fields = {
        "rows": rows,
        "columns": columns,
        "row_block": row_block,
        "column_block": column_block,
        "outer_rank": len(outer),
        "outer": outer[::-1],
        "strides": [(steps[-2], steps[-1], steps[-3::-1]) for steps in strides],
    }
    return fields, math.prod(outer) * divide_up(rows, row_block) * divide_up(columns, column_block)


def flat_grid(shape: Sequence[int], strides: Sequence[Sequence[int]], elements: int) -> tuple[Fields, int]:
    """A grid whose blocks are whole rows or parts of one, with about so many elements."""
    shape, strides = (1, *shape)[-max(2, len(shape)) :], [(0, *steps)[-max(2, len(shape)) :] for steps in strides]
    return grid(shape, strides, max(1, elements // shape[-1]), elements)
