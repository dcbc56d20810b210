"""When two results count as the same, and how a failure says where it happened."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from ferrule.errors import FerruleError
from ferrule.graph import Array

TOLERANCES = {"float32": 1e-4, "float16": 3e-3, "float64": 1e-9}


def require(holds: object, complaint: str) -> None:
    if not holds:
        raise AssertionError(complaint)


@contextmanager
def during(activity: object) -> Iterator[None]:
    """Put what was being done in front of a failure's message."""
    try:
        yield
    except (AssertionError, FerruleError) as error:
        raise AssertionError(f"{activity}:\n{str(error).strip()}") from error.__cause__


def assert_matches(
    got: Array, wanted: Array, tolerance: float | None = None, steps: int = 0, scale: float | None = None
) -> None:
    """Integers may differ by `steps`. Floats may differ by `tolerance` times their own size plus a typical `scale`."""
    same_type = (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
    require(same_type, f"got {got.dtype}{list(got.shape)} instead of {wanted.dtype}{list(wanted.shape)}")
    if got.tobytes() == wanted.tobytes():
        return
    if wanted.dtype.kind != "f":
        if steps:
            np.testing.assert_allclose(got.astype(np.int64), wanted.astype(np.int64), rtol=0, atol=steps)
        else:
            np.testing.assert_array_equal(got, wanted)
        return
    tolerance = TOLERANCES[wanted.dtype.name] if tolerance is None else tolerance
    got, wanted = got.astype(np.float64), wanted.astype(np.float64)
    if scale is None:
        finite = np.abs(wanted[np.isfinite(wanted)])
        scale = max(finite.mean() if finite.size else 0, 0.1)
    np.testing.assert_allclose(got, wanted, rtol=tolerance, atol=tolerance * scale)


def assert_all_match(got: Mapping[str, Array], wanted: Mapping[str, Array], **limits: Any) -> None:
    require(list(got) == list(wanted), f"got the tensors {list(got)} instead of {list(wanted)}")
    for name in wanted:
        with during(f"{name!r} is wrong"):
            assert_matches(got[name], wanted[name], **limits)
