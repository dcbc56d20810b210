"""Carries out the control layers."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from ferrule.errors import InputError
from ferrule.graph import Array, Graph, Layer, Sizes, Tensor, dims, layers, limits
from ferrule.graph.dims import Symbol
from ferrule.resources import require_memory
from ferrule.runtime.run import Action, Run
from ferrule.runtime.workspace import Workspace

Subprogram: TypeAlias = Callable[[Sequence[Array], dict[Symbol, int], Workspace], list[Array]]
_TURNS_BETWEEN_LOOKS = 16


def control_action(layer: Layer, prepare: Callable[[Graph], Subprogram]) -> Action:
    match layer.descriptor:
        case layers.ReadSizes(sizes):
            return _read_sizes(layer.inputs[0], sizes)
        case layers.WriteSizes(sizes, shape):
            return _write_sizes(layer.output, sizes, shape)
        case layers.If() as branches:
            return _Branch(layer, branches, prepare).run
        case layers.Loop() as loop:
            return _Loop(layer, loop, prepare).run
    raise NotImplementedError(layer.kind)


def _symbols(sizes: dims.Shape) -> list[tuple[int, Symbol]]:
    """The sizes that are plain symbols, with their positions."""
    return [(position, symbol) for position, size in enumerate(sizes) if (symbol := dims.as_symbol(size))]


def _read_sizes(source: Tensor, sizes: dims.Shape) -> Action:
    symbols = _symbols(sizes)

    def read(run: Run) -> None:
        values = run.arrays[source].ravel().tolist()
        for position, symbol in symbols:
            run.symbols[symbol] = values[position]

    return read


class _Results:
    """A control layer's outputs, whose shapes give their symbols values."""

    def __init__(self, tensors: Sequence[Tensor]) -> None:
        self._tensors = [(tensor, _symbols(tensor.shape)) for tensor in tensors]

    def give(self, run: Run, arrays: Sequence[Array]) -> None:
        """There may be arrays for only the first few."""
        for (tensor, symbols), array in zip(self._tensors, arrays, strict=False):
            run.arrays[tensor] = array
            for axis, symbol in symbols:
                run.symbols[symbol] = array.shape[axis]


def _write_sizes(target: Tensor, sizes: dims.Shape, shape: tuple[int, ...]) -> Action:
    def write(run: Run) -> None:
        wrapped = [(value + 2**63) % 2**64 - 2**63 for value in Sizes(run.symbols).shape(sizes)]  # As int64 would.
        run.arrays[target] = np.array(wrapped, np.int64).reshape(shape)

    return write


class _Branch:
    def __init__(self, layer: Layer, descriptor: layers.If, prepare: Callable[[Graph], Subprogram]) -> None:
        self._inputs, self._results = layer.inputs, _Results(layer.outputs)
        self._then, self._else = prepare(descriptor.then_graph), prepare(descriptor.else_graph)

    def run(self, run: Run) -> None:
        condition, *inputs = map(run.arrays.__getitem__, self._inputs)
        self._results.give(run, (self._then if condition.item() else self._else)(inputs, run.symbols, run.workspace))


def count_turns(workspace: Workspace, count: int, label: str) -> None:
    """A loop shares its limit with those around it."""
    total = (workspace.turns or 0) + count
    if total > limits.MOST_TURNS:
        raise InputError(f"{label} has not ended after {limits.MOST_TURNS:,} turns, which is Ferrule's limit")
    if workspace.turns is not None:
        workspace.turns = total


class _Loop:
    def __init__(self, layer: Layer, descriptor: layers.Loop, prepare: Callable[[Graph], Subprogram]) -> None:
        self._label, self._inputs, self._outputs = str(layer), layer.inputs, layer.outputs
        self._results = _Results(layer.outputs)
        self._carried, self._sliced = descriptor.carried, descriptor.sliced
        self._own, self._body = descriptor.defines, prepare(descriptor.body)

    def run(self, run: Run) -> None:
        if run.workspace.turns is not None:
            return self._run(run)
        run.workspace.turns = 0
        try:
            return self._run(run)
        finally:
            run.workspace.turns = None

    def _run(self, run: Run) -> None:
        limit, condition, *inputs = (run.arrays[tensor] for tensor in self._inputs)
        carried, others = [array.copy() for array in inputs[: self._carried]], inputs[self._carried :]
        sliced, others = others[: self._sliced], others[self._sliced :]
        turns: list[list[Array]] = []
        most, bounded = limit.item(), any(array.size for array in sliced)
        while len(turns) < most and condition.item():
            if not bounded:
                count_turns(run.workspace, 1, self._label)
            if any(len(array) <= len(turns) for array in sliced):
                raise InputError(f"These inputs do not fit {self._label}: one has only {len(turns)} rows")
            self._results.give(run, carried)
            taken = [np.array(len(turns), np.int64), *carried, *(array[len(turns), ...] for array in sliced), *others]
            condition, *results = self._body(taken, run.symbols, run.workspace)
            carried = results[: self._carried]
            turns.append(results[self._carried :])
            if len(turns) % _TURNS_BETWEEN_LOOKS == 0:
                require_memory(2 * len(turns) * sum(row.nbytes for row in turns[-1]))  # Stacking copies them.
        stacks = enumerate(self._outputs[self._carried :])
        self._results.give(run, carried + [self._stack(run, t, [rows[i] for rows in turns]) for i, t in stacks])

    def _stack(self, run: Run, tensor: Tensor, rows: Sequence[Array]) -> Array:
        if not rows:
            return np.empty(Sizes(run.symbols | dict.fromkeys(self._own, 0)).shape(tensor.shape), tensor.dtype)
        if len({row.shape for row in rows}) > 1:
            raise InputError(f"These inputs do not fit {self._label}: its turns give rows of different shapes")
        return np.stack(rows)
