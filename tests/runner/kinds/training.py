"""The kind `train`."""

import json
import sys
from pathlib import Path

import harness as h
from motleyd import Daemon, until

from .common import client, failure, log, outputs

sys.path.append(str(h.SOURCE / "tests/train"))
from suite.common import blobs, changed, classifier, files, predict, train


def job_of(daemon, **parameters):
    inputs = dict(zip(("data", "labels"), map(daemon.put, blobs()), strict=True))
    return {
        "kind": "train",
        "model": daemon.put(Path(classifier()).read_bytes()),
        "inputs": inputs,
        "parameters": parameters,
    }


def steps_in(checkpoint):
    return json.loads(checkpoint.split(b"\n")[0])["steps"]


def test_the_client_trains_on_a_table():
    x, y = blobs()
    Path("data.csv").write_text(
        "".join(f"{','.join(map(str, row))},{label}\n" for row, label in zip(x, y, strict=True))
    )
    with Daemon() as daemon:
        flags = (
            "--parameter",
            "label_column=last",
            "--parameter",
            "validation=0.2",
            "--output-dir",
            "out",
        )
        job = json.loads(
            client(
                daemon,
                "job",
                "submit",
                classifier(),
                "--kind",
                "train",
                "--input",
                "data=data.csv",
                *flags,
                "--json",
            ).stdout
        )
        assert float(job["cost"]) > 0 and "epoch 30 of 30" in log(daemon, job["id"])[-1]
    assert (predict(x, "out/model.onnx").argmax(1) == y).mean() > 0.9
    assert json.loads(Path("out/report.json").read_text())["validation_accuracy"] > 0.8
    assert "<svg" in Path("out/loss.svg").read_text()


def test_after_a_preemption_a_kill_and_a_cancel_it_ends_as_the_command_does():
    with Daemon(settings={"jobs.cores": 1, "devices": "cpu"}) as daemon:
        endless = job_of(daemon, epochs=100000, batch_size=1, checkpoint_every="20ms")
        job = daemon.submit(**endless, priority="background")

        def resumptions():
            return [int(line.split()[-3]) for line in log(daemon, job) if "goes on" in line]

        until(lambda: daemon.job(job)["progress"] > 0)
        daemon.wait(daemon.submit(**job_of(daemon, epochs=1)))
        until(resumptions)
        (state,) = daemon.data.glob("checkpoints/*/state")
        until(lambda: steps_in(state.read_bytes()) > resumptions()[0], what="a later checkpoint")
        daemon.kill()
        daemon.start()
        until(lambda: len(resumptions()) == 2)
        assert 0 < resumptions()[0] < resumptions()[1]
        daemon.call("DELETE", f"/v1/jobs/{job}")
        stopped = daemon.wait(job, "cancelled")
        epochs = steps_in(outputs(daemon, stopped)["checkpoints/state"]) // 100 + 2
        endless["inputs"] |= stopped["outputs"]
        endless["parameters"]["epochs"] = epochs
        Path("job.onnx").write_bytes(
            outputs(daemon, daemon.wait(daemon.submit(**endless)))["model.onnx"]
        )
    train(*files(), "--epochs", epochs, "--batch-size", 1, "--devices", "cpu")
    assert not changed("job.onnx")


def test_what_is_wrong_is_named_without_the_daemons_folders():
    with Daemon() as daemon:
        good = job_of(daemon)
        daemon.refuses(400, 'unknown field "epoch"', "POST", "/v1/jobs", job_of(daemon, epoch=1))
        daemon.refuses(
            400, 'no input "x"', "POST", "/v1/jobs", good | {"inputs": {"x": good["model"]}}
        )
        daemon.refuses(
            400, '"label_column"', "POST", "/v1/jobs", good | {"inputs": {"data": good["model"]}}
        )
        stubborn = daemon.put(Path(classifier(middle=[h.node("Tan", ["h"], "g")])).read_bytes())
        assert failure(daemon, daemon.submit(**good | {"model": stubborn}), "no gradient", "Tan")[
            "reason"
        ].startswith("model.onnx: ")
