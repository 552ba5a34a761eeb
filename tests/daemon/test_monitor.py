"""Metrics, statistics, the timeline, the access log and the API's description."""

import json
import re
import tempfile
from pathlib import Path

import tap
from harness import floats, negation
from motleyd import Daemon, until
from pooled.farm import Farm

try:
    import jsonschema
    from prometheus_client.parser import text_string_to_metric_families
except ImportError:
    tap.skip_all("no jsonschema or prometheus_client; scripts/test installs them")

FOLDER = tempfile.TemporaryDirectory(prefix="motley-monitor-")
MODELS = Path(FOLDER.name)
negation(MODELS / "neg.onnx")


def infer(daemon):
    tensor = {"name": "x", "datatype": "FP32", "shape": [1, 3], "data": [1, 2, 3]}
    daemon.call("POST", "/v2/models/neg/infer", {"inputs": [tensor]})


def scrape(daemon):
    response = daemon.request("GET", "/metrics")
    assert response.getheader("Content-Type").startswith("text/plain; version=0.0.4")
    families = list(text_string_to_metric_families(response.body.decode()))
    assert all(family.type != "unknown" and family.documentation for family in families)
    assert len({family.name for family in families}) == len(families)
    samples = [sample for family in families for sample in family.samples]
    assert len({(each.name, str(each.labels)) for each in samples}) == len(samples)
    return samples


def values(samples, name, **labels):
    return [s.value for s in samples if s.name == name and labels.items() <= s.labels.items()]


def test_answers_are_counted_by_pattern_and_status_and_logged_without_secrets():
    with Daemon(settings={"daemon.log_level": "debug"}) as daemon:
        for name in "admin", "admin", "admin", "nobody":
            daemon.request("GET", f"/v1/owners/{name}?note=private")
        daemon.request("GET", "/no%22where")
        samples = scrape(daemon)
        total, route = "motley_http_requests_total", "/v1/owners/{name}"
        assert values(samples, total, method="GET", route=route, status="200") == [3]
        assert values(samples, total, route=route, status="404") == [1]
        assert values(samples, total, route="", status="404") == [1]
        duration = "motley_http_request_duration_seconds"
        buckets = values(samples, f"{duration}_bucket", route=route)
        assert buckets == sorted(buckets) and buckets[-1] == 4
        assert values(samples, f"{duration}_count", route=route) == [4]
        assert 0 < values(samples, f"{duration}_sum", route=route)[0] < 60
        threads = len(list(Path(f"/proc/{daemon.process.pid}/task").iterdir()))
        assert abs(values(samples, "process_threads")[0] - threads) <= 2
        assert values(samples, "process_resident_memory_bytes")[0] > 1 << 20
        counts = {"connections": 1, "requests": 6, "refused": 2, "failed": 0}
        assert daemon.call("GET", "/v1/stats")["http"] == counts
        last = daemon.logged("request")[3]
        assert (last["path"], last["status"], last["owner"]) == ("/v1/owners/nobody", 404, "admin")
        log = daemon.log_file.read_text()
        assert daemon.token not in log and "private" not in log


def test_a_simulated_device_says_so_and_its_name_stays_text():
    name = 'a"b\\c'
    source = Path(__file__).parents[2] / "profiles/h100.conf"
    lines = [line for line in source.read_text().split("\n") if not line.startswith("name")]
    profile = MODELS / "card.conf"
    profile.write_text("\n".join([f"name = {json.dumps(name)};", *lines]))
    flags = "--models", MODELS, "--devices", "sim"
    with Daemon(*flags, settings={"plugins.sim.devices": profile}) as daemon:
        for _ in range(3):
            infer(daemon)
        timeline = daemon.call("GET", "/v1/timeline")
        (card,) = (each for each in daemon.call("GET", "/v1/stats")["devices"] if each["simulated"])
        assert timeline["simulated"] and card["name"].endswith(name) and card["plugin"] == "sim"
        regions = [span for span in timeline["spans"] if span["kind"] == "region"]
        spans = [span for span in regions if span["device"] == card["name"]]
        assert card["regions"] == len(spans) >= 3
        busy_us = sum(span["end_us"] - span["start_us"] for span in spans)
        assert abs(card["busy_seconds"] * 1e6 - busy_us) <= len(spans)
        assert 0 < card["load"] <= 1 and card["copied_in_bytes"] >= 3 * 12
        labels = {"device": card["name"], "simulated": "true"}
        assert values(scrape(daemon), "motley_device_regions_total", **labels) == [len(spans)]


def test_the_timeline_goes_on_where_it_left_off_and_keeps_only_the_newest():
    with Daemon("--models", MODELS, "--devices", "cpu") as daemon:
        infer(daemon)
        first = daemon.call("GET", "/v1/timeline")
        assert not first["simulated"] and first["next"] == len(first["spans"])
        infer(daemon)
        second = daemon.call("GET", f"/v1/timeline?after={first['next']}")
        (region,) = (span for span in second["spans"] if span["kind"] == "region")
        assert (region["device"], region["name"]) == ("cpu", "Neg")
        assert first["now_us"] <= region["start_us"] <= region["end_us"] <= second["now_us"]
        for _ in range(2100):
            infer(daemon)
        last = daemon.call("GET", "/v1/timeline?after=1")
        assert len(last["spans"]) == 2048 and last["missed"] == last["next"] - 1 - 2048
        assert daemon.call("GET", "/v1/timeline?after=99999999")["next"] == last["next"]
        for wrong in "", "-1", "1x", "9" * 30:
            daemon.refuses(400, "after", "GET", f"/v1/timeline?after={wrong}")


def test_with_several_owners_monitoring_needs_a_token_and_shows_users_no_names():
    with Daemon("--models", MODELS) as daemon:
        infer(daemon)
        routes = "/metrics", "/v1/stats", "/v1/timeline"
        assert all(daemon.request("GET", path, token=None).status == 200 for path in routes)
        user, client = daemon.add_owner("second"), daemon.add_owner("third", "client")
        assert all(daemon.request("GET", path, token=None).status == 401 for path in routes)
        statuses = [daemon.request("GET", path, token=client).status for path in routes]
        assert statuses == [200, 403, 403]
        assert b'"second"' not in daemon.request("GET", "/metrics").body
        names = {span["name"] for span in daemon.call("GET", "/v1/timeline", token=user)["spans"]}
        assert names == {""}
        assert any(s["name"] == "Neg" for s in daemon.call("GET", "/v1/timeline")["spans"])


def test_the_description_has_every_route_of_the_server_with_its_role_and_no_other():
    with Daemon() as daemon:
        whole = daemon.call("GET", "/openapi.json", token=None)
        paths, schemas = whole["paths"], whole["components"]["schemas"]
        assert set(re.findall(r'"#/components/schemas/(\w+)"', json.dumps(whole))) == set(schemas)
        statistics = set(schemas["Statistics"]["properties"])
        assert set(daemon.call("GET", "/v1/stats")) == statistics - {"worker"}
        described = {(m.upper(), path): op for path in paths for m, op in paths[path].items()}
        samples = [s for s in scrape(daemon) if s.name == "motley_http_requests_total"]
        served = {(sample.labels["method"], sample.labels["route"]) for sample in samples}
        assert served == set(described), served ^ set(described)

        def refusals(token):
            """The routes that turn the token away."""
            return {
                (method, path)
                for method, path in described
                if daemon.request(method, re.sub(r"{\w+}", "second", path), token=token).status
                in (401, 403)
            }

        needs = {route: operation["security"] for route, operation in described.items()}
        assert refusals(None) == {route for route, ways in needs.items() if ways and {} not in ways}
        roles = {route: ways[0]["token"][0] for route, ways in needs.items() if ways}
        tokens = {role: daemon.add_owner("second", role) for role in ("client", "user", "worker")}
        assert refusals(None) == set(roles)
        assert refusals(tokens["client"]) == {r for r, role in roles.items() if role != "client"}
        assert refusals(tokens["user"]) == {
            r for r, role in roles.items() if role in ("admin", "worker")
        }
        assert refusals(tokens["worker"]) == {r for r, role in roles.items() if role != "worker"}


def described_call(daemon):
    """Calls a route, and holds both bodies and the pool's headers against the description."""
    whole = daemon.call("GET", "/openapi.json")

    def check(value, part):
        schema = part["content"]["application/json"]["schema"]
        jsonschema.validate(value, schema | {"components": whole["components"]})

    def call(method, pattern, body=None, query="", **names):
        operation = whole["paths"][pattern][method.lower()]
        response = daemon.request(method, pattern.format(**names) + query, body)
        assert response.status == 200, response.body
        if body:
            check(body, operation["requestBody"])
        check(reply := json.loads(response.body), operation["responses"]["200"])
        told = {name for name, _ in response.getheaders() if name.startswith("Motley-")}
        assert told <= set(operation["responses"]["200"].get("headers", ()))
        return reply

    return call


def test_a_pool_answers_as_described_and_is_counted_in_the_metrics():
    with Farm(name="hub") as hub:
        call = described_call(hub)
        worker = hub.worker("far", "--models", MODELS, pool__group="pair", jobs__cores=1)
        until(lambda: hub.node("far")["models"])
        model, x = hub.put((MODELS / "neg.onnx").read_bytes()), hub.put(floats([[1, 2, 3]]))
        job = {"kind": "inference", "model": model, "inputs": {"x": x}, "deterministic": True}
        job["requirements"] = {"node": "far", "trusted": True, "formats": ["float32"]}
        batch = {"jobs": [job, job | {"deadline": "2001-01-01T00:00:00Z"}]}
        taken, refused = call("POST", "/v1/jobs/batch", batch)["jobs"]
        assert hub.wait(taken["id"])["nodes"] == ["far"] and refused["status"] == 400
        assert call("GET", "/v1/jobs")["jobs"][0]["deterministic"]
        call("POST", "/v1/kernels", {"id": "echo"}, "?node=far")
        messages = {"messages": [{"data": "AAAA", "tag": 7}]}
        sent = call("POST", "/v1/kernels/{id}/batch", messages, "?node=far", id="echo")
        assert sent["queued"] == 1
        assert call("GET", "/v1/pool")["routing"]["groups"][0]["nodes"] == ["far"]
        assert call("GET", "/v1/nodes/{name}", name="hub")["role"] == "coordinator"
        assert described_call(worker)("GET", "/v1/stats")["worker"]["results"] == 1
        samples = scrape(hub)
        assert values(samples, "motley_pool_nodes") == [1, 0, 0, 0]
        assert values(samples, "motley_pool_coordinators") == [1]
        assert values(samples, "motley_pool_cores") == [1]
        worker.stop()
        hub.sees("far", "offline")
        until(lambda: values(scrape(hub), "motley_pool_nodes", state="offline") == [1])
        assert values(scrape(hub), "motley_pool_cores") == [0]
        assert call("DELETE", "/v1/nodes/{name}", name="far")["state"] == "offline"


def test_a_worker_can_be_written_from_the_description():
    with Daemon("--coordinator-only") as hub:
        call = described_call(hub)
        description = {"cores": 1, "memory": 1 << 30, "kinds": ["inference"], "mpi": True}
        hello = {"protocol": 1, "name": "made", "instance": "one", "description": description}
        joined = call("POST", "/v1/worker/join", hello)
        own = {"node": joined["node"], "epoch": joined["epoch"]}
        model, x = hub.put((MODELS / "neg.onnx").read_bytes()), hub.put(floats([[1, 2, 3]]))
        job_id = hub.submit(kind="inference", model=model, inputs={"x": x})
        poll = own | {"held": [], "wait": True, "report": {"load": 0.5}}
        (shift,) = until(lambda: call("POST", "/v1/worker/sync", poll).get("shifts"))
        lease = {key: shift["jobs"][0][key] for key in ("job", "generation")}
        assert values(scrape(hub), "motley_pool_leases", purpose="jobs") == [1]
        assert values(scrape(hub), "motley_pool_used_cores") == [1]
        result = lease | {"outcome": "completed", "files": {"y": {"data": "AAAA"}}}
        batch = {"number": 1, "results": [result]}
        call("POST", "/v1/worker/sync", own | {"held": [], "batch": batch})
        assert hub.wait(job_id)["nodes"] == ["made"]
        assert call("GET", "/v1/nodes")["nodes"][0]["load"] == 0.5
        call("POST", "/v1/worker/join", hello | {"name": "second", "instance": "two"})
        wide = {
            "kind": "inference",
            "model": model,
            "inputs": {"x": x},
            "distributed": {"nodes": 2},
        }
        assert call("POST", "/v1/jobs", wide)["distributed"] == {"nodes": 2, "mesh": "auto"}
        call("POST", "/v1/worker/leave", own | {"forget": True})


with FOLDER:
    tap.run_module(globals())
