"""Products of two computed matrices."""

from collections.abc import Sequence

from ferrule.graph import Dim, TensorInfo, layers
from ferrule.plugin.regions import broadcast_strides
from ferrule_neon import parameters
from ferrule_neon._native import ffi
from ferrule_neon.packed import Packed
from ferrule_neon.planning import Bound, planner
from ferrule_neon.sizing import even_block
from ferrule_neon.steps import Call

_BLOCK_ROWS = 96


class PaddedMatMul(Packed):
    """A BatchMatMul whose right matrix has its rows padded to whole vectors."""

    plans_alike = True

    def work(self, inputs: Sequence[TensorInfo], output: TensorInfo) -> Dim:
        return layers.BatchMatMul().work(inputs, output)


@planner
def mat_mul(layer: PaddedMatMul, bound: Bound) -> list[Call]:
    kernels, (rows, columns) = bound.machine.kernels, bound.output.shape[-2:]
    depth, padded = bound.inputs[0].shape[-1], bound.inputs[1].shape[-1]
    batch, steps = broadcast_strides(bound.output.shape[:-2], *(handle.shape[:-2] for handle in bound.tensors))
    matrices = (rows * columns, columns, 1), (rows * depth, depth, 0), (depth * padded, 0, 1)
    strides = [
        (*(step * size for step in outer), *inner) for outer, (size, *inner) in zip(steps, matrices, strict=True)
    ]
    row_block = even_block(rows, _BLOCK_ROWS)
    column_block = even_block(columns, kernels.panel_vectors * kernels.lanes, kernels.lanes)
    grid, units = parameters.grid((*batch, rows, columns), strides, row_block, column_block)
    fields, work = ffi.new("struct mat_mul *", (grid, depth)), bound.vectors(bound.output.size * depth)
    return [Call(kernels.floats.mat_mul, fields, bound.tensors, units, work)]
