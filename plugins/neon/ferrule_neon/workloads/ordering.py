"""Layers that find the greatest or least elements."""

from ferrule import BackendError
from ferrule.graph import layers
from ferrule_neon.general import RUN_SCRATCH_BYTES, PartialSort, general_call, lines
from ferrule_neon.planning import Bound, planner
from ferrule_neon.sizing import FLOAT_BYTES, round_up
from ferrule_neon.steps import Call

_SORT_BYTES = 24  # For each element of a line: two keys and two places.
_LONGEST_LINE = 2**31 - 1
_BOX_VALUES = 5


def _checked(length: int) -> int:
    if length > _LONGEST_LINE:
        raise BackendError(f"it orders {length} elements, and the kernels take {_LONGEST_LINE}")
    return length


@planner
def arg_reduce(layer: layers.ArgReduce, bound: Bound) -> list[Call]:
    along, units = lines(layer.axis, layer.axis, bound)
    _checked(along["length"])
    fields = {"lines": along, "descending": layer.reduction == "max", "nan_first": True, "last_of_equals": layer.last}
    return [general_call("arg_reduce", "ordering", fields, units, 12 * bound.inputs[0].size, bound)]


@planner
def arg_sort(layer: layers.ArgSort, bound: Bound) -> list[Call]:
    along, count = lines(layer.axis, layer.axis, bound)[0], bound.output.shape[layer.axis]
    fields = {"lines": along, "descending": layer.descending, "nan_first": layer.descending, "count": count}
    work = 12 * bound.inputs[0].size + 20 * bound.machine.lanes * bound.output.size
    call = general_call("arg_sort", "ordering", fields, along["outer"] * along["inner"], work, bound)
    call.scratch_bytes += _SORT_BYTES * _checked(along["length"])
    return [call]


@planner
def partial_sort(general: PartialSort, bound: Bound) -> list[Call]:
    return arg_sort(general.layer, bound)


@planner
def suppress(layer: layers.NonMaxSuppression, bound: Bound) -> list[Call]:
    (images, classes, boxes), limit = bound.inputs[1].shape, bound.output.shape[2]
    fields = {"classes": classes, "boxes": boxes, "limit": limit}
    call = general_call("suppress_boxes", "suppression", fields, images * classes, 60 * bound.inputs[1].size, bound)
    picked_bytes = _BOX_VALUES * round_up(limit, 16) * FLOAT_BYTES
    call.scratch_bytes = RUN_SCRATCH_BYTES + picked_bytes + _SORT_BYTES * _checked(boxes)
    return [call]
