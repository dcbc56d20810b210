"""The state of one call of a model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from ferrule.graph import Array, Tensor
from ferrule.graph.dims import Symbol
from ferrule.runtime.workspace import Workspace


@dataclass(slots=True)
class Run:
    """The symbols known so far, and the tensors that pass between stages."""

    workspace: Workspace
    symbols: dict[Symbol, int]
    arrays: dict[Tensor, Array]


Action: TypeAlias = Callable[[Run], None]
