"""Models as exporters write them, against onnxruntime."""

import numpy as np
import onnx
import pytest
from onnx import helper

from cases import Case
from core.onnx_networks import Export
from core.onnx_oracle import check
from ferrule import InputError, ModelError, Session, load
from onnx_models import model, node


def ones(*shape):
    return np.ones(shape, np.float32)


@pytest.fixture
def e():
    return Export(Case())


def test_sizes_of_one_name_may_differ(e):
    y = e.Concat(e.Add("a", "b"), e.Transpose("b"), axis=0)
    runs = [{"a": e.random(*a), "b": e.random(*b)} for a, b in [((2, 2), (2, 2)), ((3, 1), (1, 1))]]
    exported = e.finish([y], runs[0], {"a": ["n", "n"], "b": ["n", "n"]})
    check(exported, *runs)
    with pytest.raises(InputError, match="sizes 2 and 3 do not broadcast"):
        Session(exported.SerializeToString(), backends=["reference"]).run({"a": ones(2, 2), "b": ones(3, 3)})


@pytest.mark.parametrize("size", [-1, None, "?", "n + 1"])
def test_ways_to_leave_a_size_open(e, size):
    check(e.finish([e.Neg("x")], {"x": ones(1, 1)}, {"x": [size, size]}), {"x": ones(2, 3)})


def test_an_input_with_an_initializer_is_a_constant():
    exported = model([node("Mul", ["x", "w"], ["y"])], {"x": ones(2), "w": ones(2)}, constants={"w": 3 * ones(2)})
    assert list(load(exported.SerializeToString()).inputs) == ["x"]
    check(exported, {"x": ones(2)})


def test_external_data(tmp_path):
    path = tmp_path / "model.onnx"
    exported = model([node("Mul", ["x", "w"], ["y"])], {"x": ones(2)}, constants={"w": 3 * ones(2)})
    onnx.save(exported, path, save_as_external_data=True, location="weights", size_threshold=0)
    assert Session(path, backends=["reference"]).run({"x": ones(2)})["y"].tolist() == [3, 3]
    with pytest.raises(ModelError, match="load the model from its path"):
        load(path.read_bytes())
    (tmp_path / "weights").write_bytes(b"abc")
    with pytest.raises(ModelError, match="external data"):
        load(path)
    (tmp_path / "weights").unlink()
    with pytest.raises(ModelError, match="external data"):
        load(path)


def test_local_functions(e):
    exported = e.finish([e.Square("x", domain="local")], {"x": ones(3)})
    body = [node("Mul", ["a", "a"], ["b"])]
    exported.functions.append(helper.make_function("local", "Square", ["a"], ["b"], body, exported.opset_import))
    exported.opset_import.append(helper.make_opsetid("local", 1))
    check(exported, {"x": e.random(3)})


def test_a_size_computed_in_floats_leaves_the_other_sizes_fixed(e):
    scaled = e.Floor(e.Mul(e.Cast(e.Shape("x", start=2), to=onnx.TensorProto.FLOAT), np.float32(1.5)))
    y = e.Resize("x", "", "", e.Concat(e.Shape("x", end=2), e.Cast(scaled, to=onnx.TensorProto.INT64), axis=0))
    exported = e.finish([y], {"x": ones(1, 3, 4, 4)}, {"x": [1, 3, "h", "w"]})
    assert load(exported.SerializeToString()).outputs[y].shape[:2] == (1, 3)
    check(exported, {"x": e.random(1, 3, 4, 6)}, {"x": e.random(1, 3, 3, 2)})


def test_a_size_that_reshape_fills_in_stays_fixed(e):
    x = e.conv("x", 1, 6, padded=False)
    y = e.Reshape(x, e.sizes(-1, e.size(x, 2), e.size(x, 3)))
    exported = e.finish([y], {"x": ones(2, 1, 4, 4)}, {"x": [2, 1, "h", "w"]})
    assert load(exported.SerializeToString()).outputs[y].shape[0] == 12
    check(exported, {"x": e.random(2, 1, 4, 6)})


def test_padding_to_a_multiple_needs_no_stage(e):
    y = e.Pad("x", e.sizes(0, e.Mod(e.Sub(8, e.Mod(e.size("x", 0), 8)), 8)))
    assert check(e.finish([y], {"x": ones(1)}, {"x": ["n"]}), {"x": ones(3)}, {"x": ones(16)})[0] == "Pad"


@pytest.mark.parametrize("seed", range(30))
def test_random_arithmetic_on_sizes(seed):
    case = Case(seed)
    e = Export(case)
    values = [e.size("x", 0), e.size("x", 1)]
    for _ in range(8):
        operator, a = case.pick("Add", "Sub", "Sub", "Mul", "Div", "Mod", "Min", "Max"), case.pick(*values)
        others = [] if operator in ("Div", "Mod") else values
        values.append(getattr(e, operator)(a, case.pick(*others, -3, 2, 5)))
    chosen = e.Where(e.Equal(values[-1], values[-2]), values[0], e.Cast(e.Cast(values[-3], to=6), to=7))
    exported = e.finish([e.sizes(*values, chosen)], {"x": ones(1, 1)}, {"x": ["a", "b"]})
    check(exported, *({"x": ones(*case.pair(0, 9))} for _ in range(4)))


def test_a_layer_whose_shape_alone_is_read_must_fit(e):
    y = e.ConstantOfShape(e.Shape(e.conv("x", 1, 1, 5, padded=False)))
    exported = e.finish([y], {"x": ones(1, 1, 5, 5)}, {"x": [1, 1, "h", "w"]})
    check(exported, {"x": ones(1, 1, 6, 7)})
    with pytest.raises(InputError, match="the padded input spans 4 pixels, but the kernel spans 5"):
        Session(exported.SerializeToString(), backends=["reference"]).run({"x": ones(1, 1, 4, 7)})


def test_the_parts_of_a_split_must_cover_an_open_size(e):
    exported = e.finish(e.Split("x", [1, 2], outputs=2), {"x": ones(3)}, {"x": ["n"]})
    with pytest.raises(InputError, match="its parts add up to 3, but the axis has size 4"):
        Session(exported.SerializeToString(), backends=["reference"]).run({"x": ones(4)})


def test_range_non_zero_and_reshape_from_values(e):
    picked = e.Gather("x", e.Reshape(e.NonZero(e.Greater("x", np.float32(0))), [-1]))
    steps = e.Range(0, e.Mul(e.size(picked, 0), 2), "step")
    outputs = [picked, steps, e.Reshape("x", "shape")]
    runs = [
        {"x": x, "step": np.array(step), "shape": np.array(shape)}
        for x, step, shape in [(e.random(6), 1, [2, -1]), (-ones(4), 3, [0, 1]), (ones(9), 4, [3, 3])]
    ]
    exported = e.finish(outputs, runs[0], {"x": ["n"]})
    check(exported, *runs)
    session = Session(exported.SerializeToString(), backends=["reference"])
    for wrong in ({"step": 0}, {"shape": [4, -1]}, {"shape": [-1, -1]}, {"shape": [-2, -3]}):
        with pytest.raises(InputError, match="These inputs do not fit"):
            session.run(runs[0] | wrong)


def branch(*nodes):
    return helper.make_graph(nodes, "branch", [], [helper.make_empty_tensor_value_info(nodes[-1].output[0])])


def test_branches_read_tensors_and_sizes_from_enclosing_graphs(e):
    shape, negative = e.Shape("x"), e.Neg("x")
    inner = node(
        "If",
        ["b"],
        ["inner"],
        then_branch=branch(node("Concat", ["x", negative], ["joined"], axis=0)),
        else_branch=branch(node("ConstantOfShape", [shape], ["zeros"])),
    )
    y = e.If("a", then_branch=branch(inner), else_branch=branch(node("Identity", [negative], ["same"])))
    choices = [(True, True, 2), (True, False, 3), (False, True, 3), (True, True, 1)]
    runs = [{"x": e.random(size), "a": np.array(a), "b": np.array(b)} for a, b, size in choices]
    check(e.finish([e.Exp(y), e.Shape(y)], runs[0], {"x": ["n"]}), *runs)


def test_a_branch_on_a_fixed_size_is_chosen_at_load(e):
    squeezed, same = branch(node("Squeeze", ["x"], ["squeezed"])), branch(node("Identity", ["x"], ["same"]))
    y = e.If(e.Equal(e.size("x", 0), 1), then_branch=squeezed, else_branch=same)
    assert load(e.finish([y], {"x": ones(1, 3)}).SerializeToString()).outputs[y].shape == (3,)


def dequantised(e, stored, scale=0.05, **attributes):
    return e.DequantizeLinear(stored, np.float32(scale), np.full(np.shape(scale), 3, np.int8), **attributes)


def weights(e, axis):
    return dequantised(e, e.case.values((4, 2, 3, 3), "int8"), np.linspace(0.001, 0.002, (4, 2)[axis]), axis=axis)


QDQ = {
    "Convolution2d": lambda e, x: e.Relu(e.Conv(x, weights(e, 0), e.random(4), group=2)),
    "TransposeConvolution2d": lambda e, x: e.ConvTranspose(x, weights(e, 1), strides=[2, 2], group=2),
    "Pooling2d": lambda e, x: e.AveragePool(x, kernel_shape=[3, 3], pads=[1] * 4),
    "DepthToSpace": lambda e, x: e.DepthToSpace(x, blocksize=2),
    "Multiplication": lambda e, x: e.Mul(x, dequantised(e, e.case.values((4, 1, 1), "int8"), 0.01)),
}


@pytest.mark.parametrize("kind", QDQ)
def test_quantised_groups_become_one_layer(e, kind):
    y = e.QuantizeLinear(QDQ[kind](e, dequantised(e, "x")), np.float32(0.05), np.int8(3))
    feeds = {"x": e.case.values((2, 4, 5, 6), "int8")}
    assert check(e.finish([y], feeds), feeds, steps=1) == ["Reinterpret", kind, "Reinterpret"]
