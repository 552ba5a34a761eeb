"""Requests for inference, and kernels' messages, on their way to other nodes."""

import base64
import collections
import socket
from pathlib import Path

import decoders
import numpy as np
import openai
from language.speaker import greedy
from motleyd import until
from serving.rig import adder

from .farm import Farm, gives_up

BODY = {"inputs": [{"name": "x", "shape": [1, 3], "datatype": "FP32", "data": [1, 2, 3]}]}


def server(farm, name, group="", mesh="tensor", rank=0, size=1):
    Path("models").mkdir(exist_ok=True)
    adder("models/add.onnx", 10)
    place = {"pool__group_mesh": mesh, "pool__group_rank": rank, "pool__group_size": size}
    added = farm.worker(name, "--models", "models", pool__group=group, **place)
    until(lambda: farm.request("GET", f"/v2/models/add?node={name}").status == 200)
    until(lambda: "add" in farm.node(name)["models"])
    return added


def infer(farm, session=None, **options):
    headers = {"Motley-Session": session} if session else {}
    answer = farm.request("POST", "/v2/models/add/infer", BODY, headers=headers, **options)
    assert answer.status == 200 and b"[11" in answer.body, answer.body
    return answer


def spread(farm, count, session=None):
    return collections.Counter(infer(farm, session).getheader("Motley-Node") for _ in range(count))


def test_round_robin_takes_turns_but_a_session_stays_and_only_a_lost_nodes_move():
    with Farm(pool__router="round-robin") as farm:
        workers = {name: server(farm, name) for name in "abc"}
        assert spread(farm, 9) == {"a": 3, "b": 3, "c": 3}
        homes = {f"user {i}": spread(farm, 2, f"user {i}") for i in range(30)}
        assert {len(each) for each in homes.values()} == {1}
        assert {name for each in homes.values() for name in each} == set("abc")
        workers["b"].kill()
        assert set(spread(farm, 6)) == {"a", "c"}
        for session, home in homes.items():
            now = spread(farm, 2, session)
            assert "b" not in now and (now == home or "b" in home)


def test_groups_are_reached_at_their_first_rank_and_only_when_whole():
    for router, wanted in ("tensor", {"t0"}), ("pipeline", {"p0"}), ("mixed", {"t0", "p0", "one"}):
        with Farm(pool__router=router) as farm:
            server(farm, "one")
            ranks = {
                f"{mesh[0]}{rank}": server(farm, f"{mesh[0]}{rank}", f"{mesh}s", mesh, rank, 2)
                for mesh in ("tensor", "pipeline")
                for rank in (0, 1)
            }
            assert set(spread(farm, 6)) == wanted
            groups = farm.call("GET", "/v1/pool")["routing"]["groups"]
            assert sorted(group["name"] for group in groups) == ["pipelines", "tensors"]
            if router == "tensor":
                assert infer(farm).getheader("Motley-Group") == "tensors; mesh=tensor; size=2"
                ranks["t1"].stop()
                until(lambda: farm.request("POST", "/v2/models/add/infer", BODY).status == 503)
    gives_up(Farm(pool__router="dice"), "dice", "round-robin")


def test_a_stranger_is_sent_no_requests_and_a_worker_serves_no_outsider():
    with Farm() as farm:
        own = server(farm, "own")
        farm.stranger("theirs", "sam")
        assert set(spread(farm, 4)) == {"own"}
        assert farm.request("GET", "/v2/models/add?node=sam:theirs").status == 404
        assert own.request("GET", "/v1/kernels", token="guess").status == 401


def test_text_streams_through_the_coordinator_and_its_tokens_are_paid_for():
    decoders.grouped("models/m")
    with Farm(plugins__fixed__tokens=1000) as farm:
        worker = farm.worker("a", "--models", "models")
        until(lambda: "m" in farm.node("a")["models"])
        direct, pooled = (
            openai.OpenAI(base_url=f"{url}/v1", api_key=token, max_retries=0)
            for url, token in [(worker.url, worker.token), (farm.url, farm.funded("ada", 100))]
        )
        wanted = greedy(direct, "Hello").choices[0].text
        assert greedy(pooled, "Hello").choices[0].text == wanted
        assert "".join(p.choices[0].text for p in greedy(pooled, "Hello", stream=True)) == wanted
        assert [model.id for model in pooled.models.list()] == ["m"]
        until(lambda: farm.has("ada") < 100 - 0.048, what="the charge")


def test_a_busy_nodes_advice_to_wait_reaches_the_client():
    adder("models/add.onnx", 10)
    with Farm() as farm:
        limits = {"http__max_buffered": "1MiB", "http__stall_timeout": "1h"}
        worker = farm.worker("a", "--models", "models", **limits)
        until(lambda: farm.request("GET", "/v2/models/add?node=a").status == 200)
        with socket.create_connection(tuple(worker.address.split(":")), timeout=60) as hog:
            hog.sendall(
                "POST /v2/models/add/infer HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\n"
                f"Authorization: Bearer {worker.token}\r\n"
                f"Content-Length: {1 << 20}\r\n\r\n".encode()
            )
            assert hog.recv(100).startswith(b"HTTP/1.1 100")
            answer = farm.request("POST", "/v2/models/add/infer?node=a", BODY)
        assert (answer.status, answer.getheader("Retry-After")) == (429, "1"), answer.body


def test_a_kernels_results_cross_nodes_in_order():
    pieces = np.arange(900, dtype=np.float32).reshape(300, 1, 3)
    with Farm() as farm:
        server(farm, "a")
        server(farm, "b")
        farm.call("POST", "/v1/kernels?node=b", {"id": "box"})
        farm.call("POST", "/v1/kernels?node=a", {"id": "add", "model": "add", "to": "b/box"})
        for piece in pieces:
            farm.call("POST", "/v1/kernels/add/messages?node=a", piece.tobytes())
        got = []

        def has_all():
            got.extend(farm.call("POST", "/v1/kernels/box/fetch?node=b&wait=1s")["messages"])
            return len(got) >= len(pieces)

        until(has_all)
        assert b"".join(base64.b64decode(each["data"]) for each in got) == (pieces + 10).tobytes()
        assert {(each["hops"], each["from"]) for each in got} == {(1, None)}
        forged = {"messages": [{"data": "AA==", "from": "add"}]}
        farm.refuses(400, '"from"', "POST", "/v1/kernels/box/batch?node=b", forged)
