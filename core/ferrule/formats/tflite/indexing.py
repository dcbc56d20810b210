"""Operators that take or make indices."""

from ferrule.formats.lowering import indexing, shapes
from ferrule.formats.tflite.operation import Operation, operator
from ferrule.graph import Tensor, layers

operator("GATHER_ND", takes="stored")(indexing.gather_nd)


@operator("GATHER", takes="stored")
def gather(op: Operation, x: Tensor, indices: Tensor, *, axis: int = 0, batch_dims: int = 0) -> Tensor:
    x = op.real(x) if x.info.per_channel else x
    if not batch_dims:
        return indexing.gather(op, x, indices, axis=axis)
    axis, batch = op.axis(axis, x.rank), batch_dims + indices.rank * (batch_dims < 0)
    picked = indexing.gather_nd(op, op.move_axis(x, axis, batch), op.with_axis(indices, -1), batch_dims=batch)
    passed = range(indices.rank, indices.rank + axis - batch)
    return op.transpose(picked, (*range(batch), *passed, *range(batch, indices.rank), *range(passed.stop, picked.rank)))


@operator("EMBEDDING_LOOKUP", takes="stored")
def embedding_lookup(op: Operation, indices: Tensor, table: Tensor) -> Tensor:
    return gather(op, table, indices)


@operator("SCATTER_ND")
def scatter_nd(op: Operation, indices: Tensor, updates: Tensor, shape: Tensor) -> Tensor:
    return op.add(layers.ScatterND("sum"), op.filled(op.sizes(shape), 0, updates.dtype), indices, updates)


@operator("SPARSE_TO_DENSE")
def sparse_to_dense(
    op: Operation, indices: Tensor, shape: Tensor, values: Tensor, default: Tensor, *, validate_indices: bool = False
) -> Tensor:
    places = indices if indices.rank == 2 else op.reshape(indices, (indices.info.size, 1))
    return op.add(
        layers.ScatterND(), op.broadcast(default, op.sizes(shape)), places, op.broadcast(values, places.shape[:1])
    )


@operator("ONE_HOT")
def one_hot(op: Operation, indices: Tensor, depth: Tensor, on: Tensor, off: Tensor, *, axis: int = 0) -> Tensor:
    [count] = op.sizes(depth)
    return indexing.one_hot(op, indices, count, on, off, axis)


@operator("TOPK_V2", takes="stored")
def top_k(op: Operation, x: Tensor, k: Tensor) -> list[Tensor]:
    [count] = op.sizes(k)
    return indexing.top_k(op, x, count)


@operator("WHERE")
def where(op: Operation, x: Tensor) -> Tensor:
    return op.transpose(shapes.non_zero(op, x), (1, 0))


@operator("REVERSE_SEQUENCE", takes="stored")
def reverse_sequence(op: Operation, x: Tensor, lengths: Tensor, *, seq_dim: int, batch_dim: int) -> Tensor:
    return indexing.reverse_sequences(op, x, lengths, batch_dim, seq_dim)
