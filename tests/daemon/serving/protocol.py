"""Every route and every kind of tensor, through Triton's own client."""

import json
from pathlib import Path

import ml_dtypes
import numpy as np
import tritonclient.http as triton
from harness import difference, floats, negation, node, save_model, value
from onnx import TensorProto

from .rig import Server, assert_same, configure, identity, refused, tensors

ROW = floats([[1, 2, 3]])
TYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64".split()


def extremes(dtype):
    if dtype == "bool":
        return np.array([True, False])
    if "int" in dtype:
        return np.array([np.iinfo(dtype).min, 0, 1, np.iinfo(dtype).max], dtype)
    kind = np.finfo(dtype)
    odd = [np.nan, np.inf, -np.inf, -0.0, 0.1, kind.min, kind.max, kind.smallest_subnormal]
    return np.array(odd, dtype)


def echo(server, model, array):
    """In and out, as binary and as JSON."""
    for binary_in in True, False:
        for binary_out in True, False:
            wanted = [triton.InferRequestedOutput("y", binary_data=binary_out)]
            result = server.client.infer(model, tensors({"x": array}, binary_in), outputs=wanted)
            assert ("data" in result.get_output("y")) != binary_out
            assert_same(result.as_numpy("y"), array)


def test_the_server_and_its_models_describe_themselves():
    negation("models/neg/3/model.onnx")
    with Server() as server:
        client = server.client
        assert client.is_server_live() and client.is_server_ready()
        about = client.get_server_metadata()
        assert about["name"] == "motley" and "binary_tensor_data" in about["extensions"]
        assert {"sequence", "sequence(string_id)"} <= set(about["extensions"])
        for version in "", "3":
            assert client.is_model_ready("neg", version)
            assert client.get_model_metadata("neg", version) == {
                "name": "neg",
                "versions": ["3"],
                "platform": "onnxruntime_onnx",
                "inputs": [{"name": "x", "datatype": "FP32", "shape": [-1, 3]}],
                "outputs": [{"name": "y", "datatype": "FP32", "shape": [-1, 3]}],
            }
            config = client.get_model_config("neg", version)
            assert config["input"][0]["data_type"] == "TYPE_FP32"
            assert config["parameters"]["rows"]["string_value"] == "proven independent"
            assert server.loaded() == set()
        result = client.infer("neg", tensors({"x": ROW}), "3", request_id='é"\\\n')
        head = result.get_response()
        assert (head["model_name"], head["model_version"], head["id"]) == ("neg", "3", 'é"\\\n')
        assert not client.is_model_ready("neg", "1") and not client.is_model_ready("other")
        with refused(404, 'no model "other"'):
            client.get_model_metadata("other")
        with refused(404, 'version "1"'):
            server.infer("neg", {"x": ROW}, model_version="1")


def test_every_type_comes_back_bit_for_bit_with_nan_and_infinity():
    for dtype in TYPES:
        identity(f"models/{dtype}.onnx", ["N"], dtype)
    identity("models/bfloat16.onnx", ["N"], TensorProto.BFLOAT16)
    with Server() as server:
        for dtype in TYPES:
            echo(server, dtype, extremes(dtype))
        brain = np.array([1.5, np.nan, -np.inf, 3e38], ml_dtypes.bfloat16)
        assert_same(server.infer("bfloat16", {"x": brain}), brain)


def test_scalars_and_empty_tensors_keep_their_shapes():
    identity("models/scalar.onnx", [])
    identity("models/matrix.onnx", ["N", "M"])
    save_model(
        "models/seven.onnx", [node("Neg", ["c"], "y")], [], [value("y", [])], {"c": floats(-7)}
    )
    with Server() as server:
        echo(server, "scalar", floats(2.5))
        for shape in (0, 3), (2, 0), (0, 0), (1, 1):
            echo(server, "matrix", np.ones(shape, np.float32))
        assert_same(server.infer("seven", {}), floats(7))


def test_large_tensors_pass_in_every_form_and_compression():
    identity("models/same.onnx", ["N"])
    random = np.random.default_rng(1)
    small, large = (random.standard_normal(size, np.float32) for size in (300, 1_200_000))
    with Server() as server:
        echo(server, "same", large[:50_000])
        assert_same(server.infer("same", {"x": large}), large)
        for sent in None, "gzip", "deflate":
            for asked in None, "gzip", "deflate":
                ways = {"request_compression_algorithm": sent}
                ways["response_compression_algorithm"] = asked
                assert_same(server.infer("same", {"x": small}, **ways), small)


def test_inputs_go_by_name_and_outputs_come_as_asked():
    nodes = [node("Sub", ["a", "b"], "less"), node("Add", ["a", "b"], "more")]
    ports = [[value(name, ["N"]) for name in names] for names in ("ab", ("less", "more"))]
    save_model("models/two.onnx", nodes, *ports)
    given = tensors({"b": floats([1])}, binary=False) + tensors({"a": floats([5])})
    with Server() as server:
        asked = [triton.InferRequestedOutput("more"), triton.InferRequestedOutput("less", False)]
        result = server.client.infer("two", given, outputs=asked, parameters={"own": "ignored"})
        assert [each["name"] for each in result.get_response()["outputs"]] == ["more", "less"]
        assert (result.as_numpy("less"), result.as_numpy("more")) == (4, 6)
        result = server.client.async_infer("two", given, outputs=asked[:1]).get_result()
        assert result.as_numpy("less") is None and result.as_numpy("more") == 6


def test_data_may_be_nested_or_come_first_and_a_body_may_be_raw():
    negation("models/neg.onnx")
    path = "/v2/models/neg/infer"
    with Server() as server:
        for data in [[1, 2, 3], [4, 5e0, 6.5]], [1, 2, 3, 4, 5, 6.5]:
            tensor = {"data": data, "datatype": "FP32", "name": "x", "shape": [2, 3]}
            body = "\ufeff" + json.dumps({"inputs": [tensor], "id": None}, indent=1)
            (output,) = server.call("POST", path, body.encode())["outputs"]
            assert (output["shape"], output["data"]) == ([2, 3], [-1, -2, -3, -4, -5, -6.5])
        raw = {"Inference-Header-Content-Length": "0"}
        assert server.request("POST", path, ROW.tobytes(), headers=raw).body.endswith(
            (-ROW).tobytes()
        )
        server.refuses(400, "8 raw bytes", "POST", path, bytes(8), headers=raw)


def test_classification_ranks_each_row_with_its_labels():
    identity("models/rank/1/model.onnx", ["N", 4])
    identity("models/flat.onnx", [2, 2], np.int32)
    configure("rank", 'max_batch_size: 2 output { name: "y" label_filename: "labels.txt" }')
    Path("models/rank/labels.txt").write_bytes('\ufeffcat \r\n\t"dog"\rñu'.encode())
    scores = floats([[0.5, 2, np.nan, 0.5], [-1, -3, 7, 8]])

    def ranks(model, array, count, binary=True):
        asked = [triton.InferRequestedOutput("y", binary, count)]
        got = server.infer(model, {"x": array}, outputs=asked)
        return (np.vectorize(bytes.decode)(got) if binary else got).tolist()

    with Server() as server:
        for binary in True, False:
            assert ranks("rank", scores, 3, binary) == [
                ['2.0:1:"dog"', "0.5:0:cat", "0.5:3"],
                ["8.0:3", "7.0:2:ñu", "-1.0:0:cat"],
            ]
        assert ranks("flat", np.int32([[1, 9], [4, 2]]), 99) == ["9:1", "4:2", "2:3", "1:0"]


def test_statistics_count_rows_runs_and_failures():
    negation("models/neg.onnx")
    difference("models/sub.onnx")
    with Server() as server:
        for rows in 1, 4, 4:
            server.infer("neg", {"x": np.ones((rows, 3), np.float32)})
        with refused(400):
            server.infer("neg", {"x": floats([1])})
        everything = server.client.get_inference_statistics()["model_stats"]
        assert [(each["name"], each["inference_count"]) for each in everything] == [
            ("neg", 9),
            ("sub", 0),
        ]
        (own,) = server.client.get_inference_statistics("neg", "1")["model_stats"]
        times = own["inference_stats"]
        assert own == everything[0] and own["execution_count"] == 3 and own["last_inference"] > 1e12
        assert (times["success"]["count"], times["fail"]["count"]) == (3, 1)
        assert 0 < times["compute_infer"]["ns"] + times["queue"]["ns"] <= times["success"]["ns"]
        assert server.batches("neg") == {1: 1, 4: 2}
        metrics = server.request("GET", "/metrics").body.decode()
        assert 'motley_model_rows_total{model="neg",version="1"} 9\n' in metrics


def test_traces_and_the_log_follow_their_settings():
    negation("models/neg.onnx")
    with Server() as server:
        client = server.client
        assert client.get_trace_settings()["trace_level"] == ["OFF"]
        client.update_trace_settings(settings={"trace_rate": "2"})
        client.update_trace_settings("neg", {"trace_level": ["TIMESTAMPS"], "trace_count": 2})
        assert client.get_trace_settings("neg")["trace_rate"] == "2"
        for number in range(7):
            server.infer("neg", {"x": ROW}, request_id=str(number))
        assert [event["id"] for event in server.logged("trace")] == ["1", "3"]
        assert client.update_trace_settings("neg", {"trace_rate": "1"})["trace_count"] == "0"
        server.infer("neg", {"x": ROW})
        assert len(server.logged("trace")) == 2
        assert client.update_trace_settings("neg", {"trace_level": None})["trace_level"] == ["OFF"]
        with refused(400, "trace_file"):
            client.update_trace_settings(settings={"trace_file": "trace.json"})
        assert client.get_log_settings()["log_info"] and not server.logged("request")
        assert client.update_log_settings({"log_verbose_level": 1})["log_verbose_level"] == 1
        with refused(400, "log_file"):
            client.update_log_settings({"log_file": "log.txt"})
        assert server.logged("request")


def test_shared_memory_and_strings_are_declined_in_words():
    negation("models/neg.onnx")
    identity("models/words.onnx", ["N"], TensorProto.STRING)
    with Server() as server:
        client = server.client
        assert (
            client.get_system_shared_memory_status() == client.get_cuda_shared_memory_status() == []
        )
        client.unregister_system_shared_memory()
        client.unregister_cuda_shared_memory("region")
        with refused(400, "shared memory is not offered"):
            client.register_system_shared_memory("region", "/key", 12)
        with refused(400, "shared memory is not offered"):
            client.register_cuda_shared_memory("region", "aGFuZGxl", 0, 12)
        with refused(404, "no region"):
            client.get_system_shared_memory_status("region")
        with refused(400, "shared memory is not offered"):
            client.infer("neg", [triton.InferInput("x", [1, 3], "FP32").set_shared_memory("r", 12)])
        with refused(400, "BYTES", "strings"):
            server.infer("neg", {"x": np.array([b"text"], object)})
        with refused(400, "string"):
            client.get_model_metadata("words")


def test_names_stay_text_in_answers_logs_and_metrics():
    name, port = '<b a="1">é\\ %s', 'in"\\\n%n'
    difference(f"models/{name}.onnx", names=(port, "b"))
    with Server() as server:
        result = server.client.infer(name, tensors({port: floats([3]), "b": floats([1])}))
        assert result.get_response()["model_name"] == name and result.as_numpy("y") == 2
        assert server.client.get_model_metadata(name)["inputs"][0]["name"] == port
        assert server.logged("model loaded")[0]["model"] == name
        assert 'model="<b a=\\"1\\">é\\\\ %s"' in server.request("GET", "/metrics").body.decode()
