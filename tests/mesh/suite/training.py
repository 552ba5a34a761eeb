"""motley train on a mesh, against the same command on one machine."""

import json
import shutil
import signal
import subprocess
from pathlib import Path

import harness as h
import numpy as np
import ranks as r

ROWS = 53  # in batches of 13, the last has a row for only one replica


def lesson(*more, output="out.onnx", epochs=2):
    if not Path("x.npy").exists():
        h.npy("x.npy", r.normal(ROWS, 32))
        h.npy("y.npy", np.random.default_rng(1).integers(0, 5, ROWS))
    flags = f"--data x.npy --labels y.npy --batch-size 13 --epochs {epochs} --output {output}"
    return ["train", "model.onnx", *flags.split(), "--optimizer=sgd", *more]


def assert_learned_alike(path, expected="alone.onnx"):
    before, wanted = r.weights_of("model.onnx"), r.weights_of(expected)
    assert max(np.abs(wanted[name] - before[name]).max() for name in before) > 0.01
    for name, array in r.weights_of(path).items():
        np.testing.assert_allclose(array, wanted[name], atol=2e-5, err_msg=name)


def learns_alike(cases, *flags):
    alone = h.report(*lesson(*flags, output="alone.onnx"))
    results = {}
    for way, count, mesh in cases:
        result = results[mesh] = r.report(way, count, mesh, *lesson(*flags))
        assert_learned_alike("out.onnx")
        for key in "loss", "validation_loss", "validation_accuracy":
            np.testing.assert_allclose(result.get(key, 0), alone.get(key, 0), rtol=1e-4)
    return results


def test_each_mesh_learns_as_one_machine_does():
    whole = r.weight_bytes(r.blocks(classes=5))
    cases = [(r.on_processes, 2, "data"), (r.on_devices, 3, "pipeline")]
    results = learns_alike([*cases, (r.on_devices, 3, "tensor"), (r.on_devices, 2, "auto")])
    assert min(r.shares(results["data"], "weight_bytes")) >= whole
    first, second = r.shares(results["data"], "flops")
    assert 1.1 < first / second < 1.3  # 29 rows against 24
    assert results["pipeline"]["mesh"]["micro_batches"] > 1
    for mesh in "pipeline", "tensor":
        held = r.shares(results[mesh], "weight_bytes")
        assert whole <= sum(held) < 1.1 * whole and max(held) < 0.45 * whole, held


def test_gradients_of_more_than_one_piece_are_summed_whole():
    """MPI gets 32 MiB at a time. The second piece has the last row of each half of the weight."""
    assert r.weight_bytes(r.blocks(count=0, classes=280000)) > 32 << 20
    learns_alike([(r.on_processes, 2, "data")])


def test_a_grid_learns_a_tied_weight_with_adam_and_validates():
    r.blocks(classes=5, tied=True)
    cases = [(r.on_devices, 4, "pipeline=2,tensor=2"), (r.on_devices, 4, "data=2,pipeline")]
    learns_alike(cases, "--validation=0.2", "--optimizer=adam")


def apart(*folders):
    for folder in folders:
        Path(folder).mkdir()
        for name in "model.onnx", "x.npy", "y.npy":
            shutil.copy(name, folder)
    return folders


def test_only_the_leader_has_the_checkpoint_and_another_mesh_goes_on_from_it():
    r.blocks(classes=5)
    h.report(*lesson(output="alone.onnx", epochs=3))
    folders = apart("first", "second")
    Path("first/out").mkdir()
    for epochs, mesh in (1, "data"), (3, "tensor"):
        flags = lesson("--checkpoint=out/state", output="out/model.onnx", epochs=epochs)
        result = json.loads(r.in_folders(folders, *flags, "--mesh", mesh, "--json").stdout)
    assert result["resumed_at"] == 5
    assert_learned_alike("first/out/model.onnx")
    assert len(list(Path("second").iterdir())) == 3


def test_an_interrupted_pipeline_leaves_a_checkpoint():
    r.needs_mpi()
    r.blocks(classes=5)
    command = [r.MPIEXEC, "-n", "2", h.MOTLEY, *lesson("--mesh=pipeline", epochs=100000)]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as run:
        assert "weights learn" in run.stderr.readline()
        run.send_signal(signal.SIGTERM)
        assert "interrupted" in run.communicate(timeout=60)[1] and run.returncode == 1
    with open("out.onnx.checkpoint", "rb") as file:
        epochs = json.loads(file.readline())["steps"] // 5 + 1
    h.report(*lesson(output="alone.onnx", epochs=epochs))
    assert h.report(*lesson(epochs=epochs))["resumed_at"] > 0
    assert_learned_alike("out.onnx")


def test_batches_that_cannot_be_shared_are_refused():
    r.blocks(classes=5, batch=13)
    r.fails(r.on_devices, 2, "data", 4, ["takes exactly 13 rows"], *lesson())
    r.blocks(classes=5)
    r.fails(r.on_devices, 2, "data", 2, ["too few rows for 2"], *lesson("--batch-size=1"))
