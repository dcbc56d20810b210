"""A prepared graph: its stages, and the control layers between them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache, partial

import numpy as np

from ferrule.errors import InputError
from ferrule.graph import Array, Graph, Layer, Sizes, dims, layers
from ferrule.graph.descriptor import Condition
from ferrule.graph.dims import Symbol
from ferrule.graph.layers.control import layer_symbols
from ferrule.runtime.backend import Backend
from ferrule.runtime.binding import Binding, Workspace
from ferrule.runtime.control import control_action
from ferrule.runtime.run import Action, Run
from ferrule.runtime.schedule import prepare
from ferrule.runtime.stages import Stage, split_into_stages


class Program:
    """Keeps no layer and no source weights."""

    def __init__(self, graph: Graph, backend_of: dict[Layer, Backend]) -> None:
        self._actions = list(_actions(graph, backend_of))
        self._inputs, outputs = list(graph.inputs.values()), list(graph.outputs.values())
        controlled = [t for layer in graph.layers if isinstance(layer.descriptor, layers.Control) for t in layer.inputs]
        self._constants = {t: np.array(t.value, order="C") for t in (*controlled, *outputs) if t.is_constant}
        self._outputs = [  # An output is copied unless this run made it, and for this output alone.
            (t, t.is_constant or t in self._inputs or t in outputs[:index]) for index, t in enumerate(outputs)
        ]

    def run(self, inputs: Sequence[Array], symbols: dict[Symbol, int], workspace: Workspace) -> list[Array]:
        arrays = dict(zip(self._inputs, inputs, strict=True))
        arrays.update(self._constants)
        run = Run(workspace, symbols, arrays)
        for action in self._actions:
            action(run)
        return [arrays[tensor].copy() if shared else arrays[tensor] for tensor, shared in self._outputs]


class _Checks:
    """Conditions on sizes, which are tested once for each set of values."""

    def __init__(self, labels: Mapping[Condition, str]) -> None:
        self._symbols = tuple(dims.symbols_in(condition.operands for condition in labels))
        self._check = lru_cache(maxsize=256)(partial(_check, labels, self._symbols))

    def run(self, run: Run) -> None:
        self._check(*map(run.symbols.__getitem__, self._symbols))


def _check(labels: Mapping[Condition, str], symbols: Sequence[Symbol], *values: int) -> None:
    sizes = Sizes(dict(zip(symbols, values, strict=True)))
    for condition, label in labels.items():
        try:
            failure = condition.failure(sizes)
        except InputError as error:
            failure = str(error)
        if failure:
            raise InputError(f"These inputs do not fit {label}: {failure}")


def _take_checks(waiting: dict[Condition, str], unknown: set[Symbol]) -> list[Action]:
    """Remove the conditions that need no unknown symbol, and give the action that tests them, if there are any."""
    ready = {c: waiting.pop(c) for c in list(waiting) if unknown.isdisjoint(dims.symbols_in(c.operands))}
    return [_Checks(ready).run] if ready else []


def _actions(graph: Graph, backend_of: dict[Layer, Backend]) -> Iterator[Action]:
    """Each condition is tested as soon as its sizes are known."""
    waiting, unknown = graph.conditions(), {symbol for layer in graph.layers for symbol in layer_symbols(layer)[1]}
    yield from _take_checks(waiting, unknown)
    for stage in split_into_stages(graph):
        for layer in stage.controls:
            yield control_action(layer, lambda inner: Program(inner, backend_of).run)
            unknown -= layer_symbols(layer)[1]
            yield from _take_checks(waiting, unknown)
        if stage.layers:
            yield _PreparedStage(stage, backend_of).run


class _PreparedStage:
    def __init__(self, stage: Stage, backend_of: dict[Layer, Backend]) -> None:
        self._symbols = tuple({symbol for layer in stage.layers for symbol in layer_symbols(layer)[0]})
        self._schedule = prepare(stage.layers, stage.outputs, backend_of)

    def run(self, run: Run) -> None:
        key = self, *map(run.symbols.__getitem__, self._symbols)
        binding = run.workspace.find(key)
        if binding is None:
            binding = Binding(self._schedule, Sizes(run.symbols), run.workspace)
            run.workspace.keep(key, binding)
        binding.run(run.arrays)
