"""A pool of the benchmark's own, on loopback, and what its processes use."""

import argparse
import contextlib
import ctypes
import dataclasses
import json
import runpy
import statistics
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from compare import Report
from jobs_client import Daemon, motleyd
from sides import BenchError

STORES = "sqlite", "postgresql"
BATCH = 1000
Postgres = runpy.run_path(str(Path(__file__).parents[1] / "tests/daemon/postgres.py"))["Postgres"]


def processor_seconds(pid: int) -> float:
    """Finer than the ticks in /proc. 0 for a process that has gone."""
    clock = ctypes.c_int()
    with contextlib.suppress(OSError):
        if ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)) == 0:
            return time.clock_gettime(clock.value)
    return 0


def take_turns(sides: Mapping[str, Callable[[], float]], count: int) -> Report:
    turns: dict[str, list[float]] = {name: [] for name in sides}
    for _ in range(count):
        for name, side in sides.items():
            turns[name].append(side())
    return {name: statistics.median(each) for name, each in turns.items()} | {"turns": turns}


class Pool(contextlib.ExitStack):
    """All that it has started ends with it."""

    def __init__(self, options: argparse.Namespace, store: str = "sqlite") -> None:
        super().__init__()
        self.options = options
        self.coordinators: list[Daemon] = []
        self.scratch = Path(self.enter_context(tempfile.TemporaryDirectory(dir=options.folder)))
        self.server = self.enter_context(Postgres()) if store == "postgresql" else None
        self.store = [f"--store={self.server.url('postgres')}"] if self.server else []

    @property
    def first(self) -> Daemon:
        return self.coordinators[0]

    def start(self, name: str, *flags: str, core: int | None = None) -> Daemon:
        flags += (f"--set=daemon.name={name}", *self.options.flags)
        return self.enter_context(
            motleyd(self.options.build, self.options.folder, *flags, core=core)
        )

    def add_coordinator(self, *flags: str) -> Daemon:
        added = self.start(f"coordinator-{len(self.coordinators)}", *self.store, *flags)
        self.coordinators.append(dataclasses.replace(added, token=added.token or self.first.token))
        return self.coordinators[-1]

    def add_worker(self, name: str, core: int, *flags: str) -> Daemon:
        token = self.scratch / "token"
        token.touch(0o600)
        token.write_text(self.first.token)
        flags += (f"--join=http://127.0.0.1:{self.first.port}", f"--token-file={token}")
        worker = self.start(name, "--threads=1", *flags, core=core)
        end = time.monotonic() + 30
        while name not in self.online():
            if time.monotonic() > end:
                raise BenchError(f"the worker {name} did not join")
            time.sleep(0.02)
        return worker

    def online(self) -> set[str]:
        nodes = self.first.call("GET", "/v1/nodes")["nodes"]
        return {node["name"] for node in nodes if node["state"] == "online"}

    def set_online(self, name: str, is_online: bool) -> None:
        state = "online" if is_online else "draining"
        self.first.call("PATCH", f"/v1/nodes/{name}", {"state": state})

    def submit(self, jobs: Sequence[Report]) -> list[str]:
        answers = [
            answer
            for start in range(0, len(jobs), BATCH)
            for answer in self.first.call(
                "POST", "/v1/jobs/batch", {"jobs": jobs[start : start + BATCH]}
            )["jobs"]
        ]
        if refusal := next((answer for answer in answers if "error" in answer), None):
            raise BenchError(f"motleyd refused a job: {refusal['error']}")
        return [answer["id"] for answer in answers]

    def wait(self, ids: Sequence[str], clients: int = 16) -> list[Report]:
        asks = [self.first.request("GET", f"/v1/jobs/{job}?wait=60") for job in ids]
        jobs: list[Report] = [json.loads(job) for job in self.first.send_all(asks, clients)]
        for job in jobs:
            if job["state"] != "completed" or job["cached"]:
                raise BenchError(f"a job did not run: {job['state']}, {job['reason']}")
        return jobs

    def outputs(self, jobs: Sequence[Report]) -> list[bytes]:
        cids = [cid for job in jobs for cid in job["outputs"].values()]
        return self.first.send_all([self.first.request("GET", f"/v1/blobs/{cid}") for cid in cids])

    def server_seconds(self) -> float:
        if not self.server:
            return 0
        pid = self.server.process.pid
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        return sum(processor_seconds(int(each)) for each in [pid, *children])
