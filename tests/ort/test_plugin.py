"""The ort plugin as a user meets it. providers.py takes other providers through these too."""

import os
import resource
import time
from pathlib import Path

import harness as h
import numpy as np
import onnx
from onnx import helper

FOLDER = os.environ.get("MOTLEY_PLUGIN_DIR")
FOUND = ["--plugin-dir", FOLDER] if FOLDER else []


def settings(**values):
    return FOUND + [f"--set=plugins.ort.{key}={value}" for key, value in values.items()]


def run(model, *options, **inputs):
    given = [f"--input={name}={h.npy(f'{name}.npy', array)}" for name, array in inputs.items()]
    printed = h.motley("run", model, *given, "--output-dir=out", "--json", *options).stdout
    result = h.parse_strictly(printed[printed.index("{") :])  # QNN's emulator prints a banner
    return np.load(result["outputs"][0]["file"]), h.placed(result)


def is_alone(placed):
    return len(placed) == 1 and next(iter(placed)).startswith("ort-")


def is_unavailable(parts, **values):
    """The cause is a line among the devices, and the error of a user who asks for the device."""
    listed = h.motley("devices", *settings(**values))
    h.assert_has(listed.stdout, *parts)
    assert not listed.stderr
    h.fails(2, parts, "bench", h.negation(), "--devices=ort", *settings(**values))


def test_it_loads_nothing_and_gets_no_work_unless_asked():
    def loads_library(*options):
        environment = os.environ | {"LD_DEBUG": "files"}
        done = h.motley("bench", h.convolution(), "--runs=1", *FOUND, *options, env=environment)
        return "libonnxruntime" in done.stderr

    assert not loads_library() and loads_library("--devices=ort")
    x = np.ones([1, 32, 24, 24], np.float32)
    assert "ort-cpu" not in run(h.convolution(), *settings(shapes="free"), x=x)[1]
    assert run(h.convolution(), *FOUND, "--prefer=ort", x=x)[1] == {"ort-cpu": 3}


def test_a_missing_library_or_provider_is_named():
    Path("empty.so").touch()
    Path("text.so").write_text("no library\n" * 20)
    is_unavailable(["absent.so", "No such file", "plugins.ort.library"], library="absent.so")
    is_unavailable(["empty.so"], library="empty.so")
    is_unavailable(["text.so", "ELF"], library="text.so")
    is_unavailable(["not ONNX Runtime"], library=h.BUILD / "core/.libs/motley/steal.so")
    is_unavailable(["no provider QNN, only", "CPU"], provider="qnnExecutionProvider")
    is_unavailable(["absent.so", "No such file"], provider="QNN", provider_library="absent.so")
    is_unavailable(["provider_library", "text.so"], provider="QNN", provider_library="text.so")


def test_a_library_that_sends_telemetry_is_not_loaded():
    Path("chatty.so").write_text("reads ORT_DISABLE_TELEMETRY\n" * 20)
    for switch, cause in [("0", "ORT_DISABLE_TELEMETRY=1"), ("1", "ELF")]:
        environment = os.environ | {"ORT_DISABLE_TELEMETRY": switch}
        for values in [
            {"library": "chatty.so"},
            {"provider": "X", "provider_library": "chatty.so"},
        ]:
            h.assert_has(h.motley("devices", *settings(**values), env=environment).stdout, cause)


def test_wrong_settings_are_refused():
    for values, cause in [
        ({"provider": "a b"}, "takes a name"),
        ({"provider": "QNN", "options": "backend_type"}, "not KEY=VALUE"),
        ({"provider": "QNN", "options": "a=1,a=2"}, "a twice"),
        ({"provider": "QNN", "options": ",".join(f"k{n}=1" for n in range(65))}, "at most 64"),
        ({"options": "a=1"}, "does not go with the CPU provider"),
        ({"session_options": "session.disable_cpu_ep_fallback=0"}, "may not have"),
    ]:
        h.fails(2, [cause], "devices", *settings(**values))


def test_a_declined_node_goes_to_another_device_or_is_an_error():
    """No release of ONNX Runtime has Erf on bfloat16."""
    nodes = [
        h.node("Cast", ["x"], "narrow", to=onnx.TensorProto.BFLOAT16),
        h.node("Erf", ["narrow"], "erf"),
        h.node("Cast", ["erf"], "wide", to=onnx.TensorProto.FLOAT),
        h.node("Neg", ["wide"], "y"),
    ]
    model = h.save_model("erf.onnx", nodes, [h.value("x", ["N"])], [h.value("y", ["N"])])
    y, placed = run(model, *FOUND, "--prefer=ort", x=h.floats([0, 9, -9] * 50000))
    assert placed == {"ort-cpu": 3, "cpu": 1} and y.tolist() == [0, -1, 1] * 50000
    h.fails(4, ["Erf", "the CPU provider refuses it"], "bench", model, *FOUND, "--devices=ort")


def test_integer_division_cannot_crash(chosen=FOUND):
    ports = [h.value(name, [2], np.int32) for name in "aby"]
    divide = [h.node("Div", ["a", "b"], "y")]
    model = h.save_model("div.onnx", divide, ports[:2], ports[2:])
    h.fails(4, ["divisor of 0"], "bench", model, *chosen, "--devices=ort")
    for divisor in [0, -1]:
        h.save_model(model, divide, ports[:1], ports[2:], {"b": np.int32([2, divisor])})
        h.fails(4, ["divisor of 0"], "bench", model, *chosen, "--devices=ort")
    h.save_model(model, divide, ports[:1], ports[2:], {"b": np.int32([2, 3])})
    assert run(model, *chosen, "--devices=ort", a=np.int32([8, 9]))[0].tolist() == [4, 3]


def test_a_computed_index_out_of_range_is_an_error(chosen=FOUND):
    nodes = [h.node("Add", ["i", "i"], "twice"), h.node("Gather", ["table", "twice"], "y")]
    ports = [h.value("i", [2], np.int64)], [h.value("y", [2])]
    model = h.save_model("gather.onnx", nodes, *ports, {"table": h.floats([5, 6, 7])})
    assert run(model, *chosen, "--devices=ort", i=np.int64([1, -1]))[0].tolist() == [7, 6]
    h.npy("i.npy", np.int64([1, 2]))
    h.fails(3, ["Gather", "4"], "run", model, "--input=i=i.npy", *chosen, "--devices=ort")


def test_the_plugin_checks_the_indices_of_a_scatter():
    nodes = [h.node("ScatterElements", ["table", "i", "new"], "y")]
    ports = [h.value("i", [2], np.int64)], [h.value("y", [3])]
    constants = {"table": h.floats([5, 6, 7]), "new": h.floats([1, 2])}
    model = h.save_model("scatter.onnx", nodes, *ports, constants)
    assert run(model, *FOUND, "--devices=ort", i=np.int64([0, -1]))[0].tolist() == [1, 6, 2]
    h.npy("i.npy", np.int64([1, 4]))
    cause = ["ScatterElements", "the index 4 is out of range"]
    h.fails(3, cause, "run", model, "--input=i=i.npy", *FOUND, "--devices=ort")


def test_shape_arithmetic_follows_the_sizes(chosen=FOUND):
    nodes = [
        h.node("Shape", ["x"], "shape"),
        h.node("Gather", ["shape", "swap"], "swapped"),
        h.node("Neg", ["x"], "negated"),
        h.node("Reshape", ["negated", "swapped"], "y", allowzero=1),
    ]
    ports = [h.value("x", ["N", 3])], [h.value("y", [3, "N"])]
    h.save_model("case/model.onnx", nodes, *ports, {"swap": np.int64([1, 0])})
    for number, rows in enumerate([2, 5, 1, 4, 0, 2]):
        folder = Path(f"case/test_data_set_{number}")
        folder.mkdir()
        x = np.arange(rows * 3, dtype=np.float32).reshape(rows, 3)
        h.npy(folder / "input_0.npy", x)
        h.npy(folder / "output_0.npy", -x.reshape(3, rows))
    for shapes in ["free", "fixed"]:
        options = [*chosen, "--devices=ort", f"--set=plugins.ort.shapes={shapes}"]
        assert h.report("check", "case", *options)["passed"] == 1


def test_lower_precision_must_be_allowed():
    options = [*settings(precision="lower"), "--devices=ort"]
    h.fails(4, ["allow_lower_precision"], "bench", h.negation(), *options)
    allowed = "--set=allow_lower_precision=true"
    assert is_alone(run(h.negation(), *options, allowed, x=h.floats([[1, 2, 3]]))[1])


def test_weights_past_2_gib_are_used_in_place():
    rows, width = 600_000, 1024
    last = np.arange(width, dtype=np.float32)
    with open("table.bin", "wb") as file:  # sparse but for its last row
        file.seek((rows - 1) * last.nbytes)
        file.write(last.tobytes())
    table = onnx.TensorProto(name="table", data_type=onnx.TensorProto.FLOAT, dims=[rows, width])
    table.data_location = onnx.TensorProto.EXTERNAL
    table.external_data.add(key="location", value="table.bin")
    ports = [h.value("i", [1], np.int64)], [h.value("y", [1, width])]
    graph = helper.make_graph([h.node("Gather", ["table", "i"], "y")], "big", *ports, [table])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    Path("big.onnx").write_bytes(model.SerializeToString())
    y, placed = run("big.onnx", *FOUND, "--devices=ort", i=np.int64([rows - 1]))
    assert is_alone(placed) and np.array_equal(y[0], last)
    peak_bytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024
    assert peak_bytes < rows * last.nbytes / 2, peak_bytes


def test_one_thread_uses_one_core(chosen=FOUND):
    """Other work on the machine only lowers the ratio, so it cannot fail this."""
    ports = [h.value("x", [512, 512])], [h.value("y", [512, 512])]
    model = h.save_model("square.onnx", [h.node("MatMul", ["x", "x"], "y")], *ports)
    before, start = os.times(), time.monotonic()
    h.motley("bench", model, *chosen, "--devices=ort", "--threads=1", "--runs=200")
    seconds, after = time.monotonic() - start, os.times()
    assert after.children_user - before.children_user < 1.3 * seconds


if __name__ == "__main__":
    h.run_tests(globals())
