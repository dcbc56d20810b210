"""The step that takes a tensor from one memory to another: by using it directly, by adopting it, or by a copy."""

from collections.abc import Sequence
from typing import NamedTuple

from ferrule.graph import Array
from ferrule.plugin import FunctionStep, HostHandle, Step, TensorHandle

_LEAST_ADOPTED_BYTES = 1 << 17  # Less than this is copied sooner than a driver adopts it.


class Member(NamedTuple):
    """A handle that moves with its buffer, and its offset in that."""

    handle: TensorHandle
    offset: int


class Edge(Step):
    """Joins a handle in shared host memory to one in `other` memory.

    `family` holds the handles on the buffer of `other`, if that can be moved onto another tensor.
    """

    kernel = "copy"

    def __init__(self, host: HostHandle, other: TensorHandle, inwards: bool, family: Sequence[Member] | None) -> None:
        self.memory, self.inwards = other.memory, inwards
        self.resident: TensorHandle | None = None  # In this run, the caller's tensor that is already on the far side.
        self._host, self._other, self._family = host, other, family
        self._adopted: TensorHandle | None = None
        self._home = (other.block, other.offset) if family else None

    def opening(self) -> Step:
        """An outward edge opens before the stage's first step."""
        step = FunctionStep(self._open)
        step.label = self.label
        return step

    def _open(self) -> None:
        """Move the far side onto the caller's tensor or the host's, if it can be. Nothing may have written it yet."""
        worthwhile = self._family and not self.resident and self._host.nbytes >= _LEAST_ADOPTED_BYTES
        self._adopted = self.memory.adopt(self._lent()) if worthwhile else self.resident
        if self._adopted:
            self._move(self._adopted.block, self._adopted.offset)
        self.kernel = "direct" if self.resident else "import" if self._adopted else "copy"

    def _lent(self) -> Array:
        """The host's array, read-only if it is an input."""
        array = self._host.array.view()
        array.flags.writeable &= not self.inwards
        return array

    def execute(self) -> None:
        if self.inwards:
            self._open()
        if self._adopted:
            if not (self.inwards or self.resident):
                self._adopted.wait()
        elif self.inwards:
            self.memory.write(self._other, self._host.array)
        else:
            self.memory.read(self._other, self._host.array)

    def close(self) -> None:
        """After the run, let go of whatever was adopted."""
        adopted, resident, self._adopted, self.resident = self._adopted, self.resident, None, None
        if adopted and self._home:
            self._move(*self._home)
            if not resident:
                adopted.wait()

    def _move(self, block: object, offset: int) -> None:
        for handle, within in self._family or ():
            self.memory.move(handle, block, offset + within)
