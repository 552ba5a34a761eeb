"""Real models, quantised ones, and the benchmark's networks: each mesh against one machine."""

import functools
from pathlib import Path

import decoders
import harness as h
import mesh as mesh_benchmark
import networks
import numpy as np
import onnx
import ranks as r
import tap

MODELS = h.SOURCE.resolve().parent / "shared/models"
MESHES = [(3, "data"), (3, "pipeline"), (2, "tensor"), (3, "tensor"), (4, "pipeline=2,tensor")]
HAVE_ROWS = {"basic_pitch", "magika", "ppocr_cls", "yunet"}
REFUSED = {"silero_vad": {"pipeline", "tensor"}, "lstm_bidirectional": {"tensor"}}


def results(report):
    return [np.load(output["file"]) for output in report["outputs"]]


def runs_alike(model, inputs, refused=()):
    flags = ["run", model, *inputs, "--output-dir=out"]
    alone = results(h.report(*flags))
    for count, mesh in [*MESHES, (2, "auto")]:
        if any(axis in mesh for axis in refused):
            r.fails(r.on_processes, count, mesh, 4, ["mesh"], *flags)
            continue
        for path in Path("out").iterdir():
            path.unlink()
        for got, wanted in zip(
            results(r.report(r.on_processes, count, mesh, *flags)), alone, strict=True
        ):
            tolerance = 1e-3 if wanted.dtype == np.float16 else 2e-5
            np.testing.assert_allclose(
                got, wanted, atol=tolerance * np.abs(wanted).max(), strict=True
            )


def real_model(folder):
    graph = onnx.load(folder / "model.onnx", load_external_data=False).graph
    stored = {each.name for each in graph.initializer}
    names = [each.name for each in graph.input if each.name not in stored]
    case = max(folder.glob("test_data_set_*"))
    inputs = [f"--input={name}={case}/input_{i}.pb" for i, name in enumerate(names)]
    refused = REFUSED.get(folder.name, set()) | (set() if folder.name in HAVE_ROWS else {"data"})
    runs_alike(folder / "model.onnx", inputs, refused)


def test_quantised_products_are_cut_by_their_columns():
    r.blocks("float.onnx", width=128, hidden=224)
    h.npy("x.npy", r.normal(5, 128))
    for bits in 8, 4, 1:
        h.motley("compress", "float.onnx", "--bits", bits, "--output=model.onnx")
        runs_alike("model.onnx", ["--input=x.npy"])
        two = r.report(r.on_processes, 2, "tensor", "run", "model.onnx", "--input=x.npy")
        one = r.report(r.on_processes, 1, "tensor", "run", "model.onnx", "--input=x.npy")
        assert max(r.shares(two, "weight_bytes")) < 0.55 * r.shares(one, "weight_bytes")[0]


def test_networks_with_odd_sizes_and_with_attention():
    h.npy("x.npy", r.normal(1, 3, 197, 163))
    runs_alike(networks.save(networks.odd_network(), Path("odd.onnx")), ["--input=x.npy"], ["data"])
    h.npy("ids.npy", np.arange(128)[None] * 200)
    h.npy("ones.npy", np.ones((1, 128), np.int64))
    inputs = ["input_ids=ids.npy", "attention_mask=ones.npy", "token_type_ids=ones.npy"]
    runs_alike(
        networks.write("minilm_l6", Path()), [f"--input={each}" for each in inputs], ["data"]
    )


def test_decoders_of_each_kind():
    decoders.grouped("packed", window=9, packed=True)
    decoders.spelled_out("spelled", window=9)
    for folder in "packed", "spelled":
        flags = ["generate", folder, "--prompt", "Long enough for two steps. " * 30, "--seed=1"]
        alone = h.report(*flags, "--max-tokens=20")["tokens"]
        for count, mesh in MESHES:
            assert (
                r.report(r.on_processes, count, mesh, *flags, "--max-tokens=20")["tokens"] == alone
            )


def test_a_pipeline_in_four_bits_writes_what_one_thread_does():
    """The prompt is too short for micro-batches."""
    decoders.grouped("model")
    Path("model/model.onnx").rename("float.onnx")
    h.motley("compress", "float.onnx", "--bits=4", "--output=model/model.onnx")
    flags = "generate model --prompt=Short --seed=1 --max-tokens=200 --ignore-end --threads=1"
    shared = r.report(r.on_processes, 2, "pipeline", *flags.split())
    assert shared["tokens"] == h.report(*flags.split())["tokens"]


def test_a_convolutional_network_with_statistics_learns_alike():
    net = networks.ImageNetwork("small")
    x = net.node("Relu", net.convolve(net.input("x", [8, 3, 9, 9]), (3, 10), 3))
    x = net.node("Relu", net.node("Add", net.convolve(x, (10, 10), 3), x))
    networks.save(net.classify(net.convolve(x, (10, 14), 3, 2), 14, 8), Path("model.onnx"))
    h.npy("x.npy", r.normal(24, 3, 9, 9))
    h.npy("y.npy", np.arange(24) % 3)
    flags = "train model.onnx --data x.npy --labels y.npy --epochs 2 --optimizer sgd".split()
    h.motley(*flags, "--output=alone.onnx")
    for count, mesh in MESHES[1:]:
        r.report(r.on_processes, count, mesh, *flags, "--output=out.onnx")
        for name, array in r.weights_of("out.onnx").items():
            np.testing.assert_allclose(array, r.weights_of("alone.onnx")[name], atol=2e-5)


def test_replicas_of_the_same_rows_have_one_machines_statistics():
    net = networks.ImageNetwork("small")
    model = net.classify(
        net.node("Relu", net.convolve(net.input("x", [1, 3, 9, 9]), (3, 10), 3)), 10
    )
    networks.save(mesh_benchmark.free_batch(model), Path("model.onnx"))
    h.npy("x.npy", np.tile(r.normal(8, 3, 9, 9), (3, 1, 1, 1)))
    h.npy("y.npy", np.tile(np.arange(8), 3))
    flags = "train model.onnx --data x.npy --labels y.npy --epochs 5 --optimizer sgd --keep-order"
    h.motley(*flags.split(), "--batch-size=24", "--output=alone.onnx")
    told = r.on_processes(3, *flags.split(), "--batch-size=24", "--output=out.onnx", "--mesh=data")
    assert "statistics of its own rows" in told.stderr
    for name, array in r.weights_of("out.onnx").items():
        np.testing.assert_allclose(array, r.weights_of("alone.onnx")[name], atol=2e-5)


def missing():
    raise tap.Skip("../shared/models is missing")


REAL = {
    f"test_{each.parent.name}": functools.partial(real_model, each.parent)
    for each in sorted(MODELS.glob("*/model.onnx"))
}
h.run_tests(globals(), REAL or {"test_real_models": missing})
