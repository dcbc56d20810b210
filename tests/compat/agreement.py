"""Runs one piece of code on another runtime and on Ferrule's stand-in for it."""

import numpy as np
import pytest

from ferrule import FerruleError


def floats(*shape):
    return np.random.default_rng(sum(shape)).standard_normal(shape).astype(np.float32)


def assert_same(got, wanted):
    """Containers, types and shapes must be the same. Numbers must be close."""
    assert type(got) is type(wanted)
    if isinstance(wanted, dict):
        assert list(got) == list(wanted)
        assert_same(list(got.values()), list(wanted.values()))
    elif isinstance(wanted, list | tuple):
        for pair in zip(got, wanted, strict=True):
            assert_same(*pair)
    elif isinstance(wanted, np.ndarray):
        np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-5, strict=True)
    else:
        assert got == wanted


def agreeing(ours, theirs):
    """Makes a test of a function that takes a runtime's module, and yields what it sees."""

    def decorate(program):
        def test():
            wanted = list(program(theirs))
            assert wanted
            assert_same(list(program(ours)), wanted)

        return test

    return decorate


def error_of(function, *arguments, **keywords):
    """The name by which a program would catch the error."""
    with pytest.raises(Exception) as caught:
        function(*arguments, **keywords)
    if isinstance(caught.value, FerruleError) and isinstance(caught.value, ValueError | RuntimeError):
        return "ValueError" if isinstance(caught.value, ValueError) else "RuntimeError"
    return caught.type.__name__
