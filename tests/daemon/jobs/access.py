"""Tokens, owners and their caps."""

import stat

from motleyd import until

from .rig import Rig


def test_the_first_token_is_private_and_no_secret_is_stored_or_logged():
    with Rig(daemon__log_level="debug", daemon__store="") as rig:
        assert stat.S_IMODE(rig.token_file.stat().st_mode) == 0o600
        secrets = [rig.token, rig.add_owner("ann")]
        listed = rig.request("GET", "/v1/tokens").body
        stored = b"".join(path.read_bytes() for path in rig.data.glob("store.sqlite*"))
        assert b"ann" in stored
        for secret in secrets:
            digits = secret.removeprefix("motley_")
            for form in digits.encode(), bytes.fromhex(digits):
                assert form not in stored + listed + rig.log_file.read_bytes()
        rig.stop()
        assert rig.start().token == secrets[0]
        rig.call("GET", "/v1/jobs", token=secrets[1])


def test_an_emptied_token_file_gets_a_new_token():
    with Rig() as rig:
        old = rig.token
        rig.stop()
        rig.token_file.write_text("")
        assert rig.start().token not in ("", old)
        assert len(rig.call("GET", "/v1/tokens")["tokens"]) == 2


def test_a_token_that_is_wrong_revoked_or_expired_gets_nothing():
    with Rig() as rig:
        rig.refuses(401, "needs a token", "GET", "/v1/jobs", token=None)
        for wrong in rig.token[:-1], rig.token + "0", rig.token.upper():
            rig.refuses(401, "unknown", "GET", "/v1/jobs", token=wrong)
        made = rig.call("POST", "/v1/tokens", {"owner": "ann"})
        rig.call("GET", "/v1/jobs", token=made["token"])
        rig.call("DELETE", f"/v1/tokens/{made['id']}")
        rig.refuses(401, "revoked", "GET", "/v1/jobs", token=made["token"])
        brief = rig.call("POST", "/v1/tokens", {"owner": "ann", "expires_in": "50ms"})["token"]
        until(lambda: rig.request("GET", "/v1/jobs", token=brief).status == 401)
        rig.refuses(401, "expired", "GET", "/v1/jobs", token=brief)
        first = rig.call("GET", "/v1/tokens")["tokens"][0]
        rig.refuses(409, "administrator", "DELETE", f"/v1/tokens/{first['id']}")


def test_an_owner_can_neither_see_nor_use_what_is_anothers():
    with Rig() as rig:
        ann, bob = rig.add_owner("ann"), rig.add_owner("bob")
        cid = rig.put(b"private", token=ann)
        job_id = rig.probe(ann, inputs={"x": cid})
        output = rig.wait(job_id)["outputs"]["report"]
        for method, path in [
            *((method, f"/v1/jobs/{job_id}") for method in ("GET", "DELETE")),
            ("GET", f"/v1/jobs/{job_id}/logs"),
            *((m, f"/v1/blobs/{c}") for m in ("GET", "HEAD", "DELETE") for c in (cid, output)),
        ]:
            rig.call(method, path, status=404, token=bob)
        job = {"kind": "probe", "inputs": {"x": cid}}
        rig.refuses(400, "you have no blob", "POST", "/v1/jobs", job, token=bob)
        manifest = rig.put(b'{"model.onnx": "%s"}' % cid.encode(), token=bob)
        job = {"kind": "probe", "model": manifest}
        rig.refuses(400, "you have no blob", "POST", "/v1/jobs", job, token=bob)
        for path in "/v1/jobs?owner=ann", "/v1/owners/ann":
            rig.call("GET", path, status=403, token=bob)
        assert rig.call("GET", "/v1/jobs", token=bob)["jobs"] == []
        assert [b["cid"] for b in rig.call("GET", "/v1/blobs", token=bob)["blobs"]] == [manifest]
        assert [o["name"] for o in rig.call("GET", "/v1/owners", token=bob)["owners"]] == ["bob"]
        assert rig.content(cid) == rig.content(cid, token=ann) == b"private"


def test_caps_refuse_by_name_and_can_be_lifted():
    with Rig() as rig:
        ann = rig.add_owner("ann", max_queued=2, max_stored_bytes=1000)
        high = {"kind": "probe", "priority": "high"}
        rig.refuses(403, 'max_priority, "normal"', "POST", "/v1/jobs", high, token=ann)
        jobs = [rig.probe(ann, gate="gate", does={"bytes": 600}) for _ in range(2)]
        rig.refuses(429, "max_queued", "POST", "/v1/jobs", {"kind": "probe"}, token=ann)
        cid = rig.put(b"a" * 600, token=ann)
        assert rig.put(b"a" * 600, token=ann) == cid
        rig.refuses(413, "max_stored_bytes", "POST", "/v1/blobs", b"b" * 600, token=ann)
        rig.open()
        for job_id in jobs:
            rig.fails(job_id, "max_stored_bytes")
        owner = rig.call("GET", "/v1/owners/ann")
        assert (owner["queued"], owner["stored_bytes"]) == (0, 600)
        rig.call("PATCH", "/v1/owners/ann", {"max_priority": "high", "max_stored_bytes": None})
        rig.put(b"b" * 6000, token=ann)
        rig.wait(rig.submit(ann, **high))


def test_bad_tokens_and_caps_are_refused_and_change_nothing():
    with Rig() as rig:
        for body in {}, {"owner": "../x"}, {"owner": "a b"}, {"owner": "a" * 200}, {"owner": 1}:
            rig.refuses(400, "owner", "POST", "/v1/tokens", body)
        rig.refuses(400, "role", "POST", "/v1/tokens", {"owner": "ann", "role": "root"})
        before = rig.call("GET", "/v1/owners")
        for key, value in {"weight": 0, "max_gpus": -1, "max_run_time": "x", "queued": 0}.items():
            rig.refuses(400, key, "PATCH", "/v1/owners/admin", {"max_queued": 1, key: value})
        rig.refuses(404, "ann", "PATCH", "/v1/owners/ann", {})
        assert rig.call("GET", "/v1/owners") == before and len(before["owners"]) == 1
