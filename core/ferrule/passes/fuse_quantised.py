"""Turns dequantise, compute, quantise groups into quantised layers."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from ferrule import reference
from ferrule.graph import Descriptor, Graph, Layer, Quantisation, Tensor, TensorInfo, dims, layers, quantised
from ferrule.passes.rewriter import Rewriter, rewrite

_BIAS_TOLERANCE = 0.05  # How far rounding a bias to an integer may move a result, in steps of the output.


def fuse_quantised(graph: Graph) -> Graph:
    """Constants that no quantised layer takes end up dequantised."""
    if not any(isinstance(layer.descriptor, layers.Dequantize) for layer in graph.layers):
        return graph
    return rewrite(graph, _move_stored_constant, _fuse, _dequantise_constant)


def _stored(tensor: Tensor, new: Rewriter) -> Tensor | None:
    """The quantised tensor whose real values `tensor` holds."""
    source = new.producer(tensor, layers.Dequantize)
    return source.inputs[0] if source else None


def _move_stored_constant(layer: Layer, new: Rewriter) -> Tensor | None:
    """Rearrange weights before they are dequantised instead of after, if their scales stay on one axis."""
    if not isinstance(layer.descriptor, layers.Reshape | layers.Transpose) or layer.descriptor.symbols:
        return None
    stored = _stored(layer.inputs[0], new)
    if not stored or stored.value is None or not stored.info.quantisation or not stored.value.size:
        return None
    parts = [np.broadcast_to(part, stored.value.shape) for part in stored.info.quantisation.arrays(stored.rank)]
    values, scales, points = (new.known(new.add(layer.descriptor, new.constant(p))) for p in (stored.value, *parts))
    assert values is not None and scales is not None and points is not None
    varying = [a for a in range(values.ndim) if np.ptp(scales, axis=a).any() or np.ptp(points, axis=a).any()]
    if len(varying) > 1:
        return None
    line = tuple(slice(None) if axis in varying else 0 for axis in range(values.ndim))
    moved = new.constant(values, Quantisation(scales[line], points[line], *varying))
    return new.add(layers.Dequantize(layer.output.dtype), moved)


def _fuse(layer: Layer, new: Rewriter) -> Tensor | None:
    if not isinstance(layer.descriptor, layers.Quantize) or layer.output.info.per_channel:
        return None
    [real], output, activation = layer.inputs, layer.output.info, None
    if exact := _fuse_mean(real, output, new) or _multiply_steps(real, output, new):
        return exact
    if (clamp := new.private_producer(real, layers.Activation)) and clamp.descriptor.bounds:
        [real], activation = clamp.inputs, clamp.descriptor
    source = new.private_producer(real, Descriptor)
    x = source and source.inputs and _stored(source.inputs[0], new)
    if not source or not x or not _fits(x, output):
        return None
    descriptor, rest = source.descriptor, _other_inputs(source.descriptor, x, source.inputs[1:], output, new)
    if rest is None:
        return None
    if isinstance(descriptor, layers.Activated) and not descriptor.activation:
        descriptor = dataclasses.replace(descriptor, quantisation=output.quantisation, activation=activation)
    elif isinstance(descriptor, layers.Pooling2d) and not activation:
        descriptor = dataclasses.replace(descriptor, quantisation=output.quantisation)
    elif activation or not isinstance(descriptor, layers.Movement) or x.info.quantisation != output.quantisation:
        return None
    return new.add(descriptor, x, *rest, name=source.name)


def _fuse_mean(real: Tensor, output: TensorInfo, new: Rewriter) -> Tensor | None:
    """A mean over adjacent axes is global average pooling, whose sum is exact."""
    reshape = new.private_producer(real, layers.Reshape)
    source = new.private_producer(reshape.inputs[0] if reshape else real, layers.Reduce)
    x = source and source.descriptor.reduction == "mean" and _stored(source.inputs[0], new)
    if not source or not x or not _fits(x, output) or not (axes := sorted(source.descriptor.axes)):
        return None
    first, end = axes[0], axes[-1] + 1
    if end - first != len(axes) or 0 in x.shape:
        return None
    pooling = layers.Pooling2d("average", layout="NHWC", quantisation=output.quantisation)
    if (x.rank, axes) == (4, [2, 3]):
        pooling = dataclasses.replace(pooling, layout="NCHW")
    elif (x.rank, axes) != (4, [1, 2]):
        outer, length, inner = map(dims.product, (x.shape[:first], x.shape[first:end], x.shape[end:]))
        x = new.reshape(x, (outer, 1, length, inner))
    return new.reshape(new.add(pooling, x, name=source.name), output.shape)


def _multiply_steps(real: Tensor, output: TensorInfo, new: Rewriter) -> Tensor | None:
    """Two computed matrices of bytes are multiplied as whole numbers, whose float32 sums are exact up to 2 ** 24."""
    source = new.private_producer(real, layers.BatchMatMul)
    operands = [_as_steps(x, new) for x in source.inputs] if source and real.dtype == np.float32 else [None, None]
    if not source or not operands[0] or not operands[1]:
        return None
    (a, a_scale), (b, b_scale) = operands[0], operands[1]
    step = quantised.scale(output) / (a_scale * b_scale)
    if not 2.0**-100 < step < 2.0**100:
        return None
    quantise = layers.Quantize(output.dtype, Quantisation(step, quantised.zero_point(output)))
    stored = new.add(quantise, new.add(source.descriptor, a, b, name=source.name))
    return new.reinterpret(stored, output.quantisation)


def _as_steps(real: Tensor, new: Rewriter) -> tuple[Tensor, float] | None:
    """Dequantised bytes as floats that count steps from their zero point, and the size of a step."""
    if (moved := new.producer(real, layers.Transpose)) and (steps := _as_steps(moved.inputs[0], new)):
        return new.transpose(steps[0], moved.descriptor.order), steps[1]
    x = _stored(real, new)
    if not x or x.dtype.itemsize > 1 or x.info.per_channel:
        return None
    counted = new.reinterpret(x, Quantisation(1, quantised.zero_point(x.info)))
    return new.add(layers.Dequantize(), counted), quantised.scale(x.info).item()


def _fits(x: Tensor, output: TensorInfo) -> bool:
    """Whether a quantised layer can lead from x to that output."""
    return x.dtype == output.dtype and x.dtype.itemsize <= 2 and not x.info.per_channel


def _other_inputs(
    descriptor: Descriptor, x: Tensor, others: Sequence[Tensor], output: TensorInfo, new: Rewriter
) -> list[Tensor] | None:
    """The quantised form of the inputs after the first, or None if the layer has to stay in floats."""
    if not others:
        return []
    second = _stored(others[0], new)
    if not second or second.dtype.itemsize > 2 or not second.info.quantisation:
        return None
    if isinstance(descriptor, layers.Multiplication):
        return [second] if second.dtype == x.dtype and not second.info.per_channel else None
    if not isinstance(descriptor, layers.Weighted) or second.info.quantisation.axis:
        return None
    biases = [_integer_bias(bias, x.info, second.info, output, new) for bias in others[1:]]
    return [second, *filter(None, biases)] if all(biases) else None


def _integer_bias(bias: Tensor, x: TensorInfo, weights: TensorInfo, output: TensorInfo, new: Rewriter) -> Tensor | None:
    source = _stored(bias, new) or bias
    if source.value is None:
        return None
    real = (
        source.value if source is bias else quantised.centred(source.value, source.info) * quantised.scale(source.info)
    )
    unit = quantised.scale(x) * quantised.scale(weights)
    steps = np.rint(real / unit)
    close = np.abs(steps * unit - real) <= _BIAS_TOLERANCE * quantised.scale(output)
    return new.constant(steps.astype(np.int32)) if (close & (np.abs(steps) < 2**31)).all() else None


def _dequantise_constant(layer: Layer, new: Rewriter) -> Tensor | None:
    match layer.descriptor, layer.inputs:
        case layers.Dequantize(), [Tensor(value=np.ndarray() as value, info=info)]:
            return new.constant(reference.evaluate(layer.descriptor, layer.output.info, [value], [info]))
    return None
