"""IOBinding and OrtValue: the same calls are made on ONNX Runtime and on Motley."""

import harness as h
import ml_dtypes
import motley
import numpy as np
import onnx
import onnxruntime
from motley import _arrays
from numpy.testing import assert_array_equal

from .common import raises

X = h.floats([[1, -2, 3], [4, 5, -6]])


def two_outputs():
    nodes = [h.node("Neg", ["x"], "y"), h.node("Abs", ["x"], "z")]
    outputs = [h.value(name, ["N", 3]) for name in "yz"]
    return h.save_model("two.onnx", nodes, [h.value("x", ["N", 3])], outputs)


def on_both(steps):
    """Gives what `steps` returns for a package and its session, which must be the same for both."""
    ours, peers = (steps(p, p.InferenceSession(two_outputs())) for p in (motley, onnxruntime))
    for got, want in zip(ours, peers, strict=True):
        assert_array_equal(got, want, strict=True)
    return ours


def test_bound_outputs_come_in_the_order_of_binding():
    def steps(package, session):
        binding = session.io_binding()
        binding.bind_cpu_input("x", X)
        binding.bind_output("z")
        binding.bind_output("y")
        binding.synchronize_inputs()
        session.run_with_iobinding(binding)
        binding.synchronize_outputs()
        first = binding.copy_outputs_to_cpu()
        binding.clear_binding_inputs()
        binding.clear_binding_outputs()
        binding.bind_ortvalue_input("x", package.OrtValue.ortvalue_from_numpy(X[:1]))
        binding.bind_output("y")
        session.run_with_iobinding(binding, package.RunOptions())
        return *first, *(value.numpy() for value in binding.get_outputs())

    assert_array_equal(on_both(steps)[0], abs(X))


def test_a_run_reads_and_writes_the_callers_buffers():
    def steps(package, session):
        x, y, z = X.copy(), np.zeros_like(X), np.zeros_like(X)
        binding = session.io_binding()
        binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
        binding.bind_output("y", "cpu", 0, onnx.TensorProto.FLOAT, y.shape, y.ctypes.data)
        binding.bind_ortvalue_output("z", package.OrtValue.ortvalue_from_numpy(z))
        session.run_with_iobinding(binding)
        copies = binding.copy_outputs_to_cpu()
        x *= 2
        session.run_with_iobinding(binding)
        assert [v.data_ptr() for v in binding.get_outputs()] == [y.ctypes.data, z.ctypes.data]
        return y, z, *copies

    assert_array_equal(on_both(steps)[0], -2 * X)


def test_a_value_tells_what_the_peers_does():
    def steps(package, session):
        value = package.OrtValue.ortvalue_from_shape_and_type([2, 3], np.float32)
        value.update_inplace(X)
        (y,) = session.run_with_ort_values(["y"], {"x": value})
        calls = "shape data_type element_type tensor_size_in_bytes device_name is_tensor numpy"
        return *(getattr(y, call)() for call in calls.split()), *session.run(["z"], {"x": value})

    on_both(steps)
    for name, number in _arrays.ONNX_NUMBERS.items():
        assert onnx.helper.tensor_dtype_to_np_dtype(number).name == name
    assert _arrays.ONNX_NUMBERS.keys() == _arrays.CODES.keys()


def test_an_output_may_be_bound_to_the_inputs_value():
    session, state = motley.InferenceSession(two_outputs()), X.copy()
    binding = session.io_binding()
    binding.bind_cpu_input("x", state)
    binding.bind_ortvalue_output("y", motley.OrtValue.ortvalue_from_numpy(state))
    binding.bind_output("z")
    for sign in -1, 1:
        session.run_with_iobinding(binding)
        assert_array_equal(binding.copy_outputs_to_cpu(), [sign * X, abs(X)])
        assert_array_equal(state, sign * X)


def test_a_buffer_that_cannot_hold_its_output_is_refused_and_never_overrun():
    session = motley.InferenceSession(two_outputs())
    room, frozen = np.zeros(12, np.float32), np.zeros_like(X)
    frozen.flags.writeable = False
    for array, cause in [
        (room[:3].reshape(1, 3), '"y"'),
        (room[:6].reshape(3, 2), "is float32 [2, 3], but is bound to float32 [3, 2]"),
        (np.zeros((2, 3)), "but is bound to float64"),
        (np.zeros((3, 2), np.float32).T, "C order"),
        (np.zeros((2, 3), ">f4"), "byte order"),
        (frozen, "writable"),
    ]:
        binding = session.io_binding()
        binding.bind_cpu_input("x", X)
        binding.bind_ortvalue_output("y", motley.OrtValue.ortvalue_from_numpy(array))
        with raises(motley.InvalidArgument, cause):
            session.run_with_iobinding(binding)
        with raises(motley.MotleyError, "no outputs"):
            binding.get_outputs()
        assert not room[array.size :].any()


def test_a_wrong_binding_is_told_by_its_cause():
    session = motley.InferenceSession(two_outputs())
    binding = session.io_binding()
    with raises(motley.InvalidArgument, "no output is bound"):
        session.run_with_iobinding(binding)
    binding.bind_output("y")
    with raises(motley.InvalidArgument, 'input "x" is missing'):
        session.run_with_iobinding(binding)
    with raises(motley.Unsupported, '"cuda"'):
        binding.bind_output("y", "cuda")
    with raises(motley.Unsupported, '"cuda"'):
        motley.OrtValue.ortvalue_from_numpy(X, "cuda")
    with raises(ValueError, "element_type and shape"):
        binding.bind_output("y", buffer_ptr=X.ctypes.data)
    for kind, cause, dtype, shape, address in [
        (ValueError, "address 0", np.float32, [2, 3], 0),
        (ValueError, "[-2, -3]", np.float32, [-2, -3], X.ctypes.data),
        (motley.Unsupported, "type 8", onnx.TensorProto.STRING, [1], X.ctypes.data),
        (motley.Unsupported, "int4", ml_dtypes.int4, [2], X.ctypes.data),
    ]:
        with raises(kind, cause):
            binding.bind_input("x", "cpu", 0, dtype, shape, address)
    with raises(ValueError, "got float32 [3]"):
        motley.OrtValue.ortvalue_from_numpy(X.copy()).update_inplace(X[0])
