"""The Session: a model prepared for running."""

import os
from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
from numbers import Integral
from typing import Any, Literal

from ferrule.errors import InputError
from ferrule.formats import Source, load
from ferrule.graph import Array, Graph, TensorInfo
from ferrule.passes import simplify
from ferrule.plugin import SessionOptions
from ferrule.runtime.backend import Backend, choose_plugins
from ferrule.runtime.binding import Workspace
from ferrule.runtime.feeds import ordered_arrays, symbol_values
from ferrule.runtime.partition import RUNTIME, Placement, place
from ferrule.runtime.program import Program


class Session:
    """A model that is simplified, placed on backends and prepared. Many threads may run it at once.

    `model` is a path, a file's bytes or a Graph. `backends` are the only ones to use, in order of preference.
    `threads` defaults to the cores that the process may use. `precision` "fast" allows narrower arithmetic.
    """

    def __init__(
        self,
        model: Source | Graph,
        backends: Sequence[str] | None = None,
        threads: int | None = None,
        precision: Literal["exact", "fast"] = "exact",
    ) -> None:
        options = _options(threads, precision)
        declared = model if isinstance(model, Graph) else load(model)
        graph = simplify(declared)
        opened = {plugin.info.name: Backend(plugin, options) for plugin in choose_plugins(backends, graph)}
        placements = place(graph, list(opened.values()))
        self.inputs: dict[str, TensorInfo] = {name: tensor.info for name, tensor in declared.inputs.items()}
        self.outputs: dict[str, TensorInfo] = {name: tensor.info for name, tensor in declared.outputs.items()}
        self.placement: list[Placement] = list(placements.values())
        backend_of = {layer: opened[where.backend] for layer, where in placements.items() if where.backend != RUNTIME}
        self._program = Program(graph, backend_of)
        self._symbol_values = lru_cache(maxsize=256)(partial(symbol_values, self.inputs))
        self._idle: list[Workspace] = []

    def run(self, inputs: Mapping[str, Any]) -> dict[str, Array]:
        """Compute the outputs, in the model's order. They are new arrays, and the inputs are left as they were."""
        arrays = ordered_arrays(inputs, self.inputs)
        symbols = self._symbol_values(tuple([array.shape for array in arrays])).copy()
        try:
            workspace = self._idle.pop()
        except IndexError:
            workspace = Workspace()
        try:
            return dict(zip(self.outputs, self._program.run(arrays, symbols, workspace), strict=True))
        finally:
            self._idle.append(workspace)


def _options(threads: int | None, precision: Literal["exact", "fast"]) -> SessionOptions:
    if precision not in ("exact", "fast"):
        raise InputError(f"precision must be 'exact' or 'fast', not {precision!r}")
    if threads is None:
        threads = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not isinstance(threads, int | Integral) or threads < 1:
        raise InputError(f"threads must be a positive integer, not {threads!r}")
    return SessionOptions(int(threads), precision)
