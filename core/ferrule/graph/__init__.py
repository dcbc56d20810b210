"""Graphs, tensors, dimensions and layer descriptors."""

from ferrule.graph.builder import GraphBuilder
from ferrule.graph.descriptor import Descriptor, Requirements
from ferrule.graph.dims import Dim, Shape, Sizes
from ferrule.graph.graph import Graph, Layer
from ferrule.graph.tensor import Array, Quantisation, Tensor, TensorInfo

__all__ = [
    "Array",
    "Descriptor",
    "Dim",
    "Graph",
    "GraphBuilder",
    "Layer",
    "Quantisation",
    "Requirements",
    "Shape",
    "Sizes",
    "Tensor",
    "TensorInfo",
]
