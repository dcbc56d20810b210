"""A TFLite file's contents as plain Python values."""

import math
import re
import struct
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import tflite
from flatbuffers import flexbuffers

from ferrule.errors import ModelError, UnsupportedError
from ferrule.formats.tflite.sparse import densified
from ferrule.graph import Array, Quantisation, limits


def _names(enumeration: type) -> dict[int, str]:
    return {number: name for name, number in vars(enumeration).items() if not name.startswith("_")}


_OPERATORS, _TYPES = _names(tflite.BuiltinOperator), _names(tflite.TensorType)
_OPTIONS, _MORE_OPTIONS = _names(tflite.BuiltinOptions), _names(tflite.BuiltinOptions2)
_DTYPES: dict[str, np.dtype[Any]] = {
    name: np.dtype(name.lower()) for name in _TYPES.values() if re.fullmatch(r"BOOL|(FLOAT|U?INT)(8|16|32|64)", name)
} | {"INT4": np.dtype(np.int8)}
# These steer LiteRT's arithmetic, or repeat what the tensors' types say.
_IGNORED_OPTIONS = {
    *("AsymmetricQuantizeInputs", "PotScaleInt16", "QuantizedBiasType", "DepthMultiplier", "ValuesCount"),
    *("InDataType", "OutDataType", "OutputType", "OutType"),
}
_MALFORMED = struct.error, ValueError, TypeError, LookupError, ArithmeticError, AttributeError
_SCHEMA_VERSION = 3


@dataclass(frozen=True)
class TensorEntry:
    """`shape` has -1 for sizes that may change. `default_shape` has none."""

    name: str
    type: str
    shape: tuple[int, ...]
    default_shape: tuple[int, ...]
    quantisation: Quantisation | None
    value: Array | None
    is_variable: bool

    @property
    def dtype(self) -> np.dtype[Any]:
        if self.type not in _DTYPES:
            raise UnsupportedError(f"tensor {self.name!r} has type {self.type}, which is not supported")
        return _DTYPES[self.type]


@dataclass(frozen=True)
class OperatorEntry:
    """`inputs` and `outputs` are positions among the subgraph's tensors, or -1. A custom one has a `payload`."""

    code: str
    inputs: list[int]
    outputs: list[int]
    options: dict[str, Any]
    payload: bytes | None


@dataclass(frozen=True)
class Subgraph:
    tensors: list[TensorEntry]
    inputs: list[int]
    outputs: list[int]
    operators: list[OperatorEntry]


@dataclass(frozen=True)
class Signature:
    """An entry point: a subgraph, and the positions of its tensors by the names that callers use."""

    subgraph: int
    inputs: dict[str, int]
    outputs: dict[str, int]


@dataclass(frozen=True)
class File:
    subgraphs: list[Subgraph]
    signatures: dict[str, Signature]


def parse(data: bytes, description: str) -> File:
    try:
        model = tflite.Model.GetRootAs(data)
        _check_model(model, len(data))
        subgraphs = [_subgraph(subgraph, model, data) for subgraph in _each(model, "Subgraphs")]
        signatures = {_text(entry.SignatureKey()): _signature(entry) for entry in _each(model, "SignatureDefs")}
    except struct.error:
        raise ModelError(
            f"{description} is a damaged TFLite model: it points past its end, so it may be cut short"
        ) from None
    except (*_MALFORMED, ModelError) as error:
        raise ModelError(f"{description} is a damaged TFLite model: {error}") from None
    return File(subgraphs, signatures)


def _check_model(model: tflite.Model, nbytes: int) -> None:
    if model.Version() != _SCHEMA_VERSION:
        raise ValueError(f"its schema has version {model.Version()} instead of {_SCHEMA_VERSION}")
    entries = sum(subgraph.TensorsLength() + subgraph.OperatorsLength() for subgraph in _each(model, "Subgraphs"))
    if not model.SubgraphsLength() or entries > nbytes // 4:
        raise ValueError(f"it lists {entries} tensors and operators in {nbytes} bytes")


def custom_options(payload: bytes) -> dict[str, Any]:
    """A custom operator's options, which are usually a flexbuffer map."""
    try:
        return dict(flexbuffers.Loads(payload)) if payload else {}
    except (*_MALFORMED, AssertionError, RecursionError, MemoryError):
        raise ModelError("its options are not a flexbuffer map") from None


def _each(table: Any, vector: str) -> list[Any]:
    return [getattr(table, vector)(index) for index in range(getattr(table, f"{vector}Length")())]


def _numbers(table: Any, vector: str) -> list[int]:
    values = getattr(table, f"{vector}AsNumpy")()
    return values.tolist() if isinstance(values, np.ndarray) else []


def _entry(table: Any, vector: str, index: int) -> Any:
    """The generated readers check no index."""
    if index >= (length := getattr(table, f"{vector}Length")()):
        raise IndexError(f"index {index} is out of range for its {length} {vector}")
    return getattr(table, vector)(index)


def _check_positions(positions: Iterable[int], count: int, lowest: int = 0) -> None:
    for position in positions:
        if not lowest <= position < count:
            raise IndexError(f"index {position} is out of range for a subgraph's {count} tensors")


def _text(value: bytes | None) -> str:
    return (value or b"").decode(errors="replace")


def _signature(entry: tflite.SignatureDef) -> Signature:
    inputs, outputs = ({_text(t.Name()): t.TensorIndex() for t in _each(entry, side)} for side in ("Inputs", "Outputs"))
    return Signature(entry.SubgraphIndex(), inputs, outputs)


def _subgraph(subgraph: tflite.SubGraph, model: tflite.Model, data: bytes) -> Subgraph:
    tensors = [_tensor(tensor, model, data) for tensor in _each(subgraph, "Tensors")]
    operators = [_operator(operator, model, data) for operator in _each(subgraph, "Operators")]
    inputs, outputs = _numbers(subgraph, "Inputs"), _numbers(subgraph, "Outputs")
    _check_positions([*inputs, *outputs, *(p for entry in operators for p in entry.outputs)], len(tensors))
    _check_positions((p for entry in operators for p in entry.inputs), len(tensors), lowest=-1)
    return Subgraph(tensors, inputs, outputs, operators)


def _tensor(tensor: tflite.Tensor, model: tflite.Model, data: bytes) -> TensorEntry:
    kind, shape = _TYPES.get(tensor.Type(), str(tensor.Type())), tuple(_numbers(tensor, "Shape"))
    limits.require_within(len(shape), limits.MOST_RANK, "a tensor has {} dimensions")
    quantisation = _quantisation(tensor.Quantization(), len(shape)) if "INT" in kind else None
    stored, value = _bytes(_entry(model, "Buffers", tensor.Buffer()), data), None
    if stored.size and kind in _DTYPES:
        value = _nibbles(stored)[: math.prod(shape)] if kind == "INT4" else stored.view(_DTYPES[kind].newbyteorder("<"))
        if sparsity := tensor.Sparsity():
            value = densified(value, shape, sparsity)
        if min(shape, default=0) < 0 or value.size != math.prod(shape):
            raise ValueError(f"tensor {_text(tensor.Name())!r} holds {value.size} values, but has shape {list(shape)}")
        value = value.view(np.uint8) != 0 if kind == "BOOL" else value  # Kernels rely on 0 and 1.
        value = np.require(value.reshape(shape), requirements="A")
    declared = tuple(_numbers(tensor, "ShapeSignature")) or shape
    return TensorEntry(_text(tensor.Name()), kind, declared, shape, quantisation, value, tensor.IsVariable())


def _bytes(buffer: tflite.Buffer, data: bytes) -> Array:
    """Large files keep their buffers after the flatbuffer."""
    if buffer.Offset() > 1:
        return np.frombuffer(data, np.uint8, buffer.Size(), buffer.Offset())
    return np.asarray(buffer.DataAsNumpy()) if buffer.DataLength() else np.empty(0, np.uint8)


def _nibbles(stored: Array) -> Array:
    return np.column_stack([stored << 4, stored]).view(np.int8).ravel() >> 4


def _quantisation(entry: tflite.QuantizationParameters | None, rank: int) -> Quantisation | None:
    """Converters write a scale of 0 for plain integers, and for channels that hold nothing."""
    if entry and entry.DetailsType():
        raise UnsupportedError("The model has blockwise or custom quantisation, which is not supported")
    if not entry or not entry.ScaleLength() or not entry.ScaleAsNumpy().any():
        return None
    scales = np.where(entry.ScaleAsNumpy() == 0, np.finfo(np.float32).tiny, entry.ScaleAsNumpy())
    zero_points = entry.ZeroPointAsNumpy() if entry.ZeroPointLength() else 0
    return Quantisation(scales, zero_points, entry.QuantizedDimension() if rank > 1 else 0)


def _operator(operator: tflite.Operator, model: tflite.Model, data: bytes) -> OperatorEntry:
    code = _entry(model, "OperatorCodes", operator.OpcodeIndex())
    number = max(code.BuiltinCode(), code.DeprecatedBuiltinCode())
    tensors = _numbers(operator, "Inputs"), _numbers(operator, "Outputs")
    if number == tflite.BuiltinOperator.CUSTOM:
        start, size = operator.LargeCustomOptionsOffset(), operator.LargeCustomOptionsSize()
        payload = data[start : start + size] if start > 1 else bytes(_numbers(operator, "CustomOptions"))
        return OperatorEntry(_text(code.CustomCode()), *tensors, {}, payload)
    options = _options(_OPTIONS.get(operator.BuiltinOptionsType()), operator.BuiltinOptions())
    options |= _options(_MORE_OPTIONS.get(operator.BuiltinOptions2Type()), operator.BuiltinOptions2())
    return OperatorEntry(_OPERATORS.get(number, f"builtin operator {number}"), *tensors, options, None)


def _options(kind: str | None, table: Any) -> dict[str, Any]:
    if table is None or kind is None or kind == "NONE":
        return {}
    reader = getattr(tflite, kind)()
    reader.Init(table.Bytes, table.Pos)
    return {
        keyword: _each(reader, name) if hasattr(reader, f"{name}Length") else getattr(reader, name)()
        for name, keyword in _fields(kind).items()
    }


@cache
def _fields(kind: str) -> dict[str, str]:
    """Each field's accessor in a generated class, and its name in the schema."""
    helpers = r"^(_|Init$|GetRootAs)|(Identifier|AsNumpy|Length|IsNone)$"
    names = [
        name for name in vars(getattr(tflite, kind)) if not re.search(helpers, name) and name not in _IGNORED_OPTIONS
    ]
    return {name: re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower() for name in names}
