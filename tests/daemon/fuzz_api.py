"""Runs Schemathesis against a daemon that has a model, a blob and a job. See scripts/test-api."""

import collections
import contextlib
import json
import random
import sys
import tempfile
from pathlib import Path

import decoders
import schemathesis
import schemathesis.cli
from harness import floats, negation
from motleyd import Daemon, until

CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
]
MARKET = "/v1/market/"
TENSOR = {"name": "x", "datatype": "FP32", "shape": [1, 3], "data": [1, 2, 3]}
HELLO = {"protocol": 1, "instance": "spare", "description": {"cores": 1, "kinds": ["spare"]}}


class Guide:
    """Made-up names meet only 404, so most cases get the name of something that is there, and a
    body that is partly right. What a case may destroy is a spare, made anew for it."""

    def __init__(self, daemon):
        self.daemon, self.dice = daemon, random.Random(1)
        (token,) = daemon.call("GET", "/v1/tokens")["tokens"]
        self.own_token = token["id"]
        self.node = daemon.call("GET", "/v1/nodes")["nodes"][0]["name"]
        model, rows = daemon.put(Path("neg.onnx").read_bytes()), daemon.put(floats([[1, 2, 3]]))
        self.job = {"kind": "inference", "model": model, "inputs": {"x": rows}}
        self.job_id = daemon.wait(daemon.submit(**self.job))["id"]
        self.function = {
            "inputs": {"app.py": daemon.put(b"def handler(argument): return 1")},
            "parameters": {"runtime": "python", "handler": "app.handler"},
        }
        daemon.add_owner("spare")
        for owner in "admin", "spare":
            daemon.call("POST", f"{MARKET}deposit", {"owner": owner, "amount": "1000"})
        daemon.call("PATCH", f"{MARKET}nodes/{self.node}", {"provider": "spare"})
        daemon.call("POST", f"{MARKET}listings", self.market_body("listings"))
        daemon.call("POST", f"{MARKET}stake", {"owner": "spare", "amount": "100"})

    def market_body(self, path):
        """Made-up amounts would soon leave no funds and no hours, so most cases get these."""
        hours = {"resource": "core", "quantity": "0.001"}
        return {
            "orders": hours | {"owner": "spare", "side": "buy", "price": "0.001"},
            "orders/{id}": {"price": "0.002"},
            "auctions": hours | {"reserve": "0.001", "until": "1h"},
            "auctions/{id}/bids": {"owner": "admin", "price": "1", "quantity": "0.001"},
            "listings": {"resource": "core", "quantity": "1"},
            "nodes/{name}": {"provider": "spare"},
            "tariffs": {"owner": "spare", "tariff": "0.1"},
            "allow": {"owner": "spare", "amount": "1", "period": "1h"},
            "report": {"owner": "spare", "outcome": "completed"},
        }.get(path, {"owner": "spare", "amount": "0.001"})

    def market_names(self, path):
        kind = path.split("/")[0]
        if kind == "nodes":
            return {"name": self.node}
        made = self.daemon.request("POST", f"/v1/market/{kind}", self.market_body(kind))
        return {"id": json.loads(made.body).get("id", "1")}

    def join(self, name):
        joined = self.daemon.call("POST", "/v1/worker/join", HELLO | {"name": name})
        return {"node": joined["node"], "epoch": joined["epoch"]}

    def lease(self):
        """Of a job that only a made-up worker can take."""
        own = self.join("holder")
        self.daemon.submit(kind="spare", model=self.job["model"])
        poll = own | {"held": [], "wait": True}
        shifts = until(lambda: self.daemon.call("POST", "/v1/worker/sync", poll).get("shifts"))
        return own | {key: shifts[0]["jobs"][0][key] for key in ("job", "generation")}

    def names(self, method, path):
        """By the name of the parameter."""
        if path.startswith(MARKET):
            return self.market_names(path.removeprefix(MARKET))
        if path.startswith("/v1/models/"):
            return {"model": "speaker"}
        if path.startswith("/v1/tokens/"):
            return {"id": self.daemon.call("POST", "/v1/tokens", {"owner": "spare"})["id"]}
        if path.startswith("/v1/nodes/") and method == "DELETE":
            self.daemon.call("POST", "/v1/worker/leave", self.join("gone"))
            return {"name": "gone"}
        if path.startswith("/v1/functions/"):
            self.daemon.request("PUT", "/v1/functions/spare", self.function)
        if path.startswith("/v1/kernels/"):
            self.daemon.request("DELETE", "/v1/kernels/spare")
            self.daemon.request("POST", "/v1/kernels", {"id": "spare"})
            return {"id": "spare"}
        if path.startswith("/v1/blobs/") and method == "DELETE":
            return {"cid": self.daemon.put(b"spare")}
        return {
            "model": "spare" if "/repository/" in path else "neg",
            "version": "1",
            "id": self.job_id,
            "cid": self.job["model"],
            "name": self.node if path.startswith("/v1/nodes/") else "spare",
            "file": "attempt.js" if "/volunteer/" in path else "app.js",
        }

    def steer(self, case):
        given = case.path_parameters or {}
        # Schemathesis reuses what answers have told it, so it knows these.
        needed = (self.own_token, "admin", "neg", self.job["model"], *self.job["inputs"].values())
        if given and (self.dice.random() < 0.8 or any(each in needed for each in given.values())):
            names = self.names(case.method.upper(), case.path)
            given.update((key, names[key]) for key in given.keys() & names)
        if case.path == f"{MARKET}quote" and self.dice.random() < 0.3:
            case.query = {"core": "1"}
        if case.path.startswith("/v1/worker/blobs") and self.dice.random() < 0.3:
            case.query = self.lease()
        elif case.query and not case.path.startswith("/v1/usage") and self.dice.random() < 0.8:
            case.query.pop("node", None)
        if not isinstance(case.body, dict) or self.dice.random() < 0.3:
            return
        if case.path.startswith(MARKET):
            case.body = self.market_body(case.path.removeprefix(MARKET))
            case.headers.pop("Idempotency-Key", None)
        elif case.path == "/v1/jobs":
            case.body = case.body | self.job
        elif case.path == "/v1/functions/{name}":
            case.body = case.body | self.function
        elif case.path == "/v1/worker/join":
            case.body = case.body | HELLO | {"name": "spare"}
        elif case.path.startswith("/v1/worker/"):
            case.body = case.body | self.join("spare")
            case.body.pop("wait", None)
        elif case.path.endswith("/completions"):
            said = (
                {"messages": [{"role": "user", "content": "a"}]}
                if "chat" in case.path
                else {"prompt": "a"}
            )
            case.body = (said if self.dice.random() < 0.2 else case.body) | {"model": "speaker"}
        elif case.path.endswith("/infer"):
            case.body = case.body | {"inputs": [TENSOR]}
            case.headers.pop("Inference-Header-Content-Length", None)


def fuzz(daemon, options):
    guide, statuses = Guide(daemon), collections.defaultdict(collections.Counter)

    @schemathesis.hook
    def before_call(context, case, kwargs):
        guide.steer(case)

    @schemathesis.hook
    def after_call(context, case, response):
        statuses[case.operation.label][response.status_code] += 1

    words = ["run", f"{daemon.url}/openapi.json", f"--checks={','.join(CHECKS)}"]
    words += [f"--header=Authorization: Bearer {daemon.token}", "--seed=1", "--max-examples=50"]
    words += ["--generation-database=none", "--phases=examples,coverage,fuzzing", "--warnings=off"]
    try:
        schemathesis.cli.schemathesis.main([*words, *options])
    except SystemExit as end:
        assert not end.code, "Schemathesis found faults"
    unproven = [
        route
        for route, counts in statuses.items()
        if not counts[200] and "sharedmemory/region/" not in route
    ]
    assert statuses and not unproven, f"no case of these succeeded: {unproven}"
    assert daemon.call("GET", "/v1/stats")["http"]["failed"] == 0
    assert daemon.call("GET", f"{MARKET}audit")["balanced"]
    print(f"{len(statuses)} routes; answers: {dict(sum(statuses.values(), collections.Counter()))}")


with tempfile.TemporaryDirectory(prefix="motley-api-") as folder, contextlib.chdir(folder):
    negation("neg.onnx")
    negation("spare.onnx")
    decoders.reciting("speaker", "abc")
    with Daemon("--models", folder, settings={"market": "spot"}) as running:
        fuzz(running, sys.argv[1:])
