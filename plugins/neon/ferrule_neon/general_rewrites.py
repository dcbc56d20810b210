"""Sets apart the layers that the general kernels run, before any other pass meets them."""

import dataclasses

import numpy as np
import numpy.typing as npt

from ferrule.graph import Graph, Layer, Tensor, TensorInfo, dims, layers
from ferrule.passes import Rewriter, rewrite
from ferrule_neon.general import GeneralMatMul, GeneralReduce, GeneralResize, PartialSort, Rescale, working_type
from ferrule_neon.machine import Machine

FLOATS = (np.float32, np.float16)
NARROW_INTEGERS = (np.uint8, np.int8, np.uint16, np.int16)


def rewrite_general(graph: Graph, machine: Machine) -> Graph:
    return rewrite(graph, _rule) if any(map(_needs_rule, graph.layers)) else graph


def _needs_rule(layer: Layer) -> bool:
    match layer.descriptor:
        case layers.Reduce("product") | layers.ArgSort() | layers.ScatterND():
            return True
        case layers.Reduce() | layers.BatchMatMul() | layers.Resize() | layers.Softmax():
            return layer.output.dtype not in FLOATS
        case layers.FullyConnected() | layers.Convolution2d():
            return layer.output.dtype == np.float64
        case layers.Quantize():
            return not _is_plain_conversion(layer.inputs[0].info, layer.output.info)
        case layers.Dequantize():
            return not _is_plain_conversion(layer.output.info, layer.inputs[0].info)
    return False


def _is_plain_conversion(real: TensorInfo, stored: TensorInfo) -> bool:
    return real.dtype in FLOATS and stored.dtype in NARROW_INTEGERS and not stored.per_channel


def _rule(layer: Layer, new: Rewriter) -> Tensor | None:
    if isinstance(layer.descriptor, layers.Slice):
        return _sort_partly(layer.descriptor, layer, new)
    if not _needs_rule(layer):
        return None
    match layer.descriptor:
        case layers.Reduce() as reduce:
            return _reduce(reduce, layer, new)
        case layers.ScatterND(combination) as scatter if combination != "replace":
            x, indices, updates = layer.inputs
            return _cast(new.add(scatter, _working(x, new), indices, _working(updates, new)), x.dtype, new)
        case layers.BatchMatMul():
            return _product(layer.inputs[0], layer.inputs[1], layer.output.info, new)
        case layers.FullyConnected(activation=activation):
            x, weights, bias = new.with_bias(layer.inputs)
            rows = new.reshape(x, (1, *x.shape))
            y = _product(rows, new.transpose(weights, (1, 0)), x.info.with_shape((1, *layer.output.shape)), new)
            return new.add(layers.Addition(activation=activation), new.reshape(y, layer.output.shape), bias)
        case layers.Convolution2d() as convolution:
            return _convolution(convolution, layer, new)
        case layers.Softmax(axis):
            return _softmax(layer.inputs[0], axis, new)
        case layers.Resize() as resize:
            return _resize(resize, layer.inputs[0], new)
        case layers.Quantize() | layers.Dequantize():
            return _rescale(layer, new)
    return None


def _cast(x: Tensor, dtype: npt.DTypeLike, new: Rewriter) -> Tensor:
    return x if x.dtype == dtype else new.add(layers.Cast(dtype), x)


def _working(x: Tensor, new: Rewriter) -> Tensor:
    return _cast(x, working_type(x.dtype), new)


def _without_half(info: TensorInfo) -> TensorInfo:
    """No general layer gives float16, since a later pass widens that."""
    return TensorInfo(info.shape, np.float32) if info.dtype == np.float16 else info


def _reduce(reduce: layers.Reduce, layer: Layer, new: Rewriter) -> Tensor:
    [x], axes = layer.inputs, sorted(reduce.axes)
    if not axes:
        return x
    if axes[-1] - axes[0] + 1 > len(axes):
        x = new.transpose(x, [axis for axis in range(x.rank) if axis not in axes] + axes)
        reduce = layers.Reduce(reduce.reduction, tuple(range(x.rank - len(axes), x.rank)))
    y = new.add(GeneralReduce(_without_half(layer.output.info), reduce), _cast(x, _without_half(x.info).dtype, new))
    return _cast(y, x.dtype, new)


def _product(a: Tensor, b: Tensor, result: TensorInfo, new: Rewriter) -> Tensor:
    product = GeneralMatMul(TensorInfo(result.shape, working_type(result.dtype)), layers.BatchMatMul())
    return _cast(new.add(product, _working(a, new), _working(b, new)), result.dtype, new)


def _convolution(convolution: layers.Convolution2d, layer: Layer, new: Rewriter) -> Tensor:
    """As one product for each group, of the windows and the filters. ONNX's exact ConvInteger comes here."""
    x, weights, bias = new.with_bias(layer.inputs)
    x, weights = (new.transpose(tensor, convolution.nhwc(range(4))) for tensor in (x, weights))
    (batch, height, width, filters), groups = convolution.nhwc(layer.output.shape), convolution.groups
    _, rows, columns, depth = dims.fixed(weights.shape)
    pads = tuple((dims.maximum(before, 0), dims.maximum(after, 0)) for before, after in convolution.pads)
    x = new.add(layers.Pad(((0, 0), *pads, (0, 0))), x, new.constant(np.zeros((), x.dtype)))
    (top, left), (down, across) = (dims.maximum(-pair[0], 0) for pair in convolution.pads), convolution.dilations
    shape, steps, pixels = (batch, height, width, x.shape[3]), (1, *convolution.strides, 1), batch * height * width
    starts = [(0, top + row * down, left + column * across, 0) for row in range(rows) for column in range(columns)]
    taps = [new.reshape(new.add(layers.Slice(start, shape, steps), x), (pixels, groups, depth)) for start in starts]
    windows = new.transpose(new.add(layers.Concat(2), *taps), (1, 0, 2))
    matrices = new.transpose(new.reshape(weights, (groups, filters // groups, len(taps) * depth)), (0, 2, 1))
    sums = _product(windows, matrices, x.info.with_shape((groups, pixels, filters // groups)), new)
    y = new.reshape(new.transpose(sums, (1, 0, 2)), (batch, height, width, filters))
    return new.transpose(
        new.add(layers.Addition(activation=convolution.activation), y, bias), convolution.in_layout(0, 1, 2, 3)
    )


def _softmax(x: Tensor, axis: int, new: Rewriter) -> Tensor:
    line = x.info.with_shape(1 if other == axis else size for other, size in enumerate(x.shape))
    largest = new.add(GeneralReduce(line, layers.Reduce("max", (axis,))), x)
    powers = new.add(layers.Activation("exp"), new.add(layers.Subtraction(), x, largest))
    return new.add(layers.Division(), powers, new.add(GeneralReduce(line, layers.Reduce("sum", (axis,))), powers))


def _resize(resize: layers.Resize, x: Tensor, new: Rewriter) -> Tensor:
    """The last axis goes first, so that the others move whole rows."""
    for axis in reversed(resize.changed_axes(x.shape)):
        shape = (*x.shape[:axis], resize.shape[axis], *x.shape[axis + 1 :])
        scales = resize.scales and tuple(scale if other == axis else 1.0 for other, scale in enumerate(resize.scales))
        x = new.add(GeneralResize(x.info.with_shape(shape), dataclasses.replace(resize, shape=shape, scales=scales)), x)
    return x


def _rescale(layer: Layer, new: Rewriter) -> Tensor:
    [x], y = layer.inputs, layer.output
    quantisation = x.info.quantisation or y.info.quantisation
    assert quantisation
    scales, zero_points = quantisation.arrays(x.rank)
    tables = new.constant(scales), new.constant(zero_points.astype(np.float64))
    x = _cast(x, _without_half(x.info).dtype, new)
    return _cast(new.add(Rescale(_without_half(y.info), layer.descriptor), x, *tables), y.dtype, new)


def _sort_partly(part: layers.Slice, layer: Layer, new: Rewriter) -> Tensor | None:
    """The start of each sorted line is a top k."""
    sort, whole = new.private_producer(layer.inputs[0], layers.ArgSort), layer.inputs[0].shape
    if not sort or any(start != 0 for start in part.starts) or any(step != 1 for step in part.steps):
        return None
    if any(size != whole[axis] for axis, size in enumerate(part.shape) if axis != sort.descriptor.axis):
        return None
    return new.add(PartialSort(layer.output.info, sort.descriptor), *sort.inputs, name=sort.name)
