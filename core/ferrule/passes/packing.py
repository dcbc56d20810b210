"""Steps of packing weights, as layers: they fold away on constants, and run with the model otherwise."""

from collections.abc import Sequence

import numpy as np
import numpy.typing as npt

from ferrule.graph import Tensor, dims, layers
from ferrule.passes.rewriter import Rewriter


def centred(weights: Tensor, dtype: npt.DTypeLike, new: Rewriter) -> Tensor:
    """Quantised weights less their zero points, in a wider type."""
    assert weights.info.quantisation
    zero_points = weights.info.quantisation.arrays(weights.rank)[1].astype(dtype)
    return new.add(layers.Subtraction(), new.add(layers.Cast(dtype), weights), new.constant(zero_points))


def padded(tensor: Tensor, blocks: Sequence[int], new: Rewriter) -> Tensor:
    """Zeros fill each axis up to a whole number of its blocks. An axis that is fixed at size 0 gets one block."""
    sizes = zip(tensor.shape, blocks, strict=True)
    pads = tuple((0, (dims.ceil_divide(size, block) or 1) * block - size) for size, block in sizes)
    if all(pair == (0, 0) for pair in pads):
        return tensor
    return new.add(layers.Pad(pads), tensor, new.constant(np.zeros((), tensor.dtype)))


def repeat_channels(x: Tensor, times: int, new: Rewriter) -> Tensor:
    """Gives each filter of a depthwise NHWC layer a channel of its own."""
    if times == 1:
        return x
    repeated = new.add(layers.Broadcast((*x.shape, times)), new.reshape(x, (*x.shape, 1)))
    return new.reshape(repeated, (*x.shape[:3], x.shape[3] * times))
