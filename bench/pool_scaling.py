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
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime  # type: ignore[import-untyped]
from compare import Report, physical_cores
from jobs_client import Daemon
from jobs_load import timed
from networks import Array, resnet50
from pool_nodes import Pool, processor_seconds, take_turns
from sides import TOLERANCE, BenchError

NODES = "first", "second"
LEAST_JOB_MS = 50
SLOWNESSES = 10, 100
PAUSE_PERIOD = 0.05
TOKENS = 32
Run = Callable[[], object]
# Prepares so many pieces of work, gives what runs them, and then checks them.
Work = Callable[[int], contextlib.AbstractContextManager[Run]]


def start_nodes(pool: Pool, *flags: str) -> list[Daemon]:
    if len(physical_cores()) < len(NODES):
        raise BenchError("two nodes need two cores")
    pool.add_coordinator("--coordinator-only")
    return [
        pool.add_worker(name, core, *flags)
        for name, core in zip(NODES, physical_cores(), strict=False)
    ]


def core_seconds(nodes: list[Daemon]) -> Array:
    """What became of their cores so far: used by them, idle, and withheld by a hypervisor."""
    names = [f"cpu{core}" for core in physical_cores()[: len(nodes)]]
    lines = [line.split() for line in Path("/proc/stat").read_text().splitlines()]
    ticks = np.array([line[1:9] for line in lines if line[0] in names], float).sum(0)
    *_, idle, waiting, _, _, stolen = ticks / os.sysconf("SC_CLK_TCK")
    return np.array([sum(processor_seconds(node.pid) for node in nodes), idle + waiting, stolen])


def compare_sizes(pool: Pool, nodes: list[Daemon], work: Work, count: int) -> Report:
    """A turn has `count` pieces of work for each node. The shares of their cores show what the pool
    loses, apart from what the host does."""
    shares: dict[int, list[Array]] = {1: [], 2: []}

    def rate(size: int) -> float:
        pool.set_online(NODES[1], size > 1)
        with work(count * size) as run:
            before, seconds = core_seconds(nodes[:size]), timed(run, 1)[0]
            shares[size].append((core_seconds(nodes[:size]) - before) / seconds / size)
        return count * size / seconds

    rates = take_turns({"one": partial(rate, 1), "two": partial(rate, 2)}, pool.options.turns)
    report: Report = {"ratio": median_ratio(rates, "two", "one"), "per_second": rates}
    for name, each in zip(("cores_of_one", "cores_of_two"), shares.values(), strict=True):
        report[name] = dict(zip(("busy", "idle", "stolen"), np.median(each, 0), strict=True))
        report[name]["turns"] = np.round(each, 3).tolist()
    return report


def median_ratio(figures: Report, over: str, under: str) -> float:
    """Turn by turn, since a host's speed drifts."""
    pairs = zip(figures["turns"][over], figures["turns"][under], strict=True)
    return float(statistics.median(a / b for a, b in pairs))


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
        self.rows = math.ceil(1.3 * LEAST_JOB_MS / quickest_ms)  # later ones may be quicker
        self.ended: list[Report] = []

    def job(self) -> Report:
        """One pixel differs by too little to matter, so that each input has to travel."""
        images = np.repeat(self.image, self.rows, 0)
        images.flat[0] = next(self.numbers) * 1e-12
        np.save(file := io.BytesIO(), images)
        cid = self.pool.first.call("POST", "/v1/blobs", file.getvalue())["cid"]
        return {"kind": "inference", "model": self.model, "inputs": {self.name: cid}}

    @contextlib.contextmanager
    def batch(self, count: int) -> Iterator[Run]:
        jobs, ended = [self.job() for _ in range(count)], list[Report]()
        yield lambda: ended.extend(self.pool.wait(self.pool.submit(jobs)))
        got = np.concatenate([np.load(io.BytesIO(each)) for each in self.pool.outputs(ended)])
        if not np.abs(got - self.expected).max() <= TOLERANCE * np.abs(self.expected).max():
            raise BenchError("a job gave a wrong answer")
        self.ended += ended

    def describe(self) -> Report:
        least, median = np.percentile([job["duration_ms"] for job in self.ended], [0, 50])
        return {"images_a_job": self.rows, "least_job_ms": least, "median_job_ms": median}


def measure_jobs(options: argparse.Namespace) -> Report:
    with Pool(options) as pool:
        nodes, work = start_nodes(pool), Classifying(pool)
        return compare_sizes(pool, nodes, work.batch, options.jobs) | work.describe()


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

        def alone() -> float:
            pool.set_online(NODES[1], False)
            with work.batch(options.jobs) as run:
                return timed(run, 1)[0]

        def with_slow_node(times: int) -> float:
            pool.set_online(NODES[1], True)
            with work.batch(options.jobs) as run, slowed(second.pid, times):
                return timed(run, 1)[0]

        slow = {f"{times}_times_slower": partial(with_slow_node, times) for times in SLOWNESSES}
        seconds = take_turns({"alone": alone, **slow}, options.turns)
    costs = {name: 100 * (median_ratio(seconds, name, "alone") - 1) for name in slow}
    return {"seconds": seconds, "cost_percent": costs} | work.describe()


def measure_tokens(options: argparse.Namespace) -> Report:
    """Both sides have the same number of clients, and no prompt comes twice."""
    model, numbers = options.language_model.resolve(), itertools.count()
    with Pool(options) as pool:
        (pool.scratch / "models").mkdir()
        (pool.scratch / "models" / model.name).symlink_to(model)
        nodes = start_nodes(pool, f"--models={pool.scratch / 'models'}")
        fixed = {"model": model.name, "max_tokens": TOKENS, "ignore_eos": True, "temperature": 0}

        def complete(prompts: list[str], query: str = "") -> list[Report]:
            path = f"/v1/completions{query}"
            asks = [pool.first.request("POST", path, fixed | {"prompt": each}) for each in prompts]
            return [json.loads(answer) for answer in pool.first.send_all(asks, options.streams)]

        @contextlib.contextmanager
        def batch(count: int) -> Iterator[Run]:
            time.sleep(0.1)  # for the router to hear which nodes are online
            prompts = [f"Story {next(numbers)}:" for _ in range(count // TOKENS)]
            answers: list[Report] = []
            yield lambda: answers.extend(complete(prompts))
            if sum(each["usage"]["completion_tokens"] for each in answers) != count:
                raise BenchError("a completion was cut short")

        time.sleep(0.5)  # a worker lists its models after it has joined
        texts = {complete(["Once"], f"?node={node}")[0]["choices"][0]["text"] for node in NODES}
        if len(texts) != 1:
            raise BenchError(f"the nodes gave different texts: {texts}")
        count = 3 * options.streams * TOKENS
        return compare_sizes(pool, nodes, batch, count) | {"streams": options.streams}
