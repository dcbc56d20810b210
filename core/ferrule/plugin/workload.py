"""Workloads, which are prepared layers, and steps, which are workloads bound to tensors."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, Generic

import numpy as np

from ferrule.graph import Array, Layer, Sizes, layers
from ferrule.plugin.handles import HandleT
from ferrule.plugin.host import HostHandle


class Step(ABC):
    """Work that is ready to run. One thread at a time executes it."""

    label = ""  # The core sets this to the layer's name and kind, for error messages.
    kernel = ""  # What it runs, for profiles.
    scratch_bytes = 0  # Working memory that it needs besides its tensors.

    @abstractmethod
    def execute(self) -> None:
        """Do the work, or queue it on a device."""

    def measure(self) -> float | None:
        """Execute, and wait until the work is done. Returns the seconds by the device's own clock, if it has one."""
        self.execute()
        return None

    def repeat(self, turns: int, strides: Mapping[Any, int]) -> bool:
        """Execute `turns` times, moving some external host handles on by so many bytes after each, if the step can."""
        return False


class FunctionStep(Step):
    """A step that calls a function."""

    def __init__(self, function: Callable[[], None], kernel: str = "") -> None:
        self._function = function
        self.kernel = kernel

    def execute(self) -> None:
        self._function()


class Workload(ABC, Generic[HandleT]):
    """A layer with its weights packed and its kernels compiled. Threads share it, so it never changes.

    It should not keep the `Layer`, which would keep the source weights alive.
    """

    absorbed: Collection[int] = ()  # Positions of constant inputs that it has packed, and wants no handles for.
    constant_bytes = 0  # What it keeps in their place.

    @abstractmethod
    def bind(self, inputs: Sequence[HandleT], outputs: Sequence[HandleT], sizes: Sizes) -> Step:
        """Make the step for one set of shapes, without packing or compiling.

        `descriptor.resolve(sizes)` evaluates symbolic parameters. Outputs never overlap inputs. An input may be
        empty, but a layer whose outputs are all empty is not bound.
        """


class View(Workload[Any]):
    """The workload of a layer whose output is its input's bytes. The core gives both the same memory."""

    @staticmethod
    def fits(layer: Layer) -> bool:
        return isinstance(layer.descriptor, layers.Reshape | layers.Reinterpret)

    def bind(self, inputs: Sequence[Any], outputs: Sequence[Any], sizes: Sizes) -> Step:
        raise TypeError("a view has no step")


class ArrayWorkload(Workload[HostHandle]):
    """A workload made of a function from the layer's input arrays to its one output array."""

    def __init__(self, function: Callable[..., Array]) -> None:
        self._function = function

    def bind(self, inputs: Sequence[HostHandle], outputs: Sequence[HostHandle], sizes: Sizes) -> Step:
        [output] = outputs

        def execute() -> None:
            result = self._function(*(handle.array for handle in inputs))
            if result.shape != output.shape:
                raise ValueError(f"the result has shape {list(result.shape)} instead of {list(output.shape)}")
            np.copyto(output.array, result, casting="same_kind")

        return FunctionStep(execute, getattr(self._function, "__name__", ""))
