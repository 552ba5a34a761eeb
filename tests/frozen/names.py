"""The names that users type and read, as the programs tell them.

Each list is {subject: set of words}, and is stored with a line `SUBJECT: WORD WORD...` for each.
"""

import collections
import re
from pathlib import Path

import harness as h
import numpy as np
from motleyd import Daemon, until


def flags_in(help_text):
    """One that takes a value ends in =."""
    found = re.findall(r"^  (--[a-z0-9-]+)( [A-Z\[0-9]| [a-z-]+\|)?", help_text, re.MULTILINE)
    return {flag + "=" * bool(value) for flag, value in found}


def commands_in(help_text):
    return re.findall(r"^  (\S+(?: \S+)?)  ", help_text.split("Commands:")[1], re.MULTILINE)


def flags():
    client = h.BUILD / "cli/motley-remote"
    remote = commands_in(h.call(client, "--help").stdout)
    words = {name.split()[0] for name in remote}
    local = [name for name in commands_in(h.motley("--help").stdout) if name not in words]
    assert words < set(commands_in(h.motley("--help").stdout))
    found = {"motleyd": flags_in(h.call(h.BUILD / "daemon/motleyd", "--help").stdout)}
    for program, names in (h.MOTLEY, local), (client, remote):
        for name in names:
            found[f"motley {name}"] = flags_in(h.call(program, *name.split(), "--help").stdout)
    return found


def keys():
    shown = h.report("config", "show")["settings"]
    return {each["key"]: {each["type"]} for each in shown}


def fields_of(schema, schemas, path=""):
    """`a.b` for each field, and `a.b=x` for each value that one chooses from."""
    if not isinstance(schema, dict):
        return
    if "$ref" in schema:
        yield from fields_of(schemas[schema["$ref"].split("/")[-1]], schemas, path)
    yield from (f"{path}={value}" for value in schema.get("enum", ()))
    inner = [schema.get("items"), schema.get("additionalProperties")]
    for each in inner + schema.get("anyOf", []) + schema.get("allOf", []):
        yield from fields_of(each, schemas, path)
    for name, each in schema.get("properties", {}).items():
        yield (below := f"{path}.{name}" if path else name)
        yield from fields_of(each, schemas, below)


def routes():
    with Daemon() as daemon:
        api = daemon.call("GET", "/openapi.json")
    parts = api["components"]

    def fields(body):
        schema = body.get("content", {}).get("application/json", {}).get("schema")
        return set(fields_of(schema, parts["schemas"]))

    def name_of(parameter):
        shared = parameter.get("$ref", "").split("/")[-1]
        return (parts["parameters"][shared] if shared else parameter)["name"]

    found = {}
    for path, operations in api["paths"].items():
        for method, operation in operations.items():
            route = f"{method.upper()} {path}"
            roles = {f"role={way['token'][0]}" for way in operation["security"] if way}
            found[route] = roles | {name_of(each) for each in operation.get("parameters", ())}
            takes, gives = operation.get("requestBody", {}), operation["responses"].get("200", {})
            for side, body in ("takes", takes), ("gives", gives):
                if words := fields(body):
                    found[f"{route} {side}"] = words
    return found


def metrics_in(daemon, found):
    text = daemon.request("GET", "/metrics").body.decode()
    for name, kind in re.findall(r"^# TYPE (\S+) (\S+)", text, re.MULTILINE):
        found[name].add(kind)
        for labels in re.findall(rf"^{name}(?:_bucket)?{{(.*)}}", text, re.MULTILINE):
            found[name].update(f"{label}=" for label in re.findall(r'(\w+)="', labels))


def metrics():
    """Those of a coordinator and its worker, once a simulated device there has served a request."""
    found = collections.defaultdict(set)
    models = Path(h.negation("models/neg.onnx")).parent
    x = {"name": "x", "datatype": "FP32", "shape": [1, 3], "data": np.ones(3).tolist()}
    with Daemon("--coordinator-only") as head:
        flags = "--join", head.url, "--token-file", head.token_file, "--models", models
        with Daemon(*flags, "--devices", "sim", settings={"plugins.sim.devices": "h100"}) as worker:
            worker.token = head.token
            until(
                lambda: head.request("POST", "/v2/models/neg/infer", {"inputs": [x]}).status == 200
            )
            metrics_in(head, found)
            metrics_in(worker, found)
    return found


LISTS = flags, keys, routes, metrics


def write(path, names):
    lines = (" ".join([f"{subject}:", *sorted(names[subject])]) for subject in sorted(names))
    path.write_text("".join(f"{line}\n" for line in lines))


def read(path):
    lines = (line.partition(":") for line in path.read_text().splitlines())
    return {subject: set(words.split()) for subject, _, words in lines}
