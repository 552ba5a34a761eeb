"""Short jobs beside Ray's tasks, each from one client, until it has the bytes of every result."""

import argparse
import contextlib
import importlib.metadata
import io
import itertools
import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime  # type: ignore[import-untyped]
from compare import Report, physical_cores
from jobs_client import receive
from jobs_load import random_rows
from pool_nodes import Pool, take_turns
from serving_load import tiny_model
from sides import TOLERANCE, BenchError

HANDLER = b"def handler(number):\n    return number + 1\n"


@contextlib.contextmanager
def ray() -> Iterator[Callable[[str, int], float]]:
    """Its processes end with their namespace."""
    script = [sys.executable, str(Path(__file__).with_name("pool_peer.py"))]
    command = ["unshare", "--map-root-user", "--net", "--uts", "--pid", "--kill-child"]
    command += ["--mount-proc", *script, str(len(physical_cores()))]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as peer:

        def rate(way: str, count: int) -> float:
            print(way, count, file=peer.stdin, flush=True)
            if not peer.stdout or not (line := peer.stdout.readline()):
                raise BenchError("Ray failed")
            return count / float(line)

        yield rate


def run_batch(pool: Pool, jobs: Sequence[Report]) -> list[bytes]:
    return pool.outputs(pool.wait(pool.submit(jobs)))


def run_singly(pool: Pool, jobs: Sequence[Report]) -> list[bytes]:
    with pool.first.connect() as link:

        def call(method: str, path: str, body: bytes | Report = b"") -> bytes:
            link.sendall(pool.first.request(method, path, body))
            return receive(link)

        def run(job: Report) -> bytes:
            job = json.loads(call("POST", "/v1/jobs", job))
            job = json.loads(call("GET", f"/v1/jobs/{job['id']}?wait=60"))
            if job["state"] != "completed":
                raise BenchError(f"a job did not run: {job['reason']}")
            return call("GET", f"/v1/blobs/{next(iter(job['outputs'].values()))}")

        return [run(job) for job in jobs]


WAYS = {"batch": run_batch, "single": run_singly}
NUMBERS = itertools.count()


def timed(pool: Pool, way: str, jobs: Sequence[Report]) -> tuple[list[bytes], float]:
    start = time.perf_counter()
    results = WAYS[way](pool, jobs)
    return results, len(jobs) / (time.perf_counter() - start)


def function_rate(pool: Pool, way: str, count: int) -> float:
    """Ray's task, as a job."""
    code = {"add.py": pool.first.call("POST", "/v1/blobs", HANDLER)["cid"]}
    numbers = list(itertools.islice(NUMBERS, count))
    given = ({"runtime": "python", "handler": "add.handler", "argument": n} for n in numbers)
    jobs = [{"kind": "function", "inputs": code, "parameters": each} for each in given]
    results, rate = timed(pool, way, jobs)
    if [json.loads(result) for result in results] != [number + 1 for number in numbers]:
        raise BenchError("a job gave a wrong answer")
    return rate


def model_rate(pool: Pool, way: str, count: int) -> float:
    """The jobs of bench/jobs. Each input is new, and is uploaded before the clock starts."""
    daemon, model = pool.first, tiny_model().SerializeToString()
    rows, uploads = random_rows(count) + np.float32(next(NUMBERS) % 9973 / 9973), []
    for row in rows:
        np.save(file := io.BytesIO(), row[None])
        uploads.append(daemon.request("POST", "/v1/blobs", file.getvalue()))
    same = {"kind": "inference", "model": daemon.call("POST", "/v1/blobs", model)["cid"]}
    jobs = [same | {"inputs": {"x": json.loads(each)["cid"]}} for each in daemon.send_all(uploads)]
    results, rate = timed(pool, way, jobs)
    got = np.concatenate([np.load(io.BytesIO(result)) for result in results])
    (want,) = onnxruntime.InferenceSession(model).run(None, {"x": rows})
    if not np.abs(got - want).max() <= TOLERANCE * np.abs(want).max():
        raise BenchError("a job gave a wrong answer")
    return rate


def measure(options: argparse.Namespace) -> Report:
    report: Report = {"ray": importlib.metadata.version("ray")}
    with contextlib.ExitStack() as stack:
        sides: dict[str, Callable[[str, int], float]] = {"ray": stack.enter_context(ray())}
        for store in options.stores:
            pool = stack.enter_context(Pool(options, store))
            pool.add_coordinator()
            sides[f"function_{store}"] = partial(function_rate, pool)
            sides[f"model_{store}"] = partial(model_rate, pool)
        for side in sides.values():
            side("batch", 500)
        for way, count in ("batch", options.short_jobs), ("single", options.short_jobs // 20 + 1):
            turns = {name: partial(side, way, count) for name, side in sides.items()}
            report[f"{way}_per_second"] = take_turns(turns, options.turns)
    return report
