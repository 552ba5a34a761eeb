"""Starts motleyd on a free loopback port, and calls it as a client does."""

import http.client
import io
import json
import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import postgres

MOTLEYD = Path(os.environ["MOTLEY_BUILD"]) / "daemon/motleyd"
ENDED = ("completed", "failed", "cancelled")
ADMIN = object()
ON_POSTGRESQL = os.environ.get("MOTLEY_TEST_STORE") == "postgresql"


def until(check, seconds=60, what="the condition"):
    """Returns the first true result of `check`."""
    end = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < end, f"{what} did not come in {seconds} s"
        time.sleep(0.01)
    return result


def npy(array):
    out = io.BytesIO()
    np.save(out, array)
    return out.getvalue()


class Daemon:
    """with Daemon("--models", folder, settings={"jobs.cores": 1}) as daemon: ..."""

    def __init__(self, *flags, settings=None, prefix=()):
        self.scratch = tempfile.TemporaryDirectory(prefix="motleyd-")
        self.folder = Path(self.scratch.name)
        self.data = self.folder / "data"
        self.log_file = self.folder / "log"
        self.flags, self.settings, self.prefix = flags, dict(settings or {}), prefix
        self.process = self.connection = None
        if ON_POSTGRESQL and not {"--store", "--join"} & set(flags):
            self.settings.setdefault("daemon.store", postgres.new_store())

    def command(self):
        words = [*self.prefix, MOTLEYD, "--listen", "127.0.0.1:0", "--data-dir", self.data]
        words += [f"--set={key}={value}" for key, value in self.settings.items()]
        return [str(word) for word in [*words, *self.flags]]

    def start(self):
        with open(self.log_file, "w") as log:
            self.process = subprocess.Popen(self.command(), stderr=log)

        def listening():
            assert self.process.poll() is None, self.log_file.read_text()
            return self.logged("listening")

        self.url = until(listening, what="the daemon")[0]["url"]
        self.address = urlsplit(self.url).netloc
        self.token_file = self.data / "admin.token"
        self.token = self.token_file.read_text().strip() if self.token_file.exists() else None
        self.connection = None
        return self

    def logged(self, message):
        """The log's lines with this message."""
        lines = self.log_file.read_text().split("\n")[:-1]
        events = [json.loads(line) for line in lines if line.startswith("{")]
        return [event for event in events if event["message"] == message]

    def reload(self, outcome="reloaded"):
        """Returns the log's line about it."""
        before = len(self.logged(outcome))
        self.process.send_signal(signal.SIGHUP)
        return until(lambda: self.logged(outcome)[before:], what=outcome)[0]

    def stop(self):
        """Drains it, and expects a clean end."""
        self.process.send_signal(signal.SIGTERM)
        try:
            status = self.process.wait(120)
        finally:
            self.kill()
        assert status == 0, f"status {status}\n{self.log_file.read_text()}"

    def kill(self):
        self.process.kill()
        self.process.wait()
        assert "Sanitizer" not in (log := self.log_file.read_text()), log

    def __enter__(self):
        return self.start()

    def __exit__(self, kind, *_):
        with self.scratch:
            if kind:
                self.kill()
                print(
                    "".join(f"# {line}\n" for line in self.log_file.read_text().split("\n")[-40:])
                )
            elif self.process.returncode is None:
                self.stop()

    def request(self, method, path, body=None, token=ADMIN, headers=None):
        """Returns the response, with its bytes as `body`. A dict or a list is sent as JSON."""
        headers = dict(headers or {})
        if token := self.token if token is ADMIN else token:
            headers["Authorization"] = f"Bearer {token}"
        if isinstance(body, dict | list):
            body = json.dumps(body)
        self.connection = self.connection or http.client.HTTPConnection(self.address, timeout=120)
        self.connection.request(method, path, body, headers)
        response = self.connection.getresponse()
        response.body = response.read()
        return response

    def call(self, method, path, body=None, status=200, **options):
        response = self.request(method, path, body, **options)
        assert response.status == status, f"{method} {path}: {response.status} {response.body}"
        return json.loads(response.body) if response.body else None

    def refuses(self, status, words, method, path, body=None, **options):
        message = self.call(method, path, body, status, **options)["error"]
        assert words in message, f"no {words!r} in {message!r}"

    def put(self, content, **options):
        """Stores bytes or an array, and returns the CID."""
        content = npy(content) if isinstance(content, np.ndarray) else content
        return self.call("POST", "/v1/blobs", content, **options)["cid"]

    def array(self, cid, **options):
        response = self.request("GET", f"/v1/blobs/{cid}", **options)
        assert response.status == 200, response.body
        return np.load(io.BytesIO(response.body))

    def add_owner(self, owner, role="user", **caps):
        """Returns its token."""
        token = self.call("POST", "/v1/tokens", {"owner": owner, "role": role})["token"]
        if caps:
            self.call("PATCH", f"/v1/owners/{owner}", caps)
        return token

    def submit(self, token=ADMIN, **job):
        return self.call("POST", "/v1/jobs", job, token=token)["id"]

    def job(self, job_id, **options):
        return self.call("GET", f"/v1/jobs/{job_id}", **options)

    def wait(self, job_id, state="completed"):
        """Returns the job, which must have ended in that state."""
        job = self.call("GET", f"/v1/jobs/{job_id}?wait=100s")
        assert job["state"] == state, job
        return job
