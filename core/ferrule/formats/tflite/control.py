"""Branches, loops, calls and variables."""

from collections.abc import Sequence
from functools import partial

from ferrule.formats.lowering import control
from ferrule.formats.tflite.importer import call
from ferrule.formats.tflite.operation import Operation, Resource, operator
from ferrule.graph import Tensor, TensorInfo


def _call(op: Operation, subgraph: int, inputs: Sequence[Tensor]) -> list[Tensor]:
    return call(op.builder, op.scope, subgraph, inputs)


@operator("IF", takes="stored")
def if_(
    op: Operation, condition: Tensor, *inputs: Tensor, then_subgraph_index: int, else_subgraph_index: int
) -> Sequence[Tensor]:
    then, otherwise = (partial(_call, subgraph=n, inputs=inputs) for n in (then_subgraph_index, else_subgraph_index))
    return control.branch(op, condition, then, otherwise)


@operator("WHILE", takes="stored")
def while_(op: Operation, *inputs: Tensor, cond_subgraph_index: int, body_subgraph_index: int) -> Sequence[Tensor]:
    """A tensor that the body hands on unchanged is not carried, so that weights stay constants."""
    body = op.scope.file.subgraphs[body_subgraph_index]
    changing = [index for index, (a, b) in enumerate(zip(body.inputs, body.outputs, strict=True)) if a != b]

    def complete(carried: Sequence[Tensor]) -> list[Tensor]:
        return list((dict(enumerate(inputs)) | dict(zip(changing, carried, strict=True))).values())

    def turn(inner: Operation, number: Tensor, *carried: Tensor) -> list[Tensor]:
        results = _call(inner, body_subgraph_index, complete(carried))
        return [*_call(inner, cond_subgraph_index, results), *(results[index] for index in changing)]

    [condition] = _call(op, cond_subgraph_index, inputs)
    return complete(control.loop(op, turn, None, condition, [inputs[index] for index in changing]))


@operator("STABLEHLO_COMPOSITE", takes="stored")
def composite(op: Operation, *inputs: Tensor, decomposition_subgraph_index: int, **description: object) -> list[Tensor]:
    return _call(op, decomposition_subgraph_index, inputs)


@operator("CALL_ONCE")
def call_once(op: Operation, *, init_subgraph_index: int) -> list[Tensor]:
    op.scope.variables.initialising = True
    results = _call(op, init_subgraph_index, [])
    op.scope.variables.initialising = False
    return results


@operator("VAR_HANDLE")
def var_handle(op: Operation, *, container: bytes | None, shared_name: bytes | None) -> Resource:
    return Resource("variable " + b"/".join([container or b"", shared_name or b""]).decode(errors="backslashreplace"))


@operator("READ_VARIABLE", takes="any")
def read_variable(op: Operation, resource: Resource) -> Tensor:
    [declared] = op.outputs
    return op.scope.variables.read(
        resource.name, TensorInfo(declared.default_shape, declared.dtype, declared.quantisation)
    )


@operator("ASSIGN_VARIABLE", takes="any")
def assign_variable(op: Operation, resource: Resource, value: Tensor) -> list[Tensor]:
    op.scope.variables.write(op, resource.name, value)
    return []
