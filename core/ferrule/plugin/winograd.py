"""The weights' side of Winograd's method: on patches of 6x6 inputs, or along the rows alone on lines of 8.

A kernel of side k gives tiles of side 7 - k, and a segment of k taps gives 9 - k outputs.
"""

import math
from collections.abc import Sequence

import numpy as np

from ferrule.graph import Array

POINTS = (0, 0.625, -0.625, 1.5, -1.5)  # And infinity. They give half the error of the usual 0, 1, -1, 2, -2.
POSITIONS = 36
KERNEL_SIDES = range(2, 6)
LINE_POINTS = 8
_POINTS_OF_LINES = (0, 0.5, -0.5, 1, -1, 2, -2)


def _matrix(points: Sequence[float], taps: int) -> Array:
    """Evaluates a polynomial at the points and at infinity. It carries the divisors of the Lagrange basis."""
    rows = [p ** np.arange(taps) / math.prod(p - other for other in points if other != p) for p in points]
    return np.array([*rows, np.eye(taps)[-1]])


def transformed_weights(weights: Array) -> Array:
    """[out, k, k, in] weights as [out, 6, 6, in]."""
    filters, side, _, channels = weights.shape
    matrix = _matrix(POINTS, side)
    with np.errstate(all="ignore"):
        flat = np.kron(matrix, matrix).astype(np.float32) @ weights.reshape(filters, side * side, channels)
    return np.asarray(flat).reshape(filters, 6, 6, channels)


def line_segments(kernel: int, stride: int) -> tuple[int, int]:
    """The segments that a kernel's row is cut into, and the taps in each. A tap covers `stride` pixels."""
    taps = -(-kernel // stride)
    segments = -(-taps // max(KERNEL_SIDES))
    return segments, -(-taps // segments)


def transformed_lines(weights: Array, stride: int) -> Array:
    """[out, height, width, in] weights as [out, 8, height * segments, stride * in]."""
    filters, height, width, channels = weights.shape
    segments, taps = line_segments(width, stride)
    whole = np.pad(weights, [(0, 0), (0, 0), (0, segments * taps * stride - width), (0, 0)])
    lines = whole.reshape(filters, height * segments, taps, stride * channels)
    with np.errstate(all="ignore"):
        return np.asarray(_matrix(_POINTS_OF_LINES, taps).astype(np.float32) @ lines).transpose(0, 2, 1, 3)
