"""motleyd as rank 0 of a mesh."""

import concurrent.futures
import json
import os
import signal
import urllib.request
from pathlib import Path

import decoders
import harness as h
import motleyd
import ranks as r
import tap

PROMPTS = ["One", "Two, which is the longest of them by far, " * 2, "Three", "Four"]


def group(count, mesh, more=None):
    r.needs_mpi()
    if not motleyd.MOTLEYD.exists():
        raise tap.Skip("motleyd is not built")
    settings = {"language.mesh": mesh, **(more or {})}
    prefix = ["sh", "-c", 'exec "$@" >&2', "sh", r.MPIEXEC, "-n", count]
    return motleyd.Daemon("--models", "models", settings=settings, prefix=prefix)


def complete(daemon, model, prompt):
    body = json.dumps({"model": model, "prompt": prompt, "max_tokens": 6, "temperature": 0})
    headers = {"Authorization": f"Bearer {daemon.token}", "Content-Type": "application/json"}
    asked = urllib.request.Request(f"{daemon.url}/v1/completions", body.encode(), headers)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(asked) as answer:
        return json.load(answer)["choices"][0]["text"]


def test_a_group_serves_several_models_and_texts_at_once():
    decoders.grouped("models/grouped")
    decoders.spelled_out("models/spelled")
    (decoders.grouped(Path("models/damaged")) / "model.onnx").write_text("not a model")
    asked = [(model, prompt) for model in ("grouped", "spelled") for prompt in PROMPTS]
    wanted = [
        h.report("generate", f"models/{model}", "--prompt", prompt, "--max-tokens=6")["text"]
        for model, prompt in asked
    ]
    with group(4, "data=2,pipeline") as daemon, concurrent.futures.ThreadPoolExecutor(8) as pool:
        refusal = daemon.request("POST", "/v1/completions", {"model": "damaged", "prompt": "a"})
        assert refusal.status == 400 and b"not an ONNX model" in refusal.body
        for _ in "new", "cached":
            assert list(pool.map(lambda each: complete(daemon, *each), asked)) == wanted
        statistics = json.loads(daemon.request("GET", "/v1/stats").body)["language"]
        assert statistics["ranks"] == 4 and statistics["reused"] > 0
        assert len(daemon.logged("listening")) == 1 and len(daemon.logged("following")) == 3


def test_a_group_takes_whole_characters_of_a_long_name():
    decoders.grouped("models/grouped")
    with group(2, "pipeline", {"daemon.name": "é" * 40}) as daemon:
        assert daemon.call("GET", "/v1/nodes")["nodes"][0]["group"]["name"] == "é" * 31


def descendants(process):
    children = Path(f"/proc/{process}/task/{process}/children").read_text().split()
    return [int(each) for child in children for each in (child, *descendants(child))]


def test_a_group_ends_when_a_rank_dies():
    decoders.grouped("models/grouped")
    with group(2, "tensor") as daemon:
        assert complete(daemon, "grouped", "One")
        os.kill(descendants(daemon.process.pid)[-1], signal.SIGKILL)
        assert daemon.process.wait(30) != 0
