"""Clients that trade and run jobs, and the check of their orders against the store's."""

import collections
import json
from decimal import Decimal

from jobs.rig import INVALID
from kills import Client


class Trader(Client):
    """Keeps its own books of what was acknowledged."""

    def __init__(self, rig, number, owner, token):
        super().__init__(rig, number, token)
        self.owner, self.deposited = owner, Decimal(0)
        self.orders, self.cancelled, self.jobs = {}, set(), []
        self.doubts = 0  # refusals after a try that got no answer, and may yet be carried out

    def post(self, path, key, **fields):
        body = json.dumps(fields | {"idempotency_key": key})
        return self.call("POST", path, body, refusals=(402, 409))

    def deposit(self, key):
        amount = Decimal(self.random.randrange(10**10)) / 10**9
        own, self.token = self.token, self.rig.token
        assert self.post("/v1/market/deposit", key, owner=self.owner, amount=f"{amount:f}")
        self.token = own
        self.deposited += amount

    def order(self, key):
        dice = self.random
        side = "sell" if self.owner == "paula" else "buy"
        terms = {"side": side, "resource": "core", "price": dice.randrange(20, 30)}
        terms["quantity"] = f"0.00000{dice.randrange(1, 10000):04}"  # a few jobs' worth
        terms |= dice.choice([{}, {}, {"until": "300ms"}, {"type": "immediate-or-cancel"}])
        if order := self.post("/v1/market/orders", key, **terms):
            assert order["id"] not in self.orders
            self.orders[order["id"]] = order, Decimal(terms["quantity"])

    def cancel(self, _):
        if self.orders:
            order_id = self.random.choice(list(self.orders)[-9:])
            if self.call("DELETE", f"/v1/market/orders/{order_id}")["state"] == "cancelled":
                self.cancelled.add(order_id)

    def submit(self, key):
        dice = self.random
        does = dice.choice([{}, {}, {"ms": 10}, {"ms": 60}, {"fail": INVALID}])
        terms = {"budget": dice.choice([None, "0.001", "1"]), "retries": 0}
        terms["priority"] = dice.choice(["background", "normal"])
        terms["deadline"] = dice.choice([None, None, "100ms"])
        if job := self.post("/v1/jobs", key, kind="probe", parameters=does, **terms):
            self.jobs.append(job["id"])
            if dice.random() < 0.1:
                self.call("DELETE", f"/v1/jobs/{job['id']}")

    def step(self, key):
        self.random.choice([self.deposit, self.cancel, self.submit, *[self.order] * 4])(key)


def check_orders(rig, traders):
    stored = {each["id"]: each for each in rig.pages("/v1/market/orders?state=all", "orders")}
    trades, filled = rig.pages("/v1/market/trades?limit=1000", "trades"), collections.Counter()
    for trade in trades:
        filled.update(
            dict.fromkeys([trade["buy_order"], trade["sell_order"]], Decimal(trade["quantity"]))
        )
    unknown = len(stored) - sum(len(trader.orders) for trader in traders)
    assert 0 <= unknown <= sum(trader.doubts for trader in traders)
    for trader in traders:
        for order_id, (told, quantity) in trader.orders.items():
            found = stored[order_id]
            assert (found["owner"], found["price"]) == (trader.owner, told["price"])
            assert Decimal(found["filled"]) == filled[order_id] >= Decimal(told["filled"])
            assert Decimal(found["filled"]) + Decimal(found["left"]) == quantity
            assert (found["state"] == "cancelled") == (order_id in trader.cancelled)
    resting = collections.Counter()
    for order in (each for each in stored.values() if each["state"] == "open"):
        resting[order["side"], order["price"]] += Decimal(order["left"])
    levels = rig.get("depth?resource=core")["levels"]
    assert {(each["side"], each["price"]): Decimal(each["quantity"]) for each in levels} == resting
    return stored, trades
