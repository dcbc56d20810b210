"""Layers that share a launch."""

import ml_dtypes
import numpy as np
import pytest

from cases import Case
from ferrule import Session, layers
from patterns import ADD, MULTIPLY, attention, normalised, number


def names(launches):
    return [name for name, *_ in launches]


def test_a_chain_of_any_types_is_one_launch(launches):
    case = Case("chain")
    x, row = case.variable((5, 1, 7)), case.variable((3, 7), "int32")
    shared = case.add(ADD, case.add(layers.Broadcast((5, 3, 7)), x), case.add(layers.Cast(np.float32), row))
    positive = case.add(layers.Comparison("greater"), shared, number(case, 0))
    case.check("cl", case.add(layers.Select(), positive, case.add(layers.Activation("tanh"), shared), x))
    assert names(launches) == ["elementwise"]


def test_a_chain_stops_at_a_tensor_that_others_need(launches):
    case = Case("kept")
    first = case.add(layers.Activation("abs"), case.variable((9,)))
    second = case.add(MULTIPLY, first, first)
    case.check("cl", first, case.add(ADD, second, case.add(layers.Reduce("max", (0,)), second)))
    assert names(launches) == ["elementwise", "elementwise", "reduce", "elementwise"]


def test_a_long_chain_is_cut_to_fit_the_arguments(launches):
    case = Case("long")
    y = case.variable((3, 5))
    for _ in range(12):
        y = case.add(MULTIPLY, case.add(layers.Activation("relu"), y), case.variable((3, 5)))
    case.check("cl", y)
    assert max(sum(len(a) if isinstance(a, bytes) else 16 for a in arguments) for *_, arguments in launches) <= 1024


def test_each_layer_of_a_chain_rounds_by_itself():
    case = Case("rounding")
    a, b, c = (case.variable((999,)) for _ in range(3))
    scaled = case.add(layers.Subtraction(), case.add(MULTIPLY, a, number(case, 1.1)), number(case, 0.3))
    case.check("cl", case.add(ADD, case.add(ADD, case.add(MULTIPLY, b, c), scaled), c), tolerance=0)


def test_chains_that_differ_in_numbers_share_a_program(pretend, sources):
    pretend("desktop", compute_units=7)
    for kind, value in ((layers.Multiplication, 3), (layers.Subtraction, 0.5), (layers.Maximum, -1)):
        case = Case(value)
        case.check("cl", case.add(layers.Activation("exp"), case.add(kind(), number(case, value), case.data((9,)))))
    assert len(sources) == 1


@pytest.mark.parametrize("other", [np.float64, ml_dtypes.bfloat16])
def test_casts_of_floats_that_are_only_stored(other):
    case, ends = Case("casts"), [0, -0.0, np.inf, -np.inf, 1 + 2**-24, 1 + 3 * 2**-24, 2**-150, 3 * 2**-150, np.nan]
    values = np.append(case.values((4000,), "float64") * 2.0 ** np.linspace(-160, 135, 4000), ends)
    with np.errstate(over="ignore"):
        for x, dtype in ((values.astype(other), np.float32), (values.astype(np.float32), other)):
            case = Case()
            got = Session(case.graph(case.add(layers.Cast(dtype), case.given(x))), ["cl"]).run(case.feeds())["y0"]
            assert got[:-1].tobytes() == x[:-1].astype(dtype).tobytes()
            assert np.isnan(got[-1])


@pytest.mark.parametrize("kind", ["desktop", "small_mali"])
def test_an_encoders_attention_block_is_four_launches(pretend, launches, kind):
    pretend(kind)
    case = Case("encoder")
    x = case.data((2, 19, 24))

    def heads(order):
        projected = case.weighted(layers.FullyConnected, x, (24, 24), activation=None)
        return case.add(layers.Transpose(order), case.add(layers.Reshape((2, 19, 3, 8)), projected))

    scores = case.add(layers.BatchMatMul(), heads((0, 2, 1, 3)), heads((0, 2, 3, 1)))
    weights = case.add(layers.Softmax(3), case.add(ADD, scores, case.data((2, 1, 1, 19))))
    mixed = case.add(layers.Transpose((0, 2, 1, 3)), case.add(layers.BatchMatMul(), weights, heads((0, 2, 1, 3))))
    y = case.weighted(layers.FullyConnected, case.add(layers.Reshape(x.shape), mixed), (24, 24), activation=None)
    case.check("cl", normalised(case, case.add(ADD, y, x), (2,)))
    assert names(launches) == ["convolution", "attention", "convolution", "normalisation"]


@pytest.mark.parametrize("keys", [9, 70])
def test_slices_of_keys_that_are_all_hidden(pretend, keys):
    pretend("desktop")
    case, mask = Case(keys), np.triu(np.full([19, keys], -np.inf, np.float32), 1)
    mask[5] = -np.inf
    case.check("cl", attention(case, (1, 2, 19, keys, 8, 8), case.given(mask)))
