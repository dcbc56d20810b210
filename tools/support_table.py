"""Writes docs/support.md by asking each backend about layers of every kind and type. --check only compares."""

import argparse
import difflib
import itertools
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from ferrule import ModelError, Quantisation, layers
from ferrule.graph import Layer, Tensor, TensorInfo
from ferrule.testing.case import EVERY_TYPE, INTEGERS
from ferrule.testing.recipes import RECIPES, offered_layers
from ferrule.testing.subject import Subject

PAGE = Path(__file__).resolve().parent.parent / "docs/support.md"
PLUGINS = ["neon", "cl"]
QUANTISED = ["int8", "uint8", "int16", "uint16"]
GROUPS = {
    "floats": ["float16", "float32", "float64"],
    "integers": INTEGERS,
    "quantised": [f"quantised {name}" for name in QUANTISED],
}
PARTLY = "\\*"
NOT_DATA = {"Select": 0, "Gather": 1, "GatherND": 1, "ScatterND": 1}  # The input that is a condition or indices.
INTRODUCTION = """# Support

The element types on which each backend runs each [layer](layers.md). [ONNX](onnx.md) and [TFLite](tflite.md) list the
operators that become these layers. `session.placement` says where each layer of a model runs, and why a backend
refused it. `python tools/support_table.py` writes this page, with `cl` on PoCL's CPU device.

- `reference` runs every type that a layer is defined on. "All" means the same types.
- "Floats" are float16, float32 and float64, and "integers" have 8 to 64 bits. "Quantised" ones have 8 or 16.
- A type is that of the data, or of the stored integers for `Quantize` and `Dequantize`.
- With \\*, the backend refuses some parameters on that type.
- Casts of the types of `ml_dtypes`, such as int4, need `reference`. `cl` casts bfloat16 to and from float32.
- The runtime itself carries out `If`, `Loop`, `ReadSizes` and `WriteSizes`.
"""


def type_of(layer: Layer) -> str:
    by_output = not layer.inputs or layer.kind in ("Select", "Quantize")
    info = (layer.output if by_output else layer.inputs[0]).info
    return f"quantised {info.dtype}" if info.quantisation else str(info.dtype)


def retyped(layer: Layer) -> Iterator[Layer]:
    """The layer on every type that it is defined on."""
    for element in [*((name, None) for name in EVERY_TYPE), *((name, Quantisation(1.0)) for name in QUANTISED)]:
        inputs = [
            tensor if NOT_DATA.get(layer.kind) == index else Tensor(tensor.name, TensorInfo(tensor.shape, *element))
            for index, tensor in enumerate(layer.inputs)
        ]
        try:
            yield Layer.create(layer.name, layer.descriptor, inputs)
        except ModelError:
            continue


def examples() -> dict[str, dict[str, list[Layer]]]:
    """The conformance kit's layers by kind and type, with one of each variant on all other types too."""
    found = [layer for recipe in RECIPES for layer in offered_layers(recipe, 0)]
    found.append(Layer.create("random", layers.Random("normal", (3,)), []))
    stored = Tensor("stored", TensorInfo((3,), "int8"))  # The kit's zero points do not fit every type.
    found.append(Layer.create("reinterpret", layers.Reinterpret(Quantisation(1.0)), [stored]))
    variants = {
        (layer.kind, *(value for value in vars(layer.descriptor).values() if isinstance(value, str))): layer
        for layer in found
        if not type_of(layer).startswith("quantised")
    }
    result: dict[str, dict[str, list[Layer]]] = defaultdict(lambda: defaultdict(list))
    for layer in itertools.chain(found, *map(retyped, variants.values())):
        result[layer.kind][type_of(layer)].append(layer)
    return result


def in_words(names: list[str]) -> str:
    groups = []
    for (group, members), mark in itertools.product(GROUPS.items(), ["", PARTLY]):
        marked = {member + mark for member in members}
        if marked <= set(names):
            groups.append(group + mark)
            names = [name for name in names if name not in marked]
    return ", ".join(groups + sorted(names)) or "none"


def cell(backend: Subject, by_type: dict[str, list[Layer]]) -> str:
    claims = {name: set(map(backend.claims, some)) for name, some in by_type.items()}
    names = [name + PARTLY * (False in answers) for name, answers in claims.items() if True in answers]
    return "all" if names == list(by_type) else in_words(names)


def page() -> str:
    backends = [Subject(name, {}) for name in PLUGINS]
    rows = [["Layer", "`reference`", *(f"`{name}`" for name in PLUGINS)], ["---"] * (2 + len(PLUGINS))]
    for kind, by_type in sorted(examples().items()):
        rows.append([f"`{kind}`", in_words(list(by_type)), *(cell(each, by_type) for each in backends)])
    return INTRODUCTION + "\n" + "".join(f"| {' | '.join(row)} |\n" for row in rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    if not parser.parse_args().check:
        PAGE.write_text(page())
    elif changes := list(difflib.unified_diff(PAGE.read_text().splitlines(), page().splitlines(), lineterm="")):
        raise SystemExit("\n".join([*changes, "docs/support.md is out of date: run python tools/support_table.py"]))
