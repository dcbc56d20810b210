"""Small TFLite files, made in memory, and their comparison with LiteRT."""

from dataclasses import dataclass

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from cases import assert_matches
from ferrule import Session


@dataclass(eq=False)
class Entry:
    """A tensor of a file. `value` is an example for an input, and gives only the type and shape of a result."""

    role: str
    value: np.ndarray
    scale: object = None
    zero: object = 0
    axis: int = 0
    signature: list | None = None
    stored: bytes | None = None
    sparsity: object = None
    type: str | None = None


def fed(value, *quantisation, **fields):
    return Entry("input", np.asarray(value), *quantisation, **fields)


def const(value, *quantisation, **fields):
    return Entry("constant", np.asarray(value), *quantisation, **fields)


def ints(*values):
    return const(np.array(values, np.int32))


def scalar(value):
    return const(np.int32(value))


def variable(shape, dtype=np.float32, *quantisation):
    return Entry("variable", np.zeros(shape, dtype), *quantisation)


def result(dtype=np.float32, *quantisation, shape=(), **fields):
    return Entry("result", np.zeros(shape, dtype), *quantisation, **fields)


def table(kind, **fields):
    made = getattr(schema, f"{kind}T")()
    assert set(fields) <= set(vars(made))
    vars(made).update(fields)
    return made


@dataclass
class Op:
    """`options` is a table, or the bytes of a custom operator. Plain arrays among the inputs are fed."""

    code: str
    inputs: list
    outputs: list
    options: object = None

    def __post_init__(self):
        self.inputs = [fed(x) if isinstance(x, np.ndarray | np.generic) else x for x in self.inputs]


def op(code, inputs, outputs=None, kind=None, **fields):
    return Op(code, inputs, outputs or [result()], kind and table(f"{kind}Options", **fields))


@dataclass
class Subgraph:
    """By default it takes every input that its operators read, and gives the outputs of the last."""

    operators: list
    inputs: list | None = None
    outputs: list | None = None

    def __post_init__(self):
        used = [x for entry in self.operators for x in (*entry.inputs, *entry.outputs) if x]
        if self.inputs is None:
            self.inputs = [x for x in dict.fromkeys(used) if x.role == "input"]
        if self.outputs is None:
            self.outputs = self.operators[-1].outputs
        self.tensors = list(dict.fromkeys([*self.inputs, *used, *self.outputs]))

    def positions(self, entries):
        return [self.tensors.index(x) if x else -1 for x in entries]


def _tensor(entry, name, model):
    kind = getattr(schema.TensorType, entry.type or entry.value.dtype.name.upper())
    tensor = table("Tensor", name=name, shape=list(entry.value.shape), type=kind, shapeSignature=entry.signature)
    tensor.isVariable, tensor.sparsity = entry.role == "variable", entry.sparsity
    if entry.role == "constant":
        tensor.buffer = len(model.buffers)
        model.buffers.append(table("Buffer", data=np.frombuffer(entry.stored or entry.value.tobytes(), np.uint8)))
    if entry.scale is not None:
        scales = np.ravel(entry.scale).tolist()
        zeros = [entry.zero] * len(scales)
        tensor.quantization = table(
            "QuantizationParameters", scale=scales, zeroPoint=zeros, quantizedDimension=entry.axis
        )
    return tensor


def _operator(entry, subgraph, model):
    made = table("Operator", opcodeIndex=len(model.operatorCodes))
    made.inputs, made.outputs = subgraph.positions(entry.inputs), subgraph.positions(entry.outputs)
    number = getattr(schema.BuiltinOperator, entry.code, schema.BuiltinOperator.CUSTOM)
    code = table("OperatorCode", builtinCode=number, deprecatedBuiltinCode=min(number, 127))
    code.version = 2 if entry.code == "BROADCAST_TO" else 1  # LiteRT has no version 1 of it.
    model.operatorCodes.append(code)
    if number == schema.BuiltinOperator.CUSTOM:
        code.customCode, made.customOptions = entry.code, list(entry.options or b"")
    elif entry.options:
        kind = type(entry.options).__name__[:-1]
        if hasattr(schema.BuiltinOptions, kind):
            made.builtinOptionsType, made.builtinOptions = getattr(schema.BuiltinOptions, kind), entry.options
        else:
            made.builtinOptions2Type, made.builtinOptions2 = getattr(schema.BuiltinOptions2, kind), entry.options
    return made


def _signature(key, number, inputs, outputs, subgraph):
    def named(names, entries):
        pairs = zip(names, subgraph.positions(entries), strict=True)
        return [table("TensorMap", name=name, tensorIndex=position) for name, position in pairs][::-1]

    sides = {"inputs": named(inputs, subgraph.inputs), "outputs": named(outputs, subgraph.outputs)}
    return table("SignatureDef", signatureKey=key, subgraphIndex=number, **sides)


def serialised(*subgraphs, signatures=()):
    """A signature is (key, subgraph number, input names, output names). Tensors are named t0, t1 and so on."""
    model = table("Model", version=3, buffers=[table("Buffer")], operatorCodes=[], subgraphs=[])
    for subgraph in subgraphs:
        made = table(
            "SubGraph", inputs=subgraph.positions(subgraph.inputs), outputs=subgraph.positions(subgraph.outputs)
        )
        made.tensors = [_tensor(entry, f"t{index}", model) for index, entry in enumerate(subgraph.tensors)]
        made.operators = [_operator(entry, subgraph, model) for entry in subgraph.operators]
        model.subgraphs.append(made)
    model.signatureDefs = [_signature(*entry, subgraphs[entry[1]]) for entry in signatures]
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def litert_of(data, delegated=False):
    """A function from a list of inputs to a list of outputs."""
    resolver = OpResolverType.AUTO if delegated else OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = Interpreter(model_content=data, num_threads=1, experimental_op_resolver_type=resolver)

    def run(arrays):
        pairs = list(zip(interpreter.get_input_details(), arrays, strict=True))
        for details, array in pairs:
            if tuple(details["shape"]) != array.shape:
                interpreter.resize_tensor_input(details["index"], array.shape, strict=True)
        interpreter.allocate_tensors()
        for details, array in pairs:
            interpreter.set_tensor(details["index"], array)
        interpreter.invoke()
        return [interpreter.get_tensor(details["index"]) for details in interpreter.get_output_details()]

    return run


def ferrule_of(data):
    """Likewise."""
    session = Session(data, backends=["reference"])
    return lambda arrays: list(session.run(dict(zip(session.inputs, arrays, strict=True))).values())


def check(*subgraphs, runs=None, delegated=False, tolerance=1e-4, steps=1):
    """Compare with LiteRT, by default on the examples twice, which shows state. `steps` is for quantised results."""
    main, data = subgraphs[0], serialised(*subgraphs)
    ours, theirs = ferrule_of(data), litert_of(data, delegated)
    for arrays in runs or [[entry.value for entry in main.inputs]] * 2:
        for got, wanted, entry in zip(ours(arrays), theirs(arrays), main.outputs, strict=True):
            assert_matches(got, np.asarray(wanted), tolerance, steps if entry.scale else 0)
