"""Arrays on their way in and out."""

import gc

import harness as h
import ml_dtypes
import motley
import numpy as np
from motley import _abi, _arrays
from numpy.testing import assert_array_equal
from onnx import helper

from .common import raises

GRID = np.arange(24, dtype=np.float32).reshape(4, 6)


def negate(x, session=None):
    return (session or motley.InferenceSession(h.negation(shape=None))).run(None, {"x": x})[0]


def test_any_layout_gives_the_same_answer_and_stays_as_it_was():
    read_only = np.frombuffer(GRID.tobytes(), np.float32)
    unaligned = np.frombuffer(b"\0" + GRID.tobytes(), np.float32, offset=1)
    field = np.zeros(5, [("a", np.float32), ("b", np.uint8)])["a"]
    field[:] = range(5)
    views = [GRID, GRID.T, GRID[::-1, ::2], GRID[:, 1], GRID[1:2, ::3], GRID[:0], GRID[:0].T]
    others = [np.broadcast_to(GRID[0], (3, 6)), GRID.astype(">f4"), np.array(GRID[1, 1])]
    session = motley.InferenceSession(h.negation(shape=None))
    for x in [*views, *others, read_only, unaligned, field, GRID[1, 1], memoryview(GRID)]:
        before = np.array(x, np.float32)
        assert_array_equal(negate(x, session), -before, strict=True)
        assert_array_equal(x, before)


def test_the_library_is_given_the_arrays_own_memory():
    view = _abi.motley_view()
    for x in GRID, GRID.T, GRID[::-1], np.frombuffer(GRID.tobytes(), np.float32):
        _arrays.describe("x", x, _arrays.CODES["float32"], view)
        assert view.data == x.ctypes.data


def test_an_output_is_the_librarys_memory_and_is_reused_only_when_no_view_is_left():
    session = motley.InferenceSession(h.negation(shape=None))
    first = negate(GRID, session)
    address, row = first.ctypes.data, first[1]
    assert first.flags.writeable and not first.flags.owndata
    del first
    later = [negate(GRID + n, session) for n in range(4)]
    assert len({address, *(y.ctypes.data for y in later)}) == 5
    assert_array_equal(row, -GRID[1])
    del row
    assert negate(GRID, session).ctypes.data == address
    for rows in 1, 100000, 0, 7:
        assert_array_equal(negate(np.ones((rows, 2), np.float32), session), -np.ones((rows, 2)))
    del session
    gc.collect()
    assert_array_equal(later[3], -GRID - 3)


def test_writing_to_an_output_changes_neither_an_input_nor_a_constant():
    nodes = [h.node("Identity", ["x"], "y"), h.node("Identity", ["c"], "z")]
    x, *outputs = (h.value(name, [2]) for name in "xyz")
    session = motley.InferenceSession(
        h.save_model("m", nodes, [x], outputs, {"c": h.floats([3, 4])})
    )
    x = h.floats([1, 2])
    for _ in range(3):
        y, z = session.run(None, {"x": x})
        assert_array_equal([x, y, z], [[1, 2], [1, 2], [3, 4]])
        y[:] = z[:] = 9


def test_every_element_type_comes_back_with_its_name_and_values():
    for name in _arrays.CODES:
        dtype = np.dtype(getattr(ml_dtypes, name, name))
        kind = helper.np_dtype_to_tensor_dtype(dtype)
        x, y = (h.value(port, ["N"], kind) for port in "xy")
        graph = helper.make_graph([h.node("Identity", ["x"], "y")], "g", [x], [y])
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 25)])
        session = motley.InferenceSession(model.SerializeToString())
        given = np.array([1, 2, 1 if name[0] == "u" or "e8m0" in name else -1]).astype(dtype)
        (got,) = session.run(None, {"x": given})
        assert got.dtype == dtype and got.tolist() == given.tolist(), name
        spelled = h.onnx.TensorProto.DataType.Name(kind).lower()
        assert session.get_inputs()[0].type == f"tensor({spelled})"


def test_pythons_numbers_take_the_models_type_unless_that_changes_them():
    assert_array_equal(negate([[1, 0.1]]), h.floats([[-1, -0.1]]), strict=True)
    assert negate(3) == -3
    with raises(motley.InvalidArgument, 'input "x": float32 cannot hold 1e+60'):
        negate([1e60])
    session = motley.InferenceSession(h.negation(shape=None, dtype=np.int8))
    assert_array_equal(negate([1, 2.0], session), np.int8([-1, -2]), strict=True)
    for number in 1.5, 300, float("nan"):
        with raises(motley.InvalidArgument, f"int8 cannot hold {number}"):
            negate([number], session)


def test_an_array_is_never_converted():
    session = motley.InferenceSession(h.negation())
    for x, got in [
        (np.ones((1, 3)), "got float64, but the model takes float32"),
        (np.ones((1, 3), np.complex64), "got complex64"),
        (GRID, "got shape [4,6], but the model takes [N,3]"),
        (["a"], "got str"),
        (None, "got NoneType"),
        ([[1], [2, 3]], "inhomogeneous"),
    ]:
        with raises(motley.InvalidArgument, 'input "x"', got):
            negate(x, session)
    with raises(motley.LimitExceeded, "13 dimensions"):
        negate(np.ones([1] * 13, np.float32), session)
    assert_array_equal(negate(GRID[:, :3], session), -GRID[:, :3])
