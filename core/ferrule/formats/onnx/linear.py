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

    a = node.add(_SWAP, a) if transA else a
    outputs = b.shape[0 if transB else 1]
    if c and alpha == 1 and c.shape == (outputs,) and b.dtype.kind == "f" and not dims.symbols_in(b.shape):
        return node.add(layers.FullyConnected(), a, b if transB else node.add(_SWAP, b), scaled(c, beta))
    product = scaled(mat_mul(node, a, node.add(_SWAP, b) if transB else b), alpha)
    return node.add(layers.Addition(), product, scaled(c, beta)) if c else product


OPERATORS.update(MatMul=mat_mul)
