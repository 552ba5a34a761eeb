"""What a stranger's node can take from others: their money, their room and their names."""

from decimal import Decimal

from market.exchange import cost_of
from motleyd import until

from .farm import Farm
from .misbehaving import Puppet, enclosed

CAP = Decimal("0.01")  # which a core uses up in 10 ms


def sit_on(puppet):
    """Takes a job, and gives it up only when it is told to."""
    held = puppet.take()
    holding = [[held["job"], held["generation"], False, False]]
    until(lambda: puppet.sync(held=holding, wait=True).get("stop"), what="a stop")
    puppet.answer("interrupted", held)


def test_a_stranger_earns_no_more_than_the_cap_from_a_job_without_a_budget():
    with Farm(pool__max_stranger_cost=CAP, pool__check_share=0) as farm:
        puppet, ada = Puppet(farm), farm.funded("ada", 1000)
        job = farm.probe(ada)
        sit_on(puppet)
        paid = cost_of(farm.fails(job, "pool.max_stranger_cost"))
        assert CAP * 99 / 100 < paid <= CAP
        assert (farm.has("ada"), farm.has("sam")) == (1000 - paid, 100 + paid)

        job = farm.probe(ada, budget="0.05")  # which takes the place of the cap
        sit_on(puppet)
        assert cost_of(farm.fails(job, "its budget")) == Decimal("0.05")

        farm.worker("house")
        farm.set_state("house", "draining")
        job, before = farm.probe(ada), farm.has("sam")
        sit_on(puppet)
        farm.set_state("house", "online")
        assert farm.ran_on(job) == ["house"] and 0 < farm.has("sam") - before <= CAP


def test_the_cap_holds_at_any_price_and_after_a_check():
    settings = {"pool__max_stranger_cost": CAP, "pool__check_share": 1}
    with Farm(market="spot", **settings) as farm:
        puppet, ada = Puppet(farm), farm.funded("ada", 1000000)
        farm.post("listings", node="sam:puppet", resource="core", quantity=1, price="1000000")
        job = farm.probe(ada)
        held = puppet.take()
        farm.worker("house")
        puppet.answer(held=held, files={"report": enclosed(b"")})
        assert 0 < cost_of(farm.wait(job)) == farm.has("sam") - 100 <= CAP


def test_a_stranger_cannot_fill_the_room_of_a_jobs_owner():
    with Farm(pool__max_stranger_output=3000, pool__check_share=0) as farm:
        puppet, ada = Puppet(farm), farm.funded("ada", 1000, max_stored_bytes=4000)
        private = farm.put(b"p" * 1000, token=ada)

        def stored(owner):
            return farm.call("GET", f"/v1/owners/{owner}")["stored_bytes"]

        def send(held, content):
            return farm.call("POST", puppet.upload_path(held), content, token=puppet.token)["cid"]

        def refuses(held, content):
            words, path = "pool.max_stranger_output", puppet.upload_path(held)
            farm.refuses(413, words, "POST", path, content, token=puppet.token)
            farm.connection = None

        job, held = farm.probe(ada, retries=0), puppet.take()
        refuses(held, bytes(3001))
        large = send(held, bytes(2000))
        assert send(held, bytes(2000)) == large
        refuses(held, bytes(1001))
        assert (stored("ada"), stored("sam")) == (1000, 2000)
        puppet.answer(held=held, files={"report": large})
        farm.fails(job, "half of what is left")

        job = farm.probe(ada, retries=0)
        puppet.answer(files={"report": private})
        farm.fails(job, "was not sent")

        job = farm.probe(ada, retries=0)
        puppet.answer("failed", reason="no", files={"checkpoints/junk": large})
        farm.fails(job, "no")
        assert stored("ada") == 1000

        job, held = farm.probe(ada), puppet.take()
        puppet.answer(held=held, files={"report": send(held, b"r" * 1500)})
        assert farm.content(farm.wait(job)["outputs"]["report"], token=ada) == b"r" * 1500
        assert stored("ada") == 2500


def test_a_stranger_takes_no_name_but_its_owners():
    with Farm(pool__check_share=0) as farm:
        puppet = Puppet(farm, "gpu-1")
        for name, token in ("tom:gpu-1", puppet.token), ("sam:gpu-2", farm.token):
            asked = puppet.joining | {"name": name}
            farm.refuses(400, "not this token's", "POST", "/v1/worker/join", asked, token=token)
        wish = {"kind": "probe", "requirements": {"node": "gpu-1"}}
        farm.refuses(400, "no node of the pool", "POST", "/v1/jobs", wish)
        farm.worker("gpu-1")
        assert farm.ran_on(farm.submit(**wish)) == ["gpu-1"]
        puppet.joining["name"] = "sam:gpu-1"  # as it was told
        puppet.join()
        nodes = farm.call("GET", "/v1/nodes")["nodes"]
        assert {n["name"]: n["trusted"] for n in nodes} == {"gpu-1": True, "sam:gpu-1": False}
