"""IOBinding: tensors that stay attached to a session's inputs and outputs from run to run."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ferrule.compat.onnxruntime.values import OrtValue, array_at, check_device
from ferrule.errors import FerruleError
from ferrule.graph import Array

if TYPE_CHECKING:
    from ferrule.compat.onnxruntime.options import RunOptions
    from ferrule.compat.onnxruntime.session import InferenceSession


class IOBinding:
    def __init__(self, session: InferenceSession) -> None:
        self._session = session
        self._inputs: dict[str, Array] = {}
        self._targets: dict[str, Array | None] = {}  # Each run makes a new array where there is None.
        self._results: dict[str, Array] = {}

    def bind_cpu_input(self, name: str, arr_on_cpu: Array) -> None:
        if name not in self._session._sess.input_types:
            raise RuntimeError(f"The model has no input named {name!r}")
        self._inputs[name] = np.asarray(arr_on_cpu)

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self.bind_cpu_input(name, ortvalue.numpy())

    def bind_input(
        self, name: str, device_type: str, device_id: int, element_type: Any, shape: Sequence[int], buffer_ptr: int
    ) -> None:
        check_device(device_type)
        self.bind_cpu_input(name, array_at(buffer_ptr, element_type, shape))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._targets[name] = self._results[name] = ortvalue.numpy()

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        check_device(device_type)
        if buffer_ptr is None:
            self._targets[name] = None
        elif element_type is None or shape is None:
            raise ValueError("An output with a buffer_ptr needs an element_type and a shape as well")
        else:
            self._targets[name] = self._results[name] = array_at(buffer_ptr, element_type, shape)

    def get_outputs(self) -> list[OrtValue]:
        """In the order of binding."""
        return [OrtValue(self._results[name]) for name in self._targets if name in self._results]

    def copy_outputs_to_cpu(self) -> list[Array]:
        return [value.numpy().copy() for value in self.get_outputs()]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._targets.clear()
        self._results.clear()

    def synchronize_inputs(self) -> None:
        """Host memory is always up to date."""

    synchronize_outputs = synchronize_inputs

    def _run(self, run_options: RunOptions | None) -> None:
        if not self._targets:
            raise RuntimeError("At least one output should be requested.")
        supplied = {name: array for name, array in self._targets.items() if array is not None}
        try:
            arrays = self._session._sess.run(self._targets, self._inputs, run_options, supplied or None)
        except (FerruleError, ValueError) as error:
            raise RuntimeError(f"Error in execution: {error}") from error
        self._results = dict(zip(self._targets, arrays, strict=True))
