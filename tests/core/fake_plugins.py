"""Backends for tests. Each class is a plugin, and `installed` in conftest.py gives it an entry point."""

import numpy as np

from ferrule import layers
from ferrule.plugin import (
    ArrayWorkload,
    BackendInfo,
    FunctionStep,
    HostMemory,
    Support,
    TensorHandle,
    TensorHandleFactory,
    Workload,
    hookimpl,
)

events = []  # What the plugins were asked to do.


class Adder:
    """Adds, in host memory of its own."""

    def __init__(self, name, **description):
        self.info = BackendInfo(name, **description)

    @hookimpl
    def ferrule_describe_backend(self):
        return self.info

    @hookimpl
    def ferrule_layer_support(self, layer):
        return Support.yes() if layer.descriptor == layers.Addition() else Support.no(f"{self.info.name} only adds")

    @hookimpl
    def ferrule_create_workload(self, layer):
        return ArrayWorkload(np.add)


class DeviceHandle(TensorHandle):
    """Has no `array`, so the core can reach its elements only through the factory."""

    def __init__(self, elements):
        super().__init__(elements.shape, elements.dtype)
        self.elements = elements


class DeviceMemory(TensorHandleFactory):
    kind = "device"
    alignment = 256

    def allocate(self, nbytes):
        events.append(("allocate", nbytes))
        return np.full(nbytes, 0xFF, np.uint8)

    def view(self, block, offset, shape, dtype):
        assert offset % self.alignment == 0
        return DeviceHandle(np.ndarray(shape, dtype, block, offset))

    def write(self, handle, array):
        events.append(("write", handle.shape))
        handle.elements[...] = array

    def read(self, handle, array):
        events.append(("read", handle.shape))
        array[...] = handle.elements


class DeviceWorkload(Workload):
    def __init__(self, function):
        self._function = function

    def bind(self, inputs, outputs, sizes):
        events.append(("bind", outputs[0].shape))
        assert not any(np.shares_memory(handle.elements, outputs[0].elements) for handle in inputs)
        return FunctionStep(lambda: self._function(*(handle.elements for handle in inputs), out=outputs[0].elements))


class Device(Adder):
    """Runs one kind of arithmetic in a memory that is not the host's, and links its steps."""

    def __init__(self, name, descriptor, function):
        super().__init__(name)
        self._descriptor, self._function = descriptor, function

    @hookimpl
    def ferrule_layer_support(self, layer):
        return Support.yes() if layer.descriptor == self._descriptor else Support.no(f"not {self._descriptor.kind}")

    @hookimpl
    def ferrule_create_workload(self, layer):
        return DeviceWorkload(self._function)

    @hookimpl
    def ferrule_tensor_handles(self):
        return DeviceMemory()

    @hookimpl
    def ferrule_link_steps(self, steps):
        events.append(("link", len(steps)))

        def execute():
            for step in steps:
                step.execute()

        return FunctionStep(execute)


class Faulty(Adder):
    """Raises its own exception in the phase that `phase` names."""

    phase = None

    def _enter(self, phase):
        if phase == self.phase:
            raise RuntimeError("out of order")

    @hookimpl
    def ferrule_create_context(self):
        self._enter("start")

    @hookimpl
    def ferrule_layer_support(self, layer):
        self._enter("support")
        return super().ferrule_layer_support(layer)

    @hookimpl
    def ferrule_rewrite_subgraph(self):
        self._enter("rewrite")

    @hookimpl
    def ferrule_create_workload(self):
        self._enter("prepare")
        return ArrayWorkload(lambda a, b: self._enter("run") or a + b)

    @hookimpl
    def ferrule_tensor_handles(self):
        memory = HostMemory()
        memory.allocate = lambda nbytes: self._enter("allocate") or HostMemory().allocate(nbytes)
        return memory


class Incomplete:
    @hookimpl
    def ferrule_describe_backend(self):
        return BackendInfo("incomplete")


class Misspelt(Adder):
    @hookimpl
    def ferrule_link_step(self):
        pass


adder = Adder("adder")
eager = Adder("eager", priority=1000)
heavy = Adder("heavy", priority=2000, minimum_work=10_000)
absent = Adder("absent", priority=3000, available=False, detail="plug the card in")
future = Adder("future", priority=3000, api_version=99)
renamed = Adder("other")
incomplete = Incomplete()
misspelt = Misspelt("misspelt")
faulty = Faulty("faulty")
sums = Device("sums", layers.Addition(), np.add)
products = Device("products", layers.Multiplication(), np.multiply)
