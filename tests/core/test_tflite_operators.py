"""Each TFLite operator, alone in a file, gives what LiteRT gives."""

import itertools
import struct

import numpy as np
import pytest
from flatbuffers import flexbuffers

from core.tflite_models import Op, Subgraph, check, const, fed, ints, op, result, scalar, variable
from ferrule.formats.tflite.operation import CUSTOM_OPERATORS, OPERATORS

RNG = np.random.default_rng(0)
SAME, VALID = 0, 1
RELU, RELU6, TANH = 1, 3, 4
I32, I64 = np.int32, np.int64


def real(*shape):
    return RNG.normal(size=shape).astype(np.float32)


def positive(*shape):
    return np.abs(real(*shape)) + np.float32(0.1)


def whole(*shape, low=-9, high=9, dtype=I32):
    return RNG.integers(low, high, shape).astype(dtype)


def truth(*shape):
    return real(*shape) > 0


def weights(*shape):
    return const(real(*shape) / 2)


def quantisation(dtype, reach):
    """(scale, zero point) for values up to about `reach`."""
    return reach / (32768 if dtype == np.int16 else 128), {np.uint8: 120, np.int8: -5, np.int16: 0}[dtype]


def stored(dtype, *shape, reach=2):
    return fed(
        whole(*shape, low=np.iinfo(dtype).min, high=np.iinfo(dtype).max, dtype=dtype), *quantisation(dtype, reach)
    )


def stored_result(dtype, reach=2):
    return [result(dtype, *quantisation(dtype, reach))]


def stored_weights(x, shape, axis=0):
    """Weights and a bias for the quantised input x."""
    dtype, channels = x.value.dtype, shape[axis]
    if dtype == np.uint8:
        filters = const(whole(*shape, low=0, high=255, dtype=dtype), 0.004, 130)
    else:
        filters = const(whole(*shape, low=-127, high=127, dtype=np.int8), RNG.uniform(0.002, 0.005, channels), 0, axis)
    bias = whole(channels, low=-999, high=999, dtype=I64 if dtype == np.int16 else I32)
    return [filters, const(bias, np.float32(x.scale) * np.float32(filters.scale))]


def elementwise():
    names = "ABS CEIL COS ELU EXP FLOOR HARD_SWISH LOGISTIC NEG RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 ROUND SIGN SIN"
    for code in [*names.split(), "SQUARE", "TANH", "ZEROS_LIKE", "LOG_SOFTMAX"]:
        yield op(code, [real(3, 7) * 4])
    for code in ("LOG", "SQRT", "RSQRT"):
        yield op(code, [positive(3, 7)])
    for code, fused in itertools.product(("ADD", "SUB", "MUL", "DIV"), range(4)):
        yield op(code, [real(2, 1, 5), real(3, 1)], None, code.title(), fusedActivationFunction=fused)
    for code in ("MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE", "FLOOR_DIV", "FLOOR_MOD", "PRELU"):
        yield op(code, [real(2, 3, 5), real(3, 1)])
    for code in ("DIV", "FLOOR_DIV", "FLOOR_MOD", "BITWISE_XOR"):
        yield op(code, [whole(9, 4), I32([-4, -3, 2, 5])], [result(I32)], "Div" if code == "DIV" else None)
    for code in ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"):
        yield op(code, [whole(4, 9, low=0, high=3), whole(9, low=0, high=3)], [result(bool)])
    for code, count in (("LOGICAL_AND", 2), ("LOGICAL_OR", 2), ("LOGICAL_NOT", 1)):
        yield op(code, [truth(20) for _ in range(count)], [result(bool)])
    for approximate in (False, True):
        yield op("GELU", [real(20) * 2], None, "Gelu", approximate=approximate)
    yield op("RIGHT_SHIFT", [whole(9) * 9, whole(9, low=0)], [result(I32)])
    yield op("POW", [positive(4, 3), real(3)])
    yield op("ATAN2", [real(9), real(9)])
    yield op("ADD_N", [real(4), real(4), real(4)])
    yield op("LEAKY_RELU", [real(9)], None, "LeakyRelu", alpha=0.3)
    yield op("SELECT", [truth(4), real(4, 4), real(4, 4)])
    yield op("SELECT_V2", [truth(4), real(4, 4), real(4, 1)])
    yield op("CAST", [real(9) * 5], [result(I32)])
    yield op("DEQUANTIZE", [const(real(9).astype(np.float16))])


def shapes():
    yield op("SHAPE", [real(2, 3)], [result(I32)], "Shape", outType=2)
    yield op("RANK", [real(2, 3)], [result(I32)])
    yield op("RESHAPE", [real(2, 6), I32([3, -1])])
    yield op("RESHAPE", [real(2, 6)], None, "Reshape", newShape=[-1, 2, 2])
    yield op("SQUEEZE", [real(1, 2, 1)], None, "Squeeze", squeezeDims=[-1])
    yield op("SQUEEZE", [real(1, 2, 1)], None, "Squeeze")
    yield op("EXPAND_DIMS", [real(2, 3), scalar(-1)])
    yield op("FILL", [I32([2, 3]), np.float32(4)])
    yield op("BROADCAST_TO", [real(3, 1), ints(2, 3, 4)])
    yield op("BROADCAST_ARGS", [I32([3, 1]), I32([2, 1, 4])], [result(I32)])
    yield op("RANGE", [I32(9), I32(-2), I32(-3)], [result(I32)])


def movement():
    x = real(2, 4, 6, 8)
    yield op("TILE", [x, ints(2, 1, 3, 1)])
    yield op("REVERSE_V2", [x, ints(2)])
    yield op("TRANSPOSE", [x, ints(2, 0, 3, 1)])
    yield op("CONCATENATION", [x, real(2, 4, 1, 8)], None, "Concatenation", axis=-2)
    yield op("PACK", [x, -x], None, "Pack", valuesCount=2, axis=-1)
    yield op("UNPACK", [x], [result() for _ in range(4)], "Unpack", num=4, axis=1)
    yield op("SPLIT", [scalar(-2), x], [result() for _ in range(3)], "Split", numSplits=3)
    for sizes in (ints(1, -1, 2), I32([1, -1, 2])):
        yield op("SPLIT_V", [x, sizes, scalar(3)], [result() for _ in range(3)], "SplitV", numSplits=3)
    yield op("SLICE", [x, ints(0, 1, 2, 3), ints(-1, 2, -1, 1)])
    yield op("SLICE", [x, I32([0, 1, 2, 3]), I32([-1, 2, -1, 1])])
    for masks in (
        {},
        {"beginMask": 6, "endMask": 5},
        {"shrinkAxisMask": 5},
        {"ellipsisMask": 2},
        {"newAxisMask": 2, "ellipsisMask": 1},
    ):
        yield op("STRIDED_SLICE", [x, ints(1, 3, -5), ints(2, -3, 4), ints(1, -1, 1)], None, "StridedSlice", **masks)
    yield op("STRIDED_SLICE", [x, I32([-1, 0]), I32([0, 9]), ints(1, 3)], None, "StridedSlice", shrinkAxisMask=1)
    yield op(
        "STRIDED_SLICE", [x, ints(1, 1, 0, 3), ints(1, 2, 3, 4), ints(1, 1, 1, 1)], None, "StridedSlice", offset=True
    )
    yield op("DYNAMIC_UPDATE_SLICE", [x, real(1, 2, 6, 3), I32([1, 9, 0, -2])])
    pads = const(I32([[0, 1], [2, 0], [1, 3], [0, 0]]))
    yield op("PAD", [x, pads])
    yield op("PADV2", [x, pads, const(np.float32(7))])
    for mode in (0, 1):
        yield op("MIRROR_PAD", [x, pads], None, "MirrorPad", mode=mode)
    yield op("DEPTH_TO_SPACE", [x], None, "DepthToSpace", blockSize=2)
    yield op("SPACE_TO_DEPTH", [x], None, "SpaceToDepth", blockSize=2)
    yield op("SPACE_TO_BATCH_ND", [x, ints(2, 3), const(I32([[1, 1], [0, 3]]))])
    yield op("SPACE_TO_BATCH_ND", [real(2, 5, 3), ints(2), const(I32([[1, 0]]))])
    yield op("BATCH_TO_SPACE_ND", [real(12, 2, 3, 2), ints(2, 3), const(I32([[1, 0], [2, 1]]))])


def indexing():
    x = real(3, 4, 5, 6)
    for axis, batch in ((0, 0), (-1, 0), (1, 1), (3, 1), (2, -1)):
        yield op("GATHER", [x, whole(3, 2, low=0, high=3)], None, "Gather", axis=axis, batchDims=batch)
    yield op("GATHER_ND", [x, whole(5, 2, low=0, high=3)])
    yield op("EMBEDDING_LOOKUP", [I32([2, 0]), weights(3, 4)])
    yield op("EMBEDDING_LOOKUP", [I32([2, 0]), const(whole(3, 4, dtype=np.int8), [0.1, 0.2, 0.3])])
    yield op("SCATTER_ND", [I32([[1], [3], [1]]), real(3, 2), ints(4, 2)])
    yield op("SPARSE_TO_DENSE", [I32([[0, 1], [2, 0]]), ints(3, 2), real(2), np.float32(9)], None, "SparseToDense")
    for axis in (0, -1):
        yield op(
            "ONE_HOT", [I32([[0, -1], [2, 5]]), scalar(3), np.float32(2), np.float32(-1)], None, "OneHot", axis=axis
        )
    yield op("TOPK_V2", [whole(3, 20), I32(8)], [result(I32), result(I32)])
    yield op("WHERE", [truth(3, 4)], [result(I64)])
    yield op("REVERSE_SEQUENCE", [x, I32([1, 3, 0, 2, 3])], None, "ReverseSequence", seqDim=0, batchDim=2)


def reductions():
    for code, keep in itertools.product(("SUM", "MEAN", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD"), (False, True)):
        yield op(code, [real(2, 3, 4), ints(-1, 0, 2)], None, "Reducer", keepDims=keep)
    for code in ("REDUCE_ANY", "REDUCE_ALL"):
        yield op(code, [truth(9, 2), ints(1)], [result(bool)], "Reducer")
    yield op("ARG_MAX", [whole(3, 20, 2), scalar(1)], [result(I32)], "ArgMax", outputType=2)
    yield op("ARG_MIN", [real(3, 20), scalar(-1)], [result(I64)], "ArgMin", outputType=4)
    for exclusive, reverse in itertools.product((False, True), repeat=2):
        yield op("CUMSUM", [real(3, 5), scalar(-1)], None, "Cumsum", exclusive=exclusive, reverse=reverse)
    yield op("SOFTMAX", [real(2, 3, 5)], None, "Softmax", beta=0.7)
    yield op("L2_NORMALIZATION", [real(3, 5) * np.float32([[0], [1], [2]])], None, "L2Norm")
    options = {"radius": 2, "bias": 1.5, "alpha": 0.3, "beta": 0.6}
    yield op("LOCAL_RESPONSE_NORMALIZATION", [real(1, 2, 3, 7)], None, "LocalResponseNormalization", **options)


def windows():
    x = real(2, 9, 8, 4)
    for padding, (down, across) in itertools.product((SAME, VALID), ((1, 1), (2, 3))):
        window = {"padding": padding, "strideH": down, "strideW": across}
        dilated = window | {"dilationHFactor": 2, "fusedActivationFunction": RELU6}
        for depth in (4, 2):
            yield op("CONV_2D", [x, weights(6, 3, 2, depth), weights(6)], None, "Conv2D", **dilated)
        yield op(
            "DEPTHWISE_CONV_2D",
            [x, weights(1, 3, 2, 8), weights(8)],
            None,
            "DepthwiseConv2D",
            depthMultiplier=2,
            **dilated,
        )
        yield op(
            "CONV_3D",
            [real(2, 7, 6, 5, 2), weights(3, 2, 2, 2, 3), weights(3)],
            None,
            "Conv3D",
            strideD=2,
            dilationDFactor=2,
            **dilated,
        )
        for code in ("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"):
            yield op(code, [x], None, "Pool2D", filterHeight=4, filterWidth=3, fusedActivationFunction=RELU, **window)
        size = (9 * down - down // 2, 8 * across) if padding == SAME else (8 * down + 3, 7 * across + 4)
        yield op(
            "TRANSPOSE_CONV", [ints(2, *size, 5), weights(5, 3, 4, 4), x, weights(5)], None, "TransposeConv", **window
        )
    yield op("AVERAGE_POOL_2D", [x], None, "Pool2D", filterHeight=9, filterWidth=8, padding=VALID, strideH=1, strideW=1)
    for mode, size in itertools.product(({}, {"alignCorners": True}, {"halfPixelCenters": True}), ((18, 24), (5, 13))):
        yield op("RESIZE_BILINEAR", [x, ints(*size)], None, "ResizeBilinear", **mode)
        yield op("RESIZE_NEAREST_NEIGHBOR", [x, I32(size)], None, "ResizeNearestNeighbor", **mode)


def products():
    for keep, filters in ((False, weights(4, 5)), (True, weights(4, 5)), (False, real(4, 5))):
        yield op("FULLY_CONNECTED", [real(2, 3, 5), filters, None], None, "FullyConnected", keepNumDims=keep)
    for a, b in itertools.product((False, True), repeat=2):
        yield op("BATCH_MATMUL", [real(2, 1, 4, 4), real(3, 4, 4)], None, "BatchMatMul", adjX=a, adjY=b)


def lstm_weights(coupled=False, peepholes=False, outputs=4):
    """For 3 features and 4 cells."""

    def gates(*shape):
        return [None if coupled else weights(*shape), *(weights(*shape) for _ in range(3))]

    projection = [weights(outputs, 4), weights(outputs)] if outputs != 4 else [None, None]
    return [*gates(4, 3), *gates(4, outputs), *(gates(4)[:3] if peepholes else [None] * 3), *gates(4), *projection]


def recurrent():
    clips = {"fusedActivationFunction": TANH, "cellClip": 0.8, "projClip": 0.5}
    for coupled, peepholes, outputs in ((False, False, 4), (True, True, 4), (False, True, 2)):
        tensors = [*lstm_weights(coupled, peepholes, outputs), variable((2, outputs)), variable((2, 4))]
        for x, major in ((real(2, 7, 3), False), (real(3, 2, 3), True)):
            yield op(
                "UNIDIRECTIONAL_SEQUENCE_LSTM",
                [x, *tensors],
                None,
                "UnidirectionalSequenceLSTM",
                timeMajor=major,
                **clips,
            )
        norms = [None if coupled else weights(4), weights(4), weights(4), weights(4)]
        yield op("LSTM", [real(2, 3), *tensors, *norms], None, "LSTM", **clips)
    for merged in (False, True):  # LiteRT merges batch-major outputs wrongly.
        tensors = [
            real(6, 2, 3) if merged else real(2, 6, 3),
            *lstm_weights(),
            *lstm_weights(),
            *(variable((2, 4)) for _ in range(4)),
            *[None] * 9,
        ]
        outputs = [result() for _ in range(2 - merged)]
        yield op(
            "BIDIRECTIONAL_SEQUENCE_LSTM",
            tensors,
            outputs,
            "BidirectionalSequenceLSTM",
            timeMajor=merged,
            mergeOutputs=merged,
            **clips,
        )
    tensors = [weights(4, 3), weights(4, 4), weights(4), variable((2, 4))]
    yield op("RNN", [real(2, 3), *tensors], None, "RNN", fusedActivationFunction=RELU)
    yield op(
        "UNIDIRECTIONAL_SEQUENCE_RNN", [real(2, 6, 3), *tensors], None, "SequenceRNN", fusedActivationFunction=TANH
    )
    yield op("SVDF", [real(2, 3), weights(6, 3), weights(6, 5), weights(3), variable((2, 30))], None, "SVDF", rank=2)


def detection():
    corners = RNG.uniform(0, 1, (30, 2)).astype(np.float32)
    for threshold in (-9, 1):
        limits = [scalar(8), np.float32(0.3), np.float32(threshold)]
        yield op(
            "NON_MAX_SUPPRESSION_V4",
            [np.hstack([corners, corners + 0.5]), real(30), *limits],
            [result(I32), result(I32)],
        )
    for regular, threshold in ((False, -9.0), (True, -9.0), (True, 1.8)):
        options = {"max_detections": 8, "max_classes_per_detection": 1, "detections_per_class": 3, "num_classes": 3}
        options |= {"use_regular_nms": regular, "nms_score_threshold": threshold, "nms_iou_threshold": 0.3}
        options |= {"y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 4.0}
        inputs = [real(1, 30, 6), real(1, 30, 4), const(np.hstack([corners, np.full_like(corners, 0.5)]))]
        yield Op("TFLite_Detection_PostProcess", inputs, [result() for _ in range(4)], flexbuffers.Dumps(options))


def quantised():
    window = {"padding": SAME, "strideH": 2, "strideW": 1}
    for dtype in (np.uint8, np.int8, np.int16):
        x, same, wide = stored(dtype, 1, 5, 6, 4), stored_result(dtype), stored_result(dtype, 8)
        yield op(
            "CONV_2D", [x, *stored_weights(x, (3, 3, 3, 4))], wide, "Conv2D", fusedActivationFunction=RELU6, **window
        )
        yield op(
            "DEPTHWISE_CONV_2D",
            [x, *stored_weights(x, (1, 3, 3, 8), 3)],
            wide,
            "DepthwiseConv2D",
            depthMultiplier=2,
            **window,
        )
        filters, bias = stored_weights(x, (3, 3, 3, 4))
        yield op("TRANSPOSE_CONV", [ints(1, 10, 6, 3), filters, x, bias], wide, "TransposeConv", **window)
        yield op("FULLY_CONNECTED", [x, *stored_weights(x, (3, 24))], wide, "FullyConnected")
        for code in ("AVERAGE_POOL_2D", "MAX_POOL_2D"):
            yield op(code, [x], same, "Pool2D", filterHeight=3, filterWidth=2, fusedActivationFunction=RELU, **window)
        for code in ("ADD", "SUB", "MUL"):
            yield op(code, [x, stored(dtype, 4, reach=3)], wide, code.title(), fusedActivationFunction=RELU)
        yield op("MEAN", [x, ints(1, 2)], same, "Reducer")
        yield op("RELU6", [x], same)
        yield op("LEAKY_RELU", [x], wide, "LeakyRelu", alpha=0.2)
        yield op("PAD", [x, const(I32([[0, 0], [1, 2], [0, 1], [0, 0]]))], same)
        yield op("RESIZE_NEAREST_NEIGHBOR", [x, ints(10, 9)], same, "ResizeNearestNeighbor")
        yield op("GATHER", [x, I32([2, 0])], same, "Gather", axis=1)
        yield op("DEQUANTIZE", [x])
        yield op("QUANTIZE", [real(20) * 2], same)
        yield op("QUANTIZE", [x], stored_result(np.int8, 3))
    for dtype, lowest in ((np.uint8, 0), (np.int8, -128)):
        x, unit = stored(dtype, 1, 3, 4, 5), [result(dtype, 1 / 256, lowest)]
        yield op("LOGISTIC", [x], unit)
        yield op("SOFTMAX", [x], unit, "Softmax", beta=1.0)
        yield op("TANH", [x], [result(dtype, 1 / 128, lowest + 128)])
        yield op("HARD_SWISH", [x], stored_result(dtype))
        yield op("RESIZE_BILINEAR", [x, ints(7, 9)], stored_result(dtype), "ResizeBilinear", alignCorners=True)
        yield op("ARG_MAX", [x, scalar(3)], [result(I64)], "ArgMax", outputType=4)
    parts = [stored(np.uint8, 2, 3), stored(np.uint8, 2, 4, reach=5)]
    yield op("CONCATENATION", parts, stored_result(np.uint8, 3), "Concatenation", axis=1)


GROUPS = elementwise, shapes, movement, indexing, reductions, windows, products, recurrent, detection, quantised
CASES = [case for group in GROUPS for case in group()]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.code)
def test_operator(case):
    check(Subgraph([case]))


@pytest.mark.parametrize(("padding", "kernel"), [(1, 2), (1, 4), (2, 3)])
def test_transposed_convolution_with_bias(padding, kernel):
    """Only LiteRT's default delegate has this operator, and it needs the shape of the result."""
    shape = (1, 6, 8, 2) if padding == 1 else (1, 4 + kernel, 6 + kernel, 2)
    inputs = [real(1, 3, 4, 5), weights(2, kernel, kernel, 5), weights(2)]
    case = Op("Convolution2DTransposeBias", inputs, [result(shape=shape)], struct.pack("<3i", padding, 2, 2))
    check(Subgraph([case]), delegated=True)


@pytest.mark.parametrize("code", ["CAST", "REAL", "IMAG", "COMPLEX_ABS"])
@pytest.mark.parametrize("lengths", [(1, 16), (4, 8)])
def test_spectra(code, lengths):
    spectrum, flat = result(np.complex64), result(np.complex64)
    transform = op("RFFT2D", [real(2, 3, 10), ints(*lengths)], [spectrum])
    check(Subgraph([transform, op("RESHAPE", [spectrum, ints(2, -1)], [flat]), op(code, [flat])]))


@pytest.mark.parametrize("mode", [{}, {"alignCorners": True}, {"halfPixelCenters": True}])
@pytest.mark.parametrize("signature", [None, [1, -1, -1, 1]])
def test_nearest_neighbours_at_ties(mode, signature):
    for size in ((2, 24), (23, 48), (1, 40), (28, 40)):
        x = fed(real(1, 14, 20, 1), signature=signature)
        check(Subgraph([op("RESIZE_NEAREST_NEIGHBOR", [x, ints(*size)], None, "ResizeNearestNeighbor", **mode)]))


def test_every_operator_is_tested():
    above = {"Convolution2DTransposeBias", "RFFT2D", "REAL", "IMAG", "COMPLEX_ABS"}
    in_models = {
        "IF",
        "WHILE",
        "STABLEHLO_COMPOSITE",
        "DENSIFY",
        "CALL_ONCE",
        "VAR_HANDLE",
        "READ_VARIABLE",
        "ASSIGN_VARIABLE",
    }
    assert {case.code for case in CASES} | above | in_models == {*OPERATORS, *CUSTOM_OPERATORS}
