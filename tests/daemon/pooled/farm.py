"""A coordinator that runs no jobs, and ends the nodes that it was asked to start."""

import contextlib
import os
import signal
import subprocess

import harness as h
from jobs.rig import Rig
from market.exchange import Exchange
from motleyd import until


class Farm(Exchange):
    def __init__(self, *flags, name="head", market="fixed", **settings):
        settings = {"daemon__name": name, "pool__coordinator_only": "true"} | settings
        settings.setdefault("pool__max_stranger_cost", 1000000)  # as a second costs a credit
        super().__init__(market, *flags, **settings)
        self.others = contextlib.ExitStack()

    def __exit__(self, *outcome):
        try:
            self.others.__exit__(*outcome)
        finally:
            super().__exit__(*outcome)

    def make_worker(self, name, *flags, token=None, join=None, **settings):
        """With the administrator's token, it is the house's own."""
        flags += ("--join", join or self.url, "--token-file", self.folder / f"{name}.token")
        flags[-1].write_text(token or self.token)
        return Rig(*flags, daemon__name=name, **settings)

    def worker(self, name, *flags, **options):
        added = self.others.enter_context(self.make_worker(name, *flags, **options))
        added.token = added.flags[added.flags.index("--token-file") + 1].read_text()
        until(lambda: added.logged("joined"), what=f"{name}'s joining")
        return added

    def stranger(self, name, owner, cash=100, **settings):
        token = self.add_owner(owner, "worker")
        self.post("deposit", owner=owner, amount=str(cash))
        return self.worker(name, token=token, **settings)

    def second(self, name="second", **settings):
        """Another coordinator on the same store."""
        added = Rig(daemon__name=name, pool__coordinator_only="true", **settings)
        added.settings = self.settings | added.settings
        self.others.enter_context(added).token = self.token
        return added

    def node(self, name):
        return next(n for n in self.call("GET", "/v1/nodes")["nodes"] if n["name"] == name)

    def set_state(self, name, state):
        self.call("PATCH", f"/v1/nodes/{name}", {"state": state})

    def sees(self, name, state):
        until(lambda: self.node(name)["state"] == state, what=f"{name} {state}")

    def ran_on(self, job_id):
        return self.wait(job_id)["nodes"]


@contextlib.contextmanager
def paused(daemon):
    daemon.process.send_signal(signal.SIGSTOP)
    try:
        os.waitpid(daemon.process.pid, os.WUNTRACED)
        yield
    finally:
        daemon.process.send_signal(signal.SIGCONT)


def gives_up(daemon, *words):
    """It ends by itself, with a failure that has these words."""
    with daemon.scratch:
        ended = subprocess.run(daemon.command(), capture_output=True, text=True, timeout=100)
    assert ended.returncode > 0, ended
    h.assert_has(ended.stderr, *words)
