"""Rewrites from graph to graph. `simplify` runs on every model; backends call the others on their subgraphs."""

from ferrule.passes.channels_last import channels_last
from ferrule.passes.fuse_attention import fuse_attention
from ferrule.passes.fuse_epilogues import fuse_epilogues
from ferrule.passes.fuse_normalisation import fuse_normalisation
from ferrule.passes.lowering import lower
from ferrule.passes.rewriter import Rewriter, rewrite
from ferrule.passes.simplification import simplify
from ferrule.passes.split_transposed import split_transposed
from ferrule.passes.widen_half import widen_half

__all__ = [
    "Rewriter",
    "channels_last",
    "fuse_attention",
    "fuse_epilogues",
    "fuse_normalisation",
    "lower",
    "rewrite",
    "simplify",
    "split_transposed",
    "widen_half",
]
