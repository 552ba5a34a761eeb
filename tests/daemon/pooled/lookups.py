"""A name server that never answers."""

import os
from pathlib import Path

from motleyd import Daemon, until

STALL = Path(os.environ["MOTLEY_BUILD"]) / "tests/daemon/.libs/stalled_lookup.so"


def test_a_worker_stops_while_it_looks_up_its_coordinator():
    assert STALL.exists(), "without it, a real name server would be asked"
    Path("token").write_text("0" * 64)
    flags = "--join", "https://stalled.invalid", "--token-file", Path("token").resolve()
    with Daemon(*flags, prefix=("env", f"LD_PRELOAD={STALL}")) as worker:
        until(lambda: worker.logged("stalled"), what="the look-up")
        worker.stop()


if os.environ.get("MOTLEY_SANITIZER"):  # whose library must be loaded first
    del test_a_worker_stops_while_it_looks_up_its_coordinator
