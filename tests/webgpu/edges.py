"""What the conformance kit leaves out: 64-bit integers, limits, fusions and odd numbers."""

import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import tap
from device import ALONE, MOTLEY, OPTIONS

BAD_INPUT, UNSUPPORTED, OVER_A_LIMIT = 3, 4, 5
RANDOM = np.random.default_rng(1)


class Refusal(Exception):
    pass


def floats(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def model_of(graph, **constants):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 18]> g {graph}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(v, k) for k, v in constants.items())
    return model


def run(model, inputs, options=ALONE):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        onnx.save(model, folder / "model.onnx")
        for name, value in inputs.items():
            np.save(folder / f"{name}.npy", value)
        ended = subprocess.run(
            [MOTLEY, "run", folder / "model.onnx", *options, "--json", f"--output-dir={folder}/out"]
            + [f"--input={name}={folder}/{name}.npy" for name in inputs],
            capture_output=True,
            text=True,
        )
        if ended.returncode:
            raise Refusal(ended.returncode, ended.stderr)
        return [np.load(output["file"]) for output in json.loads(ended.stdout)["outputs"]]


def refuses(status, words, *arguments):
    try:
        run(*arguments)
    except Refusal as refusal:
        assert refusal.args[0] == status and words in refusal.args[1], refusal
    else:
        raise AssertionError("it ran")


def agrees(model, inputs, options=ALONE):
    wanted = onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)
    for got, want in zip(run(model, inputs, options), wanted, strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-4, strict=True)


def test_cast_reads_all_the_bits_of_an_int64():
    ties = [2**40 + 2**16, 2**40 + 2**16 + 1, 2**62 + 2**38 + 1]
    edges = [0, 1, 2**31, 2**32 - 1, 2**32, 2**32 + 5, 2**63 - 1, *ties]
    spread = RANDOM.integers(-(2**63), 2**63, 999) >> RANDOM.integers(0, 63, 999)
    x = np.array([*edges, *(-each for each in edges), -(2**63), *spread], np.int64)
    model = model_of("(int64[N] x) => (float[N] y) { y = Cast<to=1>(x) }")
    np.testing.assert_array_equal(run(model, {"x": x})[0], x.astype(np.float32))


def test_moves_keep_all_the_bits_of_an_int64():
    x = RANDOM.integers(-(2**63), 2**63, (3, 5))
    model = model_of(
        """(int64[3,5] x, int32[2] i) => (int64[2,6] y) {
            t = Transpose(x)  c = Concat<axis=1>(t, t)  y = Gather(c, i) }"""
    )
    got = run(model, {"x": x, "i": np.array([-5, 4], np.int32)})[0]
    np.testing.assert_array_equal(got, np.hstack([x.T, x.T])[[0, 4]])


def test_a_bad_index_is_reported_with_its_value():
    model = model_of("(int64[3] i) => (float[3,2] y) { y = Gather(w, i) }", w=floats(4, 2))
    for index in 4, -5, 2**32 + 1, 2**32 - 1, -(2**32), -(2**63):
        refuses(BAD_INPUT, f'index {index} in "i"', model, {"i": np.array([0, index, 1])})


def test_a_value_past_the_limit_is_declined_and_runs_elsewhere():
    model, inputs = model_of("(float[999] x) => (float[999] y) { y = Relu(x) }"), {"x": floats(999)}
    small = "--set=plugins.webgpu.max_buffer=1KiB"
    refuses(UNSUPPORTED, "binds at most 1024", model, inputs, [*ALONE, small])
    agrees(model, inputs, [*OPTIONS, "--prefer=webgpu", small])


def test_a_size_past_the_limit_is_an_error():
    model = model_of("(float[N] x) => (float[N] y) { y = Relu(x) }")
    options = [*ALONE, "--set=plugins.webgpu.max_buffer=1KiB"]
    agrees(model, {"x": floats(256)}, options)
    refuses(OVER_A_LIMIT, "binds at most 1024", model, {"x": floats(257)}, options)


def test_intermediate_values_past_the_limit_are_an_error():
    model = model_of(
        "(float[256] x) => (float[256] y) { a = Relu(x)  b = Exp(x)  y = Mul(a, b) }",
    )
    options = [*ALONE, "--set=plugins.webgpu.max_buffer=1KiB"]
    refuses(OVER_A_LIMIT, "in one buffer", model, {"x": floats(256)}, options)


def test_a_launch_longer_than_one_side_of_the_grid_is_whole():
    model = model_of("(float[N] x) => (float[N] y) { y = Neg(x) }")
    x = floats(65536 * 64 + 3)
    np.testing.assert_array_equal(run(model, {"x": x})[0], -x)


def sums_ones(model, terms, **shapes):
    try:
        got = run(model, {name: np.ones(shape, np.float32) for name, shape in shapes.items()})[0]
    except Refusal as refusal:
        assert "cuts loops short" in refusal.args[1], refusal
        return False
    np.testing.assert_array_equal(got, terms)
    return True


def test_a_long_sum_is_right_or_refused():
    product = model_of("(float[M,K] a, float[K,M] b) => (float[M,M] y) { y = MatMul(a, b) }")
    for side, longest in (1, 60000), (4, 53000):
        assert sums_ones(product, longest, a=(side, longest), b=(longest, side))
        sums_ones(product, 70000, a=(side, 70000), b=(70000, side))
    total = model_of("(float[K] x) => (float[1] y) { y = ReduceSum(x) }")
    assert sums_ones(total, 1920000, x=1920000)
    sums_ones(total, 4500000, x=4500000)


def test_a_value_inside_a_fusion_is_kept_for_its_other_readers():
    model = model_of(
        """(float[2,6,9,7] x) => (float[2,10,5,4] y, float[2,10,5,4] n, float[2,200] f) {
            c = Conv<strides=[2,2], pads=[1,1,1,1], group=2>(x, w, b)
            n = BatchNormalization(c, b, b, b, v)
            d = Conv<strides=[2,2]>(x, u)  e = Conv<strides=[2,2]>(x, u, b)
            s = Add(d, e)  r = Relu(s)  t = Add(r, n)  y = Sum(t, s, t)  f = Flatten(r) }""",
        w=floats(10, 3, 3, 3),
        u=floats(10, 6, 1, 1),
        b=floats(10),
        v=np.abs(floats(10)) + 1,
    )
    agrees(model, {"x": floats(2, 6, 9, 7)})


def test_operands_that_share_memory_are_bound_once():
    """A value read twice, a sum in place, and small neighbours in the region's one buffer."""
    model = model_of(
        """(float[4,4] x) => (float[4,4] y) {
            a = Neg(x)  b = Abs(x)  c = Mul(a, a)  d = Sum(a, b, c, a)
            e = Gemm(b, d, b)  f = Add(e, d)  g = Gemm(f, c, a)  y = Add(g, c) }"""
    )
    agrees(model, {"x": floats(4, 4)})


def test_functions_hold_at_their_extremes():
    sizes = np.array([0, 1e-4, 0.5, 1, 3, 200, 1e30, np.inf, np.nan], np.float32)
    names = ["Sigmoid", "Tanh", "Erf", "Exp", "Log", "Sqrt", "Reciprocal", "Relu"]
    model = model_of(
        "(float[18] x, float[6,1] e) => (float[6,18] p, "
        + ", ".join(f"float[18] of{name}" for name in names)
        + ") { p = Pow(x, e) "
        + " ".join(f"of{name} = {name}(x)" for name in names)
        + " }"
    )
    exponents = np.array([[-2], [-1], [0], [0.5], [1], [3]], np.float32)
    agrees(model, {"x": np.concatenate([sizes, -sizes]), "e": exponents})


def test_a_whole_quotient_is_exact():
    model = model_of("(float[N] a, float[N] b) => (float[N] y) { y = Div(a, b) }")
    quotients = RANDOM.integers(-4000, 4000, 9999).astype(np.float32)
    b = RANDOM.integers(1, 4000, 9999).astype(np.float32)
    np.testing.assert_array_equal(run(model, {"a": quotients * b, "b": b})[0], quotients)
    sizes = np.array([0, 0.1, 1, 7, 1e30, np.inf, np.nan], np.float32)
    a, b = np.meshgrid(*[np.concatenate([sizes, -sizes])] * 2)
    agrees(model, {"a": a.ravel(), "b": b.ravel()})


def test_softmax_takes_a_mask_of_infinities():
    x = floats(3, 70)
    x[0, 1:] = x[1, :5] = -np.inf
    x[2, 9:] = np.finfo(np.float32).min
    agrees(model_of("(float[3,70] x) => (float[3,70] y) { y = Softmax(x) }"), {"x": x})


tap.run_module(globals())
