"""motley generate on a mesh, against ONNX Runtime's greedy tokens."""

import decoders
import harness as h
import ranks as r

PROMPT = "A prompt that is long enough for the stages to take it in micro-batches. " * 2


def writes_alike(way, count, mesh, *flags):
    asked = ["generate", "model", "--prompt", PROMPT, "--max-tokens=8", "--ignore-end", *flags]
    result = r.report(way, count, mesh, *asked)
    assert result["tokens"] == decoders.greedy("model/model.onnx", result["prompt_tokens"], 8)
    assert result["copies_cache"] == ("--copy-cache" in flags)
    return result


def test_a_grid_writes_what_one_machine_does():
    decoders.grouped("model")
    result = writes_alike(r.on_processes, 4, "pipeline=2,tensor=2")
    assert result["mesh"]["micro_batches"] > 1 and min(r.shares(result, "flops")) > 0
    angles = decoders.LAYERS * decoders.CONTEXT * decoders.SIZE * 4  # both parts have these
    whole, held = r.weight_bytes("model/model.onnx"), r.shares(result, "weight_bytes")
    assert max(held) < 0.5 * whole and sum(held) < 1.05 * whole + angles
    assert r.shares(writes_alike(r.on_devices, 2, "data"), "flops")[1] == 0
    writes_alike(r.on_devices, 2, "auto")


def test_attention_that_is_spelled_out_runs_with_either_cache():
    decoders.spelled_out("model")
    for flags in [], ["--copy-cache"]:
        for mesh in "pipeline", "tensor":
            writes_alike(r.on_devices, 3, mesh, *flags)


def test_a_rank_that_lacks_the_model_is_named():
    decoders.grouped("first/model")
    h.negation("second/other.onnx")
    flags = ["generate", "model", "--prompt=a", "--mesh=tensor"]
    assert "motley: rank 1: model" in r.in_folders(["first", "second"], *flags, status=3).stderr
