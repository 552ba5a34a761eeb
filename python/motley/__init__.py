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
from ._graph import NodeArg
from ._options import ExecutionMode, GraphOptimizationLevel, SessionOptions
from ._plan import Region
from ._run_options import RunOptions
from ._runtime import get_available_providers, get_device, set_default_logger_severity
from ._session import InferenceSession

__version__: str = _library.motley_version().decode()

__all__ = [
    "Cancelled",
    "ExecutionMode",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "InvalidArgument",
    "LimitExceeded",
    "MotleyError",
    "NodeArg",
    "OrtValue",
    "OutOfMemory",
    "Region",
    "RunOptions",
    "SessionOptions",
    "Unsupported",
    "get_available_providers",
    "get_device",
    "set_default_logger_severity",
]
