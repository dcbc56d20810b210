"""The `onnx.backend` interface, as a module: `ferrule.onnx_backend.prepare(model).run(inputs)`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.backend.base import BackendRep, namedtupledict

from ferrule.errors import InputError
from ferrule.formats.onnx import import_model
from ferrule.runtime.loading import extensions
from ferrule.runtime.session import Session


class PreparedModel(BackendRep):
    def __init__(self, session: Session) -> None:
        self.session = session

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """`inputs` is a dict, a sequence in the model's order, or a single array."""
        if not isinstance(inputs, Mapping):
            inputs = _named(list(self.session.inputs), inputs if isinstance(inputs, list | tuple) else [inputs])
        outputs = self.session.run(inputs)
        return namedtupledict("Outputs", list(outputs))(*outputs.values())


def _named(names: Sequence[str], arrays: Sequence[Any]) -> dict[str, Any]:
    if len(arrays) != len(names):
        raise InputError(f"The model takes {names}, but {len(arrays)} arrays were given")
    return dict(zip(names, arrays, strict=True))


def supports_device(device: str) -> bool:
    """Arrays come from and return to the CPU, wherever the backends compute."""
    return device == "CPU"


def prepare(model: onnx.ModelProto, device: str = "CPU", **options: Any) -> PreparedModel:
    """`options` named backends, threads and precision go to the Session. onnx's test runner adds others."""
    if not isinstance(model, onnx.ModelProto):
        raise InputError(f"model must be an onnx.ModelProto, not {type(model).__name__}")
    if not supports_device(device):
        raise InputError(f"device must be 'CPU', not {device!r}; choose where to compute with backends=[...]")
    chosen = {name: options[name] for name in ("backends", "threads", "precision") if name in options}
    return PreparedModel(Session(import_model(model, extensions()), **chosen))


def run_model(model: onnx.ModelProto, inputs: Any, device: str = "CPU", **options: Any) -> tuple[Any, ...]:
    return prepare(model, device, **options).run(inputs)


def run_node(node: onnx.NodeProto, inputs: Sequence[Any], device: str = "CPU", **options: Any) -> tuple[Any, ...]:
    """Run one node on the arrays of its named inputs. The option `opset_version` defaults to the newest."""
    feeds = _named([name for name in node.input if name], [np.asarray(value) for value in inputs])
    helper = onnx.helper
    taken = [
        helper.make_tensor_value_info(n, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape) for n, a in feeds.items()
    ]
    graph = helper.make_graph([node], "node", taken, [helper.make_empty_tensor_value_info(n) for n in node.output if n])
    opset = helper.make_opsetid("", options.get("opset_version", onnx.defs.onnx_opset_version()))
    return run_model(helper.make_model(graph, opset_imports=[opset]), feeds, device, **options)
