"""Random numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from ferrule.graph.descriptor import Descriptor, Requirements
from ferrule.graph.dims import Shape
from ferrule.graph.tensor import TensorInfo

Distribution: TypeAlias = Literal["uniform", "normal"]


@dataclass(frozen=True)
class Random(Descriptor):
    """float32 numbers from 0 up to 1, or standard normal ones. Each run draws anew, unless there is a `seed`."""

    arity = (0, 0)
    distribution: Distribution
    shape: Shape
    seed: int | None = None

    def infer(self, inputs: Sequence[TensorInfo], require: Requirements) -> TensorInfo:
        require.choice("the distribution", self.distribution, Distribution)
        require.that(self.seed is None or self.seed >= 0, f"the seed cannot be {self.seed}")
        for size in self.shape:
            require.at_least(size, 0, "a size is {}, and must be at least {}")
        return TensorInfo(self.shape, np.float32)
