"""motley run and motley bench on a mesh, against ONNX Runtime."""

import os
import shutil
from pathlib import Path

import harness as h
import numpy as np
import onnxruntime
import ranks as r
import tap

RUN = ["run", "model.onnx", "--input", "x.npy", "--output-dir", "out"]


def agrees(way, count, mesh, x=None, **options):
    x = r.normal(7, 32) if x is None else x
    h.npy("x.npy", x)
    result = r.report(way, count, mesh, *RUN, **options)
    expected = onnxruntime.InferenceSession("model.onnx").run(None, {"x": x})
    for output, wanted in zip(result["outputs"], expected, strict=True):
        np.testing.assert_allclose(np.load(output["file"]), wanted, atol=2e-5, strict=True)
    shutil.rmtree("out")
    assert len(result["ranks"]) == count
    return result


def test_replicas_share_the_rows():
    whole = r.weight_bytes(r.blocks())
    result = agrees(r.on_processes, 3, "data")
    assert r.shares(result, "weight_bytes") == [whole] * 3
    products = 4 * 2 * 2 * 32 * 70
    for flops, rows in zip(r.shares(result, "flops"), (3, 2, 2), strict=True):
        assert rows * products <= flops < 1.25 * rows * products


def test_stages_and_parts_hold_only_their_shares():
    whole = r.weight_bytes(r.blocks())
    cases = [(r.on_processes, 4, "pipeline=2,tensor=2"), (r.on_devices, 2, "pipeline")]
    for way, count, mesh in [*cases, (r.on_devices, 3, "tensor")]:
        result = agrees(way, count, mesh)
        held, work = r.shares(result, "weight_bytes"), r.shares(result, "flops")
        assert whole <= sum(held) and max(held) < 1.1 * whole / count, held
        assert max(work) < 1.1 * sum(work) / count, work
        assert result["mesh"]["micro_batches"] == (7 if "pipeline" in mesh else 1)
    assert [list(h.placed(rank)) for rank in result["ranks"]] == [["a"], ["b"], ["c"]]


def test_tensors_of_more_than_one_piece_cross_whole():
    """MPI gets 32 MiB at a time. The first product is gathered, and the second summed."""
    for shapes in [(2, 1100)], [(2, 4), (4, 1100)]:
        weights = {f"w{i}": r.normal(*shape, seed=i) for i, shape in enumerate(shapes)}
        names = ["x", *["h"] * (len(shapes) - 1), "y"]
        nodes = [h.node("MatMul", [names[i], w], names[i + 1]) for i, w in enumerate(weights)]
        ends = [h.value("x", ["N", 2])], [h.value("y", ["N", 1100])]
        h.save_model("model.onnx", nodes, *ends, weights)
        agrees(r.on_processes, 2, "tensor", r.normal(8000, 2))


def test_convolutions_with_a_skip_and_outputs_of_every_kind():
    weights = {f"w{i}": r.normal(7, 7, 3, 3, seed=i, scale=0.1) for i in range(3)}
    nodes = [
        h.node("Conv", [f"c{i - 1}" if i else "x", f"w{i}"], f"c{i}", pads=[1] * 4)
        for i in range(3)
    ]
    nodes += [h.node("Add", ["c0", "c2"], "y"), h.node("Shape", ["y"], "size")]
    outputs = [h.value(name, None) for name in ("y", "c1", "x")] + [h.value("size", [4], np.int64)]
    h.save_model("model.onnx", nodes, [h.value("x", ["N", 7, 5, 5])], outputs, weights)
    for count, mesh in (3, "pipeline"), (4, "tensor,pipeline=2"):
        agrees(r.on_devices, count, mesh, r.normal(2, 7, 5, 5))


def test_auto_keeps_small_work_on_one_machine_and_says_so():
    r.blocks()
    h.npy("x.npy", r.normal(2, 32))
    done = r.on_processes(2, *RUN, "--mesh=auto")
    assert done.stderr.count("auto: it stays on one machine") == 1
    assert done.stdout.count("y: float32") == 1 and ": no arithmetic" in done.stdout


def test_auto_measures_the_link_and_weighs_every_grid():
    r.blocks(width=512, hidden=512, count=1)
    result = r.report(r.on_devices, 2, "auto", "bench", "model.onnx", "--dim=N=8", "--runs=1")
    choice = result["mesh"]["auto"]
    assert 0 < choice["link_seconds"] < 1 and choice["link_bandwidth"] > 1e5
    assert [each["mesh"] for each in choice["estimates"]] == [
        "one rank",
        "data=2",
        "tensor=2",
        "pipeline=2",
    ]


def test_one_ranks_failure_ends_all_with_its_cause():
    for folder in "first", "second":
        r.blocks(f"{folder}/model.onnx")
    h.npy("first/x.npy", r.normal(2, 32))
    for cause in "rank 1: x.npy", "ranks 0 and 1 differ in their inputs":
        done = r.in_folders(["first", "second"], *RUN, "--mesh=tensor", "--json", status=3)
        assert cause in h.parse_strictly(done.stdout)["error"] and done.stderr.count(cause) == 1
        h.npy("second/x.npy", r.normal(2, 32, seed=1))


def test_a_rank_that_is_stuck_ends_all():
    for folder in "first", "second":
        r.blocks(f"{folder}/model.onnx")
    h.npy("first/x.npy", r.normal(2, 32))
    os.mkfifo("second/x.npy")
    flags = "--mesh=data", "--set=plugins.mpi.timeout=300ms"
    assert (
        "not answered for 0.3 s" in r.in_folders(["first", "second"], *RUN, *flags, status=1).stderr
    )


def test_cpu_and_onednn_are_two_ranks():
    if "onednn" not in [device["name"] for device in h.report("devices")["devices"]]:
        raise tap.Skip("no oneDNN")

    def on_both(_, *arguments):
        return h.motley(*arguments, "--devices=cpu,onednn")

    r.blocks()
    first, second = agrees(on_both, 2, "tensor")["ranks"]
    assert list(h.placed(first)) == ["cpu"] and "onednn" in h.placed(second)


def test_a_rank_that_fails_before_it_joins_ends_all():
    for folder in "first", "second":
        r.blocks(f"{folder}/model.onnx")
    Path("first/site.conf").touch()
    done = r.in_folders(["first", "second"], *RUN, "--mesh=data", "--config=site.conf", status=2)
    assert "site.conf: No such file" in done.stderr
    r.fails(r.on_processes, 3, "data", 2, ["--nonsense"], *RUN, "--nonsense")


def test_a_failure_in_the_middle_of_a_run_ends_all():
    nodes, ends = [h.node("Gather", ["table", "x"], "y")], [h.value("y", ["N", 8])]
    h.save_model(
        "model.onnx", nodes, [h.value("x", ["N"], np.int64)], ends, {"table": r.normal(9, 8)}
    )
    h.npy("x.npy", np.array([0, 1, 2, 77]))
    r.fails(r.on_processes, 2, "data", 3, ["rank 1:", "77"], *RUN)
    r.fails(r.on_devices, 2, "data", 3, ["77"], *RUN)


def test_what_cannot_be_done_is_refused():
    h.negation("model.onnx", (2, 3))
    h.npy("x.npy", r.normal(2, 3))
    for mesh, status, cause in [
        ("data", 4, "no free first axis"),
        ("pipeline", 4, "too few nodes"),
        ("tensor", 4, "none of its weights can be cut"),
        ("tensor=3", 2, "takes 3 ranks, but there are 2"),
        *((text, 2, "unknown mesh") for text in ("ring", "data=0", "data,tensor", "data=2,")),
    ]:
        r.fails(r.on_devices, 2, mesh, status, [cause], *RUN)
    h.fails(2, ["mpiexec -n N"], *RUN, "--mesh=data")
    h.fails(2, ["--concurrency"], "bench", "model.onnx", "--mesh=data", "--concurrency=2")
    launched = os.environ | {"PMI_RANK": "0"}
    r.needs_mpi()
    for setting, cause in ("enabled=false", 'needs the plugin "mpi"'), ("library=none", "MPICH"):
        h.fails(4, [cause], *RUN, "--mesh=data", f"--set=plugins.mpi.{setting}", env=launched)
    h.fails(4, ["speaks PMIx"], *RUN, "--mesh=data", env=os.environ | {"PMIX_RANK": "1"})


def test_mpi_is_not_loaded_without_a_mesh():
    r.needs_mpi()
    h.negation("model.onnx")
    h.npy("x.npy", r.normal(2, 3))
    loaded = h.motley(*RUN, env=os.environ | {"LD_DEBUG": "files"}).stderr
    assert "/mpi.so" in loaded and "libmpi" not in loaded and Path("out/y.npy").exists()
