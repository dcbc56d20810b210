"""Layers, and the graphs that they form."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from ferrule.errors import ModelError
from ferrule.graph.descriptor import Condition, Descriptor, Requirements
from ferrule.graph.tensor import Array, Tensor, is_compact


@dataclass(frozen=True, eq=False)
class Layer:
    """One operation. `conditions` are the checks on its sizes that must wait until the model runs."""

    name: str
    descriptor: Descriptor
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    conditions: tuple[Condition, ...] = ()

    @classmethod
    def create(cls, name: str, descriptor: Descriptor, inputs: Sequence[Tensor]) -> Layer:
        """Validate a layer and make its output tensors."""
        require = Requirements()
        fewest, most = descriptor.arity
        try:
            require.that(len(inputs) >= fewest, f"it needs {fewest} inputs, but has {len(inputs)}")
            require.that(most is None or len(inputs) <= most, f"it takes {most} inputs, but has {len(inputs)}")
            if not descriptor.takes_compact_types:
                for tensor in inputs:
                    require.that(not is_compact(tensor.dtype), "bfloat16 and narrower types must be cast first")
            result = descriptor.infer([tensor.info for tensor in inputs], require)
        except ModelError as error:
            raise ModelError(f"layer {name!r} ({descriptor.kind}): {error}") from None
        except (TypeError, ValueError, AttributeError) as error:
            raise ModelError(f"layer {name!r} has a parameter of the wrong type: {descriptor}") from error
        infos = result if isinstance(result, list) else [result]
        outputs = tuple(Tensor(f"{name}:{index}", info) for index, info in enumerate(infos))
        return cls(name, descriptor, tuple(inputs), outputs, tuple(require.pending))

    @property
    def kind(self) -> str:
        return self.descriptor.kind

    @property
    def output(self) -> Tensor:
        """The output of a layer that has just one."""
        [output] = self.outputs
        return output

    def __str__(self) -> str:
        return f"layer {self.name!r} ({self.kind})"


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """A model: named inputs and outputs, and layers in an order in which they can run.

    `inherited` holds the conditions of layers that were rewritten or folded away, each with that layer's label.
    `state` names the inputs that are also outputs and pass from one run to the next, each with its first value.
    `aliases` maps other names that a caller may use to those of `inputs`.
    """

    inputs: dict[str, Tensor]
    outputs: dict[str, Tensor]
    layers: tuple[Layer, ...]
    inherited: Mapping[Condition, str] = field(default_factory=dict)
    state: Mapping[str, Array] = field(default_factory=dict)
    aliases: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def numbered(cls, inputs: Sequence[Tensor], outputs: Sequence[Tensor], layers: Sequence[Layer]) -> Graph:
        """A part of a larger graph. Its inputs and outputs are named by their positions."""
        return cls(numbered(inputs), numbered(outputs), tuple(layers))

    def uses(self) -> Counter[Tensor]:
        """How often each tensor is read, by layers or as an output."""
        return Counter([*(tensor for layer in self.layers for tensor in layer.inputs), *self.outputs.values()])

    def conditions(self) -> dict[Condition, str]:
        """Every check on sizes that waits until the model runs, with the label of the first layer that needs it."""
        labels = dict(self.inherited)
        for layer in self.layers:
            for condition in layer.conditions:
                labels.setdefault(condition, str(layer))
        return labels

    def __repr__(self) -> str:
        return f"<Graph of {len(self.layers)} layers from {list(self.inputs)} to {list(self.outputs)}>"


def numbered(tensors: Iterable[Tensor]) -> dict[str, Tensor]:
    """Tensors named by their positions."""
    return {str(position): tensor for position, tensor in enumerate(tensors)}


def free_tensors(layers: Sequence[Layer], outputs: Iterable[Tensor] = ()) -> list[Tensor]:
    """The tensors, constants aside, that `layers` and `outputs` use and no layer among them makes."""
    made = {tensor for layer in layers for tensor in layer.outputs}
    used = dict.fromkeys([*(tensor for layer in layers for tensor in layer.inputs), *outputs])
    return [tensor for tensor in used if tensor not in made and not tensor.is_constant]
