"""Times pools whose nodes are all on this host. See docs/scale.md."""

import argparse
import json
import sys
from pathlib import Path

import pool_crowd
import pool_scaling
import pool_short
from compare import Report, describe_setup, positive
from jobs_load import time_flushes
from pool_nodes import STORES
from sides import BenchError

PARTS = {
    "jobs": pool_scaling.measure_jobs,
    "tokens": pool_scaling.measure_tokens,
    "slow": pool_scaling.measure_slow_node,
    "short": pool_short.measure,
    "renewal": pool_crowd.measure_renewal,
    "crowd": pool_crowd.measure_crowd,
}


def print_figures(name: str, figures: Report, depth: int = 0) -> None:
    numbers = {key: value for key, value in figures.items() if isinstance(value, int | float)}
    cells = [f"{key} {n:.{'3g' if abs(n) < 100 else '0f'}}" for key, n in numbers.items()]
    print("  " * depth + name, *cells, sep="  ", flush=True)
    for key, value in figures.items():
        if isinstance(value, dict) and key != "turns":
            print_figures(key, value, depth + 1)


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/pool", description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=PARTS, default=PARTS, help="what to measure (default: all)")
    add("--stores", nargs="+", choices=STORES, default=STORES, help="of short and crowd")
    add("--turns", type=positive, default=5, help="of each side (default: 5)")
    add("--jobs", type=positive, default=25, help="long ones for a node and turn (default: 25)")
    add("--short-jobs", type=positive, default=5000, help="in a turn (default: 5000)")
    add("--streams", type=positive, default=32, help="of tokens at once (default: 32)")
    add("--workers", type=positive, default=1000, help="that are simulated (default: 1000)")
    add("--seconds", type=positive, default=9, help="in each state of those (default: 9)")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="a setting of motleyd")
    add("--json", action="store_true", help="print the report as JSON")
    add("--build", type=Path, required=True, help="the tree to time (default: the release build)")
    add("--folder", type=Path, required=True, help="on the disk to time (default: build/bench)")
    add("--language-model", type=Path, required=True, help="its folder (default: SmolLM2, int4)")
    options = parser.parse_args()
    options.flags = [f"--set={setting}" for setting in options.set]
    options.folder.mkdir(parents=True, exist_ok=True)
    report = describe_setup(f"{options.build}/cli/motley")
    report |= {"hosts": 1, "flush": time_flushes(options.folder)}
    try:
        for name in options.only:
            report[name] = PARTS[name](options)
            if not options.json:
                print_figures(f"{name}, on one host", report[name])
    except BenchError as error:
        sys.exit(f"bench/pool: {error}")
    text = json.dumps(report, indent=2)
    (options.folder / "pool.json").write_text(text + "\n")
    print(text if options.json else f"The full report is in {options.folder / 'pool.json'}")


if __name__ == "__main__":
    main()
