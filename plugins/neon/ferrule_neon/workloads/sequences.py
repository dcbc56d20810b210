"""Layers that have no inputs."""

from ferrule.graph import layers
from ferrule_neon._native import ffi
from ferrule_neon.general import RUN, general_call
from ferrule_neon.planning import Bound, planner
from ferrule_neon.sizing import divide_up
from ferrule_neon.steps import Call


@planner
def iota(layer: layers.Iota, bound: Bound) -> list[Call]:
    size = bound.output.size
    return [general_call("iota", "sequence", {"size": size}, divide_up(size, RUN), 4 * size, bound)]


@planner
def random(layer: layers.Random, bound: Bound) -> list[Call]:
    size, key = bound.output.size, ffi.new("unsigned long *", hash(layer.seed or 0))
    fields = {"size": size, "normal": layer.distribution == "normal", "key": key}
    draw = general_call("draw_numbers", "sequence", fields, divide_up(size, RUN), 80 * size, bound)
    return [general_call("draw_key", "sequence", fields, 1, 0, bound), draw] if layer.seed is None else [draw]
