"""Recurrent operators. Quantised ones compute in floats, and round their state at each step."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from ferrule.errors import UnsupportedError
from ferrule.formats.lowering import control, movement, reduction
from ferrule.formats.lowering.linear import dense
from ferrule.formats.tflite.operation import Operation, operator
from ferrule.graph import Tensor

_NORM_EPSILON = 1e-8


@dataclass(frozen=True)
class _Lstm:
    """One direction of an LSTM. The dicts are by gate: "i"nput, "f"orget, "c"ell and "o"utput."""

    weights: dict[str, Tensor]
    recurrent: dict[str, Tensor]
    peepholes: dict[str, Tensor]
    biases: dict[str, Tensor]
    norms: dict[str, Tensor]
    projection: Sequence[Tensor | None]
    state: int  # The position of the output state among the operator's inputs. The cell state follows it.
    fused_activation_function: int
    cell_clip: float
    proj_clip: float

    @classmethod
    def of(
        cls, tensors: Sequence[Tensor | None], norms: Sequence[Tensor | None], state: int, **options: Any
    ) -> "_Lstm":
        def gates(names: str, given: Sequence[Tensor | None]) -> dict[str, Tensor]:
            return {name: tensor for name, tensor in zip(names, given, strict=False) if tensor}

        weights, recurrent, biases = (gates("ifco", tensors[start : start + 4]) for start in (0, 4, 11))
        return cls(
            weights,
            recurrent,
            gates("ifo", tensors[8:11]),
            biases,
            gates("ifco", norms),
            tensors[15:17],
            state,
            **options,
        )

    def run(self, op: Operation, x: Tensor, inputs: Sequence[Any]) -> Tensor:
        """The outputs for x of shape [time, batch, features]."""
        bias = None if self.norms else op.concat([self.biases[gate] for gate in self.weights], 0)
        projected = dense(op, x, op.concat(list(self.weights.values()), 0), bias)
        step = partial(self._step, recurrent=op.concat([self.recurrent[gate] for gate in self.weights], 0))
        states = [op.reshape(t, (x.shape[1], t.shape[-1])) for t in inputs[self.state : self.state + 2]]
        hidden, cell, outputs = control.scan(op, step, states, [projected])
        op.update(self.state, hidden)
        op.update(self.state + 1, cell)
        return outputs

    def _step(self, op: Operation, hidden: Tensor, cell: Tensor, row: Tensor, recurrent: Tensor) -> list[Tensor]:
        parts = movement.split_evenly(op, op.plus(row, dense(op, hidden, recurrent)), 1, len(self.weights))
        sums = dict(zip(self.weights, parts, strict=True))

        def total(gate: str, cell: Tensor) -> Tensor:
            y = op.plus(sums[gate], op.times(cell, self.peepholes[gate])) if gate in self.peepholes else sums[gate]
            if not self.norms:
                return y
            return op.plus(
                op.times(reduction.standardised(op, y, 1, _NORM_EPSILON)[0], self.norms[gate]), self.biases[gate]
            )

        forget = op.apply("sigmoid", total("f", cell))
        admit = op.apply("sigmoid", total("i", cell)) if "i" in sums else op.minus(1, forget)
        fresh = op.activated(total("c", cell), self.fused_activation_function)
        cell = _clipped(op, op.plus(op.times(forget, cell), op.times(admit, fresh)), self.cell_clip)
        cell = op.real(op.as_input(cell, self.state + 1))
        hidden = op.times(op.apply("sigmoid", total("o", cell)), op.activated(cell, self.fused_activation_function))
        if weights := self.projection[0]:
            hidden = _clipped(op, dense(op, hidden, weights, self.projection[1]), self.proj_clip)
        hidden = op.real(op.as_input(hidden, self.state))
        return [hidden, cell, hidden]


def _clipped(op: Operation, x: Tensor, limit: float) -> Tensor:
    return op.apply("clip", x, -limit, limit) if limit > 0 else x


def _time_first(op: Operation, x: Tensor, time_major: bool) -> Tensor:
    """Swapping twice changes nothing, so this also turns results back."""
    return x if time_major else op.transpose(x, (1, 0, 2))


@operator("UNIDIRECTIONAL_SEQUENCE_LSTM")
def sequence_lstm(
    op: Operation, *inputs: Any, time_major: bool, diagonal_recurrent_tensors: bool = False, **options: Any
) -> Tensor:
    if diagonal_recurrent_tensors:
        raise UnsupportedError("diagonal recurrent weights are not supported")
    y = _Lstm.of(inputs[1:18], inputs[20:], 18, **options).run(op, _time_first(op, inputs[0], time_major), inputs)
    return _time_first(op, y, time_major)


@operator("LSTM")
def lstm(op: Operation, x: Tensor, *inputs: Tensor | None, kernel_type: int, **options: Any) -> Tensor:
    if kernel_type:
        raise UnsupportedError("the basic kernel is not supported")
    return op.without_axes(sequence_lstm(op, op.with_axis(x, 0), *inputs, time_major=True, **options), [0])


@operator("BIDIRECTIONAL_SEQUENCE_LSTM")
def bidirectional_lstm(
    op: Operation, *inputs: Any, time_major: bool, merge_outputs: bool, **options: Any
) -> list[Tensor]:
    if any(inputs[39:]):
        raise UnsupportedError("auxiliary inputs are not supported")
    x = _time_first(op, inputs[0], time_major)
    forward = _Lstm.of(inputs[1:18], (), 35, **options).run(op, x, inputs)
    backward = _Lstm.of(inputs[18:35], (), 37, **options).run(op, movement.flip(op, x, [0]), inputs)
    outputs = [_time_first(op, y, time_major) for y in (forward, movement.flip(op, backward, [0]))]
    return [op.concat(outputs, 2)] if merge_outputs else outputs


@operator("UNIDIRECTIONAL_SEQUENCE_RNN")
def sequence_rnn(
    op: Operation,
    x: Tensor,
    weights: Tensor,
    recurrent: Tensor,
    bias: Tensor,
    state: Tensor,
    *,
    time_major: bool,
    fused_activation_function: int,
) -> Tensor:
    def step(inner: Operation, hidden: Tensor, row: Tensor) -> list[Tensor]:
        return [inner.activated(inner.plus(row, dense(inner, hidden, recurrent)), fused_activation_function)] * 2

    hidden, outputs = control.scan(op, step, [state], [dense(op, _time_first(op, x, time_major), weights, bias)])
    op.update(4, hidden)
    return _time_first(op, outputs, time_major)


@operator("RNN")
def rnn(op: Operation, x: Tensor, *inputs: Tensor, **options: Any) -> Tensor:
    return op.without_axes(sequence_rnn(op, op.with_axis(x, 0), *inputs, time_major=True, **options), [0])


@operator("SVDF")
def svdf(
    op: Operation,
    x: Tensor,
    features: Tensor,
    times: Tensor,
    bias: Tensor | None,
    state: Tensor,
    *,
    rank: int,
    fused_activation_function: int,
) -> Tensor:
    """The state holds each filter's latest responses, oldest first."""
    batch, (filters, memory) = x.shape[0], times.shape
    kept = movement.take(op, op.reshape(state, (batch, filters, memory)), {2: (1, memory - 1, 1)})
    history = op.concat([kept, op.with_axis(op.real(op.as_input(dense(op, x, features), 4)), 2)], 2)
    op.update(4, history)
    terms = op.reshape(op.times(history, times), (batch, filters // rank, rank * memory))
    y = op.without_axes(op.reduce("sum", terms, [2]), [2])
    return op.activated(op.plus(y, bias) if bias else y, fused_activation_function)
