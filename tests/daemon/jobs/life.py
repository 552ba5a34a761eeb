"""One job from its submission to its end."""

import datetime
import json
import signal
import time

import harness as h
from motleyd import until

from .rig import FAILED, INVALID, Rig, cid_of


def test_a_job_shows_its_progress_and_log_while_it_runs_and_then_its_result():
    with Rig() as rig:
        job_id = rig.hold(name="first", does={"log": 2, "text": "hello"})
        until(lambda: rig.job(job_id)["progress"] == 0.5)
        assert rig.log_of(job_id) == ["hello"] * 2
        assert rig.call("GET", f"/v1/jobs/{job_id}?wait=20ms")["state"] == "running"
        node = rig.call("GET", "/v1/nodes/here")
        assert (node["jobs"], node["used"]["cores"]) == (1, 1) and "probe" in node["kinds"]
        rig.open()
        job = rig.wait(job_id)
        want = {"name": "first", "progress": 1, "nodes": ["here"], "attempts": 1, "reason": ""}
        assert want.items() <= job.items() and job["duration_ms"] >= 20
        assert job["created_at"] <= job["started_at"] < job["ended_at"]
        assert cid_of(rig.content(job["outputs"]["report"])) == job["outputs"]["report"]
        assert rig.call("DELETE", f"/v1/jobs/{job_id}") == job


def test_cancelling_ends_a_job_that_waits_and_one_that_runs():
    with Rig() as rig:
        running = rig.hold()
        waiting, last = rig.probe(), rig.probe()
        for job_id in waiting, running:
            job = rig.call("DELETE", f"/v1/jobs/{job_id}")
            assert rig.wait(job_id, "cancelled")["outputs"] == job["outputs"] == {}
        rig.wait(last)
        assert rig.started() == [running, last]


def test_only_failures_that_may_pass_are_tried_again_and_only_so_often():
    with Rig(jobs__retry_delay="1ms") as rig:
        healed = rig.probe(does={"fail": FAILED, "until": 3})
        assert rig.report(healed)["attempt"] == 3
        h.assert_has("\n".join(rig.log_of(healed)), "retry 1 of 2", "retry 2 of 2")
        assert rig.fails(rig.probe(does={"fail": FAILED}, retries=4), "5 times")["attempts"] == 5
        assert rig.fails(rig.probe(does={"fail": FAILED}, retries=0), "told")["attempts"] == 1
        assert rig.fails(rig.probe(does={"fail": INVALID}), "told to fail")["attempts"] == 1


def test_a_job_that_waits_for_its_retry_holds_nobody_up():
    with Rig(jobs__retry_delay="1h") as rig:
        failing = rig.probe(does={"fail": FAILED})
        rig.waits(failing, "retry 1 of 2 follows: it was told to fail")
        rig.wait(rig.probe())
        assert rig.job(failing)["attempts"] == 1


def test_each_limit_stops_a_job_with_its_name():
    with Rig(jobs__max_log="4KiB", blobs__max_size="1MiB") as rig:
        rig.fails(rig.probe(gate="never", deadline="500ms"), "deadline passed")
        rig.fails(rig.probe(gate="never", does={"log": 1000}), "jobs.max_log")
        rig.fails(rig.probe(does={"bytes": 2 << 20}), "blobs.max_size")
        brief = rig.add_owner("brief", max_run_time="50ms")
        rig.fails(rig.probe(brief, gate="never"), "max_run_time")
        rig.hold()
        rig.fails(rig.probe(deadline="300ms"), "deadline passed while it waited")
        rig.fails(rig.probe(requirements={"max_latency": "100ms"}), "max_latency")
        assert not list((rig.data / "blobs").glob("b*"))


def test_a_deadline_is_a_time_in_any_zone_or_a_duration():
    with Rig() as rig:
        moment = datetime.datetime(2090, 1, 31, 9, 30, tzinfo=datetime.UTC)
        for deadline in "2090-01-31T09:30:00Z", "2090-01-31T11:30:00+02:00", moment.timestamp():
            shown = rig.job(rig.probe(deadline=deadline))["deadline"]
            assert datetime.datetime.fromisoformat(shown) == moment
        for deadline in "1h", 3600:
            shown = datetime.datetime.fromisoformat(
                rig.job(rig.probe(deadline=deadline))["deadline"]
            )
            assert abs(shown.timestamp() - time.time() - 3600) < 600


def test_an_idempotency_key_gives_the_first_job_again_to_its_owner_alone():
    with Rig() as rig:
        job = {"kind": "probe", "deadline": "1h"}
        first = rig.submit(**job, idempotency_key="k")
        rig.wait(first)
        assert rig.call("POST", "/v1/jobs", job, headers={"Idempotency-Key": "k"})["id"] == first
        other = job | {"idempotency_key": "k", "name": "x"}
        rig.refuses(409, f"job {first} has this", "POST", "/v1/jobs", other)
        assert rig.submit(rig.add_owner("ann"), **job, idempotency_key="k") != first
        rig.stop()
        assert rig.start().submit(idempotency_key="k", **job) == first


def test_the_cache_answers_only_the_same_repeatable_job_of_the_same_owner_who_asks():
    with Rig() as rig:
        pure = {"pure": True}
        first = rig.wait(rig.probe(does=pure))
        again = rig.job(rig.probe(does=pure, cache=True))
        assert (again["state"], again["cached"]) == ("completed", True)
        assert again["outputs"] == first["outputs"]
        rig.wait(rig.probe())
        for job_id in [
            rig.probe(cache=True),
            rig.probe(does=pure | {"log": 1}, cache=True),
            rig.probe(does=pure, cache=True, inputs={"x": rig.put(b"x")}),
            rig.probe(rig.add_owner("ann"), does=pure, cache=True),
        ]:
            assert not rig.wait(job_id)["cached"]
        rig.call("DELETE", f"/v1/blobs/{first['outputs']['report']}")
        assert not rig.wait(rig.probe(does=pure, cache=True))["cached"]
        assert not rig.wait(rig.probe(does=pure))["cached"]


def test_lists_and_logs_come_in_pages():
    with Rig() as rig:
        talker = rig.probe(does={"log": 2500})
        failed = rig.probe(does={"fail": INVALID})
        running = rig.hold()
        queued = [rig.probe() for _ in range(7)]

        def listed(query):
            return [job["id"] for job in rig.pages(f"/v1/jobs?limit=3&{query}", "jobs")]

        assert listed("") == listed("owner=admin") == [*queued[::-1], running, failed, talker]
        assert listed("state=queued") == queued[::-1] and listed("state=failed") == [failed]
        lines = rig.pages(f"/v1/jobs/{talker}/logs?", "lines")
        assert [line["number"] for line in lines] == list(range(1, 2501))


def test_a_bad_job_is_refused_with_the_cause_and_leaves_no_trace():
    absent = cid_of(b"absent")
    cases = [
        ({"kind": None}, '"kind"'),
        ({"kind": "juggling"}, "found: "),
        ({"kind": "inference"}, 'needs a "model"'),
        ({"prioirty": "high"}, "prioirty"),
        ({"priority": 1}, "priority"),
        ({"model": "model.onnx"}, "id of a blob"),
        ({"model": absent}, "you have no blob"),
        ({"inputs": {"x": absent}}, 'input "x"'),
        ({"inputs": [absent]}, "inputs"),
        ({"name": "a\0b"}, ""),
        ({"name": "a\nb"}, "control character"),
        ({"name": "n" * 300}, "name"),
        ({"idempotency_key": ""}, "idempotency_key"),
        ({"retries": -1}, "retries"),
        ({"retries": 1.5}, "retries"),
        ({"budget": "-1"}, "budget"),
        ({"budget": "0.0000000001"}, "budget"),
        ({"budget": 1e30}, "budget"),
        ({"deadline": "soon"}, "deadline"),
        ({"deadline": "2090-02-30T00:00:00Z"}, "deadline"),
        ({"deadline": "2001-01-01T00:00:00Z"}, "deadline"),
        ({"requirements": {"cores": 0}}, "cores"),
        ({"requirements": {"memory": "lots"}}, "memory"),
        ({"requirements": {"gpus": {"min": 2, "max": 1}}}, "max"),
        ({"requirements": {"prefer": "cpu"}}, "prefer"),
        ({"requirements": {"cores": 2}}, "can never run: it needs 2 cores, and this node has 1"),
        ({"requirements": {"memory": "1000TiB"}}, "can never run"),
        ({"requirements": {"gpus": 1}}, "can never run: it needs 1 GPU"),
    ]
    with Rig() as rig:
        for fields, words in cases:
            rig.refuses(400, words, "POST", "/v1/jobs", {"kind": "probe"} | fields)
        for body in b"", b"{", b"[]", b'{"kind": "probe", "kind": "probe"}', b"[" * 100000:
            rig.call("POST", "/v1/jobs", body, 400)
        for query in "limit=0", "limit=x", "after=-1", "state=done":
            rig.refuses(400, query.split("=")[0], "GET", f"/v1/jobs?{query}")
        for job_id in "1", "x", "-1", "9" * 30:
            rig.refuses(404, "no job", "GET", f"/v1/jobs/{job_id}")
        assert rig.call("GET", "/v1/jobs")["jobs"] == []


def test_no_value_at_the_edge_of_its_range_is_stored_in_a_form_that_cannot_be_read():
    with Rig() as rig:
        rig.hold()
        jobs = [rig.probe()]
        for latency in 1e-6, 1.4e-6, 999999999.999999, 999999999.9999999:
            job = {"kind": "probe", "requirements": {"max_latency": latency}}
            response = rig.request("POST", "/v1/jobs", job)
            assert response.status in (200, 400)
            if response.status == 200:
                rig.call("DELETE", f"/v1/jobs/{json.loads(response.body)['id']}")
        jobs.append(rig.probe(budget=999999999))
        poor = [rig.probe(budget=budget) for budget in ("0.000000001", 1e-9)]
        rig.open()
        for job_id in jobs:
            rig.wait(job_id)
        assert [rig.fails(job_id, "budget")["cost"] for job_id in poor] == ["0.000000001"] * 2


def test_a_wait_is_a_duration_or_any_number_of_seconds():
    with Rig() as rig:
        path = f"/v1/jobs/{rig.hold()}?wait="
        for wait in "0", "0.01", "10ms":
            assert rig.call("GET", path + wait)["state"] == "running"
        for wait in "", "-1", "soon", "nan", "1,5":
            rig.refuses(400, "wait", "GET", path + wait)
        rig.open()
        assert rig.call("GET", path + "1e30")["state"] == "completed"


def test_a_page_of_large_jobs_is_cut_short():
    with Rig() as rig:
        rig.call("PATCH", "/v1/nodes/here", {"state": "draining"})
        jobs = [rig.probe(does={"text": "x" * 500_000}) for _ in range(12)]
        assert len(rig.request("GET", "/v1/jobs").body) < 3 << 20
        assert [job["id"] for job in rig.pages("/v1/jobs?", "jobs")] == jobs[::-1]


def test_names_stay_text():
    name = "'); DROP TABLE jobs; -- \"<script>é\\%s%n"
    with Rig(daemon__log_level="debug") as rig:
        job = rig.wait(rig.probe(name=name, idempotency_key=name, does={"log": 1, "text": name}))
        assert job["name"] == job["idempotency_key"] == name == rig.log_of(job["id"])[0]
        assert all(json.loads(line) for line in rig.log_file.read_text().splitlines())


def test_a_drain_finishes_what_runs_and_keeps_what_waits():
    with Rig(daemon__drain_timeout="60s") as rig:
        running = rig.hold()
        waiting = rig.probe()
        rig.process.send_signal(signal.SIGTERM)
        until(lambda: rig.logged("draining"))
        rig.open()
        assert rig.process.wait(60) == 0 and rig.started() == [running]
        assert rig.start().wait(running)["attempts"] == rig.wait(waiting)["attempts"] == 1


def test_a_job_that_outlasts_a_drain_starts_again():
    with Rig() as rig:
        job_id = rig.hold(retries=0)
        rig.stop()
        rig.open()
        assert rig.start().report(job_id)["attempt"] == 2


def test_a_job_that_keeps_killing_its_node_is_given_up():
    with Rig(jobs__max_restarts=1) as rig:
        job_id = rig.hold()
        rig.kill()
        rig.start().reach(job_id, "running")
        rig.kill()
        rig.start().fails(job_id, "jobs.max_restarts")


def test_a_lease_is_renewed_for_as_long_as_its_job_runs():
    with Rig(jobs__lease="100ms") as rig:
        assert rig.wait(rig.probe(does={"ms": 500}))["attempts"] == 1
        time.sleep(0.3)  # an idle node renews nothing
        assert rig.wait(rig.probe(does={"ms": 100}))["attempts"] == 1


def test_old_jobs_are_forgotten_and_their_ids_never_return():
    with Rig(jobs__keep="200ms") as rig:
        job_id = rig.probe(does={"bytes": 1 << 20})
        until(lambda: rig.request("GET", f"/v1/jobs/{job_id}").status == 404)
        until(lambda: not list((rig.data / "blobs").glob("b*")))
        assert int(rig.probe()) > int(job_id)


def test_a_job_that_is_cancelled_while_it_waits_leaves_its_checkpoints():
    def cancel(job_id):
        job = rig.call("DELETE", f"/v1/jobs/{job_id}")
        assert job["reason"] == "it was cancelled while it waited", job
        (cid,) = job["outputs"].values()
        (kept,) = (blob for blob in rig.call("GET", "/v1/blobs")["blobs"] if blob["cid"] == cid)
        kept_for = datetime.datetime.fromisoformat(kept["expires_at"]).timestamp() - time.time()
        assert 29 < kept_for / 86400 <= 30 and list(job["outputs"]) == ["checkpoints/note"]
        return rig.content(cid)

    def set_state(state):
        rig.call("PATCH", "/v1/nodes/here", {"state": state})

    with Rig() as rig:
        stopped = rig.hold(does={"note": "a"})
        for _ in range(2):
            set_state("online")
            rig.reach(stopped, "running")
            set_state("maintenance")
            rig.reach(stopped, "queued")
        assert cancel(stopped) == b"aa"

        set_state("online")
        crashed = rig.hold(does={"note": "b"})
        set_state("draining")
        rig.kill()
        rig.start()
        assert cancel(crashed) == b"b"
        until(lambda: not list((rig.data / "checkpoints").iterdir()))
