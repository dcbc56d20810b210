"""A backend that takes over whole subgraphs: each chain of elementwise layers becomes one numexpr formula."""

from collections.abc import Sequence
from dataclasses import dataclass

import numexpr
import numpy as np

from ferrule import passes
from ferrule.graph import Descriptor, Graph, Layer, Requirements, Sizes, Tensor, TensorInfo, layers
from ferrule.plugin import (
    SHARED_HOST_CAPABILITIES,
    SHARED_HOST_MEMORY,
    BackendInfo,
    FunctionStep,
    HostHandle,
    HostMemory,
    Step,
    Support,
    Workload,
    hookimpl,
)

OPERATIONS = {
    "Addition": "{0} + {1}",
    "Subtraction": "{0} - {1}",
    "Multiplication": "{0} * {1}",
    "Division": "{0} / {1}",
}
FUNCTIONS = {
    "relu": "where({0} < 0, 0, {0})",
    "sigmoid": "1 / (1 + exp(-{0}))",
    "swish": "{0} / (1 + exp(-{0}))",
    "neg": "-{0}",
    **{name: name + "({0})" for name in ("tanh", "abs", "sqrt", "exp", "log", "sin", "cos")},
}
LONGEST_FORMULA = 150  # In characters. It keeps a chain within numexpr's limits on operands and registers.


@dataclass(frozen=True)
class Formula(Descriptor):
    """A layer that only this backend knows. In `text`, {0} stands for the first input."""

    arity = (1, None)
    text: str

    def infer(self, inputs: Sequence[TensorInfo], require: Requirements) -> TensorInfo:
        return inputs[0].with_shape(require.broadcast(*(info.shape for info in inputs)))


class FormulaWorkload(Workload[HostHandle]):
    def __init__(self, formula: Formula, operands: int) -> None:
        self._names = [f"x{index}" for index in range(operands)]
        self._text = formula.text.format(*self._names)

    def bind(self, inputs: Sequence[HostHandle], outputs: Sequence[HostHandle], sizes: Sizes) -> Step:
        def execute() -> None:
            arrays = {name: handle.array for name, handle in zip(self._names, inputs, strict=True)}
            numexpr.evaluate(self._text, arrays, {}, out=outputs[0].array)

        return FunctionStep(execute, kernel=self._text)


def text_of(descriptor: Descriptor) -> str | None:
    if isinstance(descriptor, layers.Activation):
        return FUNCTIONS.get(descriptor.function)
    if isinstance(descriptor, layers.Arithmetic) and not descriptor.activation:
        return OPERATIONS.get(descriptor.kind)
    return None


def fuse(layer: Layer, new: passes.Rewriter) -> Tensor:
    """The layer as a Formula, which swallows the formulas that feed nothing else."""
    text = text_of(layer.descriptor)
    assert text
    terms: list[str] = []
    operands: list[Tensor] = []
    for tensor in layer.inputs:
        earlier = new.private_producer(tensor, Formula)
        if earlier and tensor.shape == layer.output.shape and len(earlier.descriptor.text) < LONGEST_FORMULA:
            term, inputs = f"({earlier.descriptor.text})", earlier.inputs
        else:
            term, inputs = "{0}", (tensor,)
        terms.append(term.format(*(f"{{{len(operands) + index}}}" for index in range(len(inputs)))))
        operands += inputs
    return new.add(Formula(text.format(*terms)), *operands)


@hookimpl
def ferrule_describe_backend() -> BackendInfo:
    detail = f"numexpr {numexpr.__version__}"
    return BackendInfo("numexpr", api_version=1, detail=detail, capabilities=SHARED_HOST_CAPABILITIES)


@hookimpl
def ferrule_layer_support(layer: Layer) -> Support:
    if text_of(layer.descriptor) is None:
        return Support.no(f"it has no formula for this {layer.kind}")
    if layer.output.dtype not in (np.float32, np.float64):
        return Support.no(f"it computes in float32 and float64, not {layer.output.dtype}")
    return Support.yes()


@hookimpl
def ferrule_tensor_handles() -> HostMemory:
    return SHARED_HOST_MEMORY


@hookimpl
def ferrule_rewrite_subgraph(graph: Graph) -> Graph:
    return passes.rewrite(graph, fuse)


@hookimpl
def ferrule_create_workload(layer: Layer) -> FormulaWorkload:
    assert isinstance(layer.descriptor, Formula)
    return FormulaWorkload(layer.descriptor, len(layer.inputs))
