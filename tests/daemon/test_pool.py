"""Runs the tests in pooled/, in one process. Arguments pick files: `test_pool.py routing`."""

import harness

harness.run_folder(__file__, "pooled")
