"""What all workloads share."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import Generic, TypeVar, cast

from ferrule.graph import Descriptor, Layer, Sizes
from ferrule.plugin import Workload
from ferrule_cl.device import Device
from ferrule_cl.driver import Launch
from ferrule_cl.memory import DeviceHandle
from ferrule_cl.steps import Launches

D = TypeVar("D", bound=Descriptor)


class KernelWorkload(Workload[DeviceHandle], Generic[D]):
    """A layer with one output. A subclass builds its kernels when it is made, and sets up launches at bind."""

    def __init__(self, layer: Layer, device: Device) -> None:
        self.descriptor = cast(D, layer.descriptor)
        self.device = device

    def bind(self, inputs: Sequence[DeviceHandle], outputs: Sequence[DeviceHandle], sizes: Sizes) -> Launches:
        return Launches(self.device, self.launches(self.descriptor.resolve(sizes), inputs, outputs[0]))

    @abstractmethod
    def launches(self, layer: D, inputs: Sequence[DeviceHandle], output: DeviceHandle) -> Iterable[Launch]:
        """The launches for a descriptor whose sizes are resolved."""


def ceil_divide(a: int, b: int) -> int:
    return -(-a // b)


def lanes_for(size: object) -> int:
    """LANES for an innermost axis: four if the model fixes its size at a multiple of that."""
    return 4 if isinstance(size, int) and size % 4 == 0 else 1
