"""Simulated workers of one core. They speak the protocol as daemon/worker/link.c does, with its
pauses and its second connection, but sleep where a worker would compute."""

import asyncio
import base64
import json
import secrets
import time
from dataclasses import dataclass, field
from typing import cast

from compare import Report
from jobs_client import LENGTH, Daemon

KIND = "simulated"
BUSY_PAUSE = 0.1
DESCRIPTION = {"cores": 1, "memory": 1 << 32, "kinds": [KIND]}


@dataclass
class Findings:
    """Of all workers together."""

    faults: list[str] = field(default_factory=list)
    renewal_seconds: list[float] = field(default_factory=list)
    longest_silence: float = 0
    joined: int = 0


class Link(asyncio.Protocol):
    """A connection, which has one request at a time."""

    def __init__(self, worker: "Worker") -> None:
        self.worker, self.data = worker, b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self.data += data
        head, _, body = self.data.partition(b"\r\n\r\n")
        if (length := LENGTH.search(head)) and len(body) == int(length[1]):
            self.data = b""
            self.worker.hear(self, int(head.split()[1]), body)

    def connection_lost(self, error: Exception | None) -> None:
        if self in self.worker.free:
            self.worker.free.remove(self)
        elif not self.worker.has_stopped:
            self.worker.findings.faults.append(f"a connection was lost: {error}")


class Worker:
    """The answer to a request that waits says nothing of how long the renewal took. So one that
    `is_timed` takes no jobs, and waits by itself between requests that are answered at once."""

    def __init__(self, name: str, daemon: Daemon, findings: Findings, is_timed: bool) -> None:
        self.name, self.daemon, self.findings, self.is_timed = name, daemon, findings, is_timed
        self.loop = asyncio.get_running_loop()
        self.links: list[Link] = []
        self.free: list[Link] = []
        self.latest: Link | None = None
        self.timer: asyncio.TimerHandle | None = None
        self.connecting: asyncio.Task[object] | None = None
        self.member: Report = {}
        self.held: set[tuple[int, int]] = set()
        self.results: list[Report] = []
        self.told = self.batches = 0
        self.asked_at = self.heard_at = time.perf_counter()
        self.waits = self.has_stopped = False

    def join(self) -> None:
        names = {
            "name": self.name,
            "instance": secrets.token_hex(8),
            "secret": secrets.token_hex(8),
        }
        self.ask("join", names | {"protocol": 1, "description": DESCRIPTION})

    def stop(self) -> None:
        self.has_stopped = True
        for link in self.links:
            link.transport.abort()

    def ask(self, route: str, body: Report) -> None:
        request = self.daemon.request("POST", f"/v1/worker/{route}", body)
        self.asked_at = time.perf_counter()
        if self.free:
            self.latest = self.free.pop()
            self.latest.transport.write(request)
        else:
            self.latest = Link(self)
            self.connecting = self.loop.create_task(self.connect(self.latest, request))

    async def connect(self, link: Link, request: bytes) -> None:
        await self.loop.create_connection(lambda: link, "127.0.0.1", self.daemon.port)
        self.links.append(link)
        link.transport.write(request)

    def sync(self) -> None:
        if self.has_stopped or (self.latest and not (self.waits and self.results)):
            return
        if self.timer:
            self.timer.cancel()
        self.waits, self.told = not self.results and not self.is_timed, len(self.results)
        body = self.member | {"wait": self.waits, "taking": not self.is_timed}
        body["held"] = [[job, generation, False, False] for job, generation in self.held]
        body["report"] = {"load": secrets.randbelow(100) / 100}
        if self.results:
            self.batches += 1
            body["batch"] = {"number": self.batches, "results": self.results}
        self.ask("sync", body)

    def hear(self, link: Link, status: int, body: bytes) -> None:
        self.free.append(link)
        if status != 200:
            self.findings.faults.append(f"{self.name} got {status}: {body.decode()}")
        if link is not self.latest or status != 200:
            return
        answer, now, self.latest = json.loads(body), time.perf_counter(), None
        if self.member:
            self.findings.longest_silence = max(self.findings.longest_silence, now - self.heard_at)
            if self.is_timed:
                self.findings.renewal_seconds.append(now - self.asked_at)
        else:
            self.member = {"node": answer["node"], "epoch": answer["epoch"]}
            self.findings.joined += 1
        self.heard_at = now
        self.follow(answer)
        if self.is_timed or (self.held and not self.results):
            pause = answer["lease"] / 5 if self.is_timed else BUSY_PAUSE
            self.timer = self.loop.call_later(pause, self.sync)
        else:
            self.sync()

    def follow(self, answer: Report) -> None:
        self.held -= {(each["job"], each["generation"]) for each in self.results[: self.told]}
        del self.results[: self.told]
        for job in (job for shift in answer.get("shifts", ()) for job in shift["jobs"]):
            seconds = job["spec"]["parameters"]["seconds"]
            self.held.add((job["job"], job["generation"]))
            self.loop.call_later(seconds, self.finish, job["job"], job["generation"], seconds)

    def finish(self, job: int, generation: int, seconds: float) -> None:
        output = {"data": base64.b64encode(f"the result of job {job}".encode()).decode()}
        us = int(seconds * 1e6)
        used = ["cpu", "core", True, us // 3600, us, us, 0]
        self.results.append(
            {"job": job, "generation": generation, "outcome": "completed", "duration_us": us}
            | {"files": {"result": output}, "used": [used]}
        )
        self.sync()
