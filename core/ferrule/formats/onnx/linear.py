"""Matrix products."""

import numpy as np

from ferrule.formats.lowering.linear import mat_mul
from ferrule.formats.onnx.node import OPERATORS, Node, operator
from ferrule.graph import Tensor, dims, layers

_SWAP = layers.Transpose((1, 0))


@operator("Gemm")
def gemm(
    node: Node,
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Tensor:
    def scaled(x: Tensor, factor: float) -> Tensor:
        return x if factor == 1 else node.add(layers.Multiplication(), x, node.constant(np.array(factor), x.dtype))

    a = node.move_axis(a, -1, -2) if transA and a.rank > 1 else a
    c = c if beta else None
    outputs = b.shape[0 if transB else 1]
    if c and alpha == 1 and c.shape == (outputs,) and b.dtype.kind == "f" and not dims.symbols_in(b.shape):
        return node.add(layers.FullyConnected(), a, b if transB else node.add(_SWAP, b), scaled(c, beta))
    product = scaled(mat_mul(node, a, node.add(_SWAP, b) if transB else b), alpha)
    return node.add(layers.Addition(), product, scaled(c, beta)) if c else product


@operator("MatMulInteger")
def mat_mul_integer(
    node: Node, a: Tensor, b: Tensor, a_zero: Tensor | None = None, b_zero: Tensor | None = None
) -> Tensor:
    """Exact in int32. Dynamic quantisation casts the result to float32, and for that a product of floats will do."""
    a_zero = node.with_axis(a_zero, 1) if a_zero and a_zero.rank == 1 and a.rank > 1 else a_zero
    exact, floats = (
        mat_mul(node, centred(node, a, a_zero, t), centred(node, b, b_zero, t)) for t in (np.int32, np.float32)
    )
    node.builder.in_floats[exact] = floats
    return exact


def centred(node: Node, x: Tensor, zero: Tensor | None, dtype: type[np.generic]) -> Tensor:
    """Integers less their zero points, in a wider type."""
    return node.minus(node.cast(x, dtype), node.cast(zero, dtype)) if zero else node.cast(x, dtype)


OPERATORS.update(MatMul=mat_mul)
