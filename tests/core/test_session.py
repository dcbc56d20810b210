"""A Session's arguments, the feeds that it takes and the outputs that it gives."""

import array
import itertools
import subprocess
import sys
from types import MappingProxyType

import numpy as np
import pytest

from cases import Case
from ferrule import GraphBuilder, InputError, Session, TensorInfo, layers

VALUES = np.arange(6, dtype=np.float32).reshape(2, 3)


def negating(dtype=np.float32, shape=("batch", 3), backend="reference", **options):
    builder = GraphBuilder()
    y = builder.add(layers.Activation("neg"), builder.input("image", shape, dtype))
    return Session(builder.build({"y": y}), backends=[backend], **options)


class ArrayLike:
    def __array__(self, dtype=None, copy=None):
        return VALUES


class Unconvertible:
    def __array__(self, dtype=None, copy=None):
        raise RuntimeError("call detach() first")


FEEDS = {
    "fortran order": np.asfortranarray(VALUES),
    "every other column": np.repeat(VALUES, 2, axis=1)[:, ::2],
    "negative strides": VALUES[::-1, ::-1].copy()[::-1, ::-1],
    "read-only": np.frombuffer(VALUES.tobytes(), np.float32).reshape(2, 3),
    "unaligned": np.frombuffer(b"." + VALUES.tobytes(), np.float32, offset=1).reshape(2, 3),
    "big-endian": VALUES.astype(">f4"),
    "a subclass": VALUES.view(np.recarray),
    "nested lists of integers": [[0, 1, 2], [3, 4, 5]],
    "a list of arrays": list(VALUES),
    "a buffer": memoryview(array.array("f", range(6))).cast("B").cast("f", (2, 3)),
    "another library's tensor": ArrayLike(),
}


@pytest.mark.parametrize("name", FEEDS)
def test_feeds_as_users_have_them(backend, name):
    got = negating(backend=backend).run(MappingProxyType({"image": FEEDS[name]}))["y"]
    np.testing.assert_array_equal(got, -VALUES, strict=True)


@pytest.mark.parametrize("value", [3, np.int64(3), np.array(3)], ids=repr)
def test_scalars(value):
    got = negating(np.int64, ()).run({"image": value})["y"]
    assert (type(got), got.shape, got.item()) == (np.ndarray, (), -3)


@pytest.mark.parametrize(
    ("feeds", "message"),
    [
        (
            {"imag": VALUES},
            r"no input named 'imag'. Did you mean 'image'\? Its inputs are 'image': float32\[batch, 3\]",
        ),
        ({"image": VALUES, 0: VALUES}, "no input named 0"),
        ({}, "needs 'image'"),
        (VALUES, "Pass a dict from input name to array, not ndarray"),
        ({"image": VALUES.astype(np.float64)}, "'image' must be float32, not float64. Convert it with astype"),
        ({"image": None}, "'image' must be float32, not None"),
        ({"image": "cat.png"}, "'image' must be float32, not 'cat.png'"),
        ({"image": [[1, 2, 3], [4]]}, "'image' must be an array of float32"),
        ({"image": Unconvertible()}, "'image' must be an array of float32: call detach"),
        ({"image": VALUES.T}, r"'image' must have shape \[batch, 3\], not \[3, 2\]"),
        ({"image": VALUES[0]}, r"'image' must have shape \[batch, 3\], not \[3\]"),
    ],
)
def test_wrong_feeds(feeds, message):
    with pytest.raises(InputError, match=message):
        negating().run(feeds)


@pytest.mark.parametrize("values", [[1.5], [300]])
def test_lists_must_fit_an_integer_input(values):
    with pytest.raises(InputError, match="int8"):
        negating(np.int8, [1]).run({"image": values})


def test_sizes_of_one_name_must_agree():
    case = Case()
    session = Session(case.graph(case.data(["n"]), case.data(["n"])), backends=["reference"])
    with pytest.raises(InputError, match="Size 'n' is 1 in input 'x0', but 2 in input 'x1'"):
        session.run({"x0": [1], "x1": [1, 2]})


@pytest.mark.parametrize(
    "options", [{"threads": 0}, {"threads": 1.5}, {"threads": "2"}, {"precision": "half"}], ids=str
)
def test_wrong_options(options):
    with pytest.raises(InputError, match=f"{next(iter(options))} must be"):
        negating(**options)


def test_inputs_and_outputs_are_described():
    session = negating(np.float16)
    info = TensorInfo(["batch", 3], np.float16)
    assert (session.inputs, session.outputs) == ({"image": info}, {"y": info})


def test_each_output_is_a_new_array_that_the_caller_owns(backend):
    case = Case()
    x, constant = case.data([2, 3]), case.constant(VALUES)
    y = case.add(layers.Multiplication(), x, constant)
    views = [case.add(layers.Reshape([6]), tensor) for tensor in (x, y, y)]
    session, feeds = Session(case.graph(x, constant, y, y, *views), backends=[backend]), case.feeds()
    first, second = session.run(feeds), session.run(feeds)
    arrays = [*first.values(), *second.values()]
    assert all(output.flags.writeable and output.flags.c_contiguous for output in arrays)
    assert not any(np.shares_memory(a, b) for a, b in itertools.combinations([*arrays, feeds["x0"], VALUES], 2))


def test_importing_ferrule_loads_no_format_library_and_no_plugin():
    code = "import sys, ferrule; print([name for name in sys.modules if name.startswith(('onnx', 'ferrule_'))])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
