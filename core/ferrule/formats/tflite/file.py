"""A TFLite file's contents as plain Python values."""

import math
import re
import struct
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import tflite
from flatbuffers import flexbuffers

from ferrule.errors import ModelError, UnsupportedError
from ferrule.formats.tflite.sparse import densified
from ferrule.graph import Array, Quantisation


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
_MALFORMED = struct.error, ValueError, TypeError, LookupError, ArithmeticError, AttributeError, MemoryError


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
        subgraphs = [_subgraph(subgraph, model, data) for subgraph in _each(model, "Subgraphs")]
        signatures = {_text(entry.SignatureKey()): _signature(entry) for entry in _each(model, "SignatureDefs")}
    except (*_MALFORMED, ModelError) as error:
        raise ModelError(f"{description} is a damaged TFLite model: {error}") from None
    return File(subgraphs, signatures)


def custom_options(payload: bytes) -> dict[str, Any]:
    """A custom operator's options, which are usually a flexbuffer map."""
    try:
        return dict(flexbuffers.Loads(payload)) if payload else {}
    except _MALFORMED:
        raise ModelError("its options are not a flexbuffer map") from None


def _each(table: Any, vector: str) -> list[Any]:
    return [getattr(table, vector)(index) for index in range(getattr(table, f"{vector}Length")())]


def _text(value: bytes | None) -> str:
    return (value or b"").decode(errors="replace")


def _signature(entry: tflite.SignatureDef) -> Signature:
    inputs, outputs = ({_text(t.Name()): t.TensorIndex() for t in _each(entry, side)} for side in ("Inputs", "Outputs"))
    return Signature(entry.SubgraphIndex(), inputs, outputs)


def _subgraph(subgraph: tflite.SubGraph, model: tflite.Model, data: bytes) -> Subgraph:
    tensors = [_tensor(tensor, model, data) for tensor in _each(subgraph, "Tensors")]
    operators = [_operator(operator, model) for operator in _each(subgraph, "Operators")]
    return Subgraph(tensors, _each(subgraph, "Inputs"), _each(subgraph, "Outputs"), operators)


def _tensor(tensor: tflite.Tensor, model: tflite.Model, data: bytes) -> TensorEntry:
    kind, shape = _TYPES.get(tensor.Type(), str(tensor.Type())), tuple(_each(tensor, "Shape"))
    quantisation = _quantisation(tensor.Quantization(), len(shape)) if "INT" in kind else None
    stored, value = _bytes(model.Buffers(tensor.Buffer()), data), None
    if stored.size and kind in _DTYPES:
        value = _nibbles(stored)[: math.prod(shape)] if kind == "INT4" else stored.view(_DTYPES[kind].newbyteorder("<"))
        if sparsity := tensor.Sparsity():
            value = densified(value, shape, sparsity)
        value = np.require(value.reshape(shape), requirements="A")
    declared = tuple(_each(tensor, "ShapeSignature")) or shape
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


def _operator(operator: tflite.Operator, model: tflite.Model) -> OperatorEntry:
    code = model.OperatorCodes(operator.OpcodeIndex())
    number = max(code.BuiltinCode(), code.DeprecatedBuiltinCode())
    tensors = _each(operator, "Inputs"), _each(operator, "Outputs")
    if number == tflite.BuiltinOperator.CUSTOM:
        return OperatorEntry(_text(code.CustomCode()), *tensors, {}, bytes(_each(operator, "CustomOptions")))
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
