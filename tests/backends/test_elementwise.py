import numpy as np
import pytest

from cases import ACTIVATIONS, CLAMPS, DTYPES, FLOATS, QUANTISED, Case
from ferrule import Quantisation, Session, layers

FUNCTIONS = [*ACTIVATIONS, *map(layers.Activation, ["abs", "neg", "sqrt", "exp", "erf"])]
OPERATIONS = [layers.Addition, layers.Subtraction, layers.Division, layers.Maximum, layers.Minimum]
BROADCASTS = [
    ((), ()),
    ((2, 17, 5, 7), (2, 17, 5, 7)),
    ((2, 17, 5, 7), (17, 1, 1)),
    ((2, 1, 1, 37), (2, 5, 3, 37)),
    ((), (3, 70)),
    ((131,), (1,)),
    ((3, 1, 5, 1), (4, 1, 19)),
    ((2, 1, 3, 1, 2, 1), (1, 3, 1, 2, 1, 5)),
]


def operands(case, shapes, dtype):
    """Two tensors, of which one may be constant."""
    tensors = [case.data(shape, dtype) for shape in shapes]
    for index in case.pick([], [], [0], [1]):
        tensors[index] = case.constant(case.values(shapes[index], dtype), case.quantisation(dtype))
    return tensors


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shapes", BROADCASTS, ids=str)
@pytest.mark.parametrize("fused", [False, True])
def test_multiplication(backend, dtype, shapes, fused):
    case = Case(dtype, shapes, fused)
    activation = case.pick(*(ACTIVATIONS if dtype in FLOATS else CLAMPS)) if fused else None
    multiplication = layers.Multiplication(activation=activation, quantisation=case.quantisation(dtype))
    case.check(backend, case.add(multiplication, *operands(case, shapes, dtype)))


@pytest.mark.parametrize("dtype", DTYPES)
def test_open_sizes_broadcast_one_way_then_the_other(backend, dtype):
    case = Case(dtype)
    a = case.data((case.open_size(1, 5), case.open_size(19, 1)), dtype)
    b = case.data((case.open_size(4, 5), case.open_size(19, 7)), dtype)
    case.check(backend, case.add(layers.Multiplication(), a, b), case.add(layers.Multiplication(), a, a))


@pytest.mark.parametrize("dtype", QUANTISED)
def test_quantised_products_round_half_to_even_and_saturate(backend, dtype):
    case, limits = Case(), np.iinfo(dtype)
    zero = (limits.min + limits.max + 1) // 2
    stored = [*(zero + step for step in (1, 3, 5, -1, -3, -5)), limits.max, limits.min]
    a = case.given(np.array(stored, dtype), Quantisation(0.5, zero))
    b = case.given((np.array([1, 1, 1, 1, 1, 1, 100, 100]) + zero).astype(dtype), Quantisation(1, zero))
    y = case.add(layers.Multiplication(quantisation=Quantisation(1, zero + 1)), a, b)
    got = Session(case.graph(y), backends=[backend]).run(case.feeds())["y0"]
    assert got.tolist() == [*(zero + 1 + step for step in (0, 2, 2, 0, -2, -2)), limits.max, limits.min]


@pytest.mark.parametrize("dtype", [*QUANTISED, "int32"])
@pytest.mark.parametrize("activation", [None, layers.Activation("relu")], ids=["plain", "relu"])
def test_plain_integer_products_wrap(backend, dtype, activation):
    case = Case(dtype)
    a, b = case.variable((3, 1, 37), dtype), case.variable((5, 37), dtype)
    case.check(backend, case.add(layers.Multiplication(activation=activation), a, b))


@pytest.mark.parametrize("operation", OPERATIONS)
@pytest.mark.parametrize("shapes", BROADCASTS, ids=str)
def test_arithmetic(backend, operation, shapes):
    case = Case(operation.__name__, shapes)
    descriptor = operation(activation=case.pick(None, None, *CLAMPS))
    case.check(backend, case.add(descriptor, *operands(case, shapes, case.pick("float32", *FLOATS))), scale=0.1)


@pytest.mark.parametrize("activation", FUNCTIONS, ids=lambda activation: activation.function)
@pytest.mark.parametrize("dtype", FLOATS)
def test_activation(backend, activation, dtype):
    case = Case()
    values = np.concatenate([np.linspace(-9, 9, 301), [0, 1e-4, -1e-4, 20, -20, 80, -80, 200, -200, 6e4, -6e4]])
    tolerance = 1e-5 if dtype == "float32" else None
    case.check(backend, case.add(activation, case.given(values.astype(dtype))), tolerance=tolerance, scale=0.2)


def test_every_half_converts_to_float_and_back(backend):
    case = Case()
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    halves[np.isnan(halves)] = np.nan  # Signalling NaNs make numpy warn.
    floats = halves[np.isfinite(halves)].astype(np.float32)
    ties = (floats[1:] + floats[:-1]) / 2
    wide = case.add(layers.Cast(np.float32), case.given(halves))
    beyond = np.float32([65519, 65520, -1e9, np.inf, np.nan, 1e-10])
    narrow = case.add(layers.Cast(np.float16), case.given(np.concatenate([floats, ties, beyond])))
    case.check(backend, wide, narrow, tolerance=0)


@pytest.mark.parametrize("dtype", QUANTISED)
@pytest.mark.parametrize("scale", [0.25, 0.1, 0.0371])
def test_quantize_rounds_half_to_even_and_saturates(backend, dtype, scale):
    case = Case(dtype, scale)
    halves = np.arange(-601, 602) / 2 * np.float32(scale)
    x = case.given(np.concatenate([halves, case.values(99, "float32"), [1e9, -1e9, 1e30, np.inf, -np.inf]], dtype="f"))
    case.check(backend, case.add(layers.Quantize(dtype, Quantisation(scale, 3)), x))


@pytest.mark.parametrize("dtype", QUANTISED)
@pytest.mark.parametrize("real", FLOATS)
def test_dequantize(backend, dtype, real):
    case = Case(dtype, real)
    y = case.add(layers.Dequantize(real), case.data((case.open_size(3, 1), 37), dtype))
    case.check(backend, y, tolerance=0 if real == "float32" else None)
