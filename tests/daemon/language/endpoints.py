"""Models that an outside endpoint runs: a second daemon, or a server that misbehaves."""

import contextlib
import http.server
import json
import threading
from decimal import Decimal
from pathlib import Path

import decoders
import openai
from motleyd import until

from .speaker import HELLO, Speaker, greedy, refused


def point_at(url, **fields):
    Path("models/far").mkdir(parents=True, exist_ok=True)
    content = {"url": f"{url}/v1", "price": "2000"} | fields
    Path("models/far/endpoint.json").write_text(json.dumps(content))


def test_a_second_daemon_answers_at_the_endpoints_price():
    decoders.reciting("theirs/m", "aé今bc")
    decoders.grouped("theirs/long")
    profile = {"kind": "lpu", "tokens_per_second": 500, "watts": 300}
    with Speaker("theirs") as far, Speaker() as rig:
        point_at(far.url, model="m", key_file="key", profile=profile, max_tokens=50)
        Path("models/far/key").write_text(far.add_owner("near") + "\n")
        token = rig.funded("ada", 1)
        ada = rig.client(token)
        listed = ada.models.retrieve("far")
        assert (listed.owned_by, listed.profile, Decimal(listed.price)) == (
            "outside",
            profile,
            2000,
        )
        answer = ada.chat.completions.create(model="far", messages=HELLO)
        assert (answer.model, answer.choices[0].message.content) == ("far", "aé今bc")
        events = ada.chat.completions.create(model="far", messages=HELLO, stream=True)
        assert [event.choices[0].delta.content for event in events] == [*"aé今bc", ""]
        paid = 2 * answer.usage.total_tokens * Decimal("0.002")
        until(lambda: rig.has("ada") == 1 - paid)
        line = rig.cost(token)["outside:far"]
        assert Decimal(line["cost"]) == paid and line["joules"] is None
        assert abs(line["estimated_joules"] / line["seconds"] - 300) < 1

        with refused(400, "temperature"):
            ada.completions.create(model="far", prompt="a", temperature=3)
        with refused(402, "lower max_tokens"):
            greedy(ada, "a", "far", 100, n=5)

        point_at(far.url, model="long", key_file="key")
        prompt, reused = list(range(40)), []
        for client in ada, rig.client(), ada:
            assert not greedy(client, prompt, "far", 1, user="u").usage.prompt_tokens_details
            reused.append(far.counts()["reused"])
        assert reused[0] == reused[1] == reused[2] - 39

        bo = rig.client(rig.funded("bo", 300))
        with greedy(bo, "a", "far", 1000, n=128, stream=True) as stream:
            next(stream)
            with refused(402, "has free"):
                greedy(bo, "a", "far", 1000, n=128)
        until(lambda: not far.counts()["requests"] and rig.has("bo") < 300)
        assert far.counts()["generated"] < 128_000
        Path("models/far/key").write_text("wrong")
        with refused(502, "answered 401"):
            greedy(rig.client(), "a", "far")


@contextlib.contextmanager
def answering(body, delay=0):
    """With None it stays silent."""
    ended = threading.Event()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            ended.wait(60 if body is None else delay)
            if body is not None:
                self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + body)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            ended.set()
            server.shutdown()


def test_an_endpoint_that_fails_is_never_taken_for_an_answer_or_paid():
    event = b'data:\r\n\r\ndata: {"choices": [{"text": "a"}]}\r\n\r\n'
    failure = b'data: {"error": "key sk-1 is over its quota"}\n\ndata: [DONE]\n\n'
    with Speaker() as rig:
        ada = rig.client(rig.funded("ada", 1))
        for status, words, body, streams, client in [
            (502, "no whole answer", b"<html>" * 1000, False, ada),
            (502, "no whole answer", b"", True, ada),
            (502, "no whole answer", failure, True, ada),
            (504, "silent", None, False, ada),
            (None, "no whole answer", event, True, rig.client()),
            (None, "no whole answer", event + b"data: {\n", True, rig.client()),
        ]:
            with answering(body) as url, refused(status, words):
                point_at(url, timeout="60s" if body is not None else "100ms")
                list(greedy(client, "a", "far", stream=streams))
        assert rig.has("ada") == 1 and "sk-1" in str(rig.logged("an outside endpoint failed"))


def test_events_are_read_in_every_form_that_the_standard_allows():
    lines = [
        '\ufeffdata:{"choices": [{"text": "a"}]}',
        "",
        ": a comment",
        "id: 2",
        'data: {"choices":',
        'data: [{"text": "b"}]}',
        "",
        "data: [DONE]",
        "",
    ]
    with Speaker() as rig:
        for end in "\n", "\r\n", "\r":
            with answering("".join(line + end for line in lines).encode()) as url:
                point_at(url)
                events = greedy(rig.client(), "a", "far", stream=True)
                assert [event.choices[0].text for event in events] == ["a", "b"]


def test_a_client_that_leaves_pays_for_the_answer_that_it_asked_for():
    answer = {"choices": [{"text": "a"}], "usage": {"prompt_tokens": 1, "completion_tokens": 9}}
    with Speaker() as rig, answering(json.dumps(answer).encode(), delay=0.6) as url:
        point_at(url)
        with contextlib.suppress(openai.APITimeoutError):
            greedy(rig.client(rig.funded("ada", 1)), "a", "far", timeout=0.2)
        until(lambda: rig.has("ada") <= Decimal("0.98"))


def test_a_bad_endpoint_file_names_its_fault():
    with Speaker() as rig, answering(b"") as url:
        for words, fields in [
            ("version 2", {"version": 2}),
            ("price", {"price": None}),
            ("prize", {"prize": 1}),
            ("watts", {"profile": {"watts": -1}}),
        ]:
            point_at(url, **fields)
            assert words in rig.client().models.retrieve("far").problem
            with refused(502, "endpoint.json"):
                greedy(rig.client(), "a", "far")
        point_at("file://" + str(Path.cwd()))
        assert "url" in rig.client().models.retrieve("far").problem
