"""RNN, GRU and LSTM."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from ferrule.formats.lowering import control, movement
from ferrule.formats.lowering.linear import dense
from ferrule.formats.onnx.node import Node, operator
from ferrule.graph import Tensor

Function: TypeAlias = Callable[[Node, Tensor, float, float], Tensor]
# Each activation, with the defaults of those of alpha and beta that it takes.
_ACTIVATIONS: dict[str, tuple[Function, tuple[float, ...]]] = {
    "relu": (lambda node, x, a, b: node.apply("relu", x), ()),
    "tanh": (lambda node, x, a, b: node.apply("tanh", x), ()),
    "sigmoid": (lambda node, x, a, b: node.apply("sigmoid", x), ()),
    "softplus": (lambda node, x, a, b: node.apply("softplus", x), ()),
    "softsign": (lambda node, x, a, b: node.over(x, node.plus(node.apply("abs", x), 1)), ()),
    "elu": (lambda node, x, a, b: node.apply("elu", x, a), (1,)),
    "leakyrelu": (lambda node, x, a, b: node.apply("leaky_relu", x, a), (0.01,)),
    "thresholdedrelu": (lambda node, x, a, b: node.select(node.compare(x, "greater", a), x, 0), (1,)),
    "hardsigmoid": (lambda node, x, a, b: node.apply("hard_sigmoid", x, a, b), (0.2, 0.5)),
    "affine": (lambda node, x, a, b: node.plus(node.times(x, a), b), (1, 0)),
    "scaledtanh": (lambda node, x, a, b: node.times(node.apply("tanh", node.times(x, b)), a), (1, 1)),
}


class _Activation(NamedTuple):
    function: Function
    alpha: float = 0.0
    beta: float = 0.0


@dataclass(frozen=True)
class _Cell:
    """One direction's parameters. A step takes the states, then one row of the input through its weights and bias."""

    recurrent: Tensor
    bias: Tensor | None
    peepholes: Tensor | None
    activations: Sequence[_Activation]
    clip: float | None = None
    linear_before_reset: int = 0
    input_forget: int = 0

    def _activate(self, node: Node, index: int, x: Tensor, clipped: bool = True) -> Tensor:
        function, alpha, beta = self.activations[index]
        return function(node, node.apply("clip", x, -self.clip, self.clip) if self.clip and clipped else x, alpha, beta)

    def rnn(self, node: Node, hidden: Tensor, row: Tensor) -> list[Tensor]:
        return [self._activate(node, 0, node.plus(row, dense(node, hidden, self.recurrent, self.bias)))]

    def gru(self, node: Node, hidden: Tensor, row: Tensor) -> list[Tensor]:
        counts = [2 * hidden.shape[1], hidden.shape[1]]
        rows, weights = movement.split(node, row, 1, counts), movement.split(node, self.recurrent, 0, counts)
        biases = movement.split(node, self.bias, 0, counts) if self.bias else [None, None]
        gates = self._activate(node, 0, node.plus(rows[0], dense(node, hidden, weights[0], biases[0])))
        update, reset = movement.split_evenly(node, gates, 1, 2)
        if self.linear_before_reset:
            recalled = node.times(reset, dense(node, hidden, weights[1], biases[1]))
        else:
            recalled = dense(node, node.times(reset, hidden), weights[1], biases[1])
        fresh = self._activate(node, 1, node.plus(rows[1], recalled))
        return [node.plus(node.times(node.minus(1, update), fresh), node.times(update, hidden))]

    def lstm(self, node: Node, hidden: Tensor, cell: Tensor, row: Tensor) -> list[Tensor]:
        """The gates are stored as input, output, forget, cell."""
        sums = movement.split_evenly(node, node.plus(row, dense(node, hidden, self.recurrent, self.bias)), 1, 4)
        peepholes = movement.split_evenly(node, self.peepholes, 0, 3) if self.peepholes else []

        def gate(index: int, cell: Tensor) -> Tensor:
            return self._activate(
                node, 0, node.plus(sums[index], node.times(peepholes[index], cell)) if peepholes else sums[index]
            )

        admit = gate(0, cell)
        forget = node.minus(1, admit) if self.input_forget else gate(2, cell)
        cell = node.plus(node.times(forget, cell), node.times(admit, self._activate(node, 1, sums[3])))
        return [node.times(gate(1, cell), self._activate(node, 2, cell, clipped=False)), cell]


_KINDS: dict[str, tuple[Callable[..., list[Tensor]], list[str]]] = {
    "RNN": (_Cell.rnn, ["Tanh"]),
    "GRU": (_Cell.gru, ["Sigmoid", "Tanh"]),
    "LSTM": (_Cell.lstm, ["Sigmoid", "Tanh", "Tanh"]),
}


def _activations(names: Sequence[str], alphas: Sequence[float], betas: Sequence[float]) -> list[_Activation]:
    """The alphas and betas go, in order, to the functions that take them."""
    supplies = iter(alphas), iter(betas)
    chosen = (_ACTIVATIONS[name.lower()] for name in names)
    return [_Activation(f, *map(next, supplies, defaults)) for f, defaults in chosen]


def _run(
    node: Node,
    step: Callable[..., list[Tensor]],
    states: Sequence[Tensor],
    rows: Tensor,
    active: Tensor | None,
    reverse: bool,
) -> list[Tensor]:
    """The outputs of all steps, then the last states. Where a sequence is not `active`, its states stand still."""

    def plain(inner: Node, *taken: Tensor) -> list[Tensor]:
        following = step(inner, *taken)
        return [*following, following[0]]

    def masked(inner: Node, *taken: Tensor) -> list[Tensor]:
        *rest, on = taken
        following = step(inner, *rest)
        return [
            *(inner.select(on, new, old) for new, old in zip(following, rest, strict=False)),
            inner.select(on, following[0], 0),
        ]

    flipped = [0] if reverse else []
    sliced = [movement.flip(node, tensor, flipped) for tensor in (rows, active) if tensor]
    *last, outputs = control.scan(node, masked if active else plain, states, sliced)
    return [movement.flip(node, outputs, flipped), *last]


@operator(*_KINDS)
def recurrent(
    node: Node,
    x: Tensor,
    weights: Tensor,
    recurrence: Tensor,
    bias: Tensor | None = None,
    lengths: Tensor | None = None,
    hidden: Tensor | None = None,
    cell: Tensor | None = None,
    peepholes: Tensor | None = None,
    *,
    direction: str = "forward",
    layout: int = 0,
    hidden_size: int = 0,
    activations: Sequence[str] = (),
    activation_alpha: Sequence[float] = (),
    activation_beta: Sequence[float] = (),
    **options: Any,
) -> list[Tensor]:
    step, defaults = _KINDS[node.op_type]
    reversals = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}[direction]
    functions = _activations(activations or defaults * len(reversals), activation_alpha, activation_beta)
    x, zeros = node.move_axis(x, layout, 0), node.filled((x.shape[1 - layout], recurrence.shape[2]), 0, x.dtype)
    active = lengths and node.compare(node.iota(x.shape[0], 0, 3, lengths.dtype), "less", node.with_axis(lengths, 1))

    def own(tensor: Tensor, index: int, axis: int = 0) -> Tensor:
        return movement.unstack(node, tensor, axis, len(reversals))[index]

    results = []
    for index, reverse in enumerate(reversals):
        biases = movement.split_evenly(node, own(bias, index), 0, 2) if bias else [None, None]
        chosen = functions[index * len(defaults) :]
        parameters = _Cell(own(recurrence, index), biases[1], peepholes and own(peepholes, index), chosen, **options)
        initial = [hidden, cell] if node.op_type == "LSTM" else [hidden]
        states = [node.reshape(own(state, index, layout), zeros.shape) if state else zeros for state in initial]
        results.append(
            _run(
                node, partial(step, parameters), states, dense(node, x, own(weights, index), biases[0]), active, reverse
            )
        )
    outputs, *states_by_direction = zip(*results, strict=True)
    y = node.stack(outputs, 1)
    return [node.move_axis(y, 2, 0) if layout else y, *(node.stack(pair, layout) for pair in states_by_direction)]
