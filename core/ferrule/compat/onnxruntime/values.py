"""OrtValue: a tensor in host memory."""

import ctypes
import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from ferrule.compat.onnxruntime.metadata import type_code, type_name
from ferrule.graph import Array


def check_device(device_type: str) -> None:
    if device_type.lower() != "cpu":
        raise RuntimeError(f"Ferrule's stand-in for onnxruntime keeps tensors on 'cpu', not on {device_type!r}")


def numpy_type(element_type: Any) -> np.dtype[Any]:
    """Programs give a numpy type, or ONNX's number for one."""
    import onnx  # Slow, so it waits until it is needed.

    is_code = isinstance(element_type, int)
    return np.dtype(onnx.helper.tensor_dtype_to_np_dtype(element_type) if is_code else element_type)


def array_at(address: int, element_type: Any, shape: Sequence[int]) -> Array:
    """Memory that the program owns, and keeps alive."""
    dtype = numpy_type(element_type)
    size = math.prod(shape) * dtype.itemsize
    if not size:
        return np.empty(shape, dtype)
    if not address:
        raise RuntimeError(f"A tensor of shape {list(shape)} cannot lie at a null pointer")
    return np.ndarray(shape, dtype, memoryview((ctypes.c_char * size).from_address(address)))


class OrtValue:
    """It shares the memory of the array that it was made from."""

    def __init__(self, array: Array) -> None:
        self._array = array

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: Array, /, device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> Self:
        check_device(device_type)
        return cls(np.asarray(numpy_obj, order="C"))

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(cls, data: Array, /, onnx_element_type: int) -> Self:
        return cls.ortvalue_from_numpy(data.view(numpy_type(onnx_element_type)))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls, shape: Sequence[int], element_type: Any, device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> Self:
        return cls.ortvalue_from_numpy(np.zeros(shape, numpy_type(element_type)), device_type)

    @classmethod
    def from_dlpack(cls, data: Any, /) -> Self:
        return cls.ortvalue_from_numpy(np.from_dlpack(data))

    def numpy(self) -> Array:
        return self._array.view()

    def update_inplace(self, data: "Array | OrtValue") -> None:
        source = np.asarray(data)
        if source.size != self._array.size or source.dtype != self._array.dtype:
            raise RuntimeError(f"An OrtValue of {self.data_type()}{self.shape()} cannot take {source!r:.60}")
        self._array[...] = source.reshape(self._array.shape)

    def shape(self) -> list[int]:
        return list(self._array.shape)

    def element_type(self) -> int:
        return type_code(self._array.dtype)

    def data_type(self) -> str:
        return type_name(self.element_type())

    def data_ptr(self) -> int:
        return self._array.ctypes.data

    def tensor_size_in_bytes(self) -> int:
        return self._array.nbytes

    def device_name(self) -> str:
        return "cpu"

    def has_value(self) -> bool:
        return True

    def is_tensor(self) -> bool:
        return True

    def is_sparse_tensor(self) -> bool:
        return False

    def is_tensor_sequence(self) -> bool:
        return False

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self._array, dtype, copy=copy)

    def __dlpack__(self, **options: Any) -> Any:
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self) -> Any:
        return self._array.__dlpack_device__()
