"""Gathers layers into chains, which run band by band so that the large tensors between them stay in the cache."""

import dataclasses
import math
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from ferrule.graph import Graph, Layer, Sizes, Tensor, dims, layers
from ferrule_neon._native import lib
from ferrule_neon.floats.affine import Affine
from ferrule_neon.floats.chain import Chain, Stage
from ferrule_neon.floats.convolution import FloatConvolution
from ferrule_neon.floats.typical import typical_sizes
from ferrule_neon.machine import Machine
from ferrule_neon.sizing import FLOAT_BYTES

_FEWEST_ROWS = 24  # Of a tensor that is worth keeping only a part of.
_MOST_REPEATED = 0.08  # The share of a chain's work that threads may repeat at the edges of their strips.


@dataclass(eq=False)
class _Group:
    """A chain in the making. It grows backwards from its last layer."""

    members: list[Layer] = field(default_factory=list)
    halos: dict[Tensor, float] = field(
        default_factory=dict
    )  # Shares of a tensor's rows that a strip reads beyond its own.
    passed: set[Tensor] = field(default_factory=set)
    weight_bytes: int = 0
    work: float = 0
    repeated: float = 0


def form_chains(graph: Graph, machine: Machine) -> Graph:
    staged = {layer for layer in graph.layers if _can_be_stage(layer)}
    sizes = typical_sizes(*(layer.output.shape for layer in staged))
    readers: dict[Tensor, set[_Group | None]] = defaultdict(set, {tensor: {None} for tensor in graph.outputs.values()})
    groups: dict[Layer, _Group] = {}
    for layer in reversed(graph.layers):
        if layer in staged:
            [group, *others] = readers[layer.output] or [None]
            if others or not group or not _may_join(layer, group, sizes, machine):
                group = _Group()
            groups[layer] = _joined(layer, group, sizes)
        for position, tensor in enumerate(layer.inputs):
            readers[tensor].add(groups[layer] if layer in staged and _reads_rows(layer, position) else None)
    kept = [layer for layer in graph.layers if layer not in groups or groups[layer].members[0] is layer]
    chained = [_chain(groups[layer].members[::-1]) if layer in groups else layer for layer in kept]
    return dataclasses.replace(graph, layers=tuple(chained))


def _can_be_stage(layer: Layer) -> bool:
    """Whether each of its output's rows, on axis 1, needs only some neighbouring rows of its inputs."""
    output = layer.output
    if output.rank != 4 or any(tensor.dtype != np.float32 for tensor in (output, *layer.inputs)):
        return False
    match layer.descriptor:
        case FloatConvolution() as packed:
            return packed.depthwise or packed.convolution.groups == 1
        case layers.Pooling2d(kernel=kernel, layout="NHWC"):
            return kernel is not None
        case layers.Resize() as resize:
            return set(resize.changed_axes(layer.inputs[0].shape)) == {1, 2}
        case layers.Concat(axis):
            return axis > 1 and len(set(layer.inputs)) < lib.MOST_LINKS
        case layers.Pad(pads):
            return pads[:2] == ((0, 0), (0, 0))
        case layers.Activation() | layers.Arithmetic() | Affine():
            return all(tensor.rank == 4 or (tensor.is_constant and tensor.rank < 2) for tensor in layer.inputs)
    return False


def _reads_rows(layer: Layer, position: int) -> bool:
    """Whether an input could come band by band. Not for a resize, nor where a batch shares one image."""
    descriptor, tensor = layer.descriptor, layer.inputs[position]
    if isinstance(descriptor, FloatConvolution):
        return position == 0 or (position == 3 and len(layer.inputs) - descriptor.has_extra_input == 4)
    if isinstance(descriptor, layers.Pooling2d):
        return True
    return not isinstance(descriptor, layers.Resize) and tensor.rank == 4 and tensor.shape[0] == layer.output.shape[0]


def _weight_bytes(layer: Layer) -> int:
    """Of those that a run reads: a convolution's transformed ones, if it has both."""
    return max((tensor.value.nbytes for tensor in layer.inputs if tensor.value is not None), default=0)


def _work(layer: Layer, sizes: Sizes) -> int:
    return sizes.of(layer.descriptor.work([tensor.info for tensor in layer.inputs], layer.output.info))


def _worth_banding(tensor: Tensor, sizes: Sizes, machine: Machine) -> bool:
    """An image whose size is a guess needs a margin."""
    image, least = sizes.shape(tensor.shape[1:]), machine.l2_bytes * (4 if dims.symbols_in(tensor.shape[1:]) else 1)
    return math.prod(image) * FLOAT_BYTES > least and image[0] >= _FEWEST_ROWS


def _may_join(layer: Layer, group: _Group, sizes: Sizes, machine: Machine) -> bool:
    images, work = sizes.of(layer.output.shape[0]), _work(layer, sizes)
    passed = group.passed - {layer.output} | {tensor for tensor in layer.inputs if not tensor.is_constant}
    repeated = (group.repeated + work * group.halos[layer.output]) * (machine.threads - 1) / max(images, 1)
    fits = len(group.members) < lib.MOST_STAGES and len(passed) < lib.MOST_LINKS
    light = group.weight_bytes + _weight_bytes(layer) <= machine.l2_bytes // 2
    return (
        _worth_banding(layer.output, sizes, machine)
        and fits
        and light
        and repeated <= _MOST_REPEATED * (group.work + work)
    )


def _joined(layer: Layer, group: _Group, sizes: Sizes) -> _Group:
    work, halo = _work(layer, sizes), group.halos.get(layer.output, 0)
    group.members.append(layer)
    group.passed = group.passed - {layer.output} | {tensor for tensor in layer.inputs if not tensor.is_constant}
    group.weight_bytes += _weight_bytes(layer)
    group.work += work
    group.repeated += work * halo
    for position, tensor in enumerate(layer.inputs):
        if _reads_rows(layer, position):
            extra = _overlap(layer) / max(sizes.of(tensor.shape[1]), 1) if position == 0 else 0
            group.halos[tensor] = max(group.halos.get(tensor, 0), halo + extra)
    return group


def _overlap(layer: Layer) -> int:
    """The input rows that two neighbouring strips both need, allowing for whole bands."""
    match layer.descriptor:
        case FloatConvolution(convolution=window, weights=weights):
            kernel = weights.shape[1]
        case layers.Pooling2d(kernel=(kernel, _)) as window:
            pass
        case _:
            return 0
    assert isinstance(kernel, int)
    shared = (kernel - 1) * window.dilations[0] + 1 - window.strides[0]
    return shared + 2 if shared > 0 else 0


def _chain(members: list[Layer]) -> Layer:
    if len(members) == 1:
        return members[0]
    made = [layer.output for layer in members]
    inputs = list(dict.fromkeys(tensor for layer in members for tensor in layer.inputs if tensor not in made))
    numbers = {tensor: number for number, tensor in enumerate([*inputs, *made])}
    stages = tuple(Stage(m.descriptor, tuple(numbers[tensor] for tensor in m.inputs), m.output.info) for m in members)
    chain = Chain(made[-1].info, stages, tuple(tensor.is_constant for tensor in inputs))
    return Layer(f"{members[0].name} to {members[-1].name}", chain, tuple(inputs), (made[-1],))
