"""Ways to damage a model: in its bytes, or in one of its fields, which gets past the parser."""

import contextlib

import flatbuffers
import numpy as np
import onnx
from ai_edge_litert import schema_py_generated as schema
from google.protobuf.message import Message

_SMALL = [-2, -1, -1, 0, 0, 1, 1, 2, 2, 3, 4, 5, 7, 9, 16, 17]
_LARGE = [-100, 100, 255, 1000, 65537, 2**24, 2**30, 2**31 - 1, -(2**31), 2**31, 2**32 + 1, 2**62, 2**63 - 1, -(2**63)]
_FLOATS = [0.0, -0.0, -1.0, 0.5, 3.0, 1e-45, 1e-20, 1e9, 3e38, np.inf, -np.inf, np.nan]


def mutated(data, rng):
    if rng.random() < 0.25:
        return _with_other_bytes(bytearray(data), rng)
    return (_with_other_tflite_fields if data[4:8] == b"TFL3" else _with_other_onnx_fields)(data, rng)


def number(old, rng):
    if isinstance(old, float | np.floating):
        return rng.choice(_FLOATS)
    return rng.choice([int(old) + rng.choice([-1, 1]), rng.choice(_SMALL), rng.choice(_SMALL), rng.choice(_LARGE)])


def with_other_element(array, rng):
    array = np.array(array)
    if array.size and array.dtype.kind in "iuf":
        place = rng.randrange(array.size)
        with contextlib.suppress(OverflowError, ValueError), np.errstate(all="ignore"):
            array.flat[place] = number(array.flat[place], rng)
    return array


def _with_other_bytes(data, rng):
    for _ in range(rng.choice([1, 1, 2, 4])):
        place = rng.randrange(len(data) + 1)
        match rng.randrange(12):
            case 0:
                del data[place : place + rng.choice([1, 4, len(data)])]
            case 1:
                data[place:place] = data[rng.randrange(place + 1) :][:8]
            case 2 | 3 | 4 | 5:
                data[place & ~3 : (place & ~3) + 4] = (number(0, rng) % 2**32).to_bytes(4, "little")
            case _:
                data[place : place + 1] = [rng.choice([0, 1, 2, 127, 128, 255, rng.randrange(256)])]
    return bytes(data)


def _change_list(values, rng, change):
    place = rng.randrange(len(values))
    match rng.randrange(8):
        case 0:
            del values[place]
        case 1:
            values.append(values[place])
        case _:
            values[place] = change(values[place])


def _onnx_fields(message):
    for field, value in message.ListFields():
        if field.name not in ("doc_string", "producer_name", "ir_version"):
            if not isinstance(value, Message):
                yield message, field
            if field.message_type and not (field.name == "output" and isinstance(message, onnx.GraphProto)):
                for inner in [value] if isinstance(value, Message) else value:
                    yield from _onnx_fields(inner)


def _with_other_onnx_fields(data, rng):
    model = onnx.load_model_from_string(data)
    for _ in range(rng.choice([1, 1, 2, 3])):
        fields = list(_onnx_fields(model))
        names = ["", *(name for node in model.graph.node for name in (*node.input, *node.output))]
        weights = [1 if field.message_type or field.name == "name" else 6 for _, field in fields]
        with contextlib.suppress(ValueError, TypeError, KeyError):  # The field cannot hold what was chosen.
            _change_onnx_field(*rng.choices(fields, weights)[0], names, rng)
    return model.SerializeToString()


def _change_onnx_field(message, field, names, rng):
    def changed(old):
        if isinstance(old, str):
            return rng.choice(names)
        return rng.choice([b"", b"\xff", old[1:], b"VALID", b"edge"]) if isinstance(old, bytes) else number(old, rng)

    value = getattr(message, field.name)
    if field.name == "raw_data":
        dtype = onnx.helper.tensor_dtype_to_np_dtype(message.data_type)
        message.raw_data = with_other_element(np.frombuffer(value, dtype), rng).tobytes()
    elif field.name == "op_type":
        message.op_type = rng.choice(_ONNX_OPERATORS)
    elif field.name == "dim_value" and rng.random() < 0.3:
        message.dim_param = "size"
    elif isinstance(value, int | float | str | bytes):
        setattr(message, field.name, changed(value))
    else:
        _change_list(value, rng, changed)


_ONNX_OPERATORS = sorted(entry.name for entry in onnx.defs.get_all_schemas() if not entry.domain)


def _tflite_fields(table):
    for name, value in vars(table).items():
        members = [member for member in (value if isinstance(value, list) else [value]) if hasattr(member, "Pack")]
        for member in members:
            yield from _tflite_fields(member)
        if isinstance(value, int | float | np.ndarray) and name not in _IGNORED:
            yield from [(table, name)] * (3 if name in ("shape", "data") or "Options" in type(table).__name__ else 1)


_IGNORED = {"version", "hasRank", "debugMetadataIndex", "externalBuffer", "largeCustomOptionsSize", "size", "offset"}


def _with_other_tflite_fields(data, rng):
    model = schema.ModelT.InitFromPackedBuf(data, 0)
    for table, name in rng.choices(list(_tflite_fields(model)), k=rng.choice([1, 1, 2, 3])):
        setattr(table, name, _other_tflite_value(table, name, rng))
    builder = flatbuffers.Builder()
    try:
        builder.Finish(model.Pack(builder), b"TFL3")
    except (TypeError, OverflowError):  # A field cannot hold what was chosen.
        return _with_other_tflite_fields(data, rng)
    return bytes(builder.Output())


def _other_tflite_value(table, name, rng):
    value = getattr(table, name)
    if name == "builtinCode":
        table.deprecatedBuiltinCode = 0
        return rng.randrange(162)
    if name == "shape" and rng.random() < 0.2:
        table.shapeSignature = [rng.choice([-1, int(size)]) for size in value]
        return value
    if not isinstance(value, np.ndarray):
        return not value if isinstance(value, bool) else number(value, rng)
    if name == "data" and value.size % 4 == 0:
        return with_other_element(value.view(np.int32), rng).view(np.uint8)
    return rng.choice([value[1:], np.append(value, value[:1]), *[with_other_element(value, rng)] * 6])
