"""A backend as one Session sees it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ferrule.errors import BackendError, FerruleError
from ferrule.graph import Graph, Layer
from ferrule.graph.graph import free_tensors
from ferrule.plugin import HostMemory, SessionOptions, Step, TensorHandleFactory, Workload
from ferrule.plugin.registry import Plugin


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
            rewritten: Graph = self._call(self._hooks.ferrule_rewrite_subgraph, graph=graph) or graph
            for name, tensor in graph.outputs.items():
                result = rewritten.outputs.get(name)
                if result is None or (result.dtype, result.rank) != (tensor.dtype, tensor.rank):
                    raise BackendError(f"the result has lost or changed {tensor}")
            for tensor in set(free_tensors(rewritten.layers, rewritten.outputs.values())) - set(graph.inputs.values()):
                raise BackendError(f"the result reads {tensor}, which nothing makes")
            return rewritten

    def create_workload(self, layer: Layer) -> Workload[Any]:
        with blaming(f"Backend {self.name!r} could not prepare {layer}"):
            workload = self._call(self._hooks.ferrule_create_workload, layer=layer)
            if not isinstance(workload, Workload):
                raise BackendError(f"ferrule_create_workload returned {workload!r} instead of a Workload")
            if not all(layer.inputs[index].is_constant for index in workload.absorbed):
                raise BackendError("its workload absorbs an input that is not constant")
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
