"""Decides whether convolutions may use NVIDIA's tensor cores, which OpenCL reaches only through inline PTX."""

import os
from functools import cache, partial

import numpy as np
import pyopencl as cl

from ferrule import passes, reference
from ferrule.errors import BackendError
from ferrule.graph import GraphBuilder, Layer, Sizes, dims, layers
from ferrule_cl.device import Device
from ferrule_cl.memory import DeviceMemory
from ferrule_cl.workloads import convolution, packing, products

_FIRST_CAPABILITY = 8  # Ampere brought tf32 and bf16.


def has_tensor_cores(device: Device) -> bool:
    hardware = device.queue.device
    if os.environ.get("FERRULE_CL_PORTABLE") == "1" or "cl_nv_device_attribute_query" not in hardware.extensions:
        return False
    return hardware.compute_capability_major_nv >= _FIRST_CAPABILITY and passes_self_test(device, products.TENSOR_CORES)


@cache
def passes_self_test(device: Device, product: products.InnerProduct) -> bool:
    """Whether a small convolution builds, has float32 accuracy, and carries an infinity through."""
    random = np.random.default_rng(0)
    arrays = [random.standard_normal(shape, np.float32) for shape in ((1, 6, 7, 200), (16, 1, 1, 200), (16,))]
    arrays[0][0, 0, 0, 0] = np.inf
    builder = GraphBuilder()
    inputs = builder.input("x", arrays[0].shape), *map(builder.constant, arrays[1:])
    descriptor = layers.FusedConvolution2d(layout="NHWC")
    output = builder.add(descriptor, *inputs)
    [layer] = passes.rewrite(builder.build({"y": output}), partial(packing.pack_weights, product)).layers
    try:
        result = _run(layer, arrays[0], device)
    except (cl.Error, BackendError):
        return False
    wanted = reference.evaluate(descriptor, output.info, arrays, [tensor.info for tensor in inputs])
    return np.allclose(result, wanted, rtol=0, atol=2e-4)


def _run(layer: Layer, x: np.ndarray, device: Device) -> np.ndarray:
    memory, result = DeviceMemory(device, threads=1), np.zeros(dims.fixed(layer.output.shape), np.float32)
    arrays = [x, *(np.ascontiguousarray(tensor.value) for tensor in layer.inputs[1:]), result]
    handles = [memory.view(memory.allocate(array.nbytes), 0, array.shape, array.dtype) for array in arrays]
    for handle, array in zip(handles, arrays, strict=True):
        memory.write(handle, array)
    convolution.Convolution(layer, device).bind(handles[:-1], handles[-1:], Sizes()).execute()
    memory.read(handles[-1], result)
    return result
