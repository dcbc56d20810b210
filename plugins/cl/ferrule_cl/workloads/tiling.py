"""Chooses how a convolution is spread over the device, by an estimate of the time that each way takes."""

import itertools
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from ferrule_cl.device import Traits, power_of_two_above
from ferrule_cl.workloads.base import ceil_divide
from ferrule_cl.workloads.products import InnerProduct, Tile

# Cycles, fitted to timings of many convolutions in all their tilings on an NVIDIA H200. Only their ratios matter.
_START, _MULTIPLY, _GATHER, _LOAD_WEIGHTS, _ADD_SLICES, _FINISH, _MEMORY_LATENCY = 150, 25, 40, 20, 50, 150, 400
_ITEMS_AT_ONCE = 128  # That a compute unit executes. It is also the usual size of a work-group.
_MOST_SLICES = 32
_MOST_ITEMS_ACROSS = 8
_TUNED_PER_TILE = 24


class Problem(NamedTuple):
    """A matrix product for each of `groups`: pixels by steps, times steps by filters."""

    product: InnerProduct
    pixels: int
    filters: int
    steps: int
    groups: int
    loads: int  # That it takes to gather four terms of one pixel.
    sum_bytes: int


class Tiling(NamedTuple):
    """A tile, and how many teams a work-group has in each direction. Those are powers of two."""

    tile: Tile
    across: int
    down: int
    slices: int

    def group_size(self, problem: Problem) -> int:
        return self.across * self.down * self.slices * problem.product.team

    def groups_across(self, problem: Problem) -> int:
        return ceil_divide(problem.filters, self.across * self.tile.columns * problem.product.block)

    def groups_down(self, problem: Problem) -> int:
        return ceil_divide(problem.pixels, self.down * self.tile.rows * problem.product.team_down)

    def local_bytes(self, problem: Problem) -> int:
        quads = self.group_size(problem) * self.tile.rows * self.tile.columns if self.slices > 1 else 1
        return quads * 4 * problem.sum_bytes


def useful_tiles(product: InnerProduct, filters: int, traits: Traits) -> list[Tile]:
    """The tiles to build for a layer. Only a GPU with local memory is taken to have registers for the larger ones."""
    smallest, *larger = product.tiles
    fitting = [tile for tile in larger if tile.columns * product.block < 2 * filters]
    return [smallest, *fitting] if traits.is_gpu and traits.local_bytes else [smallest]


def tilings(problem: Problem, tile: Tile, group_size: int, traits: Traits) -> Iterator[Tiling]:
    """The ways to fill work-groups of at most `group_size` items."""
    product = problem.product
    most_teams = group_size // product.team
    usual_teams = min(most_teams, _ITEMS_AT_ONCE // product.team)
    tiles_across = power_of_two_above(ceil_divide(problem.filters, tile.columns * product.block))
    for slices in (1 << bits for bits in range(min(most_teams, problem.steps, _MOST_SLICES).bit_length())):
        teams = max(usual_teams // slices, 1)
        across = min(tiles_across, teams, 1 if product.tensor_cores else _MOST_ITEMS_ACROSS)
        tiling = Tiling(tile, across, teams // across, slices)
        if slices == 1 or tiling.local_bytes(problem) <= traits.local_bytes:
            yield tiling


def estimated_cycles(problem: Problem, tiling: Tiling, traits: Traits) -> float:
    """The work that the busiest compute unit must issue, plus the latency of one work item from start to end."""
    rows, columns = tiling.tile
    steps = ceil_divide(problem.steps, tiling.slices)
    step = _MULTIPLY * rows * columns + _GATHER * rows * problem.loads + _LOAD_WEIGHTS * columns
    work = _START + steps * step + rows * columns * (_FINISH + (_ADD_SLICES if tiling.slices > 1 else 0))
    groups = tiling.groups_across(problem) * tiling.groups_down(problem) * problem.groups
    turns = ceil_divide(groups, traits.compute_units) * tiling.group_size(problem) / _ITEMS_AT_ONCE
    return turns * work + work / 2 + steps * _MEMORY_LATENCY


@lru_cache(maxsize=4096)
def best_tiling(problem: Problem, group_sizes: tuple[tuple[Tile, int], ...], traits: Traits) -> Tiling:
    """`group_sizes` has the tiles that were built, each with the largest work-group that its kernel allows."""
    ways = [way for tile, group_size in group_sizes for way in tilings(problem, tile, group_size, traits)]
    return min(ways, key=lambda way: estimated_cycles(problem, way, traits))


def promising(problem: Problem, traits: Traits) -> Iterator[Tiling]:
    """For the tuner: more tiles, and work-groups of any size and shape. The estimate only weeds out the worst."""
    product = problem.product
    most_teams = traits.group_size // product.team
    counts = [1 << bits for bits in range(most_teams.bit_length())]
    for tile in (*product.tiles, *product.tuned_tiles):
        tiles_across = ceil_divide(problem.filters, tile.columns * product.block)
        if tile.columns > 1 and tile.columns * product.block >= 2 * problem.filters:
            continue
        ways = [
            Tiling(tile, across, down, slices)
            for across, down, slices in itertools.product(counts, repeat=3)
            if most_teams // 8 <= across * down * slices <= most_teams
            and across < 2 * tiles_across
            and slices <= problem.steps
        ]
        fitting = [way for way in ways if way.slices == 1 or way.local_bytes(problem) <= traits.local_bytes]
        yield from sorted(fitting, key=lambda way: estimated_cycles(problem, way, traits))[:_TUNED_PER_TILE]
