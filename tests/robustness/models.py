"""Models that stretch one limit each."""

import numpy as np
from onnx import TensorProto, helper

from onnx_models import model, node

X = {"x": np.ones(2, np.float32)}


def graph(nodes, inputs, outputs):
    return helper.make_graph(
        nodes, "body", *([*map(helper.make_empty_tensor_value_info, n)] for n in (inputs, outputs))
    )


def counting_loop(turns, depth=1, step="Add", rows=False, restart=False, steady=True):
    """Loops within loops, each of `turns` or endless, around one step on x.

    With `rows`, it gives every turn's result. To `restart` is to begin each inner loop from x again.
    Unless it is `steady`, each turn works out its condition.
    """
    inner = node(step, ["x0", "x0" if step == "Concat" else "x"], ["y0"], **({"axis": 0} if step == "Concat" else {}))
    for level in range(depth):
        taken = f"x{level + 1}" if level + 1 < depth and not restart else "x"
        test = (
            node("Identity", [f"go{level}"], [f"on{level}"])
            if steady
            else node("Less", [f"turn{level}", "turns"], [f"on{level}"])
        )
        body = graph(
            [inner, test], [f"turn{level}", f"go{level}", f"x{level}"], [f"on{level}", *[f"y{level}"] * (1 + rows)]
        )
        inner = node("Loop", ["turns" if turns else "", "", taken], ["last"] * rows + [f"y{level + 1}"], body=body)
    return model([inner], X, [f"y{depth}"], {"turns": np.int64(turns or 0)}), X


def nested_branches(depth):
    inner, feeds = node("Neg", ["x"], ["y0"]), X | {"flag": np.array(True)}
    for level in range(depth):
        branches = {"then_branch": graph([inner], [], [f"y{level}"]), "else_branch": graph([], [], ["x"])}
        inner = node("If", ["flag"], [f"y{level + 1}"], **branches)
    return model([inner], feeds, [f"y{depth}"]), feeds


def calling_functions(depth, calls):
    """Each function calls the next `calls` times, and the last negates."""
    opsets = [helper.make_opsetid("", 19), helper.make_opsetid("own", 1)]
    made = model([node("f0", ["x"], ["y"], domain="own")], X)
    made.opset_import.append(opsets[1])
    for level in range(depth):
        callee = (f"f{level + 1}", "own") if level + 1 < depth else ("Neg", "")
        nodes = [node(callee[0], [f"t{n}"], [f"t{n + 1}"], domain=callee[1]) for n in range(calls)]
        made.functions.append(helper.make_function("own", f"f{level}", ["t0"], [f"t{calls}"], nodes, opsets))
    return made


def filled(shape):
    """x times a tensor of ones, whose shape is a constant."""
    one = helper.make_tensor("one", TensorProto.FLOAT, [1], [1])
    nodes = [node("ConstantOfShape", ["shape"], ["ones"], value=one), node("Mul", ["ones", "x"], ["y"])]
    return model(nodes, {"x": np.ones((), np.float32)}, constants={"shape": np.int64(shape)})
