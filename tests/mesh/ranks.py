"""Runs a command on a mesh, as processes under MPICH or as threads on simulated devices."""

import shutil
from pathlib import Path

import harness as h
import numpy as np
import onnx
import tap
from onnx import numpy_helper

MPIEXEC = shutil.which("mpiexec.mpich")
CARDS = ["a", "b", "c", "d"]


def needs_mpi():
    if not MPIEXEC or not (h.BUILD / "core/.libs/motley/mpi.so").exists():
        raise tap.Skip("no MPICH; scripts/setup --all installs it")


def on_processes(count, *arguments, before=(), **options):
    needs_mpi()
    return h.call(MPIEXEC, "-n", count, *before, h.MOTLEY, *arguments, **options)


def on_devices(count, *arguments, **options):
    for name in CARDS[:count]:
        profile = (h.SOURCE / "profiles/h100.conf").read_text().splitlines()
        Path(f"{name}.conf").write_text("\n".join(x for x in profile if not x.startswith("name")))
    cards = ",".join(f"./{name}.conf" for name in CARDS[:count])
    flags = ["--set", f"plugins.sim.devices={cards}", "--devices", "sim"]
    return h.motley(*arguments, *flags, **options)


def report(way, count, mesh, *arguments, **options):
    """Standard output must be one JSON value, whatever the number of ranks."""
    return h.parse_strictly(way(count, *arguments, "--mesh", mesh, "--json", **options).stdout)


def fails(way, count, mesh, status, parts, *arguments, **options):
    done = way(count, *arguments, "--mesh", mesh, "--json", status=status, **options)
    h.assert_has(h.parse_strictly(done.stdout)["error"], *parts)
    assert done.stderr.count(parts[0]) == 1, done.stderr


def shares(result, key):
    return [rank[key] for rank in result["ranks"]]


def normal(*shape, seed=0, scale=1.0):
    return np.random.default_rng(seed).normal(0, scale, shape).astype(np.float32)


def blocks(path="model.onnx", width=32, hidden=70, count=4, classes=None, batch="N", tied=False):
    """Residual pairs of products, by Gemm and MatMul in turn, and perhaps a classifier."""
    nodes, weights, x = [], {"one": np.ones(width, np.float32)}, "x"
    for i in range(count):
        up = "up0" if tied and i == count - 1 else f"up{i}"
        weights[up] = normal(width, hidden, seed=i, scale=width**-0.5)
        weights[f"bias{i}"] = normal(width, seed=i, scale=0.1)
        down = normal(hidden, width, seed=10 + i, scale=hidden**-0.5)
        weights[f"down{i}"] = down if i % 2 else down.T.copy()
        nodes += [
            h.node("LayerNormalization", [x, "one"], f"n{i}"),
            h.node("MatMul", [f"n{i}", up], f"u{i}"),
            h.node("Tanh", [f"u{i}"], f"t{i}"),
            h.node("MatMul", [f"t{i}", f"down{i}"], f"d{i}")
            if i % 2
            else h.node("Gemm", [f"t{i}", f"down{i}", f"bias{i}"], f"d{i}", transB=1),
            h.node("Add", [x, f"d{i}"], f"x{i}"),
        ]
        x = f"x{i}"
    if classes:
        weights["head"] = normal(width, classes, seed=99, scale=0.1)
    nodes.append(h.node("MatMul", [x, "head"], "y") if classes else h.node("Neg", [x], "y"))
    used = {name for node in nodes for name in node.input}
    weights = {name: array for name, array in weights.items() if name in used}
    ends = [h.value("x", [batch, width])], [h.value("y", [batch, classes or width])]
    return h.save_model(path, nodes, *ends, weights)


def weights_of(path):
    return {each.name: numpy_helper.to_array(each) for each in onnx.load(path).graph.initializer}


def weight_bytes(path):
    return sum(array.nbytes for array in weights_of(path).values())


def in_folders(folders, *arguments, **options):
    """A rank in each folder, with no file of another's in sight."""
    needs_mpi()
    words = [MPIEXEC]
    for folder in folders:
        words += ["-n", 1, "-wdir", Path(folder).resolve(), h.MOTLEY, *arguments, ":"]
    return h.call(*words[:-1], **options)
