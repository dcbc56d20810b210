"""The one kind of workload, which plans a layer's calls when its sizes are known."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import singledispatch

from ferrule.graph import Descriptor, Layer, Sizes, TensorInfo
from ferrule.plugin import HostHandle, Step, Workload
from ferrule_neon.machine import Machine
from ferrule_neon.packed import Packed
from ferrule_neon.steps import Call, Calls, Routine


@dataclass(slots=True)
class Bound:
    """A layer's tensors, with the types that the graph declares for them."""

    machine: Machine
    inputs: Sequence[HostHandle]
    output: HostHandle
    input_infos: Sequence[TensorInfo]
    output_info: TensorInfo
    sizes: Sizes

    @property
    def tensors(self) -> list[HostHandle]:
        return [self.output, *self.inputs]

    def vectors(self, elements: int) -> int:
        return elements // self.machine.lanes


@singledispatch
def plan(descriptor: Descriptor, bound: Bound) -> list[Call]:
    """The calls for a layer. Functions register by their first annotation."""
    raise NotImplementedError(descriptor.kind)


planner: Callable[[Callable[..., list[Call]]], Callable[..., list[Call]]] = plan.register


class KernelWorkload(Workload[HostHandle]):
    """Networks repeat their layers, so those that are alike share a routine within one binding."""

    def __init__(self, layer: Layer, machine: Machine) -> None:
        self._descriptor, self._machine = layer.descriptor, machine
        self._inputs, self._output = [tensor.info for tensor in layer.inputs], layer.output.info
        alike = not isinstance(layer.descriptor, Packed) or layer.descriptor.plans_alike
        types = [(info.dtype, info.quantisation) for info in (self._output, *self._inputs)]
        self._signature = machine.signatures.setdefault((layer.descriptor, *types), object()) if alike else None

    def bind(self, inputs: Sequence[HostHandle], outputs: Sequence[HostHandle], sizes: Sizes) -> Step:
        handles = [outputs[0], *inputs]
        key = self._signature, *[handle.shape for handle in handles]
        routine = sizes.memo.get(key)
        if routine is None:
            bound = Bound(self._machine, inputs, outputs[0], self._inputs, self._output, sizes)
            routine = Routine(plan(self._descriptor.resolve(sizes), bound), handles, self._machine.threads)
            if self._signature and len(set(handles)) == len(handles):
                sizes.memo[key] = routine
        return Calls(self._machine, [(routine, handles)])
