"""The examples, built out of tree against an installed copy, do what they say."""

import contextlib
import functools
import http.client
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import harness as h
import installation
import numpy as np
import onnx
import tap
from motleyd import Daemon

MODELS = h.SOURCE.resolve().parent / "shared/models"
WEIGHTS = np.random.default_rng(0).normal(size=(16, 8)).astype(np.float32)


@functools.cache
def built(name, output, *more):
    folder = Path(COPY.root, "examples", Path(name).stem)
    folder.mkdir(parents=True)
    return COPY.build_example(name, folder / output, *more)


def layer():
    """y = Relu(x w)"""
    nodes = [h.node("MatMul", ["x", "w"], "p"), h.node("Relu", ["p"], "y")]
    ports = [h.value("x", ["N", 16])], [h.value("y", ["N", 8])]
    return h.save_model("layer.onnx", nodes, *ports, {"w": WEIGHTS})


def rows(seed, count):
    return np.random.default_rng(seed).normal(size=(count, 16)).astype(np.float32)


def assert_is_layer_of(x, y):
    np.testing.assert_allclose(y, np.maximum(x @ WEIGHTS, 0), rtol=1e-4, atol=1e-5)


def run_layer(*flags):
    x = rows(1, 5)
    result = COPY.report("run", layer(), "--input", h.npy("x", x), "--output-dir", ".", *flags)
    assert_is_layer_of(x, np.load("y.npy"))
    return h.placed(result)


def rules_passed(verdict):
    return {rule["name"] for rule in verdict["rules"] if rule["status"] == "passed"}


def test_they_are_short():
    for name, limit in {"matmul.c": 150, "fifo.c": 80, "daemon.c": 150, "flat.c": 230}.items():
        assert len((h.SOURCE / "examples" / name).read_text().splitlines()) < limit, name


def test_the_processor_passes_the_kit():
    verdict = COPY.report("plugin", "check", built("matmul.c", "matmul.so"))
    assert {"matches-cpu", "rebinds", "empty-tensors"} <= rules_passed(verdict)
    assert {t["name"] for t in verdict["operators"] if t["agreed"]} == {"MatMul", "chains"}


def test_the_processor_is_found_in_the_installed_folder():
    dropped = Path(shutil.copy(built("matmul.c", "matmul.so"), COPY.find("cpu.so").parent))
    try:
        assert run_layer("--devices", "matmul,cpu", "--prefer", "matmul") == {"matmul": 1, "cpu": 1}
    finally:
        dropped.unlink()


def test_the_processor_runs_every_matmul_of_real_models():
    if not MODELS.is_dir():
        raise tap.Skip(f"no {MODELS}")
    flags = ["--plugin-dir", built("matmul.c", "matmul.so").parent, "--prefer", "matmul"]
    for case in (MODELS / "mnist", MODELS / "bert_toy"):
        assert COPY.report("check", case, *flags)["passed"] == 1
        files = sorted(case.glob("test_data_set_0/input_*.pb"))
        inputs = [f"--input={onnx.load_tensor(file).name}={file}" for file in files]
        count = sum(node.op_type == "MatMul" for node in onnx.load(case / "model.onnx").graph.node)
        result = COPY.report("run", case / "model.onnx", *inputs, *flags)
        assert h.placed(result)["matmul"] == count


def test_the_new_operator_runs_in_a_model_and_is_checked():
    def model(**attributes):
        nodes = [h.node("Power", ["x"], "y", domain="com.example", **attributes)]
        return h.save_model("m.onnx", nodes, [h.value("x", ["N"])], [h.value("y", ["N"])])

    flags = ["--input", h.npy("x", h.floats([3, -2])), "--output-dir", "."]
    flags += ["--plugin-dir", built("power.c", "power.so").parent]
    assert h.placed(COPY.report("run", model(exponent=2), *flags)) == {"power": 1}
    assert np.load("y.npy").tolist() == [9, 4]
    h.assert_has(COPY.report("run", model(), *flags, status=3)["error"], "exponent")


def test_the_policy_passes_the_kit_and_places_a_model():
    module = built("fifo.c", "fifo.so")
    assert {"places", "serial-result"} <= rules_passed(COPY.report("plugin", "check", module))
    assert sum(run_layer("--plugin-dir", module.parent, "--policy", "fifo").values()) == 2


def test_the_market_passes_the_kit():
    verdict = COPY.report("plugin", "check", built("flat.c", "flat.so"))
    assert {"posts-all", "keeps-budgets", "replays"} <= rules_passed(verdict)
    assert COPY.find("cloud-prices.json").parent == COPY.find("fixed.so").parent


def test_the_runner_passes_the_kit_and_does_a_job():
    module = built("lines.c", "lines.so")
    assert {"judges-requests", "stops"} <= rules_passed(COPY.report("plugin", "check", module))
    Path("book.txt").write_text("one\ntwo\n" * 500_000)
    with Daemon("--plugin-dir", module.parent) as server:
        flags = ["--server", server.url, "--token-file", server.token_file, "--output-dir", "."]
        h.motley("job", "submit", "--kind", "lines", "--input", "count=book.txt", *flags)
    assert Path("count").read_text() == "1000000\n"


def test_the_task_graph_gives_the_serial_result():
    printed = h.call(built("heat.c", "heat"), env=COPY.environment).stdout
    rod = np.array([100.0] + [20.0] * 128 + [0.0])
    for _ in range(500):
        rod[1:-1] = (rod[:-2] + rod[1:-1] + rod[2:]) / 3
    got = np.array(printed.splitlines()[1:], float)
    np.testing.assert_allclose(got, rod[1:-1][8::16], atol=1e-6)


def daemon_program():
    libevent = h.call("pkg-config", "--cflags", "--libs", "libevent").stdout.split()
    return built("daemon.c", "daemon", *libevent)


@contextlib.contextmanager
def daemon(model):
    """Gives its port. It must then end cleanly when asked to."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([daemon_program(), model], env=COPY.environment, **pipes) as process:
        try:
            address, port = process.stdout.readline().strip("/\n").rsplit(":", 1)
            assert address == "http://127.0.0.1"
            yield int(port)
            process.terminate()
            complaints = process.communicate(timeout=600)[1]
            assert (process.returncode, complaints) == (0, ""), complaints
        finally:
            process.kill()


def post(port, body):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=600)) as client:
        client.request("POST", "/", body)
        reply = client.getresponse()
        return reply.status, reply.read()


def test_the_daemon_gives_each_client_its_own_answer():
    def ask(port, seed):
        x = rows(seed, 1)
        status, body = post(port, x.tobytes())
        assert status == 200, body
        assert_is_layer_of(x, np.frombuffer(body, np.float32).reshape(1, 8))

    with daemon(layer()) as port, ThreadPoolExecutor(8) as clients:
        list(clients.map(functools.partial(ask, port), range(64)))


def test_the_daemon_outlives_bad_requests_and_clients_that_leave():
    nodes = [h.node("Gather", ["w", "i"], "y")]
    ports = [h.value("i", [1], np.int64)], [h.value("y", [1, 8])]
    with daemon(h.save_model("table.onnx", nodes, *ports, {"w": WEIGHTS})) as port:
        assert post(port, b"short")[0] == 400
        status, reason = post(port, np.int64(99).tobytes())
        assert status == 500 and b"99" in reason, reason
        for _ in range(8):
            with socket.create_connection(("127.0.0.1", port)) as leaver:
                leaver.sendall(b"POST / HTTP/1.1\r\nContent-Length: 8\r\n\r\n" + bytes(8))
        assert post(port, np.int64(3).tobytes()) == (200, WEIGHTS[3].tobytes())


def test_the_daemon_says_why_it_cannot_start():
    for model, cause in [("absent.onnx", "absent.onnx"), (h.difference(), "one input")]:
        h.assert_has(h.call(daemon_program(), model, env=COPY.environment, status=1).stderr, cause)


with installation.scratch_copy() as COPY:
    h.run_tests(globals())
