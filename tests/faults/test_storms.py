"""A pool at work, under kills, pauses, partitions and delay.

Arguments: [SEED [COORDINATORS...]]. The seed gives the faults and the clients' choices; how they
fall against the daemons' work differs from run to run."""

import functools
import sys
from decimal import Decimal

import tap
from cluster import LOST_LEASE, Cluster
from customers import Customer
from jobs.rig import cid_of
from market.exchange import cost_of
from motleyd import until
from storm import Storm
from traders import check_orders

CASH = 100_000
WORKERS = {"own1": "admin", "own2": "admin", "stranger1": "paula", "stranger2": "sam"}


def await_calm(cluster, storm):
    """All nodes are back by themselves, all jobs have ended, and no order is about to."""

    def is_calm():
        storm.supervise()
        try:
            pools = [each.call("GET", "/v1/pool") for each in cluster.coordinators]
            orders = cluster.front.pages("/v1/market/orders?limit=1000", "orders")
        except (OSError, AssertionError):
            return False
        return (
            not any(pool["nodes"]["offline"] for pool in pools)
            and not any(order["until"] for order in orders)
            and not cluster.query("SELECT id FROM jobs WHERE ended_us IS NULL")
        )

    until(is_calm, 90, "calm")


def check_jobs(cluster, customers):
    jobs = {job["id"]: job for job in cluster.front.pages("/v1/jobs?limit=1000", "jobs")}
    assert sorted(jobs) == sorted(job_id for each in customers for job_id in each.jobs)
    for customer in customers:
        for job_id, asked in customer.asked.items():
            job = jobs[job_id]
            assert (job["state"], job["owner"]) == ("completed", customer.owner), job
            told = customer.endings.get(job_id, job)
            assert (told["outputs"], told["cost"]) == (job["outputs"], job["cost"]), (told, job)
            reader = cluster.coordinators[int(job_id) % len(cluster.coordinators)]
            report = reader.content(job["outputs"]["report"], token=customer.token)
            assert cid_of(report) == job["outputs"]["report"]
            assert f'"id": "{job_id}"'.encode() in report
            if asked["bytes"]:
                bulk = reader.content(job["outputs"]["bulk"], token=customer.token)
                assert bulk == bytes(asked["bytes"])
    assert not cluster.query("TABLE leases")
    assert not cluster.query("SELECT cid FROM holdings WHERE needed_by <> 0")
    stored = "SELECT coalesce(sum(size), 0) FROM holdings WHERE owner = owners.id"
    assert not cluster.query(
        f"SELECT * FROM owners WHERE queued <> 0 OR stored_bytes <> ({stored})"
    )
    return jobs


def check_money(cluster, customers, jobs):
    front = cluster.front
    deposited = CASH + sum(CASH + each.deposited for each in customers)  # the first is sam's
    verdicts = [each.audit() for each in cluster.coordinators]  # each has a market in memory
    assert all(verdict == verdicts[0] for verdict in verdicts), verdicts
    assert (verdicts[0]["escrowed"], verdicts[0]["open_jobs"]) == ("0", 0), verdicts[0]
    assert Decimal(verdicts[0]["deposited"]) == deposited
    owners = ["house", "sam", *(each.owner for each in customers)]
    assert sum(front.has(owner) + front.has(owner, "stake") for owner in owners) == deposited
    for buyer in (each for each in customers if each.jobs):
        spent = sum(cost_of(jobs[job_id]) for job_id in buyer.jobs)
        holdings = front.get("holdings", buyer.token)["holdings"]
        assert spent > 0
        spent += sum(Decimal(each["paid"]) for each in holdings)
        assert front.has(buyer.owner) == CASH + buyer.deposited - spent
    assert front.has("sam") + front.has("sam", "stake") > CASH


def weather_a_storm(seed, coordinators):
    settings = {"pool__check_share": 0.2, "pool__straggler_factor": 2, "plugins__spot__fee": "0.02"}
    if coordinators == 3:
        settings["pool__coordinator_only"] = "false"
    with Cluster(coordinators, WORKERS, "spot", **settings) as cluster:
        front = cluster.front
        tokens = {owner: front.funded(owner, CASH) for owner in ("ada", "bo", "cy", "paula", "sam")}
        for name, owner in WORKERS.items():
            cluster.add_worker(name, owner, jobs__cores=3)
        del tokens["sam"]
        customers = [Customer(cluster, seed, *pair) for pair in tokens.items()]
        storm = Storm(cluster, f"{seed}-{coordinators}")
        for customer in customers:
            customer.start()
        try:
            storm.rage()
        finally:
            for customer in customers:
                customer.is_wanted = False
        until(lambda: storm.supervise() or not any(each.is_alive() for each in customers), 120)
        for customer in customers:
            if customer.failure:
                raise customer.failure
        await_calm(cluster, storm)

        jobs = check_jobs(cluster, customers)
        counts = cluster.witness.check(jobs.values())
        check_money(cluster, customers, jobs)
        orders, trades = check_orders(front, customers)
        counts["leases lost"] = sum(len(each.logged(LOST_LEASE)) for each in storm.members)
        counts["requests repeated"] = sum(each.repeats for each in customers)
        counts.update(jobs=len(jobs), orders=len(orders), trades=len(trades))
        counts["frames dropped"] = cluster.network.dropped
        counts["frames delayed"] = cluster.network.delayed
        print(f"# faults: {dict(storm.counts)}\n# {dict(counts)}")
        assert all(counts.values()), "the storm was too mild to show anything"


SEED = int(sys.argv[1]) if sys.argv[1:] else 1
tap.run(
    (
        f"with {count} coordinators and the seed {SEED}, nothing is lost or done twice",
        functools.partial(weather_a_storm, SEED, int(count)),
    )
    for count in sys.argv[2:] or (2, 3, 4)
)
