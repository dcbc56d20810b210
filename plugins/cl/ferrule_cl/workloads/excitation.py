"""Squeeze-and-excitation blocks in one or two launches, in place of four or five."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ferrule.graph import Descriptor, Layer, Requirements, Tensor, TensorInfo, dims, layers
from ferrule.passes import Rewriter
from ferrule.passes.packing import padded
from ferrule.passes.rewriter import Match, both_ways
from ferrule_cl import arguments
from ferrule_cl.arguments import divisor, ints
from ferrule_cl.device import Device, Traits
from ferrule_cl.plans import Address, Argument, LocalMemory, Operand, Plan, Scratch
from ferrule_cl.workloads.base import KernelWorkload, ceil_divide
from ferrule_cl.workloads.packing import is_pointwise
from ferrule_cl.workloads.reduction import Reducer

_MOST_REPEATED = 40_000  # Floats of one matrix or image that each work-group may read for itself.
_MOST_PARTS = 32
_GROUPS_PER_UNIT = 4
_QUADS_PER_ITEM = 4
_QUAD_BYTES = 16


@dataclass(frozen=True)
class Excitation(Descriptor):
    """x * gating(hiding(mean of x)). The other inputs are those two layers' matrices, each with its bias below it."""

    arity = (3, 3)
    hiding: layers.FusedConvolution2d
    gating: layers.FusedConvolution2d

    def infer(self, inputs: Sequence[TensorInfo], require: Requirements) -> TensorInfo:
        return inputs[0]


def fuse_excitation(traits: Traits, layer: Layer, new: Rewriter) -> Tensor | None:
    if layer.descriptor != layers.Multiplication() or layer.output.dtype != np.float32:
        return None
    for x, gates in both_ways(layer.inputs):
        gating = _small_layer(gates, new)
        hiding = gating and _small_layer(gating.inputs[0], new)
        if gating and hiding and _is_mean_of(x, hiding.inputs[0], new):
            channels, _, _, hidden = dims.fixed(gating.inputs[1].shape)
            fits = 2 * _scratch_bytes(channels, hidden, traits.group_size) <= traits.local_bytes
            if fits and channels == x.shape[3] and channels % 4 == 0:
                fused = Excitation(hiding.descriptor, gating.descriptor)
                return new.add(fused, x, _matrix(hiding, new), _matrix(gating, new))
    return None


def _is_mean_of(x: Tensor, tensor: Tensor, new: Rewriter) -> bool:
    source = new.private_producer(tensor, layers.Reduce)
    return source is not None and source.descriptor == layers.Reduce("mean", (1, 2)) and source.inputs[0] is x


def _small_layer(tensor: Tensor, new: Rewriter) -> Match[layers.FusedConvolution2d] | None:
    source = new.private_producer(tensor, layers.FusedConvolution2d)
    if not source or len(source.inputs) > 3 or source.descriptor.groups > 1:
        return None
    weights = source.inputs[1].info
    small = 0 < dims.fixed([weights.size])[0] <= _MOST_REPEATED
    return source if small and is_pointwise(source.descriptor, weights) else None


def _matrix(source: Match[layers.FusedConvolution2d], new: Rewriter) -> Tensor:
    _, weights, bias = source.inputs
    outputs, _, _, inputs = weights.shape
    rows = new.transpose(new.reshape(weights, (outputs, inputs)), (1, 0))
    return padded(new.add(layers.Concat(0), rows, new.reshape(bias, (1, outputs))), (1, 4), new)


def _scratch_bytes(channels: int, hidden: int, group_size: int) -> int:
    return max(channels // 4, ceil_divide(hidden, 4), group_size) * _QUAD_BYTES


class Excite(KernelWorkload[Excitation]):
    def __init__(self, layer: Layer, device: Device) -> None:
        super().__init__(layer, device)
        hiding, first = arguments.response(self.descriptor.hiding)
        gating, second = arguments.response(self.descriptor.gating)
        self._responses = first, second
        self._kernel = device.kernel("excitation", ACTIVATION=hiding, GATE_ACTIVATION=gating)
        self._reducer = Reducer(device, layer.output.dtype, "sum")

    def launches(self, layer: Excitation, inputs: Sequence[Operand], output: Operand) -> Iterator[Plan]:
        x, hiding, gating = inputs
        batch, height, width, channels = x.shape
        pixels, quads, hidden = height * width, channels // 4, gating.shape[0] - 1
        sums: Address = x
        summing = ints(pixels, quads, pixels * quads)
        if pixels * channels > _MOST_REPEATED:
            parts = min(self._reducer.useful_parts((batch, pixels, channels)), _MOST_PARTS)
            sums = Scratch(parts * batch * quads * _QUAD_BYTES)
            summing = ints(parts, batch * quads, quads)
            yield self._reducer.launch(x, sums, (batch, pixels, channels), parts)
        group_size = self._kernel.group_size
        enough = ceil_divide(self.device.traits.compute_units * _GROUPS_PER_UNIT, batch)
        groups = min(enough, ceil_divide(pixels * quads, group_size * _QUADS_PER_ITEM))
        scratch = LocalMemory(_scratch_bytes(channels, hidden, group_size))
        sizes = ints(pixels, hidden) + divisor(quads) + summing
        tensors: list[Argument] = [x, sums, hiding, gating, output]
        yield self._kernel.over_groups(
            (groups, batch), group_size, [*tensors, scratch, scratch, sizes, *self._responses]
        )
