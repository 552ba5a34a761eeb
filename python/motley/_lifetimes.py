"""When C objects are released, and what happens to them at a fork and at exit."""

import atexit
import ctypes
import os
import threading
import time
from collections.abc import Callable
from typing import Any

from . import _abi
from ._errors import failure

LONGEST_WAIT_AT_EXIT = 10.0


class Process:
    """The state of this process. A child of fork gets a new one."""

    def __init__(self) -> None:
        self.is_current = True
        self.is_exiting = False
        self.calls: list[None] = []  # a count that needs no lock

    def __enter__(self) -> None:
        """Brackets a long call. Exit destroys libraries' globals, so none may be going on then."""
        self.calls.append(None)
        if self.is_exiting and threading.current_thread().daemon:
            self.calls.pop()
            raise SystemExit  # which ends a thread without a word

    def __exit__(self, *exception: object) -> None:
        self.calls.pop()


process = Process()


@atexit.register
def _let_calls_end() -> None:
    process.is_exiting = True
    deadline = time.monotonic() + LONGEST_WAIT_AT_EXIT
    while process.calls and time.monotonic() < deadline:
        time.sleep(0.001)


def _after_fork() -> None:
    global process
    process.is_current = False
    process = Process()


os.register_at_fork(after_in_child=_after_fork)


class Handle:
    """Owns a C object, and keeps what that object depends on until it is released."""

    # On the class, since a module's globals may be gone when the last handle is finalised.
    _pin = ctypes.PYFUNCTYPE(None, ctypes.py_object)(("Py_IncRef", ctypes.pythonapi))
    _unpin = ctypes.PYFUNCTYPE(None, ctypes.py_object)(("Py_DecRef", ctypes.pythonapi))

    def __init__(self, pointer: int | None, release: Callable[[int], None], needs: object) -> None:
        self.pointer = None
        self.process = process
        self._release = release
        self._needs = needs
        # The collector finalises a cycle in any order, but spares what has a hidden reference.
        self._pin(needs)
        self.pointer = pointer

    def __del__(self) -> None:
        pointer, self.pointer = self.pointer, None
        if pointer and self.process.is_current:  # a child has none of the runtime's threads
            self._release(pointer)
            self._unpin(self._needs)


def create(function: Any, arguments: tuple[Any, ...], release: Any, needs: object) -> Handle:
    """Calls a function whose last parameters are its result and an error."""
    pointer, error = ctypes.c_void_p(), _abi.motley_error()
    with process:
        status = function(*arguments, pointer, error)
    if status:
        raise failure(status, error)
    return Handle(pointer.value, release, needs)
