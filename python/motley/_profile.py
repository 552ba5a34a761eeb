"""The timeline of a session that has `enable_profiling`."""

import json
import logging
import os
import threading
import time
from typing import Any

from . import _abi

MOST_EVENTS = 1_000_000


class Profile:
    def __init__(self, prefix: str | os.PathLike[str]) -> None:
        self._prefix = os.fsdecode(prefix)
        self._events: list[dict[str, Any]] = []
        self._has_ended = False

    def hear(self, context: int | None, pointer: Any) -> None:
        """The runtime's `trace`, which any thread calls."""
        if self._has_ended or len(self._events) >= MOST_EVENTS:
            return
        span: _abi.motley_span = pointer.contents
        self._events.append(
            {
                "ph": "X",
                "cat": span.kind.decode(),
                "name": (span.name or b"").decode(errors="replace"),
                "pid": os.getpid(),
                "tid": threading.get_native_id(),
                "ts": span.start_ns / 1e3,
                "dur": (span.end_ns - span.start_ns) / 1e3,
                "args": {"device": span.device and span.device.decode()},
            }
        )

    def end(self, is_simulated: bool) -> str:
        """Writes Chrome's trace format to a new file, and returns its name; after that, ""."""
        if self._has_ended:
            return ""
        events = self._events[:]
        if len(events) >= MOST_EVENTS:
            logging.getLogger("motley").warning("a profile keeps its first %d spans", MOST_EVENTS)
        for event in events:
            event["args"]["simulated"] = is_simulated
        path = f"{self._prefix}_{time.time_ns()}.json"
        with open(path, "x") as file:
            json.dump(events, file)
        self._has_ended, self._events = True, []
        return path
