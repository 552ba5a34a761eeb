"""The opencl plugin on a device: on_device.py [PART_OF_A_NAME...]"""

import json
import os
import subprocess
import sys
import tempfile
from functools import cache, partial
from pathlib import Path

import networks
import numpy as np
import onnx
import sides
import tap
from onnx import helper, numpy_helper

PLUGINS = Path(os.environ["MOTLEY_PLUGIN_DIR"])
SHARED = Path(os.environ.get("MOTLEY_SHARED", Path(os.environ["MOTLEY_SOURCE"]).parent / "shared"))
NODE_CASES = Path("/usr/share/libonnx-testdata/data/node")
SOFTWARE = "--set=plugins.opencl.software=true"
OPTIONS = [f"--plugin-dir={PLUGINS}", SOFTWARE, "--set=costs_file="]
CORES = sorted(os.sched_getaffinity(0))[:2]


def report_of(*arguments):
    command = [os.environ["MOTLEY"], *arguments, "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.stdout, (done.returncode, done.stderr)
    return json.loads(done.stdout)


def passes_the_kit():
    report = report_of("plugin", "check", PLUGINS / "opencl.so", SOFTWARE, "--timeout=10min")
    assert report["passed"] and not report["failed"] and not report["skipped"], report["rules"]


def cases_that(status, folder, option):
    if not folder.exists():
        raise tap.Skip(f"no {folder}")
    cases = report_of("check", folder, *OPTIONS, option)["cases"]
    return {case["name"]: case.get("reason") for case in cases if case["status"] == status}


def runs_what_cpu_runs(folder):
    wanted = cases_that("passed", folder, "--devices=cpu")
    assert wanted
    missing = wanted.keys() - cases_that("passed", folder, "--prefer=opencl").keys()
    assert not missing, missing


@cache
def case_for(name):
    return sides.make_case(networks.write(name, SCRATCH), SCRATCH / name, {})


def run_and_check(name, *options):
    """Returns the devices that had nodes."""
    case = case_for(name)
    side = sides.Side("motley", [os.environ["MOTLEY"]], [*OPTIONS, *options])
    reply = side.ask("run", case, CORES, *case.input_options(), f"--output-dir={case.folder}/out")
    error = case.check("motley", [output["file"] for output in reply["outputs"]])
    print(f"# {name} is off by {error:.2g} of the largest value")
    return {share["device"] for share in reply["placement"] if share["nodes"]}


def runs_alone(name):
    assert run_and_check(name, "--devices=opencl") == {"opencl"}


def runs_in_little_memory():
    limit = 12 << 20
    assert case_for("mobilenet_v2").model.stat().st_size > limit
    option = f"--set=plugins.opencl.memory_limit={limit}"
    assert run_and_check("mobilenet_v2", "--devices=opencl", option) == {"opencl"}


def overlap(some, others):
    return any(max(a[0], b[0]) < min(a[1], b[1]) for a in some for b in others)


def overlaps_with_cpu_and_copies():
    trace = SCRATCH / "trace.json"
    options = ["--devices=cpu,opencl", "--policy=round-robin", f"--trace={trace}"]
    assert run_and_check("minilm_l6", *options) == {"cpu", "opencl"}
    events = [event for event in json.loads(trace.read_text())["traceEvents"] if "dur" in event]

    def spans(kind, device):
        chosen = (e for e in events if (e["cat"], e["args"].get("device")) == (kind, device))
        return [(event["ts"], event["ts"] + event["dur"]) for event in chosen]

    on_host, on_device = spans("region", "cpu"), spans("region", "opencl")
    assert overlap(on_host, on_device)
    assert overlap(spans("copy", "opencl"), on_host + on_device)


def column_model(x):
    """Folds `x` along axis 1, forwards and through a view that goes backwards."""
    numbers = {"axes": [1], "start": [-1], "end": [-(1 << 40)], "step": [-1]}
    folds = ["Sum", "Mean", "L1", "Max", "Min", "Prod"]
    nodes = [
        helper.make_node("Slice", ["x", "start", "end", "axes", "step"], ["backwards"]),
        helper.make_node("ReduceSum", ["backwards", "axes"], ["sum_backwards"]),
        *(helper.make_node(f"Reduce{fold}", ["x", "axes"], [fold]) for fold in folds),
    ]
    kind = helper.np_dtype_to_tensor_dtype(x.dtype)
    graph = helper.make_graph(
        nodes,
        "columns",
        [helper.make_tensor_value_info("x", kind, x.shape)],
        [helper.make_tensor_value_info(node.output[0], kind, None) for node in nodes[1:]],
        [numpy_helper.from_array(np.array(value), name) for name, value in numbers.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)])


def folds_columns_as_cpu_does():
    random = np.random.default_rng(1)
    lengths = [2, 17, 128, 129, 257, 513, 1000, 4097, 70001]
    shapes = [*((2, length, 9) for length in lengths), (1, 600, 16400), (3, 512, 256)]
    model, data = SCRATCH / "columns.onnx", SCRATCH / "columns.npy"

    def outputs_on(device):
        options = [f"--devices={device}", f"--output-dir={SCRATCH / device}", *OPTIONS]
        reply = report_of("run", model, f"--input={data}", *options)
        return {output["name"]: np.load(output["file"]) for output in reply["outputs"]}

    for shape, dtype in [*((shape, np.float32) for shape in shapes), ((2, 515, 9), np.float16)]:
        x = (random.choice([-1, 1], shape) * np.exp(random.normal(0, 0.01, shape))).astype(dtype)
        np.save(data, x)
        onnx.save(column_model(x), model)
        wanted, got = outputs_on("cpu"), outputs_on("opencl")
        assert wanted
        for name in wanted:
            # OpenCL lets a division be a few bits off.
            slack = 3 * np.finfo(dtype).eps if name == "Mean" else 0
            np.testing.assert_allclose(got[name], wanted[name], slack, err_msg=f"{name} {shape}")


def names_the_limit_on_a_buffer():
    """PoCL takes its memory from the variable, in GiB, and allows a buffer a quarter of that."""
    ports = [[helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None)] for name in "xy"]
    shape = numpy_helper.from_array(np.array([300 << 18]), "shape")
    nodes = [helper.make_node("Expand", ["x", "shape"], ["y"])]
    model, data = SCRATCH / "large.onnx", SCRATCH / "one.npy"
    graph = helper.make_graph(nodes, "large", *ports, [shape])
    graph.input[0].type.tensor_type.shape.dim.add().dim_value = 1
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)]), model)
    np.save(data, np.ones(1, np.float32))
    devices = report_of("devices", *OPTIONS)["devices"]
    (pocl,) = (each["name"] for each in devices if "a software device" in each["description"])
    done = subprocess.run(
        [os.environ["MOTLEY"], "run", model, f"--input={data}", f"--devices={pocl}", *OPTIONS],
        env=os.environ | {"POCL_MEMORY_LIMIT": "1"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 5 and f"the limit is {256 << 20}" in done.stderr, done


TESTS = [
    ("passes the kit", passes_the_kit),
    ("columns are folded as on cpu, to the last bit", folds_columns_as_cpu_does),
    *((f"{name} runs alone", partial(runs_alone, name)) for name in networks.NETWORKS),
    ("a model runs in less memory than its size", runs_in_little_memory),
    ("a value that no buffer can hold is refused by name", names_the_limit_on_a_buffer),
    ("a model overlaps on cpu and opencl", overlaps_with_cpu_and_copies),
    *(
        (f"runs what cpu runs of {folder.name}", partial(runs_what_cpu_runs, folder))
        for folder in (SHARED / "cases", SHARED / "models", NODE_CASES)
    ),
]

with tempfile.TemporaryDirectory() as scratch:
    SCRATCH = Path(scratch)
    tap.run(test for test in TESTS if any(part in test[0] for part in sys.argv[1:] or [""]))
