"""Recurrent operators. Quantised ones round their state at each step.

An 8-bit LSTM sums its gates in integers and looks up its functions in tables, so that every backend gives the same
bits: a state that differs by one step never agrees again. The rest compute in floats.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np

from ferrule.errors import UnsupportedError
from ferrule.formats.lowering import control, movement, reduction
from ferrule.formats.lowering.linear import dense
from ferrule.formats.tflite.operation import Operation, activation, operator
from ferrule.graph import Array, Quantisation, Tensor, layers, quantised
from ferrule.passes.folding import FoldingBuilder

_NORM_EPSILON = 1e-8
_GATE_STEPS = Quantisation(2**-12)  # As in LiteRT, a gate's sum saturates at 8.
_RECURRENT_STEPS = Quantisation(2**-11)
_SIGMOID = layers.Activation("sigmoid")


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
        """The outputs for x of shape [time, batch, features]. All tensors arrive as they are stored."""
        hidden, cell = inputs[self.state : self.state + 2]
        narrow = [x, hidden, *self.weights.values(), *self.recurrent.values()]
        integers = not self.norms and all(t.info.quantisation and t.dtype.itemsize == 1 for t in narrow)
        integers = integers and cell.dtype == np.int16 and cell.info.quantisation is not None
        bias = None if self.norms else _joined(op, [self.biases[gate] for gate in self.weights])
        weights = _joined(op, list(self.weights.values()))
        projected = _gate_sums(op, x, weights, bias, _GATE_STEPS if integers else None)
        states = [op.reshape(op.real(t), (x.shape[1], t.shape[-1])) for t in (hidden, cell)]
        hidden, cell, outputs = control.scan(op, partial(self._step, integers=integers), states, [projected])
        op.update(self.state, hidden)
        op.update(self.state + 1, cell)
        return outputs

    def _step(self, op: Operation, hidden: Tensor, cell: Tensor, row: Tensor, integers: bool) -> list[Tensor]:
        recurrent = _joined(op, [self.recurrent[gate] for gate in self.weights])
        hidden = op.as_input(hidden, self.state) if integers else hidden
        fed_back = _gate_sums(op, hidden, recurrent, None, _RECURRENT_STEPS if integers else None)
        parts = movement.split_evenly(op, op.plus(row, fed_back), 1, len(self.weights))
        sums, squash = dict(zip(self.weights, parts, strict=True)), activation(self.fused_activation_function)

        def gate(name: str, function: layers.Activation | None, cell: Tensor) -> Tensor:
            y = sums[name]
            if name in self.peepholes:
                y = op.plus(y, op.times(cell, op.real(self.peepholes[name])))
            if self.norms:
                y = op.times(reduction.standardised(op, y, 1, _NORM_EPSILON)[0], op.real(self.norms[name]))
                y = op.plus(y, op.real(self.biases[name]))
            return _apply(op, function, op.add(layers.Quantize(np.int16, _GATE_STEPS), y) if integers else y)

        forget = gate("f", _SIGMOID, cell)
        admit = gate("i", _SIGMOID, cell) if "i" in sums else op.minus(1, forget)
        cell = op.plus(op.times(forget, cell), op.times(admit, gate("c", squash, cell)))
        cell = op.real(stored := op.as_input(_clipped(op, cell, self.cell_clip), self.state + 1))
        hidden = op.times(gate("o", _SIGMOID, cell), _apply(op, squash, stored if integers else cell))
        if weights := self.projection[0]:
            bias = self.projection[1]
            hidden = _clipped(op, dense(op, hidden, op.real(weights), bias and op.real(bias)), self.proj_clip)
        hidden = op.real(op.as_input(hidden, self.state))
        return [hidden, cell, hidden]


def _joined(op: Operation, parts: Sequence[Tensor]) -> Tensor:
    """The real values of the gates' weights or biases, one after another. Quantised constants stay recognisable."""
    if not all(part.is_constant and part.info.quantisation and not part.info.per_channel for part in parts):
        return op.concat([op.real(part) for part in parts], 0)
    rows = np.concatenate([np.full(len(np.asarray(part.value)), index) for index, part in enumerate(parts)])
    scales = np.array([quantised.scale(part.info) for part in parts])[rows]
    zero_points = np.array([quantised.zero_point(part.info) for part in parts])[rows]
    values = np.concatenate([np.asarray(part.value) for part in parts])
    return op.real(op.builder.constant(values, Quantisation(scales, zero_points, axis=0)))


def _gate_sums(op: Operation, x: Tensor, weights: Tensor, bias: Tensor | None, steps: Quantisation | None) -> Tensor:
    """With `steps`, x is widened to int16, and simplification makes one quantised layer of the product."""
    if steps is None or x.info.quantisation is None:
        return dense(op, op.real(x), weights, bias)
    wide = op.add(layers.Quantize(np.int16, x.info.quantisation), op.real(x))
    return op.real(op.add(layers.Quantize(np.int16, steps), dense(op, op.real(wide), weights, bias)))


def _apply(op: Operation, function: layers.Activation | None, x: Tensor) -> Tensor:
    """A function of floats, or of quantised int16 by a table."""
    if function is None or x.info.quantisation is None:
        return op.add(function, op.real(x)) if function else op.real(x)
    indices = op.cast(op.add(layers.Reinterpret(None), x), np.int32)
    return op.add(layers.Gather(0), op.builder.constant(_table(function, x.info.quantisation)), indices)


@lru_cache(8)
def _table(function: layers.Activation, steps: Quantisation) -> Array:
    """Negative values index it from the end."""
    stored = np.arange(2**16, dtype=np.uint16).view(np.int16).astype(np.float64)
    builder = FoldingBuilder()
    real = builder.constant((stored - steps.zero_point) * steps.scale)
    return np.asarray(builder.add(function, real).value, np.float32)


def _clipped(op: Operation, x: Tensor, limit: float) -> Tensor:
    return op.apply("clip", x, -limit, limit) if limit > 0 else x


def _time_first(op: Operation, x: Tensor, time_major: bool) -> Tensor:
    """Swapping twice changes nothing, so this also turns results back."""
    return x if time_major else op.transpose(x, (1, 0, 2))


@operator("UNIDIRECTIONAL_SEQUENCE_LSTM", takes="stored")
def sequence_lstm(
    op: Operation, *inputs: Any, time_major: bool, diagonal_recurrent_tensors: bool = False, **options: Any
) -> Tensor:
    if diagonal_recurrent_tensors:
        raise UnsupportedError("diagonal recurrent weights are not supported")
    y = _Lstm.of(inputs[1:18], inputs[20:], 18, **options).run(op, _time_first(op, inputs[0], time_major), inputs)
    return _time_first(op, y, time_major)


@operator("LSTM", takes="stored")
def lstm(op: Operation, x: Tensor, *inputs: Tensor | None, kernel_type: int, **options: Any) -> Tensor:
    if kernel_type:
        raise UnsupportedError("the basic kernel is not supported")
    return op.without_axes(sequence_lstm(op, op.with_axis(x, 0), *inputs, time_major=True, **options), [0])


@operator("BIDIRECTIONAL_SEQUENCE_LSTM", takes="stored")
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
