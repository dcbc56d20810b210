"""The conformance kit passes a right backend, and catches each wrong one with a message that says where."""

import dataclasses
import inspect
import itertools
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest

import ferrule
from ferrule import layers
from ferrule.graph import Descriptor
from ferrule.plugin import (
    SHARED_HOST_CAPABILITIES,
    SHARED_HOST_MEMORY,
    ArrayWorkload,
    BackendInfo,
    FunctionStep,
    HostMemory,
    Support,
    Workload,
    hookimpl,
)
from ferrule.testing import Conformance, generator, recipes


def negate(x, y):
    np.negative(x, out=y)


@dataclasses.dataclass
class Negating(Workload):
    kernel: object = negate

    def bind(self, inputs, outputs, sizes):
        return FunctionStep(lambda: self.kernel(inputs[0].array, outputs[0].array))


@dataclasses.dataclass(eq=False)
class Plugin:
    """By default, a right backend that negates float32."""

    workload: object = lambda layer: Negating()
    claims: object = lambda layer: layer.descriptor == layers.Activation("neg") and layer.output.dtype == np.float32
    memory: object = None
    capabilities: frozenset = frozenset()

    @hookimpl
    def ferrule_describe_backend(self):
        return BackendInfo("suspect", capabilities=frozenset(self.capabilities))

    @hookimpl
    def ferrule_layer_support(self, layer):
        return Support.yes() if self.claims(layer) else Support.no("not this one")

    @hookimpl
    def ferrule_create_workload(self, layer):
        return self.workload(layer)

    @hookimpl
    def ferrule_tensor_handles(self):
        return self.memory


def failures(plugin):
    """Run each test of the kit with each of its arguments, as pytest would, and give the messages."""
    ferrule.register(plugin)
    try:
        kit, messages = type("Kit", (Conformance,), {"backend": "suspect"})(), []
        arguments = kit.arguments()
        for test in (getattr(kit, name) for name in dir(kit) if name.startswith("test_")):
            for values in itertools.product(*(arguments[name] for name in inspect.signature(test).parameters)):
                try:
                    test(*values)
                except AssertionError as error:
                    messages.append(str(error))
        return messages
    finally:
        ferrule.unregister("suspect")


def with_kernel(kernel):
    return Plugin(lambda layer: Negating(kernel))


def wrong_last_value(x, y):
    negate(x, y)
    y.reshape(-1)[-1] += 0.01


def skips_the_last_value(x, y):
    negate(x.reshape(-1)[:-1], y.reshape(-1)[:-1])


def writes_past_the_end(x, y):
    negate(x, y)
    end = y.ctypes.data - y.base.ctypes.data + y.nbytes
    y.base[end : end + 1] = 0  # The slice cannot leave the block.


def changes_its_input(x, y):
    negate(x, y)
    x[...] = y


def rounds_halves_away_from_zero(layer):
    scale, zero = layer.descriptor.quantisation.scale, layer.descriptor.quantisation.zero_point

    def quantize(x):
        steps = (x / np.float32(scale)).astype(np.float64)
        return np.clip(np.trunc(steps + np.copysign(0.5, steps)) + zero, -128, 127).astype(np.int8)

    return ArrayWorkload(quantize)


class KeepsTheFirstSize(Negating):
    def bind(self, inputs, outputs, sizes):
        count = vars(self).setdefault("count", inputs[0].size)
        return FunctionStep(lambda: negate(*(handle.array.reshape(-1)[:count] for handle in (*inputs, *outputs))))


class IsChangedByBinding(Negating):
    def bind(self, inputs, outputs, sizes):
        self.handles = *inputs, *outputs
        return FunctionStep(lambda: negate(*(handle.array for handle in self.handles)))


class KeepsTheFirstArrays(Negating):
    def bind(self, inputs, outputs, sizes):
        seen = {}
        return FunctionStep(lambda: negate(seen.setdefault("input", inputs[0].array), outputs[0].array))


class IgnoresMoves(Negating):
    def bind(self, inputs, outputs, sizes):
        x, y = inputs[0].array, outputs[0].array
        return FunctionStep(lambda: negate(x, y))


class MovingMemory(HostMemory):
    moves_handles = True
    move = type(SHARED_HOST_MEMORY).move


class IgnoresOffsets(HostMemory):
    def view(self, block, offset, shape, dtype):
        return super().view(block, 0, shape, dtype)


class MapsACopy(HostMemory):
    @contextmanager
    def map(self, handle):
        yield handle.array.copy()


class AdoptsACopy(HostMemory):
    def adopt(self, source):
        return self.tensor(source)


class RoundsOffsets(HostMemory):
    sub_tensor_alignment = 4

    def view(self, block, offset, shape, dtype):
        return super().view(block, offset // 64 * 64, shape, dtype)


WRONG = {
    "value": (with_kernel(wrong_last_value), "'y0' is wrong"),
    "unwritten value": (with_kernel(skips_the_last_value), "'y0' is wrong"),
    "rounding": (
        Plugin(rounds_halves_away_from_zero, lambda layer: layer.kind == "Quantize" and layer.output.dtype == np.int8),
        "Arrays are not equal",
    ),
    "write past the output": (with_kernel(writes_past_the_end), "bytes past its end were overwritten"),
    "changed input": (with_kernel(changes_its_input), "it was changed"),
    "stale shape": (Plugin(lambda layer: KeepsTheFirstSize()), "In run 1"),
    "workload changed by binding": (Plugin(lambda layer: IsChangedByBinding()), "bound to all shapes first"),
    "stale external array": (
        Plugin(lambda layer: KeepsTheFirstArrays(), memory=SHARED_HOST_MEMORY),
        "other arrays from the caller",
    ),
    "views": (Plugin(memory=IgnoresOffsets()), "fails write_and_read"),
    "mapping": (Plugin(memory=MapsACopy()), "Changes to a mapped array are lost"),
    "no adoption": (Plugin(capabilities={"zero_copy"}), "adopt() refuses"),
    "adoption by copy": (Plugin(memory=AdoptsACopy(), capabilities={"zero_copy"}), "is a copy"),
    "no sub-tensors": (Plugin(capabilities={"sub_tensors"}), "no sub_tensor_alignment"),
    "misplaced sub-tensors": (Plugin(memory=RoundsOffsets(), capabilities={"sub_tensors"}), "fails sub_tensors"),
    "no moves": (Plugin(capabilities={"replaces_handles"}), "does not set moves_handles"),
    "ignored moves": (
        Plugin(lambda layer: IgnoresMoves(), memory=MovingMemory(), capabilities={"replaces_handles"}),
        "It declares 'replaces_handles'",
    ),
    "no clock": (Plugin(capabilities={"device_timing"}), "gives no time"),
}


@pytest.mark.parametrize(
    "plugin",
    [
        Plugin(),
        Plugin(memory=SHARED_HOST_MEMORY, capabilities=SHARED_HOST_CAPABILITIES),
        Plugin(memory=MovingMemory(), capabilities={"replaces_handles"}),
    ],
    ids=["own memory", "shared memory", "moving memory"],
)
def test_a_right_backend_passes(plugin):
    assert failures(plugin) == []


@pytest.mark.parametrize("fault", WRONG)
def test_a_wrong_backend_is_caught(fault):
    plugin, complaint = WRONG[fault]
    assert complaint in "\n".join(failures(plugin))


def test_a_failure_names_the_case_the_seed_and_the_layer():
    message = failures(with_kernel(wrong_last_value))[0]
    assert "Backend 'suspect' fails the case 'typed_activation-neg-float32' with seed 0" in message
    assert "Activation(function='neg', alpha=0.0, beta=0.0) of float32[size0, size1]" in message


def test_a_recipe_depends_on_its_seed_alone():
    def feeds(seed):
        case, _ = recipes.RECIPES[0].build(seed)
        return [array.tobytes() for array in case.feeds().values()]

    assert feeds(1) == feeds(1) != feeds(2)


@dataclasses.dataclass(frozen=True)
class Novel(Descriptor):
    def infer(self, inputs, require):
        return inputs[0]


def test_a_kind_without_cases_is_reported_until_it_has_a_generator(monkeypatch, recwarn):
    monkeypatch.setattr(layers, "Novel", Novel, raising=False)
    monkeypatch.setattr(layers, "__all__", ["Novel"])
    monkeypatch.setattr(recipes, "RECIPES", [])
    with pytest.warns(UserWarning, match="no generator for Novel"):
        recipes.warn_of_kinds_without_cases(0)
    generator(size=[1, 5])(lambda case, size: case.add(Novel(), case.data((size,))))
    recipes.warn_of_kinds_without_cases(0)
    assert not recwarn


def test_the_kit_can_be_imported_without_pytest():
    subprocess.run([sys.executable, "-c", "import sys, ferrule.testing; sys.exit('pytest' in sys.modules)"], check=True)
