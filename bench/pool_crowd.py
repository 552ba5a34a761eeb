"""What many simulated workers cost their coordinators and the store."""

import argparse
import asyncio
import contextlib
import resource
import time
from collections.abc import AsyncIterator

from compare import Report
from jobs_load import summary
from pool_nodes import BATCH, Pool, processor_seconds
from pool_simulation import KIND, Findings, Worker
from sides import BenchError

COORDINATOR_COUNTS = 1, 2, 3, 4
RENEWAL_SECONDS = 3  # a fifth of the default lease
TIMED_WORKERS = 50
JOB_SECONDS = {"jobs_of_5_s": 5, "saturated": 0.05}


@contextlib.asynccontextmanager
async def crowd(pool: Pool, count: int) -> AsyncIterator[Findings]:
    """They join evenly over one period of renewal, and are dealt out among the coordinators. None
    may lose its lease, or be refused."""
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    findings, workers = Findings(), list[Worker]()
    for is_timed, many in (False, count), (True, TIMED_WORKERS):
        for i in range(many):
            coordinator = pool.coordinators[i % len(pool.coordinators)]
            workers.append(Worker(f"worker-{len(workers)}", coordinator, findings, is_timed))
            asyncio.get_running_loop().call_later(RENEWAL_SECONDS * i / many, workers[-1].join)
    try:
        while findings.joined < len(workers) and not findings.faults:
            await asyncio.sleep(0.1)
        yield findings
        absent = {worker.name for worker in workers} - await asyncio.to_thread(pool.online)
        if findings.faults or absent:
            raise BenchError(f"{len(absent)} workers are not online; {findings.faults[:3]}")
    finally:
        for worker in workers:
            worker.stop()


def counters(pool: Pool) -> dict[str, float]:
    stats = [each.call("GET", "/v1/stats") for each in pool.coordinators]
    return {
        "seconds": time.perf_counter(),
        "coordinators_cpu_percent": sum(100 * processor_seconds(c.pid) for c in pool.coordinators),
        "postgresql_cpu_percent": 100 * pool.server_seconds(),
        "simulation_cpu_percent": 100 * time.process_time(),
        "transactions_per_second": sum(each["store"]["commits"] for each in stats),
        "jobs_per_second": sum(each["jobs"]["completed"] for each in stats),
    }


async def watch(pool: Pool, findings: Findings, seconds: float) -> Report:
    findings.renewal_seconds, findings.longest_silence = [], 0
    before = counters(pool)
    await asyncio.sleep(seconds)
    spent = {key: value - before[key] for key, value in counters(pool).items()}
    seconds = spent.pop("seconds")
    report: Report = {key: value / seconds for key, value in spent.items()}
    report["resident_mb"] = max(each.memory("VmRSS") for each in pool.coordinators) / 1e6
    report["longest_silence_s"] = findings.longest_silence
    if findings.renewal_seconds:
        report["renewal"] = summary(findings.renewal_seconds)
    return report


async def supply(pool: Pool, job_seconds: float, workers: int) -> None:
    """Submits jobs as fast as the workers could do them, while the queue is short."""
    job = {"kind": KIND, "parameters": {"seconds": job_seconds}}
    count = min(BATCH // 10, round(0.05 * workers / job_seconds) or 1)
    due = time.perf_counter()
    while True:
        due += count * job_seconds / workers
        if (await asyncio.to_thread(pool.first.call, "GET", "/v1/stats"))["jobs"]["queued"] < BATCH:
            await asyncio.to_thread(pool.submit, [job] * count)
        await asyncio.sleep(max(0.005, due - time.perf_counter()))


async def hold(options: argparse.Namespace, store: str) -> Report:
    with Pool(options, store) as pool:
        pool.add_coordinator("--coordinator-only")
        async with crowd(pool, options.workers) as findings:
            report = {"idle": await watch(pool, findings, options.seconds)}
            for name, job_seconds in JOB_SECONDS.items():
                supplier = asyncio.create_task(supply(pool, job_seconds, options.workers))
                await asyncio.sleep(max(JOB_SECONDS.values()))
                report[name] = await watch(pool, findings, options.seconds)
                supplier.cancel()
                with contextlib.suppress(asyncio.CancelledError):
                    await supplier
        if pool.first.call("GET", "/v1/stats")["jobs"]["failed"]:
            raise BenchError("a job failed")
    return report


def measure_crowd(options: argparse.Namespace) -> Report:
    stores = {store: asyncio.run(hold(options, store)) for store in options.stores}
    return {"simulated_workers": options.workers} | stores


async def renew(options: argparse.Namespace, coordinators: int) -> Report:
    with Pool(options, "postgresql") as pool:
        for _ in range(coordinators):
            pool.add_coordinator("--coordinator-only")
        alone = await watch(pool, Findings(), RENEWAL_SECONDS)
        async with crowd(pool, options.workers) as findings:
            return {"no_workers": alone, "workers": await watch(pool, findings, options.seconds)}


def measure_renewal(options: argparse.Namespace) -> Report:
    counts = {f"coordinators_{n}": asyncio.run(renew(options, n)) for n in COORDINATOR_COUNTS}
    return {"simulated_workers": options.workers} | counts
