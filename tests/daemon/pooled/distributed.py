"""Jobs that run on several nodes at once."""

import json
import os
import sys
from pathlib import Path

import harness as h
import numpy as np
from motleyd import until

from .farm import Farm
from .workers import weighty_model

sys.path.append(str(h.SOURCE / "tests/train"))
from suite.common import blobs, classifier, predict

# One of the plugins that MPICH loads leaks, and no suppression can name it, as it is unloaded.
os.environ["HWLOC_PLUGINS_PATH"] = "/nonexistent"


def training(farm, **parameters):
    return {
        "kind": "train",
        "model": farm.put(Path(classifier()).read_bytes()),
        "inputs": dict(zip(("data", "labels"), map(farm.put, blobs()), strict=True)),
        "parameters": parameters,
    }


def predictions(farm, job):
    Path("trained.onnx").write_bytes(farm.content(job["outputs"]["model.onnx"]))
    return predict(blobs()[0], "trained.onnx")


def test_inference_gets_its_nodes_at_once_and_gives_what_one_does():
    with Farm() as farm:
        farm.worker("a")
        farm.worker("b")
        job = farm.inference(weighty_model()[0], x=np.eye(256, dtype=np.float32))
        (name, alone), *_ = farm.wait(farm.submit(**job))["outputs"].items()
        holder = farm.hold()
        split = [
            farm.submit(**job, distributed={"nodes": 2, "mesh": m}) for m in ("data", "tensor")
        ]
        farm.waits(split[0], "2 nodes at once")
        farm.open()
        farm.wait(holder)
        for ended in map(farm.wait, split):
            assert sorted(ended["nodes"]) == ["a", "b"]
            got = farm.array(ended["outputs"][name])
            np.testing.assert_allclose(got, farm.array(alone), rtol=1e-5, atol=1e-6)
            assert len(json.loads(farm.content(ended["outputs"]["report.json"]))["ranks"]) == 2
        farm.refuses(400, "3 nodes", "POST", "/v1/jobs", job | {"distributed": {"nodes": 3}})
        job["inputs"]["x"] = farm.put(np.zeros((1, 77), np.float32))
        farm.fails(farm.submit(**job, distributed={"nodes": 2, "mesh": "data"}), "77")


def test_training_goes_on_from_its_checkpoint_when_a_node_dies():
    with Farm(jobs__lease="2s") as farm:
        workers = {name: farm.worker(name, pool__carry_every="10ms") for name in "ab"}
        split = {"distributed": {"nodes": 2, "mesh": "data"}}
        short = training(farm, epochs=3)
        alone, both = (farm.wait(farm.submit(**short, **more)) for more in ({}, split))
        np.testing.assert_allclose(
            predictions(farm, both), predictions(farm, alone), rtol=1e-3, atol=1e-4
        )
        job = farm.submit(**training(farm, epochs=100000, checkpoint_every="20ms"), **split)
        # The folder may first be carried while it has only state.partial.
        until(lambda: "checkpoints/state" in farm.job(job)["checkpoints"], what="a checkpoint")
        first = farm.job(job)["nodes"][0]
        workers[first].kill()  # the first rank's, so the checkpoint has to travel
        farm.worker("c")
        (line,) = until(lambda: [each for each in farm.log_of(job) if "goes on" in each])
        assert int(line.split()[-3]) > 0 and "c" in farm.job(job)["nodes"]
        farm.call("DELETE", f"/v1/jobs/{job}")
        assert farm.wait(job, "cancelled")["checkpoints"] == {}
        until(lambda: farm.call("GET", "/v1/pool")["used_cores"] == 0)


if os.environ.get("MOTLEY_SANITIZER") == "thread":  # under which MPICH does not run
    del test_inference_gets_its_nodes_at_once_and_gives_what_one_does
    del test_training_goes_on_from_its_checkpoint_when_a_node_dies
