"""An inference runtime whose backends are pip-installable plugins."""

import importlib

from ferrule.errors import BackendError, FerruleError, InputError, ModelError, UnsupportedError
from ferrule.graph import Graph, GraphBuilder, Quantisation, TensorInfo, layers
from ferrule.plugin.registry import backends, register, unregister
from ferrule.runtime.loading import load
from ferrule.runtime.session import Session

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


def __getattr__(name: str) -> object:
    if name == "onnx_backend":  # It imports onnx, which is slow.
        return importlib.import_module("ferrule.onnx_backend")
    raise AttributeError(f"module 'ferrule' has no attribute {name!r}")
