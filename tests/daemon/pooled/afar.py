"""Jobs of each kind on a worker, and TLS between nodes."""

import http.client
import json
import ssl
import sys
from pathlib import Path

import harness as h
import numpy as np
import tap
from certificates import certify
from jobs.inference import with_external_weights
from motleyd import until
from serving.rig import adder

from .distributed import training
from .farm import Farm
from .routing import infer

sys.path.append(str(h.SOURCE / "tests/runner"))
from kinds import common, containers, webassembly


def test_a_models_files_travel_with_it_and_training_sends_its_own_back():
    with Farm() as farm:
        farm.worker("a")
        model, weights = map(farm.put, with_external_weights("w/data"))
        manifest = farm.put(json.dumps({"net.onnx": model, "w/data": weights}).encode())
        job = farm.submit(
            kind="inference", model=manifest, inputs={"a": farm.put(h.floats([5, 7]))}
        )
        assert np.array_equal(farm.array(farm.wait(job)["outputs"]["y"]), [4, 5])
        trained = farm.wait(farm.submit(**training(farm, epochs=1)))
        assert {"model.onnx", "report.json", "checkpoints/state"} <= set(trained["outputs"])


def test_programs_run_in_a_workers_sandbox():
    with Farm() as farm:
        if refused := farm.worker("a").logged("a kind of job is refused"):
            raise tap.Skip(refused[0]["reason"])
        code = "open('empty', 'w'); open('big', 'wb').write(b'x' * 100000); print('said')"
        job = farm.wait(common.script(farm, code))
        assert common.outputs(farm, job) == {"empty": b"", "big": b"x" * 100000}
        assert farm.log_of(job["id"]) == ["said"]
        common.failure(farm, webassembly.run(farm, entry="leave"), "9")
        assert containers.printed(farm, containers.contain(farm, command="echo in")) == ["in"]
        inputs = {"app.py": farm.put(b"def twice(number, context): return 2 * number")}
        asked = {"runtime": "python", "handler": "app.twice", "argument": 21}
        job = farm.submit(kind="function", inputs=inputs, parameters=asked)
        assert common.result(farm, job) == 42


def test_nodes_speak_tls_to_those_whom_they_can_verify():
    Path("models").mkdir(exist_ok=True)
    adder("models/add.onnx", 10)
    cert, key = certify(Path.cwd())
    secure = {"daemon__tls_cert_file": cert, "daemon__tls_key_file": key}
    with Farm(pool__ca_file=cert, **secure) as farm:
        context = ssl.create_default_context(cafile=cert)
        farm.connection = http.client.HTTPSConnection(farm.address, timeout=60, context=context)
        with farm.make_worker("doubter") as doubter:
            (line,) = until(lambda: doubter.logged("a coordinator does not serve this worker"))
            assert "certificate" in line["error"] and farm.call("GET", "/v1/nodes")["nodes"] == []
        farm.worker("a", "--models", "models", pool__ca_file=cert, **secure)
        job = farm.wait(farm.probe(does={"bytes": 100000}, inputs={"in": farm.put(bytes(99999))}))
        assert farm.content(job["outputs"]["bulk"]) == bytes(100000)
        until(lambda: farm.request("GET", "/v2/models/add").status == 200)
        assert infer(farm).getheader("Motley-Node") == "a"
