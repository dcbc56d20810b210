"""Matrix products."""

import numpy as np

from ferrule.formats.onnx.node import Node, operator
from ferrule.graph import Tensor, dims, layers

_SWAP = layers.Transpose((1, 0))


@operator("MatMul")
def mat_mul(node: Node, a: Tensor, b: Tensor) -> Tensor:
    if b.rank == 2 and b.dtype.kind == "f" and not dims.symbols_in(b.shape):
        return node.add(layers.FullyConnected(), a, node.add(_SWAP, b))
    left = node.reshape(a, (1, *a.shape)) if a.rank == 1 else a
    right = node.reshape(b, (*b.shape, 1)) if b.rank == 1 else b
    product = node.add(layers.BatchMatMul(), left, right)
    *batch, rows, columns = product.shape
    return node.reshape(product, batch + [rows] * (a.rank > 1) + [columns] * (b.rank > 1))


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
