"""An inference runtime whose backends are pip-installable plugins."""

import importlib
import importlib.util
from typing import TYPE_CHECKING

from ferrule.errors import BackendError, FerruleError, InputError, ModelError, UnsupportedError

__all__ = [
    "BackendError",
    "FerruleError",
    "Graph",
    "GraphBuilder",
    "InputError",
    "ModelError",
    "Quantisation",
    "Session",
    "TensorInfo",
    "UnsupportedError",
    "backends",
    "layers",
    "load",
    "register",
    "unregister",
]
__version__ = "0.1.0"

# Each name is imported when it is first used, so that a program pays only for what it needs.
_HOMES = {
    **dict.fromkeys(["Graph", "GraphBuilder", "Quantisation", "TensorInfo", "layers"], "graph"),
    **dict.fromkeys(["backends", "register", "unregister"], "plugin.registry"),
    "load": "runtime.loading",
    "Session": "runtime.session",
}

if TYPE_CHECKING:
    from ferrule import onnx_backend as onnx_backend
    from ferrule.graph import Graph, GraphBuilder, Quantisation, TensorInfo, layers
    from ferrule.plugin.registry import backends, register, unregister
    from ferrule.runtime.loading import load
    from ferrule.runtime.session import Session
else:

    def __getattr__(name: str) -> object:
        if name in _HOMES:
            return globals().setdefault(name, getattr(importlib.import_module(f"ferrule.{_HOMES[name]}"), name))
        if name.isidentifier() and not name.startswith("_") and importlib.util.find_spec(f"ferrule.{name}"):
            return importlib.import_module(f"ferrule.{name}")
        raise AttributeError(f"module 'ferrule' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
