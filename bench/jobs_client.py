"""A motleyd of the benchmark's own, and clients light enough to leave it the cores."""

import contextlib
import json
import re
import select
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from compare import Report
from sides import BenchError

LENGTH = re.compile(rb"Content-Length: (\d+)")
LISTENING = re.compile(r'"listening".*"http://127.0.0.1:(\d+)"')


@dataclass(frozen=True)
class Daemon:
    port: int
    pid: int
    token: str

    def request(self, method: str, path: str, body: bytes | Report = b"") -> bytes:
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        head = f"{method} {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: {len(content)}\r\n"
        return f"{head}Authorization: Bearer {self.token}\r\n\r\n".encode() + content

    def connect(self) -> socket.socket:
        return socket.create_connection(("127.0.0.1", self.port))

    def send_all(self, requests: Sequence[bytes], clients: int = 16) -> list[bytes]:
        """The answers' bodies, in order. Each client waits for one before it asks again."""
        answers, waiting = [b""] * len(requests), iter(enumerate(requests))
        asked: dict[socket.socket, int] = {}
        with contextlib.ExitStack() as stack:
            free = [stack.enter_context(self.connect()) for _ in range(clients)]
            by_number, answered = {each.fileno(): each for each in free}, select.poll()
            while True:
                for connection, (index, request) in zip(free, waiting, strict=False):
                    connection.sendall(request)
                    asked[connection] = index
                    answered.register(connection, select.POLLIN)
                if not asked:
                    return answers
                free = [by_number[number] for number, _ in answered.poll()]
                for connection in free:
                    answered.unregister(connection)
                    answers[asked.pop(connection)] = receive(connection)

    def call(self, method: str, path: str, body: bytes | Report = b"") -> Report:
        answer: Report = json.loads(self.send_all([self.request(method, path, body)], 1)[0])
        return answer

    def memory(self, field: str) -> int:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return 1024 * int(status.split(f"{field}:")[1].split()[0])


def receive(connection: socket.socket) -> bytes:
    data = b""
    while part := connection.recv(1 << 16):
        data += part
        head, _, body = data.partition(b"\r\n\r\n")
        if (length := LENGTH.search(head)) and len(body) == int(length[1]):
            if not head.startswith(b"HTTP/1.1 200"):
                raise BenchError(f"motleyd refused: {body!r}")
            return body
    raise BenchError("motleyd closed a connection")


@contextlib.contextmanager
def motleyd(build: Path, folder: Path, *flags: str, core: int | None = None) -> Iterator[Daemon]:
    """Its data is under `folder`, and not in /tmp, which may be memory. Only the first daemon on a
    store has a token."""
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        data, log = Path(scratch, "data"), Path(scratch, "log")
        command = [] if core is None else ["taskset", "--cpu-list", str(core)]
        command += [f"{build}/daemon/motleyd", "--listen=127.0.0.1:0", f"--data-dir={data}", *flags]
        with log.open("w") as file, subprocess.Popen(command, stderr=file) as process:
            try:
                while not (found := LISTENING.search(log.read_text())):
                    if process.poll() is not None:
                        raise BenchError(f"motleyd did not start: {log.read_text()[-1000:]}")
                    time.sleep(0.01)
                token = data / "admin.token"
                yield Daemon(
                    int(found[1]), process.pid, token.read_text().strip() if token.exists() else ""
                )
            finally:
                process.kill()
