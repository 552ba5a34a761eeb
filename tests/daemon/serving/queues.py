"""Batches, priorities, time-outs and full queues."""

import contextlib
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from harness import assert_has, floats, negation, node, save_model, value
from motleyd import until

from .rig import (
    LONG,
    ONE_AT_A_TIME,
    SHORT,
    Server,
    assert_same,
    configure,
    identity,
    power,
    refused,
)

ROW = floats([[1, 2, 3]])


def answers(server, model, arrays):
    """The first runs alone, and the others wait for it together. A first run gives the pace."""
    server.infer(model, {"x": arrays[0]})
    sent = server.send_at_once([(model, {"x": array}, {}) for array in arrays])
    return [each.result().as_numpy("y") for each in sent]


def dynamic_quantisation(path):
    """One scale for the whole tensor, as DynamicQuantizeLinear takes."""
    nodes = [
        node("ReduceMax", ["x"], "top", keepdims=0),
        node("Div", ["top", "steps"], "scale"),
        node("Div", ["x", "scale"], "scaled"),
        node("Round", ["scaled"], "whole"),
        node("Mul", ["whole", "scale"], "y"),
    ]
    ports = [value("x", ["N", 3])], [value("y", ["N", 3])]
    save_model(path, nodes, *ports, {"steps": floats(4)})


def test_requests_that_wait_share_a_run_and_no_input_reaches_anothers_answer():
    random = np.random.default_rng(1)
    weights = random.integers(-4, 5, (16, 8)).astype(np.float32)
    nodes = [node("MatMul", ["x", "w"], "t"), node("Abs", ["t"], "y")]
    save_model(
        "models/net.onnx", nodes, [value("x", ["N", 16])], [value("y", ["N", 8])], {"w": weights}
    )
    arrays = [
        random.integers(-9, 9, (rows, 16)).astype(np.float32) for rows in (1, 2, 1, 3, 1, 0, 2)
    ]
    arrays[2][:], arrays[4][:] = np.nan, 3e38
    with Server(**ONE_AT_A_TIME) as server:
        got = answers(server, "net", arrays)
        for index in 0, 1, 3, 5, 6:
            assert_same(got[index], np.abs(arrays[index] @ weights))
        assert np.isnan(got[2]).all()
        assert server.batches("net") == {1: 3, 9: 1}


def test_quick_runs_that_come_together_are_joined_and_never_fill_a_queue():
    negation("models/neg.onnx")
    negation("models/narrow/1/model.onnx")
    configure("narrow", "dynamic_batching { default_queue_policy { max_queue_size: 2 } }")
    arrays = [ROW * i for i in range(6)]
    with Server("--devices", "cpu", quick_run="10ms", batch_budget="1h") as server:
        for model in "neg", "narrow":
            for _ in range(20):  # until it is known to be quick
                server.infer(model, {"x": ROW})
            for got, want in zip(answers(server, model, arrays), arrays, strict=True):
                assert_same(got, -want)
        assert server.batches("neg") == {1: 21, 6: 1}
        assert server.batches("narrow") == {1: 27}


def test_a_request_that_waits_for_company_runs_when_its_delay_is_over():
    power("models/power/1/model.onnx")
    configure(
        "power", "max_batch_size: 2000 dynamic_batching { max_queue_delay_microseconds: 2000 }"
    )
    with Server(**ONE_AT_A_TIME | {"instances": 2}) as server:

        def waited_ns():
            (statistics,) = server.client.get_inference_statistics("power")["model_stats"]
            return statistics["inference_stats"]["queue"]["ns"]

        def is_delayed():
            before = waited_ns()
            assert_same(server.infer("power", SHORT), SHORT["x"])
            return waited_ns() - before >= 2_000_000

        server.infer("power", SHORT)
        with contextlib.closing(server.send("power", LONG).connection):
            for _ in range(3):
                until(is_delayed)
            server.kill()


def test_the_loop_sleeps_again_after_a_burst_of_quick_runs():
    negation("models/neg.onnx")
    with Server("--devices", "cpu", quick_run="10ms", poll="10ms") as server:
        for _ in range(50):
            server.infer("neg", {"x": ROW})
        status = Path(f"/proc/{server.process.pid}/status")
        until(lambda: "(sleeping)" in status.read_text(), what="the loop's sleep")


def test_a_batch_keeps_to_its_rows_its_shapes_and_its_budget():
    identity("models/any.onnx", ["N", "M"])
    arrays = [np.full((1, width), i, np.float32) for i, width in enumerate([2, 2, 5, 2, 5, 2, 2])]
    for limits, batches in [
        ({}, {1: 2, 2: 1, 4: 1}),
        ({"max_batch": 3}, {1: 3, 2: 1, 3: 1}),
        ({"batch_budget": "1ns"}, {1: 8}),
    ]:
        with Server(**ONE_AT_A_TIME | limits) as server:
            for got, want in zip(answers(server, "any", arrays), arrays, strict=True):
                assert_same(got, want)
            assert server.batches("any") == batches, limits


def test_rows_that_are_not_proven_independent_are_batched_only_if_the_model_opts_in():
    dynamic_quantisation("models/quantised.onnx")
    dynamic_quantisation("models/opted/1/model.onnx")
    configure("opted", "max_batch_size: 8 dynamic_batching {}")
    negation("models/forbidden/1/model.onnx")
    configure("forbidden", 'parameters { key: "batching" value { string_value: "off" } }')
    arrays = [floats([[1, 2, 4]]) * scale for scale in (1, 1, 1024)]
    with Server(**ONE_AT_A_TIME) as server:
        for got, want in zip(answers(server, "quantised", arrays), arrays, strict=True):
            assert_same(got, want)
        assert server.batches("quantised") == {1: 4}
        reason = server.client.get_model_config("quantised")["parameters"]["rows"]["string_value"]
        assert_has(reason, "ReduceMax", "may mix rows")
        assert not answers(server, "opted", arrays)[1].any()  # which is why it is no default
        assert server.batches("opted") == {1: 2, 2: 1}
        assert "not proven independent" in server.log_file.read_text()
        answers(server, "forbidden", arrays)
        assert server.batches("forbidden") == {1: 4}


def test_an_input_that_fails_a_batch_fails_only_its_own_request():
    ports = [value("x", ["N"], np.int64)], [value("y", ["N"])]
    save_model(
        "models/table.onnx", [node("Gather", ["t", "x"], "y")], *ports, {"t": floats([5, 6, 7])}
    )
    with Server(**ONE_AT_A_TIME) as server:
        server.infer("table", {"x": np.array([0])})
        sent = server.send_at_once([("table", {"x": np.array([i])}, {}) for i in (0, 1, 4242, 2)])
        with refused(400, "4242"):
            sent.pop(2).result()
        assert [each.result().as_numpy("y") for each in sent] == [5, 6, 7]


def test_higher_priorities_go_first_and_equals_in_order():
    identity("models/fixed.onnx", [1, 3])
    with Server(**ONE_AT_A_TIME) as server:
        server.infer("fixed", {"x": ROW}, priority=1)
        server.client.update_trace_settings(
            settings={"trace_level": ["TIMESTAMPS"], "trace_rate": 1}
        )
        priorities = {"running": 9, "low": 3, "plain": 0, "high": 1, "second": 2, "high too": 1}
        requests = [
            ("fixed", {"x": ROW}, {"request_id": i, "priority": p}) for i, p in priorities.items()
        ]
        for each in server.send_at_once(requests):
            each.result()
        order = [event["id"] for event in server.logged("trace")]
        assert order == ["running", "high", "high too", "plain", "second", "low"]


def test_a_full_queue_answers_429_and_loses_none_that_it_took():
    negation("models/neg.onnx")
    negation("models/own/1/model.onnx")
    configure("own", "dynamic_batching { default_queue_policy { max_queue_size: 1 } }")
    with Server(**ONE_AT_A_TIME, max_queued=3) as server:
        for model, room, limit in ("neg", 3, "serving.max_queued"), ("own", 1, "max_queue_size"):
            server.infer(model, {"x": ROW})
            sent = server.send_at_once([(model, {"x": ROW * i}, {}) for i in range(room + 2)])
            with refused(429, "is full", limit):
                sent.pop().result()
            for i, each in enumerate(sent):
                assert_same(each.result().as_numpy("y"), -(ROW * i))
            assert_same(server.infer(model, {"x": ROW}), -ROW)


def test_behind_a_long_run_requests_time_out_others_are_served_and_a_stop_answers_all():
    power()
    negation("models/neg.onnx")
    flags = "--threads", 2
    with Server(
        *flags, settings={"daemon.drain_timeout": "1h"}, instances=1, max_queued=1
    ) as server:
        assert server.infer("power", SHORT, timeout=100_000_000) == 1
        running = server.occupy()
        with refused(408, "timeout of 2000 microseconds"):
            server.infer("power", SHORT, timeout=2000)
        assert_same(server.infer("neg", {"x": ROW}), -ROW)
        waiting = server.send("power", SHORT)
        until(lambda: server.figures("power")["waiting"] == 1)
        assert server.request("POST", "/v2/models/power/infer", "{}").getheader("Retry-After")
        with refused(429, "is full"):
            server.infer("power", SHORT)
        server.process.send_signal(signal.SIGTERM)
        until(lambda: not server.client.is_server_ready())
        with refused(503, "draining"):
            server.infer("neg", {"x": ROW})
        server.stop()
        for each in running, waiting:
            with refused(503):
                each.result()


def test_a_request_whose_client_has_gone_is_not_run():
    identity("models/fixed.onnx", [1, 3])
    with Server(**ONE_AT_A_TIME) as server:
        server.infer("fixed", {"x": ROW})
        first, _, last = server.send_at_once([("fixed", {"x": ROW}, {})] * 3, leaving=1)
        first.result(), last.result()
        assert server.batches("fixed") == {1: 3}


def test_many_clients_at_once_each_get_their_own_answers():
    negation("models/neg.onnx", ("N", "M"))

    def client(seed):
        random = np.random.default_rng(seed)
        for _ in range(40):
            array = random.standard_normal(
                (random.integers(4), random.choice([3, 2000])), np.float32
            )
            assert_same(server.send("neg", {"x": array}).result().as_numpy("y"), -array)

    with Server(instances=2, quick_run="2us") as server, ThreadPoolExecutor(8) as clients:
        list(clients.map(client, range(8)))
        assert server.figures("neg")["requests"] == 320
