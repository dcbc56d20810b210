"""Leaves a subgraph in the form that the kernels want."""

from functools import partial

from ferrule import passes
from ferrule.graph import Graph, Layer, Tensor, layers
from ferrule.plugin import SessionOptions
from ferrule_cl.device import Device
from ferrule_cl.tensor_cores import fast_product, has_tensor_cores
from ferrule_cl.workloads import attention_fusion, elementwise, excitation, packing, products


def rewrite_for(device: Device, options: SessionOptions, graph: Graph) -> Graph:
    graph = passes.rewrite(
        passes.fuse_attention(passes.fuse_normalisation(passes.lower(graph))),
        attention_fusion.absorb_movement,
        elementwise.add_quantisation_operands,
        partial(excitation.fuse_excitation, device.traits),
        partial(_pack_weights, device, options),
    )
    return elementwise.join_into_formulas(graph)


def _pack_weights(device: Device, options: SessionOptions, layer: Layer, new: passes.Rewriter) -> Tensor | None:
    if not isinstance(layer.descriptor, layers.Convolution2d):
        return None
    product = products.PORTABLE
    if not layer.output.info.quantisation and options.values["tensor_cores"] and has_tensor_cores(device):
        product = fast_product(device, layer.inputs[1]) if options.precision == "fast" else products.TENSOR_CORES
    return packing.pack_weights(product, layer, new)
