"""The interchangeable inner products of the convolution kernel."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple


class Tile(NamedTuple):
    """What one work item sums: pixels, and quads of filters."""

    rows: int
    columns: int


@dataclass(frozen=True)
class InnerProduct:
    """A team of `team_down` by `team_across` work items takes a step through the terms of a sum together."""

    tensor_cores: bool
    team_down: int
    team_across: int
    tiles: tuple[Tile, ...]
    tuned_tiles: tuple[Tile, ...]  # Only the tuner builds these.
    operands: Literal["exact", "tf32", "fp16"] = "exact"

    @property
    def team(self) -> int:
        return self.team_down * self.team_across

    @property
    def block(self) -> int:
        """The terms in a step, and the filters in one column of a team. Weights are padded to multiples of it."""
        return 4 * self.team_across


PORTABLE = InnerProduct(False, 1, 1, (Tile(4, 1), Tile(8, 2)), (Tile(2, 1), Tile(4, 2)))
TENSOR_CORES = InnerProduct(True, 8, 4, (Tile(2, 1), Tile(4, 2), Tile(4, 4)), (Tile(2, 2), Tile(2, 4)))
TF32_TENSOR_CORES = replace(TENSOR_CORES, operands="tf32")
FP16_TENSOR_CORES = replace(TENSOR_CORES, operands="fp16")
