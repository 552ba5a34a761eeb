"""PostgreSQL, coordinators and workers, each on a host of its own.

Only the main thread starts processes, as each ends with the thread that started it."""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from market.exchange import Exchange
from motleyd import until
from network import Network
from postgres import Postgres
from witness import Witness

PORT, LEASE = 8000, 2
LOST_LEASE = "this node's lease had run out, so it drops its jobs"


class Database(Postgres):
    name = "database"

    def signal(self, number):
        """The server is stopped first, so that it starts no more processes."""
        pid = self.process.pid
        os.kill(pid, signal.SIGSTOP)
        for child in subprocess.getoutput(f"ps -o pid= --ppid {pid}").split():
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(child), number)
        os.kill(pid, number)

    def kill(self):
        self.signal(signal.SIGKILL)
        self.process.wait()

    def launch(self):
        """It refuses to start until the last of the killed processes has let go of its memory."""

        def has_started():
            with contextlib.suppress(AssertionError):
                return self.start()

        until(has_started, what="PostgreSQL")


class Member(Exchange):
    """A daemon, which keeps its address and its log over restarts."""

    def __init__(self, host, market, *flags, **settings):
        settings = {"daemon__name": host.name, "daemon__allow_plain_http": "true"} | settings
        super().__init__(market, "--listen", f"0.0.0.0:{PORT}", *flags, **settings)
        self.name, self.address = host.name, f"{host.address}:{PORT}"
        self.prefix = [*host.prefix, "setpriv", "--pdeathsig", "KILL"]
        self.url = f"http://{self.address}"

    def launch(self):
        with open(self.log_file, "a") as log:
            self.process = subprocess.Popen(self.command(), stderr=log)
        return self

    def await_line(self, message, count=1):
        def is_there():
            assert self.process.poll() is None, f"{self.name} ended: {self.log_file.read_text()}"
            return len(self.logged(message)) >= count

        until(is_there, what=f"{message!r} of {self.name}")

    def signal(self, number):
        self.process.send_signal(number)

    def request(self, *arguments, **options):
        self.connection = None  # one that was kept may have met a fault
        return super().request(*arguments, **options)


class Cluster:
    """The coordinators are c1, c2 and so on. `workers` names the hosts for add_worker."""

    def __init__(self, coordinators, workers, market="fixed", **settings):
        self.names = [f"c{number + 1}" for number in range(coordinators)]
        self.network = Network(["database", *self.names, *workers])
        self.market, self.settings = market, settings
        self.coordinators, self.workers, self.database = [], [], None

    def start(self):
        host = self.network.hosts["database"]
        self.database = Database(host.address, host.prefix)
        self.store = self.database.start().new_database()
        settings = {
            "daemon__store": self.database.url(self.store, over_tcp=True),
            "daemon__store_timeout": f"{LEASE}s",
            "jobs__lease": f"{LEASE}s",
            "jobs__max_restarts": 1000,
            "pool__coordinator_only": "true",
            "pool__straggler_factor": 0,
            "pool__check_share": 0,
            "pool__max_stranger_cost": 1000000,
        } | self.settings
        for name in self.names:
            self.coordinators.append(Member(self.network.hosts[name], self.market, **settings))
            self.coordinators[-1].launch().await_line("listening")
            self.front = self.coordinators[0]
            self.coordinators[-1].token = (self.front.data / "admin.token").read_text().strip()
        self.witness = Witness(self)
        return self

    def query(self, statement):
        return self.database.query(self.store, statement)

    def launch_worker(self, name, token, join=None, **settings):
        """By default each worker has another coordinator first on its list."""
        urls = [each.url for each in self.coordinators]
        first = len(self.workers) % len(urls)
        join = join or ",".join(urls[first:] + urls[:first])
        worker = Member(self.network.hosts[name], self.market, "--join", join, **settings)
        (worker.folder / "token").write_text(token)
        worker.settings["pool.token_file"], worker.token = worker.folder / "token", token
        self.workers.append(worker)
        return worker.launch()

    def add_worker(self, name, owner="admin", **settings):
        """Any other owner than the admin is a stranger."""
        worker = self.launch_worker(name, self.front.add_owner(owner, "worker"), **settings)
        worker.await_line("joined")
        return worker

    def keep_logs(self):
        kept = Path(os.environ["MOTLEY_BUILD"]) / "tests/faults"
        kept.mkdir(exist_ok=True)
        kept = Path(tempfile.mkdtemp(prefix="logs-", dir=kept))
        for member in self.coordinators + self.workers:
            shutil.copy(member.log_file, kept / member.name)
        shutil.copy(self.database.folder / "log", kept / "database")
        print(f"# the logs are in {kept}")

    def __enter__(self):
        try:
            return self.start()
        except Exception as failure:
            self.__exit__(failure)
            raise

    def __exit__(self, failure, *_):
        with contextlib.ExitStack() as ending:
            ending.callback(self.network.close)
            if self.database:
                ending.callback(self.database.close)
                if self.database.process.poll() is None:
                    self.database.signal(signal.SIGCONT)
            for member in self.coordinators + self.workers:
                ending.callback(member.scratch.cleanup)
                ending.callback(member.kill)
            if failure and self.database:
                self.keep_logs()
