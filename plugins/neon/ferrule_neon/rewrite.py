"""Turns a subgraph into the layers that have kernels."""

import dataclasses
from functools import partial

from ferrule.graph import Graph, Layer, Tensor, dims, layers
from ferrule.graph.layers.image import TO_NCHW, TO_NHWC
from ferrule.passes import Rewriter, fuse_attention, fuse_normalisation, lower, rewrite
from ferrule_neon.floats.affine import fuse_affine
from ferrule_neon.floats.attention import absorb_transposes
from ferrule_neon.floats.chaining import form_chains
from ferrule_neon.floats.gates import absorb_gate, lengthen_runs
from ferrule_neon.floats.packing import pack_floats
from ferrule_neon.general_rewrites import rewrite_general
from ferrule_neon.machine import Machine
from ferrule_neon.quantised.bfloat16 import pack_bfloat16
from ferrule_neon.quantised.rewrite import fuse_quantised_groups
from ferrule_neon.quantised.weights import pack_integers


def rewrite_subgraph(graph: Graph, machine: Machine) -> Graph:
    graph = lower(rewrite(rewrite_general(graph, machine), partial(_pool_channels_last, machine.lanes)))
    graph = fuse_attention(fuse_normalisation(fuse_quantised_groups(graph)))
    graph = pack_bfloat16(graph, machine) if machine.fast else graph
    graph = pack_floats(rewrite(graph, absorb_transposes), machine)
    graph = rewrite(graph, absorb_gate, fuse_affine, partial(lengthen_runs, machine))
    return form_chains(rewrite(graph, partial(pack_integers, machine)), machine)


def _pool_channels_last(lanes: int, layer: Layer, new: Rewriter) -> Tensor | None:
    """The integer kernel's lanes are channels. So are the float kernel's, best, where rows would not fill them."""
    pooling = layer.descriptor
    if not isinstance(pooling, layers.Pooling2d) or pooling.layout == "NHWC":
        return None
    _, channels, _, width = layer.output.shape
    narrow = pooling.kernel and isinstance(width, int) and width < lanes and dims.non_negative(channels - lanes)
    if layer.output.dtype.kind == "f" and not narrow:
        return None
    pooled = new.add(dataclasses.replace(pooling, layout="NHWC"), new.transpose(layer.inputs[0], TO_NHWC))
    return new.transpose(pooled, TO_NCHW)
