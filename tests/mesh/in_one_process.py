"""Each command once, on threads: as much of test_mesh.py as the sanitizers have time for."""

import decoders
import harness as h
import ranks as r
from suite import generating, running, training

GRID = (r.on_devices, 4, "pipeline=2,tensor=2")


def test_a_grid_runs():
    r.blocks()
    running.agrees(*GRID)


def test_a_grid_learns():
    r.blocks(classes=5, count=2)
    training.learns_alike([(r.on_devices, 4, "data=2,pipeline=2")])


def test_a_grid_writes():
    decoders.grouped("model")
    generating.writes_alike(*GRID)


def test_tiles_are_factored():
    flags = "bench", "--workload=cholesky", "--size=200", "--runs=1"
    assert 0 < r.report(r.on_devices, 2, "data", *flags)["residual"] < 1e-6


h.run_tests(globals())
