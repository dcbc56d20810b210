"""A prepared graph: its stages, and the control layers between them."""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any, TypeAlias

import numpy as np

from ferrule.errors import InputError
from ferrule.graph import Graph, Layer, Sizes, Tensor, dims, layers
from ferrule.graph.descriptor import Condition
from ferrule.graph.dims import Symbol
from ferrule.graph.layers.control import layer_symbols
from ferrule.runtime.binding import Binding
from ferrule.runtime.control import control_action
from ferrule.runtime.layout import Layout
from ferrule.runtime.remembered import RememberedStage, is_bookkeeping
from ferrule.runtime.run import Action, Run
from ferrule.runtime.scan import Scan, is_scan
from ferrule.runtime.scheduler import Preparation, prepare
from ferrule.runtime.stages import Stage, split_into_stages
from ferrule.runtime.workspace import Workspace

Targets: TypeAlias = Iterable[tuple[int, Any]]


class Program:
    """Keeps no layer and no source weights."""

    def __init__(self, graph: Graph, preparation: Preparation) -> None:
        self._stages: list[_PreparedStage] = []
        self._actions = list(_actions(graph, preparation, self._stages))
        self._inputs, outputs = list(graph.inputs.values()), list(graph.outputs.values())
        controlled = [t for layer in graph.layers if isinstance(layer.descriptor, layers.Control) for t in layer.inputs]
        self._constants = {t: np.array(t.value, order="C") for t in (*controlled, *outputs) if t.is_constant}
        self._outputs = [  # An output is copied unless this run made it, and for this output alone.
            (t, t.is_constant or t in self._inputs or t in outputs[:index]) for index, t in enumerate(outputs)
        ]

    def run(
        self, inputs: Sequence[Any], symbols: dict[Symbol, int], workspace: Workspace, targets: Targets = ()
    ) -> list[Any]:
        """`targets` pairs outputs, by position, with where the caller would like them. They may end up elsewhere."""
        arrays = self._constants.copy()
        for position, tensor in enumerate(self._inputs):
            arrays[tensor] = inputs[position]
        for position, target in targets:
            if not self._outputs[position][1]:
                arrays[self._outputs[position][0]] = target
        run = Run(workspace, symbols, arrays)
        for action in self._actions:
            action(run)
        return [np.array(arrays[tensor]) if shared else arrays[tensor] for tensor, shared in self._outputs]

    def binding(self, run: Run) -> Binding:
        """That of a program that is one stage, after its checks."""
        [stage], (*checks, _) = self._stages, self._actions
        for check in checks:
            check(run)
        return stage.binding(run)


def _getter(symbols: Sequence[Symbol]) -> Callable[[Mapping[Symbol, int]], Hashable]:
    """Picks their values: as a tuple, unless there is just one."""
    return operator.itemgetter(*symbols) if symbols else lambda values: ()


class _Checks:
    """Conditions on sizes, which are tested once for each set of values."""

    def __init__(self, labels: Mapping[Condition, str]) -> None:
        self._symbols = tuple(dims.symbols_in(condition.operands for condition in labels))
        self._values = _getter(self._symbols)
        self._check = lru_cache(maxsize=256)(partial(_check, labels, self._symbols))

    def run(self, run: Run) -> None:
        self._check(self._values(run.symbols))


def _check(labels: Mapping[Condition, str], symbols: Sequence[Symbol], values: Any) -> None:
    sizes = Sizes(dict(zip(symbols, values if len(symbols) != 1 else [values], strict=True)))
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


def _actions(graph: Graph, preparation: Preparation, stages: list[_PreparedStage]) -> Iterator[Action]:
    """Each condition is tested as soon as its sizes are known. The prepared stages are added to `stages`."""
    waiting, unknown = graph.conditions(), {symbol for layer in graph.layers for symbol in layer_symbols(layer)[1]}
    yield from _take_checks(waiting, unknown)
    for stage in split_into_stages(graph):
        for layer in stage.controls:
            yield from _on_host(layer.inputs)
            yield _control(layer, preparation)
            unknown -= layer_symbols(layer)[1]
            yield from _take_checks(waiting, unknown)
        if stage.layers:
            stages.append(_PreparedStage(stage, preparation))
            prepared = stages[-1].run
            watched = preparation.observer or not set(stage.outputs).isdisjoint(graph.outputs.values())
            yield RememberedStage(stage, prepared).run if is_bookkeeping(stage) and not watched else prepared


def _control(layer: Layer, preparation: Preparation) -> Action:
    loop = layer.descriptor
    if not isinstance(loop, layers.Loop) or not is_scan(loop):
        return control_action(layer, lambda inner: Program(inner, preparation).run)
    body = Program(loop.body, preparation)
    return Scan(layer, loop, body.binding, control_action(layer, lambda inner: body.run)).run


def _on_host(tensors: Sequence[Tensor]) -> Iterator[Action]:
    """Control layers read arrays, even where the caller passed or asked for a handle."""

    def download(run: Run) -> None:
        for tensor in tensors:
            if type(run.arrays[tensor]) is not np.ndarray:
                run.arrays[tensor] = np.asarray(run.arrays[tensor])

    if tensors:
        yield download


class _PreparedStage:
    def __init__(self, stage: Stage, preparation: Preparation) -> None:
        self._key = _getter(tuple({symbol for layer in stage.layers for symbol in layer_symbols(layer)[0]}))
        self._schedule = prepare(stage.layers, stage.outputs, preparation)
        self._layout = Layout(self._schedule)

    def run(self, run: Run) -> None:
        self.binding(run).run(run.arrays)

    def binding(self, run: Run) -> Binding:
        key = self._key(run.symbols)
        binding: Binding | None = run.workspace.find(self, key)
        if binding is None:
            binding = Binding(self._schedule, self._layout, Sizes(run.symbols), run.workspace)
            run.workspace.keep(self, key, binding)
        return binding
