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
    """Calls `spring` with the first segment that has `words`, from the one on in which c1 sends MARK
    to the database, and on that connection."""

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


def test_a_paused_workers_late_result_is_neither_recorded_nor_paid():
    with Cluster(2, ["late", "timely"]) as cluster:
        front, network = cluster.front, cluster.network
        ada = front.funded("ada", 1000)
        late = cluster.add_worker("late", "paula")
        job_id = front.hold(token=ada, budget="900")

        def hold_back(segment):
            if segment.sender == "late" and b'"outcome":"completed"' in segment.data:
                segment.data = b""

        network.watchers.append(hold_back)
        front.open()
        until(lambda: cluster.witness.sent[job_id], what="its result")
        late.signal(signal.SIGSTOP)
        (front.folder / "gate").unlink()
        cluster.add_worker("timely", "sam")
        until(lambda: len(front.started()) == 2, what="the second run")

        # It comes back while the job still runs, so only the fence stands in its result's way.
        network.watchers.remove(hold_back)
        late.signal(signal.SIGCONT)
        late.await_line(LOST_LEASE)
        until(lambda: not late.call("GET", "/v1/stats")["worker"]["attempts"])
        job = front.job(job_id)
        assert (job["outputs"], job["cost"], job["ended_at"]) == ({}, "0", None), job

        front.open()
        job = front.wait(job_id)
        assert (job["nodes"], front.report(job_id)["attempt"]) == (["timely"], 2)
        assert cluster.witness.check([job])["late results refused"] == 1
        assert front.has("paula") == 0 < front.has("sam") <= cost_of(job)
        assert front.has("ada") == 1000 - cost_of(job)
        assert front.audit()["escrowed"] == "0"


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
