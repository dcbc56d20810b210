"""The layers that only this backend's rewrites make."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

from ferrule.graph import Descriptor, Requirements, Sizes, TensorInfo


@dataclass(frozen=True)
class Packed(Descriptor):
    """Stands for layers whose inputs no longer have their usual form."""

    arity: ClassVar[tuple[int, int | None]] = (1, None)
    plans_alike: ClassVar[bool] = False  # Whether equal ones on equal shapes make the same calls.
    result: TensorInfo

    def infer(self, inputs: Sequence[TensorInfo], require: Requirements) -> TensorInfo:
        return self.result

    def resolve(self, sizes: Sizes) -> Self:
        """Its planner evaluates the little that it needs."""
        return self
