"""The calls that ONNX Runtime also has, with it as the standard."""

import logging.handlers
import pickle
import re
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import harness as h
import motley
import numpy as np
import onnx
import onnxruntime
from numpy.testing import assert_allclose, assert_array_equal

from .common import raises, script

onnxruntime.set_default_logger_severity(3)
SIMULATED = {"plugins.sim.devices": "h100"}


def ports(listed):
    return [(port.name, port.type, port.shape) for port in listed]


def test_ports_and_answers_are_the_peers_from_a_path_or_from_bytes():
    x, b = h.value("é", ["N", None, 2]), h.value("b", [2])
    outputs = [h.value("y", ["N", None, 2]), h.value("z", [3], np.int64)]
    nodes = [h.node("Sub", ["é", "b"], "y"), h.node("Shape", ["é"], "z")]
    path = Path(h.save_model("a b.onnx", nodes, [x, b], outputs, {"b": h.floats([1, 2])}))
    peer = onnxruntime.InferenceSession(path)
    feed = {"é": np.arange(12, dtype=np.float32).reshape(3, 2, 2)}
    for source in path, str(path), path.read_bytes(), bytearray(path.read_bytes()):
        ours = motley.InferenceSession(source)
        for call in "get_inputs", "get_outputs", "get_overridable_initializers":
            assert ports(getattr(ours, call)()) == ports(getattr(peer, call)())
        for names in None, [], ["z"], ["z", "y"]:
            for fed in feed, feed | {"b": h.floats([5, 7])}:
                for got, want in zip(ours.run(names, fed), peer.run(names, fed), strict=True):
                    assert_array_equal(got, want, strict=True)


def test_what_a_model_says_of_itself_is_the_peers():
    bare = motley.InferenceSession(h.negation()).get_modelmeta()
    assert bare == motley.ModelMetadata("", "test", "", "", "", 0, {})
    model = onnx.load("neg.onnx")
    model.producer_name, model.domain, model.doc_string = "a tool", "org.example", "Négates"
    model.graph.doc_string, model.model_version = "Two\nlines", 2**40
    onnx.helper.set_model_props(model, {"names": "{0: 'cat'}", "empty": "", "": "ключ"})
    ours = motley.InferenceSession(model.SerializeToString()).get_modelmeta()
    peer = onnxruntime.InferenceSession(model.SerializeToString()).get_modelmeta()
    assert vars(ours) == {name: getattr(peer, name) for name in dir(peer) if name[0] != "_"}


def test_the_peers_enumerations_have_its_members():
    for kind in "GraphOptimizationLevel", "ExecutionMode", "ExecutionOrder":
        theirs = getattr(onnxruntime, kind)
        for member in getattr(motley, kind):
            assert member.value == getattr(theirs, member.name).value, member


def test_threads_share_a_session():
    session = motley.InferenceSession(h.convolution())
    peer = onnxruntime.InferenceSession("conv.onnx")
    inputs = np.random.default_rng(2).normal(size=(48, 1, 32, 24, 24)).astype(np.float32)
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda x: session.run(None, {"x": x}), inputs))
    for x, got in zip(inputs, results, strict=True):
        assert_allclose(got, peer.run(None, {"x": x}), rtol=1e-3, atol=1e-5)


def test_a_wrong_name_is_told_with_the_right_ones():
    session, one = motley.InferenceSession(h.difference()), h.floats([1])
    with raises(motley.InvalidArgument, 'no input "c"; found: "a", "b"'):
        session.run(None, {"a": one, "c": one})
    with raises(ValueError, 'input "b" is missing'):
        session.run(None, {"a": one})
    with raises(motley.InvalidArgument, 'no output "z"; found: "y"'):
        session.run(["z"], {"a": one, "b": one})
    with raises(TypeError, 'such as ["y"]'):
        session.run("y", {"a": one, "b": one})
    with raises(TypeError, "pickled"):
        pickle.dumps(session)


def test_a_bad_model_is_told_by_its_cause():
    with raises(FileNotFoundError, "gone.onnx"):
        motley.InferenceSession("gone.onnx")
    with raises(motley.InvalidArgument, "model: ", "HTML"):
        motley.InferenceSession(b"<!DOCTYPE html><html></html>")
    with raises(motley.Unsupported, "Frobnicate"):
        motley.InferenceSession(h.unknown_operators())
    onnx.save(onnx.load(h.convolution()), "apart.onnx", save_as_external_data=True, location="w")
    motley.InferenceSession("apart.onnx", motley.SessionOptions(copy_weights=True))
    with raises(motley.InvalidArgument, "model: ", '"w"'):
        motley.InferenceSession(Path("apart.onnx").read_bytes())


def test_providers_choose_devices():
    options = motley.SessionOptions(settings=SIMULATED)
    model = h.convolution()

    def used(*providers):
        return motley.InferenceSession(model, options, providers).get_providers()

    assert {"CPUExecutionProvider", "cpu"} <= set(motley.get_available_providers())
    assert used("cpu") == ["cpu"]
    assert set(used("CPUExecutionProvider", "sim")) <= {"cpu", "onednn"}
    (region,) = motley.InferenceSession(model, options, [("sim", {})]).get_placement()
    assert region.device.startswith("h100") and region.nodes == 3 and region.reason
    with raises(motley.Unsupported, "no provider AbacusExecutionProvider; found:", "cpu"):
        used("AbacusExecutionProvider")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert used("AbacusExecutionProvider", "cpu") == ["cpu"]
    assert [(w.filename, "Abacus" in str(w.message)) for w in caught] == [(__file__, True)]
    with raises(motley.Unsupported, "no options"):
        used(("cpu", {"device_id": 1}))


def test_providers_can_be_changed_after_the_file_is_gone():
    session = motley.InferenceSession(h.negation(), motley.SessionOptions(settings=SIMULATED))
    Path("neg.onnx").unlink()
    session.disable_fallback()
    session.set_providers(["h100"])
    with raises(motley.Unsupported, "abacus"):
        session.set_providers(["abacus"])
    assert session.get_provider_options() == {"h100": {}}
    assert_array_equal(session.run(None, {"x": [[1, 2, 3]]}), [[[-1, -2, -3]]])


def test_the_modules_own_calls():
    devices = h.report("devices")["devices"]
    has_gpu = any(device["kind"] == "gpu" and not device["on_request"] for device in devices)
    assert motley.get_device() == ("GPU" if has_gpu else "CPU")
    assert motley.get_version_string() in h.motley("--version").stdout.split()
    logger = logging.getLogger("motley")
    motley.set_default_logger_severity(3)
    assert logger.level == logging.ERROR
    logger.setLevel(logging.NOTSET)
    with raises(ValueError, "0 to 4"):
        motley.set_default_logger_severity(5)


def test_the_cpu_takes_what_a_provider_leaves_unless_that_is_forbidden():
    if "onednn" not in motley.get_available_providers():
        raise h.tap.Skip("no oneDNN")
    options, providers = motley.SessionOptions(), ["DnnlExecutionProvider"]
    session = motley.InferenceSession(h.convolution(), options, providers)
    assert session.get_providers() == ["onednn", "cpu"]
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    with raises(motley.Unsupported, "Sin"):
        motley.InferenceSession("conv.onnx", options, providers)


def test_options_reach_the_library():
    def start(**fields):
        return motley.InferenceSession(h.negation(), motley.SessionOptions(**fields))

    with raises(motley.LimitExceeded):
        start(memory_limit=1000).run(None, {"x": np.ones((1000, 3), np.float32)})
    with raises(motley.InvalidArgument, '"latancy"', "latency"):
        start(settings={"policy": "latancy"})
    Path("site.conf").write_text("\nthreads = true;")
    with raises(motley.InvalidArgument, "site.conf:2:"):
        start(config_file=Path("site.conf"))
    with raises(motley.InvalidArgument, "intra_op_num_threads", "-1"):
        start(intra_op_num_threads=-1)
    with raises(AttributeError, "optimized_model_filepath"):
        motley.SessionOptions().optimized_model_filepath = True
    heard = logging.handlers.BufferingHandler(100)
    logging.getLogger("motley").addHandler(heard)
    start(settings={"plugins.abacus.beads": "9"})
    logging.getLogger("motley").removeHandler(heard)
    assert [(r.levelname, "abacus" in r.getMessage()) for r in heard.buffer] == [("WARNING", True)]


def test_the_manuals_examples_run():
    weights = {"w": np.eye(3, dtype=np.float32)}
    ports = [h.value("x", ["N", 3])], [h.value("y", ["N", 3])]
    h.save_model("model.onnx", [h.node("MatMul", ["x", "w"], "y")], *ports, weights)
    blocks = re.findall(r"```python\n(.*?)```", (h.SOURCE / "docs/python.md").read_text(), re.S)
    h.assert_has(script("".join(blocks)), "x tensor(float) ['N', 3]", "Region(device='cpu'")
