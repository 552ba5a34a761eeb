"""motley market and motley usage."""

import re
from pathlib import Path

import harness as h

from .exchange import Exchange


def test_every_command_reaches_the_market():
    with Exchange("spot") as rig:
        Path("ada").write_text(rig.add_owner("ada"))
        Path("paula").write_text(rig.add_owner("paula"))
        Path("admin").write_text(rig.token)
        tried = set()

        def says(who, command, *parts, status=0):
            words = command.split()
            tried.add(words[1])
            done = h.motley(*words, "--server", rig.url, "--token-file", who, status=status)
            h.assert_has(" ".join((done.stderr if status else done.stdout).split()), *parts)

        says("admin", "market show", "The market is spot", "core 3600 core-hour", "here house")
        says("admin", "market deposit ada 101", "cash 101")
        says("admin", "market withdraw ada 1", "cash 100")
        says("admin", "market deposit ada 0.0000000001", "decimal places", status=3)
        says("admin", "market withdraw ada 500", "has 100", status=5)
        says("admin", "market deposit paula 9")
        says("admin", "market allow ada 7 --period 24h", "allowance 7")
        says("admin", "market node here --provider paula --region north", "provider paula")
        says("paula", "market provide core 1 --price 2 --watts 100", "capacity 1")
        says("paula", "market tariff 0.5", "0.5")
        says("paula", "market stake 4", "stake 4")
        says("paula", "market unstake 1", "stake 3")
        says("admin", "market report paula fault", "reputation 43.75")
        says("ada", "market listings", "here paula north core 1")
        says("ada", "market quote --core 1 --duration 2h", "5.125", "At clouds' list prices")
        says("ada", "market clouds", "https://")
        says("paula", "market sell core 5 --price 3", "id 1", "state open")
        says("paula", "market amend 1 --price 2.5", "price 2.5")
        says("ada", "market buy core 2 --type market", "state filled")
        says("ada", "market depth core", "sell 2.5 3 1")
        says("ada", "market cancel 1", "another owner's", status=2)
        says("paula", "market cancel 1", "state cancelled")
        says("paula", "market orders --state all", "1 paula cancelled sell")
        says("ada", "market trades", "ada paula core 2.5 2 5")
        says("ada", "market holdings", "ada here core 2 5")
        says("ada", "market history core", "2.5 2.5 2.5 2.5 2 1")
        says("ada", "market stats", "core north 1 0 0.5")
        says("paula", "market auction core 2 --reserve 1 --until 1h", "id 1")
        says("ada", "market bid 1 2 --quantity 1", "bids 1")
        says("ada", "market auctions", "1 paula open")
        says("paula", "market call-off 1", "state cancelled")
        says("ada", "market accounts", "ada 95 0 0 7")
        says("ada", "market statement", "trade cash ada cash paula 5 -5")
        says("ada", "market statement --csv", 'trade,cash,"ada",cash,"paula",5,-5')
        says("admin", "market audit", "deposited 109")
        listed = set(re.findall(r"^ +market (\S+)", h.motley("market", "--help").stdout, re.M))
        assert listed == tried
        assert "job submit" not in h.motley("market", "--help").stdout
        h.fails(2, sorted(tried), "market")
        says(
            "ada",
            "job submit --kind probe --budget 1 --region north --duration 1s --wait",
            "cpu core",
        )
        says("ada", "usage --period all", "all here ada cpu")
