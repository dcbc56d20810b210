"""Loops whose turns are known and alike, as those of recurrent layers are.

Each carried tensor keeps all its values in one array. So every tensor of the body moves on by one row in each turn,
and one binding can run them all with no work in between.
"""

import math
from collections.abc import Callable

import numpy as np

from ferrule.graph import Array, Layer, Sizes, Tensor, layers
from ferrule.runtime.binding import Binding
from ferrule.runtime.control import count_turns
from ferrule.runtime.run import Action, Run

_FEWEST_TURNS = 4
_MOST_BYTES = 1 << 26  # Of all the values of carried tensors and rows.


def is_scan(loop: layers.Loop) -> bool:
    condition, *results = loop.body.outputs.values()
    made = {tensor for layer in loop.body.layers for tensor in layer.outputs}
    steady = not loop.own_sizes and condition.value is not None and bool(condition.value.all())
    plain = bool(made) and not any(isinstance(layer.descriptor, layers.Control) for layer in loop.body.layers)
    return steady and plain and made.issuperset(results) and len(set(results[: loop.carried])) == loop.carried


class Scan:
    """`bind` gives the binding of the loop's body. The `general` action takes over where this one does not pay."""

    def __init__(self, layer: Layer, loop: layers.Loop, bind: Callable[[Run], Binding], general: Action) -> None:
        self._inputs, self._outputs, self._bind, self._general = layer.inputs, layer.outputs, bind, general
        self._label, self._carried, self._sliced = str(layer), loop.carried, loop.sliced
        self._turn, *self._taken = loop.body.inputs.values()
        _, *self._results = loop.body.outputs.values()

    def run(self, run: Run) -> None:
        limit, condition, *inputs = map(run.arrays.__getitem__, self._inputs)
        turns, moving = limit.item() * condition.item(), self._carried + self._sliced
        sizes = Sizes(run.symbols)
        shapes = {tensor: (turns + 1, *sizes.shape(tensor.shape)) for tensor in self._results}
        nbytes = 8 * turns + sum(math.prod(shape) * tensor.dtype.itemsize for tensor, shape in shapes.items())
        if turns < _FEWEST_TURNS or nbytes > _MOST_BYTES or any(len(a) < turns for a in inputs[self._carried : moving]):
            return self._general(run)
        if not any(array.size for array in inputs[self._carried : moving]):
            count_turns(run.workspace, turns, self._label)
        values = {tensor: np.empty(shape, tensor.dtype) for tensor, shape in shapes.items()}
        rows: dict[Tensor, Array] = {self._turn: np.arange(turns, dtype=np.int64)}
        rows |= zip(self._taken[self._carried : moving], inputs[self._carried : moving], strict=True)
        rows |= {tensor: array[1:] for tensor, array in values.items()}
        for taken, result, first in zip(self._taken[: self._carried], self._results, inputs, strict=False):
            values[result][0], rows[taken] = first, values[result]
        self._bind(run).repeat(turns, rows, dict(zip(self._taken[moving:], inputs[moving:], strict=True)))
        for position, (output, result) in enumerate(zip(self._outputs, self._results, strict=True)):
            run.arrays[output] = np.array(values[result][-1] if position < self._carried else values[result][1:])
