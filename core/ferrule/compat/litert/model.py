"""A TFLite file, from which Sessions are made for the shapes and tensors that a program turns out to need."""

import dataclasses
from collections.abc import Iterable, Mapping
from functools import lru_cache, partial

import tflite

from ferrule.compat.settings import open_session
from ferrule.errors import InputError, ModelError
from ferrule.formats import tflite as importer
from ferrule.formats.tflite.file import Signature
from ferrule.graph import Array, Graph, TensorInfo, dims
from ferrule.graph.descriptor import Condition
from ferrule.runtime.feeds import symbol_values
from ferrule.runtime.loading import extensions

Sizes = tuple[int, ...]

_SHAPES_KEPT = 256


class Compiled:
    """Tensors are named by their positions. The `variables` are further inputs and outputs, with their first values."""

    def __init__(self, graph: Graph, threads: int) -> None:
        self.session = open_session(dataclasses.replace(graph, state={}, aliases={}), threads)
        self.variables = graph.state
        inputs, outputs = (
            {name: x.info for name, x in ends.items() if name not in graph.state}
            for ends in (graph.inputs, graph.outputs)
        )
        given = frozenset().union(*(info.symbols for info in inputs.values()))
        conditions = {c: label for c, label in graph.conditions().items() if dims.symbols_in(c.operands) <= given}
        self.output_shapes = lru_cache(_SHAPES_KEPT)(partial(_output_shapes, inputs, outputs, conditions))


def _output_shapes(
    inputs: Mapping[str, TensorInfo],
    outputs: Mapping[str, TensorInfo],
    conditions: Mapping[Condition, str],
    shapes: tuple[Sizes, ...],
) -> dict[int, Sizes | None]:
    """What follows from the inputs' shapes, if they suit the model. None stands for a shape that depends on values."""
    sizes = dims.Sizes(symbol_values(inputs, shapes))
    for condition, label in conditions.items():
        if failure := condition.failure(sizes):
            raise InputError(f"The inputs' shapes do not suit {label}: {failure}")
    known = sizes.values.keys()
    return {int(name): sizes.shape(info.shape) if info.symbols <= known else None for name, info in outputs.items()}


class Model:
    """Its `variables` outlast any one Session, since signatures share them and resizing keeps some."""

    def __init__(self, data: bytes, description: str, threads: int) -> None:
        if data[4:8] != b"TFL3":
            raise ModelError(f"{description} is not a TFLite model. It starts with {data[:32]!r}")
        self.file = importer.parse(data, description)
        self.flatbuffer = tflite.Model.GetRootAs(data)
        self.variables: dict[str, Array] = {}
        self._threads = threads
        if not self.file.subgraphs:
            raise ModelError(f"{description} has no subgraph")

    def compile(self, number: int, shapes: Mapping[int, Sizes], outputs: Iterable[int]) -> Compiled:
        """A subgraph whose inputs have these shapes, in which -1 leaves a size open."""
        subgraphs, outputs = list(self.file.subgraphs), list(outputs)
        tensors = list(subgraphs[number].tensors)
        for position, shape in shapes.items():
            tensors[position] = dataclasses.replace(tensors[position], shape=shape)
        subgraphs[number] = dataclasses.replace(subgraphs[number], tensors=tensors, outputs=outputs)
        signature = Signature(number, {str(p): p for p in shapes}, {str(p): p for p in outputs})
        file = dataclasses.replace(self.file, subgraphs=subgraphs, signatures={"only": signature})
        return Compiled(importer.import_model(file, extensions(), "only"), self._threads)
