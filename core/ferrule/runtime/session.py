"""The Session: a model prepared for running."""

import copy
from collections import deque
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import lru_cache, partial
from numbers import Integral
from typing import Any, Literal, NoReturn, Self

import numpy as np

from ferrule.errors import InputError, memory_errors, out_of_memory, suggestion
from ferrule.formats import Source
from ferrule.graph import Graph, Tensor, TensorInfo
from ferrule.graph.dims import Symbol
from ferrule.passes import simplify
from ferrule.plugin import SessionOptions
from ferrule.resources import usable_cores
from ferrule.runtime.compiler import compile_graph
from ferrule.runtime.exchange import Destinations, ordered_tensors
from ferrule.runtime.feeds import ordered_arrays, ready_arrays, symbol_values
from ferrule.runtime.futures import AwaitableFuture, Background
from ferrule.runtime.origin import read_model
from ferrule.runtime.profile import Profile, Recorder
from ferrule.runtime.program import Program
from ferrule.runtime.schedule import Memory
from ferrule.runtime.selection import open_backends
from ferrule.runtime.state import State
from ferrule.runtime.workspace import Workspace


class Session:
    """A model that is simplified, placed on backends and prepared. Many threads may run it at once.

    `model` is a path, a file's bytes or a Graph. `backends` are the only ones to use, in order of preference, and
    `options` maps a backend's name to its options. `threads` defaults to the cores that the process may use.
    `precision` "fast" allows narrower arithmetic. `debug(placement, *arrays)` is called with each layer's outputs.
    """

    @memory_errors("The model does not fit in memory")
    def __init__(
        self,
        model: Source | Graph,
        backends: Sequence[str] | None = None,
        threads: int | None = None,
        precision: Literal["exact", "fast"] = "exact",
        *,
        options: Mapping[str, Mapping[str, Any]] | None = None,
        debug: Callable[..., None] | None = None,
    ) -> None:
        common = _common_options(threads, precision)
        declared, self._origin = read_model(model)
        graph = simplify(declared)
        opened = open_backends(backends, graph, common, options or {})
        self._state = State(declared.state) if declared.state else None
        self.inputs, self.outputs = (_visible(ends, declared) for ends in (declared.inputs, declared.outputs))
        self._aliases, self._results = declared.aliases, list(declared.outputs)
        del declared  # Weights that simplifying has replaced need not wait for those that packing makes.
        self._program, self.placement, self.workloads, self._rewrites = compile_graph(graph, opened, debug)
        self._memories = {backend.name: backend.memory for backend in opened}
        self._dtypes = [(name, info.dtype) for name, info in self.inputs.items()]
        self._symbol_values = lru_cache(maxsize=256)(partial(symbol_values, self.inputs))
        self._idle: deque[Workspace] = deque()
        self._background = Background()
        self._arguments = {
            "backends": backends and list(backends),
            "threads": threads,
            "precision": precision,
            "options": {name: dict(given) for name, given in (options or {}).items()},
            "debug": debug,
        }

    def __getstate__(self) -> tuple[Any, ...]:
        """A pickle holds the model itself. Whoever reads it prepares the model again, for their own machine."""
        return self._origin(), self._arguments, self._state

    def __setstate__(self, saved: tuple[Any, ...]) -> None:
        model, arguments, state = saved
        Session.__init__(self, model, **arguments)
        self._state = state

    def __copy__(self) -> Self:
        """A Session that shares the prepared model, and carries its own state."""
        return self._twin(copy.copy(self._state))

    def _twin(self, state: State | None) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _state=state)
        return twin

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Give back the Session's memory, threads and device buffers. Runs that have started go on to their end."""
        vars(self).update(_program=_Closed(), _origin=_Closed().run, _idle=deque(maxlen=0), _background=Background())
        self._memories, self._state, self.workloads = {}, None, []

    def run(
        self, inputs: Mapping[str, Any], outputs: Mapping[str, Any] | None = None, keep: Collection[str] = ()
    ) -> dict[str, Any]:
        """Compute the outputs, in the model's order, as new arrays. The inputs are left as they were.

        `outputs` supplies tensors to fill instead. Those named in `keep` stay where they are computed, as handles.
        """
        try:
            workspace = self._idle.pop()
        except IndexError:
            workspace = Workspace()
        try:
            return self._run(workspace, self._state, inputs, outputs, keep)
        except MemoryError as error:
            raise out_of_memory("The run does not fit in memory", error) from None
        except (KeyboardInterrupt, SystemExit):  # A signal may have cut short any bookkeeping.
            workspace = Workspace()
            raise
        finally:
            self._idle.append(workspace)

    def run_async(
        self, inputs: Mapping[str, Any], outputs: Mapping[str, Any] | None = None, keep: Collection[str] = ()
    ) -> AwaitableFuture[dict[str, Any]]:
        """Start `run` on another thread. The tensors must not be changed until the future is done."""
        feeds = dict(inputs) if isinstance(inputs, Mapping) else inputs
        return self._background.submit(partial(self._twin(self._state).run, feeds, outputs, keep))  # It outlasts close.

    @memory_errors("The run does not fit in memory")
    def profile(self, inputs: Mapping[str, Any], runs: int = 10) -> Profile:
        """Time each workload by itself, over `runs` runs that follow one to warm up. Any state stays as it was."""
        if not isinstance(runs, Integral) or runs < 1:
            raise InputError(f"runs must be a positive integer, not {runs!r}")
        recorder = Recorder()
        workspace, state = Workspace(recorder), copy.copy(self._state)
        self._run(workspace, state, inputs, None, ())
        recorder.events.clear()
        for _ in range(runs):
            self._run(workspace, state, inputs, None, ())
        return Profile(self.workloads, self._rewrites, recorder.events, recorder.arenas, runs)

    def reset(self) -> None:
        """Give a stateful model's variables their first values again."""
        if self._state:
            self._state.reset()

    def memory(self, backend: str) -> Memory:
        """The memory of one of the Session's backends, for making or adopting tensors there."""
        if isinstance(self._program, _Closed):
            self._program.run()
        if backend not in self._memories:
            raise InputError(f"This Session has no backend {backend!r}.{suggestion(backend, self._memories)}")
        return self._memories[backend]

    def _run(
        self,
        workspace: Workspace,
        state: State | None,
        inputs: Mapping[str, Any],
        outputs: Mapping[str, Any] | None,
        keep: Collection[str],
    ) -> dict[str, Any]:
        program = self._program  # Read once, since another thread may close the Session.
        tensors, shapes = ready_arrays(inputs, self._dtypes) or self._converted(inputs)
        symbols = self._symbol_values(shapes).copy()
        if outputs is None and not keep and not state:
            return dict(zip(self._results, program.run(tensors, symbols, workspace)))  # noqa: B905 (strict is slow)
        supplied = outputs is not None or keep
        destinations = Destinations(self.outputs, outputs or {}, keep, self._memories.values()) if supplied else None
        compute = partial(self._compute, program, tensors, symbols, workspace, destinations)
        return state.run(compute) if state else compute({})

    def _compute(
        self,
        program: Program,
        tensors: list[Any],
        symbols: dict[Symbol, int],
        workspace: Workspace,
        destinations: Destinations | None,
        variables: Mapping[str, Any],
    ) -> dict[str, Any]:
        targets = destinations.targets(tensors) if destinations else ()
        arrays = program.run([*tensors, *variables.values()], symbols, workspace, targets)
        results = dict(zip(self._results, arrays, strict=True))
        return destinations.deliver(results) if destinations else results

    def _converted(self, inputs: Mapping[str, Any]) -> tuple[list[Any], tuple[tuple[int, ...], ...]]:
        if isinstance(inputs, Mapping) and {*map(type, inputs.values())} != {np.ndarray}:
            tensors = ordered_tensors(inputs, self.inputs, self._aliases, self._memories.values())
        else:
            tensors = ordered_arrays(inputs, self.inputs, self._aliases)
        return tensors, tuple([tensor.shape for tensor in tensors])


class _Closed:
    """Takes the place of a closed Session's program, so that an open one has nothing to check."""

    def run(self, *arguments: object) -> NoReturn:
        raise InputError("This Session is closed")


def _visible(tensors: Mapping[str, Tensor], graph: Graph) -> dict[str, TensorInfo]:
    """A graph's inputs or outputs, less its state. That comes last in both."""
    return {name: tensor.info for name, tensor in tensors.items() if name not in graph.state}


def _common_options(threads: int | None, precision: Literal["exact", "fast"]) -> SessionOptions:
    if precision not in ("exact", "fast"):
        raise InputError(f"precision must be 'exact' or 'fast', not {precision!r}")
    if threads is None:
        threads = usable_cores()
    if not isinstance(threads, int | Integral) or threads < 1:
        raise InputError(f"threads must be a positive integer, not {threads!r}")
    return SessionOptions(int(threads), precision)
