"""Finds and calls the numpy function for a layer."""

from collections.abc import Callable, Sequence
from functools import singledispatch
from typing import NamedTuple

import numpy as np

from ferrule.graph import Array, Descriptor, TensorInfo


class Operand(NamedTuple):
    data: Array
    info: TensorInfo


@singledispatch
def compute(descriptor: Descriptor, output: TensorInfo, *inputs: Operand) -> Array:
    """A layer's result, in any type that converts to the output's. Functions register by their first annotation."""
    raise NotImplementedError(descriptor.kind)


implements: Callable[[Callable[..., Array]], Callable[..., Array]] = compute.register


def is_implemented(descriptor: Descriptor) -> bool:
    return compute.dispatch(type(descriptor)) is not compute.dispatch(Descriptor)


def evaluate(descriptor: Descriptor, output: TensorInfo, arrays: Sequence[Array], infos: Sequence[TensorInfo]) -> Array:
    """Run a layer whose descriptor holds no expressions. Half precision is computed in float32."""
    widened = [array.astype(np.float32) if array.dtype == np.float16 else array for array in arrays]
    with np.errstate(all="ignore"):
        result = compute(descriptor, output, *map(Operand, widened, infos))
        return np.asarray(result).astype(output.dtype, copy=False)
