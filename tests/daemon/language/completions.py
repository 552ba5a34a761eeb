"""One request at a time, from the openai client."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import decoders
import harness as h
import tokenizing
from motleyd import until

from .speaker import HELLO, Speaker, greedy, refused


def test_a_completion_is_that_of_onnx_runtime():
    reader = tokenizing.peer(decoders.grouped("models/m"))
    prompts = [reader.encode(text).ids for text in tokenizing.TEXTS[:2]]
    wanted = [reader.decode(decoders.greedy("models/m/model.onnx", ids, 24)) for ids in prompts]
    with Speaker() as rig:
        client = rig.client()
        answer = greedy(client, tokenizing.TEXTS[0])
        assert (answer.choices[0].text, answer.choices[0].finish_reason) == (wanted[0], "length")
        assert (answer.usage.prompt_tokens, answer.usage.completion_tokens) == (len(prompts[0]), 24)
        choices = greedy(client, prompts, n=5).choices
        assert [(each.index, each.text) for each in choices] == [
            (i, wanted[i // 5]) for i in range(10)
        ]
        pieces = [event.choices[0].text for event in greedy(client, prompts[1], stream=True)]
        assert "".join(pieces) == wanted[1] and len(pieces) > 10

        def drawn(seed):
            answer = client.completions.create(model="m", prompt="a", seed=seed, n=2)
            return [each.text for each in answer.choices]

        assert drawn(1) == drawn(1) and len({*drawn(1), *drawn(2)}) == 4


def test_a_chat_whole_and_streamed():
    decoders.reciting("models/m", "aé今🦀bcd")
    with Speaker() as rig:
        create = rig.client().chat.completions.create
        answer = create(model="m", messages=HELLO)
        (choice,) = answer.choices
        assert (choice.message.role, choice.message.content) == ("assistant", "aé今🦀bcd")
        laid_out = tokenizing.peer("models/m").encode("user: Hello<|end|>assistant:").ids
        assert choice.finish_reason == "stop" and answer.usage.prompt_tokens == len(laid_out)
        parts = [{"role": "user", "content": [{"type": "text", "text": "Hello"}]}]
        options = {"stream": True, "stream_options": {"include_usage": True}}
        *events, last = create(model="m", messages=parts, stop=["bc"], **options)
        assert [event.choices[0].delta.content for event in events] == [*"aé今🦀", ""]
        assert [event.choices[0].finish_reason for event in events] == [None] * 4 + ["stop"]
        assert (last.usage.prompt_tokens, last.usage.completion_tokens) == (len(laid_out), 12)
        with rig.client().chat.completions.stream(
            model="m", messages=HELLO, max_tokens=3
        ) as stream:
            assert "".join(each.delta for each in stream if each.type == "content.delta") == "aé"


def test_answers_and_errors_have_the_fields_of_openais_schemas():
    decoders.reciting("models/m", "abc")
    with Speaker(language__max_context=40) as rig:

        def chat(**fields):
            body = {"model": "m", "messages": HELLO} | fields
            return rig.request("POST", "/v1/chat/completions", body).body.decode()

        unset = {"audio": None, "reasoning_effort": None, "stop": None, "modalities": ["text"]}
        message = json.loads(chat(**unset))["choices"][0]["message"]
        assert message == {"role": "assistant", "content": "abc", "refusal": None}
        assert "not supported" in chat(modalities=["audio"])
        *events, last, done, _ = chat(stream=True, stream_options={"include_usage": True}).split(
            "\n\n"
        )
        assert {json.loads(each.removeprefix("data:"))["usage"] for each in events} == {None}
        assert json.loads(last.removeprefix("data:"))["usage"] and done == "data: [DONE]"
        for code, fields in [
            ("context_length_exceeded", {"messages": HELLO * 9}),
            ("model_not_found", {"model": "other"}),
            (None, {"n": 0}),
        ]:
            error = json.loads(chat(**fields))["error"]
            assert error.pop("message")
            assert error == {"type": "invalid_request_error", "param": None, "code": code}


def test_models_are_listed_loaded_on_demand_and_let_go():
    for name in "abc":
        decoders.reciting(f"models/{name}", name)
    Path(decoders.reciting("models/neg", "a"), "config.json").write_text(
        '{"architectures": ["BertModel"]}'
    )
    h.negation("models/neg/model.onnx")
    with Speaker(language__max_loaded=2) as rig:
        client = rig.client()
        assert [greedy(client, "z", name, 1).choices[0].text for name in "abac"] == [*"abac"]
        assert {each.id: each.loaded for each in client.models.list()} == {
            "a": True,
            "b": False,
            "c": True,
        }
        assert [each["name"] for each in rig.call("POST", "/v2/repository/index")] == ["neg"]
        with refused(404, "no language model"):
            client.models.retrieve("neg")
    with Speaker(language__max_loaded=1) as rig, ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda name: greedy(rig.client(), "z", name, 200), "abc"))
        until(lambda: sum(each.loaded for each in rig.client().models.list()) <= 1)
    with Speaker(language__keep_warm="10ms") as rig:
        greedy(rig.client(), "z", "a")
        until(lambda: not rig.client().models.retrieve("a").loaded)


def test_a_bad_request_says_why():
    decoders.reciting("models/m", "abc")
    decoders.by_table("models/nan", float("nan"))
    Path(decoders.reciting("models/broken", "a"), "model.onnx").write_text("<html>")
    decoders.reciting("outside", "a")
    tool = {"type": "function", "function": {"name": "f"}}
    picture = [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "x"}}]}]
    with Speaker(language__max_context=40) as rig:
        client = rig.client()
        for status, words, fields in [
            (404, "no language model", {"model": "../outside"}),
            (400, "cannot be loaded", {"model": "broken"}),
            (500, "NaN", {"model": "nan"}),
            (400, "temperature", {"temperature": 3}),
            (400, "tools", {"tools": [tool]}),
            (400, "response_format", {"response_format": {"type": "json_object"}}),
            (400, "logprobs", {"logprobs": True}),
            (400, "max_tokens", {"extra_body": {"max_token": 1}}),
            (400, "not empty", {"messages": []}),
            (400, "only parts of text", {"messages": picture}),
            (400, "tool_calls", {"messages": [HELLO[0] | {"tool_calls": [tool]}]}),
            (400, "no room in a context of 40", {"messages": HELLO * 9}),
        ]:
            with refused(status, words):
                client.chat.completions.create(**{"model": "m", "messages": HELLO} | fields)
        with refused(400, "not among"):
            greedy(client, [1, 99999])
        rig.add_owner("ada")
        with refused(401, "token"):
            rig.client("wrong").models.list()
        os.replace("outside/model.onnx", "models/broken/model.onnx")
        assert greedy(client, "z", "broken", 1).choices[0].text == "a"
        assert rig.counts()["requests"] == 0
