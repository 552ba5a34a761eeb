"""The cases of bench/growth that go through motleyd's routes."""

import argparse
import dataclasses
import json
import random
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from compare import Report, physical_cores
from growth_usage import Case, Usage
from jobs_client import Daemon
from orders_load import orders
from pool_nodes import Pool, processor_seconds
from sides import BenchError

JOBS, ORDERS, OWNERS = 500, 1000, 50
EMPTY: Report = {"kind": "probe"}


class Site(Pool):
    """A coordinator with one core for jobs. It counts what it and its database use."""

    def __init__(self, options: argparse.Namespace, store: str) -> None:
        super().__init__(options, store)
        self.data = Path(self.enter_context(tempfile.TemporaryDirectory(dir=options.folder)))
        self.used = Usage(0, 0)
        self.life = self.enter_context(Pool(options))
        self.life.store = self.store

    def begin(self) -> None:
        flags = f"--data-dir={self.data}", "--set=jobs.cores=1", "--set=market=spot"
        started = self.life.start("coordinator", *self.store, "--threads=1", *flags)
        token = (self.data / "admin.token").read_text().strip()
        self.coordinators = [dataclasses.replace(started, token=token)]

    def kill(self) -> None:
        seconds = self.used.seconds + processor_seconds(self.first.pid)
        self.used = Usage(seconds, max(self.used.peak_bytes, self.first.memory("VmHWM")))
        self.life.close()

    def send(self, method: str, paths: Sequence[str], body: Report | bytes = b"") -> list[Report]:
        answers = self.first.send_all([self.first.request(method, path, body) for path in paths])
        return [json.loads(answer) for answer in answers]

    def add_jobs(self, count: int, job: Report = EMPTY) -> list[str]:
        return [answer["id"] for answer in self.send("POST", ["/v1/jobs"] * count, job)]

    def count_pages(self, path: str, key: str) -> int:
        count, after = 0, ""
        while True:
            page = self.first.call("GET", path + after)
            count += len(page[key])
            if not page["next"]:
                return count
            after = f"&after={page['next']}"


def expect(got: int, wanted: int, what: str) -> None:
    if got != wanted:
        raise BenchError(f"there are {got} {what}, not {wanted}")


def block(site: Site) -> str:
    """A job that never ends holds the only core, so the scheduler looks at the queue in earnest."""
    (job,) = site.add_jobs(1, EMPTY | {"parameters": {"ms": 1 << 40}})
    while site.first.call("GET", f"/v1/jobs/{job}")["state"] == "queued":
        time.sleep(0.01)
    return job


def release(site: Site, blocker: str, ids: Sequence[str]) -> None:
    site.first.call("DELETE", f"/v1/jobs/{blocker}")
    site.wait(ids[-1:])
    site.wait(ids)


def backlog(site: Site, count: int) -> None:
    blocker = block(site)
    ids = site.add_jobs(count)
    expect(site.count_pages("/v1/jobs?state=queued", "jobs"), count, "queued jobs")
    release(site, blocker, ids)


def share(site: Site, count: int, owner_count: int = OWNERS) -> None:
    """All owners have jobs waiting."""
    blocker = block(site)
    names = [{"owner": f"owner{i}"} for i in range(owner_count)]
    tokens = site.first.send_all([site.first.request("POST", "/v1/tokens", n) for n in names])
    clients: list[Daemon] = [
        dataclasses.replace(site.first, token=json.loads(token)["token"]) for token in tokens
    ]
    requests = [clients[i % len(clients)].request("POST", "/v1/jobs", EMPTY) for i in range(count)]
    release(site, blocker, [json.loads(job)["id"] for job in site.first.send_all(requests)])


def owners(site: Site, count: int) -> None:
    share(site, JOBS, count)


def stuck(site: Site, count: int) -> None:
    """Half need a node that takes no work, and the rest, which come later, pass them."""
    site.add_worker("resting", physical_cores()[0])
    site.set_online("resting", False)
    waiting = site.add_jobs(count // 2, EMPTY | {"requirements": {"node": "resting"}})
    site.wait(site.add_jobs(count // 2))
    expect(site.count_pages("/v1/jobs?state=queued", "jobs"), len(waiting), "queued jobs")


def cancel(site: Site, count: int) -> None:
    block(site)
    ids = site.submit([EMPTY | {"deadline": "1h"}] * count)
    random.Random(0).shuffle(ids)
    site.send("DELETE", [f"/v1/jobs/{job}" for job in ids])
    expect(site.count_pages("/v1/jobs?state=cancelled", "jobs"), count, "cancelled jobs")


def restart(site: Site, count: int) -> None:
    blocker = block(site)
    ids = site.submit([EMPTY] * count)
    site.kill()
    site.begin()
    release(site, blocker, ids)


def history(site: Site, count: int) -> None:
    """The queue stays short while finished jobs pile up, and a dashboard looks on."""
    views = ["/v1/jobs?limit=10", "/v1/jobs?state=failed", "/v1/stats", "/v1/usage", "/v1/nodes"]
    views += ["/v1/market/accounts", "/v1/market/statement?limit=10"]
    for _ in range(0, count, 50):
        site.wait(site.submit([EMPTY] * min(count, 50)))
        site.send("GET", views)


def check_books(site: Site) -> None:
    if not site.first.call("GET", "/v1/market/audit")["balanced"]:
        raise BenchError("the books do not balance")


def trading(site: Site, count: int) -> None:
    """About half of the orders trade, and a dashboard looks on."""
    requests = orders(site.first, count)
    views = ["depth?resource=core", "stats", "accounts", "holdings", "trades?limit=10"]
    for start in range(0, count, 100):
        site.first.send_all(requests[start : start + 100])
        site.send("GET", [f"/v1/market/{view}" for view in views])
    check_books(site)


def resting(site: Site, count: int) -> None:
    """Each has a price of its own. They are listed, outlive a restart, and are cancelled."""
    asks = (
        {"side": "sell", "resource": "core", "quantity": "0.001", "price": f"1.{i:07}"}
        for i in range(count)
    )
    placed = site.first.send_all([site.first.request("POST", "/v1/market/orders", a) for a in asks])
    site.kill()
    site.begin()
    expect(site.count_pages("/v1/market/orders?limit=100", "orders"), count, "orders")
    site.send("DELETE", [f"/v1/market/orders/{json.loads(order)['id']}" for order in placed])
    check_books(site)


def on_daemon(work: Callable[[Site, int], None], usual: int, store: str = "sqlite") -> Case:
    def run(options: argparse.Namespace, size: int) -> Usage:
        with Site(options, store) as site:
            site.begin()
            work(site, size)
            database = site.server_seconds()
            site.kill()
            return Usage(site.used.seconds + database, site.used.peak_bytes)

    return Case(usual, run)


CASES = {
    f"jobs/{work.__name__}": on_daemon(work, JOBS)
    for work in (backlog, share, stuck, cancel, restart, history)
}
CASES["jobs/owners"] = on_daemon(owners, OWNERS)
CASES |= {f"orders/routes-{work.__name__}": on_daemon(work, ORDERS) for work in (trading, resting)}
CASES |= {
    f"postgresql/{work.__name__}": on_daemon(work, JOBS, "postgresql")
    for work in (backlog, trading)
}
