"""NumPy arrays as tensors and back, on the same memory."""

import ctypes
import functools
import importlib
from collections import deque
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _abi
from ._abi import library
from ._errors import InvalidArgument, LimitExceeded, Unsupported
from ._lifetimes import Handle


def _code(kind: int, bits: int) -> int:
    return kind | bits << 8 | 1 << 16


# A motley_dtype for each name in NumPy or ml_dtypes.
CODES = {
    "bool": _code(6, 8),
    **{f"int{bits}": _code(0, bits) for bits in (2, 4, 8, 16, 32, 64)},
    **{f"uint{bits}": _code(1, bits) for bits in (2, 4, 8, 16, 32, 64)},
    **{f"float{bits}": _code(2, bits) for bits in (16, 32, 64)},
    "bfloat16": _code(4, 16),
    "float8_e4m3fn": _code(10, 8),
    "float8_e4m3fnuz": _code(11, 8),
    "float8_e5m2": _code(12, 8),
    "float8_e5m2fnuz": _code(13, 8),
    "float8_e8m0fnu": _code(14, 8),
    "float4_e2m1fn": _code(17, 4),
}
NAMES = {code: name for name, code in CODES.items()}

# TensorProto.DataType
ONNX_NUMBERS = {
    "float32": 1,
    "uint8": 2,
    "int8": 3,
    "uint16": 4,
    "int16": 5,
    "int32": 6,
    "int64": 7,
    "bool": 9,
    "float16": 10,
    "float64": 11,
    "uint32": 12,
    "uint64": 13,
    "bfloat16": 16,
    "float8_e4m3fn": 17,
    "float8_e4m3fnuz": 18,
    "float8_e5m2": 19,
    "float8_e5m2fnuz": 20,
    "uint4": 21,
    "int4": 22,
    "float4_e2m1fn": 23,
    "float8_e8m0fnu": 24,
    "uint2": 25,
    "int2": 26,
}
_ONNX_NAMES = {
    "float32": "float",
    "float64": "double",
    "float8_e8m0fnu": "float8e8m0",
    "float4_e2m1fn": "float4e2m1",
}


def onnx_spelling(name: str) -> str:
    return f"tensor({_ONNX_NAMES.get(name, name).replace('_', '')})"


def is_packed_elsewhere(dtype: np.dtype[Any]) -> bool:
    """ONNX Runtime puts several such elements in a byte."""
    return 0 < CODES.get(dtype.name, 0) >> 8 & 0xFF < 8


@functools.cache
def dtype_of(code: int) -> np.dtype[Any]:
    name = NAMES[code]
    if name == "bool" or hasattr(np, name):
        return np.dtype(name)
    try:
        scalar: type[np.generic] = getattr(importlib.import_module("ml_dtypes"), name)
    except (ImportError, AttributeError):
        raise Unsupported(f"NumPy has no {name}; install ml_dtypes 0.5 or later") from None
    return np.dtype(scalar)


@functools.cache
def _code_of(dtype: np.dtype[Any]) -> int | None:
    return CODES.get(dtype.name)


def _from_numbers(name: str, given: object, code: int) -> NDArray[Any]:
    """Python's numbers have no width, so they take the model's type, if that keeps their value."""
    try:
        numbers = np.asarray(given)
    except ValueError as cause:
        raise InvalidArgument(f'input "{name}": {cause}') from None
    if numbers.dtype.kind not in "biuf":
        return numbers
    with np.errstate(all="ignore"):
        converted = numbers.astype(dtype_of(code))
    if "float" in NAMES[code]:
        changed = np.isfinite(numbers) != np.isfinite(converted)
    else:
        changed = numbers != converted
    if changed.any():
        raise InvalidArgument(f'input "{name}": {NAMES[code]} cannot hold {numbers[changed][0]}')
    return converted


def describe(name: str, given: object, wanted: int, view: _abi.motley_view) -> NDArray[Any]:
    """Fills in `view`, and returns the array that owns its elements."""
    if isinstance(given, np.ndarray):
        array = given
    elif type(given) in (list, tuple, bool, int, float):
        array = _from_numbers(name, given, wanted)
    else:
        array = np.asarray(given)
    dtype, rank, flags = array.dtype, array.ndim, array.flags
    if not (code := _code_of(dtype)):
        got = type(given).__name__ if dtype.hasobject and not rank else dtype.name
        raise InvalidArgument(f'input "{name}": got {got}, but the model takes {NAMES[wanted]}')
    if rank > _abi.MOTLEY_MAX_RANK:
        raise LimitExceeded(f'input "{name}" has {rank} dimensions of {_abi.MOTLEY_MAX_RANK}')
    view.strides = None
    # Some processors align a type to less than its size, which is what Motley asks for.
    if not (flags.aligned and dtype.isnative) or dtype.alignment != dtype.itemsize:
        array = array.astype(dtype.newbyteorder("="), order="C")
    elif not flags.c_contiguous:
        view.strides = (ctypes.c_int64 * rank)(*(step // dtype.itemsize for step in array.strides))
    _point_at(array, code, view)
    return array


def describe_target(name: str, array: NDArray[Any], view: _abi.motley_view) -> None:
    """Fills in `view` for an array that a run will write, so that no copy can stand for it."""
    code, dtype = _code_of(array.dtype), array.dtype
    if not code or array.ndim > _abi.MOTLEY_MAX_RANK:
        raise InvalidArgument(f'output "{name}" cannot be {dtype.name} {list(array.shape)}')
    if not (array.flags.carray and dtype.isnative) or array.ctypes.data % dtype.itemsize:
        raise InvalidArgument(
            f'output "{name}" needs an array that is writable, aligned, in C order and in the'
            " machine's byte order"
        )
    view.strides = None
    _point_at(array, code, view)


def _point_at(array: NDArray[Any], code: int, view: _abi.motley_view) -> None:
    view.dtype = code
    view.rank = array.ndim
    view.dims[: array.ndim] = array.shape
    view.data = array.ctypes.data


class _Loan:
    """The base of an output's array. When the last view of it is gone, a run may write it again."""

    __slots__ = ("__array_interface__", "spares", "tensor")

    def __init__(self, tensor: Handle, spares: deque[Handle], interface: dict[str, Any]) -> None:
        self.tensor = tensor
        self.spares = spares
        self.__array_interface__ = interface

    def __del__(self) -> None:
        self.spares.append(self.tensor)


def lend(tensor: Handle, spares: deque[Handle]) -> NDArray[Any]:
    view = library.motley_tensor_view(tensor.pointer).contents
    dtype = dtype_of(view.dtype)
    is_numpys = dtype.isbuiltin == 1  # the array interface can spell no other type
    interface = {
        "version": 3,
        "shape": tuple(view.dims[: view.rank]),
        "typestr": dtype.str if is_numpys else f"u{dtype.itemsize}",
        "data": (view.data, False),
    }
    array = np.asarray(_Loan(tensor, spares, interface))
    return array if is_numpys else array.view(dtype)
