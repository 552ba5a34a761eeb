"""The kind of job that runs a model over a data set."""

import json
from pathlib import Path

import harness as h
import numpy as np
import onnx

from .rig import Rig


def rows(count, width=3):
    return np.random.default_rng(count).normal(size=(count, width)).astype(np.float32)


def result(rig, name="y", **job):
    job_id = rig.submit(**job)
    return rig.array(rig.wait(job_id)["outputs"][name]), "\n".join(rig.log_of(job_id))


def centring():
    """y = x - its mean over the rows, so no row stands alone."""
    nodes = [h.node("ReduceMean", ["x"], "m", axes=[0]), h.node("Sub", ["x", "m"], "y")]
    return h.save_model("centre.onnx", nodes, [h.value("x", ["N", 3])], [h.value("y", ["N", 3])])


def test_a_data_set_of_any_length_gives_the_result_of_one_run():
    with Rig() as rig:
        for count in 0, 1, 32, 33, 100_000:
            got, log = result(rig, **rig.inference(h.negation(), x=rows(count)))
            np.testing.assert_array_equal(got, -rows(count), strict=True)
        h.assert_has(log, "100000 rows go in 3125 batches", "placed on cpu")
        got, _ = result(rig, **rig.inference(h.negation(shape=(1, 3)), x=rows(5)))
        np.testing.assert_array_equal(got, -rows(5), strict=True)
        got, _ = result(rig, **rig.inference(h.negation(shape=()), x=h.floats(2)))
        np.testing.assert_array_equal(got, h.floats(-2), strict=True)


def test_rows_that_depend_on_each_other_are_cut_only_at_the_jobs_word():
    x = rows(100)
    with Rig() as rig:
        job = rig.inference(centring(), x=x)
        got, log = result(rig, **job)
        np.testing.assert_allclose(got, x - x.mean(0), atol=1e-5)
        h.assert_has(log, "all rows go in at once")
        got, _ = result(rig, **job, parameters={"batch_size": 60.0})
        want = np.concatenate([part - part.mean(0) for part in (x[:60], x[60:])])
        np.testing.assert_allclose(got, want, atol=1e-5)


def test_inputs_are_read_as_people_save_them():
    x = rows(40)
    forms = [x.astype(np.float64), x.astype(">f4"), np.asfortranarray(x)]
    forms.append(Path(h.pb("x.pb", x)).read_bytes())
    with Rig() as rig:
        for form in forms:
            got, _ = result(rig, **rig.inference(h.negation(), x=form))
            np.testing.assert_array_equal(got, -x, strict=True)


def test_an_input_with_a_default_may_be_given_or_not():
    with Rig() as rig:
        model, a = h.difference(default=[1, 1]), h.floats([5, 7])
        assert list(result(rig, **rig.inference(model, a=a))[0]) == [4, 6]
        assert list(result(rig, **rig.inference(model, a=a, b=a))[0]) == [0, 0]


def with_external_weights(location):
    model = onnx.load(h.difference(default=[1, 2]))
    (weights,) = model.graph.initializer
    content = weights.raw_data
    onnx.external_data_helper.set_external_data(weights, location)
    weights.ClearField("raw_data")
    return model.SerializeToString(), content


def test_a_manifest_brings_a_models_files_and_reaches_no_others():
    with Rig() as rig:
        job = {"kind": "inference", "inputs": {"a": rig.put(h.floats([5, 7]))}}
        model, weights = map(rig.put, with_external_weights("w/data"))
        files = {"net.onnx": model, "w/data": weights}
        for text in json.dumps(files), "\ufeff" + json.dumps({"model": "net.onnx", "files": files}):
            assert list(result(rig, **job, model=rig.put(text.encode()))[0]) == [4, 5]
        reason = rig.fails(rig.submit(**job, model=model), "w/data")["reason"]
        assert str(rig.data) not in reason
        for location in "../../admin.token", str(rig.token_file):
            thief = rig.put(with_external_weights(location)[0])
            rig.fails(rig.submit(**job, model=thief), "admin.token")
        for name in "../x", "/x", "a//b", ".", "net.onnx/x":
            manifest = rig.put(json.dumps(files | {name: weights}).encode())
            rig.refuses(400, "manifest", "POST", "/v1/jobs", job | {"model": manifest})
        rig.refuses(400, "line 1", "POST", "/v1/jobs", job | {"model": rig.put(b'{"a": ')})
        text = json.dumps(files | {str(i): weights for i in range(1000)})
        for start in "", "\n ", "\ufeff":
            large = rig.put((start + text).encode())
            rig.fails(rig.submit(**job, model=large), "a manifest has at most 64 KiB")
        assert not list((rig.data / "scratch").iterdir())


def test_a_job_that_cannot_work_fails_once_with_the_cause():
    Path("text.onnx").write_text("hello\n")
    negation = h.negation()
    with Rig() as rig:
        for model, inputs, words in [
            (negation, {}, 'missing input "x"'),
            (negation, {"x": rows(1), "z": rows(1)}, 'unknown input "z"'),
            (negation, {"x": rows(2, 4)}, '"x"'),
            (negation, {"x": b"1,2,3\n"}, 'the input "x"'),
            (negation, {"x": b""}, 'the input "x"'),
            ("text.onnx", {"x": rows(1)}, "model.onnx"),
            (h.unknown_operators(), {"x": h.floats([1])}, "Frobnicate"),
        ]:
            assert rig.fails(rig.submit(**rig.inference(model, **inputs)), words)["attempts"] == 1
        job = rig.inference(negation, x=rows(1))
        for parameters in *({"batch_size": size} for size in (0, "2", 2.5)), {"batchsize": 2}:
            rig.refuses(400, "batch_size", "POST", "/v1/jobs", job | {"parameters": parameters})


def test_a_long_data_set_shows_progress_and_can_be_cancelled():
    with Rig() as rig:
        job = rig.inference(
            h.negation(shape=("N", 1), dtype=np.int8), x=np.ones((1 << 24, 1), "i1")
        )
        job_id = rig.submit(**job, parameters={"batch_size": 1})
        assert 0 <= rig.reach(job_id, "running")["progress"] < 1
        rig.call("DELETE", f"/v1/jobs/{job_id}")
        rig.wait(job_id, "cancelled")


def test_a_repeated_inference_comes_from_the_cache():
    with Rig() as rig:
        job = rig.inference(h.negation(), x=rows(2)) | {"cache": True}
        assert [rig.wait(rig.submit(**job))["cached"] for _ in range(2)] == [False, True]


def test_a_job_with_a_card_runs_on_it():
    with Rig(plugins__sim__devices="h100", devices="cpu,sim") as rig:
        job = rig.inference(h.negation(), x=rows(50))
        got, log = result(rig, **job, requirements={"gpus": 1, "prefer": ["sim"]})
        np.testing.assert_array_equal(got, -rows(50))
        h.assert_has(log, "placed on " + rig.call("GET", "/v1/nodes/here")["gpus"][0]["device"])
