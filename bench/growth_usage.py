"""What a case of bench/growth is, and what it uses."""

import argparse
import os
import subprocess
from collections.abc import Callable
from dataclasses import dataclass

from sides import BenchError


@dataclass(frozen=True)
class Usage:
    seconds: float  # of CPU, in user and system mode
    peak_bytes: int


@dataclass(frozen=True)
class Case:
    """`run` takes the benchmark's options and a size."""

    usual: int
    run: Callable[[argparse.Namespace, int], Usage]


def usage_of(options: argparse.Namespace, program: str, *words: str) -> tuple[Usage, str]:
    """Runs a program of the build, and also gives what it printed. Libtool's wrapper is passed by,
    since it takes longer than a small case does."""
    wrapper = options.build / program
    real = wrapper.parent / ".libs" / wrapper.name
    libraries = f"{options.build}/core/.libs:{os.environ.get('LD_LIBRARY_PATH', '')}".rstrip(":")
    figures = options.scratch / "usage"
    done = subprocess.run(
        [options.build / "bench/usage_of", figures, real if real.exists() else wrapper, *words],
        env=os.environ | {"LD_LIBRARY_PATH": libraries},
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode:
        raise BenchError(f"it ended with status {done.returncode}: {done.stderr[-1000:]}")
    seconds, peak = figures.read_text().split()
    return Usage(float(seconds), int(peak)), done.stdout
