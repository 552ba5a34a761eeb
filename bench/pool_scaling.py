"""What a second node adds. Each worker has one core, and their coordinator runs no jobs. The sides
take turns in one pool, in which the second node is online or draining."""

import argparse
import contextlib
import io
import itertools
import json
import math
import os
import signal
import statistics
import threading
import time
from collections.abc import Iterator
from functools import partial

import numpy as np
import onnxruntime  # type: ignore[import-untyped]
from compare import Report, physical_cores
from jobs_client import Daemon
from networks import resnet50
from pool_nodes import Pool, take_turns
from sides import TOLERANCE, BenchError

NODES = "first", "second"
LEAST_JOB_MS = 50
SLOWNESSES = 10, 100
PAUSE_PERIOD = 0.05
TOKENS = 32


def start_nodes(pool: Pool, *flags: str) -> list[Daemon]:
    if len(physical_cores()) < len(NODES):
        raise BenchError("two nodes need two cores")
    pool.add_coordinator("--coordinator-only")
    return [
        pool.add_worker(name, core, *flags)
        for name, core in zip(NODES, physical_cores(), strict=False)
    ]


class Classifying:
    """Jobs of ResNet-50, each on as many images as take LEAST_JOB_MS."""

    def __init__(self, pool: Pool) -> None:
        model = resnet50().SerializeToString()
        session = onnxruntime.InferenceSession(model)
        self.pool, self.name = pool, session.get_inputs()[0].name
        self.image = np.random.default_rng(0).standard_normal((1, 3, 224, 224), np.float32)
        self.image.flat[0] = 0
        (self.expected,) = session.run(None, {self.name: self.image})
        self.model = pool.first.call("POST", "/v1/blobs", model)["cid"]
        self.numbers, self.rows = itertools.count(), 1
        warming = [self.job() | {"requirements": {"node": node}} for node in NODES * 4]
        quickest_ms = min(job["duration_ms"] for job in pool.wait(pool.submit(warming)))
        self.rows = math.ceil(LEAST_JOB_MS / quickest_ms)
        self.ended: list[Report] = []

    def job(self) -> Report:
        """One pixel differs by too little to matter, so that each input has to travel."""
        images = np.repeat(self.image, self.rows, 0)
        images.flat[0] = next(self.numbers) * 1e-12
        np.save(file := io.BytesIO(), images)
        cid = self.pool.first.call("POST", "/v1/blobs", file.getvalue())["cid"]
        return {"kind": "inference", "model": self.model, "inputs": {self.name: cid}}

    def seconds(self, count: int, has_second_node: bool) -> float:
        self.pool.set_online(NODES[1], has_second_node)
        jobs = [self.job() for _ in range(count)]
        start = time.perf_counter()
        ended = self.pool.wait(self.pool.submit(jobs))
        seconds = time.perf_counter() - start
        got = np.concatenate([np.load(io.BytesIO(each)) for each in self.pool.outputs(ended)])
        if not np.abs(got - self.expected).max() <= TOLERANCE * np.abs(self.expected).max():
            raise BenchError("a job gave a wrong answer")
        self.ended += ended
        return seconds

    def describe(self) -> Report:
        median_ms = statistics.median(job["duration_ms"] for job in self.ended)
        return {"images_a_job": self.rows, "median_job_ms": median_ms}


def measure_jobs(options: argparse.Namespace) -> Report:
    with Pool(options) as pool:
        start_nodes(pool)
        work = Classifying(pool)

        def rate(nodes: int) -> float:
            return float(options.jobs / work.seconds(options.jobs, nodes > 1))

        rates = take_turns({"one": partial(rate, 1), "two": partial(rate, 2)}, options.turns)
    return {"per_second": rates, "ratio": rates["two"] / rates["one"]} | work.describe()


@contextlib.contextmanager
def slowed(pid: int, times: float) -> Iterator[None]:
    """Stops the process for most of each period."""
    is_over = threading.Event()

    def throttle() -> None:
        while not is_over.wait(PAUSE_PERIOD / times):
            os.kill(pid, signal.SIGSTOP)
            is_over.wait(PAUSE_PERIOD - PAUSE_PERIOD / times)
            os.kill(pid, signal.SIGCONT)

    thread = threading.Thread(target=throttle)
    thread.start()
    try:
        yield
    finally:
        is_over.set()
        thread.join()


def measure_slow_node(options: argparse.Namespace) -> Report:
    with Pool(options) as pool:
        second = start_nodes(pool)[1]
        work = Classifying(pool)

        def with_slow_node(times: int) -> float:
            with slowed(second.pid, times):
                return work.seconds(options.jobs, True)

        slow = {f"{times}_times_slower": partial(with_slow_node, times) for times in SLOWNESSES}
        alone = {"alone": partial(work.seconds, options.jobs, False)}
        seconds = take_turns(alone | slow, options.turns)
    costs = {name: 100 * (seconds[name] / seconds["alone"] - 1) for name in slow}
    return {"seconds": seconds, "cost_percent": costs} | work.describe()


def measure_tokens(options: argparse.Namespace) -> Report:
    """Both sides have the same number of clients, and no prompt comes twice."""
    model, numbers = options.language_model.resolve(), itertools.count()
    with Pool(options) as pool:
        (pool.scratch / "models").mkdir()
        (pool.scratch / "models" / model.name).symlink_to(model)
        start_nodes(pool, f"--models={pool.scratch / 'models'}")
        fixed = {"model": model.name, "max_tokens": TOKENS, "ignore_eos": True, "temperature": 0}

        def complete(prompts: list[str], query: str = "") -> list[Report]:
            path = f"/v1/completions{query}"
            asks = [pool.first.request("POST", path, fixed | {"prompt": each}) for each in prompts]
            return [json.loads(answer) for answer in pool.first.send_all(asks, options.streams)]

        def rate(nodes: int) -> float:
            pool.set_online(NODES[1], nodes > 1)
            time.sleep(0.1)  # for the router to hear of it
            prompts = [f"Story {next(numbers)}:" for _ in range(2 * options.streams)]
            start = time.perf_counter()
            tokens: int = sum(each["usage"]["completion_tokens"] for each in complete(prompts))
            if tokens != TOKENS * len(prompts):
                raise BenchError("a completion was cut short")
            return tokens / (time.perf_counter() - start)

        time.sleep(0.5)  # a worker lists its models after it has joined
        texts = {complete(["Once"], f"?node={node}")[0]["choices"][0]["text"] for node in NODES}
        if len(texts) != 1:
            raise BenchError(f"the nodes gave different texts: {texts}")
        rates = take_turns({"one": partial(rate, 1), "two": partial(rate, 2)}, options.turns)
    return {"per_second": rates, "ratio": rates["two"] / rates["one"], "streams": options.streams}
