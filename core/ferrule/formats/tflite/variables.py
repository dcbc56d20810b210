"""Tensors that keep their values from run to run."""

import math

import numpy as np

from ferrule.errors import ModelError, UnsupportedError
from ferrule.formats.lowering import ImportBuilder, Lowering
from ferrule.graph import Array, Tensor, TensorInfo, dims, quantised
from ferrule.resources import require_memory


class Variables:
    """Each variable is an input of the graph, and its last value an output of the same name."""

    def __init__(self, builder: ImportBuilder) -> None:
        self.initial: dict[str, Array] = {}
        self.current: dict[str, Tensor] = {}
        self.initialising = False
        self._builder = builder

    def read(self, name: str, info: TensorInfo) -> Tensor:
        """A variable that nothing has set holds zeros of type `info`."""
        if name not in self.current:
            shape = dims.fixed(info.shape)
            require_memory(math.prod(shape) * info.dtype.itemsize)
            zeros = np.full(shape, quantised.zero_point(info), info.dtype)
            self._declare(name, zeros, info)
        return self.current[name]

    def write(self, node: Lowering, name: str, value: Tensor) -> None:
        if node.builder is not self._builder:
            raise UnsupportedError("a variable cannot be set inside a branch or a loop")
        if self.initialising:
            self._declare(name, node.value(value, "first value"), value.info)
            return
        before = self.read(name, value.info)
        if (before.dtype, before.info.quantisation) != (value.dtype, value.info.quantisation):
            raise ModelError(f"a variable that holds {before.info} cannot be set to {value.info}")
        self.current[name] = node.reshape(value, before.shape)

    def _declare(self, name: str, value: Array, info: TensorInfo) -> None:
        self.initial[name] = value
        self.current[name] = self._builder.input(name, info.shape, info.dtype, info.quantisation)
