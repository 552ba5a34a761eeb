"""Requests that share steps, caches and funds."""

import http.client
import json
import signal
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path

import decoders
import tokenizing
from motleyd import until

from .speaker import Speaker, greedy, refused

LONG = {"count": 1000, "n": 128, "stream": True}  # far longer than any test waits


def test_requests_join_a_running_batch_and_get_what_they_would_alone():
    decoders.grouped("models/m")
    prompts = tokenizing.TEXTS[:9]
    with Speaker(language__step_tokens=16, language__max_streams=4) as rig:
        client = rig.client()

        def answer(prompt, key):
            return greedy(client, prompt, count=60, user=key).choices[0].text

        alone = [answer(prompt, "first") for prompt in prompts]
        before = rig.counts()
        with ThreadPoolExecutor(len(prompts)) as pool:
            assert list(pool.map(answer, prompts, ["second"] * len(prompts))) == alone
        assert [each.text for each in greedy(client, prompts, count=60).choices] == alone
        after = rig.counts()
        assert after["generated"] == 3 * before["generated"] and after["loads"] == 1
        assert after["steps"] < 2.5 * before["steps"]


def test_a_long_request_does_not_shut_out_a_later_one():
    decoders.grouped("models/m")
    with Speaker() as rig, greedy(rig.client(), "a", **LONG) as stream:
        next(stream)
        assert greedy(rig.client(), "b", count=3).usage.completion_tokens == 3
        assert rig.counts()["requests"] == 1
    with Speaker(language__max_streams=2) as rig:
        greedy(rig.client(), "a", count=50, n=2)  # one stream is left for others
        assert rig.counts()["steps"] == 100


def test_a_conversation_reuses_its_cache_and_nobody_elses():
    decoders.spelled_out("models/m")
    first = list(range(100, 200))
    later = first + decoders.greedy("models/m/model.onnx", first, 24) + [7, 8]
    with Speaker() as rig:
        ada, bo = rig.client(rig.add_owner("ada")), rig.client(rig.add_owner("bo"))
        greedy(ada, first)
        answers = [greedy(bo, later), greedy(ada, later, user="other"), greedy(ada, later)]
        assert [each.usage.prompt_tokens_details.cached_tokens for each in answers] == [0, 0, 123]
        assert len({each.choices[0].text for each in answers}) == 1
        edited = first[:90] + [1, 2, 3]
        rewound, fresh = greedy(ada, edited), greedy(ada, edited, user="new")
        assert rewound.usage.prompt_tokens_details.cached_tokens == 90
        assert rewound.choices[0].text == fresh.choices[0].text


def test_tokens_are_paid_for_and_end_with_the_funds():
    decoders.grouped("models/m")
    with Speaker() as rig:
        token = rig.funded("ada", 1)
        ada, prompt = rig.client(token), list(range(100))
        greedy(ada, prompt, count=20)
        greedy(ada, prompt, count=20)  # of whose prompt one token is read
        assert sum(Decimal(line["cost"]) for line in rig.cost(token).values()) == Decimal("0.141")
        assert greedy(ada, prompt, count=1, n=5, user="new").usage.total_tokens == 105
        rig.cost(token)
        assert rig.has("ada") == Decimal("0.754")
        with refused(None, "no funds"):
            list(greedy(ada, "a", **LONG))
        assert rig.has("ada") == 0
        with refused(402, "no funds"):
            greedy(ada, "a")


def test_a_prompt_is_paid_for_as_it_is_read():
    decoders.grouped("models/m")
    with Speaker(language__step_tokens=1) as rig:
        token = rig.funded("ada", 100)
        body = json.dumps(
            {"model": "m", "prompt": [[i] * 1000 for i in range(100)], "max_tokens": 1}
        )
        leaver = http.client.HTTPConnection(rig.address)
        leaver.request("POST", "/v1/completions", body, {"Authorization": f"Bearer {token}"})
        until(lambda: rig.counts()["read"] % 1000)
        leaver.close()
        counts = until(lambda: (now := rig.counts())["requests"] == 0 and now)
        rig.cost(token)
        assert rig.has("ada") == 100 - Decimal(counts["steps"] + counts["generated"]) / 1000


def test_a_client_that_falls_behind_gets_all_of_the_text():
    name = Path(decoders.grouped("models/" + "m" * 250)).name  # which makes each event large
    with Speaker(language__max_streams=65) as rig:
        whole = greedy(rig.client(), "z", name, 250).choices[0].text
        with greedy(rig.client(), "z", name, 250, n=64, stream=True) as stream:
            until(lambda: not rig.counts()["requests"])
            texts = [""] * 64
            for line in stream.response.iter_lines():
                for choice in json.loads(line[5:])["choices"] if "{" in line else []:
                    texts[choice["index"]] += choice["text"]
        assert texts == [whole] * 64


def test_a_client_that_leaves_frees_its_place():
    decoders.grouped("models/m")
    with Speaker(language__max_requests=1) as rig:
        with greedy(rig.client(), "a", **LONG) as stream:
            next(stream)
            with refused(429, "language.max_requests"):
                greedy(rig.client(), "b")
        until(lambda: not rig.counts()["requests"])
        assert rig.counts()["generated"] < 128_000
        greedy(rig.client(), "b")


def test_a_stream_is_told_when_the_daemon_stops():
    decoders.grouped("models/m")
    with Speaker() as rig, greedy(rig.client(), "a", **LONG) as stream:
        next(stream)
        rig.process.send_signal(signal.SIGTERM)
        with refused(None, "stopping"):
            list(stream)
        assert rig.process.wait(60) == 0
        rig.kill()
