"""What was acknowledged outlives kills, a full disk and a second daemon."""

import contextlib
import json
import resource
import sqlite3
import subprocess
from pathlib import Path

import harness as h
import numpy as np
import tap
from jobs.rig import Rig, cid_of
from kills import KILLS, Client, kill_under_load
from motleyd import npy, until


class Submitter(Client):
    def __init__(self, rig, number, model):
        super().__init__(rig, number, rig.token)
        self.model, self.acknowledged, self.seen = model, {}, {}

    def submit(self, key):
        x = None
        if self.random.random() < 0.3:
            length = self.random.choice([1, 20000])  # a blob in the store, or in a file
            x = np.full((length, 3), self.random.random(), np.float32)
            inputs = {"x": self.call("POST", "/v1/blobs", npy(x))["cid"]}
            job = {"kind": "inference", "model": self.model, "inputs": inputs}
        else:
            job = {"kind": "probe", "parameters": {"ms": self.random.choice([0, 0, 0, 10])}}
        job |= {"idempotency_key": key, "retries": 0}
        job["priority"] = self.random.choice(["background", "normal", "high"])
        self.acknowledged[self.call("POST", "/v1/jobs", json.dumps(job))["id"]] = key, x

    def step(self, key):
        self.submit(key)
        job_id = self.random.choice(list(self.acknowledged)[-5:])
        job = self.call("GET", f"/v1/jobs/{job_id}")
        if job["ended_at"]:
            assert self.seen.setdefault(job_id, job) == job


def test_over_many_kills_every_acknowledged_job_completes_with_one_result():
    with Rig(jobs__cores=2, jobs__max_restarts=2 * KILLS) as rig:
        model = rig.put(Path(h.negation()).read_bytes())
        clients = [Submitter(rig, number, model) for number in range(4)]
        kill_under_load(rig, clients)
        blobs, repeated = {model}, 0
        for client in clients:
            for job_id, (key, x) in client.acknowledged.items():
                job = rig.wait(job_id)
                assert job["idempotency_key"] == key and client.seen.get(job_id, job) == job
                if x is None:
                    report = rig.report(job_id)
                    assert (report["id"], report["attempt"]) == (job_id, job["attempts"])
                else:
                    np.testing.assert_array_equal(rig.array(job["outputs"]["y"]), -x)
                blobs |= {*job["inputs"].values(), *job["outputs"].values()}
                repeated += job["attempts"] > 1
        count = sum(len(client.acknowledged) for client in clients)
        print(f"# {count} jobs, of which {repeated} began more than once")
        assert repeated and len(rig.pages("/v1/jobs?limit=1000", "jobs")) == count
        stored = rig.pages("/v1/blobs?limit=1000", "blobs")
        assert {blob["cid"] for blob in stored} == blobs
        assert {path.name for path in (rig.data / "blobs").iterdir()} <= blobs
        owner = rig.call("GET", "/v1/owners/admin")
        assert (owner["queued"], owner["stored_bytes"]) == (0, sum(b["size"] for b in stored))
        rig.stop()
        assert not list((rig.data / "scratch").iterdir())
        assert query(rig, "PRAGMA integrity_check") == [("ok",)]


def query(rig, statement):
    with contextlib.closing(sqlite3.connect(rig.data / "store.sqlite")) as store, store:
        return store.execute(statement).fetchall()


def test_a_store_that_another_program_has_locked_is_unavailable_for_that_time():
    with (
        Rig(daemon__store_timeout="100ms") as rig,
        contextlib.closing(sqlite3.connect(rig.data / "store.sqlite", timeout=60)) as other,
    ):
        cid = rig.put(b"kept")
        other.execute("BEGIN IMMEDIATE")
        rig.refuses(503, "has locked the store", "POST", "/v1/blobs", b"new")
        assert rig.content(cid) == b"kept"
        other.rollback()
        rig.wait(rig.probe())


def limit_files(rig, size):
    """Past this size, every write to a file fails, as on a full disk."""
    resource.prlimit(rig.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


def test_a_disk_that_fills_refuses_new_work_and_loses_none():
    with Rig(jobs__cores=2) as rig:
        cid = rig.put(b"kept")
        jobs = [rig.hold(retries=0), rig.hold(retries=0, does={"bytes": 1 << 20}), rig.probe()]
        limit_files(rig, 16384)  # the log stays below it
        rig.refuses(507, "full", "POST", "/v1/jobs", {"kind": "probe"})
        rig.refuses(507, "full", "POST", "/v1/blobs", b"small")
        rig.refuses(507, "cannot store", "POST", "/v1/blobs", bytes(1 << 20))
        rig.open()
        failures = rig.call("GET", "/v1/stats")["store"]["failures"]
        until(lambda: rig.call("GET", "/v1/stats")["store"]["failures"] > failures + 1)
        assert rig.content(cid) == b"kept" and rig.job(jobs[0])["state"] == "running"
        limit_files(rig, resource.RLIM_INFINITY)
        assert [rig.wait(job_id)["attempts"] for job_id in jobs] == [1, 2, 1]
        assert len(rig.call("GET", "/v1/jobs")["jobs"]) == 3
        rig.call("GET", f"/v1/blobs/{cid_of(b'small')}", status=404)


def test_new_work_is_refused_before_the_disk_is_full_and_old_work_ends():
    with Rig() as rig:
        job_id = rig.hold()
        rig.stop()
        rig.settings["blobs.min_free"] = "1000TiB"
        rig.start().refuses(507, "blobs.min_free", "POST", "/v1/jobs", {"kind": "probe"})
        rig.refuses(507, "blobs.min_free", "POST", "/v1/blobs", b"x")
        rig.open()
        rig.wait(job_id)


def move_to_small_disk(rig, size):
    """Starts it again on a copy of its data, in a file system that only it sees."""
    unshare = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]
    mount = f'mount -t tmpfs -o size={size} small "$0"'
    if subprocess.run([*unshare, mount, rig.data], capture_output=True, check=False).returncode:
        raise tap.Skip("this user may not mount a tmpfs")
    rig.stop()
    script = f'cp -a "$0" "$0.copy"; {mount}; cp -a "$0.copy/." "$0"; exec "$@"'
    rig.prefix = [*unshare, script, rig.data]
    rig.start()


def test_outputs_leave_the_store_the_room_to_cancel_and_to_delete():
    with Rig(blobs__min_free="16MiB") as rig:
        rig.call("PATCH", "/v1/nodes/here", {"state": "draining"})
        jobs = [rig.probe(does={"bytes": (1 << 20) + i}) for i in range(30)]
        jobs += [rig.probe(does={"bytes": 70_000 + i}) for i in range(30)]
        move_to_small_disk(rig, "24m")
        rig.call("PATCH", "/v1/nodes/here", {"state": "online"})
        rig.waits(jobs[-1], "full")
        rig.refuses(507, "full", "POST", "/v1/jobs", {"kind": "probe"})
        assert rig.call("DELETE", f"/v1/jobs/{jobs.pop()}")["state"] == "cancelled"

        def make_room():
            for blob in rig.call("GET", "/v1/blobs")["blobs"]:
                rig.call("DELETE", f"/v1/blobs/{blob['cid']}")
            return not rig.call("GET", "/v1/owners/admin")["queued"]

        until(make_room)
        assert {rig.job(job_id)["state"] for job_id in jobs} == {"completed"}
        assert rig.call("GET", "/v1/stats")["store"]["failures"] == 0


def test_a_job_whose_outputs_cannot_be_put_in_place_fails_with_the_cause():
    with Rig(jobs__retry_delay="1ms") as rig:
        (rig.data / "blobs").rmdir()
        job = rig.reach(rig.probe(does={"bytes": 1 << 20}), "failed", "cannot store the blob")
        assert job["attempts"] == 3


def refuses_to_start(rig, *words):
    done = subprocess.run(rig.command(), capture_output=True, text=True, timeout=60, check=False)
    assert done.returncode > 0
    h.assert_has(done.stderr, *words)


def test_a_second_daemon_on_the_same_folder_is_refused():
    with Rig() as rig:
        job_id = rig.hold()
        refuses_to_start(rig, "another motleyd")
        rig.open()
        assert rig.wait(job_id)["attempts"] == 1


def test_a_store_that_is_newer_or_damaged_is_named_and_left_alone():
    with Rig() as rig:
        rig.stop()
        file = rig.data / "store.sqlite"
        query(rig, "INSERT INTO schema_versions VALUES (1000)")
        newer = file.read_bytes()
        for content, words in (newer, "version 1000"), (b"text\n" * 1000, "not a database"):
            file.write_bytes(content)
            refuses_to_start(rig, "store.sqlite", words)
            assert file.read_bytes() == content


def test_a_damaged_row_fails_its_own_job_and_holds_up_no_other():
    damage = [
        ("spec", '\'{"kind": "pro\''),
        ("spec", "'{\"kind\": 5}'"),
        ("spec", "x'ff00'"),
        ("manifest", '\'{"files": {"a": 1}}\''),
        ("checkpoints", "'[]'"),
        ("claim", '\'{"outputs": {"a": null}}\''),
        ("line", "hex(zeroblob(500))"),
    ]
    with Rig() as rig:
        rig.call("POST", "/v1/market/deposit", {"owner": "admin", "amount": "100"})
        done = rig.wait(rig.probe())["id"]
        running = rig.hold(budget="1")
        jobs = [rig.probe(budget="1") for _ in damage]
        ownerless, sound = rig.probe(), rig.probe()
        rig.kill()
        for job_id, (column, value) in zip(jobs, damage, strict=True):
            query(rig, f"UPDATE jobs SET {column} = {value} WHERE id = {job_id}")
        query(rig, f"UPDATE jobs SET spec = '' WHERE id = {running}")
        query(rig, f"UPDATE jobs SET outputs = '{{' WHERE id = {done}")
        query(rig, f"UPDATE jobs SET owner = 99 WHERE id = {ownerless}")
        query(rig, "UPDATE nodes SET description = 'null', report = '{'")
        rig.start()
        assert rig.wait(sound)["attempts"] == 1
        for job_id, (column, _) in zip([running, *jobs], [damage[0], *damage], strict=True):
            rig.fails(job_id, f"damaged: its {column} cannot be read")
        assert "its outputs cannot be read" in rig.job(done)["reason"]
        assert len(rig.call("GET", "/v1/jobs")["jobs"]) == len(jobs) + 3
        audit = rig.call("GET", "/v1/market/audit")
        assert audit["balanced"] and audit["escrowed"] == "0", audit
        assert query(rig, f"SELECT spec FROM jobs WHERE id = {jobs[0]}") == [('{"kind": "pro',)]


h.run_tests(globals())
