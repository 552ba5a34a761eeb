"""Runs the tests in pool/, in one process. Arguments pick files: `test_pool.py routing`."""

import harness

harness.run_folder(__file__, "pool")
