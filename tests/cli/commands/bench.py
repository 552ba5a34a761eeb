"""motley bench"""

import math
from pathlib import Path

import harness as h
import numpy as np

ONCE = ["--runs", 1, "--warmup", 0]


def shapes(result):
    return [entry["shape"] for entry in result["inputs"]]


def test_the_figures_are_those_of_the_samples():
    result = h.report("bench", h.convolution(), "--runs", 30, "--warmup", 1, "--threads", 1)
    samples = result["samples_ms"]
    assert len(samples) == 30
    for key, percent in {"min": 0, "p50": 50, "p90": 90, "p99": 99, "max": 100}.items():
        assert result[f"{key}_ms"] == np.percentile(samples, percent, method="inverted_cdf")
    assert math.isclose(result["mean_ms"], np.mean(samples), rel_tol=1e-6)
    assert min(result[f"{key}_ms"] for key in ["startup", "load", "first_run", "min"]) > 0
    assert (result["threads"], sum(h.placed(result).values())) == (1, 3)
    assert result["regions"] == sum(share["regions"] for share in result["placement"])
    h.assert_has(h.motley("bench", "conv.onnx", *ONCE).stdout, "[1,32,24,24]", "1 run on", "p50")


def test_with_no_warmup_the_first_run_is_a_sample():
    result = h.report("bench", h.negation(), *ONCE)
    assert result["samples_ms"] == [result["first_run_ms"]]


def test_peak_memory_is_our_own_and_not_the_parents():
    _ballast = np.ones(64 << 20, np.uint8)  # a peak that was inherited would hide the difference
    small = h.report("bench", h.negation(), *ONCE)["peak_rss_bytes"]
    large = h.report("bench", h.negation(), *ONCE, "--dim", f"N={1 << 20}")["peak_rss_bytes"]
    assert large - small > 12 << 20  # the input alone


def test_a_free_dimension_comes_from_a_flag_or_an_input_or_is_1():
    bench = ["bench", h.difference(), *ONCE]
    assert shapes(h.report(*bench, "--dim", "N=7")) == [[7], [7]]
    assert shapes(h.report(*bench, "--input", f"b={h.npy('b', h.floats([1, 2]))}")) == [[2], [2]]
    assert shapes(h.report(*bench)) == [[1], [1]]
    assert h.motley(*bench).stderr.count('taking 1 for the dimension "N"') == 1
    unlabelled = h.negation(shape=[None, None])
    assert shapes(h.report("bench", unlabelled, *ONCE, "--dim", "x:1=5")) == [[1, 5]]


def test_random_integers_are_valid_indices():
    inputs = [h.value("ids", [1000], np.int64)]
    nodes = [h.node("Gather", ["table", "ids"], "y")]
    model = h.save_model("m", nodes, inputs, [h.value("y", [1000])], {"table": h.floats([1, 2])})
    h.motley("bench", model, *ONCE)
    h.fails(3, ["ids.npy"], "bench", model, "--input", h.npy("ids.npy", np.full(1000, 2)))


def test_wrong_counts_and_dimensions_are_explained():
    bench = ["bench", h.difference()]
    h.fails(2, ["--dim M=2", "it has N"], *bench, "--dim", "M=2")
    for text in ["N", "N=-1", "N=2x"]:
        h.fails(2, [f"--dim {text}", "whole number"], *bench, "--dim", text)
    for flag, text in [("--runs", "0"), ("--runs", "1e3"), ("--warmup", "-1")]:
        h.fails(2, [flag, text], *bench, flag, text)
    a = h.npy("a.npy", h.floats([1, 2]))
    h.fails(2, ["N=3", "a.npy"], *bench, "--dim", "N=3", "--input", f"a={a}")
    h.fails(5, ['"a"'], *bench, "--dim", f"N={2**62}")
    h.fails(3, ['"x"', "rank"], "bench", h.negation(shape=None))


def test_tiled_workloads_are_verified_and_timed():
    for name, flops, tasks in [("gemm", 2 * 50**3, 4**3), ("cholesky", 50**3 / 3, 4 + 6 + 6 + 4)]:
        result = h.report("bench", "--workload", name, "--size", 50, "--tile", 16)
        assert (result["tile"], result["tasks"], len(result["samples_ms"])) == (16, tasks, 5)
        assert 0 < result["residual"] < 1e-6 and not result["simulated"]
        assert math.isclose(result["gflops"] * result["p50_ms"] * 1e6, flops, rel_tol=1e-6)
        assert result["gflops_with_conversion"] < result["gflops"]
        text = h.motley("bench", "--workload", name, "--size", 1, *ONCE).stdout
        h.assert_has(text, "1 task,", "from tiles to tiles", "convert", "Residual")


def test_a_workload_refuses_what_it_cannot_do():
    gemm = ["bench", "--workload", "gemm"]
    h.fails(2, ['"lu"', "cholesky, gemm"], "bench", "--workload", "lu")
    h.fails(2, ["needs --size"], *gemm)
    h.fails(2, ["--size takes"], *gemm, "--size", 0)
    h.fails(2, ["no MODEL"], *gemm, "--size", 4, h.negation())
    h.fails(2, ["go with --workload"], "bench", h.negation(), "--size", 4)
    h.fails(5, ["larger tiles"], *gemm, "--size", 101, "--tile", 1)
    h.fails(5, ["this machine has"], *gemm, "--size", 1000000)
    h.fails(4, ['"linalg"'], *gemm, "--size", 4, "--set", "plugins.linalg.enabled=false")


def test_a_list_of_sizes_gives_each_run_the_next():
    bench = ["bench", h.difference(), "--dim", "N=7,2,5", "--warmup", 1]
    assert shapes(h.report(*bench, "--runs", 1)) == [[2], [2]]
    assert shapes(h.report(*bench, "--runs", 3)) == [[7], [7]]
    for text in ["N=1,", "N=,1", "N=1,x"]:
        h.fails(2, [f"--dim {text}", "whole number"], "bench", h.difference(), "--dim", text)
    h.fails(2, ["--concurrency", "one size"], *bench, "--concurrency", 2)


def test_each_client_makes_all_the_runs():
    result = h.report("bench", h.convolution(), "--runs", 7, "--concurrency", 3)
    assert (result["concurrency"], len(result["samples_ms"])) == (3, 21)
    # The span of all runs is at least the longest one.
    assert 0 < result["runs_per_second"] <= 21e3 / result["max_ms"]
    h.fails(2, ["--concurrency", "1024"], "bench", h.negation(), "--concurrency", 1025)
    h.fails(2, ["--concurrency"], "bench", h.negation(), "--concurrency", 2, "--profile")
    h.fails(2, ["MODEL"], "bench", "--workload", "tasks", "--profile")


def test_a_profile_counts_the_arithmetic_of_each_step():
    inputs = [h.value("x", [50, 30])]
    nodes = [h.node("MatMul", ["x", "w"], "y"), h.node("Softmax", ["y"], "z")]
    model = h.save_model(
        "m", nodes, inputs, [h.value("z", [50, 20])], {"w": np.ones((30, 20), "f")}
    )
    bench = ["bench", model, "--runs", 4, "--profile", "--devices", "cpu"]
    product, softmax = h.report(*bench)["steps"]
    assert product["step"].startswith("MatMul [50,20]") and softmax["step"] == "Softmax [50,20]"
    assert product["calls"] == softmax["calls"] == 1
    assert math.isclose(product["gflops"] * product["ms"] * 1e6, 2 * 50 * 30 * 20, rel_tol=1e-4)
    assert math.isclose(softmax["gbytes_per_second"] * softmax["ms"] * 1e6, 8000, rel_tol=1e-4)
    assert product["roofline"] > 0 and softmax["gflops"] is None
    h.assert_has(h.motley(*bench).stdout, "% roofline", "MatMul [50,20]")


def test_only_the_first_profile_calibrates():
    def calibrations_after_a_profile():
        h.motley("bench", h.negation(), "--runs", 1, "--profile", "--set=costs_file=costs")
        return [row for row in Path("costs").read_text().splitlines() if "calibration " in row]

    first = calibrations_after_a_profile()
    assert first and calibrations_after_a_profile() == first
