"""Blobs: their ids, their checking and their collection."""

import gzip
import http.client
import random
import socket
from datetime import UTC, datetime, timedelta

from motleyd import until

from .rig import Rig, cid_of

LARGE = random.Random(0).randbytes(3 << 20)


def files(rig):
    return [path for name in ("blobs", "scratch") for path in (rig.data / name).glob("[!.]*")]


def test_bytes_of_any_size_come_back_under_their_content_id():
    with Rig() as rig:
        assert rig.put(b"") == "bafkreihdwdcefgh4dqkjv67uzcmw7ojee6xedzdetojuzjevtenxquvyku"
        sizes = [
            0,
            1,
            *(edge + step for edge in (1 << 14, 1 << 16) for step in (-1, 0, 1)),
            3 << 20,
        ]
        for content in (LARGE[:size] for size in sizes):
            assert rig.call("POST", "/v1/blobs", content) == {
                "cid": cid_of(content),
                "size": len(content),
            }
            assert rig.content(cid_of(content)) == content
        assert rig.put(iter([LARGE[:5], LARGE[5:]])) == cid_of(LARGE)
        assert rig.put(gzip.compress(LARGE), headers={"Content-Encoding": "gzip"}) == cid_of(LARGE)
        assert sorted(blob["size"] for blob in rig.pages("/v1/blobs?limit=2", "blobs")) == sizes


def test_a_damaged_blob_is_never_given_out_and_sending_it_again_mends_it():
    with Rig() as rig:
        cid = rig.put(LARGE)
        for damaged in LARGE[:-1] + b"?", LARGE[:-1], LARGE + b"?", None:
            file = rig.data / "blobs" / cid
            file.unlink()
            if damaged:
                file.write_bytes(damaged)
            rig.refuses(500, "damaged", "GET", f"/v1/blobs/{cid}")
            rig.call("HEAD", f"/v1/blobs/{cid}", status=404)
            rig.fails(rig.submit(kind="inference", model=cid), "damaged")
            assert rig.content(rig.put(LARGE)) == LARGE


def test_a_blob_goes_with_its_last_holder():
    with Rig() as rig:
        ann = rig.add_owner("ann")
        cid = rig.put(LARGE)
        rig.put(LARGE, token=ann)
        rig.call("DELETE", f"/v1/blobs/{cid}")
        assert rig.content(cid, token=ann) == LARGE
        rig.call("DELETE", f"/v1/blobs/{cid}", token=ann)
        until(lambda: not files(rig))
        rig.call("GET", f"/v1/blobs/{cid}", status=404)


def test_a_blob_is_collected_once_no_job_needs_it():
    with Rig(blobs__keep="1s") as rig:
        needed = rig.put(LARGE)
        job_id = rig.probe(gate="gate", inputs={"x": needed})
        idle = rig.put(LARGE[1:])
        until(lambda: not (rig.data / "blobs" / idle).exists())
        rig.refuses(409, "needs", "DELETE", f"/v1/blobs/{needed}")
        assert rig.content(needed) == LARGE
        rig.open()
        until(lambda: not files(rig))
        assert rig.report(job_id) and len(rig.call("GET", "/v1/blobs")["blobs"]) == 1


def test_an_upload_that_is_cut_or_too_large_leaves_nothing():
    with Rig(blobs__max_size="2MiB") as rig:
        head = (
            f"POST /v1/blobs HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {rig.token}\r\n"
        )
        with socket.create_connection(("127.0.0.1", int(rig.address.split(":")[1]))) as client:
            client.sendall(f"{head}Content-Length: 2000000\r\n\r\n".encode() + LARGE[:1000000])
            until(lambda: files(rig))
        bomb = gzip.compress(bytes(100 << 20))
        for body, headers in (LARGE, {}), (iter([LARGE]), {}), (bomb, {"Content-Encoding": "gzip"}):
            rig.connection = http.client.HTTPConnection(rig.address, timeout=60)
            rig.refuses(413, "blobs.max_size", "POST", "/v1/blobs", body, headers=headers)
        until(lambda: not files(rig))
        rig.connection = None
        assert rig.call("GET", "/v1/blobs")["blobs"] == []


def test_an_id_is_never_a_path():
    with Rig() as rig:
        for name in "..%2Fadmin.token", "admin.token", rig.put(b"x").upper():
            rig.refuses(404, "no blob", "GET", f"/v1/blobs/{name}")


def test_counts_stay_right_when_one_transaction_changes_many_owners_and_blobs():
    with Rig() as rig:
        rig.hold()
        common, *own = cids = [rig.put(str(number).encode()) for number in range(150)]
        jobs = [{"kind": "probe", "inputs": {"common": common, "own": cid}} for cid in own]
        taken = rig.call("POST", "/v1/jobs/batch", {"jobs": jobs})["jobs"]
        tokens = [rig.add_owner(f"owner{number}") for number in range(20)]
        end = (datetime.now(UTC) + timedelta(seconds=3)).isoformat()
        for late in [rig.probe(token, deadline=end) for token in tokens * 2]:
            rig.fails(late, "deadline")
        for cid in cids:
            rig.refuses(409, "needs", "DELETE", f"/v1/blobs/{cid}")
        rig.open()
        for job in taken:
            rig.wait(job["id"])
        for cid in cids:
            rig.call("DELETE", f"/v1/blobs/{cid}")
        owners = {each["name"]: each for each in rig.call("GET", "/v1/owners")["owners"]}
        assert [each["queued"] for each in owners.values()] == [0] * 21
        held = rig.pages("/v1/blobs?limit=1000", "blobs")
        assert owners["admin"]["stored_bytes"] == sum(blob["size"] for blob in held)
