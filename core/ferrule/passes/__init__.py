"""Rewrites from graph to graph. `simplify` runs on every model; backends call the others on their subgraphs."""

from ferrule.passes.channels_last import channels_last
from ferrule.passes.fuse_epilogues import fuse_epilogues
from ferrule.passes.lowering import lower
from ferrule.passes.rewriter import Rewriter, rewrite
from ferrule.passes.simplification import simplify
from ferrule.passes.split_transposed import split_transposed
from ferrule.passes.widen_half import widen_half

__all__ = [
    "Rewriter",
    "channels_last",
    "fuse_epilogues",
    "lower",
    "rewrite",
    "simplify",
    "split_transposed",
    "widen_half",
]
