"""Stopping a run, running in the background, and profiling."""

import json
import logging.handlers
import queue
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import harness as h
import motley
import numpy as np
import onnx
import onnxruntime
from numpy.testing import assert_array_equal

from .common import raises

PATIENCE = 120


def counter():
    """y = x + 1, `turns` times over."""
    ports = [h.value("i", [], np.int64), h.value("go", [], bool), h.value("a", [1])]
    nodes = [h.node("Identity", ["go"], "on"), h.node("Add", ["a", "one"], "b")]
    body = onnx.helper.make_graph(
        nodes, "body", ports, [h.value("on", [], bool), h.value("b", [1])]
    )
    loop = h.node("Loop", ["turns", "yes", "x"], "y", body=body)
    inputs = [h.value("turns", [], np.int64), h.value("x", [1])]
    constants = {"one": h.floats([1]), "yes": np.array(True)}
    return h.save_model("count.onnx", [loop], inputs, [h.value("y", [1])], constants)


def turns(count):
    return {"turns": np.array(count, np.int64), "x": h.floats([0])}


def test_terminate_refuses_runs_until_it_is_cleared_as_the_peers_does():
    for package, kind in (motley, motley.Cancelled), (onnxruntime, Exception):
        session, options = package.InferenceSession(counter()), package.RunOptions()
        options.log_severity_level = 4
        options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "")
        assert options.get_run_config_entry("memory.enable_memory_arena_shrinkage") == ""
        options.terminate = True
        with raises(kind, "terminate"):
            session.run(None, turns(3), options)
        options.terminate = False
        assert session.run(None, turns(3), options) == [3]
    with raises(AttributeError, "terminated"):
        motley.RunOptions().terminated = True


def test_terminate_stops_every_run_that_has_begun_and_the_session_goes_on():
    session, options = motley.InferenceSession(counter()), motley.RunOptions()
    with ThreadPoolExecutor(2) as pool:
        endless = [pool.submit(session.run, None, turns(2**62), options) for _ in range(2)]
        while len(options._tasks) < 2 and not any(run.done() for run in endless):
            time.sleep(0.001)
        options.terminate = True
        for run in endless:
            with raises(motley.Cancelled, "cancelled"):
                run.result(PATIENCE)
    for fresh in None, motley.RunOptions():
        assert session.run(None, turns(5), fresh) == [5]


def test_run_async_tells_of_outputs_and_of_failures_as_the_peer_does():
    x = h.floats([[1, 2, 3]])
    for package in motley, onnxruntime:
        options, told = package.SessionOptions(), queue.Queue()
        options.intra_op_num_threads = 2  # the peer wants a second thread for this
        options.log_severity_level = 4
        session = package.InferenceSession(h.negation(), options)

        def tell(outputs, mark, problem, told=told):
            told.put(([y.copy() for y in outputs], mark, problem))

        session.run_async(None, {"x": x}, tell, "first")
        outputs, *rest = told.get(timeout=PATIENCE)
        assert_array_equal(outputs, [-x])
        assert rest == ["first", ""]
        misfit = x[:, :2].copy()
        session.run_async(["y"], {"x": misfit}, tell, "second")
        outputs, mark, problem = told.get(timeout=PATIENCE)
        assert (outputs, mark) == ([], "second") and "x" in problem


def test_a_callback_that_fails_is_logged():
    records, logger = queue.Queue(), logging.getLogger("motley")
    logger.addHandler(handler := logging.handlers.QueueHandler(records))
    motley.InferenceSession(counter()).run_async(None, turns(1), lambda *_: 1 / 0, None)
    h.assert_has(records.get(timeout=PATIENCE).getMessage(), "run_async", "ZeroDivisionError")
    logger.removeHandler(handler)


def profile_of(package, options, providers):
    options.enable_profiling, options.profile_file_prefix = True, "timeline"
    session = package.InferenceSession(h.convolution(), options, providers)
    for _ in range(2):
        session.run(None, {"x": np.ones((1, 32, 24, 24), np.float32)})
    path = session.end_profiling()
    assert path.startswith("timeline_") and session.end_profiling() == ""
    events = json.loads(Path(path).read_text())
    assert all({"cat", "name", "ph", "ts", "dur", "pid", "tid"} <= e.keys() for e in events)
    return events


def test_a_profile_is_a_list_of_chromes_events_and_says_if_it_is_simulated():
    assert profile_of(onnxruntime, onnxruntime.SessionOptions(), ["CPUExecutionProvider"])
    for device, settings in ("cpu", {}), ("h100", {"plugins.sim.devices": "h100"}):
        events = profile_of(motley, motley.SessionOptions(settings=settings), [device])
        regions = [event["args"] for event in events if event["cat"] == "region"]
        assert regions == [{"device": device, "simulated": bool(settings)}] * 2
        assert settings or any(e["cat"] == "step" and "Conv" in e["name"] for e in events)
    assert motley.InferenceSession(h.negation()).end_profiling() == ""
