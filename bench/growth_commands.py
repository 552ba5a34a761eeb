"""The cases of bench/growth that are one process: `motley` on a model, or growth_probe."""

import argparse
import functools
import json
import shutil
from collections.abc import Callable
from pathlib import Path

import growth_models as models
import numpy as np
import onnx
import onnxruntime  # type: ignore[import-untyped]
from compare import Report
from growth_usage import Case, Usage, usage_of
from networks import Array
from sides import BenchError

NODES, MEBIBYTES, TASKS, ORDERS = 1000, 10, 20_000, 20_000
TOLERANCE = 1e-4  # of an output's largest magnitude
Build = Callable[[int], onnx.ModelProto]
Check = Callable[[Report, int], bool]

BENCH = "bench", "--runs=3", "--warmup=0"
WARM = "bench", "--runs=50", "--warmup=0"
RUN = "run", "--input={}/inputs.npz"
PLACING = "--set", "--devices", "--prefer", "--policy"
ON_CARDS = "--set=plugins.sim.devices=rtx4090,a100", "--devices=cpu,sim"
STORAGE: dict[str, Report] = {
    "embedded": {},
    "external": {"save_as_external_data": True, "size_threshold": 0, "location": "weights"},
    "files": {"save_as_external_data": True, "size_threshold": 0, "all_tensors_to_one_file": False},
}


def folder_of(options: argparse.Namespace, build: Build, size: int, storage: str) -> Path:
    """Has the model, its inputs, and rows and labels to train it on."""
    folder: Path = options.scratch / f"{build.__name__}-{size}-{storage}"
    if not folder.exists():
        folder.mkdir()
        model = build(size)
        onnx.save(model, folder / "model.onnx", **STORAGE[storage])
        row = np.random.default_rng(0).standard_normal((1, models.WIDTH), np.float32)
        inputs: Report = {value.name: row for value in model.graph.input}
        np.savez(folder / "inputs.npz", **inputs)
        np.save(folder / "rows.npy", np.tile(row, (4, 1)))
    return folder


@functools.cache
def expected_outputs(folder: Path) -> list[Array]:
    plain = onnxruntime.SessionOptions()
    plain.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    plain.enable_mem_reuse = False  # its search for room is quadratic
    plain.intra_op_num_threads = 1
    plain.log_severity_level = 3
    session = onnxruntime.InferenceSession(folder / "model.onnx", plain, ["CPUExecutionProvider"])
    with np.load(folder / "inputs.npz") as archive:
        row = archive[archive.files[0]]
        return list(session.run(None, dict.fromkeys(archive.files, row)))


def ask_motley(options: argparse.Namespace, folder: Path, *words: str) -> tuple[Usage, Report]:
    flags = "--json", "--threads=1", "--set=costs_file=", *(w.format(folder) for w in words[1:])
    used, printed = usage_of(options, "cli/motley", words[0], f"{folder}/model.onnx", *flags)
    return used, json.loads(printed)


def calibrated_costs(options: argparse.Namespace) -> Path:
    """A fresh costs file with a calibration alone, whose own cost would hide a small model's."""
    first, copy = options.scratch / "calibration", options.scratch / "costs"
    if not first.exists():
        flags = "--calibrate", "--threads=1", f"--set=costs_file={first}"
        usage_of(options, "cli/motley", "devices", *flags)
    return Path(shutil.copyfile(first, copy))


def check_outputs(folder: Path, report: Report) -> None:
    """`motley run` gives each output's shape, range, mean and first values."""
    for got, want in zip(report["outputs"], expected_outputs(folder), strict=True):
        figures = np.array([got["min"], got["max"], got["mean"], *got["first"]], np.float64)
        wanted = [want.min(), want.max(), want.mean(dtype=np.float64), *want.flat[:8]]
        if got["shape"] != list(want.shape) or not np.all(
            np.abs(figures - wanted) <= TOLERANCE * np.abs(want).max()
        ):
            raise BenchError(f"output {got['name']} is {figures}, and not {wanted}")


def on_model(
    build: Build,
    *words: str,
    usual: int = NODES,
    storage: str = "embedded",
    check: Check = lambda report, size: True,
    is_calibrated: bool = False,
) -> Case:
    """In `words`, {} is the model's folder. `check` says if the run was of the kind meant. `bench`
    shows no outputs, so `run` follows it, untimed, with the same devices and policy."""

    def run(options: argparse.Namespace, size: int) -> Usage:
        folder = folder_of(options, build, size, storage)
        costs = [f"--set=costs_file={calibrated_costs(options)}"] if is_calibrated else []
        used, report = ask_motley(options, folder, *words, *costs)
        if not check(report, size):
            raise BenchError(f"it is not the run that was meant: {str(report)[:1000]}")
        if words[0] == "bench" and size >= usual * options.scale:
            flags = [word for word in words if word.startswith(PLACING)]
            check_outputs(folder, ask_motley(options, folder, *RUN, *flags)[1])
        return used

    return Case(usual, run)


def has_a_region_for_each_node(report: Report, size: int) -> bool:
    return bool(sum(device["regions"] for device in report["placement"]) >= size)


def probe(name: str, usual: int) -> Case:
    def run(options: argparse.Namespace, size: int) -> Usage:
        return usage_of(options, "bench/growth_probe", name, str(size))[0]

    return Case(usual, run)


def graph_cases() -> dict[str, Case]:
    shapes = [models.chain, models.layers, models.convolutions, models.encoder, models.unrolled]
    shapes += [models.skips, models.fan, models.split, models.ports, models.shapes]
    shapes += [models.folded, models.branches, models.functions]
    return {f"graph/{build.__name__}": on_model(build, *BENCH) for build in shapes} | {
        "warm/encoder": on_model(models.encoder, *WARM),
        "warm/ports": on_model(models.ports, *WARM),
        "warm/branches": on_model(models.branches, *WARM),
        "command/run": on_model(models.ports, *RUN, "--output-dir={}/y"),
        "command/inspect": on_model(models.ports, "inspect"),
        "command/inspect-unknown": on_model(
            models.unknown, "inspect", check=lambda report, size: bool(report["unsupported"])
        ),
        "command/explain": on_model(
            models.alternating,
            "explain",
            "--prefer=onednn",
            check=lambda report, size: not report["calibrated_now"],
            is_calibrated=True,
        ),
        "command/profile": on_model(
            models.encoder, *BENCH, "--profile", "--trace={}/trace.json", is_calibrated=True
        ),
    }


def device_cases() -> dict[str, Case]:
    cases = {
        f"policy/{policy}": on_model(models.encoder, *BENCH, *ON_CARDS, f"--policy={policy}")
        for policy in ("latency", "energy", "cost", "steal", "round-robin")
    }
    in_turn = *BENCH, *ON_CARDS, "--policy=round-robin"
    return cases | {
        "devices/onednn": on_model(models.layers, *BENCH, "--prefer=onednn"),
        "devices/alternating": on_model(
            models.alternating, *BENCH, "--prefer=onednn", check=has_a_region_for_each_node
        ),
        "devices/fan": on_model(models.fan, *in_turn, check=has_a_region_for_each_node),
        "devices/fan-planned": on_model(models.fan, *BENCH, *ON_CARDS),
        "devices/ports": on_model(models.ports, *in_turn, check=has_a_region_for_each_node),
        "devices/branches": on_model(models.branches, *BENCH, *ON_CARDS),
        "devices/eviction": on_model(
            models.layers, *BENCH, *ON_CARDS, "--prefer=a100", "--set=plugins.sim.memory=64KiB"
        ),
    }


def transform_cases() -> dict[str, Case]:
    rows = "--data={}/rows.npy", "--labels={}/rows.npy"
    train = "train", *rows, "--epochs=2", "--output={}/trained.onnx"
    on_ranks = "run", "--input={}/rows.npy", ON_CARDS[0], "--devices=rtx4090,a100"
    return {
        "transform/gradient": on_model(models.layers, *train),
        "transform/gradient-shared": on_model(models.unrolled, *train),
        "transform/compress": on_model(models.layers, "compress", "--bits=8", "--output={}/8.onnx"),
    } | {
        f"transform/mesh-{mesh}": on_model(models.layers, *on_ranks, f"--mesh={mesh}")
        for mesh in ("data", "pipeline", "tensor", "auto")
    }


def weight_cases() -> dict[str, Case]:
    compress = "compress", "--bits=4", "--output={}/4.onnx"
    return {
        "weights/count-external": on_model(models.layers, *BENCH, storage="external"),
        "weights/count-files": on_model(models.layers, *BENCH, storage="files"),
        "weights/bytes": on_model(models.heavy, *BENCH, usual=MEBIBYTES),
        "weights/bytes-external": on_model(
            models.heavy, *BENCH, usual=MEBIBYTES, storage="external"
        ),
        "weights/compress": on_model(models.heavy, *compress, usual=MEBIBYTES),
    }


def probe_cases() -> dict[str, Case]:
    tasks = "independent chain chains readers readers-and-writers join priorities deadlines cancel"
    orders = "one-level levels amend expiry snapshot replay"
    return {f"tasks/{name}": probe(name, TASKS) for name in tasks.split()} | {
        f"orders/{name}": probe(name, ORDERS) for name in orders.split()
    }


CASES = graph_cases() | device_cases() | transform_cases() | weight_cases() | probe_cases()
