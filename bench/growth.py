"""Runs each case at a usual size and at ten times it, and fails if its time or its memory grows
clearly faster than the work."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import growth_commands
import growth_daemon
from compare import Report, describe_setup, positive
from growth_usage import Case
from sides import BenchError

CASES = growth_commands.CASES | growth_daemon.CASES

# Work that is linear gives 10, and a square 100. Sorting, and data that outgrows a cache, lie
# between 10 and this.
MOST_GROWTH = 25
# A smaller cost at the usual size is noise, and counts as this.
LEAST_SECONDS, LEAST_BYTES = 0.005, 1 << 20


def growth(fixed: float, usual: float, large: float, least: float) -> float:
    return max(large - fixed, 0) / max(usual - fixed, least)


def measure(options: argparse.Namespace, case: Case) -> Report:
    """A hundredth of the usual size stands for what any run costs. Other work on the machine only
    adds to a time, so a case over the limit is tried again, and each size's least counts."""
    usual = max(1, round(case.usual * options.scale))
    sizes = max(1, usual // 100), usual, 10 * usual
    turns = []
    while True:
        turns.append([case.run(options, size) for size in sizes])
        seconds = [min(each.seconds for each in size) for size in zip(*turns, strict=True)]
        peaks = [min(each.peak_bytes for each in size) for size in zip(*turns, strict=True)]
        time_growth = growth(seconds[0], seconds[1], seconds[2], LEAST_SECONDS)
        memory_growth = growth(peaks[0], peaks[1], peaks[2], LEAST_BYTES)
        holds = max(time_growth, memory_growth) <= MOST_GROWTH
        if len(turns) >= options.turns + (not holds):
            return {
                "sizes": sizes,
                "seconds": seconds,
                "peak_bytes": peaks,
                "time_growth": time_growth,
                "memory_growth": memory_growth,
                "holds": holds,
            }


def print_row(name: str, got: Report) -> None:
    times = "".join(f"{seconds * 1e3:8.0f}" for seconds in got["seconds"])
    peaks = "".join(f"{peak / (1 << 20):7.0f}" for peak in got["peak_bytes"])
    row = f"{name:28}{got['sizes'][1]:7}{times}{got['time_growth']:8.1f}"
    row += f"{peaks}{got['memory_growth']:8.1f}{'' if got['holds'] else '  too fast'}"
    print(row, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/growth", description=__doc__)
    add = parser.add_argument
    add("cases", nargs="*", metavar="CASE", help="a name, or a family such as jobs (default: all)")
    add("--list", action="store_true", help="print the names of the cases")
    add("--turns", type=positive, default=1, help="of each size; the least counts (default: 1)")
    add("--scale", type=float, default=1, help="multiplies the usual sizes (default: 1)")
    add("--build", type=Path, required=True, help="the tree to time (default: the release build)")
    add("--folder", type=Path, required=True, help="for models and stores (default: build/bench)")
    options = parser.parse_args()
    options.flags = [f"--plugin-dir={options.build}/tests/daemon/probe/.libs"]
    names = [] if options.cases else list(CASES)
    for asked in options.cases:
        if not (found := [name for name in CASES if asked in (name, name.split("/")[0])]):
            parser.error(f"there is no case {asked}; --list has them")
        names += found
    if options.list:
        print("\n".join(names))
        return

    options.folder.mkdir(parents=True, exist_ok=True)
    results = {}
    print(f"{'':35}{'CPU, ms':>24}{'':8}{'Peak, MiB':>21}")
    sizes = "none", "usual", "x10"
    times, peaks = ("".join(f"{size:>{width}}" for size in sizes) for width in (8, 7))
    print(f"{'case':28}{'size':>7}{times}{'growth':>8}{peaks}{'growth':>8}")
    with tempfile.TemporaryDirectory(dir=options.folder) as scratch:
        options.scratch = Path(scratch)
        for name in names:
            try:
                results[name] = measure(options, CASES[name])
                print_row(name, results[name])
            except BenchError as error:
                results[name] = {"holds": False, "error": str(error)}
                print(f"{name}: {error}", flush=True)
    report = describe_setup(f"{options.build}/cli/motley") | {"cases": results}
    (options.folder / "growth.json").write_text(json.dumps(report, indent=2) + "\n")
    if failed := [name for name, got in results.items() if not got["holds"]]:
        sys.exit(f"bench/growth: these failed, or grew too fast: {', '.join(failed)}")


if __name__ == "__main__":
    main()
