"""Random numbers in numpy."""

import numpy as np

from ferrule.graph import Array, TensorInfo, dims, layers
from ferrule.reference.dispatch import implements


@implements
def random(layer: layers.Random, output: TensorInfo) -> Array:
    generator, shape = np.random.default_rng(layer.seed), dims.fixed(output.shape)
    if layer.distribution == "uniform":
        return generator.random(shape, np.float32)
    return generator.standard_normal(shape, np.float32)
