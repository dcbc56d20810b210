"""The hooks that a backend implements. As always with pluggy, an implementation names only the arguments it needs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

import pluggy

from ferrule.graph import Graph, Layer
from ferrule.plugin.handles import TensorHandleFactory
from ferrule.plugin.workload import Step, Workload

API_VERSION = 1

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


@dataclass(frozen=True)
class SessionOptions:
    threads: int
    precision: Literal["exact", "fast"]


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
    """The first three hooks are required."""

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


REQUIRED_HOOKS = ("ferrule_describe_backend", "ferrule_layer_support", "ferrule_create_workload")
