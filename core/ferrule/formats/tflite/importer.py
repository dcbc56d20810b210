"""Walks the subgraphs of a TFLite model and lowers each operator to layers."""

import dataclasses
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from ferrule.errors import InputError, ModelError, UnsupportedError
from ferrule.formats.extensions import Extensions
from ferrule.formats.lowering import ImportBuilder, blaming, refuse_operators
from ferrule.formats.lowering.calls import check_calls
from ferrule.formats.tflite.file import File, OperatorEntry, Signature, Subgraph, TensorEntry, custom_options
from ferrule.formats.tflite.operation import (
    CUSTOM_OPERATORS,
    OPERATORS,
    Complex,
    Definition,
    Operation,
    Scope,
    Value,
)
from ferrule.formats.tflite.variables import Variables
from ferrule.graph import (
    Graph,
    Tensor,
    TensorInfo,
)

_DEFAULT_SIGNATURE = "serving_default"
_CALLING = {"IF", "WHILE", "STABLEHLO_COMPOSITE", "CALL_ONCE"}


def import_model(file: File, extensions: Extensions, signature: str | None) -> Graph:
    operators = [entry for subgraph in file.subgraphs for entry in subgraph.operators]
    lacking = [entry for entry in operators if not _definition(entry)]
    refuse_operators(e.code for e in lacking if e.payload is None or e.code not in extensions.operators)
    builder = ImportBuilder()
    scope, chosen = Scope(file, Variables(builder), extensions), _signature(file, signature)
    with blaming("The model"):
        check_calls(chosen.subgraph, partial(_contents, file), "subgraph")
        main = file.subgraphs[chosen.subgraph]
        taken, given = _named(main, main.inputs, chosen.inputs), _named(main, main.outputs, chosen.outputs)
        inputs = {position: _input(builder, name, main.tensors[position]) for name, position in taken.items()}
        results = call(builder, scope, chosen.subgraph, [inputs[position] for position in main.inputs])
        outputs = {name: results[main.outputs.index(position)] for name, position in given.items()}
        if clash := outputs.keys() & scope.variables.current.keys():
            raise ModelError(f"an output has the name of a variable: {clash.pop()!r}")
    aliases = {main.tensors[position].name: name for name, position in taken.items()}
    return dataclasses.replace(
        builder.build(outputs | scope.variables.current),
        state=scope.variables.initial,
        aliases={alias: name for alias, name in aliases.items() if alias not in taken},
    )


def _contents(file: File, number: int) -> tuple[int, list[int]]:
    """A subgraph's number of operators, and the subgraphs that they run. A loop's condition is lowered twice."""
    if not 0 <= number < len(file.subgraphs):
        raise ModelError(f"index {number} is out of range for its {len(file.subgraphs)} subgraphs")
    operators = file.subgraphs[number].operators
    options = [entry.options for entry in operators if entry.code in _CALLING]
    called = [value for given in options for name, value in given.items() if name.endswith("subgraph_index")]
    return len(operators), called + [
        given["cond_subgraph_index"] for given in options if "cond_subgraph_index" in given
    ]


def _signature(file: File, name: str | None) -> Signature:
    if name is None:
        first = next(iter(file.signatures.values()), Signature(0, {}, {}))
        return file.signatures.get(_DEFAULT_SIGNATURE, first)
    if name not in file.signatures:
        raise InputError(f"The model has no signature {name!r}. It has {list(file.signatures) or 'none'}")
    return file.signatures[name]


def _named(subgraph: Subgraph, positions: Sequence[int], names: Mapping[str, int]) -> dict[str, int]:
    """In the subgraph's order. A tensor that the signature does not name goes by its own name."""
    result = {}
    for position in dict.fromkeys(positions):
        own = subgraph.tensors[position].name
        own = own if own and own not in result and own not in names else f"{own}:{position}"
        result.update(dict.fromkeys([name for name in names if names[name] == position] or [own], position))
    return result


def _input(builder: ImportBuilder, name: str, entry: TensorEntry) -> Tensor:
    return builder.input(name, [None if size < 0 else size for size in entry.shape], entry.dtype, entry.quantisation)


def _definition(entry: OperatorEntry) -> Definition | None:
    return (OPERATORS if entry.payload is None else CUSTOM_OPERATORS).get(entry.code)


def call(builder: ImportBuilder, scope: Scope, number: int, inputs: Sequence[Tensor]) -> list[Tensor]:
    """Add a subgraph's operators to the builder, and give its outputs."""
    walk = _Walk(builder, scope, number, inputs)
    for entry in walk.subgraph.operators:
        name = (walk.subgraph.tensors[entry.outputs[0]].name if entry.outputs else "") or entry.code
        with blaming(f"Operator {name!r} ({entry.code})"):
            walk.lower(name, entry)
    return [_tensor(walk.value(position)) for position in walk.subgraph.outputs]


class _Walk:
    """The values of one subgraph's tensors."""

    def __init__(self, builder: ImportBuilder, scope: Scope, number: int, inputs: Sequence[Tensor]) -> None:
        self.subgraph = scope.file.subgraphs[number]
        self._builder, self._scope = builder, scope
        self._values: dict[int, Value] = dict(zip(self.subgraph.inputs, inputs, strict=True))
        self._variables = {
            position: f"variable {number}.{position} {entry.name}"
            for position, entry in enumerate(self.subgraph.tensors)
            if entry.is_variable
        }

    def value(self, position: int) -> Value:
        entry = self.subgraph.tensors[position]
        if position in self._variables:
            info = TensorInfo(entry.default_shape, entry.dtype, entry.quantisation)
            return self._scope.variables.read(self._variables[position], info)
        if position not in self._values:
            dtype = entry.dtype
            if entry.value is None and 0 not in entry.default_shape:
                later = any(position in operator.outputs for operator in self.subgraph.operators)
                cause = ": the operators are out of order, or form a cycle" if later else ""
                raise ModelError(f"tensor {entry.name!r} is used before anything defines it{cause}")
            value = np.empty(entry.default_shape, dtype) if entry.value is None else entry.value
            self._values[position] = self._builder.constant(value, entry.quantisation)
        return self._values[position]

    def lower(self, name: str, entry: OperatorEntry) -> None:
        tensors = self.subgraph.tensors
        taken = [tensors[position] if position >= 0 else None for position in entry.inputs]
        variables = {index: self._variables[p] for index, p in enumerate(entry.inputs) if p in self._variables}
        op = Operation(
            self._builder, name, self._scope, entry.code, taken, [tensors[p] for p in entry.outputs], variables
        )
        result = _results(op, entry, [self.value(position) if position >= 0 else None for position in entry.inputs])
        results = result if isinstance(result, Sequence) else [result]
        if len(results) != len(op.outputs):
            raise ModelError(f"it gives {len(results)} outputs, but the file lists {len(op.outputs)}")
        for position, value in zip(entry.outputs, results, strict=True):
            self._values[position] = op.converted(value, tensors[position]) if isinstance(value, Tensor) else value
            if position in self._variables:
                self._scope.variables.write(op, self._variables[position], _tensor(self._values[position]))


def _results(op: Operation, entry: OperatorEntry, inputs: Sequence[Value | None]) -> Any:
    definition = _definition(entry)
    if definition is None:
        attributes = custom_options(entry.payload or b"")
        return op.scope.extensions.lower(entry.code, op.builder, op.name, _tensors(inputs), attributes)
    function = partial(
        definition.function, op, **(entry.options if entry.payload is None else {"options": entry.payload})
    )
    if definition.takes == "any":
        return function(*inputs)
    if definition.takes == "moved" and isinstance(inputs[0], Complex):
        return Complex(function(inputs[0].real, *inputs[1:]), function(inputs[0].imaginary, *inputs[1:]))
    tensors = _tensors(inputs)
    return function(*([x and op.real(x) for x in tensors] if definition.takes == "real" else tensors))


def _tensors(values: Sequence[Value | None]) -> list[Tensor | None]:
    return [None if value is None else _tensor(value) for value in values]


def _tensor(value: Value) -> Tensor:
    if not isinstance(value, Tensor):
        raise UnsupportedError(f"a {type(value).__name__.lower()} tensor is not supported here")
    return value
