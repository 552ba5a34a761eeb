"""Inputs and outputs that are named once, for many runs. All of them are in host memory."""

import ctypes
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _arrays
from ._errors import InvalidArgument, MotleyError, Unsupported

ElementType = DTypeLike | int


def _need_host(device_type: str) -> None:
    if device_type != "cpu":
        raise Unsupported(
            f'a value cannot be kept on "{device_type}": use "cpu", and Motley copies it to the'
            " device that needs it"
        )


def _dtype(element_type: ElementType) -> np.dtype[Any]:
    """Of a NumPy type, or of ONNX's number for one."""
    if not isinstance(element_type, int):
        return np.dtype(element_type)
    for name, number in _arrays.ONNX_NUMBERS.items():
        if number == element_type:
            return _arrays.dtype_of(_arrays.CODES[name])
    raise Unsupported(f"there are no tensors of ONNX's element type {element_type}")


def _array_at(address: int, element_type: ElementType, shape: Sequence[int]) -> NDArray[Any]:
    dtype = _dtype(element_type)
    if _arrays.is_packed_elsewhere(dtype):
        raise Unsupported(f"{dtype.name} takes a byte here, and so cannot be bound by its address")
    if min(shape, default=0) < 0:
        raise InvalidArgument(f"a buffer cannot have the shape {list(shape)}")
    if not (size := math.prod(shape) * dtype.itemsize):
        return np.empty(shape, dtype)
    if address <= 0:
        raise InvalidArgument(f"a buffer cannot be at the address {address}")
    return np.ndarray(shape, dtype, memoryview((ctypes.c_char * size).from_address(address)))


class OrtValue:
    """An array, under the calls of ONNX Runtime's class. It shares the array's memory."""

    def __init__(self, array: NDArray[Any]) -> None:
        if array.dtype.name not in _arrays.CODES:
            raise Unsupported(f"there are no tensors of {array.dtype.name}")
        self._array = array

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: NDArray[Any], /, device_type: str = "cpu", device_id: int = 0
    ) -> "OrtValue":
        _need_host(device_type)
        return cls(np.asarray(numpy_obj))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: ElementType,
        device_type: str = "cpu",
        device_id: int = 0,
    ) -> "OrtValue":
        _need_host(device_type)
        return cls(np.zeros(shape, _dtype(element_type)))

    def numpy(self) -> NDArray[Any]:
        return self._array

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self._array, dtype) if copy else np.asarray(self._array, dtype)

    def shape(self) -> list[int]:
        return list(self._array.shape)

    def data_type(self) -> str:
        return _arrays.onnx_spelling(self._array.dtype.name)

    def element_type(self) -> int:
        return _arrays.ONNX_NUMBERS[self._array.dtype.name]

    def data_ptr(self) -> int:
        return self._array.ctypes.data

    def tensor_size_in_bytes(self) -> int:
        return self._array.nbytes

    def device_name(self) -> str:
        return "cpu"

    def is_tensor(self) -> bool:
        return True

    def update_inplace(self, data: "NDArray[Any] | OrtValue") -> None:
        given, own = np.asarray(data), self._array
        if (given.dtype.name, given.shape) != (own.dtype.name, own.shape):
            raise InvalidArgument(
                f"got {given.dtype.name} {list(given.shape)} for a value that is"
                f" {own.dtype.name} {list(own.shape)}"
            )
        own[...] = given


class IOBinding:
    """For one thread at a time. Names are checked when it is run."""

    def __init__(self, session: object = None) -> None:
        self._inputs: dict[str, ArrayLike] = {}
        self._targets: dict[str, NDArray[Any] | None] = {}  # None: each run makes a new array
        self._results: list[NDArray[Any]] | None = None

    def bind_cpu_input(self, name: str, arr_on_cpu: ArrayLike) -> None:
        self._inputs[name] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._inputs[name] = ortvalue.numpy()

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: ElementType,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        """The caller keeps the buffer alive while it is bound."""
        _need_host(device_type)
        self._inputs[name] = _array_at(buffer_ptr, element_type, shape)

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._bind_target(name, ortvalue.numpy())

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: ElementType | None = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        """Without a buffer, each run gives a new array."""
        _need_host(device_type)
        if buffer_ptr is None:
            self._bind_target(name, None)
        elif element_type is None or shape is None:
            raise InvalidArgument(f'output "{name}": a buffer needs its element_type and shape')
        else:
            self._bind_target(name, _array_at(buffer_ptr, element_type, shape))

    def _bind_target(self, name: str, array: NDArray[Any] | None) -> None:
        self._targets[name] = array
        self._results = None

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._targets.clear()
        self._results = None

    def synchronize_inputs(self) -> None:
        """Host memory has nothing to wait for."""

    def synchronize_outputs(self) -> None:
        """A run returns only when its outputs are there."""

    def get_outputs(self) -> list[OrtValue]:
        """Those of the last run, in the order in which they were first bound."""
        if self._results is None:
            raise MotleyError("there are no outputs until run_with_iobinding has made them")
        return list(map(OrtValue, self._results))

    def copy_outputs_to_cpu(self) -> list[NDArray[Any]]:
        return [value.numpy().copy() for value in self.get_outputs()]
