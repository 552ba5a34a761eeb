"""Runs ONNX models on Motley, through the calls that users of ONNX Runtime know.

session = motley.InferenceSession("model.onnx")
(scores,) = session.run(None, {"pixels": pixels})
"""

from ._abi import library as _library
from ._errors import InvalidArgument, LimitExceeded, MotleyError, OutOfMemory, Unsupported
from ._options import ExecutionMode, GraphOptimizationLevel, SessionOptions
from ._plan import NodeArg, Region
from ._runtime import get_available_providers
from ._session import InferenceSession

__version__: str = _library.motley_version().decode()

__all__ = [
    "ExecutionMode",
    "GraphOptimizationLevel",
    "InferenceSession",
    "InvalidArgument",
    "LimitExceeded",
    "MotleyError",
    "NodeArg",
    "OutOfMemory",
    "Region",
    "SessionOptions",
    "Unsupported",
    "get_available_providers",
]
