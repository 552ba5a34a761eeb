"""Workers: joining, their states, their leases and their caches."""

import os

import harness as h
import numpy as np
from market.exchange import cost_of
from motleyd import until

from .farm import Farm, gives_up, paused


def test_a_worker_tells_what_it_has_and_takes_the_jobs_that_waited():
    with Farm() as farm:
        early = farm.probe(does={"log": 2, "text": "from afar", "bytes": 100000})
        settings = {"jobs__cores": 3, "jobs__memory": "1GiB", "pool__formats": "float32"}
        farm.worker("a", pool__region="north", pool__bandwidth="1MiB", **settings)
        job = farm.wait(early)
        assert job["nodes"] == ["a"] and farm.content(job["outputs"]["bulk"]) == bytes(100000)
        assert farm.log_of(early).count("from afar") == 2 and cost_of(job) > 0
        node = until(lambda: farm.node("a")["load"] is not None and farm.node("a"))
        told = [node[key] for key in ("cores", "memory", "formats", "region", "bandwidth")]
        assert told == [3, 1 << 30, ["float32"], "north", 1 << 20]
        assert "cpu" in [each["name"] for each in node["processors"]] and node["trusted"]
        pool = farm.call("GET", "/v1/pool")
        assert pool["cores"] == 3 and [each["name"] for each in pool["coordinators"]] == ["head"]


def test_a_wrong_token_gets_nothing():
    with Farm() as farm:
        job = farm.probe()
        gives_up(farm.make_worker("a", token="guess"), "token")
        gives_up(farm.make_worker("a", token=farm.add_owner("ada")), "worker")
        token = farm.add_owner("sam", "worker")
        for method, path in ("POST", "/v1/jobs"), ("GET", "/v1/tokens"), ("GET", "/v1/jobs/1"):
            assert farm.request(method, path, {"kind": "probe"}, token=token).status == 403
        assert farm.job(job)["attempts"] == 0 and farm.call("GET", "/v1/pool")["cores"] == 0


def test_a_worker_cannot_speak_for_another_or_read_what_its_jobs_do_not_need():
    with Farm() as farm:
        farm.worker("a")
        job, secret = farm.hold(), farm.put(b"not for workers")
        token = farm.add_owner("sam", "worker")
        joining = {"protocol": 1, "instance": "1", "description": {"cores": 1, "kinds": ["probe"]}}
        joined = farm.call("POST", "/v1/worker/join", joining | {"name": "b"}, token=token)
        result = {"job": int(job), "generation": 1, "outcome": "completed"}
        for node in range(joined["node"] + 1):
            asked = {
                "node": node,
                "epoch": 1,
                "held": [],
                "batch": {"number": 1, "results": [result]},
            }
            answer = farm.request("POST", "/v1/worker/sync", asked, token=token)
            assert (answer.status == 200) == (node == joined["node"]), answer.body
            query = f"node={node}&epoch=1&job={job}&generation=1"
            assert (
                farm.request("GET", f"/v1/worker/blobs/{secret}?{query}", token=token).status >= 400
            )
        assert farm.job(job)["state"] == "running"
        farm.open()
        assert farm.ran_on(job) == ["a"] and farm.has("sam") == 0


def test_draining_lets_a_job_end_and_maintenance_moves_it():
    with Farm() as farm:
        farm.worker("a", jobs__cores=2)
        first = farm.hold("first", requirements={"cores": 1})
        second = farm.hold("second", requirements={"cores": 1})
        farm.set_state("a", "draining")
        farm.open("first")
        assert farm.ran_on(first) == ["a"]
        later = farm.probe()
        farm.worker("b")
        assert farm.ran_on(later) == ["b"]
        farm.set_state("a", "maintenance")
        until(lambda: farm.started().count(second) == 2)
        farm.open("second")
        assert farm.ran_on(second)[-1] == "b"


def test_a_worker_that_stops_is_offline_and_can_be_forgotten():
    with Farm() as farm:
        worker = farm.worker("a")
        job = farm.hold()
        farm.refuses(409, "not offline", "DELETE", "/v1/nodes/a")
        worker.stop()
        assert farm.node("a")["state"] == "offline" and farm.job(job)["state"] == "queued"
        farm.open()
        worker.start()
        farm.wait(job)
        worker.stop()
        assert farm.request("DELETE", "/v1/nodes/a").status < 300
        assert farm.call("GET", "/v1/nodes")["nodes"] == []


def test_a_worker_that_was_paused_is_neither_believed_nor_paid():
    with Farm(jobs__lease="2s", pool__check_share=0) as farm:
        late = farm.stranger("late", "sam")
        job = farm.hold(token=farm.funded("ada", 1000))
        with paused(late):
            farm.open()
            farm.sees("sam:late", "offline")
            farm.stranger("prompt", "tom")
            ended = farm.wait(job)
        farm.sees("sam:late", "online")
        assert farm.job(job) == ended and ended["nodes"][-1] == "tom:prompt"
        assert farm.has("sam") == 100 < farm.has("tom") and farm.has("ada") == 1000 - cost_of(ended)


def test_a_job_outlasts_its_coordinator():
    with Farm() as farm:
        farm.flags += ("--listen", farm.address)
        farm.worker("a")
        job = farm.hold()
        farm.kill()
        farm.open()
        farm.start()
        assert farm.wait(job)["attempts"] == 1 and farm.started() == [job]


def test_a_cancel_and_a_deadline_reach_the_worker():
    with Farm() as farm:
        farm.worker("a")
        job = farm.hold()
        farm.call("DELETE", f"/v1/jobs/{job}")
        farm.wait(job, "cancelled")
        farm.fails(farm.probe(gate="gate", deadline="300ms"), "deadline")
        assert farm.wait(farm.probe(does={"fail": 2, "until": 2}))["attempts"] == 2


def weighty_model():
    weights = {"w": np.random.default_rng(1).normal(size=(256, 256)).astype(np.float32)}
    ports = [h.value("x", ["N", 256])], [h.value("y", ["N", 256])]
    return h.save_model("m.onnx", [h.node("MatMul", ["x", "w"], "y")], *ports, weights), weights[
        "w"
    ]


def test_weights_travel_once_and_draw_their_jobs():
    model, weights = weighty_model()
    with Farm(pool__straggler_factor=0) as farm:
        farm.worker("a", pool__bandwidth="1KiB")
        holder = farm.worker("b", pool__bandwidth="1KiB")

        def fetched():
            return holder.call("GET", "/v1/stats")["worker"]["cache"]

        for row in range(4):
            x = np.eye(256, dtype=np.float32)[row : row + 1]
            wish = {} if row else {"requirements": {"node": "b"}}
            job = farm.wait(farm.submit(**farm.inference(model, x=x), **wish))
            assert job["nodes"] == ["b"] and (farm.array(job["outputs"]["y"]) == weights[row]).all()
            until(lambda: farm.node("b")["cached_blobs"])
        assert os.path.getsize(model) <= fetched()["fetched_bytes"] < 2 * os.path.getsize(model)


def test_a_batch_is_answered_job_by_job():
    with Farm() as farm:
        farm.worker("a")
        jobs = [{"kind": "probe"}] * 200 + [{"kind": "probe", "retries": "no"}]
        *taken, refused = farm.call("POST", "/v1/jobs/batch", {"jobs": jobs})["jobs"]
        assert refused["status"] == 400 and "retries" in refused["error"]
        assert [farm.report(each["id"])["id"] for each in taken] == [str(i + 1) for i in range(200)]


def test_workers_leave_clients_their_connections():
    with Farm(http__max_connections=3) as farm:
        for name in "abcd":
            farm.worker(name)
            assert farm.ran_on(farm.probe(requirements={"node": name})) == [name]
        farm.connection = None
        assert farm.call("GET", "/v1/pool")["cores"] == 4
