"""Matrix products."""

import math

import numpy as np
import numpy.typing as npt

from ferrule.formats.lowering.context import Lowering
from ferrule.formats.lowering.elementwise import remainder
from ferrule.graph import Dim, Tensor, dims, layers


def mat_mul(node: Lowering, a: Tensor, b: Tensor) -> Tensor:
    """As numpy's matmul."""
    if b.rank == 2 and b.dtype.kind == "f" and not dims.symbols_in(b.shape):
        return node.add(layers.FullyConnected(), a, node.transpose(b, (1, 0)))
    left = node.reshape(a, (1, *a.shape)) if a.rank == 1 else a
    right = node.reshape(b, (*b.shape, 1)) if b.rank == 1 else b
    product = node.add(layers.BatchMatMul(), left, right)
    *batch, rows, columns = product.shape
    return node.reshape(product, batch + [rows] * (a.rank > 1) + [columns] * (b.rank > 1))


def dense(node: Lowering, x: Tensor, weights: Tensor, bias: Tensor | None = None) -> Tensor:
    """The last axis of x through weights of shape [out, in], which need not be fixed."""
    if not dims.symbols_in(weights.shape):
        return node.add(layers.FullyConnected(), x, weights, bias)
    product = mat_mul(node, x, node.transpose(weights, (1, 0)))
    return node.plus(product, bias) if bias else product


def fourier_basis(node: Lowering, length: Dim, bins: Dim, dtype: npt.DTypeLike) -> tuple[Tensor, Tensor]:
    """The cosines and sines of a discrete Fourier transform, each [length, bins]."""
    turns = remainder(node, node.times(node.iota(length, 0, 2), node.iota(bins)), node.number(length))
    angles = node.over(node.times(node.cast(turns, np.float64), 2 * math.pi), node.number(length, np.float64))
    return node.cast(node.apply("cos", angles), dtype), node.cast(node.apply("sin", angles), dtype)


def fourier(node: Lowering, real: Tensor, imaginary: Tensor | None, bins: Dim) -> tuple[Tensor, Tensor]:
    """The real and imaginary parts of the first `bins` frequencies along the last axis."""
    cosines, sines = fourier_basis(node, real.shape[-1], bins, real.dtype)
    even, odd = mat_mul(node, real, cosines), mat_mul(node, real, node.apply("neg", sines))
    if imaginary is None:
        return even, odd
    return node.plus(even, mat_mul(node, imaginary, sines)), node.plus(odd, mat_mul(node, imaginary, cosines))
