"""Deposits, allowances, statements and the audit."""

import contextlib
import csv
import io
import sqlite3
from decimal import Decimal

import harness as h
from motleyd import until

from .exchange import Exchange, cost_of


def test_money_comes_in_and_goes_out_exactly():
    with Exchange() as rig:
        rig.funded("ada", "0.1")
        rig.post("deposit", owner="ada", amount=0.2)
        rig.post("deposit", owner="ada", amount="3000000000.000000001")
        assert rig.post("withdraw", owner="ada", amount=3_000_000_000)["cash"] == "0.300000001"
        verdict = rig.audit()
        assert (verdict["deposited"], verdict["escrowed"]) == ("0.300000001", "0")
        assert verdict["postings"] == 4


def test_a_bad_amount_is_refused_with_the_reason():
    with Exchange() as rig:
        ada = rig.funded("ada", 3_999_999_999)
        for amount, words in [
            ("-1", "negative"),
            (-0.5, "negative"),
            ("0", "above 0"),
            ("4000000001", "large"),
            (1e300, "large"),
            ("0.0000000001", "decimal places"),
            (1e-30, "decimal places"),
            ("1,5", "1,5"),
            ("NaN", "NaN"),
            ("", "amount"),
            (True, "decimal"),
        ]:
            rig.declines(400, words, "deposit", owner="ada", amount=amount)
        rig.declines(409, "overflow", "deposit", owner="admin", amount="2")
        rig.declines(402, "has 0", "withdraw", owner="admin", amount="1")
        rig.declines(400, '"amount" is needed', "deposit", owner="ada")
        rig.declines(400, "amuont", "deposit", owner="ada", amount="1", amuont="1")
        rig.declines(404, "nobody", "deposit", owner="nobody", amount="1")
        rig.declines(403, "admin", "deposit", ada, owner="ada", amount="1")
        for budget, words in ("-1", "negative"), ("1e99", "1e99"), ("0.1234567891", "places"):
            rig.refuses(400, words, "POST", "/v1/jobs", {"kind": "probe", "budget": budget})


def test_an_owner_sees_only_its_own_money():
    with Exchange() as rig:
        ada, _ = rig.funded("ada", 1), rig.funded("bo", 2)
        assert [each["owner"] for each in rig.get("accounts", ada)["accounts"]] == ["ada"]
        assert [each["amount"] for each in rig.get("statement", ada)["entries"]] == ["1"]
        for path in "accounts", "statement", "orders", "trades", "holdings":
            rig.declines(403, "another owner", f"{path}?owner=bo", ada, "GET")
        rig.refuses(403, "another owner", "GET", "/v1/usage?owner=bo", token=ada)
        rig.declines(403, "admin", "audit", ada, "GET")
        rig.refuses(401, "token", "GET", "/v1/market/accounts", token=None)
        rig.refuses(400, "market's own", "POST", "/v1/tokens", {"owner": "house"})


def test_a_request_with_a_key_is_done_once():
    with Exchange() as rig:
        fields = {"owner": "admin", "amount": "5", "idempotency_key": "payday"}
        first = rig.post("deposit", **fields)
        rig.kill()
        assert rig.start().post("deposit", **fields) == first and rig.has("admin") == 5
        rig.declines(409, "something else", "deposit", **fields | {"amount": "6"})
        rig.declines(409, "something else", "withdraw", **fields)


def test_an_allowance_pays_first_renews_and_cannot_be_taken_out():
    with Exchange() as rig:
        ada = rig.funded("ada", 1)
        rig.post("allow", owner="ada", amount="50", period="1h")
        cost = cost_of(rig.wait(rig.probe(ada, does={"ms": 20})))
        assert (rig.has("ada", "allowance"), rig.has("ada")) == (50 - cost, 1) and cost
        rig.declines(402, "has 1", "withdraw", owner="ada", amount="2")
        rig.post("allow", owner="ada", amount="50", period="1s")
        rig.wait(rig.probe(ada, does={"ms": 20}))
        until(lambda: rig.has("ada", "allowance") == 50)
        assert rig.post("allow", owner="ada", amount="0")["allowance"] == "0"


def test_a_statement_adds_up_to_the_balance_and_its_text_stays_text():
    names = ['=HYPERLINK("x")', "+1", "-1", "@x", "＝1", " =1", "007", 'a,"b"', "plain"]
    with Exchange() as rig:
        ada = rig.funded("ada", 100)
        for name in names:
            rig.wait(rig.probe(ada, name=name, budget="5"))
        entries = rig.pages("/v1/market/statement?limit=4", "entries", token=ada)
        assert sum(Decimal(each["change"]) for each in entries) == rig.has("ada") < 100
        assert [each["reason"] for each in entries[:4]] == ["deposit", "escrow", "usage", "refund"]
        answer = rig.request("GET", "/v1/market/statement?format=csv", token=ada)
        assert answer.getheader("Content-Type").startswith("text/csv")
        rows = list(csv.DictReader(io.StringIO(answer.body.decode())))
        assert [row["change"] for row in rows] == [each["change"] for each in entries]
        shown = [name if name[0].isalpha() else f"'{name}" for name in names]
        assert [row["job_name"] for row in rows[1::3]] == shown
        assert not rig.get("statement?to=2001-01-01", ada)["entries"]
        rig.declines(400, "yesterday", "statement?from=yesterday", ada, "GET")


def tamper(rig, statement):
    rig.stop()
    with contextlib.closing(sqlite3.connect(rig.data / "store.sqlite")) as store, store:
        assert store.execute(statement).rowcount
    return rig.start().get("audit")


def test_the_audit_finds_a_ledger_that_was_changed():
    for statement, words in [
        ("UPDATE postings SET amount = amount + 1 WHERE id = 1", "its postings come to"),
        ("DELETE FROM postings WHERE id = 1", "overdraws"),
        ("UPDATE jobs SET state = 'failed', ended_us = 1", "has ended, but its escrow of 2"),
    ]:
        with Exchange(daemon__store="") as rig:
            rig.call("PATCH", "/v1/nodes/here", {"state": "draining"})
            rig.probe(rig.funded("ada", 3), budget="2")
            verdict = tamper(rig, statement)
            assert not verdict["balanced"]
            h.assert_has("\n".join(verdict["problems"]), words)
            where = ["--server", rig.url, "--token-file", rig.token_file]
            h.assert_has(h.motley("market", "audit", *where, status=1).stdout, words)
            rig.stop()


def test_the_books_pass_from_one_market_to_the_other():
    with Exchange("spot") as rig:
        order = rig.order(rig.funded("ada", 10), "buy", 2, "1.5")
        assert rig.has("ada", "held") == 3
        rig.kill()
        rig.settings["market"] = "fixed"
        assert rig.start().call("GET", "/v1/market")["market"] == "fixed"
        assert (rig.has("ada"), rig.has("ada", "held")) == (10, 0)
        assert rig.get(f"orders/{order['id']}")["state"] == "cancelled"
        rig.declines(400, "fixed", "orders", side="buy", resource="core", quantity=1, price=1)
