"""What each release stored opens whole, and what a later one stores is refused and left alone."""

import base64
import contextlib
import json
import sqlite3
import subprocess
from pathlib import Path

import harness as h
import numpy as np
import onnx
import postgres
from jobs.rig import cid_of
from releases import ONE_THREAD, RELEASES, TRAINING, assert_within, copy_into, daemon_for, secret

ADA = secret("ada")


def on_copy(release, **settings):
    daemon = daemon_for(release, **settings)
    copy_into(daemon.folder, release, "data")
    return daemon


def check_answers(daemon, answers):
    for holder in "admin", "ada":
        for path, frozen in answers[holder].items():
            assert_within(frozen, daemon.call("GET", f"/v1/{path}", token=secret(holder)), path)
    for blob in answers["ada"]["blobs"]["blobs"]:
        assert cid_of(daemon.request("GET", f"/v1/blobs/{blob['cid']}").body) == blob["cid"]
    for holder, status in ("paula", 200), ("cleo", 403), ("sam", 403), ("late", 401):
        daemon.call("GET", "/v1/jobs", status=status, token=secret(holder))


def check_work_goes_on(daemon, left):
    def content(job, name):
        return daemon.request("GET", f"/v1/blobs/{job['outputs'][name]}").body

    cash = daemon.call("GET", "/v1/market/audit")["cash"]
    daemon.call("POST", "/v1/market/withdraw", left["withdrawal"])
    assert daemon.call("GET", "/v1/market/audit")["cash"] == cash
    assert daemon.submit(ADA, **left["request"]) == left["queued"]

    done = {"job": int(left["starting"]), "outcome": "completed", "files": {"y": {"data": "eQ=="}}}
    failed = {"job": int(left["running"]), "outcome": "failed", "reason": "gave up"}
    batch = {"number": 2, "results": [each | {"generation": 1} for each in (done, failed)]}
    daemon.call("POST", "/v1/worker/sync", left["worker"] | {"held": [], "batch": batch})
    assert content(daemon.wait(left["starting"]), "y") == b"y"
    given_up = daemon.wait(left["running"], "failed")
    assert content(given_up, "checkpoints/state") == base64.b64decode("AQID")

    crashed = daemon.call("DELETE", f"/v1/jobs/{left['crashed']}")
    assert content(crashed, "checkpoints/note") == b"before the crash"
    daemon.call("PATCH", "/v1/nodes/head", {"state": "online"})
    assert daemon.array(daemon.wait(left["queued"])["outputs"]["y"]).tolist() == [[-1, 2, -3.5]]
    audit = daemon.call("GET", "/v1/market/audit")
    assert audit["balanced"] and audit["escrowed"] == "0", audit


def check_whole(daemon, release):
    answers = json.loads((release / "answers.json").read_text())
    check_answers(daemon, answers)
    check_work_goes_on(daemon, answers["left"])


def test_a_data_folder_opens_whole_and_its_work_goes_on():
    for release in RELEASES:
        with on_copy(release) as daemon:
            check_whole(daemon, release)


def test_so_does_a_store_on_postgresql_until_a_newer_coordinator_upgrades_it():
    server = postgres.shared_server()
    for release in RELEASES:
        name = server.new_database()
        restore = "-Xq", "-v", "ON_ERROR_STOP=1", "-f", release / "postgresql.sql"
        h.call(postgres.program("psql"), *restore, server.url(name))
        daemon = on_copy(release, **{"daemon.store": server.url(name)})
        daemon.settings["blobs.dir"] = blobs = daemon.data / "blobs"
        (daemon.data / "store.sqlite").unlink()
        (blobs / f".pool-{server.query(name, 'SELECT identity FROM pool')[0][0]}").touch()
        with daemon:
            check_whole(daemon, release)
            server.query(name, "INSERT INTO schema_versions VALUES (1000)")
            daemon.refuses(503, "a newer motleyd", "POST", "/v1/blobs", b"new")
            assert daemon.call("GET", "/v1/jobs")["jobs"]


def contents(folder):
    """SQLite may rewrite its file and change nothing in it."""
    with contextlib.closing(sqlite3.connect(folder / "store.sqlite")) as store:
        rows = list(store.iterdump())
    files = (path for path in folder.rglob("*") if path.is_file() and "sqlite" not in path.name)
    return rows, {path: path.read_bytes() for path in files}


def raise_version(daemon, table, column, offset):
    with contextlib.closing(sqlite3.connect(daemon.data / "store.sqlite")) as store, store:
        last = f"SELECT id, {column} FROM {table} ORDER BY id DESC LIMIT 1"
        number, old = store.execute(last).fetchone()
        new = old[:offset] + bytes([99]) + old[offset + 1 :]
        store.execute(f"UPDATE {table} SET {column} = ? WHERE id = ?", (new, number))


def test_a_data_folder_with_any_part_from_a_later_release_is_refused_and_left_alone():
    def raise_schema(daemon):
        with contextlib.closing(sqlite3.connect(daemon.data / "store.sqlite")) as store, store:
            store.execute("INSERT INTO schema_versions VALUES (99)")

    for part, change in {
        "data folder": lambda daemon: (daemon.data / "version").write_text("motley-data 99\n"),
        "schema": raise_schema,
        "snapshot": lambda daemon: raise_version(daemon, "market_snapshot", "state", 8),
        "market command": lambda daemon: raise_version(daemon, "market_journal", "commands", 2),
    }.items():
        daemon = on_copy(RELEASES[-1])
        with daemon.scratch:
            change(daemon)
            before = contents(daemon.data)
            ended = subprocess.run(daemon.command(), capture_output=True, text=True, timeout=100)
            assert ended.returncode == 1 and f"{part} has version 99" in ended.stderr, ended
            assert contents(daemon.data) == before, part


def test_learned_costs_are_used_and_none_is_dropped():
    for release in RELEASES:
        copy_into(".", release, "motley.conf", "prices.conf", "costs")
        frozen = Path("costs").read_text().splitlines()
        (figures,) = (line.split()[3:] for line in frozen if line.startswith("calibration"))
        Path("motley.conf").write_text('profiles = { cpu = { name = "frozen"; }; };')
        (cpu,) = h.report("devices", *ONE_THREAD, "--set=costs_file=costs")["devices"][:1]
        told = [cpu["profile"][key] for key in ("float64_flops", "float32_flops")]
        np.testing.assert_allclose(told, [float(each) for each in figures[:2]], rtol=1e-8)

        other = "--set=costs_file=costs", "--set=plugins.sim.devices=h100", "--devices=h100"
        assert "warning" not in h.motley("bench", h.convolution(), *other, "--runs=3").stderr
        rewritten = Path("costs").read_text().splitlines()
        assert set(frozen[1:]) < set(rewritten[1:]), rewritten


def weights_of(path):
    return {
        each.name: onnx.numpy_helper.to_array(each) for each in onnx.load(path).graph.initializer
    }


def test_training_goes_on_from_a_checkpoint():
    for release in RELEASES:
        frozen = release / "training"
        copy_into(".", frozen, "model.onnx", "x.npy", "y.npy", "checkpoint")
        header = json.loads(Path("checkpoint").read_bytes().split(b"\n")[0])
        for epochs, tolerance in (2, 0), (4, 1e-5):
            flags = f"--epochs={epochs}", "--checkpoint=checkpoint", "--output=out.onnx"
            told = h.report(*TRAINING.split(), *flags)["epochs"]
            assert len(told) == epochs
            # Their times show that they were read, and not run again.
            for old, new in zip(header["epochs"], told, strict=False):
                np.testing.assert_allclose([new[key] for key in old], list(old.values()), rtol=1e-8)
            ours, theirs = weights_of("out.onnx"), weights_of(frozen / f"after-{epochs}.onnx")
            assert ours.keys() == theirs.keys()
            for name, expected in theirs.items():
                np.testing.assert_allclose(ours[name], expected, rtol=0, atol=tolerance)


def test_a_checkpoint_and_costs_from_a_later_release_are_left_alone():
    copy_into(".", RELEASES[-1] / "training", "model.onnx", "x.npy", "y.npy")
    checkpoint = (RELEASES[-1] / "training/checkpoint").read_bytes()
    header, rest = checkpoint.split(b"\n", 1)
    later = json.dumps(json.loads(header) | {"version": 99}).encode() + b"\n" + rest
    Path("checkpoint").write_bytes(later)
    h.fails(4, ["version 99"], *TRAINING.split(), "--checkpoint=checkpoint", "--output=out.onnx")
    assert Path("checkpoint").read_bytes() == later

    Path("costs").write_text("motley-costs 99\nwhatever it holds\n")
    done = h.motley("bench", h.negation(), "--set=costs_file=costs", "--runs=3")
    h.assert_has(done.stderr, "newer Motley")
    assert Path("costs").read_text() == "motley-costs 99\nwhatever it holds\n"


h.run_tests(globals())
