import operator
import random

import pytest

from ferrule import InputError
from ferrule.graph import Sizes, dims

N, H = dims.named("n"), dims.named("h")
SIGNED = dims.fresh("s", signed=True)
OPERATIONS = [
    *((function, function) for function in (operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod)),
    (operator.floordiv, operator.floordiv),
    (dims.maximum, max),
    (dims.minimum, min),
]


def random_expression(rng, values, depth):
    """An expression, and its value by integer arithmetic."""
    if depth == 0:
        constant = rng.randint(-3, 8)
        return rng.choice([*values.items(), (constant, constant), (constant, constant)])
    (a, x), (b, y) = (random_expression(rng, values, rng.choice([0, depth - 1, depth - 1])) for _ in range(2))
    symbolic, plain = rng.choice(OPERATIONS if y else OPERATIONS[:3])
    return symbolic(a, b), plain(x, y)


@pytest.mark.parametrize("seed", range(10))
def test_random_expressions_agree_with_integers(seed):
    rng = random.Random(seed)
    for _ in range(200):
        values = {N: rng.randint(0, 3), H: rng.randint(0, 40), SIGNED: rng.randint(-9, 9)}
        expression, value = random_expression(rng, values, depth=4)
        assert Sizes({dims.as_symbol(size): n for size, n in values.items()}).of(expression) == value, expression
        assert value >= 0 or not dims.non_negative(expression), expression


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (2 * N + 2, 2 * (N + 1)),
        (N - N, 0),
        (H // 2 // 4, H // 8),
        (dims.ceil_divide(dims.ceil_divide(H, 2), 2), dims.ceil_divide(H, 4)),
        (6 * N * H // (2 * N), 3 * H),
        (4 * H % 2, 0),
        (dims.broadcast(dims.broadcast(N, H), N), dims.broadcast(H, N)),
        (dims.maximum(N + 1, 0), N + 1),
    ],
    ids=str,
)
def test_equal_expressions_have_one_form(a, b):
    assert a == b
    assert hash(a) == hash(b)


def test_what_may_differ_stays_different():
    assert H // 2 * 2 != H
    assert dims.fresh("n") not in (N, dims.fresh("n"))
    assert dims.maximum(SIGNED, 0) != SIGNED
    assert not dims.non_negative(dims.broadcast(N, SIGNED))


def test_expressions_read_like_arithmetic():
    assert str(2 * N * H - 3) == "2*h*n - 3"


def test_division_by_a_size_of_zero_is_an_input_error():
    with pytest.raises(InputError, match=r"floordiv\(h, n\) cannot be worked out from \[5, 0\]"):
        Sizes({dims.as_symbol(N): 0, dims.as_symbol(H): 5}).of(H // N)
