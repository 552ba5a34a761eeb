"""Who finds the pool by broadcast, and who gets in."""

import json
import tempfile
from pathlib import Path

import tap
from cluster import Cluster
from motleyd import until


def discovered(coordinator):
    return sorted(each["name"] for each in coordinator.call("GET", "/v1/pool")["discovered"])


def nodes(cluster):
    return sorted(each["name"] for each in cluster.front.call("GET", "/v1/nodes")["nodes"])


def listen(cluster):
    """Returns the list to which the TCP segments are added from now on."""
    segments = []
    cluster.network.watchers.append(segments.append)
    return segments


def test_broadcast_finds_the_pool_with_its_key_and_not_with_another():
    with tempfile.TemporaryDirectory() as folder:
        right, wrong = Path(folder, "right"), Path(folder, "wrong")
        right.write_text("the key of this pool\n")
        wrong.write_text("the key of this poor\n")
        settings = {"discovery__enabled": "true", "discovery__key_file": right}
        with Cluster(2, ["outsider", "member"], **settings) as cluster:
            front, segments = cluster.front, listen(cluster)
            token = front.add_owner("admin", "worker")
            outsider = cluster.launch_worker(
                "outsider", token, "discover", discovery__key_file=wrong
            )
            outsider.await_line("listening")
            member = cluster.add_worker("member", join="discover", discovery__key_file=right)
            assert front.wait(front.probe())["nodes"] == ["member"]
            until(lambda: discovered(front) == ["c2", "member"])

            # It turns to the other one that it has found, and the first is forgotten.
            member.await_line("a peer is found", 2)
            cluster.coordinators.sort(
                key=lambda each: each.url == member.logged("joined")[0]["url"]
            )
            left, gone = cluster.coordinators
            gone.kill()
            assert left.wait(left.probe())["nodes"] == ["member"]
            until(lambda: discovered(left) == ["member"])

            # That took 6 s, so each has said several hellos to the outsider, and it to them.
            cluster.front = left
            assert nodes(cluster) == ["member"]
            assert outsider.process.poll() is None and not outsider.logged("a peer is found")
            assert not [each for each in segments if "outsider" in (each.sender, each.receiver)]


def test_a_wrong_token_gets_nothing():
    names = ["invented", "client", "user", "revoked"]
    with Cluster(2, [*names, "member"]) as cluster:
        front, segments = cluster.front, listen(cluster)
        revoked = front.call("POST", "/v1/tokens", {"owner": "eve", "role": "worker"})
        front.call("DELETE", f"/v1/tokens/{revoked['id']}")
        invented = front.token[:-8] + front.token[-8:][::-1]
        tokens = [
            invented,
            front.add_owner("cy", "client"),
            front.add_owner("ada"),
            revoked["token"],
        ]
        job_id = front.probe()
        for worker in [cluster.launch_worker(*pair) for pair in zip(names, tokens, strict=True)]:
            assert worker.process.wait(60) > 0
            assert "refuses this worker" in worker.log_file.read_text()
        statuses = {
            each.data[9:12] for each in segments if each.receiver in names and b"HTTP/" in each.data
        }
        assert statuses == {b"401", b"403"}, statuses
        assert not nodes(cluster) and front.job(job_id)["state"] == "queued"
        cluster.add_worker("member")
        assert front.wait(job_id)["nodes"] == ["member"]


def test_a_workers_token_cannot_speak_for_the_node_of_another_owner():
    with Cluster(2, ["member"]) as cluster:
        front, segments = cluster.front, listen(cluster)
        cluster.add_worker("member", "paula")
        job_id = front.hold()
        last = [each for each in segments if each.sender == "member" and b'{"node":' in each.data][
            -1
        ]
        said = json.loads(last.data[last.data.index(b'{"node":') :])
        node = {"node": said["node"], "epoch": said["epoch"]}
        result = {"job": int(job_id), "generation": 1, "outcome": "failed", "reason": "forged"}
        batch = {"number": 1 << 40, "results": [result]}
        lease = f"node={node['node']}&epoch={node['epoch']}&job={job_id}&generation=1"
        eve = front.add_owner("eve", "worker")
        for path, body in [
            ("sync", node | {"held": [], "batch": batch}),
            ("leave", node),
            (f"blobs?{lease}", b"an output"),
        ]:
            front.refuses(409, "you have no node", "POST", f"/v1/worker/{path}", body, token=eve)
        front.open()
        assert front.wait(job_id)["attempts"] == 1


tap.run_module(globals())
