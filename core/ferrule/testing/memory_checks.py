"""What a backend's memory must do, with no workload involved."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from ferrule.graph import Array
from ferrule.plugin import TensorHandle
from ferrule.runtime.schedule import Memory
from ferrule.testing.case import EVERY_TYPE, Case
from ferrule.testing.compare import assert_matches, during, require
from ferrule.testing.guards import Guarded, blank

_SHAPES = [(), (1,), (3, 5, 7)]
_LARGE = (1031, 67)


def _arrays(case: Case) -> Iterator[Array]:
    for shape, dtype in [*itertools.product(_SHAPES, EVERY_TYPE), (_LARGE, "float32")]:
        yield case.values(shape, dtype)


def _require_equal(got: Array, wanted: Array, complaint: str) -> None:
    with during(f"{complaint}, for {wanted.dtype}{list(wanted.shape)}"):
        assert_matches(got, wanted, tolerance=0)


def _require_shared(case: Case, a: TensorHandle, b: TensorHandle, complaint: str) -> None:
    for writer, reader in ((a, b), (b, a)):
        values = case.values(a.shape, a.dtype)
        writer.memory.write(writer, values)
        _require_equal(reader.numpy(), values, complaint)


def write_and_read(memory: Memory, case: Case) -> None:
    require(memory.empty((2, 0)).numpy().shape == (2, 0), "A handle on an empty tensor has the wrong shape")
    for array in _arrays(case):
        guarded, source = Guarded(memory, blank(array.shape, array.dtype)), array.copy()
        memory.write(guarded.handle, source)
        source[...] = 0
        _require_equal(guarded.handle.numpy(), array, "read() does not give what write() was given")
        _require_equal(guarded.contents(), array, "A view does not lie at its offset in the block")


def mapping(memory: Memory, case: Case) -> None:
    for array in _arrays(case):
        guarded, changed = Guarded(memory, array), case.values(array.shape, array.dtype)
        with guarded.handle.map() as mapped:
            _require_equal(mapped, array, "map() does not give the elements")
            mapped[...] = changed
        _require_equal(guarded.contents(), changed, "Changes to a mapped array are lost")


def zero_copy(memory: Memory, case: Case) -> None:
    """A device need not adopt numpy arrays, but one that does must share them."""
    for array in _arrays(case):
        handle = memory.tensor(array)
        adopted = memory.adopt(handle.export())
        assert adopted is not None, "adopt() refuses what export() gave"
        _require_shared(case, handle, adopted, "An exported and adopted tensor is a copy")
        if (adopted := memory.adopt(array)) is not None:
            _require_equal(adopted.numpy(), array, "An adopted array has other elements")
            memory.write(adopted, changed := case.values(array.shape, array.dtype))
            adopted.wait()
            _require_equal(array, changed, "An adopted array is a copy")


def sub_tensors(memory: Memory, case: Case) -> None:
    assert memory.sub_tensor_alignment, "its memory has no sub_tensor_alignment"
    for dtype in map(np.dtype, EVERY_TYPE):
        row = math.lcm(memory.sub_tensor_alignment, dtype.itemsize) // dtype.itemsize
        array = case.values((7, row), dtype)
        whole = Guarded(memory, array)
        part = whole.handle.sub_tensor(1, 4)
        _require_equal(part.numpy(), array[1:4], "A sub-tensor has other elements than its parent")
        array[1:4] = case.values((3, row), dtype)
        memory.write(part, array[1:4])
        _require_equal(whole.contents(), array, "Writing a sub-tensor does not change just that part of its parent")


ALWAYS = [write_and_read, mapping]
BY_CAPABILITY = {"zero_copy": zero_copy, "sub_tensors": sub_tensors}
