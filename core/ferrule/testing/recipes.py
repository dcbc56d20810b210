"""Generators are functions that build cases. A recipe is one of them with its arguments."""

import itertools
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeAlias, TypeVar

from ferrule.graph import Graph, Layer, Tensor, layers
from ferrule.passes import simplify
from ferrule.testing.case import Case

Outputs: TypeAlias = Tensor | Sequence[Tensor]
GeneratorT = TypeVar("GeneratorT", bound=Callable[..., Outputs])


@dataclass(frozen=True, eq=False)
class Recipe:
    generator: Callable[..., Outputs]
    arguments: dict[str, Any]

    def build(self, seed: int) -> tuple[Case, Graph]:
        case = Case(seed, str(self))
        outputs = self.generator(case, **self.arguments)
        return case, case.graph(*([outputs] if isinstance(outputs, Tensor) else outputs))

    def __str__(self) -> str:
        return "-".join([self.generator.__name__, *map(_label, self.arguments.values())])


def _label(value: object) -> str:
    if isinstance(value, layers.Activation):
        return value.function + (f"({value.alpha:g}, {value.beta:g})" if value.alpha or value.beta else "")
    return value.__name__ if isinstance(value, type) else str(value)


RECIPES: list[Recipe] = []


def generator(**choices: Iterable[Any]) -> Callable[[GeneratorT], GeneratorT]:
    """Add `function(case, **arguments) -> outputs` to the kit, once for each combination of the choices."""

    def register(function: GeneratorT) -> GeneratorT:
        combinations = itertools.product(*choices.values())
        RECIPES.extend(Recipe(function, dict(zip(choices, values, strict=True))) for values in combinations)
        return function

    return register


@cache
def offered_layers(recipe: Recipe, seed: int) -> Sequence[Layer]:
    """The layers of a case that backends are asked about."""
    graph = simplify(recipe.build(seed)[1])
    return [layer for layer in graph.layers if not isinstance(layer.descriptor, layers.Control)]


def warn_of_kinds_without_cases(seed: int) -> None:
    """With no layer of a kind to offer, the kit cannot even ask whether a backend claims it."""
    generated = {layer.kind for recipe in RECIPES for layer in offered_layers(recipe, seed)}
    if missing := [name for name in layers.__all__ if name not in generated and _needs_cases(getattr(layers, name))]:
        warnings.warn(f"The kit has no generator for {', '.join(missing)}. Claims to them go unchecked.", stacklevel=2)


def _needs_cases(kind: type) -> bool:
    """Random is left out, since each backend may draw its own numbers."""
    is_family, is_lowered = bool(kind.__subclasses__()), kind.__module__ == layers.lowered.__name__
    return not (is_family or is_lowered or issubclass(kind, layers.Control | layers.Random))
