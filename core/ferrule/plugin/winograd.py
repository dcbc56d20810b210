"""The weights' side of Winograd's method, on patches of 6x6 inputs. A kernel of side k gives tiles of side 7 - k."""

import math

import numpy as np

from ferrule.graph import Array

POINTS = (0, 0.625, -0.625, 1.5, -1.5)  # And infinity. They give half the error of the usual 0, 1, -1, 2, -2.
POSITIONS = 36
KERNEL_SIDES = range(2, 6)


def tile_count(height: int, width: int, kernel: int) -> int:
    """The tiles that cover an output image."""
    return -(-height // (7 - kernel)) * -(-width // (7 - kernel))


def transformed_weights(weights: Array) -> Array:
    """[out, k, k, in] weights as [out, 6, 6, in]. They carry the divisors of the Lagrange basis."""
    filters, side, _, channels = weights.shape
    rows = [p ** np.arange(side) / math.prod(p - other for other in POINTS if other != p) for p in POINTS]
    matrix = np.array([*rows, np.eye(side)[-1]])
    with np.errstate(all="ignore"):
        flat = np.kron(matrix, matrix).astype(np.float32) @ weights.reshape(filters, side * side, channels)
    return np.asarray(flat).reshape(filters, 6, 6, channels)
