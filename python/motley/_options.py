"""A session's options."""

import enum
import os
from dataclasses import dataclass, field

from ._errors import InvalidArgument

NO_CPU_FALLBACK = "session.disable_cpu_ep_fallback"


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


@dataclass(slots=True, kw_only=True)
class SessionOptions:
    """Read when a session is made. Setting an attribute that is not listed here is an error."""

    intra_op_num_threads: int = 0
    """The most cores that a run uses; 0 is the whole budget."""
    memory_limit: int = 0
    """Bounds, in bytes, a run's working memory and each of its outputs; 0 is no bound."""
    copy_weights: bool = False
    """Copies external weights and does not map them, so that their file may change."""
    config_file: str | os.PathLike[str] | None = None
    settings: dict[str, str] = field(default_factory=dict)
    """As after `motley --set`. They override the file."""
    enable_profiling: bool = False
    """Keeps a timeline for `end_profiling`. The session then has a runtime of its own."""
    profile_file_prefix: str | os.PathLike[str] = "motley_profile"

    # These tune ONNX Runtime, and change nothing here.
    inter_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    log_severity_level: int = 2
    log_verbosity_level: int = 0
    logid: str = ""

    def add_session_config_entry(self, key: str, value: str) -> None:
        self.settings[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return self.settings[key]


def check_ranges(options: SessionOptions) -> None:
    """ctypes would wrap a number that does not fit."""
    for name, bits in ("intra_op_num_threads", 32), ("memory_limit", 64):
        if not 0 <= (number := getattr(options, name)) < 1 << bits:
            raise InvalidArgument(f"{name} takes 0 to {(1 << bits) - 1}, not {number}")


def runtime_settings(options: SessionOptions) -> tuple[str, ...]:
    """Keys under "session." are ONNX Runtime's."""
    ours = (item for item in options.settings.items() if not item[0].startswith("session."))
    return tuple(sorted(f"{key}={value}" for key, value in ours))
