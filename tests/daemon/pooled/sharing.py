"""Coordinators that share a store on PostgreSQL, and the move there."""

import os
import subprocess

import harness as h
import postgres
from market.exchange import Exchange, cost_of
from motleyd import until

from .farm import Farm, gives_up

CAUGHT = {"capture_output": True, "text": True, "timeout": 200}


def shared(**settings):
    return Farm(daemon__store=postgres.new_store(), **settings)


def test_the_stores_own_tests_pass_there_too():
    tools = h.BUILD / "core/.libs/motley"
    place = {"MOTLEY_TEST_POSTGRESQL": postgres.new_store(), "MOTLEY_TEST_TOOLS": tools}
    ran = subprocess.run(h.BUILD / "tests/daemon/test_store", env=os.environ | place, **CAUGHT)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    newest = place["MOTLEY_TEST_POSTGRESQL"].split("/")[3].split("?")[0]
    assert postgres.shared_server().query(newest, "SELECT count(*) FROM jobs") == [["40"]]


def test_what_one_coordinator_takes_the_other_knows():
    with shared(pool__check_share=0) as farm:
        second = farm.second()
        ada = farm.funded("ada", 1000)
        farm.worker("a", join=second.url)
        cid = farm.put(b"through the first")
        assert second.content(cid) == b"through the first"
        until(lambda: second.request("GET", "/v1/jobs", token=ada).status == 200)
        job = {"kind": "probe", "idempotency_key": "once"}
        assert farm.submit(ada, **job) == second.submit(ada, **job)
        jobs = [each.probe(ada) for _ in range(10) for each in (farm, second)]
        spent = sum(cost_of(farm.wait(job)) for job in ["1", *jobs])
        assert len(set(jobs)) == 20 and farm.has("ada") == 1000 - spent
        assert second.call("GET", "/v1/market/audit") == farm.audit()
        (token,) = (t for t in farm.call("GET", "/v1/tokens")["tokens"] if t["owner"] == "ada")
        farm.request("DELETE", f"/v1/tokens/{token['id']}")
        until(lambda: second.request("GET", "/v1/jobs", token=ada).status == 401)


def test_a_worker_takes_its_job_to_the_next_coordinator():
    with shared() as farm:
        second = farm.second()
        farm.worker("a", join=f"{second.url},{farm.url}")
        job = farm.hold()
        second.kill()
        farm.open()
        assert farm.wait(job)["attempts"] == 1


def test_the_database_may_crash_and_come_back():
    with postgres.Postgres() as server:
        with Farm(daemon__store=server.url(server.new_database())) as farm:
            farm.worker("a")
            job = farm.hold()
            server.crash()
            assert farm.request("POST", "/v1/jobs", {"kind": "probe"}).status == 503
            assert farm.request("GET", "/v2/health/live").status == 200
            farm.open()
            server.start()
            until(lambda: farm.request("GET", f"/v1/jobs/{job}").status == 200)
            assert farm.wait(job)["attempts"] == 1 and farm.wait(farm.probe())
        server.crash()
        server.settings["fsync"] = "off"
        gives_up(Farm(daemon__store=server.start().url("pool0")), "fsync")


def test_a_coordinator_that_cannot_share_says_why():
    with shared() as farm:
        store = farm.settings["daemon.store"]
        gives_up(Farm(daemon__store=store, name="b", blobs__dir="elsewhere"), "folder of blobs")
    nowhere = Farm(daemon__store=f"postgresql://me:hunter2@/none?host={farm.folder}")
    ended = subprocess.run(nowhere.command(), **CAUGHT)
    assert ended.returncode and "PostgreSQL" in ended.stderr and "hunter2" not in ended.stderr


def test_a_store_moves_whole():
    def everything(rig):
        lists = ["/v1/jobs/1", "/v1/tokens", "/v1/owners", "/v1/blobs", "/v1/jobs/1/logs"]
        return [rig.call("GET", path) for path in lists] + rig.everything()[1:]

    def move(rig, url):
        words = [*rig.command(), "--move-store", url]
        return subprocess.run(words, **CAUGHT)

    with Exchange("spot", daemon__store="") as rig:
        ada, url = rig.funded("ada", 1000), postgres.new_store()
        done = rig.wait(rig.probe(ada, does={"log": 2, "text": "é ' \\"}))
        rig.call("PATCH", "/v1/nodes/here", {"state": "draining"})
        waiting = rig.probe(ada, budget="5")
        rig.waits(waiting, "online")
        rig.order(ada, "buy", 1, "0.5")
        before = everything(rig)
        assert move(rig, url).returncode
        rig.stop()
        assert (moved := move(rig, url)).returncode == 0, moved.stderr
        h.assert_has(move(rig, url).stderr, "in use already")
        rig.settings["daemon.store"] = url
        rig.start().waits(waiting, "online")
        for now, then in zip(everything(rig), before, strict=True):
            assert now == then, f"\n{now}\n{then}"
        assert rig.content(done["outputs"]["report"], token=ada)
        rig.call("PATCH", "/v1/nodes/here", {"state": "online"})
        assert rig.wait(waiting)["budget"] == "5" and rig.wait(rig.probe(ada))["id"] == "3"
