"""The tiled workloads on a mesh. The command checks their residuals in float64."""

import ranks as r


def test_cholesky_is_shared_out():
    flags = ["bench", "--workload=cholesky", "--size=700", "--tile=48", "--runs=2"]
    result = r.report(r.on_processes, 3, "pipeline", *flags)
    work, held = r.shares(result, "flops"), r.shares(result, "weight_bytes")
    assert 0 < result["residual"] < 1e-6
    assert 0.95 < sum(work) / (700**3 / 3) < 1.1 and max(work) < 0.42 * sum(work)
    assert max(held) < 0.4 * sum(held) and sum(held) < 0.55 * 4 * 700**2


def test_gemm_and_auto_on_devices():
    for workload, mesh in ("gemm", "tensor"), ("cholesky", "auto"):
        flags = ["bench", f"--workload={workload}", "--size=200", "--runs=1"]
        assert 0 < r.report(r.on_devices, 2, mesh, *flags)["residual"] < 1e-6
