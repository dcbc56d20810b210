"""Float convolutions with packed weights, and their calls."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ferrule.graph import Dim, Shape, Sizes, TensorInfo, dims, layers
from ferrule_neon import parameters
from ferrule_neon._native import ffi
from ferrule_neon.floats.geometry import Axis, Blocks, Geometry, Plan
from ferrule_neon.floats.winograd import Method, winograd_plan
from ferrule_neon.machine import Machine
from ferrule_neon.packed import Packed
from ferrule_neon.planning import Bound, planner
from ferrule_neon.steps import Call


@dataclass(frozen=True, kw_only=True)
class FloatConvolution(Packed):
    """An NHWC convolution. Inputs: data, weights, bias, any residual, then any transformed weights or gate."""

    plans_alike = True
    convolution: layers.FusedConvolution2d
    convolved: Shape  # The result's shape, before any `row_phases` are interleaved.
    weights: TensorInfo  # As they were before packing.
    panel_width: int
    fold: int = 1
    row_phases: int = 1
    depthwise: bool = False
    gated: bool = False  # Its input is first multiplied by a factor for each channel of each image.
    method: Method | None = None  # The Winograd method that the weights were packed for.

    @property
    def kind(self) -> str:
        return "Convolution2d"

    @property
    def has_extra_input(self) -> bool:
        return self.gated or self.method in ("winograd", "winograd_rows")

    def work(self, inputs: Sequence[TensorInfo], output: TensorInfo) -> Dim:
        return self.convolution.work([inputs[0], self.weights], output)

    def geometry(self, input_shape: Sequence[int], sizes: Sizes, flattens: bool = True) -> Geometry:
        """If it `flattens`, all the pixels of a pointwise convolution make one long row."""
        layer, kernel = self.convolution, self._kernel
        images, height, width, channels = input_shape
        _, rows, columns, filters = sizes.shape(self.convolved)
        if flattens and self.pointwise:
            joined = 1 if self.gated else images
            images, height, rows, width, columns = (
                images // joined,
                1,
                1,
                joined * rows * columns,
                joined * rows * columns,
            )
        y = Axis(height, rows, kernel[0], layer.strides[0], layer.dilations[0], sizes.of(layer.pads[0][0]))
        x = Axis(width, columns, kernel[1], layer.strides[1], layer.dilations[1], sizes.of(layer.pads[1][0]))
        panels = self.panel_width, self.fold, self.row_phases
        return Geometry(y, x, images, channels, filters, layer.groups, *panels, self._epilogue, self.gated)

    def plan(self, geometry: Geometry, machine: Machine) -> Plan:
        return machine.remembered(_depthwise_plan if self.depthwise else _dense_plan, geometry, self.method)

    def in_kernel_order(self, tensors: list[Any]) -> list[Any]:
        """The output and the inputs, with None in place of a residual that is absent before an extra input."""
        return [*tensors[:4], None, tensors[4]] if self.has_extra_input and len(tensors) == 5 else tensors

    @cached_property
    def _kernel(self) -> tuple[int, ...]:
        return dims.fixed(self.weights.shape[1:3])

    @cached_property
    def pointwise(self) -> bool:
        layer = self.convolution
        return self._kernel == layer.strides == (1, 1) and layer.pads == ((0, 0), (0, 0)) and self.row_phases == 1

    @cached_property
    def _epilogue(self) -> tuple[Any, ...]:
        fields = parameters.epilogue(self.convolution.activation, self.convolution.scale, self.convolution.shift)
        return tuple(fields.get(name, 0) for name in ("function", "alpha", "beta", "scale", "shift"))


@planner
def convolution(layer: FloatConvolution, bound: Bound) -> list[Call]:
    plan = layer.plan(layer.geometry(bound.inputs[0].shape, bound.sizes), bound.machine)
    tensors = layer.in_kernel_order(bound.tensors)
    return [Call(plan.kernel, plan.parameters, tensors, plan.units, plan.work, plan.scratch_bytes)]


def _dense_plan(geometry: Geometry, method: Method | None, machine: Machine) -> Plan:
    if plan := winograd_plan(geometry, method, machine):
        return plan
    blocks, taps = geometry.direct_blocks(machine), geometry.direct_taps
    clips = taps < geometry.pixels * geometry.taps
    if clips and not geometry.band:  # The parts of an image take turns with one panel, which so stays in the cache.
        blocks = Blocks(geometry.y.output, geometry.x.output, geometry.panel_width)
    struct = ffi.new("struct convolution *", geometry.fields(blocks, machine, clips=clips))
    work = geometry.filters * (taps * geometry.depth + 8 * geometry.pixels) // machine.lanes
    scratch_bytes = geometry.run_bytes if clips else geometry.patch_bytes(blocks.rows, blocks.columns)
    units = geometry.units(blocks, geometry.groups)
    return Plan(machine.kernels.floats.convolution, struct, units, work, scratch_bytes, blocks.rows)


def _depthwise_plan(geometry: Geometry, method: None, machine: Machine) -> Plan:
    blocks, channels = geometry.depthwise_blocks(machine)
    struct = ffi.new("struct convolution *", geometry.fields(blocks, machine, channels))
    work = geometry.pixels * geometry.filters * (geometry.taps + 8) // machine.lanes
    return Plan(machine.kernels.floats.depthwise, struct, geometry.units(blocks, 1), work, 0, blocks.rows)
