"""A mixed load on a coordinator and its worker, for `soak.py MINUTES`: no job may be lost, and the
memory of both must stay flat."""

import collections
import random
import statistics
import sys
import time
from pathlib import Path

import decoders
import harness as h
import numpy as np
from pooled.farm import Farm
from pooled.routing import BODY
from serving.rig import adder

SECONDS = float(sys.argv.pop()) * 60
ROUND_SECONDS = 0.25
# The first half fills caches. What grows by this much afterwards is some 100 bytes a request.
MOST_GROWTH = 3 << 20


def private_bytes(daemon):
    lines = Path(f"/proc/{daemon.process.pid}/status").read_text().splitlines()
    return int(next(line for line in lines if line.startswith("RssAnon")).split()[1]) << 10


def run_jobs(farm, token, dice, ends):
    x = np.float32([[dice.random(), 1, 2]])
    model = farm.submit(token, **farm.inference("models/add.onnx", token, x=x))
    chatty = {"kind": "probe", "parameters": {"log": 3, "bytes": dice.randrange(20000)}}
    batch = farm.call("POST", "/v1/jobs/batch", {"jobs": [chatty] * 4}, token=token)["jobs"]
    doomed = farm.submit(token, kind="probe", parameters={"fail": 4})
    endless = farm.submit(token, kind="probe", parameters={"ms": 10**7})
    farm.call("DELETE", f"/v1/jobs/{endless}", token=token)
    assert (farm.array(farm.wait(model)["outputs"]["y"]) == x + 10).all()
    wanted = [(each["id"], "completed") for each in batch]
    for job, state in [*wanted, (model, "completed"), (doomed, "failed"), (endless, "cancelled")]:
        ends[farm.wait(job, state)["nodes"][-1:] == ["hand"], state] += 1


def send_requests(farm, token, dice):
    for _ in range(4):
        answer = farm.call("POST", "/v2/models/add/infer", BODY, token=token)
        assert answer["outputs"][0]["data"] == [11, 12, 13]
    asked = {"model": "m", "prompt": str(dice.random()), "max_tokens": 4}
    farm.call("POST", "/v1/completions", asked, token=token)
    order = farm.order(token, "buy", 1, "0.001")
    farm.request("DELETE", f"/v1/market/orders/{order['id']}", token=token)
    farm.refuses(400, "", "POST", "/v1/jobs", b"{", token=token)
    for path in "/metrics", "/v1/stats", "/v1/nodes", "/v1/jobs?limit=20":
        assert farm.request("GET", path).status == 200


def test_no_job_is_lost_and_memory_stays_flat():
    dice, ends, sizes = random.Random(1), collections.Counter(), collections.defaultdict(list)
    decoders.grouped("models/m")
    adder("models/add.onnx", 10)
    brief = {"jobs__keep": "2min", "blobs__keep": "2min", "pool__coordinator_only": "false"}
    with Farm("--models", "models", market="spot", **brief) as farm:
        nodes = {"coordinator": farm, "worker": farm.worker("hand", "--models", "models")}
        tokens = [farm.funded(name, 10**6) for name in ("ada", "bo", "cy")]
        end = time.monotonic() + SECONDS
        while (began := time.monotonic()) < end:
            run_jobs(farm, dice.choice(tokens), dice, ends)
            send_requests(farm, dice.choice(tokens), dice)
            for name, node in nodes.items():
                sizes[name].append(private_bytes(node))
            time.sleep(max(0, began + ROUND_SECONDS - time.monotonic()))
        assert (
            farm.audit()["open_jobs"] == 0 and ends[True, "completed"] and ends[False, "completed"]
        )
    print(f"# {ends.total()} jobs, in {len(sizes['worker'])} rounds")
    growths = []
    for name, seen in sizes.items():
        sixths = [statistics.median(part) for part in np.array_split(seen, 6)]
        print(f"# {name}, MiB in each sixth:", *(f"{size / 2**20:.1f}" for size in sixths))
        growths.append(sixths[-1] - sixths[2])
    assert max(growths) < MOST_GROWTH, growths


h.run_tests(globals())
