"""The hooks that a backend implements. As always with pluggy, an implementation names only the arguments it needs."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, TypeAlias

import pluggy

from ferrule.graph import Graph, Layer, Tensor
from ferrule.plugin.handles import TensorHandleFactory
from ferrule.plugin.options import Option, SessionOptions
from ferrule.plugin.workload import Step, Workload

API_VERSION = 1

Capability: TypeAlias = Literal[
    "zero_copy",  # Its memory adopts and exports tensors without copying them.
    "sub_tensors",  # Concatenations and slices move no data where the parts are contiguous.
    "replaces_handles",  # A bound step follows when an input or output is moved.
    "device_timing",  # Profiles hold the device's own clock.
]
SHARED_HOST_CAPABILITIES: frozenset[Capability] = frozenset({"zero_copy", "sub_tensors", "replaces_handles"})

hookspec = pluggy.HookspecMarker("ferrule")
hookimpl = pluggy.HookimplMarker("ferrule")


@dataclass(frozen=True)
class BackendInfo:
    """What a backend says about itself. `detail` names its device, or says why it is unavailable and what to do."""

    name: str
    _: KW_ONLY
    api_version: int = API_VERSION
    available: bool = True
    detail: str = ""
    priority: int | None = None  # When the user lists no backends, higher goes first, and None is left out.
    minimum_work: int = 0  # When the user lists no backends, models of fewer multiply-adds go elsewhere.
    options: tuple[Option, ...] = ()
    capabilities: frozenset[Capability] = frozenset()


@dataclass(frozen=True)
class Support:
    """A backend's answer about one layer."""

    refusal: str | None

    @classmethod
    def yes(cls) -> Support:
        return cls(None)

    @classmethod
    def no(cls, reason: str) -> Support:
        return cls(reason)


class BackendHooks:
    """A backend needs the first three hooks. A plugin may also have only the last two."""

    @hookspec(firstresult=True)
    def ferrule_describe_backend(self) -> BackendInfo | None:
        """Name the backend, as its entry point does, and say whether it can run here."""

    @hookspec(firstresult=True)
    def ferrule_layer_support(self, layer: Layer, context: Any) -> Support | None:
        """Accept or refuse a layer. Constants have their values; sizes that the model leaves open are expressions."""

    @hookspec(firstresult=True)
    def ferrule_create_workload(self, layer: Layer, context: Any) -> Workload[Any] | None:
        """Prepare a layer that the backend accepted, or one that its rewrite produced."""

    @hookspec(firstresult=True)
    def ferrule_create_context(self, options: SessionOptions) -> Any:
        """Make what the other hooks receive as `context` during one Session. By default that is `options`."""

    @hookspec(firstresult=True)
    def ferrule_tensor_handles(self, context: Any) -> TensorHandleFactory[Any] | None:
        """Choose the memory that the backend's tensors live in. By default, host memory of its own."""

    @hookspec(firstresult=True)
    def ferrule_rewrite_subgraph(self, graph: Graph, context: Any) -> Graph | None:
        """Fuse layers or change layouts. The inputs stay, and the outputs keep their names and types."""

    @hookspec(firstresult=True)
    def ferrule_link_steps(self, steps: Sequence[Step], context: Any) -> Step | None:
        """Join a subgraph's steps into one, so that a run makes a single call."""

    @hookspec(firstresult=True)
    def ferrule_operators(self) -> Mapping[str, Callable[..., Tensor | Sequence[Tensor]]] | None:
        """Add operators, by "domain.OpType" or TFLite custom code: `function(builder, name, *inputs, **options)`."""

    @hookspec(firstresult=True)
    def ferrule_read_model(self, data: bytes) -> Graph | None:
        """Add a model format. It is asked about files that are neither ONNX nor TFLite, and declines with None."""


BACKEND_HOOKS = ("ferrule_describe_backend", "ferrule_layer_support", "ferrule_create_workload")
