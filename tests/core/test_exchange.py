"""Handles as inputs and outputs, outputs that the caller supplies, and tensors that move no data."""

import numpy as np
import pytest

from cases import Case, assert_all_match
from ferrule import GraphBuilder, InputError, Session, layers
from ferrule.plugin import TensorHandle

VALUES = np.arange(12, dtype=np.float32).reshape(3, 4)


def squaring(backend, *extra_outputs):
    builder = GraphBuilder()
    x = builder.input("x", ["n", 4])
    tensors = {"y": builder.add(layers.Multiplication(), x, x), "same": x}
    return Session(builder.build({name: tensors[name] for name in ("y", *extra_outputs)}), backends=[backend])


def transfers(session, feeds):
    return [event.kernel for event in session.profile(feeds, runs=1).events if event.workload is None]


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


@pytest.mark.parametrize("wrap", [np.asarray, OnlyDLPack])
@pytest.mark.parametrize("order", "CF")
def test_supplied_outputs_are_filled_and_returned(backend, wrap, order):
    session, array = squaring(backend), np.zeros((3, 4), np.float32, order)
    supplied = wrap(array)
    assert session.run({"x": wrap(VALUES)}, outputs={"y": supplied})["y"] is supplied
    np.testing.assert_array_equal(array, VALUES**2)
    session.run({"x": VALUES + 1})
    np.testing.assert_array_equal(array, VALUES**2)


def test_an_output_may_overwrite_an_input(backend):
    builder = GraphBuilder()
    y = builder.add(layers.Transpose((1, 0)), builder.input("x", [40, 40]))
    session, values = Session(builder.build({"y": y}), backends=[backend]), Case().values((40, 40), "float32")
    for tensor in (values.copy(), session.memory(backend).tensor(values)):
        session.run({"x": tensor}, outputs={"y": tensor})
        np.testing.assert_array_equal(tensor, values.T)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"outputs": {"y": np.zeros((2, 4), np.float32)}}, r"'y' has shape \[3, 4\], but .* has \[2, 4\]"),
        ({"outputs": {"y": np.zeros((3, 4))}}, "'y' needs a writable tensor of float32"),
        ({"outputs": {"y": np.broadcast_to(np.float32(0), (3, 4))}}, "writable"),
        ({"outputs": {"y": [0.0]}}, "writable"),
        ({"outputs": {"yy": VALUES}}, "no output named 'yy'. Did you mean 'y'"),
        ({"keep": ["z"]}, "no output named 'z'"),
        ({"keep": "y"}, "a list of names"),
    ],
)
def test_wrong_destinations(arguments, message):
    with pytest.raises(InputError, match=message):
        squaring("reference").run({"x": VALUES}, **arguments)


def test_a_tensor_stays_with_its_backend_from_one_session_to_the_next(backend):
    first, second = squaring(backend), squaring(backend)
    kept = [first.run({"x": VALUES + shift}, keep=["y"])["y"] for shift in (0, 1)]
    assert all(isinstance(handle, TensorHandle) and handle.memory.kind == first.memory(backend).kind for handle in kept)
    for shift, handle in enumerate(kept):
        np.testing.assert_array_equal(second.run({"x": handle})["y"], (VALUES + shift) ** 4)
    assert transfers(second, {"x": kept[0]})[:1] in ([], ["direct"])
    np.testing.assert_array_equal(second.run({"x": VALUES})["y"], VALUES**2)


def test_handles_work_wherever_the_tensor_is_needed(backend):
    handle = squaring(backend).run({"x": VALUES}, keep=["y"])["y"]
    for session in (squaring("reference", "same"), squaring(backend, "same")):
        target = session.memory(session.placement[0].backend).empty((3, 4))
        outputs = session.run({"x": handle}, outputs={"same": target}, keep=["y"])
        np.testing.assert_array_equal(outputs["y"].numpy(), VALUES**4)
        np.testing.assert_array_equal(target.numpy(), VALUES**2)


def test_a_handle_of_the_wrong_type_or_shape(backend):
    session = squaring(backend)
    with pytest.raises(InputError, match="'x' must be float32, not int32"):
        session.run({"x": session.memory(backend).empty((3, 4), np.int32)})
    with pytest.raises(InputError, match=r"'x' must have shape \[n, 4\]"):
        session.run({"x": session.memory(backend).empty((3, 5))})


def test_a_memory_that_cannot_move_handles_gets_copies(installed):
    installed("products")
    session = squaring("products")
    handle, target = session.memory("products").tensor(VALUES), session.memory("products").empty((3, 4))
    assert transfers(session, {"x": handle}) == ["copy", "copy"]
    session.run({"x": handle}, outputs={"y": target})
    with target.map() as array:
        array += 1
    np.testing.assert_array_equal(target, VALUES**2 + 1)


def split_and_join(batch):
    case = Case()
    x = case.add(layers.Activation("tanh"), case.data([batch, 8, 4, 4]))
    halves = [case.add(layers.Slice((0, start, 0, 0), (batch, 4, 4, 4), (1,) * 4), x) for start in (4, 0)]
    parts = [case.add(layers.Activation(name), half) for name, half in zip(("relu", "abs"), halves, strict=True)]
    joined = case.add(layers.Concat(1), case.add(layers.Concat(1), *parts), case.add(layers.Activation("neg"), x))
    return case, case.graph(case.add(layers.Reshape((batch, 256)), joined), parts[0])


@pytest.mark.parametrize(("batch", "moving"), [(1, []), (2, ["Slice", "Slice", "Concat", "Concat"])])
def test_split_concat_and_reshape_move_data_only_where_parts_are_not_contiguous(backend, batch, moving):
    case, graph = split_and_join(batch)
    session, feeds = Session(graph, backends=[backend]), case.feeds()
    assert [workload.kind for workload in session.workloads if workload.kind != "Activation"] == moving
    x = np.tanh(feeds["x0"])
    first = np.maximum(x[:, 4:], 0)
    joined = np.concatenate([first, np.abs(x[:, :4]), -x], axis=1)
    assert_all_match(session.run(feeds), {"y0": joined.reshape(batch, 256), "y1": first})
