"""Times meshes with one core a rank against one core with no mesh. All ranks are on this host."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import networks
import numpy as np
import onnx

ROWS, BATCH, EPOCHS = 1024, 128, 4
Report = dict[str, Any]


class Case(NamedTuple):
    arguments: str
    meshes: list[str]
    milliseconds: Callable[[Report], float]


def free_batch(model: onnx.ModelProto) -> onnx.ModelProto:
    for end in model.graph.input[0], model.graph.output[0]:
        end.type.tensor_type.shape.dim[0].dim_param = "N"
    return model


def convnet() -> onnx.ModelProto:
    """Six convolutions for 32 by 32 pixels, with 0.3 million weights."""
    net = networks.Network("convnet")
    x, depth = net.input("x", [1, 3, 32, 32]), 3
    for index, width in enumerate((32, 32, 64, 64, 128, 128)):
        weights = net.normal([width, depth, 3, 3], (2 / 9 / depth) ** 0.5)
        x = net.node("Relu", net.node("Conv", x, weights, net.normal([width], 0.01), pads=[1] * 4))
        x = net.node("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2]) if index % 2 else x
        depth = width
    x = net.node("MatMul", net.node("Flatten", x), net.normal([2048, 10], 0.005))
    return free_batch(net.finish(x, [1, 10]))


def perceptron() -> onnx.ModelProto:
    """Six layers of 1,024, with 6.3 million weights: much to add up, for its work."""
    net = networks.Network("perceptron")
    x = net.input("x", [1, 1024])
    for _ in range(6):
        x = net.node("Relu", net.node("MatMul", x, net.normal([1024, 1024], 512**-0.5)))
    return free_batch(net.finish(net.node("MatMul", x, net.normal([1024, 10], 0.01)), [1, 10]))


def write_files(folder: Path) -> None:
    random = np.random.default_rng(0)
    np.save(folder / "labels.npy", random.integers(0, 10, ROWS))
    for make, shape in (convnet, (3, 32, 32)), (perceptron, (1024,)):
        networks.save(make(), folder / f"{make.__name__}.onnx")
        np.save(folder / f"{make.__name__}.npy", random.standard_normal((ROWS, *shape), np.float32))


def list_cases(language_model: Path | None) -> dict[str, Case]:
    def step(report: Report) -> float:
        seconds = statistics.median(epoch["seconds"] for epoch in report["epochs"][1:])
        return float(1000 * seconds * BATCH / ROWS)

    def median(report: Report) -> float:
        return float(report["p50_ms"])

    cases, every = {}, ["data", "pipeline", "tensor"]
    for name in "convnet", "perceptron":
        lesson = f"--data {name}.npy --labels labels.npy --epochs {EPOCHS} --batch-size {BATCH}"
        lesson += " --learning-rate 0.0001 --output out.onnx"
        cases[f"train-{name}"] = Case(f"train {name}.onnx {lesson}", every, step)
        cases[f"run-{name}"] = Case(f"bench {name}.onnx --dim N=256 --runs 10", every, median)
    cases["cholesky"] = Case("bench --workload cholesky --size 6144 --runs 2", ["data"], median)
    if language_model:
        cases["generate"] = Case(
            f"generate {language_model.resolve()} --prompt Once --max-tokens 64 --ignore-end",
            ["pipeline", "tensor"],
            lambda report: float(1000 / report["tokens_per_second"]),
        )
    return cases


def measure(case: Case, options: argparse.Namespace, folder: Path) -> dict[str, float]:
    """The sides take turns, and each figure is the median of its turns."""
    plain = [options.motley, *case.arguments.split(), "--threads=1", "--json"]
    cores = sorted(os.sched_getaffinity(0))[: options.ranks]
    launch = ["mpiexec.mpich", "-n", str(options.ranks), "-bind-to"]
    launch.append("user:" + ",".join(map(str, cores)))
    sides = {"alone": ["taskset", "-c", str(cores[0]), *plain]}
    sides |= {mesh: [*launch, *plain, f"--mesh={mesh}"] for mesh in case.meshes}
    times: dict[str, list[float]] = {side: [] for side in sides}
    losses = []
    for _ in range(options.turns):
        for side, command in sides.items():
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
            if done.returncode:
                sys.exit(done.stderr)
            report = json.loads(done.stdout)
            times[side].append(case.milliseconds(report))
            losses.append(report["epochs"][0]["loss"] if "epochs" in report else 0)
    if max(losses) > 1.001 * min(losses):
        sys.exit(f"the sides' first losses differ: {losses}")
    return {side: statistics.median(each) for side, each in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"by default {', '.join(list_cases(None))}")
    parser.add_argument("--motley", required=True)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--language-model", type=Path, help="a folder, for the case generate")
    options = parser.parse_args()
    cases = list_cases(options.language_model)
    if set(options.cases) - set(cases) or options.ranks > len(os.sched_getaffinity(0)):
        parser.error(f"the cases are {', '.join(cases)}, and each rank needs a core")
    print(f"{options.ranks} ranks of one core, all on one host")
    report: Report = {"ranks": options.ranks, "hosts": 1}
    with tempfile.TemporaryDirectory() as folder:
        write_files(Path(folder))
        for name in options.cases or cases:
            sides = report[name] = measure(cases[name], options, Path(folder))
            for side, taken in sides.items():
                print(
                    f"{name:17} {side:9} {taken:9.2f} ms  {sides['alone'] / taken:5.2f}", flush=True
                )
    options.output.parent.mkdir(parents=True, exist_ok=True)
    options.output.write_text(json.dumps(report, indent=1))


if __name__ == "__main__":
    main()
