"""What all workloads share."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import ClassVar, Generic, TypeVar, cast

from ferrule.errors import BackendError
from ferrule.graph import Descriptor, Layer, Sizes
from ferrule.plugin import Workload
from ferrule_cl.device import Device
from ferrule_cl.forking import PROCESS
from ferrule_cl.memory import DeviceHandle
from ferrule_cl.plans import Operand, Plan
from ferrule_cl.steps import Launches
from ferrule_cl.tuning import Choice, Tuner

D = TypeVar("D", bound=Descriptor)
MOST_ELEMENTS = 2**31 - 2**20  # Kernels index with 32 bits, and round sizes up to whole tiles.


class KernelWorkload(Workload[DeviceHandle], Generic[D]):
    """A layer with one output. A subclass builds its kernels when it is made, and plans launches at bind.

    Layers that differ only in their tensors' values share a workload, and so the latest plans.
    """

    def __init__(self, layer: Layer, device: Device) -> None:
        self.descriptor = cast(D, layer.descriptor)
        self.device = device
        self._symbols = tuple(self.descriptor.symbols)
        self._latest: tuple[object, Sequence[Plan]] = None, ()

    def bind(self, inputs: Sequence[DeviceHandle], outputs: Sequence[DeviceHandle], sizes: Sizes) -> Launches:
        PROCESS.enter_driver()
        tensors = *inputs, *outputs
        key = [handle.shape for handle in tensors], self._symbols and [sizes.values[name] for name in self._symbols]
        latest, plans = self._latest
        if key != latest:
            *operands, output = [_operand(position, handle) for position, handle in enumerate(tensors)]
            plans = list(self.launches(self.descriptor.resolve(sizes), operands, output))
            self._latest = key, plans
        return Launches(self.device, plans, tensors)

    @abstractmethod
    def launches(self, layer: D, inputs: Sequence[Operand], output: Operand) -> Iterable[Plan]:
        """The launches for a descriptor whose sizes are resolved."""


def _operand(position: int, handle: DeviceHandle) -> Operand:
    if handle.size > MOST_ELEMENTS:
        raise BackendError(f"a tensor of shape {list(handle.shape)} is beyond the limit of {MOST_ELEMENTS} elements")
    return Operand(position, handle.shape, handle.dtype, handle.size)


class FixedKernelWorkload(KernelWorkload[D]):
    """A layer whose one kernel is the same program whatever the layer's parameters and types."""

    kernel_name: ClassVar[str]

    def __init__(self, layer: Layer, device: Device) -> None:
        super().__init__(layer, device)
        self._kernel = device.kernel(self.kernel_name)


class Tunable(KernelWorkload[D]):
    """A layer that is one launch, which can be made in several ways."""

    tuner: Tuner | None = None

    def launches(self, layer: D, inputs: Sequence[Operand], output: Operand) -> Iterable[Plan]:
        usual = self.usual_choice(layer, inputs, output)
        if not self.tuner:
            return [self.plan(usual, layer, inputs, output)]
        others = self.choices(layer, inputs, output)
        return [self.tuner.best(usual, others, lambda choice: self.plan(choice, layer, inputs, output))]

    @abstractmethod
    def usual_choice(self, layer: D, inputs: Sequence[Operand], output: Operand) -> Choice:
        """One whose kernel is built already."""

    @abstractmethod
    def choices(self, layer: D, inputs: Sequence[Operand], output: Operand) -> Iterable[Choice]:
        """Those for the tuner to time."""

    @abstractmethod
    def plan(self, choice: Choice, layer: D, inputs: Sequence[Operand], output: Operand) -> Plan: ...


def ceil_divide(a: int, b: int) -> int:
    return -(-a // b)


def lanes_for(size: object) -> int:
    """LANES for an innermost axis: four if the model fixes its size at a multiple of that."""
    return 4 if isinstance(size, int) and size % 4 == 0 else 1
