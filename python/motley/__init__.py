"""Runs ONNX models on Motley, through the calls that users of ONNX Runtime know.

session = motley.InferenceSession("model.onnx")
(scores,) = session.run(None, {"pixels": pixels})
"""

from ._abi import library as _library
from ._binding import IOBinding, OrtValue
from ._errors import (
    Cancelled,
    InvalidArgument,
    LimitExceeded,
    MotleyError,
    OutOfMemory,
    Unsupported,
)
from ._graph import ModelMetadata, NodeArg
from ._options import ExecutionMode, ExecutionOrder, GraphOptimizationLevel, SessionOptions
from ._plan import Region
from ._run_options import RunOptions
from ._runtime import get_available_providers, get_device, set_default_logger_severity
from ._session import InferenceSession

__version__: str = _library.motley_version().decode()


def get_version_string() -> str:
    return __version__


def disable_telemetry_events() -> None:
    """Motley sends none."""


__all__ = [
    "Cancelled",
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "InvalidArgument",
    "LimitExceeded",
    "ModelMetadata",
    "MotleyError",
    "NodeArg",
    "OrtValue",
    "OutOfMemory",
    "Region",
    "RunOptions",
    "SessionOptions",
    "Unsupported",
    "disable_telemetry_events",
    "get_available_providers",
    "get_device",
    "get_version_string",
    "set_default_logger_severity",
]
