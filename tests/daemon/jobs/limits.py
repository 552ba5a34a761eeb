"""The fixed limits on requests, and JSON as editors save it."""

import json

from .rig import Rig


def nested(depth):
    return "[" * depth + "]" * depth


def test_past_a_fixed_limit_the_refusal_names_it():
    with Rig() as rig:
        cid = rig.put(b"a")
        job = {"kind": "probe"}
        many = {f"i{number}": cid for number in range(1025)}
        for path, body, limit in [
            ("/v1/jobs", nested(2049), "nested more than 2048 deep"),
            ("/v1/jobs", '{"kind": "probe", "parameters": {"a": ' + nested(501) + "}}", "500 deep"),
            ("/v1/jobs", job | {"inputs": many}, "at most 1024 inputs"),
            ("/v1/jobs", job | {"inputs": {"a" * 1025: cid}}, "1 to 1024 bytes"),
            ("/v1/jobs", job | {"name": "a" * 257}, "at most 256 bytes"),
            ("/v1/jobs", job | {"retries": 101}, "100"),
            ("/v1/jobs", job | {"distributed": {"nodes": 65}}, "64"),
            ("/v1/jobs/batch", {"jobs": [job] * 1001}, "at most 1000 jobs"),
        ]:
            rig.refuses(400, limit, "POST", path, body)
        rig.refuses(400, "1000", "GET", "/v1/jobs?limit=1001")
        rig.refuses(400, "more than 32 fields", "GET", "/v1/jobs?" + "&".join(list(many)[:33]))
        rig.refuses(413, "1048576 bytes (http.max_body)", "POST", "/v1/jobs", " " * (2**20 + 1))


def test_a_job_may_have_a_byte_order_mark_and_other_encodings_are_named():
    with Rig() as rig:
        text = json.dumps({"kind": "probe", "name": "café"}, indent=2, ensure_ascii=False)
        saved = text.replace("\n", "\r\n").encode("utf-8-sig")
        assert rig.job(rig.call("POST", "/v1/jobs", saved)["id"])["name"] == "café"
        for encoding in "utf-16", "utf-16-le", "utf-16-be", "cp1252":
            rig.refuses(400, "save it as UTF-8", "POST", "/v1/jobs", text.encode(encoding))
