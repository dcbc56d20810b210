"""PyTorch with cuDNN as a peer.

It runs a model's simplified graph, so batch norm is folded for it too, and hard swish, GELU, layer normalisation and
attention are one operation each.
"""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

import ferrule
from ferrule import passes
from ferrule.graph import Sizes, layers
from ferrule.runtime.feeds import symbol_values

ACTIVATIONS = {
    "relu": lambda x, f: torch.relu(x),
    "clip": lambda x, f: x.clamp(f.alpha, f.beta),
    "sigmoid": lambda x, f: torch.sigmoid(x),
    "gelu": lambda x, f: functional.gelu(x),
    "tanh": lambda x, f: torch.tanh(x),
    "hard_swish": lambda x, f: functional.hardswish(x),
    "hard_sigmoid": lambda x, f: functional.hardsigmoid(x if abs(6 * f.alpha - 1) < 1e-5 else x * (6 * f.alpha)),
}


def use_tf32(allowed: bool) -> None:
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = allowed


def activated(layer: ferrule.graph.Descriptor, dtype: torch.dtype) -> Callable[..., torch.Tensor]:
    function, activation = operation(layer, dtype), getattr(layer, "activation", None)
    return (lambda *inputs: ACTIVATIONS[activation.function](function(*inputs), activation)) if activation else function


def operation(layer: ferrule.graph.Descriptor, dtype: torch.dtype) -> Callable[..., torch.Tensor]:
    """The PyTorch function for a layer whose sizes are resolved. Pads are the same on both sides in these models."""
    pads = [before for before, _ in layer.pads] if isinstance(layer, layers.Windowed) else None
    match layer:
        case layers.Convolution2d():
            return lambda x, w, b=None: functional.conv2d(x, w, b, layer.strides, pads, layer.dilations, layer.groups)
        case layers.TransposeConvolution2d(groups=1):
            return lambda x, w, b=None: functional.conv_transpose2d(x, w, b, layer.strides, pads)
        case layers.FullyConnected():
            return functional.linear
        case layers.Pooling2d("max", kernel):
            return lambda x: functional.max_pool2d(x, kernel, layer.strides, pads)
        case layers.Pooling2d("average", None):
            return lambda x: functional.adaptive_avg_pool2d(x, 1)
        case layers.Pooling2d("average", kernel):
            return lambda x: functional.avg_pool2d(x, kernel, layer.strides, pads, False, layer.count_padding)
        case layers.Activation(function):
            return lambda x: ACTIVATIONS[function](x, layer)
        case layers.Addition():
            return torch.add
        case layers.Multiplication():
            return torch.mul
        case layers.Subtraction():
            return torch.sub
        case layers.Cast():
            return lambda x: x.to(dtype)
        case layers.Gather(0):
            return lambda x, indices: functional.embedding(indices, x)
        case layers.LayerNormalisation(epsilon, True):
            return lambda x, *parameters: functional.layer_norm(x, x.shape[-1:], *parameters, eps=epsilon)
        case layers.Attention(scale):
            return lambda q, k, v, *mask: functional.scaled_dot_product_attention(q, k.mT, v, *mask, scale=scale)
        case layers.Transpose(order):
            return lambda x: x.permute(order)
        case layers.Slice(starts, shape, steps) if set(steps) == {1}:
            return lambda x: x[tuple(slice(start, start + size) for start, size in zip(starts, shape, strict=True))]
        case layers.Reshape(shape):
            return lambda x: x.reshape(shape)
        case layers.Concat(axis):
            return lambda *parts: torch.cat(parts, axis)
        case layers.Resize(shape, "nearest"):
            return lambda x: functional.interpolate(x, shape[2:])
        case layers.DepthToSpace(size, mode):
            return lambda x: depth_to_space(x, size, mode)
    raise SystemExit(f"The PyTorch peer has no function for {layer}")


def depth_to_space(x: torch.Tensor, size: int, mode: str) -> torch.Tensor:
    batch, channels, height, width = x.shape
    if mode == "CRD" or channels == size * size:
        return functional.pixel_shuffle(x, size)
    blocks = x.reshape(batch, size, size, -1, height, width).permute(0, 3, 4, 1, 5, 2)
    return blocks.reshape(batch, -1, height * size, width * size)


def as_new_array(tensor: torch.Tensor) -> np.ndarray:
    """numpy allocates it, as for Ferrule: large arrays from PyTorch's allocator spend far longer on page faults."""
    return torch.from_numpy(np.empty(tuple(tensor.shape), np.float32)).copy_(tensor).numpy()


def simplified(model: Path) -> ferrule.Graph:
    graph = passes.simplify(ferrule.load(model))
    if any(isinstance(layer.descriptor, layers.BatchMatMul) for layer in graph.layers):
        return passes.fuse_attention(passes.fuse_normalisation(passes.fuse_epilogues(graph)))
    return graph


class Network:
    """A model with one output, for inputs of fixed shapes, in one memory format. It takes and gives float32."""

    def __init__(
        self, graph: ferrule.Graph, feeds: dict[str, np.ndarray], layout: torch.memory_format, dtype: torch.dtype
    ) -> None:
        self._graph, self._layout, self._dtype = graph, layout, dtype
        inputs = {name: tensor.info for name, tensor in self._graph.inputs.items()}
        self.inputs = list(inputs)
        sizes = Sizes(symbol_values(inputs, tuple(feeds[name].shape for name in inputs)))
        self._steps, self._constants = [], {}
        for layer in self._graph.layers:
            self._steps.append((activated(layer.descriptor.resolve(sizes), dtype), layer.inputs, layer.output))
            for tensor in filter(lambda tensor: tensor.is_constant, layer.inputs):
                value = torch.tensor(np.ascontiguousarray(tensor.value), device="cuda")
                value = value.clamp(min=torch.finfo(dtype).min) if value.is_floating_point() else value
                swapped = isinstance(layer.descriptor, layers.TransposeConvolution2d) and tensor.rank == 4
                self._constants[tensor] = self._arranged(value.transpose(0, 1) if swapped else value)

    def _arranged(self, tensor: torch.Tensor) -> torch.Tensor:
        tensor = tensor.to(self._dtype) if tensor.is_floating_point() else tensor
        return tensor.contiguous(memory_format=self._layout) if tensor.ndim == 4 else tensor

    def __call__(self, *inputs: torch.Tensor) -> torch.Tensor:
        values = self._constants | dict(zip(self._graph.inputs.values(), map(self._arranged, inputs), strict=True))
        for function, operands, result in self._steps:
            values[result] = function(*(values[operand] for operand in operands))
        [output] = self._graph.outputs.values()
        return values[output].contiguous().float()


class Replay:
    """A network without tf32, autotuned and captured as a CUDA graph."""

    def __init__(self, network: Network, feeds: dict[str, np.ndarray]) -> None:
        use_tf32(False)
        self.network, self._arrays = network, [torch.from_numpy(feeds[name]) for name in network.inputs]
        self._inputs = [array.cuda() for array in self._arrays]
        for _ in range(3):
            network(*self._inputs)
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph):
            self._output = network(*self._inputs)

    @cached_property
    def _pinned(self) -> list[torch.Tensor]:
        return [tensor.cpu().pin_memory() for tensor in (*self._inputs, self._output)]

    def on_device(self) -> None:
        self._graph.replay()
        torch.cuda.synchronize()

    def from_host(self) -> np.ndarray:
        for tensor, array in zip(self._inputs, self._arrays, strict=True):
            tensor.copy_(array)
        self._graph.replay()
        return as_new_array(self._output)

    def through_pinned_memory(self) -> np.ndarray:
        """From and to the same ordinary arrays, staged by PyTorch's threaded copy."""
        for tensor, pinned, array in zip(self._inputs, self._pinned[:-1], self._arrays, strict=True):
            tensor.copy_(pinned.copy_(array), non_blocking=True)
        self._graph.replay()
        return as_new_array(self._pinned[-1].copy_(self._output))

    def eager(self) -> np.ndarray:
        """PyTorch as it comes: a launch from Python for each layer, and tf32 in convolutions."""
        use_tf32(True)
        return self.network(*(array.cuda() for array in self._arrays)).cpu().numpy()
