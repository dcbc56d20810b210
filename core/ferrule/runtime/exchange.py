"""Runs in which the caller passes handles or foreign tensors, supplies outputs, or leaves them on a device."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np

from ferrule.errors import FerruleError, InputError, suggestion
from ferrule.graph import TensorInfo
from ferrule.plugin import SHARED_HOST_MEMORY, TensorHandle, host_array
from ferrule.runtime.binding import STAY
from ferrule.runtime.feeds import ordered_arrays
from ferrule.runtime.schedule import Memory


def _native(name: str, value: Any, memories: Iterable[Memory]) -> Any:
    """A host tensor as an array, and a device's as a handle, with no copy. Anything else stays as it is."""
    try:
        array = host_array(value)
        if array is not None or isinstance(value, TensorHandle):
            return value if array is None else array
        return next(filter(None, (memory.adopt(value) for memory in memories)), value)
    except (FerruleError, BufferError, RuntimeError) as error:
        raise InputError(f"The tensor given for {name!r} cannot be used: {error}") from None


def ordered_tensors(
    feeds: Mapping[str, Any], inputs: Mapping[str, TensorInfo], aliases: Mapping[str, str], memories: Collection[Memory]
) -> list[Any]:
    """Like `ordered_arrays`, but tensors on a device stay there."""
    natives = {name: _native(name, value, memories) for name, value in feeds.items()}
    handles = {name: value for name, value in natives.items() if isinstance(value, TensorHandle)}
    stand_ins = {name: np.empty(0, handle.dtype) for name, handle in handles.items()}  # Their types are checked alike.
    arrays = ordered_arrays(natives | stand_ins, inputs, aliases)
    handles = {name if name in inputs else aliases[name]: handle for name, handle in handles.items()}
    return [handles.get(name, array) for name, array in zip(inputs, arrays, strict=True)]


class Destinations:
    """Where the caller wants the outputs of one run."""

    def __init__(
        self,
        declared: Mapping[str, TensorInfo],
        supplied: Mapping[str, Any],
        keep: Collection[str],
        memories: Collection[Memory],
    ) -> None:
        if not isinstance(supplied, Mapping) or isinstance(keep, str):
            raise InputError("outputs must be a dict from name to tensor, and keep a list of names")
        for name in (*supplied, *keep):
            if name not in declared:
                raise InputError(f"The model has no output named {name!r}.{suggestion(name, declared)}")
        self._names, self._supplied, self._keep = list(declared), supplied, set(keep) - set(supplied)
        self._tensors = {name: _native(name, value, memories) for name, value in supplied.items()}
        for name, tensor in self._tensors.items():
            writable = isinstance(tensor, TensorHandle) or (isinstance(tensor, np.ndarray) and tensor.flags.writeable)
            if not writable or tensor.dtype != declared[name].dtype:
                raise InputError(
                    f"Output {name!r} needs a writable tensor of {declared[name].dtype}, not {tensor!r:.60}"
                )

    def targets(self, inputs: Collection[Any]) -> list[tuple[int, Any]]:
        """The outputs, by position, that the run may write directly."""
        direct = dict.fromkeys(self._keep, STAY)
        for name, tensor in self._tensors.items():
            others = [*inputs, *(other for key, other in self._tensors.items() if key != name)]
            dense = isinstance(tensor, TensorHandle) or tensor.flags.carray
            if dense and not any(_may_overlap(tensor, other) for other in others):
                direct[name] = tensor
        return [(self._names.index(name), target) for name, target in direct.items()]

    def deliver(self, results: dict[str, Any]) -> dict[str, Any]:
        """Copy what the run could not write directly."""
        for name, tensor in self._tensors.items():
            if results[name].shape != tensor.shape:
                shapes = f"{list(results[name].shape)}, but the tensor given for it has {list(tensor.shape)}"
                raise InputError(f"Output {name!r} has shape {shapes}")
        for name, tensor in self._tensors.items():
            if results[name] is tensor or not tensor.size:
                continue
            if isinstance(tensor, TensorHandle):
                tensor.memory.write(tensor, np.asarray(results[name]))
            else:
                tensor[...] = results[name]
        kept = {name: SHARED_HOST_MEMORY.adopt(results[name]) or results[name] for name in self._keep}
        return results | kept | dict(self._supplied)


def _may_overlap(a: Any, b: Any) -> bool:
    if isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
        return np.may_share_memory(a, b)
    if isinstance(a, TensorHandle) and isinstance(b, TensorHandle):
        same_block = a.block is b.block or (not isinstance(a.block, np.ndarray) and a.block == b.block)
        return same_block and a.offset < b.offset + b.nbytes and b.offset < a.offset + a.nbytes
    return False
