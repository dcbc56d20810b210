"""Stages that only work out a condition or a size from a few integers. They run once for each set of those."""

import numpy as np

from ferrule.graph import Array, Tensor, layers
from ferrule.graph.graph import free_tensors
from ferrule.graph.layers.control import layer_symbols
from ferrule.runtime.run import Action, Run
from ferrule.runtime.stages import Stage

_MOST_ELEMENTS = 8
_MOST_RESULTS = 64


def _is_few_integers(tensor: Tensor) -> bool:
    return tensor.dtype.kind in "biu" and isinstance(tensor.info.size, int) and tensor.info.size <= _MOST_ELEMENTS


def is_bookkeeping(stage: Stage) -> bool:
    plain = all(isinstance(layer.descriptor, layers.Elementwise | layers.Movement) for layer in stage.layers)
    ends = [*free_tensors(stage.layers), *stage.outputs]
    return plain and all(map(_is_few_integers, ends)) and not any(layer_symbols(layer)[0] for layer in stage.layers)


class RememberedStage:
    """Its results are only ever read, so runs share them."""

    def __init__(self, stage: Stage, compute: Action) -> None:
        self._inputs, self._outputs, self._compute = free_tensors(stage.layers), stage.outputs, compute
        self._results: dict[bytes, dict[Tensor, Array]] = {}

    def run(self, run: Run) -> None:
        key = b"".join([np.asarray(run.arrays[tensor]).tobytes() for tensor in self._inputs])
        if (results := self._results.get(key)) and not run.workspace.recorder:
            run.arrays |= results
            return
        self._compute(run)
        if len(self._results) < _MOST_RESULTS:
            self._results[key] = {tensor: run.arrays[tensor] for tensor in self._outputs}
