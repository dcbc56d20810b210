"""Panels: the filters that one register tile multiplies, packed side by side."""

from typing import NamedTuple

from ferrule.graph import Tensor, dims
from ferrule.passes import Rewriter
from ferrule.passes.packing import padded
from ferrule_neon.machine import Machine
from ferrule_neon.sizing import divide_up


class Panel(NamedTuple):
    """How many filters are packed side by side, and over how many lanes each is folded (see product.h)."""

    width: int
    fold: int = 1


def panel_width(filters: int, machine: Machine) -> int:
    """The fewest panels, about equally full."""
    vectors = max(1, divide_up(filters, machine.lanes))
    return divide_up(vectors, divide_up(vectors, machine.kernels.panel_vectors)) * machine.lanes


def panels(weights: Tensor, groups: int, panel: Panel, new: Rewriter) -> Tensor:
    """[filters, ...] weights as [group, panel, ... / fold, width, fold], with zeros to fill each group's last panel."""
    grouped = new.reshape(weights, (groups, weights.shape[0] // groups, dims.product(weights.shape[1:])))
    whole = padded(grouped, (1, panel.width, panel.fold), new)
    _, filters, size = whole.shape
    split = new.reshape(whole, (groups, filters // panel.width, panel.width, size // panel.fold, panel.fold))
    return new.transpose(split, (0, 1, 3, 2, 4))
