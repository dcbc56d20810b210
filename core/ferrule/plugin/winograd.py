"""The weights' side of Winograd's F(4x4, 3x3)."""

import math

import numpy as np

from ferrule.graph import Array

POINTS = (0, 0.625, -0.625, 1.5, -1.5)  # And infinity. They give half the error of the usual 0, 1, -1, 2, -2.


def transformed_weights(weights: Array) -> Array:
    """[out, 3, 3, in] weights as [out, 6, 6, in]. They carry the divisors of the Lagrange basis."""
    rows = [np.array([1, p, p * p]) / math.prod(p - other for other in POINTS if other != p) for p in POINTS]
    matrix = np.array([*rows, [0, 0, 1]])
    filters, _, _, channels = weights.shape
    with np.errstate(all="ignore"):
        flat = np.kron(matrix, matrix).astype(np.float32) @ weights.reshape(filters, 9, channels)
    return np.asarray(flat).reshape(filters, 6, 6, channels)
