"""Loops whose turns are all alike, which a backend may run in one go."""

import numpy as np
import pytest

from ferrule import FerruleError, GraphBuilder, Session, layers
from ferrule.graph import dims


def scan(body, results, carried, sliced, others=()):
    """The body's inputs after the turn are the graph's too. Sliced ones gain a first axis."""
    outer, count = GraphBuilder(), dims.named("turns")
    names = [*carried, *sliced, *others]
    given = [outer.input(n, [count] * (n in sliced) + list(body.inputs[n].shape), body.inputs[n].dtype) for n in names]
    graph = body.build({"go": body.constant(True)} | {str(index): tensor for index, tensor in enumerate(results)})
    loop = layers.Loop.around(graph, [tensor.info for tensor in given[: len(carried)]], len(sliced), count)
    outputs = outer.add_multiple(loop, outer.add(layers.WriteSizes((count,), ())), outer.constant(True), *given)
    return outer.build({str(index): tensor for index, tensor in enumerate(outputs)})


def test_carried_tensors_rows_and_the_turn_all_move_on(backend):
    body = GraphBuilder()
    turn, total, row, gain = body.input("turn", [], np.int64), *(body.input(n, ["n"]) for n in ("total", "row", "gain"))
    total = body.add(layers.Addition(), body.add(layers.Multiplication(), total, gain), row)
    numbered = body.add(layers.Subtraction(), total, body.add(layers.Cast(np.float32), turn))
    session = Session(scan(body, [total, total, numbered], ["total"], ["row"], ["gain"]), backends=[backend])
    for turns, width in ((9, 3), (1, 3), (0, 2), (40, 5), (9, 3), (6, 0)):
        rows, gains = np.arange(turns * width, dtype=np.float32).reshape(turns, width), np.full(width, -1, np.float32)
        totals = [np.ones(width, np.float32)]
        for each in rows:
            totals.append(each - totals[-1])
        last, stacked, less_turns = session.run({"total": totals[0], "row": rows, "gain": gains}).values()
        np.testing.assert_array_equal(last, totals[-1])
        np.testing.assert_array_equal(stacked, np.array(totals)[1:])
        np.testing.assert_array_equal(less_turns, stacked - np.arange(turns)[:, None])


def test_a_bad_index_in_a_late_turn_is_reported(backend):
    body = GraphBuilder()
    _, index = body.input("turn", [], np.int64), body.input("index", [], np.int64)
    picked = body.add(layers.Gather(0), body.constant(np.float32([5, 6, 7])), index, name="pick")
    session = Session(scan(body, [picked], [], ["index"]), backends=[backend])
    with pytest.raises(FerruleError, match=r"pick.*3"):
        session.run({"index": np.array([0, 1, 2, 0, 3, 1])})
    assert session.run({"index": np.array([0, 1, 2, 0, 2, 1])})["0"].tolist() == [5, 6, 7, 5, 7, 6]
