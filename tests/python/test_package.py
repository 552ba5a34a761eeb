"""The Python package, on this build's library."""

import os
import sys

import harness as h

os.environ["MOTLEY_LIBRARY"] = str(h.BUILD / "core/.libs/libmotley.so")
os.environ["PYTHONPATH"] = str(h.SOURCE / "python")
sys.path.insert(0, os.environ["PYTHONPATH"])
h.run_folder(__file__, "suite")
