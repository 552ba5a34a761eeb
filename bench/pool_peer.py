"""Ray's side of the short jobs. For each line "batch COUNT" or "single COUNT" it runs that many
tasks that add 1 to a number, and prints the seconds that they took.

It runs in a network namespace that has only loopback, as Ray lets anyone run code."""

import importlib
import os
import sys
import tempfile
import time

from jobs_peer import raise_loopback

SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, it then seeks no outside address
    # The rest only spare it work.
    "RAY_AUTH_MODE": "disabled",
    "RAY_enable_metrics_collection": "false",
    "RAY_enable_timeline": "false",
    "RAY_event_stats": "false",
    "RAY_task_events_report_interval_ms": "0",
}


def add_one(number: int) -> int:
    return number + 1


def main(cores: int) -> None:
    raise_loopback()
    with tempfile.TemporaryDirectory() as folder:
        os.environ |= SETTINGS | {"HOME": folder}
        ray = importlib.import_module("ray")
        quietly = {"include_dashboard": False, "log_to_driver": False, "logging_level": "error"}
        ray.init(num_cpus=cores, _temp_dir=folder, **quietly)
        task = ray.remote(add_one)
        for line in sys.stdin:
            way, numbers = line.split()[0], range(int(line.split()[1]))
            start = time.perf_counter()
            if way == "batch":
                results = ray.get([task.remote(number) for number in numbers])
            else:
                results = [ray.get(task.remote(number)) for number in numbers]
            seconds = time.perf_counter() - start
            if results != [number + 1 for number in numbers]:
                sys.exit("a task gave a wrong answer")
            print(seconds, flush=True)
        ray.shutdown()


if __name__ == "__main__":
    main(int(sys.argv[1]))
