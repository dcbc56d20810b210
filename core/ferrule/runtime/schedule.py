"""A prepared stage: its workloads in order, the buffers that they use, and the crossings between memories."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from ferrule.graph import Dim, Tensor, TensorInfo
from ferrule.plugin import TensorHandle, TensorHandleFactory, Workload
from ferrule.runtime.backend import Backend
from ferrule.runtime.memory_plan import MemoryPlan

Memory: TypeAlias = TensorHandleFactory[Any]


@dataclass(eq=False)
class Buffer:
    """Room for one tensor and its views, in use from operation `first` to `last`.

    It is in the arena, unless it is the caller's array, a constant with a `home`, or `inside` another buffer.
    """

    memory: Memory
    info: TensorInfo
    first: int
    last: int
    callers: bool = False
    constant: bool = False
    movable: bool = False  # It is in the arena, but gives way to a tensor that its memory can adopt.
    home: tuple[Any, int] | None = None  # (block, offset)
    inside: Slot | None = None


@dataclass(frozen=True, eq=False)
class Slot:
    """A tensor in one memory, `offset` bytes into a buffer."""

    buffer: Buffer
    info: TensorInfo
    offset: Dim = 0

    def outermost(self) -> Slot:
        """The same tensor, as a part of the buffer that really holds it."""
        buffer, offset = self.buffer, self.offset
        while outer := buffer.inside:
            buffer, offset = outer.buffer, offset + outer.offset
        return Slot(buffer, self.info, offset)

    @property
    def is_whole(self) -> bool:
        """Whether the tensor fills a buffer of its own."""
        return not self.buffer.inside and self.offset == 0 and self.info.size == self.buffer.info.size


@dataclass(frozen=True)
class WorkloadInfo:
    """One workload of a Session. The same model on the same backends always gives it the same `id`."""

    id: int
    name: str
    kind: str
    backend: str
    parameters: dict[str, Any]
    constant_bytes: int
    prepare_start: float  # By time.perf_counter.
    prepare_seconds: float

    def __str__(self) -> str:
        return f"layer {self.name!r} ({self.kind}) on {self.backend!r}"


class Rewrite(NamedTuple):
    """The time that a backend took to rewrite one subgraph, which is where ours pack their weights."""

    backend: str
    start: float
    seconds: float


class Operation(NamedTuple):
    info: WorkloadInfo
    workload: Workload[Any]
    inputs: list[Slot]
    outputs: list[Slot]
    work: Dim
    label: str


@dataclass
class Segment:
    """Consecutive operations of one backend."""

    backend: Backend
    operations: list[Operation] = field(default_factory=list)


class Crossing(NamedTuple):
    """A tensor's way between shared host memory and `other` memory, which may be the host's too."""

    tensor: Tensor
    host: Slot
    other: Slot
    inwards: bool


class Observation(NamedTuple):
    """A call of the user's debug function with a layer's outputs."""

    report: Any
    slots: list[Slot]


@dataclass(frozen=True, eq=False)
class Schedule:
    parts: list[Segment | Crossing | Observation]
    inputs: dict[Tensor, Slot]
    outputs: dict[Tensor, Slot]
    arenas: dict[Memory, tuple[list[Buffer], MemoryPlan]]
    constants: dict[Slot, TensorHandle]  # Their handles serve every binding.
    exclusive: dict[Tensor, Crossing]  # Inputs and outputs that only this crossing needs on the host.
