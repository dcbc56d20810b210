"""Bare loops that do as much as a model must: its multiply-adds, or the traffic of its inputs and outputs."""

import ctypes
import os
import subprocess
import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np

import ferrule
from ferrule.graph import Descriptor, Sizes, dims, layers
from ferrule.passes import simplify
from ferrule.runtime.feeds import symbol_values


@cache
def loops() -> ctypes.CDLL:
    flags = ["-O2", "-march=native", "-ffp-contract=fast", "-fopenmp", "-shared", "-fPIC"]
    flags += ["-mno-avx512f"] if os.environ.get("FERRULE_NEON_ISA") == "avx2" else []  # That set has its own peak.
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "peak.so")
        subprocess.run(
            [os.environ.get("CC", "cc"), *flags, Path(__file__).with_name("peak.c"), "-o", library], check=True
        )
        return ctypes.CDLL(str(library))


def multiplying(count: int, threads: int) -> Callable[[], object]:
    return partial(loops().multiply_add, ctypes.c_int64(count), threads)


def copying(traffic: int, threads: int) -> Callable[[], object]:
    """A copy that reads and writes `traffic` bytes in all."""
    source, target = np.ones((2, traffic // 2), np.uint8)
    return partial(loops().copy, target.ctypes, source.ctypes, ctypes.c_int64(source.size), threads)


def multiply_adds(model: Path, feeds: dict[str, np.ndarray]) -> int | None:
    """Of the convolutions and matrix products, by the direct algorithm. None if that depends on the data."""
    graph = simplify(ferrule.load(model))
    inputs = {name: tensor.info for name, tensor in graph.inputs.items()}
    sizes = Sizes(symbol_values(inputs, tuple(feeds[name].shape for name in inputs)))
    amounts = [
        layer.descriptor.work([tensor.info for tensor in layer.inputs], layer.outputs[0].info)
        for layer in graph.layers
        if type(layer.descriptor).work is not Descriptor.work
    ]
    branches = any(isinstance(layer.descriptor, layers.If | layers.Loop) for layer in graph.layers)
    if branches or not dims.symbols_in(amounts) <= sizes.values.keys():
        return None
    return sum(sizes.shape(amounts))
