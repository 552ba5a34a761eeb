"""Collection, fork and exit, each in a process of its own."""

import os
import sys
from pathlib import Path

import harness as h

from .common import script

START = """
with_openmp = [name for name in motley.get_available_providers() if name == "onednn"]
session = motley.InferenceSession("conv.onnx", providers=with_openmp)
feed = {"x": np.ones((1, 32, 24, 24), np.float32)}
(first,) = session.run(None, feed)
"""


def after_a_run(source):
    h.convolution()
    # glibc then spoils what is freed, so that a use of it shows.
    return script(START + source, env=os.environ | {"MALLOC_PERTURB_": "165"})


def test_a_cycle_is_released_whole_and_the_learned_costs_are_kept():
    said = after_a_run("""
import gc
cycle = [session, first]
cycle.append(cycle)
[session.run(None, feed) for _ in range(5)]
del session, first, cycle
gc.collect()
print(len(motley._runtime._runtimes.alive))
""")
    assert said == "0\n" and Path(".cache/motley/costs").exists()


def test_sessions_and_results_can_be_used_while_python_exits():
    said = after_a_run("""
import atexit
class Late:
    def __init__(self):
        self.result, self.total, self.cycle = first, first.sum(), self
    def __del__(self):
        print(self.result.sum() == self.total)
late = Late()
atexit.register(lambda: print(np.allclose(session.run(None, feed)[0], first, atol=1e-5)))
[session.run(None, feed) for _ in range(5)]
""")
    assert said == "True\nTrue\n" and Path(".cache/motley/costs").exists()


def test_python_exits_cleanly_while_daemon_threads_run():
    said = after_a_run("""
import threading
started = threading.Semaphore(0)
def work():
    while True:
        session.run(None, feed)
        started.release()
for _ in range(3):
    threading.Thread(target=work, daemon=True).start()
print(all(started.acquire() for _ in range(20)))
""")
    assert said == "True\n"


def test_a_child_of_fork_is_refused_the_old_session_and_can_make_a_new_one():
    said = after_a_run("""
import os, signal, warnings
warnings.simplefilter("ignore", DeprecationWarning)
if not os.fork():
    signal.alarm(60)
    try:
        session.run(None, feed)
    except motley.MotleyError as error:
        print(error)
    session = motley.InferenceSession("conv.onnx")
    print(all(np.allclose(session.run(None, feed)[0], first, atol=1e-5) for _ in range(20)))
else:
    print(os.wait()[1], np.allclose(session.run(None, feed)[0], first, atol=1e-5))
""")
    h.assert_has(said, "does not survive fork", "\nTrue\n0 True\n")


def test_a_missing_library_is_an_import_error_that_says_what_to_do():
    environment = os.environ | {"MOTLEY_LIBRARY": "/absent/libmotley.so"}
    done = h.call(sys.executable, "-c", "import motley", env=environment, status=1)
    h.assert_has(done.stderr, "ImportError: /absent/libmotley.so", "MOTLEY_LIBRARY")
