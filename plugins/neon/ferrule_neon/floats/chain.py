"""A chain of layers that run band by band, and its call. chain.c explains how."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ferrule.graph import Descriptor, Dim, TensorInfo, layers
from ferrule.plugin import HostHandle
from ferrule_neon._native import ffi, lib
from ferrule_neon.floats.convolution import FloatConvolution
from ferrule_neon.packed import Packed
from ferrule_neon.planning import Bound, plan, planner
from ferrule_neon.sizing import FLOAT_BYTES, divide_up, round_up
from ferrule_neon.steps import Call

_BANDS_IN_L2 = 12
_SPARE_ROWS = 10  # In a buffer, if it keeps some rows from band to band. They make it rarer that those are moved.
_MOST_BAND_ROWS = 8
_STRIPS_PER_THREAD = 4  # At most. Several let a fast core take over from a slow one.
_FEWEST_STRIP_ROWS = 80  # Unless the threads need more strips.


class Stage(NamedTuple):
    """A layer in a chain. Its inputs are numbered: first the chain's, then the outputs of its stages."""

    descriptor: Descriptor
    inputs: tuple[int, ...]
    output: TensorInfo


@dataclass(frozen=True)
class Chain(Packed):
    stages: tuple[Stage, ...]
    constant: tuple[bool, ...]  # For each input.

    def work(self, inputs: Sequence[TensorInfo], output: TensorInfo) -> Dim:
        infos = [*inputs, *(stage.output for stage in self.stages)]
        return sum(stage.descriptor.work([infos[n] for n in stage.inputs], stage.output) for stage in self.stages)


class _Rows(NamedTuple):
    """Band b uses `reach` rows of a tensor, from row `first` + b * `step` on."""

    step: int
    first: int = 0
    reach: int = 1


class _Planned(NamedTuple):
    """A stage's calls, and the rows that a band uses of each of `tensors`, the output first."""

    calls: list[Call]
    tensors: list[HostHandle]
    rows: list[_Rows]
    one_band: bool = False


@planner
def chain(layer: Chain, bound: Bound) -> list[Call]:
    """Handles without memory stand for the tensors between the stages."""
    between = [HostHandle(bound.sizes.shape(stage.output.shape), stage.output.dtype) for stage in layer.stages[:-1]]
    handles, infos = [*bound.inputs, *between, bound.output], [*bound.input_infos, *(s.output for s in layer.stages)]
    passed = [bound.output, *(h for h, constant in zip(bound.inputs, layer.constant, strict=True) if not constant)]
    places = {handle: (lib.PASSED, index, ffi.NULL) for index, handle in enumerate(passed)}
    places |= {handle: (lib.BUFFERED, index, ffi.NULL) for index, handle in enumerate(between)}
    places |= {handle: (lib.FIXED, 0, ffi.from_buffer(handle.array)) for handle in bound.inputs if handle not in places}
    planned = []
    for stage, output in zip(layer.stages, handles[len(bound.inputs) :], strict=True):
        inputs, input_infos = [handles[n] for n in stage.inputs], [infos[n] for n in stage.inputs]
        own = Bound(bound.machine, inputs, output, input_infos, stage.output, bound.sizes)
        buffered = inputs[0] in between, output in between
        planned.append(_plan_stage(stage.descriptor.resolve(bound.sizes), own, buffered))
    return [_call(planned, places, passed, bound)]


def _plan_stage(descriptor: Descriptor, bound: Bound, buffered: tuple[bool, bool]) -> _Planned:
    if not bound.output.size:
        return _Planned([], [bound.output], [_Rows(1)])
    match descriptor:
        case FloatConvolution():
            return _plan_convolution(descriptor, bound, buffered)
        case layers.Pooling2d(kernel=(kernel, _)):
            [call] = plan(descriptor, bound)
            band, stride = call.parameters.y.block, descriptor.strides[0]
            reach = (band - 1) * stride + (kernel - 1) * descriptor.dilations[0] + 1
            return _Planned([call], bound.tensors, [_Rows(band), _Rows(band * stride, -call.parameters.y.pad, reach)])
        case layers.Resize():
            return _Planned(plan(descriptor, bound), bound.tensors, [_Rows(1), _Rows(0)])
    return _plan_one_row(descriptor, bound)


def _plan_convolution(layer: FloatConvolution, bound: Bound, buffered: tuple[bool, bool]) -> _Planned:
    geometry = layer.geometry(bound.inputs[0].shape, bound.sizes, flattens=False)
    y, x = geometry.y, geometry.x
    row_bytes = max(x.output * geometry.filters, x.input * geometry.channels * y.stride) * FLOAT_BYTES
    wanted = min(max(bound.machine.l2_bytes // _BANDS_IN_L2 // row_bytes, min(y.kernel, 2)), _MOST_BAND_ROWS)
    chosen = layer.plan(geometry._replace(band=wanted, buffered=buffered), bound.machine)
    band, tensors = chosen.band, layer.in_kernel_order(bound.tensors)
    call = Call(chosen.kernel, chosen.parameters, tensors, chosen.units, chosen.work, chosen.scratch_bytes)
    rows = [_Rows(band * layer.row_phases), _Rows(band * y.stride, -y.pad, y.reach(band))]
    return _Planned([call], bound.tensors, rows + [_Rows(band, 0, band)] * (len(bound.inputs) - 1))


def _plan_one_row(descriptor: Descriptor, bound: Bound) -> _Planned:
    """For layers that treat all rows alike."""
    handles = bound.tensors
    rows = [HostHandle((1, 1, *h.shape[2:]) if len(h.shape) == 4 else h.shape, h.dtype) for h in handles]
    calls = plan(descriptor, Bound(bound.machine, rows[1:], rows[0], bound.input_infos, bound.output_info, bound.sizes))
    whole = dict(zip(rows, handles, strict=True))
    for call in calls:
        call.tensors = [handle and whole[handle] for handle in call.tensors]
        call.work *= bound.output.shape[0] * bound.output.shape[1]
    steps = [_Rows(int(len(handle.shape) == 4 and handle.shape[1] > 1)) for handle in handles[1:]]
    return _Planned(calls, handles, [_Rows(1), *steps], one_band=True)


def _stage_fields(stage: _Planned, places: dict[HostHandle, tuple[Any, ...]]) -> tuple[Any, ...]:
    """Those of `struct stage`, up to its buffer."""
    links = []
    for handle, rows in zip(stage.tensors, stage.rows, strict=True):
        images, height, width, channels = handle.shape if len(handle.shape) == 4 else (0, 0, 0, 0)
        row_bytes = width * channels * FLOAT_BYTES
        links.append((*places[handle], *rows, row_bytes, height * row_bytes if images > 1 else 0))
    images, height = stage.tensors[0].shape[:2]
    bands, parts = divide_up(height, stage.rows[0].step), []
    for call in stage.calls:
        positions = [stage.tensors.index(handle) if handle else -1 for handle in call.tensors]
        units = call.units if stage.one_band else call.units // (images * bands)
        parts.append((call.kernel, call.parameters, units, positions + [-1] * (lib.MOST_LINKS - len(positions))))
    return (
        ffi.new("struct link[]", [*links, (lib.END,)]),
        ffi.new("struct part[]", parts),
        len(parts),
        bands,
        stage.one_band,
    )


def _call(
    planned: list[_Planned], places: dict[HostHandle, tuple[Any, ...]], passed: list[HostHandle], bound: Bound
) -> Call:
    machine, (images, height, _, _) = bound.machine, bound.output.shape
    fields, calls = (
        [_stage_fields(stage, places) for stage in planned],
        [call for stage in planned for call in stage.calls],
    )
    stages, threads = ffi.new("struct stage[]", fields), divide_up(machine.threads, images)
    each = 1 if threads == 1 else min(max(height // (threads * _FEWEST_STRIP_ROWS), 1), _STRIPS_PER_THREAD)
    strips = min(threads * each, stages[len(planned) - 1].bands)
    struct, most_rows = ffi.new("struct chain *", (stages, len(planned), strips)), ffi.new("long[]", len(planned))
    machine.kernels.floats.measure_chain(struct, most_rows)
    scratch_bytes = round_up(max(call.scratch_bytes for call in calls), 128)
    for stage, rows, (links, *_) in zip(stages, most_rows, fields[:-1], strict=False):
        stage.buffer_offset, stage.buffer_rows = scratch_bytes, rows + _SPARE_ROWS * (rows > links[0].step)
        scratch_bytes += round_up(stage.buffer_rows * links[0].row_bytes, 128)
    work = sum(call.work for call in calls)
    return Call(
        machine.kernels.floats.chain,
        struct,
        passed,
        images * strips,
        work,
        scratch_bytes,
        tables=[stages, fields, calls],
    )
