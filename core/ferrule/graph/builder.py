"""Building graphs in Python."""

from collections.abc import Iterable, Mapping

import numpy as np
import numpy.typing as npt

from ferrule.errors import ModelError
from ferrule.graph import dims, limits
from ferrule.graph.descriptor import Condition, Descriptor
from ferrule.graph.dims import Dim
from ferrule.graph.graph import Graph, Layer, free_tensors
from ferrule.graph.layers.control import ReadSizes, layer_symbols
from ferrule.graph.tensor import Quantisation, Tensor, TensorInfo, is_compact


class GraphBuilder:
    """Collects inputs, constants and layers. Each layer is validated as it is added."""

    def __init__(self) -> None:
        self.inputs: dict[str, Tensor] = {}
        self.layers: list[Layer] = []
        self.inherited: dict[Condition, str] = {}  # Conditions that must hold even if their layers are not needed.

    def input(
        self,
        name: str,
        shape: Iterable[Dim | str | None],
        dtype: npt.DTypeLike = np.float32,
        quantisation: Quantisation | None = None,
    ) -> Tensor:
        """Declare an input. In `shape`, a string names a size that may vary, and None leaves one unnamed."""
        if name in self.inputs:
            raise ModelError(f"there are two inputs named {name!r}")
        info = _numeric(TensorInfo(shape, dtype, quantisation))
        if not all(isinstance(size, int) or dims.as_symbol(size) for size in info.shape):
            raise ModelError(f"input {name!r}: each dimension must be a number or a name, not {list(info.shape)}")
        self.inputs[name] = Tensor(name, info)
        return self.inputs[name]

    def constant(self, value: npt.ArrayLike, quantisation: Quantisation | None = None) -> Tensor:
        """A constant. The array is not copied until a Session is made."""
        try:
            array = np.asarray(value)
        except ValueError as error:
            raise ModelError(f"a constant must be an array: {error}") from None
        info = _numeric(TensorInfo(array.shape, array.dtype, quantisation))
        return Tensor("constant", info, array.astype(info.dtype, copy=False))

    def add(self, descriptor: Descriptor, *inputs: Tensor, name: str | None = None) -> Tensor:
        """Add a layer that has one output, and return that output."""
        outputs = self.add_multiple(descriptor, *inputs, name=name)
        if len(outputs) != 1:
            raise ModelError(f"this {descriptor.kind} layer has {len(outputs)} outputs: use add_multiple()")
        return outputs[0]

    def add_multiple(self, descriptor: Descriptor, *inputs: Tensor, name: str | None = None) -> tuple[Tensor, ...]:
        """Add a layer, and return all of its outputs."""
        if not isinstance(descriptor, Descriptor):
            raise ModelError(f"a layer starts with a descriptor, such as layers.Addition(), not {descriptor!r}")
        name = name or f"{descriptor.kind}_{len(self.layers)}"
        for given in inputs:
            if not isinstance(given, Tensor):
                raise ModelError(f"layer {name!r} takes tensors, not {type(given).__name__}: use constant() for arrays")
        return self.append(Layer.create(name, descriptor, inputs))

    def append(self, layer: Layer) -> tuple[Tensor, ...]:
        self.layers.append(layer)
        return layer.outputs

    def read_sizes(self, tensor: Tensor, name: str | None = None) -> dims.Shape:
        """The values of a small integer tensor, as dimensions that later layers may use."""
        if not isinstance(tensor.info.size, int):
            raise ModelError(f"sizes cannot be read from {tensor.info}, whose own length is not fixed")
        limits.require_within(tensor.info.size, limits.MOST_SIZES, "{} sizes are read from one tensor")
        sizes = tuple(dims.fresh(f"{tensor.name}[{index}]", signed=True) for index in range(tensor.info.size))
        self.add_multiple(ReadSizes(sizes), tensor, name=name)
        return sizes

    def build(self, outputs: Mapping[str, Tensor]) -> Graph:
        """The graph that computes `outputs`, without the layers that they do not need."""
        if not isinstance(outputs, Mapping) or not all(isinstance(tensor, Tensor) for tensor in outputs.values()):
            raise ModelError(f"the outputs must be a dict from name to tensor, not {outputs!r}")
        layers = needed_layers(self.layers, outputs.values())
        foreign = set(free_tensors(layers, outputs.values())) - set(self.inputs.values())
        if foreign:
            raise ModelError(f"tensor {foreign.pop().name!r} comes from another builder")
        never_read = frozenset().union(*(layer_symbols(layer)[1] for layer in set(self.layers).difference(layers)))
        inherited = {c: label for c, label in self.inherited.items() if not dims.symbols_in(c.operands) & never_read}
        return Graph(dict(self.inputs), dict(outputs), layers, inherited)


def _numeric(info: TensorInfo) -> TensorInfo:
    if info.dtype.kind not in "biuf" and not is_compact(info.dtype):
        raise ModelError(f"a tensor holds booleans, integers or floats, not {info.dtype}")
    return info


def needed_layers(layers: list[Layer], outputs: Iterable[Tensor]) -> tuple[Layer, ...]:
    """The layers whose tensors or sizes `outputs` depend on."""
    tensors = set(outputs)
    symbols = set(dims.symbols_in(tensor.shape for tensor in tensors))
    kept = []
    for layer in reversed(layers):
        used, defined = layer_symbols(layer)
        if tensors.intersection(layer.outputs) or symbols & defined:
            kept.append(layer)
            tensors.update(layer.inputs)
            symbols |= used
    return tuple(reversed(kept))
