"""motley job, node, pool, token and owner, against a real daemon."""

import atexit
import base64
import functools
import hashlib
import json
import os
import pty
import signal
import socket
import subprocess
import threading
from pathlib import Path

import harness as h
import numpy as np
import onnx
from certificates import secure_daemon
from motleyd import Daemon, until
from pooled.farm import Farm
from relay import Relay

X = h.floats([[1, -2, 3], [4, 5, -6]])
CLEAR = "\x1b[2J"


@functools.cache
def shared():
    """One daemon for the tests that leave it as they found it."""
    daemon = Daemon(settings={"daemon.name": "here"}).start()
    atexit.register(daemon.__exit__, None)
    return daemon


def at(server=None, token_file=None):
    server = server or shared()
    return ["--server", server.url, "--token-file", token_file or server.token_file]


def simple(x=X):
    return ["job", "submit", h.negation(), "--input", f"x={h.npy('x.npy', x)}"]


def start(*words, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    return subprocess.Popen([h.MOTLEY, *map(str, words)], **options)


def finish(process, status=0):
    out, err = process.communicate(timeout=120)
    assert process.returncode == status and "Sanitizer" not in (err or ""), (out, err)
    return out


def cid_of(content):
    prefixed = b"\x01\x55\x12\x20" + hashlib.sha256(content).digest()
    return "b" + base64.b32encode(prefixed).decode().lower().rstrip("=")


def new_owner(name):
    Path(name).write_text(h.motley("token", "create", name, *at()).stdout)
    return at(token_file=name)


def is_download(request):
    return request.method == "GET" and request.path.startswith("/v1/blobs/")


def with_external_data(locations, path="model/net.onnx"):
    """y = x + 1 + 2 + ..., with a file for each term; the last is in a node's attribute."""
    tensors = []
    for number, location in enumerate(locations, 1):
        tensor = onnx.numpy_helper.from_array(h.floats([number] * 3), f"w{number}")
        file = Path(path).parent / location
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(tensor.raw_data)
        onnx.external_data_helper.set_external_data(tensor, "unset")
        tensor.external_data[0].value = str(location)
        tensor.ClearField("raw_data")
        tensors.append(tensor)
    nodes = [
        h.node("Constant", [], tensors[-1].name, value=tensors[-1]),
        h.node("Sum", ["x", *(each.name for each in tensors)], "y"),
    ]
    x, y = h.value("x", ["N", 3]), h.value("y", ["N", 3])
    graph = onnx.helper.make_graph(nodes, "test", [x], [y], tensors[:-1])
    model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 17)])
    Path(path).write_bytes(model.SerializeToString())
    return ["job", "submit", path, "--input", f"x={h.npy('x.npy', X)}"]


def test_only_the_client_loads_libcurl_and_openssl():
    def loaded(*words):
        return h.motley(*words, env=os.environ | {"LD_DEBUG": "files"}).stderr

    h.assert_has(loaded("job", "--help"), "libcurl", "libcrypto")
    libraries = loaded("run", h.negation(), "--input", h.npy("x.npy", X), "--devices", "cpu")
    assert "libcurl" not in libraries and "libcrypto" not in libraries


def test_a_job_is_sent_run_and_fetched_and_its_files_are_sent_once():
    owner = new_owner("sender")
    first = h.report(*simple(), "--output-dir", "out", *owner)
    size = os.path.getsize("neg.onnx") + os.path.getsize("x.npy")
    assert (first["sent_bytes"], first["skipped_bytes"]) == (size, 0)
    assert first["files"] == [{"name": "y", "file": "out/y.npy", "size": os.path.getsize("x.npy")}]
    assert first["model"] == cid_of(Path("neg.onnx").read_bytes())
    np.testing.assert_array_equal(np.load("out/y.npy"), -X)

    with Relay(shared()) as relay:
        done = h.motley(*simple(), *at(relay, "sender"))
    assert not relay.seen("POST", "/v1/blobs") and done.stderr == ""
    second = done.stdout.strip()
    assert second != first["id"]
    h.assert_has(h.motley("job", "show", second, "--wait", *owner).stdout, "completed", "100%")
    h.motley("job", "fetch", second, "--output-dir", "again", *owner)
    assert os.listdir("again") == ["y.npy"]
    by_id = ["job", "submit", first["model"], "--input", f"x={first['outputs']['y']}"]
    h.motley(*by_id, "--output-dir", "back", *owner)
    np.testing.assert_array_equal(np.load("back/y.npy"), X)


def test_only_a_model_with_one_input_takes_a_file_without_a_name():
    unnamed = ["--input", h.npy("a.npy", h.floats([5, 7])), *at()]
    h.fails(2, ["NAME=FILE", "one input"], "job", "submit", h.difference(), *unnamed)
    job = h.report("job", "submit", h.difference(default=[1, 2]), *unnamed, "--output-dir", ".")
    np.testing.assert_array_equal(np.load("y.npy"), [4, 5])
    assert "requires" not in h.motley("job", "show", job["id"], *at()).stdout
    shown = h.motley("job", "submit", "sub.onnx", *unnamed, "--cores", 1, "--wait").stdout
    h.assert_has(shown, "requires  cores=1\n")


def test_every_flag_reaches_the_daemon():
    flags = """--name nightly --priority background --budget 2.50 --deadline 2h --retries 4 --cache
        --idempotency-key every-flag --cores 1 --memory 1MiB --gpus 0-2 --gpu-memory 2KiB
        --compute-capability 8.6 --share-gpus --prefer cpu,onednn --prefer cuda --max-latency 90s
        --batch-size 1 --deterministic --formats float32,int8 --node here --trusted""".split()
    with Relay(shared()) as relay:
        job = h.report(*simple(), *flags, *at(relay))
        assert h.report(*simple(), *flags, *at(relay))["id"] == job["id"]
        h.fails(3, [], *simple(), *flags, "--name", "another", *at(relay))
        others = ["n=8", 'text="8"', "word=a=b", "list=[1]"]
        words = [word for each in others for word in ("--parameter", each)]
        words += ["--nodes", 2, "--mesh", "tensor=2"]
        h.fails(3, ["distributed"], "job", "submit", "--kind", "mining", *words, *at(relay))
    first, *_, last = (json.loads(each.body) for each in relay.seen("POST", "/v1/jobs"))
    assert last["parameters"] == {"n": 8, "text": "8", "word": "a=b", "list": [1]}
    assert last["distributed"] == {"nodes": 2, "mesh": "tensor=2"}
    assert first == {
        "kind": "inference",
        "model": cid_of(Path("neg.onnx").read_bytes()),
        "inputs": {"x": cid_of(Path("x.npy").read_bytes())},
        "parameters": {"batch_size": 1},
        "name": "nightly",
        "priority": "background",
        "budget": "2.50",
        "deadline": "2h",
        "retries": 4,
        "cache": True,
        "deterministic": True,
        "idempotency_key": "every-flag",
        "requirements": {
            "cores": 1,
            "memory": 1 << 20,
            "gpus": {"min": 0, "max": 2},
            "gpu_memory": 2048,
            "compute_capability": "8.6",
            "share_gpus": True,
            "prefer": ["cpu", "onednn", "cuda"],
            "max_latency": "90s",
            "formats": ["float32", "int8"],
            "node": "here",
            "trusted": True,
        },
    }


def test_wrong_flags_and_files_are_refused_before_anything_is_sent():
    os.mkfifo("pipe")
    with Relay(shared()) as relay:
        for status, words, flags in [
            (2, "background|normal|high|critical", ["--priority", "hi"]),
            (2, "a size", ["--memory", "4 gigs"]),
            (2, "a range", ["--gpus", "4-1"]),
            (2, "a decimal", ["--budget", "1,5"]),
            (2, "a duration", ["--deadline", "tomorrow"]),
            (2, "--mesh needs --nodes", ["--mesh", "data"]),
            (2, "KEY=VALUE", ["--parameter", "n"]),
            (2, "NAME=FILE", ["--input", "=x.npy"]),
            (2, "given twice", ["--input", "x.npy"]),
            (2, "given twice", ["--input", "x=x.npy"]),
            (3, "none.npy: No such file", ["--input", "z=none.npy"]),
            (3, "a pipe", ["--input", "z=pipe"]),
            (2, "printable UTF-8", ["--input", "caf\udce9=x.npy"]),
            (1, "cannot make the folder", ["--output-dir", "x.npy/out"]),
        ]:
            h.fails(status, [words], *simple(), *flags, *at(relay))
        h.fails(2, ["MODEL is missing"], "job", "submit", *at(relay))
    assert not relay.requests


def test_external_data_goes_with_the_model():
    words = with_external_data(["a.bin", "./a folder//b.bin", "c.bin"])
    job = h.report(*words, "--output-dir", "out", *at())
    np.testing.assert_array_equal(np.load("out/y.npy"), X + 6)
    names = ["net.onnx", "a.bin", "a folder/b.bin", "c.bin"]
    assert shared().call("GET", f"/v1/blobs/{job['model']}") == {
        "model": "net.onnx",
        "files": {name: cid_of(Path("model", name).read_bytes()) for name in names},
    }


def test_a_model_cannot_make_the_client_send_a_file_from_elsewhere():
    with Relay(shared()) as relay:
        h.fails(3, ['without ".."'], *with_external_data(["../private"]), *at(relay))
        h.fails(3, ["relative"], *with_external_data([Path("private").resolve()]), *at(relay))
        words = with_external_data(["link"])
        os.remove("model/link")
        h.fails(3, ['"link"', "no such file"], *words, *at(relay))
        os.symlink("../private", "model/link")
        h.fails(3, ["outside the model's folder"], *words, *at(relay))
    assert not relay.requests


def test_a_failed_job_gives_status_1_its_reason_and_its_log():
    Path("junk.onnx").write_bytes(np.random.default_rng(0).bytes(999))
    job = h.report("job", "submit", "junk.onnx", "--wait", *at(), status=1)
    assert job["state"] == "failed" and job["reason"] and job["reason"] in job["error"]
    h.fails(1, [job["reason"]], "job", "fetch", job["id"], "--output-dir", "out", *at())
    lines = shared().call("GET", f"/v1/jobs/{job['id']}/logs")["lines"]
    assert lines and h.report("job", "logs", job["id"], *at()) == {"lines": lines}
    h.fails(3, ["cores"], *simple(), "--cores", "1000", "--wait", *at())
    h.fails(3, [], "job", "show", "../tokens", *at())


def test_names_become_neither_paths_nor_terminal_controls():
    names = ["../up", "/root", "a/b", "a_b", CLEAR]
    nodes = [h.node("Mul", ["x", f"k{i}"], name) for i, name in enumerate(names)]
    factors = {f"k{i}": h.floats(i) for i in range(len(names))}
    outputs = [h.value(name, ["N", 3]) for name in names]
    model = h.save_model("odd.onnx", nodes, [h.value("x", ["N", 3])], outputs, factors)
    words = ["job", "submit", model, "--input", f"x={h.npy('x.npy', X)}", "--output-dir", "in/out"]
    job = h.report(*words, *at())
    files = {each["name"]: Path(each["file"]) for each in job["files"]}
    assert set(files.values()) == {each for each in Path("in").rglob("*") if each.is_file()}
    for i, name in enumerate(names):
        assert files[name].parent == Path("in/out")
        np.testing.assert_array_equal(np.load(files[name]), X * i)
    shown = h.motley("job", "show", job["id"], *at()).stdout + h.motley(*words, *at()).stdout
    assert CLEAR not in shown and shown.count("\\x1b[2J") == 2


def test_a_lost_answer_makes_one_job_and_a_cut_transfer_starts_again():
    owner, spoiled = new_owner("unlucky"), set()

    def spoil(request, answer):
        step = "download" if is_download(request) else request.method == "POST" and request.path
        if step and step not in spoiled:
            spoiled.add(step)
            answer.cut = -10 if step == "download" else 0

    with Relay(shared(), spoil) as relay:
        h.motley(*simple(), "--output-dir", "out", *at(relay, "unlucky"))
    assert len(spoiled) == 3 and len(relay.seen("POST", "/v1/jobs")) == 2
    assert len(h.report("job", "list", *owner)["jobs"]) == 1
    np.testing.assert_array_equal(np.load("out/y.npy"), -X)
    with Relay(shared(), spoil) as relay:
        h.fails(1, [relay.url], "token", "create", "once", *at(relay))
    assert len(relay.requests) == 1


def test_a_damaged_or_interrupted_download_leaves_the_old_file_alone():
    fetch = ["job", "fetch", h.report(*simple(), "--wait", *at())["id"], "--output-dir", "."]
    Path("y.npy").write_text("old")
    before, go_on = set(os.listdir()), threading.Event()

    def damage(request, answer):
        if is_download(request):
            answer.body = answer.body[:-1] + b"?"

    def stall(request, answer):
        if is_download(request):
            go_on.wait(120)
            answer.cut = 0

    with Relay(shared(), damage) as relay:
        h.fails(1, ["y.npy", "do not match"], *fetch, *at(relay))
    with Relay(shared(), stall) as relay:
        process = start(*fetch, *at(relay))
        until(lambda: any(map(is_download, relay.requests)))
        process.terminate()
        finish(process, -signal.SIGTERM)
        go_on.set()
    assert set(os.listdir()) == before and Path("y.npy").read_text() == "old"


def test_a_large_file_is_not_held_in_memory():
    def peak_kib(rows):
        np.lib.format.open_memmap("x.npy", "w+", np.float32, (rows, 3))
        words = ["job", "submit", h.negation(), "--input", "x=x.npy", "--output-dir", "out"]
        process, peak = start(*words, *at()), 0
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text().split()
            peak = max(peak, int(status[status.index("VmHWM:") + 1]) if "VmHWM:" in status else 0)
            threading.Event().wait(0.002)
        finish(process)
        assert os.path.getsize("out/y.npy") == os.path.getsize("x.npy")
        return peak

    assert peak_kib(8 << 20) < peak_kib(1 << 16) + (24 << 10)


if os.environ.get("MOTLEY_SANITIZER"):  # whose memory would hide the program's
    del test_a_large_file_is_not_held_in_memory


def test_progress_is_drawn_on_a_terminal():
    ours, theirs = pty.openpty()
    out = finish(start(*simple(), "--output-dir", "out", "--json", *at(), stderr=theirs))
    drawn = os.read(ours, 4096).decode()
    os.close(ours), os.close(theirs)
    h.assert_has(drawn, "\r[", "reading neg.onnx")
    assert json.loads(out)["state"] == "completed"


def test_jobs_are_listed_across_pages():
    owner = new_owner("many")
    job = h.report(*simple(), "--cache", "--wait", *owner)
    again = {key: job[key] for key in ("kind", "model", "inputs", "cache")}
    token = Path("many").read_text().strip()
    ids = [job["id"]] + [shared().submit(token, **again) for _ in range(510)]

    def listed(*flags):
        return [each["id"] for each in h.report("job", "list", *flags)["jobs"]]

    assert listed("--limit", "0", *owner) == ids[::-1]
    assert listed("--limit", "503", "--owner", "many", *at()) == ids[::-1][:503]
    assert listed("--state", "cancelled", *owner) == []
    done = h.motley("job", "list", *owner)
    assert [line.split()[0] for line in done.stdout.splitlines()] == ["ID", *ids[::-1][:50]]
    h.assert_has(done.stderr, "--limit 0")


def test_waiting_and_following_outlast_a_restart():
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    with Daemon("--listen", address, settings={"daemon.name": "here"}) as daemon:
        assert h.motley("node", "drain", "here", *at(daemon)).stdout == "here: draining\n"
        kept, dropped = (h.report(*simple(), *at(daemon))["id"] for _ in range(2))
        h.fails(1, ["still queued"], "job", "fetch", kept, "--output-dir", "out", *at(daemon))
        result = h.report("job", "cancel", "unknown", dropped, *at(daemon), status=3)
        assert [job["state"] for job in result["jobs"]] == ["cancelled"]
        h.fails(1, ["was cancelled"], "job", "show", dropped, "--wait", *at(daemon))

        patient, hasty = (
            start(*simple(), "--output-dir", "out", "--retry-for", time, *at(daemon))
            for time in ("100s", "0s")
        )
        for process in patient, hasty:
            h.assert_has(process.stderr.readline(), "is submitted")
        daemon.kill()
        finish(hasty, 1)
        h.assert_has(patient.stderr.readline(), "trying again")
        daemon.start()
        h.motley("node", "maintenance", "here", *at(daemon))
        last = h.report(*simple(), *at(daemon))["id"]
        with Relay(daemon) as relay:
            follower = start("job", "logs", last, "--follow", *at(relay))
            until(lambda: len(relay.requests) > 1)
            h.motley("node", "online", "here", *at(daemon))
            followed = finish(follower)
        lines = daemon.call("GET", f"/v1/jobs/{last}/logs")["lines"]
        assert lines and followed == "".join(f"{each['time']} {each['text']}\n" for each in lines)
        finish(patient)
        np.testing.assert_array_equal(np.load("out/y.npy"), -X)


def test_nodes_tokens_and_owners_are_shown_and_changed():
    node = h.report("node", "show", "here", *at())
    row = h.motley("node", "list", *at()).stdout.splitlines()[1].split()
    assert row[:2] == ["here", "online"] and row[3] == str(node["cores"])
    h.fails(3, ["nowhere"], "node", "drain", "nowhere", *at())

    made = h.report("token", "create", "ada", "--name", "laptop", "--expires-in", "1d", *at())
    Path("ada").write_text(f"\ufeff{made['token']}\r\n")
    ada = at(token_file="ada")
    listing = h.motley("token", "list", *at()).stdout
    h.assert_has(listing, made["id"], "laptop", made["expires_at"][:19])
    assert made["token"] not in listing
    assert h.motley("job", "list", *ada).stdout == "No jobs.\n"
    h.fails(2, [], "token", "list", *ada)

    caps = "--weight 2.5 --max-priority high --max-gpus 2 --max-queued 7 --max-run-time 3h"
    h.motley("owner", "set", "ada", *caps.split(), "--max-stored-bytes", "10B", *at())
    shown = " ".join(h.motley("owner", "show", "ada", *at()).stdout.split())
    h.assert_has(shown, "weight 2.5", "priority high", "GPUs 2", "queued 7", "time 3 h", "10 bytes")
    h.fails(5, ["neg.onnx"], *simple(), *ada)
    h.motley("owner", "set", "ada", "--max-stored-bytes", "none", *at())
    h.motley(*simple(), "--wait", *ada)
    h.assert_has(h.motley("owner", "list", *at()).stdout, "ada", "admin")
    h.fails(2, ["what to set"], "owner", "set", "ada", *at())

    h.motley("token", "revoke", made["id"], *at())
    h.fails(2, ["does not take the token in ada"], "job", "list", *ada)


def test_a_worker_joins_with_its_token_is_shown_and_is_forgotten_once_offline():
    def lines(*words):
        return [" ".join(line.split()) for line in h.motley(*words, *at(hub)).stdout.splitlines()]

    with Farm(name="hub") as hub:
        assert lines("node", "list") == ["No nodes."]
        (token,) = lines("token", "create", "admin", "--role", "worker")
        Path("worker").write_text(token)
        h.fails(2, ['"worker"'], "node", "list", *at(hub, "worker"))
        worker = hub.worker(
            "far", token=token, jobs__cores=1, pool__region="north", pool__group="g"
        )
        titles, row = lines("node", "list")
        assert titles.endswith("LOAD TRUSTED REGION STAKE REPUTATION")
        assert row.startswith("far online 0 1 0 ") and " yes north 0" in row
        assert {"role worker", "provider house"} <= set(lines("node", "show", "far"))
        assert {"nodes far", "deterministic yes"} <= set(
            lines(*simple(), "--node", "far", "--deterministic", "--wait")
        )
        shown = {"cores 1", f"hub online {hub.url}", "g tensor 1 yes far"}
        assert shown <= set(lines("pool", "show"))
        assert h.report("pool", "show", *at(hub))["nodes"]["online"] == 1
        h.fails(3, ["not offline"], "node", "forget", "far", *at(hub))
        worker.stop()
        hub.sees("far", "offline")
        assert lines("node", "list")[1].startswith("far offline ")
        assert lines("node", "forget", "far") == ["far: forgotten"]
        assert lines("node", "list") == ["No nodes."]


def test_the_default_token_goes_only_to_the_local_daemon():
    daemon = shared()
    Path("motley").symlink_to(daemon.data)
    Path("site.conf").write_text(f'daemon = {{ listen = "{daemon.address}"; }};\n')
    local = ["node", "list", "--config", "site.conf"]

    def redirect(_, answer):
        answer.status, answer.headers = 307, f"Location: {other.url}/v1/nodes\r\n"

    with Relay(daemon) as other, Relay(daemon, redirect) as redirector:
        env = os.environ | {"XDG_DATA_HOME": os.getcwd(), "http_proxy": other.url}
        h.motley(*local, env=env)
        h.motley(*local, "--server", daemon.url.replace("127.0.0.1", "localhost") + "/", env=env)
        h.fails(2, ["needs --token-file"], *local, "--server", other.url, env=env)
        h.fails(2, ["needs --token-file"], *local, env=env | {"MOTLEY_SERVER": other.url})
        disguised = f"{daemon.url}@{other.url.removeprefix('http://')}"
        h.fails(2, ["no user name"], *local, "--server", disguised, env=env)
        h.fails(1, ["307"], *local, *at(redirector))
        assert not other.requests
        named = {"MOTLEY_SERVER": other.url, "MOTLEY_TOKEN_FILE": str(daemon.token_file)}
        h.motley(*local, env=env | named)
        assert len(other.requests) == 1
    Path("two").write_text("one\r\nX-Two: 2\n")
    h.fails(2, ["a token and nothing else"], *local, *at(token_file="two"))
    h.fails(2, ["over 64.0 KiB"], *local, *at(token_file="/dev/zero"))
    Path("saved").write_text(f"{daemon.token}\r\n", "utf-16")  # as PowerShell writes it
    h.motley(*local, *at(token_file="saved"))
    h.fails(2, ["admin.token", "start motleyd"], *local, "--set", "daemon.data_dir=nowhere")


def test_a_server_that_is_absent_or_is_not_the_daemon_is_named():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        h.fails(1, [url, "is motleyd running"], "job", "list", *at(), "--server", url)
    with Relay(shared(), lambda _, answer: setattr(answer, "body", b"<html>")) as relay:
        h.fails(1, ["is it motleyd"], "job", "list", *at(relay))


def test_https_needs_a_certificate_that_is_trusted():
    with secure_daemon() as daemon:
        h.fails(1, ["certificate", "--ca-file"], "job", "list", *at(daemon))
        h.motley(*simple(), "--output-dir", "out", "--ca-file", daemon.cert, *at(daemon))
        np.testing.assert_array_equal(np.load("out/y.npy"), -X)
        local = daemon.settings | {"daemon.listen": daemon.address, "daemon.data_dir": daemon.data}
        h.motley("job", "list", *(f"--set={key}={value}" for key, value in local.items()))


if __name__ == "__main__":
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith(
            ("MOTLEY_SERVER", "MOTLEY_TOKEN", "MOTLEY_CA_")
        ):
            del os.environ[name]
    h.run_tests(globals())
