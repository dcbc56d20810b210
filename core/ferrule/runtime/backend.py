"""Backends as one Session sees them, and the choice of backends."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from ferrule.errors import BackendError, FerruleError, InputError
from ferrule.graph import Graph, Layer, Sizes, dims, layers
from ferrule.plugin import HostMemory, SessionOptions, Step, TensorHandleFactory, Workload
from ferrule.plugin.registry import Plugin, installed_plugins, plugin_named

_TYPICAL_SIZE = 256  # Stands for an input's open sizes, other than the batch, when work is estimated.


@contextmanager
def blaming(action: str) -> Iterator[None]:
    """Turn a backend's own exception into one that says what was being done."""
    try:
        yield
    except FerruleError as error:
        raise type(error)(f"{action}: {error}") from error.__cause__
    except Exception as error:
        raise BackendError(f"{action}: {type(error).__name__}: {error}") from error


class Backend:
    """A plugin together with the context that it made for this Session."""

    def __init__(self, plugin: Plugin, options: SessionOptions) -> None:
        self.name = plugin.info.name
        self._hooks = plugin.hooks
        with blaming(f"Backend {self.name!r} could not start"):
            context = self._hooks.ferrule_create_context(options=options)
            self._context = options if context is None else context
            self.memory: TensorHandleFactory[Any] = self._call(self._hooks.ferrule_tensor_handles) or HostMemory()

    def refusal(self, layer: Layer) -> str | None:
        """Why the backend does not take a layer, or None if it does."""
        with blaming(f"Backend {self.name!r} could not examine {layer}"):
            support = self._call(self._hooks.ferrule_layer_support, layer=layer)
            return support.refusal if support else "the backend gave no answer"

    def rewrite(self, graph: Graph) -> Graph:
        with blaming(f"Backend {self.name!r} could not rewrite its subgraph"):
            return self._call(self._hooks.ferrule_rewrite_subgraph, graph=graph) or graph

    def create_workload(self, layer: Layer) -> Workload[Any]:
        with blaming(f"Backend {self.name!r} could not prepare {layer}"):
            workload = self._call(self._hooks.ferrule_create_workload, layer=layer)
            if not isinstance(workload, Workload):
                raise BackendError(f"ferrule_create_workload returned {workload!r} instead of a Workload")
            return workload

    def link(self, steps: list[Step]) -> list[Step]:
        with blaming(f"Backend {self.name!r} could not link its steps"):
            linked = self._call(self._hooks.ferrule_link_steps, steps=steps)
        if linked is None:
            return steps
        linked.label = f"the subgraph that starts at {steps[0].label}"
        return [linked]

    def _call(self, hook: Callable[..., Any], **arguments: Any) -> Any:
        return hook(context=self._context, **arguments)


def choose_plugins(names: Sequence[str] | None, graph: Graph) -> list[Plugin]:
    """The named plugins or, by default, those that volunteer for a model of this size."""
    if names is not None:
        if not isinstance(names, list | tuple) or not names or not all(isinstance(name, str) for name in names):
            raise InputError(f"backends must be a list of one or more names, such as ['reference'], not {names!r}")
        return [plugin_named(name) for name in dict.fromkeys(names)]
    volunteers = [p for p in installed_plugins() if p.info.available and p.info.priority is not None]
    work = _estimated_work(graph) if any(plugin.info.minimum_work for plugin in volunteers) else 0
    return [plugin for plugin in volunteers if plugin.info.minimum_work <= work]


def _estimated_work(graph: Graph) -> int:
    """Multiply-adds of the layers whose sizes follow from the inputs'."""
    sizes = Sizes()
    for tensor in graph.inputs.values():
        for axis, size in enumerate(tensor.shape):
            if symbol := dims.as_symbol(size):
                sizes.values.setdefault(symbol, _TYPICAL_SIZE if axis else 1)
    computing = [layer for layer in graph.layers if not isinstance(layer.descriptor, layers.Control)]
    amounts = [layer.descriptor.work([t.info for t in layer.inputs], layer.outputs[0].info) for layer in computing]
    total = 0
    for amount in amounts:
        if dims.symbols_in([amount]) <= sizes.values.keys():
            with suppress(InputError):  # The typical sizes need not suit the model.
                total += max(sizes.of(amount), 0)
    return total
