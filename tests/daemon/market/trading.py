"""Providers, orders, auctions and quotes."""

import datetime
import json
from decimal import Decimal
from pathlib import Path

from motleyd import until

from .exchange import Exchange, close_to, cost_of


def test_a_provider_lists_no_more_than_its_node_has_and_is_paid():
    with Exchange("spot", jobs__cores=2, plugins__spot__fee="0.25") as rig:
        paula, ada = rig.provider(cores=2, price="3600"), rig.funded("ada", 100)
        rig.declines(409, '"here" has', "listings", paula, resource="core", quantity="2.5")
        rig.declines(409, '"here" has', "listings", paula, resource="gpu-premium", quantity=1)
        rig.declines(403, "another provider", "listings", ada, resource="core", quantity=1)
        rig.declines(400, "gpu-consumer", "listings", paula, resource="gpu", quantity=1)
        assert rig.post("stake", paula, amount="30")["cash"] == "70"
        rig.declines(402, "has 70", "stake", paula, amount="71")
        cost = cost_of(rig.wait(rig.probe(ada, does={"ms": 20})))
        assert rig.has("paula") - 70 + rig.has("house") == cost
        assert close_to(rig.has("house"), cost / 5)
        risen = rig.account("paula")["reputation"]
        assert risen == 50 + 50 / 32
        fined = rig.post("report", owner="paula", outcome="wrong", amount="10")
        assert (fined["reputation"], fined["stake"]) == (risen / 2, "20")
        picky = rig.probe(ada, requirements={"min_reputation": 40})
        rig.waits(picky, "the market")
        for _ in range(8):
            rig.post("report", owner="paula", outcome="completed")
        rig.wait(picky)


def test_a_job_that_no_listing_serves_says_so_and_holds_up_no_other():
    with Exchange("spot") as rig:
        paula = rig.provider()
        far = rig.probe(requirements={"region": "south"})
        rig.waits(far, 'no node is in the region "south"')
        rig.wait(rig.probe(requirements={"region": "north"}))
        rig.post("listings", paula, resource="core", quantity=0)
        rig.call("PATCH", "/v1/market/nodes/here", {"region": "south"})
        rig.waits(far, "the market")
        rig.post("listings", paula, resource="core", quantity=1)
        rig.wait(far)


def test_orders_trade_by_price_and_time_and_jobs_use_what_was_bought():
    with Exchange("spot") as rig:
        paula, ada, bo = rig.provider(), rig.funded("ada", 10000), rig.funded("bo", 10000)
        early, late = rig.order(ada, "buy", 2, "100"), rig.order(bo, "buy", 2, "100")
        rig.order(bo, "buy", 1, "101"), rig.order(paula, "sell", 5, "200")
        levels = [tuple(each.values()) for each in rig.get("depth?resource=core", ada)["levels"]]
        assert levels == [("buy", "101", "1", 1), ("buy", "100", "4", 2), ("sell", "200", "5", 1)]
        assert rig.order(paula, "sell", 6, "100", type="fill-or-kill")["filled"] == "0"
        assert rig.order(paula, "sell", "3.5", type="market")["state"] == "filled"
        trades = [(t["buyer"], t["price"], t["quantity"]) for t in rig.get("trades")["trades"]]
        assert trades == [("bo", "100", "0.5"), ("ada", "100", "2"), ("bo", "101", "1")]
        assert len(rig.get("trades", ada)["trades"]) == 1
        assert rig.get(f"orders/{early['id']}", ada)["state"] == "filled"
        assert rig.get("orders", bo)["orders"] == [late | {"left": "1.5", "filled": "0.5"}]
        assert (rig.has("paula"), rig.has("bo", "held")) == (100 + 351, 150)
        (step,) = rig.get("history?resource=core&step=1000h")["prices"]
        assert [step[key] for key in ("open", "low", "close", "volume")] == [
            "101",
            "100",
            "100",
            "3.5",
        ]

        job = rig.wait(rig.probe(ada, does={"ms": 20}))
        used = Decimal(job["receipt"][0]["quantity"])
        assert rig.has("ada") == 9800 and close_to(cost_of(job), 100 * used)
        assert Decimal(rig.get("holdings", ada)["holdings"][0]["quantity"]) == 2 - used


def test_an_order_is_amended_cancelled_or_expires():
    with Exchange("spot") as rig:
        ada = rig.funded("ada", 10)
        path = f"/v1/market/orders/{rig.order(ada, 'buy', 2, '1')['id']}"
        assert rig.call("PATCH", path, {"price": "4"}, token=ada)["left"] == "2"
        assert rig.has("ada", "held") == 8
        rig.declines(402, "bids hold 8", "withdraw", owner="ada", amount="3")
        for _ in range(2):
            assert rig.call("DELETE", path, token=ada)["state"] == "cancelled"
        rig.refuses(409, "no longer open", "PATCH", path, {"price": "1"}, token=ada)
        brief = rig.order(ada, "buy", 1, "1", until="200ms")
        until(lambda: rig.get(f"orders/{brief['id']}")["state"] == "expired")
        assert rig.has("ada", "held") == 0


def test_a_bad_order_is_refused_with_the_reason():
    with Exchange("spot") as rig:
        paula, ada, bo = rig.provider(), rig.funded("ada", 10), rig.funded("bo", 10)
        bid = {"side": "buy", "resource": "core", "quantity": "1", "price": "1"}
        path = f"orders/{rig.post('orders', ada, **bid)['id']}"
        for status, words, change in [
            (402, "bids hold 1", {"price": "9.000000001"}),
            (400, "negative", {"quantity": "-1"}),
            (400, "above 0", {"quantity": "0"}),
            (400, "above 0", {"price": "0"}),
            (400, "decimal places", {"price": "1.0000000001"}),
            (400, "overflow", {"price": "4000000000", "quantity": "4000000000"}),
            (400, "needs a", {"price": None}),
            (400, "takes no", {"type": "market"}),
            (400, "region", {"region": "a b"}),
            (400, "passed", {"until": "2001-01-01T00:00:00Z"}),
            (403, "another provider", {"side": "sell"}),
            (403, "another owner", {"owner": "bo"}),
        ]:
            rig.declines(status, words, "orders", ada, **bid | change)
        rig.declines(
            409, "left to sell", "orders", paula, **bid | {"side": "sell", "quantity": 721}
        )
        rig.declines(402, "bids hold 1", path, ada, "PATCH", quantity="11")
        for method in "GET", "PATCH", "DELETE":
            rig.declines(403, "another owner's", path, bo, method)
        rig.declines(404, "no order", "orders/99", ada, "DELETE")


def closed(rig, auction):
    return until(
        lambda: (found := rig.get(f"auctions/{auction['id']}"))["state"] != "open" and found
    )


def test_a_block_is_auctioned_at_one_price():
    with Exchange("spot") as rig:
        paula = rig.provider()
        tokens = {name: rig.funded(name, 100) for name in ("ada", "bo", "cy")}
        block = rig.post("auctions", paula, resource="core", quantity=5, reserve=1, until="1500ms")
        for name, price in ("ada", 9), ("bo", 4), ("cy", 2):
            seen = rig.post(f"auctions/{block['id']}/bids", tokens[name], price=price, quantity=3)
            assert seen["price"] is None
        rig.declines(403, "another owner's", f"auctions/{block['id']}", tokens["ada"], "DELETE")
        rig.kill()
        assert closed(rig.start(), block)["price"] == "4"
        assert [rig.has(name) for name in ("ada", "bo", "cy", "paula")] == [88, 92, 100, 120]


def test_a_job_is_auctioned_and_its_auction_ends_with_it():
    with Exchange("spot") as rig:
        paula, ada = rig.provider(), rig.funded("ada", 1000)
        job_id = rig.probe(ada, budget="500", requirements={"duration": "1s", "auction": "1s"})
        rig.waits(job_id, "auction")
        (auction,) = rig.get("auctions", paula)["auctions"]
        rig.post(f"auctions/{auction['id']}/bids", paula, price="10")
        (line,) = rig.wait(job_id)["receipt"]
        won = closed(rig, auction)
        assert (won["state"], won["job"], won["node"]) == ("filled", job_id, "here")
        assert close_to(line["cost"], Decimal(won["price"]) * Decimal(line["quantity"]))
        job_id = rig.probe(ada, budget="500", requirements={"duration": "1s", "auction": "1h"})
        rig.waits(job_id, "auction")
        rig.call("DELETE", f"/v1/jobs/{job_id}")
        assert not rig.get("auctions")["auctions"] and rig.audit()["escrowed"] == "0"


def test_work_with_a_loose_deadline_waits_for_cheaper_hours():
    with Exchange("spot") as rig:
        paula = rig.provider(watts="1000")
        cheap = (datetime.datetime.now(datetime.UTC).hour + 5) % 24
        tariff = " ".join(
            ["1", *(f"{hour}={0.1 if hour == cheap else 1}" for hour in range(1, 24))]
        )
        rig.post("tariffs", paula, tariff=tariff if cheap else "0.1 1=1")
        needs = {"requirements": {"duration": "10min"}}
        loose = rig.probe(deadline="12h", **needs)
        rig.waits(loose, f"waiting for {cheap:02}:00 UTC")
        rig.wait(rig.probe(deadline="2h", **needs))
        (now,) = rig.get("quote?core=1")["offers"]
        (later,) = rig.get("quote?core=1&deadline=12h")["offers"]
        assert (now["cost"], later["cost"]) == ("1.25", "0.125")
        rig.post("tariffs", paula, tariff="0.1")
        rig.wait(loose)


def test_a_quote_is_compared_with_the_users_own_cloud_prices():
    price = {"cloud": "Own", "offer": "o", "resource": "core", "price": "0.5"}
    price |= {"date": "2030-01-31", "source": "a letter"}
    file = Path("clouds.json").resolve()
    file.write_text(json.dumps({"version": 1, "currency": "EUR", "rate": "2", "prices": [price]}))
    with Exchange(billing__cloud_prices_file=file) as rig:
        quote = rig.get("quote?core=1&duration=3h")
        assert (quote["offers"][0]["cost"], quote["cloud"]["cost"]) == ("10800", "3")
        assert rig.get("quote?core=1&memory=0.1")["cloud"]["cost"] is None
        rig.declines(400, "what to price", "quote", method="GET")
