"""Where a job runs, stragglers, and the checks of strangers' results."""

from decimal import Decimal

import numpy as np
from market.exchange import cost_of
from motleyd import until

from .farm import Farm, paused
from .workers import weighty_model


def test_requirements_pick_the_node():
    with Farm(pool__check_share=0) as farm:
        farm.worker("small", pool__formats="int4", jobs__memory="1GiB")
        farm.stranger("large", "sam", pool__formats="float32", jobs__cores=2, pool__region="south")
        for node, wish in [
            ("sam:large", {"cores": 2}),
            ("sam:large", {"memory": 2 << 30}),
            ("sam:large", {"formats": ["float32"]}),
            ("sam:large", {"region": "south"}),
            ("sam:large", {"node": "sam:large"}),
            ("small", {"formats": ["int4"]}),
            ("small", {"trusted": True}),
        ]:
            assert farm.ran_on(farm.probe(requirements=wish)) == [node], wish
        for wish in {"cores": 3}, {"formats": ["int4"], "cores": 2}, {"node": "nowhere"}:
            answer = farm.request("POST", "/v1/jobs", {"kind": "probe", "requirements": wish})
            assert answer.status == 400 and b"no node of the pool" in answer.body, answer.body


def test_a_job_for_a_region_without_nodes_says_so_and_runs_once_there_is_one():
    with Farm() as farm:
        farm.worker("a", pool__region="north")
        job = farm.probe(requirements={"region": "norht"})
        farm.waits(job, 'no node is in the region "norht"; found: "north"')
        assert farm.ran_on(farm.probe()) == ["a"]
        farm.call("PATCH", "/v1/market/nodes/a", {"region": "norht"})
        assert farm.ran_on(job) == ["a"]


def test_the_policy_weighs_the_price():
    with Farm(market="spot", policy="cost", pool__check_share=0, pool__straggler_factor=0) as farm:
        farm.stranger("a", "sam")
        farm.stranger("b", "tom")
        for dear, cheap in ("sam:a", "tom:b"), ("tom:b", "sam:a"):
            for node, price in (dear, "1000000"), (cheap, "0.01"):
                farm.post("listings", node=node, resource="core", quantity=1, price=price)
            places = [farm.ran_on(farm.probe()) for _ in range(3)]
            assert places == [[cheap]] * 3, places


def test_a_straggler_runs_twice_and_is_paid_once():
    with Farm(jobs__lease="1h", pool__check_share=0) as farm:
        ada = farm.funded("ada", 1000)
        slow = farm.stranger("slow", "sam")
        farm.open()
        spent = sum(cost_of(farm.wait(farm.probe(ada, "gate"))) for _ in range(3))
        earned = farm.has("sam")
        with paused(slow):
            job = farm.probe(ada, "gate")
            until(lambda: farm.job(job)["nodes"] == ["sam:slow"])
            farm.stranger("quick", "tom")
            ended = farm.wait(job)
        farm.wait(farm.probe(requirements={"node": "sam:slow"}, budget=None, token=farm.token))
        assert ended["nodes"][-1] == "tom:quick" and farm.job(job) == ended
        assert farm.has("ada") == 1000 - spent - cost_of(ended)
        assert farm.has("tom") == 100 + cost_of(ended) and earned == 100 + spent


def checked(farm, **job):
    """Has the stranger run it, and then the house."""
    farm.set_state("house", "draining")
    job = farm.submit(farm.token, **job)
    until(lambda: any("runs it again" in line for line in farm.log_of(job)))
    farm.set_state("house", "online")
    return farm.wait(job)


def test_a_wrong_result_costs_stake_and_repute_and_a_right_one_is_paid():
    model, weights = weighty_model()
    with Farm(pool__check_share=1, pool__forfeit=3) as farm:
        farm.worker("house")
        farm.stranger("theirs", "sam", pool__stake=10)
        assert (farm.has("sam"), farm.node("sam:theirs")["stake"]) == (90, "10")
        right = checked(farm, **farm.inference(model, x=np.eye(256, dtype=np.float32)))
        assert (farm.array(right["outputs"]["y"]) == weights).all()
        assert "the result of sam:theirs was right" in farm.log_of(right["id"])
        cash, repute = farm.has("sam"), farm.node("sam:theirs")["reputation"]
        assert cash == 90 + cost_of(right) > 90

        wrong = checked(farm, kind="probe", deterministic=True)  # whose output never is
        assert "the result of sam:theirs was wrong" in farm.log_of(wrong["id"])
        assert farm.report(wrong["id"])["attempt"] == 2
        node = farm.node("sam:theirs")
        assert (Decimal(node["stake"]), farm.has("sam")) == (7, cash) and node[
            "reputation"
        ] < repute

        unknown = checked(farm, kind="probe")
        assert "not known to be deterministic" in farm.log_of(unknown["id"])[-1]
        assert farm.node("sam:theirs")["stake"] == "7" and farm.has("sam") > cash
