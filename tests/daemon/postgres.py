"""A PostgreSQL server in a scratch folder, which ends with the process that started it."""

import atexit
import functools
import itertools
import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

PORT = 5432  # it names the socket in the server's own folder, or is in a namespace of our own


@functools.cache
def program(name):
    folder = subprocess.check_output(["pg_config", "--bindir"], text=True).strip()
    return str(Path(folder) / name)


class Postgres:
    """It listens on a Unix socket, and on `address` too. `prefix` comes before its command."""

    def __init__(self, address="", prefix=(), **settings):
        self.folder = Path(tempfile.mkdtemp(prefix="motley-pg-"))
        self.address, self.prefix, self.settings = address, list(prefix), settings
        self.names = (f"pool{number}" for number in itertools.count())
        self.process = None
        self.user = ["setpriv", "--pdeathsig", "QUIT"]
        if os.geteuid() == 0:  # which PostgreSQL refuses to be
            shutil.chown(self.folder, "nobody")
            self.user += ["--reuid", "nobody", "--regid", "nogroup", "--clear-groups"]
        words = ["-D", self.folder / "data", "-U", "motley", "-A", "trust", "-E", "UTF8", "-N"]
        subprocess.run(
            [*self.user, program("initdb"), *words, "--locale=C"],
            check=True,
            stdout=subprocess.DEVNULL,
            cwd="/",
        )
        with open(self.folder / "data/pg_hba.conf", "a") as access:
            access.write("host all all samenet trust\n")

    def start(self):
        settings = {"listen_addresses": self.address, "shared_buffers": "64MB"} | self.settings
        words = [*self.prefix, *self.user, program("postgres"), "-D", self.folder / "data"]
        words += ["-k", self.folder, *(f"--{key}={value}" for key, value in settings.items())]
        with open(self.folder / "log", "a") as log:
            self.process = subprocess.Popen(words, stderr=log, cwd="/")
        end = time.monotonic() + 120
        ready = [program("pg_isready"), "-q", "-h", self.folder, "-U", "motley", "-d", "postgres"]
        while subprocess.run(ready).returncode:
            is_coming = self.process.poll() is None and time.monotonic() < end
            assert is_coming, (self.folder / "log").read_text()[-2000:]
            time.sleep(0.02)
        return self

    def crash(self):
        """Ends it with no checkpoint, so that its next start recovers from its log."""
        if self.process and self.process.poll() is None:
            self.process.send_signal(signal.SIGQUIT)
            self.process.wait(120)

    def close(self):
        self.crash()
        shutil.rmtree(self.folder, ignore_errors=True)

    def url(self, name, over_tcp=False):
        if over_tcp:
            return f"postgresql://motley@{self.address}:{PORT}/{name}"
        return f"postgresql://motley@/{name}?host={self.folder}"

    def query(self, name, statement):
        """The rows, as lists of texts."""
        words = [program("psql"), "-XqAt", "-v", "ON_ERROR_STOP=1", self.url(name), "-c", statement]
        return [line.split("|") for line in subprocess.check_output(words, text=True).splitlines()]

    def new_database(self):
        name = next(self.names)
        self.query("postgres", f"CREATE DATABASE {name}")
        return name

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.close()


@functools.cache
def shared_server():
    server = Postgres()
    atexit.register(server.close)
    return server.start()


def new_store():
    return shared_server().url(shared_server().new_database())
