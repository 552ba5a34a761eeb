"""A job's money: escrow, metering, its budget, the refund and the receipt."""

import resource
from decimal import Decimal

import harness as h
import numpy as np
from jobs.rig import FAILED, INVALID
from motleyd import until

from .exchange import Exchange, close_to, cost_of


def test_a_lone_user_needs_no_funds_and_gets_a_receipt():
    for market in "fixed", "spot":
        with Exchange(market, billing__require_funds="true") as rig:
            for fields in {}, {"budget": "100"}:
                job = rig.wait(rig.probe(does={"ms": 30}, requirements={"memory": "1GB"}, **fields))
                cpu, memory = job["receipt"]
                assert (cpu["device"], memory["resource"]) == ("cpu", "memory")
                assert abs(cpu["seconds"] * 1000 - job["duration_ms"]) < 0.01
                assert cpu["estimated_joules"] > 0 and not cpu["simulated"]
                seconds = Decimal(-(-job["duration_ms"] // 1)) / 1000
                factor = 1 if market == "fixed" else Decimal("1.25")
                assert close_to(cpu["cost"], seconds * factor) and cost_of(job) > 0
            assert rig.audit()["escrowed"] == "0" and rig.has("admin") == 0


def test_a_budget_goes_into_escrow_and_the_rest_comes_back():
    with Exchange() as rig:
        ada = rig.funded("ada", 100)
        job_id = rig.hold(token=ada, budget="60")
        assert rig.has("ada") == 40 and 0 < rig.has("ada", "escrowed") <= 60
        rig.refuses(402, "has 40", "POST", "/v1/jobs", {"kind": "probe", "budget": "41"}, token=ada)
        until(lambda: Decimal(rig.job(job_id)["cost"]) > 0, what="a payment on the way")
        rig.open()
        cost = cost_of(rig.wait(job_id))
        assert (rig.has("ada"), rig.has("house")) == (100 - cost, cost)
        assert len(rig.call("GET", "/v1/jobs")["jobs"]) == 1


def test_a_job_stops_at_its_budget_or_its_owners_funds():
    with Exchange() as rig:
        ada = rig.funded("ada", "0.5")
        assert cost_of(rig.fails(rig.probe(gate="never", budget="0.2"), "budget")) == Decimal("0.2")
        job = rig.fails(rig.probe(ada, gate="never", budget="0.2"), "budget")
        assert cost_of(job) == Decimal("0.2") and job["attempts"] == 1
        assert cost_of(rig.fails(rig.probe(ada, gate="never"), "ran out")) == Decimal("0.3")
        assert rig.has("ada") == 0
        rig.refuses(402, "no funds", "POST", "/v1/jobs", {"kind": "probe"}, token=ada)
        hopeless = rig.probe(budget="1", requirements={"duration": "1min"})
        assert cost_of(rig.fails(hopeless, "would cost at least")) == 0
        rig.fails(rig.probe(requirements={"max_price": "3599"}), "its limit is 3599")


def test_an_owner_without_an_account_is_sponsored_unless_funds_are_required():
    with Exchange() as rig:
        ada = rig.add_owner("ada")
        assert cost_of(rig.wait(rig.probe(ada))) > 0 and rig.account("ada")["sponsored"]
        rig.refuses(402, "has 0", "POST", "/v1/jobs", {"kind": "probe", "budget": "5"}, token=ada)
        rig.stop()
        rig.settings["billing.require_funds"] = "true"
        rig.start().refuses(402, "no funds", "POST", "/v1/jobs", {"kind": "probe"}, token=ada)


def test_no_escrow_outlives_its_job_however_that_ends():
    with Exchange("spot", jobs__retry_delay="1ms", jobs__max_restarts=0) as rig:
        ada = rig.funded("ada", 1000)
        paid = {"token": ada, "budget": "100"}
        jobs = [rig.hold(**paid), rig.probe(**paid), rig.probe(**paid, deadline="100ms")]
        rig.fails(jobs[2], "deadline")
        for job_id in jobs[1], jobs[0]:
            rig.call("DELETE", f"/v1/jobs/{job_id}")
        jobs += [rig.probe(**paid, does={"fail": status}) for status in (FAILED, INVALID)]
        jobs += [rig.probe(**paid, gate="never", deadline="300ms")]
        jobs += [rig.wait(rig.probe(**paid, does={"pure": True}, cache=True))["id"] for _ in "12"]
        assert rig.job(jobs[-1])["cached"] and cost_of(rig.job(jobs[-1])) == 0
        jobs += [rig.hold("never", **paid)]
        rig.kill()
        rig.start().fails(jobs[-1], "died")
        ended = [rig.job(job_id) for job_id in jobs]
        assert all(job["ended_at"] for job in ended)
        verdict = rig.audit()
        assert (verdict["escrowed"], verdict["open_jobs"]) == ("0", 0)
        assert rig.has("ada") == 1000 - sum(map(cost_of, ended))


def test_quick_jobs_that_share_a_lease_each_pay_for_themselves():
    with Exchange("spot") as rig:
        ada = rig.funded("ada", 1000)
        rig.wait(rig.probe(ada))
        rig.call("PATCH", "/v1/nodes/here", {"state": "draining"})
        ids = [rig.probe(ada, budget="5" if i % 2 else None) for i in range(80)]
        rig.call("PATCH", "/v1/nodes/here", {"state": "online"})
        assert all(cost_of(rig.wait(job_id)) > 0 for job_id in ids)
        assert rig.has("ada") == 1000 - sum(map(cost_of, rig.call("GET", "/v1/jobs")["jobs"]))
        assert {each["in_use"] for each in rig.get("listings")["listings"]} == {"0"}


def test_outbid_background_work_pays_for_its_time_and_runs_again():
    with Exchange("spot") as rig:
        ada, bo = rig.funded("ada", 1000), rig.funded("bo", 1000)
        slow = rig.hold(token=ada, priority="background", budget="500")
        urgent = rig.hold("second", token=bo)
        assert cost_of(rig.waits(slow, "outbid")) > 0
        rig.open("second"), rig.open()
        (line,) = rig.wait(urgent)["receipt"]
        assert close_to(line["cost"], 2 * 3600 * Decimal(line["quantity"]))
        job = rig.wait(slow)
        assert job["attempts"] == 2 and rig.has("ada") == 1000 - cost_of(job)


def test_a_job_waits_until_demand_has_fallen_to_its_price():
    with Exchange("spot", jobs__cores=2) as rig:
        first = rig.hold(token=rig.add_owner("ada"))
        thrifty = rig.probe(requirements={"max_price": "4000"})
        rig.waits(thrifty, "demand")
        rig.open()
        rig.wait(first)
        (line,) = rig.wait(thrifty)["receipt"]
        assert close_to(line["cost"], Decimal("0.875") * 3600 * Decimal(line["quantity"]))


def test_a_job_with_a_deadline_starts_once_demand_has_fallen_to_its_budget():
    with Exchange("spot", jobs__cores=2) as rig:
        first = rig.hold(token=rig.add_owner("ada"))
        thrifty = rig.probe(budget="1", deadline="30s", requirements={"duration": "1s"})
        rig.waits(thrifty, "demand")
        rig.open()
        rig.wait(first), rig.wait(thrifty)


def test_small_jobs_do_not_pass_one_that_waits_for_a_listing():
    with Exchange("spot", jobs__cores=4) as rig:
        rig.provider(cores=2)
        ada = rig.add_owner("ada")
        first, large = rig.hold(token=ada), rig.probe(requirements={"cores": 2})
        rig.waits(large, "capacity")
        small = rig.probe(ada)
        rig.waits(small, "core")
        rig.open()
        rig.wait(small)
        assert rig.started() == [first, large, small]


def test_the_house_takes_over_a_job_of_the_first_owner_that_outruns_its_funds():
    with Exchange() as rig:
        rig.post("deposit", owner="admin", amount="0.1")
        job_id = rig.hold()
        until(lambda: Decimal(rig.job(job_id)["cost"]) > Decimal("0.1"), 30, "a sponsored payment")
        rig.open()
        assert rig.has("admin") == 0 and cost_of(rig.wait(job_id)) == rig.has("house")


def test_a_job_that_cannot_cover_its_auctions_reserve_goes_without_one():
    with Exchange("spot") as rig:
        rig.post("deposit", owner="admin", amount="0.1")
        rig.wait(rig.probe(requirements={"duration": "1min", "auction": "1h"}))


def test_the_cost_policy_follows_the_markets_prices():
    x = np.ones((1, 32, 24, 24), np.float32)
    cards = {"plugins__sim__devices": "h100", "devices": "cpu,sim", "policy": "cost"}
    for core, card, is_on_card in ("3600", "0.000001", True), ("0.000001", "3600000", False):
        prices = {"plugins__fixed__core": core, "plugins__fixed__gpu-premium": card}
        with Exchange(**cards, **prices) as rig:
            job = rig.wait(
                rig.submit(**rig.inference(h.convolution(), x=x), requirements={"gpus": 1})
            )
            _, gpu = job["receipt"]
            assert gpu["simulated"] and gpu["resource"] == "gpu-premium"
            assert (gpu["estimated_joules"] > 0) == is_on_card


def test_a_full_disk_undoes_a_payment_together_with_its_cause():
    with Exchange("spot", daemon__store="") as rig:
        ada = rig.funded("ada", 100)
        job_id = rig.hold(token=ada, budget="50")
        limit = resource.RLIM_INFINITY
        resource.prlimit(rig.process.pid, resource.RLIMIT_FSIZE, (16384, limit))
        rig.refuses(507, "full", "POST", "/v1/market/deposit", {"owner": "ada", "amount": "7"})
        rig.refuses(507, "full", "POST", "/v1/jobs", {"kind": "probe", "budget": "9"}, token=ada)
        rig.open()
        failures = rig.call("GET", "/v1/stats")["store"]["failures"]
        until(lambda: rig.call("GET", "/v1/stats")["store"]["failures"] > failures)
        resource.prlimit(rig.process.pid, resource.RLIMIT_FSIZE, (limit, limit))
        cost = cost_of(rig.wait(job_id))
        assert rig.has("ada") == 100 - cost and rig.audit()["escrowed"] == "0"
