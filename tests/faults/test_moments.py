"""Faults at the moments that are hardest, which a storm meets only by chance."""

import json
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import tap
from cluster import LOST_LEASE, Cluster
from market.exchange import cost_of
from motleyd import until

MARK = "a-mark-on-the-wire"
SYNC = b"S\0\0\0\4"  # ends a run of messages to PostgreSQL


class Trap:
    """Calls `spring` with the first segment that has `words`, from the one on in which c1 sends
    MARK to the database, and on that connection."""

    def __init__(self, network, words, spring):
        self.words, self.spring, self.port = words.encode(), spring, None
        self.sprung = threading.Event()
        network.watchers.append(self.watch)

    def watch(self, segment):
        if self.sprung.is_set() or (segment.sender, segment.receiver) != ("c1", "database"):
            return
        self.port = self.port or (MARK.encode() in segment.data and segment.port)
        if segment.port == self.port and self.words in segment.data:
            self.spring(segment)
            self.sprung.set()

    def catch(self, coordinator, path, body):
        """Returns the future of the request's response."""
        asking = ThreadPoolExecutor(1).submit(coordinator.request, "POST", path, body)
        assert self.sprung.wait(60), "the request did not reach the database"
        return asking


def hold_back_results(network, name):
    """Returns what ends that."""

    def watch(segment):
        if segment.sender == name and b'"outcome":' in segment.data:
            segment.data = b""

    network.watchers.append(watch)
    return lambda: network.watchers.remove(watch)


def test_a_paused_workers_late_result_is_neither_recorded_nor_paid():
    with Cluster(2, ["late", "timely"]) as cluster:
        front, network = cluster.front, cluster.network
        ada = front.funded("ada", 1000)
        late = cluster.add_worker("late", "paula")
        job_id = front.hold(token=ada, budget="900")

        let_through = hold_back_results(network, "late")
        front.open()
        until(lambda: cluster.witness.sent[job_id], what="its result")
        late.signal(signal.SIGSTOP)
        (front.folder / "gate").unlink()
        cluster.add_worker("timely", "sam")
        until(lambda: len(front.started()) == 2, what="the second run")

        # It comes back while the job still runs, so only the fence stands in its result's way.
        let_through()
        late.signal(signal.SIGCONT)
        late.await_line(LOST_LEASE)
        until(lambda: not late.call("GET", "/v1/stats")["worker"]["attempts"])
        job = front.job(job_id)
        assert (job["outputs"], job["cost"], job["ended_at"]) == ({}, "0", None), job

        front.open()
        job = front.wait(job_id)
        assert (job["nodes"], front.report(job_id)["attempt"]) == (["sam:timely"], 2)
        assert cluster.witness.check([job])["late results refused"] == 1
        assert front.has("paula") == 0 < front.has("sam") <= cost_of(job)
        assert front.has("ada") == 1000 - cost_of(job)
        assert front.audit()["escrowed"] == "0"


def race(cluster):
    """Starts a job of ada's on the worker "slow" that straggles until the gate opens."""
    front = cluster.front
    ada = front.funded("ada", 1000)
    cluster.add_worker("slow")
    front.open()
    front.wait(front.probe(ada, "gate"))  # which shows how long it should take
    (front.folder / "gate").unlink()
    return front.hold(token=ada)


def race_and_displace(cluster, meanwhile):
    """The job runs on "idle" too, and after `meanwhile` another job claims that node."""
    front, job_id = cluster.front, race(cluster)
    cluster.add_worker("idle", "sam")
    until(lambda: front.started().count(job_id) == 2, what="the second run")
    let_through = hold_back_results(cluster.network, "idle")
    meanwhile(job_id)
    front.waits(front.probe(requirements={"node": "sam:idle"}), "work to stop")
    let_through()
    return job_id


RACES = {"jobs__lease": "60s", "pool__straggler_factor": 2}


def test_a_second_run_that_wins_as_it_is_displaced_is_paid():
    with Cluster(1, ["slow", "idle"], **RACES) as cluster:

        def finish(job_id):
            hold_back_results(cluster.network, "slow")
            cluster.front.open()
            until(lambda: len(cluster.witness.sent[job_id]) == 2, what="both results")

        job = cluster.front.wait(race_and_displace(cluster, finish))
        assert job["nodes"] == ["sam:idle"] and cost_of(job) > 0, job
        cluster.witness.check([job])


def test_a_second_run_that_is_displaced_costs_nothing_though_the_first_is_lost():
    with Cluster(1, ["slow", "idle"], **RACES) as cluster:

        def lose_the_first(_):
            cluster.workers[0].kill()
            cluster.front.call("PATCH", "/v1/nodes/slow", {"state": "draining"})
            cluster.workers[0].launch().await_line("joined", 2)

        job_id = race_and_displace(cluster, lose_the_first)
        until(lambda: cluster.front.started().count(job_id) == 3, what="the third run")
        cluster.front.open()
        cluster.witness.check([cluster.front.wait(job_id)])


def test_no_second_run_goes_to_a_node_that_the_market_would_not_sell():
    with Cluster(1, ["slow", "unstaked", "fair"], plugins__fixed__min_stake=1, **RACES) as cluster:
        front, job_id = cluster.front, race(cluster)
        cluster.add_worker("unstaked", "sam")
        cluster.add_worker("fair")
        until(lambda: front.started().count(job_id) == 2, what="the second run")
        assert front.log_of(job_id) == ["it is slow on slow, so fair runs it too"]


def stall_a_write(stall):
    """`stall` stops c1 while it has the lock, and returns what ends that."""
    with Cluster(2, ["worker"]) as cluster:
        first, second = cluster.coordinators
        cluster.add_worker("worker")
        endings, job = [], {"kind": "probe", "idempotency_key": MARK}
        trap = Trap(cluster.network, MARK, lambda segment: endings.append(stall(cluster, segment)))
        asking = trap.catch(first, "/v1/jobs", job)
        other_id = second.wait(second.probe())["id"]  # with no second try, and c1 still stalled
        endings[0]()
        assert asking.result().status == 503, asking.result().body
        assert cluster.query("SELECT id FROM jobs") == [[other_id]]
        job_id = first.submit(**job)
        assert second.submit(**job) == job_id != other_id
        cluster.witness.check([first.wait(job_id), first.job(other_id)])
        assert first.audit() == second.audit()
        return (cluster.database.folder / "log").read_text()


def test_a_coordinator_paused_inside_a_write_blocks_no_other_and_commits_nothing():
    def pause(cluster, _):
        cluster.front.signal(signal.SIGSTOP)
        return lambda: cluster.front.signal(signal.SIGCONT)

    log = stall_a_write(pause)
    assert "due to idle-in-transaction timeout" in log, log


def test_a_coordinator_cut_off_inside_a_statement_is_evicted():
    def cut(cluster, segment):
        segment.data = segment.data.removesuffix(SYNC)  # without which the server sets no timer
        return cluster.network.cut(["c1"], ["database"])

    log = stall_a_write(cut)
    assert "due to administrator command" in log, log


def lose_a_commit(does_it_arrive):
    with Cluster(2, []) as cluster:
        (first, second), network, endings = cluster.coordinators, cluster.network, []
        first.funded("ada", 1)
        deposit = {"owner": "ada", "amount": "5", "idempotency_key": MARK}

        def cut(segment):
            endings.append(network.cut(["c1"], ["database"]))
            segment.data = segment.data if does_it_arrive else b""

        asking = Trap(network, "COMMIT", cut).catch(first, "/v1/market/deposit", deposit)
        until(lambda: second.call("GET", "/v1/pool")["coordinators"][0]["state"] == "offline")
        second.post("deposit", owner="ada", amount="20")
        assert second.has("ada") == (26 if does_it_arrive else 21)
        assert not asking.done(), "it answered without knowing what became of its commit"
        endings[0]()
        response = asking.result()
        assert response.status == (200 if does_it_arrive else 503), response.body
        assert first.has("ada") == (26 if does_it_arrive else 21)
        answers = [each.post("deposit", **deposit) for each in (first, second)]
        assert answers[0] == answers[1]
        assert not does_it_arrive or answers[0] == json.loads(response.body)
        assert first.has("ada") == second.has("ada") == 26
        assert first.audit() == second.audit()


def test_a_commit_whose_answer_is_lost_is_acknowledged_and_counts_once():
    lose_a_commit(does_it_arrive=True)


def test_a_commit_that_is_lost_on_its_way_is_refused_and_leaves_nothing():
    lose_a_commit(does_it_arrive=False)


tap.run_module(globals())
