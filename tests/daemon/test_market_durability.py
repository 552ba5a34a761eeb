"""Kills in the middle of trading and running neither make nor lose a credit or an order."""

import collections
from decimal import Decimal

import harness as h
from kills import KILLS, kill_under_load
from market.exchange import Exchange, cost_of
from motleyd import until
from traders import Trader, check_orders


def test_over_many_kills_no_credit_or_order_is_lost_and_no_escrow_is_left():
    settings = {"jobs__cores": 2, "jobs__max_restarts": 1, "plugins__spot__fee": "0.02"}
    with Exchange("spot", **settings) as rig:
        tokens = {"paula": rig.provider(cores=2, cash=1), "ada": rig.funded("ada", 1)}
        tokens["bo"] = rig.funded("bo", 1)
        traders = [Trader(rig, number, *pair) for number, pair in enumerate(tokens.items())]
        kill_under_load(rig, traders)
        until(lambda: not any(each["queued"] for each in rig.call("GET", "/v1/owners")["owners"]))
        open_orders = "/v1/market/orders?limit=1000"
        until(lambda: not any(each["until"] for each in rig.pages(open_orders, "orders")))

        verdict, deposited = rig.audit(), sum(1 + trader.deposited for trader in traders)
        assert (verdict["escrowed"], verdict["open_jobs"], verdict["granted"]) == ("0", 0, "0")
        assert Decimal(verdict["deposited"]) == deposited
        assert sum(rig.has(owner) for owner in ("house", *tokens)) == deposited
        orders, trades = check_orders(rig, traders)
        jobs = {job["id"]: job for job in rig.pages("/v1/jobs?limit=1000", "jobs")}
        assert sorted(jobs) == sorted(job_id for trader in traders for job_id in trader.jobs)
        for trader in traders[1:]:
            # What a buyer has paid is on its receipts, or is hours that it still holds.
            spent = sum(cost_of(jobs[job_id]) for job_id in trader.jobs)
            holdings = rig.get("holdings", trader.token)["holdings"]
            spent += sum(Decimal(each["paid"]) for each in holdings)
            assert rig.has(trader.owner) == 1 + trader.deposited - spent
        endings = collections.Counter((job["state"], job["reason"][:21]) for job in jobs.values())
        print(f"# {KILLS} kills, {len(orders)} orders, {len(trades)} trades; jobs: {dict(endings)}")
        assert trades and len(endings) >= 5


h.run_tests(globals())
