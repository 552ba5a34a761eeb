"""A run's options, through which another thread can stop it."""

import ctypes
import threading
from typing import Any

from . import _abi
from ._abi import library
from ._errors import Cancelled


class RunOptions:
    """Any number of runs may share one."""

    __slots__ = (
        "_entries",
        "_is_terminated",
        "_lock",
        "_tasks",
        "log_severity_level",
        "log_verbosity_level",
        "logid",
        "only_execute_path_to_fetches",
    )

    def __init__(self) -> None:
        self._lock = threading.RLock()  # a signal's handler may set `terminate`
        self._is_terminated = False
        self._tasks: set[int | None] = set()
        self._entries: dict[str, str] = {}
        # These tune ONNX Runtime, and change nothing here.
        self.log_severity_level = -1
        self.log_verbosity_level = 0
        self.logid = ""
        self.only_execute_path_to_fetches = False

    @property
    def terminate(self) -> bool:
        """While true, runs stop before their next operator, and none starts."""
        return self._is_terminated

    @terminate.setter
    def terminate(self, is_terminated: bool) -> None:
        with self._lock:
            self._is_terminated = bool(is_terminated)
            if is_terminated:
                for task in self._tasks:
                    library.motley_task_cancel(task)

    def add_run_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        return self._entries[key]


def run_as_task(options: RunOptions, arguments: tuple[Any, ...], error: _abi.motley_error) -> int:
    """Does what motley_session_run does with those arguments. Only a task can be cancelled."""
    if options.terminate:
        raise Cancelled("RunOptions.terminate is set")
    task = ctypes.c_void_p()
    try:
        if status := library.motley_session_submit(*arguments, None, task, error):
            return int(status)
        with options._lock:
            options._tasks.add(task.value)
            if options.terminate:
                library.motley_task_cancel(task)
        return int(library.motley_task_wait(task, error))
    finally:
        if task:  # Ctrl-C may have come before the wait, and the task reads the caller's arrays
            library.motley_task_cancel(task)
            library.motley_task_wait(task, None)
            with options._lock:
                options._tasks.discard(task.value)
            library.motley_task_release(task)
