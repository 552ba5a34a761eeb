"""A plugin of each kind and an embedder, built from the first release's headers, still work."""

import functools
import os
import tempfile
from pathlib import Path

import harness as h
import numpy as np
from motleyd import Daemon

FIRST = h.SOURCE / "tests/frozen/0.1"
LIBRARIES = [h.BUILD / "core/.libs", h.BUILD / "lib/kernels/.libs"]


def build(name, output, *flags):
    if os.environ["MOTLEY_SANITIZER"]:
        flags += (f"-fsanitize={os.environ['MOTLEY_SANITIZER']}",)
    h.call("cc", f"-I{FIRST}/include", FIRST / f"programs/{name}.c", *flags, "-o", output)
    return output


@functools.cache
def module(name):
    """Alone in its folder."""
    Path(BUILT, name).mkdir()
    return build(name, Path(BUILT, name, f"{name}.so"), "-shared", "-fPIC")


def passes_kit(name, *rules):
    verdict = h.report("plugin", "check", module(name))
    assert set(rules) <= {rule["name"] for rule in verdict["rules"] if rule["status"] == "passed"}


def run(model, inputs, plugin, *flags):
    files = [f"--input={name}={h.npy(name, h.floats(numbers))}" for name, numbers in inputs.items()]
    found = ["--plugin-dir", module(plugin).parent]
    result = h.report("run", model, *files, "--output-dir", ".", *found, *flags)
    return np.load("y.npy").tolist(), h.placed(result)


def test_a_front_end_and_a_processor():
    passes_kit("power", "own-domains", "unknown-operators", "decline-reasons")
    nodes = [
        h.node("Power", ["x"], "p", domain="com.example", exponent=3),
        h.node("Neg", ["p"], "y"),
    ]
    model = h.save_model("m.onnx", nodes, [h.value("x", ["N"])], [h.value("y", ["N"])])
    assert run(model, {"x": [2, -3]}, "power", "--devices", "power,cpu") == (
        [-8, 27],
        {"power": 1, "cpu": 1},
    )


def test_a_policy():
    passes_kit("fifo", "places", "serial-result")
    assert run(h.negation(shape=[1]), {"x": [4]}, "fifo", "--policy", "fifo")[0] == [-4]


def test_a_transform():
    inputs = {"a": [5, 7], "b": [1, 9]}
    assert run(h.difference(), inputs, "negate", "--devices", "cpu") == ([4, -2], {"cpu": 2})


def test_a_market():
    passes_kit("flat", "posts-all", "keeps-budgets", "replays")


def test_a_runner():
    Path("book.txt").write_text("one\ntwo\nthree\n")
    with Daemon("--plugin-dir", module("lines").parent) as server:
        flags = ["--server", server.url, "--token-file", server.token_file, "--output-dir", "."]
        h.motley("job", "submit", "--kind", "lines", "--input", "count=book.txt", *flags)
    assert Path("count").read_text() == "3\n"


def test_a_router():
    passes_kit("alphabet", "routes", "keeps-sessions", "settings")


def test_a_transport():
    passes_kit("alone", "waits-for-launch", "lone-rank")


def test_an_embedder():
    found = [f"-L{folder}" for folder in LIBRARIES]
    program = build("embedder", "./embedder", *found, "-lmotley-kernels", "-lmotley")
    search = {"LD_LIBRARY_PATH": ":".join(map(str, LIBRARIES))}
    assert h.call(program, h.difference(), env=os.environ | search).stdout.splitlines() == [
        "policy: steal",
        "setting: 3072",
        "graph: Sub b[N]",
        "refusal: 3",
        "model: 4 -2",
        "device: cpu",
        "tasks: 8 16 24",
        "cholesky: 2 0 3 4",
        "kernel: 2 530",
    ]


with tempfile.TemporaryDirectory() as BUILT:
    h.run_tests(globals())
