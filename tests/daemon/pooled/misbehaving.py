"""Workers that say wrong things, and jobs and nodes that could jam a pool."""

import base64
import json
from pathlib import Path
from urllib.parse import urlencode

from motleyd import until
from serving.rig import adder

from .farm import Farm
from .routing import infer, server


class Puppet:
    """A stranger that says what a test tells it to."""

    def __init__(self, farm, name="puppet", **description):
        self.farm, self.token, self.batches = farm, farm.add_owner("sam", "worker"), 0
        farm.post("deposit", owner="sam", amount="100")
        described = {"cores": 1, "kinds": ["probe"]} | description
        self.joining = {"protocol": 1, "name": name, "instance": "1", "description": described}
        self.join()

    def join(self):
        joined = self.farm.call("POST", "/v1/worker/join", self.joining, token=self.token)
        self.identity = {key: joined[key] for key in ("node", "epoch")}

    def sync(self, **fields):
        body = self.identity | {"held": []} | fields
        return self.farm.call("POST", "/v1/worker/sync", body, token=self.token)

    def take(self):
        (shift,) = until(lambda: self.sync().get("shifts"), 20, "an order")
        return {key: shift["jobs"][0][key] for key in ("job", "generation")}

    def upload_path(self, held):
        return "/v1/worker/blobs?" + urlencode(self.identity | held)

    def answer(self, outcome="completed", held=None, **fields):
        self.batches += 1
        result = (held or self.take()) | {"outcome": outcome, "duration_us": 1 << 60} | fields
        self.sync(batch={"number": self.batches, "results": [result]})


def enclosed(content):
    return {"data": base64.b64encode(content).decode()}


def ends_at_the_house(farm, job):
    farm.set_state("house", "online")
    assert farm.ran_on(job)[-1] == "house" and farm.has("sam") == 100
    farm.set_state("house", "draining")


def test_a_stranger_can_neither_fail_a_job_nor_keep_it_going_round():
    with Farm(pool__check_share=1, pool__forfeit=0, jobs__max_restarts=2) as farm:
        farm.worker("house")
        farm.set_state("house", "draining")
        puppet, ada = Puppet(farm), farm.funded("ada", 1000, max_stored_bytes=2000)

        job = farm.probe(ada)
        puppet.answer(files={"report": enclosed(bytes(3000))})  # more than its owner can keep
        ends_at_the_house(farm, job)

        job = farm.probe(ada, deterministic=True)
        puppet.answer(files={"n" * 1000: enclosed(b"")})
        ends_at_the_house(farm, job)

        for give_back in (
            lambda: puppet.answer("not_begun"),
            lambda: (puppet.take(), puppet.join()),
        ):
            job = farm.probe(ada)
            for _ in range(3):
                give_back()
            assert "shifts" not in puppet.sync()
            ends_at_the_house(farm, job)


def test_a_result_that_no_trusted_node_may_check_stands():
    with Farm(pool__check_share=1) as farm:
        farm.worker("house")
        puppet = Puppet(farm, region="north")
        for needs in {"node": "sam:puppet"}, {"region": "north"}:
            job = farm.probe(requirements=needs)
            puppet.answer()
            assert farm.job(job)["state"] == "completed"


def test_a_second_run_that_fails_is_not_tried_again():
    with Farm(pool__check_share=0) as farm:
        farm.worker("house")
        farm.open()
        farm.wait(farm.probe(gate="gate"))
        (farm.folder / "gate").unlink()
        job = farm.hold()
        puppet = Puppet(farm)
        puppet.answer("failed")
        assert "shifts" not in puppet.sync()
        farm.open()
        assert farm.wait(job)["attempts"] == 2


def test_what_a_stranger_calls_itself_harms_nobody():
    with Farm(pool__max_nodes=2) as farm:
        puppet = Puppet(farm, "x" + "é" * 125)

        def refuses(status, words, **changes):
            body = puppet.joining | {"instance": "2"} | changes
            farm.refuses(status, words, "POST", "/v1/worker/join", body, token=puppet.token)

        refuses(409, "another node", rename=True)
        refuses(400, "printable", description={"cores": 1, "kinds": ["\x1b[2J"]})
        refuses(400, "255 bytes", name="x" * 252)
        refuses(403, "max_nodes", name="more")
        farm.worker("house")
        assert len(farm.call("GET", "/v1/nodes")["nodes"]) == 2


def test_a_job_that_cannot_travel_jams_no_worker():
    with Farm(http__max_tensor_body="8KiB") as farm:
        farm.worker("a")
        deep = json.dumps({"kind": "probe", "parameters": {"x": "@"}})
        deep = deep.replace('"@"', "[" * 2044 + "]" * 2044)
        farm.refuses(400, "nested", "POST", "/v1/jobs", deep)
        split = {"kind": "elsewhere", "distributed": {"nodes": 2}}
        farm.refuses(400, "only the kinds", "POST", "/v1/jobs", split)
        farm.fails(farm.probe(does={"bytes": 10000}, retries=0), "max_tensor_body")
        assert farm.ran_on(farm.probe()) == ["a"]


def test_a_checkpoint_is_not_kept_once_the_next_has_come():
    with Farm() as farm:
        puppet = Puppet(farm)
        puppet.token, puppet.joining["name"] = farm.token, "house"
        puppet.join()
        job = farm.probe(requirements={"node": "house"})
        held = puppet.take()
        for number in 1, 2:
            cid = farm.call("POST", puppet.upload_path(held), bytes([number]))["cid"]
            news = held | {"files": {"checkpoints/state": cid}}
            assert cid not in farm.job(job)["checkpoints"].values()  # an upload alone is not one
            puppet.sync(batch={"number": number, "news": [news]})
            assert farm.job(job)["checkpoints"] == news["files"]
        old, new = farm.call("GET", "/v1/blobs")["blobs"]
        assert old["expires_at"] <= farm.job(farm.probe())["created_at"] and not new["expires_at"]


def test_a_coordinator_with_the_model_answers_for_a_node_that_died():
    Path("models").mkdir(exist_ok=True)
    adder("models/add.onnx", 10)
    settings = {"pool__coordinator_only": "false", "pool__router": "round-robin"}
    with Farm("--models", "models", **settings) as farm:
        worker = server(farm, "a")
        until(lambda: infer(farm).getheader("Motley-Node") == "head")
        until(lambda: infer(farm).getheader("Motley-Node") == "a")
        worker.kill()
        assert {infer(farm).getheader("Motley-Node") for _ in range(4)} == {"head"}
