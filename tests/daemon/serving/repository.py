"""The folder of models, their configs, and loading and unloading."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
from harness import difference, floats, node, save_model, unknown_operators, value
from motleyd import until

from .rig import Server, adder, assert_same, configure, identity, refused

ZEROS = {"x": floats([[0, 0, 0]])}
FIRST = {"x": np.array([0])}


def amount(server, model, version=""):
    return server.infer(model, ZEROS, model_version=version)[0, 0]


def table(name, number, mebibytes=1):
    ports = [value("x", ["N"], np.int64)], [value("y", ["N"])]
    weights = {"t": np.full(mebibytes << 18, number, np.float32)}
    return save_model(f"models/{name}.onnx", [node("Gather", ["t", "x"], "y")], *ports, weights)


def states(server):
    index = server.client.get_model_repository_index()
    return {(each["name"], each.get("version")): each["state"] for each in index}


def test_the_version_policy_picks_what_is_served():
    for name in "newest", "all", "some":
        for version in 1, 2, 10:
            adder(f"models/{name}/{version}/model.onnx", version)
    configure("all", "version_policy { all {} }")
    configure("some", "version_policy: { specific: { versions: [1, 2] } }")
    Path("models/notes.txt").write_text("no model")
    with Server() as server:
        served = [
            ("all", "1"),
            ("all", "2"),
            ("all", "10"),
            ("newest", "10"),
            ("some", "1"),
            ("some", "2"),
        ]
        assert states(server) == dict.fromkeys(served, "READY")
        assert all(amount(server, name, version) == int(version) for name, version in served)
        assert [amount(server, name) for name in ("newest", "all", "some")] == [10, 10, 2]


def test_a_model_is_found_when_it_appears_and_changes_only_when_loaded_again():
    with Server() as server:
        assert states(server) == {}
        adder("models/add.onnx", 1)
        assert amount(server, "add") == 1
        adder("models/add.onnx", 2)
        assert amount(server, "add") == 1
        server.client.load_model("add")
        assert amount(server, "add") == 2
        Path("models/add.onnx").write_bytes(b"half written")
        with refused(400, 'model "add" cannot be loaded'):
            server.client.load_model("add")
        assert amount(server, "add") == 2
        adder("models/add.onnx", 3)
        server.client.unload_model("add")
        assert states(server) == {("add", "1"): "UNAVAILABLE"} and not server.client.is_model_ready(
            "add"
        )
        assert server.call("POST", "/v2/repository/index", {"ready": True}) == []
        with refused(400, "was unloaded"):
            amount(server, "add")
        server.client.load_model("add")
        assert amount(server, "add") == 3
        for route in server.client.load_model, server.client.unload_model:
            with refused(404, 'no model "absent"'):
                route("absent")


def test_a_loaded_model_outlives_its_file_of_weights():
    path = table("outside", 7)
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="weights.bin")
    with Server() as server:
        assert server.infer("outside", FIRST) == 7
        Path("models/weights.bin").write_bytes(b"")
        assert server.infer("outside", {"x": np.array([200_000])}) == 7


def test_a_client_may_load_its_own_config_or_files():
    adder("models/add/1/model.onnx", 1)
    content = Path(adder("upload.onnx", 5)).read_bytes()
    with Server() as server:
        client = server.client

        def upload(files):
            client.load_model("new", server.as_admin, config="{}", files=files)

        config = client.get_model_config("add")
        client.load_model("add", config=json.dumps(config))
        assert client.get_model_config("add") == config
        client.load_model("add", config='{"maxBatchSize": 2}')
        with refused(400, "max_batch_size is 2"):
            server.infer("add", {"x": np.ones((3, 3), np.float32)})
        upload({"file:4/model.onnx": content})
        assert amount(server, "new", "4") == 5
        for files, words in [
            ({"file:../1/model.onnx": content}, "within the model's folder"),
            ({"file:readme": b"text"}, "no version to serve"),
            ({"file:1/model.onnx": content[:40]}, "cannot be loaded"),
        ]:
            with refused(400, words):
                upload(files)
        accented = {"parameters": {"config": "{}", "file:1/model.onnx": "\u00e9\u00e9"}}
        server.refuses(400, "in base64", "POST", "/v2/repository/models/new/load", accented)
        assert amount(server, "new") == 5
        client.unload_model("new")
        until(lambda: not list(server.data.glob("uploaded-models/*")))
        with refused(404):
            amount(server, "new")


def test_a_config_as_people_write_it_shapes_the_model():
    identity("models/flat/1/net.onnx", ["N", 6])
    difference("models/sub/1/model.onnx", default=[1])
    configure("sub", 'input [ { name: "a" }, { name: "b" } ]')
    lines = [
        "\ufeff# Clients send matrices.",
        'name: \'flat\' platform: "onnxruntime_" "onnx"; max_batch_size: 0x4',
        'default_model_filename: "net.onnx"',
        'input: [{ name: "x", data_type: TYPE_FP32, dims: [2, 3], reshape: { shape: [6] } }]',
        'output < name: "y" dims: 3 dims: 2 reshape { shape: 6 } >',
        "instance_group [ { count: 3, kind: KIND_CPU }, ]",
        "optimization { graph { level: 1 } }  # no line end",
    ]
    configure("flat", "\r\n".join(lines))
    array = np.arange(12, dtype=np.float32)
    with Server() as server:
        assert_same(server.infer("flat", {"x": array.reshape(2, 2, 3)}), array.reshape(2, 3, 2))
        config = server.client.get_model_config("flat")
        assert (config["max_batch_size"], config["instance_group"][0]["count"]) == (4, 3)
        (warning,) = server.logged("fields of a model's config have no effect here")
        assert warning["fields"] == ["optimization"]
        assert server.infer("sub", {"a": floats([5]), "b": floats([3])}) == 2


def test_a_model_that_cannot_be_served_says_why_and_spoils_no_other():
    faults = {
        "\n\nmax_batch_size 4": "config.pbtxt: line 3: expected ':'",
        "# a note\r\r\nmax_batch_size 4": "line 3: expected ':'",
        'input { name: "x"': "the file ends before",
        "max_batchsize: 4": 'no field "max_batchsize"',
        "max_batch_size: -1": '"max_batch_size" must be a whole number',
        'name: "other"': 'it names the model "other"',
        'platform: "ensemble"': "only ONNX models are served",
        'input { name: "z" }': 'the input "z", which the model does not have',
        'input { name: "x" data_type: TYPE_INT32 }': "INT32 in the config, but FP32 in the model",
        'input { name: "x" dims: [-1, 4] }': "by the config",
        'input { name: "x" optional: true }': '"optional" of an input is not supported',
        'output { name: "y" label_filename: "../x" }': "leads outside",
        'output { name: "y" label_filename: "gone" }': "gone: No such file",
        'output { name: "y" label_filename: "latin" }': "latin: line 2 is not UTF-8",
        "version_policy { specific { versions: 5 } }": "no version to serve",
        'parameters { key: "devices" value { string_value: "abacus" } }': "abacus",
    }
    for number, text in enumerate(faults):
        adder(f"models/{number}/1/model.onnx", 1)
        configure(str(number), text)
        Path(f"models/{number}/latin").write_bytes("tea\ncafé".encode("latin-1"))
    unknown_operators("models/odd.onnx")
    adder("models/good.onnx", 1)
    with Server() as server:
        for name, words in [*enumerate(faults.values()), ("odd", "Frobnicate")]:
            assert not server.client.is_model_ready(str(name))
            with refused(400, words):
                amount(server, str(name))
        assert [name for (name, _), state in states(server).items() if state == "READY"] == ["good"]
        assert server.client.is_server_ready() and amount(server, "good") == 1
        adder("models/odd.onnx", 2)
        assert amount(server, "odd") == 2


def test_the_model_used_longest_ago_makes_room_and_comes_back_on_demand():
    for number, name in enumerate("abc"):
        table(name, number)
    table("huge", 9, mebibytes=3)
    Path("motleyd.conf").write_text('serving = { memory_limit = "2.5MiB"; };\n')

    def set_limit(limit, count):
        Path("motleyd.conf").write_text(f'serving = {{ memory_limit = "{limit}"; }};\n')
        server.process.send_signal(signal.SIGHUP)
        until(lambda: len(server.logged("reloaded")) == count)

    with Server("--config", "motleyd.conf") as server:
        for name, loaded in ("a", "a"), ("b", "ab"), ("a", "ab"), ("c", "ac"), ("b", "bc"):
            assert server.infer(name, FIRST) == "abc".index(name)
            assert server.loaded() == set(loaded)
        assert server.client.is_model_ready("a") and not server.client.is_model_ready("huge")
        with refused(400, "serving.memory_limit is 2.5"):
            server.infer("huge", FIRST)
        assert server.loaded() == set("bc")
        set_limit("1.5MiB", 1)
        assert server.loaded() == {"b"}
        set_limit("8MiB", 2)
        assert server.infer("huge", FIRST) == 9


def test_clients_of_more_models_than_fit_are_all_answered_while_one_is_reloaded():
    for number in range(3):
        table(str(number), number)

    def client(seed):
        for number in np.random.default_rng(seed).integers(3, size=15):
            assert server.send(number, FIRST).result().as_numpy("y") == number
            assert sum(each["bytes"] for each in figures()) < 1.5 * 2**20

    def figures():
        connection = server.connect()
        connection.request("GET", "/v1/stats")
        return json.load(connection.getresponse())["models"]

    with Server(memory_limit="1.5MiB") as server, ThreadPoolExecutor(4) as clients:
        done = clients.map(client, range(4))
        for _ in range(5):
            server.client.load_model("0")
        list(done)
        assert len(server.logged("model unloaded")) >= 5
