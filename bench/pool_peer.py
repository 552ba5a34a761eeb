"""Ray's side of the short jobs. For each line "batch COUNT" or "single COUNT" it runs that many
tasks that add 1 to a number, and prints the seconds that they took.

Ray listens on every interface and asks clouds where it is, so it runs in a network namespace that
has only loopback."""

import importlib
import os
import sys
import tempfile
import time

from jobs_peer import raise_loopback


def add_one(number: int) -> int:
    return number + 1


def main(cores: int) -> None:
    raise_loopback()
    with tempfile.TemporaryDirectory() as folder:
        os.environ |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_AUTH_MODE": "disabled", "HOME": folder}
        ray = importlib.import_module("ray")
        ray.init(num_cpus=cores, include_dashboard=False, log_to_driver=False, _temp_dir=folder)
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
