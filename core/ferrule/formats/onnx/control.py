"""Branches and loops."""

import itertools
from collections.abc import Sequence
from functools import partial

import onnx

from ferrule.errors import UnsupportedError
from ferrule.formats.lowering import control, movement
from ferrule.formats.onnx.importer import import_graph
from ferrule.formats.onnx.node import Node, operator
from ferrule.graph import Tensor


def _call(graph: onnx.GraphProto, node: Node, *inputs: Tensor) -> list[Tensor]:
    names = [value.name for value in graph.input]
    return import_graph(graph, node.builder, node.scope.inner(dict(zip(names, inputs, strict=True))))


@operator("If")
def if_(
    node: Node, condition: Tensor, *, then_branch: onnx.GraphProto, else_branch: onnx.GraphProto
) -> Sequence[Tensor]:
    return control.branch(node, condition, partial(_call, then_branch), partial(_call, else_branch))


@operator("Loop")
def loop(
    node: Node, limit: Tensor | None, condition: Tensor | None, *carried: Tensor, body: onnx.GraphProto
) -> Sequence[Tensor]:
    holds = node.filled(condition.shape if condition else (), True, bool)  # Or the body would not be running.
    return control.loop(
        node, lambda inner, turn, *rest: _call(body, inner, turn, holds, *rest), limit, condition or holds, carried
    )


@operator("Scan")
def scan(
    node: Node,
    *inputs: Tensor,
    body: onnx.GraphProto,
    num_scan_inputs: int,
    scan_input_axes: Sequence[int] = (),
    scan_input_directions: Sequence[int] = (),
    scan_output_axes: Sequence[int] = (),
    scan_output_directions: Sequence[int] = (),
) -> Sequence[Tensor]:
    if node.opset < 9:
        raise UnsupportedError("it needs opset 9 or newer")
    carried = len(inputs) - num_scan_inputs
    taken = itertools.zip_longest(inputs[carried:], scan_input_axes, scan_input_directions)
    sliced = [movement.flip(node, node.move_axis(x, axis or 0, 0), [0] if back else []) for x, axis, back in taken]
    results = control.scan(node, partial(_call, body), inputs[:carried], sliced)
    given = itertools.zip_longest(results[carried:], scan_output_axes, scan_output_directions)
    stacks = [node.move_axis(movement.flip(node, y, [0] if back else []), 0, axis or 0) for y, axis, back in given]
    return [*results[:carried], *stacks]
