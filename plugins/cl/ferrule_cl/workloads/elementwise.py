"""Elementwise layers. Neighbours are joined into formulas, each of which is one launch."""

import dataclasses
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache

from ferrule.graph import Graph, Layer, Tensor, layers
from ferrule.passes import Rewriter
from ferrule.plugin.regions import broadcast_strides
from ferrule_cl.arguments import C_TYPES, axes, ints
from ferrule_cl.device import Device
from ferrule_cl.plans import Argument, Checked, Operand, Plan
from ferrule_cl.workloads.base import KernelWorkload, ceil_divide
from ferrule_cl.workloads.formulas import Formula, Scaling, as_one_layer, c_type, format_of, tensor_inputs

# These keep a kernel's arguments within the 1024 bytes that every device allows.
_MOST_INPUTS = 7
_MOST_LAYERS = 10
_COSTLY = layers.Activation, layers.Unary, layers.Binary, layers.Power
_DIVISION_BY_ZERO = Checked("integer division by zero")


def add_quantisation_operands(layer: Layer, new: Rewriter) -> Tensor | None:
    if not isinstance(layer.descriptor, layers.Quantize | layers.Dequantize):
        return None
    [x] = layer.inputs
    stored = x.info if x.info.quantisation else layer.output.info
    assert stored.quantisation
    scales, zero_points = stored.quantisation.arrays(x.rank)
    return new.add(Scaling(layer.output.info), x, new.constant(scales), new.constant(zero_points.astype(stored.dtype)))


def join_into_formulas(graph: Graph) -> Graph:
    """Going backwards, a layer joins the chain that holds all of its readers, or else ends a chain of its own."""
    chains: dict[Layer, list[Layer]] = {}  # By their last layers.
    readers: dict[Tensor, set[Layer]] = defaultdict(set)  # A chain's last layer stands for all of it.
    kept, results = [], set(graph.outputs.values())
    for layer in reversed(graph.layers):
        [last, *others] = readers[layer.output] or [layer]
        if last in chains and not others and layer.output not in results and _can_join(layer, chains[last]):
            chains[last].insert(0, layer)
        else:
            last = layer
            kept.append(layer)
            if isinstance(layer.descriptor, layers.Elementwise):
                chains[layer] = [layer]
        for tensor in layer.inputs:
            readers[tensor].add(last)
    joined = [as_one_layer(chains[layer]) if layer in chains else layer for layer in reversed(kept)]
    return dataclasses.replace(graph, layers=tuple(joined))


def _can_join(layer: Layer, chain: list[Layer]) -> bool:
    """A layer whose result is broadcast is computed again for each use, so it has to be cheap."""
    if not isinstance(layer.descriptor, layers.Elementwise | layers.Broadcast | layers.Reinterpret):
        return False
    own, whole = (sum(size != 1 for size in each.output.shape) for each in (layer, chain[-1]))
    cheap = own == whole or not isinstance(layer.descriptor, _COSTLY)
    fits = len(chain) < _MOST_LAYERS and len(tensor_inputs([layer, *chain])) <= _MOST_INPUTS
    return cheap and fits and layer.output.dtype in C_TYPES


class Elementwise(KernelWorkload[Formula]):
    def __init__(self, layer: Layer, device: Device) -> None:
        super().__init__(layer, device)
        formula = self.descriptor
        operands = " ".join(f"EACH({c_type(tensor.dtype)}, {number})" for number, tensor in enumerate(layer.inputs))
        self._parameters: list[Argument] = [formula.constants, *[_DIVISION_BY_ZERO] * formula.is_checked]
        self._formats = ints(*(format_of(tensor.dtype) for tensor in (*layer.inputs, layer.output)))
        self._kernel = device.kernel(
            "elementwise",
            T=c_type(layer.output.dtype),
            FORMULA=formula.statements,
            RESULT=formula.result,
            WORDS=len(formula.constants) // 4,
            WALKED=len(layer.inputs) + 1,
            CHECKED=formula.is_checked,
            **{"OPERANDS(EACH)": operands},
        )

    def launches(self, layer: Formula, inputs: Sequence[Operand], output: Operand) -> Iterator[Plan]:
        items, rows, walk = _walk(output.shape, *[operand.shape for operand in inputs])
        yield self._kernel.over_items(items, [*inputs, output, rows + self._formats, walk, *self._parameters])


@lru_cache(maxsize=1024)
def _walk(output: tuple[int, ...], *inputs: tuple[int, ...]) -> tuple[int, bytes, bytes]:
    """The number of work items, the start of the `Rows`, and the `Axes`."""
    (*outer, row), strides = broadcast_strides(output, *inputs, output)
    quads = *outer, ceil_divide(row, 4)
    items = math.prod(quads)
    walk = axes(quads, *((*steps[:-1], 4 * steps[-1]) for steps in strides), walked=len(strides))
    return items, ints(items, row, row % 4 == 0 or not outer), walk
