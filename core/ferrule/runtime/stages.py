"""Cuts a graph wherever the runtime has to look at a value before it can go on."""

from collections import defaultdict
from dataclasses import dataclass, field

from ferrule.graph import Graph, Layer, Tensor, layers
from ferrule.graph.dims import Symbol
from ferrule.graph.graph import free_tensors
from ferrule.graph.layers.control import layer_symbols


@dataclass
class Stage:
    """The `controls` run first. After them every size in `layers` is known, so these can be bound."""

    controls: list[Layer] = field(default_factory=list)
    layers: list[Layer] = field(default_factory=list)
    outputs: list[Tensor] = field(default_factory=list)  # What `layers` make for later stages or for the caller.


def split_into_stages(graph: Graph) -> list[Stage]:
    """Each layer goes into the earliest stage that can hold it, which makes the stages as few as can be."""
    stages: dict[int, Stage] = defaultdict(Stage)
    known_in: dict[Tensor | Symbol, int] = {}
    computed: set[Tensor] = set()  # Made by backends, and so readable only when their stage has ended.
    for layer in graph.layers:
        is_control = isinstance(layer.descriptor, layers.Control)
        used, defined = layer_symbols(layer)
        needs: list[Tensor | Symbol] = [*layer.inputs, *used]
        number = max((known_in.get(need, 0) + (is_control and need in computed) for need in needs), default=0)
        known_in.update(dict.fromkeys([*layer.outputs, *defined], number))
        if is_control:
            stages[number].controls.append(layer)
        else:
            stages[number].layers.append(layer)
            computed.update(layer.outputs)
    needed = set(graph.outputs.values())
    for stage in stages.values():
        needed.update(free_tensors(stage.controls), free_tensors(stage.layers))
    for stage in stages.values():
        stage.outputs = [tensor for layer in stage.layers for tensor in layer.outputs if tensor in needed]
    return [stages[number] for number in sorted(stages)]
