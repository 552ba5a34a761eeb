"""Writes a release's names and data into its folder. See scripts/freeze-data."""

import contextlib
import hashlib
import json
import os
import re
import shutil
import sqlite3
import sys
from pathlib import Path

import harness as h
import names
import numpy as np
import postgres
from motleyd import until
from releases import ONE_THREAD, TRAINING, copy_into, daemon_for, secret, written_settings

ALWAYS = "from=2000-01-01&to=2200-01-01"
HOLDERS = {"ada": "user", "paula": "user", "cleo": "client", "sam": "worker"}
ADA, PAULA, SAM = secret("ada"), secret("paula"), secret("sam")
# The first holds something only for moments, and the second only where energy is metered.
MAY_BE_EMPTY = {"waiting_buyers", "counters"}


@contextlib.contextmanager
def store_of(daemon):
    with contextlib.closing(sqlite3.connect(daemon.data / "store.sqlite")) as store:
        store.isolation_level = None
        yield store


def write_json(path, value):
    """With a line for each item of the outer two levels."""

    def lines(inner, indent):
        if not isinstance(inner, dict) or indent > 2:
            return json.dumps(inner)
        items = (f"{' ' * indent}{json.dumps(k)}: {lines(v, indent + 1)}" for k, v in inner.items())
        return "{\n" + ",\n".join(items) + "\n" + " " * (indent - 1) + "}"

    path.write_text(lines(value, 1) + "\n")


def market(daemon, path, token=None, **fields):
    return daemon.call("POST", f"/v1/market/{path}", fields, token=token or daemon.token)


def add_owners(daemon):
    for owner, role in HOLDERS.items():
        daemon.call("POST", "/v1/tokens", {"owner": owner, "role": role, "name": "only for tests"})
    daemon.call("POST", "/v1/tokens", {"owner": "late", "expires_in": "1ms"})
    caps = {"weight": 2.5, "max_priority": "high", "max_gpus": 1, "max_queued": 50}
    daemon.call("PATCH", "/v1/owners/ada", caps | {"max_stored_bytes": "1MiB", "max_run_time": 60})
    for owner in "ada", "paula", "sam":
        market(daemon, "deposit", owner=owner, amount="1000.000000001")
    market(daemon, "allow", owner="cleo", amount="50", period="10950d")
    daemon.stop()
    with store_of(daemon) as store:
        for number, owner in store.execute("SELECT id, name FROM owners").fetchall():
            hashed = hashlib.blake2b(secret(owner).encode(), digest_size=32).digest()
            store.execute("UPDATE tokens SET hash = ? WHERE owner = ?", (hashed, number))
    daemon.token_file.write_text(secret("admin") + "\n")
    daemon.start()


def trade(daemon, prices):
    daemon.call("PATCH", "/v1/market/nodes/head", {"provider": "paula", "egress": 10})
    market(daemon, "listings", PAULA, resource="core", quantity=2, price="30", watts=20)
    market(daemon, "stake", PAULA, amount="10")
    market(daemon, "tariffs", PAULA, tariff="0.25")
    for price in prices:
        order = {"resource": "core", "price": price}
        market(daemon, "orders", PAULA, side="sell", quantity=3, **order)
        market(daemon, "orders", ADA, side="buy", quantity=1, **order)
        market(daemon, "orders", ADA, side="buy", quantity=2, resource="core", price=price - 10)
    dropped = market(daemon, "orders", ADA, side="buy", quantity=1, resource="core", price=1)
    daemon.call("DELETE", f"/v1/market/orders/{dropped['id']}")


def end_jobs(daemon, inference):
    daemon.wait(daemon.submit(ADA, **inference, name="négation", budget="5"))
    assert daemon.wait(daemon.submit(ADA, **inference, cache=True))["cached"]
    chatty = {"log": 2, "text": "a line", "bytes": 65537}
    daemon.wait(daemon.submit(ADA, kind="probe", parameters=chatty))
    daemon.wait(daemon.submit(ADA, kind="probe", parameters={"fail": 2, "note": "n"}), "failed")
    cancelled = daemon.submit(ADA, kind="probe", requirements={"region": "nowhere"})
    daemon.call("DELETE", f"/v1/jobs/{cancelled}")


def join(daemon, name, token):
    description = {"cores": 2, "memory": 1 << 30, "kinds": ["remote"], "region": "south"}
    joining = {"protocol": 1, "name": name, "instance": name, "description": description}
    joined = daemon.call("POST", "/v1/worker/join", joining, token=token)
    return {"node": joined["node"], "epoch": joined["epoch"]}


def leave_jobs_under_way(daemon, inference):
    """Returns their ids, and what the worker that holds two of them knows."""
    crashed = daemon.submit(kind="probe", parameters={"ms": 1 << 40, "note": "before the crash"})
    until(lambda: daemon.job(crashed)["progress"])
    daemon.call("PATCH", "/v1/nodes/head", {"state": "draining"})
    terms = {"budget": "7.5", "priority": "high", "idempotency_key": "once", "retries": 3}
    needs = {"cores": 1, "max_price": "500", "trusted": True, "prefer": ["cpu"]}
    request = inference | terms | {"deadline": "2200-01-01T00:00:00Z", "requirements": needs}
    queued = daemon.submit(ADA, **request)
    daemon.call("POST", "/v1/worker/leave", join(daemon, "laptop", SAM), token=SAM)
    worker = join(daemon, "far", daemon.token)
    starting, running = (daemon.submit(kind="remote") for _ in range(2))
    until(lambda: daemon.job(running)["state"] == "starting")
    news = {"job": int(running), "generation": 1, "progress": 0.25, "lines": [[0, "from afar"]]}
    batch = {"number": 1, "news": [news | {"files": {"checkpoints/state": {"data": "AQID"}}}]}
    daemon.call("POST", "/v1/worker/sync", worker | {"held": [], "batch": batch})
    jobs = {"crashed": crashed, "queued": queued, "starting": starting, "running": running}
    return jobs | {"request": request, "worker": worker}


def ask_everything(daemon, crashed):
    """But for what depends on the time of asking, on the machine, or on the crash."""
    paths = ["tokens", "owners", "nodes/far", "nodes/sam:laptop", f"usage?period=hour&{ALWAYS}"]
    books = "audit", "accounts", "holdings", "trades", "orders?state=all", "auctions?state=all"
    paths += [f"market/{path}" for path in (*books, "depth?resource=core", "listings")]
    paths += [f"market/history?resource=core&{ALWAYS}"]
    paths += [f"market/statement?owner={owner}&{ALWAYS}" for owner in ("house", *HOLDERS)]
    for job in daemon.call("GET", "/v1/jobs")["jobs"]:
        paths += [f"jobs/{job['id']}", f"jobs/{job['id']}/logs"] * (job["id"] != crashed)
    asked = {"admin": paths, "ada": ["blobs", "functions", "owners/ada"]}
    answers = {
        holder: {path: daemon.call("GET", f"/v1/{path}", token=secret(holder)) for path in own}
        for holder, own in asked.items()
    }
    for answer in answers["admin"].values():
        if answer.get("state") == "queued":
            del answer["reason"]
    for listing in answers["admin"]["market/listings"]["listings"]:
        for key in "in_use", "price", "reputation":
            del listing[key]
    for account in answers["admin"]["market/accounts"]["accounts"]:
        if account["owner"] == "paula":
            del account["reputation"], account["faults"]
    del answers["admin"]["owners"]["owners"][1]["stored_bytes"]  # the admin's
    return answers


def settle_store(daemon):
    with store_of(daemon) as store:
        store.execute("UPDATE nodes SET secret = ''")
        store.execute("PRAGMA journal_mode = DELETE")
        store.execute("PRAGMA page_size = 1024")
        store.execute("VACUUM")
        for (table,) in store.execute("SELECT name FROM sqlite_master WHERE type = 'table'"):
            is_used = store.execute(f"SELECT count(*) FROM {table}").fetchone()[0]
            assert is_used or table in MAY_BE_EMPTY, f"nothing here fills the table {table}"


def dump_to_postgresql(daemon, path):
    server = postgres.shared_server()
    name = server.new_database()
    h.call(*daemon.command(), "--move-store", server.url(name))
    server.query(name, "UPDATE pool SET blob_folder = '/srv/motley/blobs'")
    dump = h.call(postgres.program("pg_dump"), "--no-owner", server.url(name)).stdout
    noise = r"^(--|SET |\\(un)?restrict |SELECT pg_catalog\.set_config).*\n|^\n"
    path.write_text(re.sub(noise, "", dump, flags=re.MULTILINE))


def freeze_data(release):
    with daemon_for(release) as daemon:
        add_owners(daemon)
        trade(daemon, [20])
        model = daemon.put(Path(h.negation()).read_bytes(), token=ADA)
        x = daemon.put(h.floats([[1, -2, 3.5]]), token=ADA)
        inference = {"kind": "inference", "model": model, "inputs": {"x": x}}
        end_jobs(daemon, inference)
        daemon.stop()
        daemon.start()  # so far all is in the snapshot, and the rest will be in the journal
        trade(daemon, [19])
        block = {"resource": "core", "quantity": 5, "reserve": "15", "until": "10950d"}
        auction = market(daemon, "auctions", PAULA, **block)
        market(daemon, f"auctions/{auction['id']}/bids", ADA, price="16", quantity=2)
        withdrawal = {"owner": "ada", "amount": "0.5", "idempotency_key": "once"}
        market(daemon, "withdraw", **withdrawal)
        code = {"app.py": daemon.put(b"def handler(x, context):\n    return x\n", token=ADA)}
        function = {"inputs": code, "parameters": {"runtime": "python", "handler": "app.handler"}}
        daemon.call("PUT", "/v1/functions/echo", function, token=ADA)
        left = leave_jobs_under_way(daemon, inference) | {"withdrawal": withdrawal}
        answers = ask_everything(daemon, left["crashed"])
        daemon.kill()
        settle_store(daemon)
        shutil.copytree(daemon.data, release / "data", ignore=shutil.ignore_patterns("scratch"))
        dump_to_postgresql(daemon, release / "postgresql.sql")
    write_json(release / "answers.json", answers | {"left": left})


def freeze_costs(release):
    copy_into(".", release, "motley.conf", "prices.conf")
    costs = f"--set=costs_file={release / 'costs'}"
    h.motley("explain", h.convolution(), *ONE_THREAD, costs, "--runs", 3)
    kinds = {line.split()[0] for line in (release / "costs").read_text().splitlines()}
    assert kinds == {"motley-costs", "calibration", "correction", "cost", "end"}, kinds


def freeze_training(folder):
    folder.mkdir()
    os.chdir(folder)
    random = np.random.default_rng(1)
    weights = {"w": random.normal(size=(3, 2)).astype(np.float32), "b": h.floats([0, 0])}
    ports = [h.value("x", ["N", 3])], [h.value("y", ["N", 2])]
    h.save_model("model.onnx", [h.node("Gemm", ["x", "w", "b"], "y")], *ports, weights)
    np.save("x.npy", random.normal(size=(16, 3)).astype(np.float32))
    np.save("y.npy", random.integers(2, size=16))
    h.motley(*TRAINING.split(), "--epochs=2", "--checkpoint=checkpoint", "--output=after-2.onnx")
    h.motley(*TRAINING.split(), "--epochs=4", "--output=after-4.onnx")


def freeze(release):
    for describe in names.LISTS:
        names.write(release / f"{describe.__name__}.txt", describe())
    write_json(release / "settings.json", written_settings(release))
    freeze_data(release)
    freeze_costs(release)
    freeze_training(release / "training")


h.in_scratch(lambda: freeze(Path(sys.argv[1])))
