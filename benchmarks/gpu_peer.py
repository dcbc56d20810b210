"""PyTorch with cuDNN as a peer.

It runs a model's simplified graph, so batch norm is folded and hard swish is one operation for it too.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

import ferrule
from ferrule.graph import Sizes, layers
from ferrule.passes import simplify
from ferrule.runtime.feeds import symbol_values

ACTIVATIONS = {
    "relu": lambda x, f: torch.relu(x),
    "clip": lambda x, f: x.clamp(f.alpha, f.beta),
    "sigmoid": lambda x, f: torch.sigmoid(x),
    "tanh": lambda x, f: torch.tanh(x),
    "hard_swish": lambda x, f: functional.hardswish(x),
    "hard_sigmoid": lambda x, f: functional.hardsigmoid(x if abs(6 * f.alpha - 1) < 1e-5 else x * (6 * f.alpha)),
}


def use_tf32(allowed: bool) -> None:
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = allowed


def operation(layer: ferrule.graph.Descriptor) -> Callable[..., torch.Tensor]:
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


class Network:
    """A model with one output, for inputs of fixed shapes, in one memory format."""

    def __init__(self, model: Path, feeds: dict[str, np.ndarray], layout: torch.memory_format) -> None:
        self._graph, self._layout = simplify(ferrule.load(model)), layout
        inputs = {name: tensor.info for name, tensor in self._graph.inputs.items()}
        sizes = Sizes(symbol_values(inputs, tuple(feeds[name].shape for name in inputs)))
        self._steps, self._constants = [], {}
        for layer in self._graph.layers:
            self._steps.append((operation(layer.descriptor.resolve(sizes)), layer.inputs, layer.output))
            for tensor in filter(lambda tensor: tensor.is_constant, layer.inputs):
                value = torch.tensor(np.ascontiguousarray(tensor.value), device="cuda")
                swapped = isinstance(layer.descriptor, layers.TransposeConvolution2d) and tensor.rank == 4
                self._constants[tensor] = self._arranged(value.transpose(0, 1) if swapped else value)

    def _arranged(self, tensor: torch.Tensor) -> torch.Tensor:
        return tensor.contiguous(memory_format=self._layout) if tensor.ndim == 4 else tensor

    def __call__(self, *inputs: torch.Tensor) -> torch.Tensor:
        values = self._constants | dict(zip(self._graph.inputs.values(), map(self._arranged, inputs), strict=True))
        for function, operands, result in self._steps:
            values[result] = function(*(values[operand] for operand in operands))
        [output] = self._graph.outputs.values()
        return values[output].contiguous()


class Replay:
    """A network in strict float32, autotuned and captured as a CUDA graph."""

    def __init__(self, network: Network, feeds: dict[str, np.ndarray]) -> None:
        use_tf32(False)
        self.network, self._arrays = network, [torch.from_numpy(array) for array in feeds.values()]
        self._inputs = [array.cuda() for array in self._arrays]
        for _ in range(3):
            network(*self._inputs)
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph):
            self._output = network(*self._inputs)
        self._pinned_inputs = [array.pin_memory() for array in self._arrays]
        self._pinned_output = self._output.cpu().pin_memory()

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
        for tensor, pinned, array in zip(self._inputs, self._pinned_inputs, self._arrays, strict=True):
            tensor.copy_(pinned.copy_(array), non_blocking=True)
        self._graph.replay()
        return as_new_array(self._pinned_output.copy_(self._output))

    def eager(self) -> np.ndarray:
        """PyTorch as it comes: a launch from Python for each layer, and tf32 in convolutions."""
        use_tf32(True)
        return self.network(*(array.cuda() for array in self._arrays)).cpu().numpy()
