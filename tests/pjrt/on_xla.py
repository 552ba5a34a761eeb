"""The pjrt plugin on XLA's library for the CPU. tests/pjrt/check runs this."""

import json
import math
import os
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import networks
import node_cases
import numpy as np
import onnx
import onnx.parser
import sides
import tap

MOTLEY = os.environ["MOTLEY"]
OPTIONS = [f"--set=plugins.pjrt.library={os.environ['MOTLEY_PJRT_LIBRARY']}", "--set=costs_file="]
if folder := os.environ.get("MOTLEY_PLUGIN_DIR"):
    OPTIONS.append(f"--plugin-dir={folder}")
CORES = sorted(os.sched_getaffinity(0))[:2]
BUILD = Path(__file__).resolve().parents[2] / "build"
temporary = tempfile.TemporaryDirectory()
SCRATCH = Path(temporary.name)


def motley(*arguments, status=0):
    command = [MOTLEY, *map(str, arguments), *OPTIONS, "--json"]
    ended = subprocess.run(command, capture_output=True, text=True, check=False)
    assert ended.returncode == status, (ended.returncode, ended.stderr, ended.stdout[:2000])
    return ended


def ask(*arguments):
    return json.loads(motley(*arguments).stdout)


def model(text):
    path = SCRATCH / "model.onnx"
    onnx.save(onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 20]> g {text}'), path)
    return path


def run(text, *options, device="pjrt", status=0, **inputs):
    """The outputs of a model in ONNX's own syntax or, if it is to fail, the message."""
    for name, array in inputs.items():
        np.save(SCRATCH / f"{name}.npy", array)
        options += (f"--input={name}={SCRATCH / name}.npy",)
    options += (f"--devices={device}", f"--output-dir={SCRATCH / 'out'}")
    ended = motley("run", model(text), *options, status=status)
    if status:
        return ended.stderr
    reply = json.loads(ended.stdout)
    assert [share["device"] for share in reply["placement"]] == [device]
    return [np.load(output["file"]) for output in reply["outputs"]]


def floats(*numbers):
    return np.array(numbers, np.float32)


def test_it_passes_the_conformance_kit():
    (module,) = [each["file"] for each in ask("plugins")["plugins"] if each["name"] == "pjrt"]
    report = ask("plugin", "check", module)
    passed = {rule["name"] for rule in report["rules"] if rule["status"] == "passed"}
    wanted = {"matches-cpu", "rebinds", "empty-tensors", "concurrent-sessions", "checks-indices"}
    assert report["failed"] == 0 and wanted <= passed, report["rules"]


def network_runs_alone(name):
    case = sides.make_case(networks.write(name, SCRATCH), SCRATCH / name, {})
    side = sides.Side("motley", [MOTLEY], [*OPTIONS, "--devices=pjrt"])
    reply = side.ask("run", case, CORES, *case.input_options(), f"--output-dir={case.folder}")
    error = case.check("pjrt", [output["file"] for output in reply["outputs"]])
    assert [share["device"] for share in reply["placement"]] == ["pjrt"], reply["placement"]
    print(f"# {name} is within {error:.1e} of ONNX Runtime's largest value")


def test_it_passes_the_onnx_cases_that_cpu_does_or_declines_them():
    cases = node_cases.folder_under(BUILD)
    ours, cpus = (
        json.loads(motley("check", cases, f"--devices={device}", status=1).stdout)
        for device in ("pjrt", "cpu")
    )
    print(f"# {ours['passed']} passed, {ours['failed']} failed, {ours['unsupported']} unsupported")
    # tests/onnx/conformance.py holds cpu's failures to those whose expected results are wrong.
    excused = {case["name"] for case in cpus["cases"] if case["status"] == "failed"}
    failed = [case for case in ours["cases"] if case["status"] == "failed"]
    assert not [case for case in failed if case["name"] not in excused], failed
    assert ours["passed"] >= 788


def test_it_gets_no_work_unless_named():
    path = model("(float[512,512] x) => (float[512,512] y) { y = MatMul(x, x) }")
    assert "pjrt" not in json.dumps(ask("explain", path)["regions"])


LOOKUP = """(int64[N] i, int32[M] j) => (float[N] y, float[M] z)
    <float[3] table = {10, 20, 30}, float[2] other = {1, 2}>
    { y = Gather(table, i)  z = Gather(other, j) }"""


def test_indices_reach_both_ends():
    y, z = run(LOOKUP, i=np.array([-3, 2, -1, 0]), j=np.array([1, -2], np.int32))
    assert y.tolist() == [10, 30, 30, 10] and z.tolist() == [2, 1]


def test_an_index_out_of_range_is_named():
    for i, j, words in [
        (3, 0, 'index 3 in "i" is out of range for axis 0, of size 3'),
        (-4, 0, 'index -4 in "i"'),
        (2**32, 0, 'index 4294967296 in "i"'),
        (0, 2, 'index 2 in "j" is out of range for axis 0, of size 2'),
    ]:
        message = run(LOOKUP, status=3, i=np.array([1, i, 1]), j=np.array([j], np.int32))
        assert words in message, message


def test_no_index_fits_an_empty_axis():
    text = "(float[N] x, int64[1] i) => (float[1] y) { y = Gather(x, i) }"
    assert "of size 0" in run(text, status=3, x=floats(), i=np.array([0]))


def log_of_sizes(*options):
    """More sizes than the 16 that a session keeps, each of them twice."""
    text = "(float[N,2] x) => (float[N,2] y) <float[2] w = {1, 2}> { t = Add(x, w) y = Mul(t, w) }"
    sizes = ",".join(map(str, range(1, 19)))
    options += (f"--dim=N={sizes}", "--runs=36", "--warmup=0", "--devices=pjrt", "--verbose")
    return motley("bench", model(text), *options).stderr


def test_weights_go_once_and_each_size_is_compiled_once():
    log = log_of_sizes()
    assert log.count("uploaded") == 1 and "uploaded 8 bytes" in log, log
    assert log.count("compiled") == 18, log


def test_the_number_of_idle_programs_is_bounded():
    assert log_of_sizes("--set=plugins.pjrt.max_programs=0").count("compiled") >= 36


PRODUCT = "(float[2,2] x) => (float[2,2] y) { y = MatMul(x, x) }"


def compiled_text(*options):
    """What XLA says that it was given. On a CPU, every precision has the same results."""
    with tempfile.TemporaryDirectory() as dump:
        os.environ["XLA_FLAGS"] = f"--xla_dump_to={dump}"
        try:
            run(PRODUCT, *options, x=np.eye(2, dtype=np.float32))
        finally:
            del os.environ["XLA_FLAGS"]
        (file,) = Path(dump).glob("*before_optimizations.txt")
        return file.read_text()


def test_less_than_full_precision_needs_consent():
    less = "--set=plugins.pjrt.precision=high"
    assert "operand_precision={highest,highest}" in compiled_text()
    assert "allow_lower_precision" in run(PRODUCT, less, status=4, x=np.eye(2, dtype=np.float32))
    allowed = compiled_text(less, "--set=allow_lower_precision=true")
    assert "operand_precision={high,high}" in allowed


def test_erf_has_the_precision_of_float32():
    x = np.concatenate([np.linspace(-6, 6, 20001), np.logspace(-30, 30, 601), [np.inf, -np.inf]])
    x = x.astype(np.float32)
    (y,) = run("(float[N] x) => (float[N] y) { y = Erf(x) }", x=x)
    np.testing.assert_allclose(y, [math.erf(each) for each in x], rtol=5e-7)


def test_nan_is_passed_on():
    text = """(float[1,1,4] x) => (float[1,1,4] a, float[1,1,4] b, float[1,1,2] c, float[1,1,1] d)
        <float low = {0}, float high = {6}> {
            a = Relu(x)  b = Clip(x, low, high)
            c = MaxPool<kernel_shape = [2], strides = [2]>(x)  d = ReduceMax(x)
        }"""
    nan = math.nan
    outputs = run(text, x=floats(nan, 1, -2, 7).reshape(1, 1, 4))
    for got, want in zip(outputs, [[nan, 1, 0, 7], [nan, 1, 0, 6], [nan, 7], [nan]], strict=True):
        np.testing.assert_array_equal(got.ravel(), want)


def test_a_cast_to_float16_rounds_though_it_is_undone():
    text = "(float[2] x) => (float[2] y) { h = Cast<to = 10>(x)  y = Cast<to = 1>(h) }"
    assert run(text, x=floats(2049, 1e6))[0].tolist() == [2048, math.inf]


def test_sums_of_nothing_are_zero():
    text = """(float[2,N] x, float[N,3] w) => (float[2,3] y, float[1,1] z)
        { y = MatMul(x, w)  z = ReduceSum(x) }"""
    y, z = run(text, x=floats().reshape(2, 0), w=floats().reshape(0, 3))
    assert y.tolist() == [[0] * 3] * 2 and z.tolist() == [[0]]


def test_a_crop_may_reach_into_the_padding():
    text = """(float[2] x) => (float[N] y) <int64[2] pads = {-3, 4}, float fill = {7}>
        { y = Pad(x, pads, fill) }"""
    assert run(text, x=floats(1, 2))[0].tolist() == [7, 7, 7]


def test_a_refusal_gives_its_reason():
    text = "(double[1] x) => (double[1] y) { y = Relu(x) }"
    assert "float64 is not supported" in run(text, status=4, x=np.ones(1))


def test_each_device_of_a_library_runs():
    two = "--set=plugins.pjrt.options=cpu_device_count=2"
    names = [each["name"] for each in ask("devices", two)["devices"] if each["plugin"] == "pjrt"]
    assert names == ["pjrt-0", "pjrt-1"]
    for name in names:
        (y,) = run(PRODUCT, two, device=name, x=floats([1, 2], [3, 4]))
        assert y.tolist() == [[7, 10], [15, 22]]


with temporary:
    tap.run(
        [(name, test) for name, test in list(globals().items()) if name.startswith("test_")]
        + [
            (f"{name} runs correctly and alone", partial(network_runs_alone, name))
            for name in networks.NETWORKS
        ]
    )
