"""Small devices, and sizes that are too large."""

import numpy as np
import pytest

from cases import Case
from ferrule import FerruleError, GraphBuilder, Session, layers
from ferrule_cl.arguments import divisor
from ferrule_cl.plans import LocalMemory
from ferrule_cl.workloads import base
from networks import random_network


def local_bytes(arguments):
    return sum(argument.nbytes for argument in arguments if isinstance(argument, LocalMemory))


def session_of(descriptor, *shapes, dtype="float32"):
    builder = GraphBuilder()
    inputs = [builder.input(f"x{index}", shape, dtype) for index, shape in enumerate(shapes)]
    return Session(builder.build({"y": builder.add(descriptor, *inputs, name="culprit")}), backends=["cl"])


@pytest.mark.parametrize("seed", range(3))
def test_a_small_mali(pretend, launches, seed):
    pretend("small_mali")
    case = Case("mali", seed)
    case.check("cl", *random_network(case))
    assert max(group_size for _, group_size, _ in launches) <= 16
    assert max(local_bytes(arguments) for name, _, arguments in launches if name == "convolution") <= 32


def test_slices_fit_the_local_memory(pretend, launches, monkeypatch):
    monkeypatch.setenv("FERRULE_CL_PORTABLE", "1")
    for limit in (32768, 1024):
        launches.clear()
        pretend("desktop", local_bytes=limit)
        case = Case("slices")
        case.check("cl", case.convolve(case.data((1, 1, 1, 2048)), 4, (1, 1), layout="NHWC", activation=None))
        [(_, _, arguments)] = launches
        assert (local_bytes(arguments) > 1024) == (limit > 1024)


def test_an_arena_beyond_the_devices_limit(pretend):
    pretend("small_mali", allocation_bytes=1 << 16)
    session = session_of(layers.Activation("relu"), ["n"])
    with pytest.raises(FerruleError, match=r"at most 65536 bytes in one buffer: try a smaller batch"):
        session.run({"x0": np.ones(1 << 14, np.float32)})
    assert session.run({"x0": np.float32([-1, 2])})["y"].tolist() == [0, 2]


def test_a_tensor_beyond_the_index_width(monkeypatch):
    monkeypatch.setattr(base, "MOST_ELEMENTS", 100)
    session = session_of(layers.Addition(), ["n", 1], [1, "n"])
    with pytest.raises(FerruleError, match=r"'culprit'.*\[11, 11\] is beyond the limit of 100 elements"):
        session.run({"x0": np.ones((11, 1), np.float32), "x1": np.ones((1, 11), np.float32)})


def test_a_parameter_beyond_the_index_width():
    session = session_of(layers.Pooling2d("max", (1, 1), strides=(1 << 40, 1)), [1, 1, 2, 2])
    with pytest.raises(FerruleError, match=r"'culprit'.*beyond the limit of 32-bit indices"):
        session.run({"x0": np.ones((1, 1, 2, 2), np.float32)})


@pytest.mark.parametrize("value", [1, 2, 3, 7, 641, 65535, 65537, 2**30 + 1, 2**31 - 1])
def test_divisors_are_exact_up_to_the_largest_index(value):
    _, multiplier, shift = np.frombuffer(divisor(value), np.uint32).tolist()
    last = (2**31 - 1) // value * value
    for n in (0, value - 1, value, last - 1, last, 2**31 - 1):
        assert ((n * multiplier >> 32) + n) % 2**32 >> shift == n // value


@pytest.mark.parametrize(
    ("descriptor", "shapes", "dtype", "reason"),
    [
        (layers.Addition(), [[2], [2]], "float64", "cannot compute with float64"),
        (layers.Addition(), [[2] * 9, [2]], "float32", "at most 8 dimensions, not 9"),
        (layers.Cast("int64"), [[2]], "float64", "cannot compute with float64"),
        (layers.Reduce("sum", (0,)), [[2]], "bool", "cannot add or multiply bool"),
    ],
)
def test_refusals_give_the_reason(descriptor, shapes, dtype, reason):
    with pytest.raises(FerruleError, match=reason):
        session_of(descriptor, *shapes, dtype=dtype)


def test_integer_division_never_traps():
    lowest, session = np.iinfo(np.int32).min, session_of(layers.Division(), [3], [3], dtype="int32")
    with pytest.raises(FerruleError, match=r"'culprit'.*division by zero"):
        session.run({"x0": np.int32([7, lowest, -7]), "x1": np.int32([0, -1, 2])})
    assert session.run({"x0": np.int32([7, lowest, -7]), "x1": np.int32([1, -1, 2])})["y"].tolist() == [7, lowest, -3]
