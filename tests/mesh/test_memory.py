"""A model on two ranks, neither of which has the memory for it. `--all` adds the slower cases."""

import functools
import os
import sys
from pathlib import Path

import harness as h
import numpy as np
import onnx
import ranks as r
import tap
from onnx import TensorProto

SIDE, LAYERS = 2048, 24
LAYER_BYTES = SIDE * SIDE * 4
WEIGHTS = LAYERS * LAYER_BYTES
# The system refuses a process more private memory than this: heap, stacks, libraries and all.
LIMITED = ["prlimit", f"--data={WEIGHTS * 15 // 16}"]
RUN = ["run", "model.onnx", "--input=x.npy", "--output-dir=out", "--threads=1", "--devices=cpu"]


def chain(is_embedded):
    """Writes a chain of products, and gives its result. The weights are windows on one array."""
    numbers, x = r.normal(SIDE * SIDE + LAYERS, scale=SIDE**-0.5), r.normal(2, SIDE)
    numbers.tofile("weights")
    h.npy("x.npy", x)
    nodes = [h.node("MatMul", [f"x{i}", f"w{i}"], f"x{i + 1}") for i in range(LAYERS)]
    ends = [h.value("x0", ["N", SIDE])], [h.value(f"x{LAYERS}", ["N", SIDE])]
    model = onnx.load(h.save_model("model.onnx", nodes, *ends))
    for i in range(LAYERS):
        layer = numbers[i : i + SIDE * SIDE]
        x = x @ layer.reshape(SIDE, SIDE)
        tensor = model.graph.initializer.add(name=f"w{i}", dims=[SIDE] * 2)
        tensor.data_type = TensorProto.FLOAT
        if is_embedded:
            tensor.raw_data = layer.tobytes()
            continue
        tensor.data_location = TensorProto.EXTERNAL
        for key, value in ("location", "weights"), ("offset", 4 * i), ("length", LAYER_BYTES):
            tensor.external_data.add(key=key, value=str(value))
    Path("model.onnx").write_bytes(model.SerializeToString())
    return x


def needs_two_ranks(is_embedded, *meshes):
    wanted = chain(is_embedded)
    # OpenBLAS reserves 128 MiB for each thread that it might have.
    options = {"env": os.environ | {"TMPDIR": os.getcwd(), "OPENBLAS_NUM_THREADS": "1"}}
    assert "out of memory" in h.call(*LIMITED, h.MOTLEY, *RUN, status=5, **options).stderr
    for mesh in meshes:
        result = r.report(r.on_processes, 2, mesh, *RUN, before=LIMITED, **options)
        assert r.shares(result, "weight_bytes") == [WEIGHTS // 2] * 2
        np.testing.assert_allclose(np.load(result["outputs"][0]["file"]), wanted, atol=1e-4)
        Path(result["outputs"][0]["file"]).unlink()


if os.environ.get("MOTLEY_SANITIZER"):
    tap.skip_all("a sanitizer cannot start under a limit of memory")
CASES = {"external": (False, "tensor")}
if "--all" in sys.argv:
    CASES = {
        "external": (False, "tensor", "pipeline", "auto"),
        "embedded": (True, "tensor", "pipeline"),
    }
h.run_tests(
    {
        f"test_two_ranks_run_{name}_weights": functools.partial(needs_two_ranks, *case)
        for name, case in CASES.items()
    }
)
