"""Which job starts when, and with what."""

import harness as h

from .rig import FAILED, Rig

CARDS = {"plugins__sim__devices": "h100,rtx4090,rtx4090", "devices": "cpu,sim", "jobs__cores": 8}


def cards_of(rig, job_id):
    return [name for name in rig.report(job_id)["devices"].split(",") if name != "cpu"]


def test_urgent_jobs_start_first_and_equals_in_their_order():
    with Rig() as rig:
        rig.hold()
        names = ["background", "normal", "high", "normal", "critical", "high"]
        ids = [rig.probe(priority=name) for name in names]
        rig.waits(ids[4], "1 core")
        rig.waits(ids[5], f"behind job {ids[2]}")
        rig.open()
        rig.wait(ids[0])
        assert rig.started()[1:] == [ids[i] for i in (4, 2, 5, 1, 3, 0)]


def test_background_work_is_preempted_no_more_than_needed_and_runs_again():
    with Rig(jobs__cores=2) as rig:
        older = rig.hold(priority="background", retries=0)
        newer = rig.hold(priority="background", retries=0)
        urgent = rig.hold("urgent")
        rig.waits(newer, "preempted")
        rig.open("urgent")
        rig.wait(urgent)
        rig.open()
        assert [rig.report(job_id)["attempt"] for job_id in (older, newer)] == [1, 2]


def test_other_work_is_never_preempted():
    with Rig() as rig:
        normal = rig.hold()
        rig.waits(rig.probe(priority="critical"), "1 core")
        rig.open()
        assert rig.wait(normal)["attempts"] == 1


def test_reserved_resources_are_for_critical_jobs():
    limits = {"jobs__memory": "4GiB", "jobs__reserved_memory": "1GiB"}
    with Rig(jobs__cores=2, threads=2, reserved_cores=1, **limits) as rig:
        rig.hold()
        rig.waits(rig.probe(priority="high"), "1 core")
        rig.wait(rig.probe(priority="critical", requirements={"memory": "4GiB"}))
        job = {"kind": "probe", "requirements": {"memory": "4GiB"}}
        rig.refuses(400, "reserved for critical jobs", "POST", "/v1/jobs", job)


def test_a_large_job_is_not_starved_by_later_small_ones():
    with Rig(jobs__cores=2, jobs__memory="4GiB") as rig:
        rig.hold(requirements={"memory": "3GiB"})
        large = rig.probe(priority="high", requirements={"cores": 2})
        small = rig.probe()
        rig.waits(large, "2 cores")
        rig.waits(small, "1 core")
        rig.open()
        rig.wait(small)
        assert rig.started()[1:] == [large, small] and rig.report(large)["threads"] == 2
        rig.hold("second", requirements={"memory": "3GiB"})
        rig.waits(rig.probe(requirements={"memory": "2GiB"}), "of memory")


def test_owners_share_by_weight_whatever_they_queued_first():
    with Rig() as rig:
        tokens = {"light": rig.add_owner("light"), "heavy": rig.add_owner("heavy", weight=3)}
        rig.call("PATCH", "/v1/nodes/here", {"state": "draining"})
        owners = {
            rig.probe(token, does={"ms": 10}): name
            for name, token in tokens.items()
            for _ in range(30)
        }
        rig.call("PATCH", "/v1/nodes/here", {"state": "online"})
        jobs = {job_id: rig.wait(job_id) for job_id in owners}
        # By the times that were measured, so that a busy machine changes nothing.
        used, left = dict.fromkeys(tokens, 0), dict.fromkeys(tokens, 30)
        for job_id in rig.started():
            shares = {"light": used["light"], "heavy": used["heavy"] / 3}
            if all(left.values()):
                assert shares[owners[job_id]] <= 1.1 * min(shares.values()) + 1, shares
            used[owners[job_id]] += jobs[job_id]["duration_ms"]
            left[owners[job_id]] -= 1


def test_recent_use_counts_against_an_owner():
    with Rig() as rig:
        busy, idle = rig.add_owner("busy"), rig.add_owner("idle")
        rig.wait(rig.probe(busy, does={"ms": 100}))
        rig.hold()
        first, second = rig.probe(busy), rig.probe(idle)
        rig.open()
        rig.wait(first)
        assert rig.started()[2:] == [second, first]


def test_a_slow_job_among_quick_ones_does_not_keep_them_from_a_free_core():
    with Rig(jobs__cores=2) as rig:
        for _ in range(20):
            rig.wait(rig.probe())
        rig.call("PATCH", "/v1/nodes/here", {"state": "draining"})
        slow, *quick = rig.probe(gate="gate"), *(rig.probe() for _ in range(10))
        rig.call("PATCH", "/v1/nodes/here", {"state": "online"})
        assert [rig.wait(job_id)["attempts"] for job_id in quick] == [1] * 10
        rig.reach(slow, "running")


def test_a_job_that_was_leased_with_a_slow_one_keeps_its_max_latency():
    with Rig() as rig:
        needs = {"max_latency": "1s"}
        for _ in range(20):
            rig.wait(rig.probe())
        rig.call("PATCH", "/v1/nodes/here", {"state": "draining"})
        _, late = (rig.probe(gate="gate", requirements=needs) for _ in range(2))
        rig.call("PATCH", "/v1/nodes/here", {"state": "online"})
        h.assert_has(rig.reach(late, "failed")["reason"], "max_latency")


def test_a_job_that_has_started_is_past_its_max_latency():
    with Rig(jobs__retry_delay="600ms") as rig:
        needs = {"max_latency": "500ms"}
        job_id = rig.probe(does={"fail": FAILED, "until": 2}, requirements=needs)
        assert rig.wait(job_id)["attempts"] == 2


def test_a_job_gets_the_cards_that_it_asks_for_and_no_others():
    with Rig(**CARDS) as rig:
        gpus = rig.call("GET", "/v1/nodes/here")["gpus"]
        assert [gpu["compute_capability"] for gpu in gpus] == [9.0, 8.9, 8.9]
        assert all(gpu["simulated"] for gpu in gpus)
        large, *small = (gpu["device"] for gpu in gpus)
        for needs, want in [
            ({}, []),
            ({"gpus": 1}, small[:1]),
            ({"gpu_memory": "40GiB"}, [large]),
            ({"compute_capability": "9.0"}, [large]),
            ({"gpus": {"min": 1, "max": 8}}, [large, *small]),
        ]:
            assert cards_of(rig, rig.probe(requirements=needs)) == want, needs
        for needs in {"gpus": 4}, {"gpus": 2, "gpu_memory": "40GiB"}, {"compute_capability": 10}:
            job = {"kind": "probe", "requirements": needs}
            rig.refuses(400, "can never run", "POST", "/v1/jobs", job)


def test_cards_are_shared_only_by_those_who_agree_and_within_their_memory():
    with Rig(**CARDS) as rig:
        sharing = {"share_gpus": True, "gpu_memory": "30GiB"}
        pair = [rig.hold(requirements=sharing) for _ in range(2)]
        assert len(cards_of(rig, rig.probe(requirements={"gpus": {"min": 1, "max": 3}}))) == 2
        third = rig.probe(requirements=sharing)
        rig.waits(third, "1 GPU")
        rig.wait(rig.probe())  # it needs no card, so it need not wait
        rig.open()
        assert cards_of(rig, pair[0]) == cards_of(rig, pair[1]) == cards_of(rig, third)


def test_an_owners_cap_on_gpus_bounds_all_its_jobs_together():
    with Rig(**CARDS) as rig:
        token = rig.add_owner("ann", max_gpus=2)
        job = {"kind": "probe", "requirements": {"gpus": 3}}
        rig.refuses(403, "max_gpus", "POST", "/v1/jobs", job, token=token)
        first = rig.hold(token=token, requirements={"gpus": {"min": 1, "max": 3}})
        second = rig.probe(token, requirements={"gpus": 1})
        rig.waits(second, "max_gpus")
        rig.wait(rig.probe(requirements={"gpus": 1}))
        rig.open()
        assert [len(cards_of(rig, job_id)) for job_id in (first, second)] == [2, 1]


def test_a_preference_that_cannot_be_met_is_logged():
    with Rig() as rig:
        job_id = rig.probe(requirements={"prefer": ["abacus", "cpu"]})
        assert rig.report(job_id)["prefer"] == "cpu"
        h.assert_has(rig.log_of(job_id)[0], "abacus")


def test_a_queued_job_that_a_restart_has_made_impossible_is_told_so():
    with Rig(daemon__store="", jobs__cores=2) as rig:
        rig.call("PATCH", "/v1/nodes/here", {"state": "draining"})
        large, small = rig.probe(requirements={"cores": 2}), rig.probe()
        rig.stop()
        rig.settings["jobs.cores"] = 1
        rig.start().waits(small, "draining")
        rig.call("PATCH", "/v1/nodes/here", {"state": "online"})
        rig.fails(large, "can never run")
        rig.wait(small)


def test_maintenance_takes_jobs_off_a_node_and_draining_lets_them_end():
    with Rig() as rig:
        job_id = rig.hold()
        rig.call("PATCH", "/v1/nodes/here", {"state": "maintenance"})
        rig.waits(job_id, "maintenance")
        rig.call("PATCH", "/v1/nodes/here", {"state": "online"})
        rig.reach(job_id, "running")
        rig.call("PATCH", "/v1/nodes/here", {"state": "draining"})
        rig.open()
        assert rig.wait(job_id)["attempts"] == 2
        rig.refuses(400, "state", "PATCH", "/v1/nodes/here", {"state": "asleep"})
        rig.refuses(404, "found: here", "PATCH", "/v1/nodes/there", {"state": "online"})
