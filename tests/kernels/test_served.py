"""Persistent kernels through the daemon."""

import base64
import time
from pathlib import Path

import harness as h
import numpy as np
from motleyd import Daemon, until


def create(daemon, name, **spec):
    return daemon.call("POST", "/v1/kernels", {"id": name} | spec)


def send(daemon, name, body=b"x", query=""):
    return daemon.call("POST", f"/v1/kernels/{name}/messages?{query}", body)["receipt"]


def move(daemon, name, state, **options):
    return daemon.call("PATCH", f"/v1/kernels/{name}", {"state": state}, **options)


def fetch(daemon, name, count=1):
    messages = []

    def has_all():
        messages.extend(daemon.call("POST", f"/v1/kernels/{name}/fetch?wait=1s")["messages"])
        return len(messages) >= count

    until(has_all, what="the messages")
    return messages


def summing():
    Path("models/sum/1").mkdir(parents=True)
    nodes = [
        h.node("Mul", ["x", "k"], "kx"),
        h.node("Add", ["kx", "s"], "t"),
        h.node("Neg", ["t"], "y"),
    ]
    inputs = [h.value("x", [2]), h.value("s", [2]), h.value("k", [])]
    h.save_model("models/sum/1/model.onnx", nodes, inputs, [h.value("y", [2]), h.value("t", [2])])
    return Daemon("--models", "models")


def test_a_model_keeps_its_state_and_its_results_go_on_in_order():
    pieces = np.random.default_rng(1).integers(-9, 9, (400, 2)).astype(np.float32)
    with summing() as daemon:
        create(daemon, "box")
        create(
            daemon, "sum", model="sum", state={"s": "t"}, constants={"k": 2}, output="y", to="box"
        )
        send(daemon, "sum", b"short")
        h.assert_has(fetch(daemon, "sum")[0]["error"], "5 bytes", '"x" takes 8')
        for tag, piece in enumerate(pieces):
            assert send(daemon, "sum", piece.tobytes(), f"tag={tag}") == "delivered"
        got = fetch(daemon, "box", len(pieces))
        assert [(each["tag"], each["from"], each["hops"]) for each in got] == [
            (tag, "sum", 1) for tag in range(400)
        ]
        assert (
            b"".join(base64.b64decode(each["data"]) for each in got)
            == (-(2 * pieces).cumsum(0)).tobytes()
        )
        until(lambda: daemon.call("GET", "/v1/kernels")["total"]["handled"] == 801)


def test_a_wrong_description_is_refused_with_its_cause():
    with summing() as daemon:
        create(daemon, "taken")
        for status, words, spec in [
            (409, "already", {"id": "taken"}),
            (400, '"id"', {"id": "a/b"}),
            (400, "colour", {"colour": 1}),
            (400, 'no model "none"', {"model": "none"}),
            (400, 'no output "u"', {"model": "sum", "state": {"s": "u"}}),
            (
                400,
                "both a state and a constant",
                {"model": "sum", "state": {"s": "t"}, "constants": {"s": 1}},
            ),
        ]:
            daemon.refuses(status, words, "POST", "/v1/kernels", {"id": "k"} | spec)
        assert len(daemon.call("GET", "/v1/kernels")["kernels"]) == 1


def test_states_and_receipts():
    with Daemon() as daemon:
        assert create(daemon, "k", launch=False, activate=False, max_queued=1)["state"] == "created"
        assert send(daemon, "k") == "not_found"
        move(daemon, "k", "active", status=409)
        move(daemon, "k", "launched")
        assert [send(daemon, "k", query=query) for query in ("", "", "wait=10ms")] == [
            "pending",
            "queue_full",
            "timed_out",
        ]
        daemon.refuses(
            400,
            "may be 60",
            "POST",
            f"/v1/kernels/k/messages?stamp={time.time_ns() + 10**11}",
            b"x",
        )
        move(daemon, "k", "active")
        assert fetch(daemon, "k")[0]["data"] == "eA=="
        daemon.call("GET", "/v1/kernels/k", token=daemon.add_owner("other"), status=404)
        assert daemon.call("DELETE", "/v1/kernels/k")["state"] == "terminated"
        daemon.call("GET", "/v1/kernels/k", status=404)
        create(daemon, "circle", to="circle")
        send(daemon, "circle")
        h.assert_has(fetch(daemon, "circle")[0]["error"], "too many hops")


def test_the_settings_bound_them():
    with Daemon(
        settings={
            "kernels.messaging": "false",
            "kernels.max_per_owner": 1,
            "kernels.max_message": 4,
        }
    ) as daemon:
        daemon.refuses(400, "kernels.messaging", "POST", "/v1/kernels", {"id": "a", "to": "b"})
        create(daemon, "a")
        daemon.refuses(403, "kernels.max_per_owner", "POST", "/v1/kernels", {"id": "b"})
        daemon.refuses(413, "may have 4", "POST", "/v1/kernels/a/messages", b"12345")


h.run_tests(globals())
