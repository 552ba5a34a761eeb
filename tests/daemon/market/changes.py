"""A node, a provider or a store that changes under its jobs."""

import contextlib
import json
import os
import sqlite3
from pathlib import Path

import harness as h

from .exchange import Exchange, cost_of
from .usage import BODY, INFER

MIGRATIONS = Path(os.environ["MOTLEY_SOURCE"], "daemon/store/migrations")


def reloadable(*flags, **settings):
    Path("motley.conf").write_text("jobs = { cores = 2; };")
    rig = Exchange("spot", "--config=motley.conf", *flags, **settings)
    del rig.settings["jobs.cores"]
    return rig


def reload_with(rig, text):
    Path("motley.conf").write_text(text)
    rig.reload()


def core_listing(rig, *keys):
    (listing,) = (each for each in rig.get("listings")["listings"] if each["resource"] == "core")
    return tuple(listing[key] for key in keys)


def test_a_listing_follows_a_node_that_shrinks_or_moves_under_running_jobs():
    with reloadable() as rig:
        paula, ada = rig.provider(cores=2, price="1800"), rig.funded("ada", 1000)
        rig.order(paula, "sell", 5, 2), rig.order(ada, "buy", 3, 2)
        running = [rig.hold(budget="100") for _ in "12"]
        reload_with(rig, "jobs = { cores = 1; };")
        assert core_listing(rig, "capacity", "hardware_price", "in_use") == ("1", "1800", "2")
        assert rig.has("ada") == 1000 and not rig.get("orders")["orders"]
        later = rig.probe(ada)
        rig.waits(later, "core")
        rig.open()
        assert all(cost_of(rig.wait(job_id)) > 0 for job_id in [*running, later])
        rig.call("PATCH", "/v1/market/nodes/here", {"region": "south"})
        assert core_listing(rig, "region", "hardware_price", "in_use") == ("south", "1800", "0")
        rig.wait(rig.probe(ada, requirements={"region": "south"}))


def test_a_provider_earns_no_grants_from_its_own_jobs():
    with Exchange("spot") as rig:
        paula = rig.add_owner("paula")
        rig.call("PATCH", "/v1/market/nodes/here", {"provider": "paula"})
        rig.post("listings", paula, resource="core", quantity=1, price="1000000")
        rig.refuses(402, "no funds", "POST", "/v1/jobs", {"kind": "probe"}, token=paula)


def test_serving_is_sponsored_again_once_funds_are_not_required():
    h.negation("models/neg.onnx")
    with reloadable("--models=models") as rig:
        ada = rig.add_owner("ada")
        reload_with(rig, "billing = { require_funds = true; };")
        rig.post("allow", owner="ada", amount="0")
        rig.refuses(402, "no funds", *INFER, BODY, token=ada)
        reload_with(rig, "")
        rig.call(*INFER, BODY, token=ada)


def make_store_of_version_1(path, owners, jobs):
    with contextlib.closing(sqlite3.connect(path)) as store, store:
        for name in "0-version.sql", "1-jobs.sql":
            store.executescript((MIGRATIONS / name).read_text())
        store.execute("INSERT INTO schema_versions VALUES (1)")
        store.execute("INSERT INTO nodes VALUES ('here', 'online', 1, 1)")
        for name in owners:
            store.execute("INSERT INTO owners (name, max_priority) VALUES (?, 0)", [name])
        for name, state, budget in jobs:
            owner, node = owners.index(name) + 1, "here" if state == "running" else None
            spec = json.dumps({"kind": "probe", "budget": budget, "requirements": {}})
            store.execute(
                "INSERT INTO jobs (owner, state, line, spec, node, signature, created_us)"
                " VALUES (?, ?, ?, ?, ?, 1, 1)",
                [owner, state, f"0/{owner}/probe/0", spec, node],
            )
            store.execute("UPDATE owners SET queued = queued + 1 WHERE id = ?", [owner])


def test_a_store_from_before_the_market_keeps_its_jobs_and_their_budgets():
    jobs = [("ada", "running", "50"), ("ada", "queued", "20"), ("ada", "queued", None)]
    jobs += [("admin", "queued", "30"), ("ada", "queued", "0.000001")]
    rig = Exchange(daemon__store="")
    rig.data.mkdir(mode=0o700)
    make_store_of_version_1(rig.data / "store.sqlite", ["admin", "ada"], jobs)
    with rig:
        ended = [rig.wait(job_id) for job_id in "1234"] + [rig.fails("5", "budget")]
        assert [job["budget"] for job in ended] == [budget for *_, budget in jobs]
        assert rig.has("house") == sum(map(cost_of, ended)) > 0
        assert rig.audit()["escrowed"] == "0" and rig.has("ada") == 0


def test_an_older_owner_with_the_name_of_the_house_gets_only_its_own_account():
    with Exchange(daemon__store="") as rig:
        ada = rig.funded("ada", 1)
        rig.post("deposit", owner="house", amount="7")
        rig.stop()
        with contextlib.closing(sqlite3.connect(rig.data / "store.sqlite")) as store, store:
            store.execute("UPDATE owners SET name = 'house' WHERE name = 'ada'")
        (account,) = rig.start().get("accounts?owner=house", ada)["accounts"]
        assert account["cash"] == "1"


def test_a_price_file_that_goes_bad_names_the_key():
    entry = {"cloud": "A", "offer": "", "resource": "core", "price": "1", "source": "a"}
    whole = {"version": 1, "currency": "USD", "rate": "1", "prices": []}
    changes = {"version": {"version": "1"}, "note": {"note": None}}
    changes["date"] = {"prices": [entry | {"date": 20260310}]}
    file = Path("prices.json")
    file.write_text(json.dumps(whole))
    with Exchange(billing__cloud_prices_file=file) as rig:
        for key, change in changes.items():
            file.write_text(json.dumps(whole | change))
            rig.refuses(500, f'"{key}" must be', "GET", "/v1/market/clouds")
