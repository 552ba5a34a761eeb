"""The C API's statuses, as exceptions."""

from . import _abi


class MotleyError(RuntimeError):
    """The work failed. The other errors derive from this one."""


class InvalidArgument(MotleyError, ValueError):
    """A bad model, input or setting."""


class Unsupported(MotleyError, NotImplementedError):
    """Well formed, but no device here can do it."""


class LimitExceeded(MotleyError):
    """Past a stated limit, such as `SessionOptions.memory_limit`."""


class OutOfMemory(MotleyError, MemoryError):
    """The host or a device has no more memory."""


class Cancelled(MotleyError):
    """`RunOptions.terminate` stopped the run."""


_CLASSES: dict[int, type[MotleyError]] = {
    _abi.MOTLEY_USAGE: InvalidArgument,
    _abi.MOTLEY_INVALID: InvalidArgument,
    _abi.MOTLEY_UNSUPPORTED: Unsupported,
    _abi.MOTLEY_LIMIT: LimitExceeded,
    _abi.MOTLEY_NO_MEMORY: OutOfMemory,
    _abi.MOTLEY_CANCELLED: Cancelled,
}


def failure(status: int, error: _abi.motley_error, context: str = "") -> MotleyError:
    return _CLASSES.get(status, MotleyError)(context + error.message.decode(errors="replace"))
