"""The part of the C API that the package uses, under its C names.

Structs only grow at the end, so each is declared up to the last field that is needed here.
"""

import ctypes
import os
import shutil
import sys
from ctypes import POINTER, c_char, c_char_p, c_int32, c_int64, c_uint32, c_uint64, c_void_p
from pathlib import Path
from typing import Any

SONAME = "libmotley.so.1"

MOTLEY_MAX_RANK = 12
MOTLEY_USAGE = 3
MOTLEY_INVALID = 4
MOTLEY_UNSUPPORTED = 5
MOTLEY_LIMIT = 6
MOTLEY_NO_MEMORY = 7
MOTLEY_CANCELLED = 9
MOTLEY_LOG_WARNING = 1
MOTLEY_LOG_INFO = 2
MOTLEY_VALUE_OVERRIDABLE = 1 << 3
MOTLEY_DEVICE_ON_REQUEST = 1 << 3
MOTLEY_DEVICE_SIMULATED = 1 << 4
MOTLEY_LOAD_COPY = 1 << 0
MOTLEY_ATTRIBUTE_INTS = 1
MOTLEY_ATTRIBUTE_TEXTS = 3

Log = ctypes.CFUNCTYPE(None, c_void_p, c_int32, c_char_p)


class Sized(ctypes.Structure):
    def __init__(self, **fields: Any) -> None:
        super().__init__(ctypes.sizeof(self), **fields)


def _fields(**types: Any) -> list[tuple[str, Any]]:
    return [("struct_size", c_uint32), *types.items()]


class motley_error(Sized):
    _fields_ = _fields(status=c_int32, message=c_char * 1016)


class motley_view(Sized):
    _fields_ = _fields(
        dtype=c_uint32,
        rank=c_int32,
        reserved=c_uint32,
        dims=c_int64 * MOTLEY_MAX_RANK,
        strides=POINTER(c_int64),
        data=c_void_p,
        offset=c_uint64,
    )


class motley_span(Sized):
    _fields_ = _fields(
        worker=c_uint32,
        kind=c_char_p,
        name=c_char_p,
        device=c_char_p,
        start_ns=c_uint64,
        end_ns=c_uint64,
    )


Trace = ctypes.CFUNCTYPE(None, c_void_p, POINTER(motley_span))


class motley_runtime_options(Sized):
    _fields_ = _fields(
        setting_count=c_uint32,
        settings=POINTER(c_char_p),
        config_file=c_char_p,
        plugin_dir_count=c_uint32,
        plugin_count=c_uint32,
        plugin_dirs=POINTER(c_char_p),
        plugins=c_void_p,
        log=Log,
        trace=Trace,
        context=c_void_p,
    )


class motley_device_info(Sized):
    _fields_ = _fields(
        flags=c_uint32, name=c_char_p, plugin=c_char_p, kind=c_char_p, hardware=c_char_p
    )


class motley_load_options(Sized):
    _fields_ = _fields(override_count=c_uint32, overrides=POINTER(c_char_p), flags=c_uint32)


class motley_value(Sized):
    _fields_ = _fields(
        id=c_uint32,
        name=c_char_p,
        view=POINTER(motley_view),
        dim_names=POINTER(c_char_p),
        producer=c_void_p,
        readers=c_void_p,
        reader_count=c_uint32,
        flags=c_uint32,
    )


class motley_attribute(Sized):
    _fields_ = _fields(
        kind=c_uint32,
        name=c_char_p,
        count=c_uint64,
        ints=POINTER(c_int64),
        floats=c_void_p,
        texts=POINTER(c_char_p),
    )


class motley_graph_info(Sized):
    _fields_ = _fields(
        status=c_int32,
        name=c_char_p,
        input_count=c_uint32,
        output_count=c_uint32,
        inputs=POINTER(POINTER(motley_value)),
        outputs=POINTER(POINTER(motley_value)),
        value_count=c_uint32,
        node_count=c_uint32,
        values=POINTER(POINTER(motley_value)),
        nodes=c_void_p,
        constant_bytes=c_uint64,
        flags=c_uint32,
        attribute_count=c_uint32,
        attributes=POINTER(POINTER(motley_attribute)),
    )


class motley_plan_options(Sized):
    _fields_ = _fields(input_shape_count=c_uint32, devices=c_char_p, prefer=c_char_p)


class motley_region_info(Sized):
    _fields_ = _fields(
        node_count=c_uint32, nodes=c_void_p, device=POINTER(motley_device_info), reason=c_char_p
    )


class motley_session_options(Sized):
    _fields_ = _fields(
        threads=c_uint32,
        priority=c_int32,
        cpu_count=c_uint32,
        cpus=c_void_p,
        memory_limit=c_uint64,
    )


_ERROR = POINTER(motley_error)
_OUT = POINTER(c_void_p)

# The result, and then the parameters.
FUNCTIONS: dict[str, tuple[Any, ...]] = {
    "motley_version": (c_char_p,),
    "motley_runtime_create": (c_int32, POINTER(motley_runtime_options), _OUT, _ERROR),
    "motley_runtime_destroy": (None, c_void_p),
    "motley_runtime_device": (POINTER(motley_device_info), c_void_p, c_uint32),
    "motley_graph_load": (c_int32, c_void_p, c_char_p, POINTER(motley_load_options), _OUT, _ERROR),
    "motley_graph_describe": (POINTER(motley_graph_info), c_void_p),
    "motley_graph_release": (None, c_void_p),
    "motley_plan_create": (c_int32, c_void_p, POINTER(motley_plan_options), _OUT, _ERROR),
    "motley_plan_region": (POINTER(motley_region_info), c_void_p, c_uint32),
    "motley_plan_release": (None, c_void_p),
    "motley_session_create": (c_int32, c_void_p, POINTER(motley_session_options), _OUT, _ERROR),
    "motley_session_run": (c_int32, c_void_p, _OUT, c_uint32, _OUT, c_uint32, _ERROR),
    "motley_session_submit": (
        c_int32,
        c_void_p,
        _OUT,
        c_uint32,
        _OUT,
        c_uint32,
        c_void_p,
        _OUT,
        _ERROR,
    ),
    "motley_task_wait": (c_int32, c_void_p, _ERROR),
    "motley_task_cancel": (None, c_void_p),
    "motley_task_release": (None, c_void_p),
    "motley_session_release": (None, c_void_p),
    "motley_tensor_wrap": (
        c_int32,
        c_void_p,
        POINTER(motley_view),
        c_void_p,
        c_void_p,
        _OUT,
        _ERROR,
    ),
    "motley_tensor_view": (POINTER(motley_view), c_void_p),
    "motley_tensor_release": (None, c_void_p),
}


def _locate() -> str:
    if named := os.environ.get("MOTLEY_LIBRARY"):
        return os.path.realpath(named)
    folders = [Path(__file__).parent, Path(sys.prefix, "lib")]
    if command := shutil.which("motley"):
        folders.append(Path(command).resolve().parent.parent / "lib")
    # The real path, since the library looks for its plugins beside itself.
    found = (str((folder / SONAME).resolve()) for folder in folders if (folder / SONAME).exists())
    return next(found, SONAME)


def _open() -> ctypes.CDLL:
    try:
        opened = ctypes.CDLL(_locate())
        for name, (result, *parameters) in FUNCTIONS.items():
            function = getattr(opened, name)
            function.restype, function.argtypes = result, parameters
    except (OSError, AttributeError) as cause:
        raise ImportError(
            f"{cause}. Install Motley, or set MOTLEY_LIBRARY to the path of {SONAME}."
        ) from None
    return opened


library = _open()


def c_text(text: str) -> bytes:
    encoded = text.encode(errors="surrogateescape")
    if b"\0" in encoded:
        raise ValueError(f"{text!r} holds a null character")
    return encoded


def c_texts(texts: tuple[str, ...]) -> "ctypes.Array[c_char_p]":
    return (c_char_p * len(texts))(*map(c_text, texts))


def python_text(text: bytes) -> str:
    return text.decode(errors="surrogateescape")
