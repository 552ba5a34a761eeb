"""The first inputs of the daemon's fuzzers, and the models that it serves to them."""

import base64
import gzip
import hashlib
import io
import json
import struct
import zlib
from pathlib import Path

import decoders
import numpy as np
from harness import negation, node, save_model, value

SOURCE = Path(__file__).resolve().parents[2]
KINDS = {"FP32": "f4", "FP16": "f2", "FP64": "f8", "INT8": "i1", "UINT64": "u8", "BOOL": "?"}
CONFIGS = {
    "neg": """name: "neg" backend: "onnxruntime" max_batch_size: 8 # rows
        input [ { name: "x" data_type: TYPE_FP32 dims: [ 3 ] reshape: { shape: [ 3 ] } } ]
        output { name: 'y' data_type: TYPE_FP32 dims: 3 label_filename: "labels.txt" }
        version_policy: { latest { num_versions: 2 } } instance_group [{ count: 1 kind: KIND_CPU }]
        dynamic_batching { priority_levels: 3 default_priority_level: 2
          default_queue_policy { max_queue_size: 0x10 default_timeout_microseconds: 900000 } }
        parameters { key: "batching" value: { string_value: "a\\165to" } }""",
    "sum": """max_batch_size: 8 sequence_batching { max_sequence_idle_microseconds: 5000000
        state { input_name: "before" output_name: "after" data_type: TYPE_FP32 dims: 1
          initial_state { data_type: TYPE_FP32 dims: 1 zero_data: true name: "none" } }
        control_input { name: "start"
          control { kind: CONTROL_SEQUENCE_START fp32_false_true: [ 0, 1.0 ] } } }""",
}


def save_models(folder):
    negation(f"{folder}/neg/1/model.onnx")
    nodes = [node("Sum", ["x", "before", "start"], "after"), node("Identity", ["after"], "y")]
    ports = [
        [value(name, ["N", 1]) for name in names]
        for names in (("x", "before", "start"), ("y", "after"))
    ]
    save_model(f"{folder}/sum/1/model.onnx", nodes, *ports)
    for name, config in CONFIGS.items():
        Path(folder, name, "config.pbtxt").write_text(config)
    Path(folder, "neg/labels.txt").write_text("a\nb\nc\n")
    for name, kind in KINDS.items():
        ports = [[value(port, ["N", "M"], np.dtype(kind).type)] for port in "xy"]
        save_model(f"{folder}/{name}.onnx", [node("Identity", ["x"], "y")], *ports)
    Path(folder, "poet").mkdir(exist_ok=True)
    decoders.reciting(Path(folder, "poet"), "A é!")


def connections():
    def message(line, *headers, body=b"", is_chunked=False):
        if is_chunked:
            parts = [b"%x;a=b\r\n%s\r\n" % (len(part), part) for part in (body[:9], body[9:])]
            body = b"".join(parts) + b"0\r\nX-Note: late\r\n\r\n"
        length = "Transfer-Encoding: chunked" if is_chunked else f"Content-Length: {len(body)}"
        lines = [f"{line} HTTP/1.1", "Host: localhost:80", *headers, length, "", ""]
        return "\r\n".join(lines).encode() + body

    text = json.dumps({"a": "bc" * 490}).encode()
    codings = {"identity": b'{"a": [1, 2.5]}', "deflate": zlib.compress(text * 2)}
    codings["gzip"] = gzip.compress(text, mtime=0) + gzip.compress(b" ", mtime=0)
    for line in "POST /echo/a%20%C3%A9?b=c+d&e", "POST /json", "PUT /upload":
        for coding, body in codings.items():
            headers = f"Content-Encoding: {coding}", "Accept-Encoding: deflate;q=0.5, gzip"
            yield message(line, *headers, "Expect: 100-continue", body=body) + message("GET /")
            yield message(line, *headers, body=body, is_chunked=True) + message("HEAD /file")
    for wanted in "0-9", "-5", "290-", "1-2,4-5":
        yield message("GET /file", f"Range: bytes={wanted}", "X-Note: a\r\n b")
    yield message("GET http://localhost/stream", "Origin: http://localhost:80", "Upgrade: h2c")
    yield message("DELETE /", "Sec-Fetch-Site: none", body=b"skipped") + message("GET /nowhere")
    yield b"GET /stream HTTP/1.0\r\nConnection: keep-alive\r\n\r\nOPTIONS * HTTP/1.0\r\n\r\n"


def script(*requests):
    """Each request is a head, or a head and the parts of a body, as requests.c reads them."""

    def written(head, *parts):
        body = [part if isinstance(part, bytes) else json.dumps(part).encode() for part in parts]
        return head.encode() + (b"\n\n" + b"".join(body) if body else b"")

    return b"\n--\n".join(written(*([r] if isinstance(r, str) else r)) for r in requests)


def in_base64(content):
    return base64.b64encode(content).decode()


def inferences(models):
    binary = "\nInference-Header-Content-Length: $json"
    for name, kind in KINDS.items():
        array, route = np.arange(4).reshape(2, 2).astype(kind), f"POST /v2/models/{name}/infer"
        port = {"name": "x", "datatype": name, "shape": [2, 2]}
        yield script((route, {"id": "a", "inputs": [port | {"data": array.tolist()}]}))
        sized = port | {"parameters": {"binary_data_size": array.nbytes}}
        body = {"inputs": [sized], "parameters": {"binary_data_output": True}}
        yield script((route + binary, body, array.tobytes()))
    route = "POST /v2/models/neg/versions/1/infer"
    x = {"name": "x", "datatype": "FP32", "shape": [1, 3], "data": [1e-3, -2, 3.5]}
    y = {"name": "y", "parameters": {"classification": 2, "binary_data": False}}
    options = {"priority": 1, "timeout": 900000}
    yield script((route, {"inputs": [x], "outputs": [y], "parameters": options}))
    yield script((route, {"inputs": [x | {"data": [[np.nan, np.inf, -np.inf]]}]}))
    yield script((f"{route}\nInference-Header-Content-Length: 0", bytes(12)))
    steps = [{"sequence_start": True}, {}, {"sequence_end": True}]
    step = {"inputs": [x | {"shape": [1, 1], "data": [2]}]}
    for sequence in 7, "a":
        marks = [{"parameters": mark | {"sequence_id": sequence}} for mark in steps]
        yield script(*[("POST /v2/models/sum/infer", step | mark) for mark in marks])
    config = {"max_batch_size": 4, "input": [{"name": "x", "data_type": "TYPE_FP32", "dims": [3]}]}
    files = {"file:1/model.onnx": in_base64((models / "neg/1/model.onnx").read_bytes())}
    yield script(
        (
            "POST /v2/repository/models/new/load",
            {"parameters": {"config": json.dumps(config)} | files},
        ),
        ("POST /v2/models/new/infer", {"inputs": [x]}),
        ("POST /v2/repository/models/new/unload", {"parameters": {"unload_dependents": False}}),
    )
    yield script(("POST /v2/repository/index", {"ready": True}), "GET /v2/models/stats")
    yield script(*[f"GET /v2/models/sum{tail}" for tail in ("", "/config", "/ready", "/stats")])
    trace = {"trace_level": ["TIMESTAMPS"], "trace_rate": "2", "trace_count": "9"}
    yield script(("POST /v2/models/neg/trace/setting", trace), ("POST /v2/trace/setting", trace))
    yield script(("POST /v2/logging", {"log_error": True, "log_verbose_level": 0}))

    asked = {"model": "poet", "max_tokens": 4, "temperature": 0.5, "top_p": 0.9, "top_k": 5}
    asked |= {"seed": 1, "stop": ["é"], "n": 2, "presence_penalty": 0.1, "frequency_penalty": 0.1}
    streamed = {"stream": True, "stream_options": {"include_usage": True}, "ignore_eos": True}
    parts = [{"type": "text", "text": "hi"}]
    chat = {"messages": [{"role": "system", "content": "a"}, {"role": "user", "content": parts}]}
    for more in {"user": "u"}, streamed:
        for prompt in "Say", [65, 66]:
            yield script(("POST /v1/completions", asked | more | {"prompt": prompt}))
        yield script(("POST /v1/chat/completions", asked | more | chat), "GET /v1/models/poet")

    kernel = {"id": "k", "model": "sum", "state": {"before": "after"}, "output": "y"}
    yield script(
        ("POST /v1/kernels", {"id": "sink", "launch": True, "activate": False}),
        ("POST /v1/kernels", kernel | {"constants": {"start": 1}, "to": "sink"}),
        ("POST /v1/kernels/k/messages?tag=1&stamp=5", bytes(4)),
        ("POST /v1/kernels/k/batch", {"messages": [{"data": in_base64(bytes(4)), "tag": 2}]}),
        ("PATCH /v1/kernels/sink", {"state": "active"}),
        "POST /v1/kernels/sink/fetch",
        "GET /v1/kernels",
        "DELETE /v1/kernels/k",
        "DELETE /v1/kernels/sink",
    )


def cid_of(content):
    digest = b"\x01\x55\x12\x20" + hashlib.sha256(content).digest()
    return "b" + base64.b32encode(digest).decode().lower().rstrip("=")


def jobs(models):
    model, file = (models / "neg/1/model.onnx").read_bytes(), io.BytesIO()
    np.save(file, np.ones((2, 3), np.float32))
    blobs = [("POST /v1/blobs", content) for content in (model, file.getvalue())]
    job = {"kind": "inference", "model": cid_of(model), "inputs": {"x": cid_of(file.getvalue())}}
    more = {"name": "a", "priority": "high", "budget": "0.5", "deadline": "1h", "retries": 1}
    more |= {"cache": True, "deterministic": True, "parameters": {"batch_size": 1}}
    needs = {"cores": 1, "memory": "1MiB", "prefer": ["cpu"], "formats": ["float32"]}
    needs |= {"node": "own", "trusted": True, "max_latency": 9, "duration": "1s", "max_price": "9"}
    gpus = {"gpus": {"min": 1, "max": 2}, "gpu_memory": 1024, "compute_capability": 7.5}
    gpus |= {"share_gpus": True, "region": "eu", "min_reputation": 1}
    funds = ("POST /v1/market/deposit", {"owner": "admin", "amount": "50"})
    looks = ["GET /v1/jobs/$id?wait=1s", "GET /v1/jobs/$id/logs?after=0", "DELETE /v1/jobs/$id"]
    yield script(*blobs, funds, ("POST /v1/jobs", job | more | {"requirements": needs}), *looks)
    for manifest in {"model": "m", "files": {"m": cid_of(model)}}, {"a/m.onnx": cid_of(model)}:
        yield script(
            *blobs, ("POST /v1/blobs", manifest), ("POST /v1/jobs", job | {"model": "$cid"})
        )
    batch = [job | {"idempotency_key": "k"}, job | {"distributed": {"nodes": 2, "mesh": "data"}}]
    yield script(*blobs, ("POST /v1/jobs/batch", {"jobs": batch}))
    yield script(blobs[0], "GET /v1/blobs/$cid\nRange: bytes=1-2", "DELETE /v1/blobs/$cid")
    function = {"inputs": job["inputs"], "parameters": {"runtime": "python"}}
    yield script(blobs[1], ("PUT /v1/functions/f", function), "POST /v1/functions/f/call")

    card = {"name": "g", "device": "cuda0", "tier": "gpu-consumer", "memory": 1 << 30}
    card |= {"compute_capability": 8.0, "simulated": True}
    machine = {"cores": 2, "memory": 1 << 30, "kinds": ["inference"], "formats": ["float32"]}
    machine |= {"lacks": ["fuel"], "gpus": [card], "reserved": {"cores": 0}, "region": "eu"}
    machine |= {"stake": "1", "core_flops": 1e9, "watts": 9, "version": "1", "accelerators": 0}
    joining = {"protocol": 1, "name": "w", "instance": "1", "description": machine, "rename": True}
    who, what = {"node": "$node", "epoch": "$epoch"}, {"job": "$job", "generation": "$generation"}
    said = what | {"progress": 0.5, "lines": [[1, "a"]], "files": {"y": {"data": in_base64(b"a")}}}
    result = said | {"files": {"y": "$cid"}, "duration_us": 9, "reason": "", "outcome": "completed"}
    used = {"used": [["cpu", "core", False, 5, 5, 5, 5]], "repeatable": True}
    report = {"report": {"load": 0.5, "temperature_celsius": 50, "bandwidth": 1e6}}
    report |= {"taking": True, "cached": {cid_of(model): True}, "models": {"far": False}}
    lease = "node=$node&epoch=$epoch&job=$job&generation=$generation"
    admin = "\nAuthorization: Bearer $admin"
    for owner, ending in ("admin", used), ("sam", {}), ("sam", {"outcome": "failed"}):
        heard = {"number": 1, "news": [said], "results": [result | ending]}
        yield script(
            *blobs,
            ("POST /v1/tokens", {"owner": owner, "role": "worker"}),
            (funds[0] + admin, {"owner": owner, "amount": "5"}),
            ("POST /v1/worker/join", joining),
            ("POST /v1/jobs" + admin, job | {"requirements": {"node": "$name"}}),
            ("POST /v1/worker/sync", who | report | {"held": [], "wait": True}),
            f"GET /v1/worker/blobs/{cid_of(model)}?{lease}",
            (f"POST /v1/worker/blobs?{lease}", b"output"),
            ("POST /v1/worker/sync", who | {"held": [["$job", 1, False, False]], "batch": heard}),
            ("POST /v1/worker/leave", who | {"forget": True}),
        )
    yield script(
        *blobs,
        funds,
        ("POST /v1/worker/join", joining),
        ("POST /v1/jobs", job | {"requirements": gpus | {"duration": "1min", "auction": "1min"}}),
        ("POST /v1/market/auctions/1/bids", {"price": "0.1", "node": "w"}),
        ("PATCH /v1/nodes/w", {"state": "draining"}),
        "GET /v1/nodes?limit=5",
        ("POST /v1/worker/leave", who),
        "DELETE /v1/nodes/w",
    )

    caps = {"weight": 2, "max_priority": "high", "max_gpus": 1, "max_queued": 5}
    caps |= {"max_stored_bytes": "1MiB", "max_run_time": "1h"}
    ada = ("POST /v1/tokens", {"owner": "ada", "role": "user", "name": "n", "expires_in": "1d"})
    yield script(ada, ("PATCH /v1/owners/ada" + admin, caps), "DELETE /v1/tokens/$id" + admin)
    core = {"resource": "core", "quantity": "0.5"}
    for posts in [
        {"allow": {"period": "1h"}, "stake": {}, "unstake": {}, "report": {"outcome": "fault"}},
        {"deposit": {"idempotency_key": "k"}, "withdraw": {}},
    ]:
        money = {"owner": "ada", "amount": "1"}
        moves = [(f"POST /v1/market/{name}{admin}", money | rest) for name, rest in posts.items()]
        yield script(ada, (funds[0] + admin, money), *moves)
    selling = [
        ada,
        (funds[0] + admin, {"owner": "ada", "amount": "90"}),
        (
            "PATCH /v1/market/nodes/own" + admin,
            {"provider": "admin", "region": "", "egress": "9", "tokens": "9"},
        ),
        (funds[0] + admin, funds[1]),
        ("POST /v1/market/stake" + admin, {"amount": "20"}),
        (
            "POST /v1/market/listings" + admin,
            core | {"node": "own", "quantity": "1", "price": "0.1", "watts": "9", "until": "90h"},
        ),
    ]
    order = core | {"price": "0.2", "until": "1h", "type": "limit"}
    yield script(
        *selling,
        ("POST /v1/market/orders" + admin, order | {"side": "sell", "node": "own"}),
        ("POST /v1/market/orders", order | {"side": "buy", "quantity": "2", "region": ""}),
        ("PATCH /v1/market/orders/$id", {"price": "0.3", "quantity": "1", "until": "2h"}),
        "DELETE /v1/market/orders/$id",
    )
    yield script(
        *selling,
        ("POST /v1/market/auctions" + admin, core | {"node": "own", "reserve": 0.1, "until": 1}),
        ("POST /v1/market/auctions/$id/bids", {"price": "0.2", "quantity": "0.1"}),
        "DELETE /v1/market/auctions/$id" + admin,
    )
    yield script(("POST /v1/market/tariffs", {"region": "eu", "tariff": "0.1"}))
    span = "from=2020-01-01T00:00:00Z&to=2090-01-01T00:00:00Z"
    for query in f"""market market/accounts?owner=admin market/holdings market/listings
        market/stats market/depth?resource=core&region=eu market/clouds market/audit
        market/history?resource=core&step=1000d&{span} market/orders?state=open&limit=5&after=9
        market/quote?core=1&memory=0.5&duration=3h&deadline=9h&region=eu&min_reputation=1
        market/auctions?state=open market/trades market/statement?format=csv&{span} pool stats
        usage?period=month&owner=admin&node=own&{span} jobs?state=queued&owner=admin&after=5
        blobs?limit=2 tokens owners timeline?after=1 worker/account ../metrics""".split():
        yield script(f"GET /v1/{query}".replace("v1/../", ""))


def journal(*commands):
    """As lib/market/encoding.c writes each. The keys are the words of motley_market_command."""
    words = "kind time owner id flags price quantity until node job amount duration watts".split()
    places = {name: place for place, name in enumerate(words)} | {"cores": 17}

    def encoded(command):
        content = bytearray([1])
        for place, rest in sorted((places[name], number) for name, number in command.items()):
            content.append(place)
            while rest > 127:
                content.append(rest & 127 | 128)
                rest >>= 7
            content.append(rest)
        return bytes([len(content) + 1, *content, 255])

    return b"".join(map(encoded, commands)) + b"\0"


def records():
    hello = {"instance": "1a", "name": "é", "url": "http://127.0.0.1:1", "coordinates": True}
    yield b"h" + json.dumps(hello | {"time_us": 1}).encode()
    yield from (f"c{config}".encode() for config in CONFIGS.values())
    prices = json.loads((SOURCE / "plugins/market/cloud-prices.json").read_text())
    yield b"p" + json.dumps(prices | {"prices": prices["prices"][:2]}).encode()
    header = {"format": "motley checkpoint", "version": 1, "identity": 0, "steps": 2}
    header |= {"sums": [0.5, 1, 0, 0], "epochs": [{"loss": 1.5}], "curve": [[1.0, 1.5]]}
    yield b"t" + json.dumps(header).encode() + b"\n" + bytes(24)
    one, hour, sell = 10**9, 3600000, 64
    seller, buyer, ahead = {"owner": 1, "node": 1}, {"owner": 2}, {"quantity": one, "price": one}
    commands = [
        *({"kind": 2, "owner": owner, "amount": 900 * one} for owner in (1, 2)),
        {"kind": 10, "amount": one, "duration": hour} | buyer,
        {"kind": 15, "owner": 1, "amount": 200 * one},
        {"kind": 13, "cores": 8 * one} | seller,
        {"kind": 14, "quantity": 8 * one, "price": one // 9, "until": 99 * hour} | seller,
        {"kind": 18, "flags": sell, "until": 9 * hour} | seller | ahead | {"quantity": 2 * one},
        {"kind": 18} | buyer | ahead,
        {"kind": 21, "flags": sell, "until": 2 * hour} | seller | ahead,
        {"kind": 22, "id": 1} | buyer | ahead,
        {"kind": 4, "job": 1, "amount": 9 * one} | buyer,
        {"kind": 5, "job": 1, "cores": one, "duration": hour} | buyer,
        {"kind": 6, "job": 1, "cores": one // 9, "time": 9} | buyer,
    ]
    yield b"m" + journal(*commands) + struct.pack("<HQ", 40, 1)
    yield b"m" + journal(*commands, {"kind": 8, "job": 1, "time": 3 * hour} | buyer)
