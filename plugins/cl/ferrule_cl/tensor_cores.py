"""Decides whether convolutions may use NVIDIA's tensor cores, which OpenCL reaches only through inline PTX."""

import os
from functools import cache, partial

import numpy as np
import pyopencl as cl

from ferrule import passes, reference
from ferrule.errors import BackendError
from ferrule.graph import Array, GraphBuilder, Layer, Sizes, Tensor, dims, layers
from ferrule_cl.device import Device
from ferrule_cl.memory import DeviceMemory
from ferrule_cl.workloads import convolution, packing, products

_FIRST_CAPABILITY = 8  # Ampere brought tf32 and bf16.
_SUITS_FP16 = 2**-10, 2**10  # Bounds on the largest weight.


def fast_product(device: Device, weights: Tensor) -> products.InnerProduct:
    """For a device with tensor cores: fp16 if the weights are known to suit its range, and else tf32."""
    largest = 0 if weights.value is None else np.abs(weights.value).max(initial=0)
    halved = _SUITS_FP16[0] < largest < _SUITS_FP16[1] and passes_self_test(device, products.FP16_TENSOR_CORES)
    return products.FP16_TENSOR_CORES if halved else products.TF32_TENSOR_CORES


def has_tensor_cores(device: Device) -> bool:
    hardware = device.queue.device
    if os.environ.get("FERRULE_CL_PORTABLE") == "1" or "cl_nv_device_attribute_query" not in hardware.extensions:
        return False
    product = products.TENSOR_CORES
    capable = hardware.compute_capability_major_nv >= _FIRST_CAPABILITY and device.traits.group_size >= product.team
    return capable and passes_self_test(device, product)


@cache
def passes_self_test(device: Device, product: products.InnerProduct) -> bool:
    """Whether a small convolution builds, has its promised accuracy, and carries an infinity through."""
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
    return np.allclose(result, wanted, rtol=0, atol=2e-4 if product.operands == "exact" else 0.05)


def _run(layer: Layer, x: Array, device: Device) -> Array:
    memory = DeviceMemory(device, threads=1)
    inputs = [memory.tensor(x if tensor.value is None else tensor.value) for tensor in layer.inputs]
    output = memory.tensor(np.zeros(dims.fixed(layer.output.shape), np.float32))
    convolution.Convolution(layer, device).bind(inputs, [output], Sizes()).execute()
    return output.numpy()
