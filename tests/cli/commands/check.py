"""motley check"""

import shutil
from pathlib import Path

import harness as h
import numpy as np
from onnx import TensorProto, helper


def data_set(case, inputs, outputs, number=0):
    """Each tensor is a list of numbers, or a pair of a name and such a list."""
    folder = Path(case, f"test_data_set_{number}")
    folder.mkdir(parents=True)
    for kind, tensors in [("input", inputs), ("output", outputs)]:
        for index, tensor in enumerate(tensors):
            name, values = tensor if isinstance(tensor, tuple) else (None, tensor)
            h.pb(folder / f"{kind}_{index}.pb", h.floats(values), name)
    return folder


def difference_case(case, want=(4, 5)):
    h.difference(f"{case}/model.onnx")
    data_set(case, [[5, 7], [1, 2]], [list(want)])
    return case


def unsupported_case(case):
    h.unknown_operators(f"{case}/model.onnx")
    (data_set(case, [], [[1]]) / "input_0.pb").write_text("no tensor at all")
    return case


def damaged_case(case):
    Path(difference_case(case), "model.onnx").write_bytes(b"\x08\x08\x3a\x7f")
    return case


def reason(case, status):
    (entry,) = h.report("check", case, status=status)["cases"]
    assert entry["status"] == "failed"
    return entry["reason"]


def test_each_case_gets_a_status_and_none_stops_the_rest():
    damaged_case("all/c1"), unsupported_case("all/c2"), difference_case("all/c3", [4, 6])
    difference_case("all/more/c10"), difference_case("all/more/c9"), damaged_case("all/.hidden")
    result = h.report("check", "all/", status=1)
    assert (result["passed"], result["failed"], result["unsupported"]) == (2, 2, 1)
    assert [(case["name"], case["status"]) for case in result["cases"]] == [
        ("c1", "failed"),
        ("c2", "unsupported"),
        ("c3", "failed"),
        ("c9", "passed"),
        ("c10", "passed"),
    ]
    h.assert_has(result["cases"][0]["reason"], "all/c1/model.onnx")
    h.assert_has(result["cases"][1]["reason"], "Frobnicate")
    assert h.motley("check", "all", status=1).stdout.endswith("2 passed, 2 failed, 1 unsupported\n")


def test_the_exit_status_follows_the_gravest_case():
    good, odd, bad = difference_case("good"), unsupported_case("odd"), damaged_case("bad")
    assert h.report("check", "good/")["cases"][0]["name"] == "good"
    h.motley("check", good, odd, status=4)
    h.fails(3, ["bad/model.onnx", "1 more case did not pass"], "check", odd, bad, good)
    h.motley("check", difference_case("wrong", [0, 0]), bad, odd, status=1)


def test_a_wrong_answer_in_any_data_set_is_shown():
    data_set(difference_case("c"), [[1, 2, 3], [0, 0, 0]], [[1, 2.5, 4]], number=1)
    h.assert_has(reason("c", 1), "test_data_set_1", 'output "y"', "at [1] got 2, want 2.5")
    h.assert_has(reason(difference_case("d", [4, 5, 6]), 1), "got float32 [2], want float32 [3]")


def test_names_decide_over_order():
    h.difference("c/model.onnx")
    data_set("c", [("b", [1]), ("a", [5])], [("y", [4])])
    assert h.report("check", "c")["passed"] == 1


def test_more_than_ten_files_are_in_numeric_order():
    names = [f"x{i}" for i in range(12)]
    inputs = [h.value(name, [1]) for name in names]
    h.save_model("c/zoo.onnx", [h.node("Concat", names, "y", axis=0)], inputs, [h.value("y", [12])])
    data_set("c", [[i] for i in range(12)], [list(range(12))])
    assert h.report("check", "c")["passed"] == 1


def test_a_default_is_overridden_only_in_the_data_set_that_names_it():
    h.difference("c/model.onnx", default=[1])
    data_set("c", [[5], ("b", [3])], [[2]])
    data_set("c", [[5]], [[4]], number=1)
    assert h.report("check", "c")["passed"] == 1


def test_bfloat16_may_be_stored_as_its_bits():
    h.negation("c/model.onnx", [1], TensorProto.BFLOAT16)
    folder = data_set("c", [], [])
    h.npy(folder / "input_0.npy", np.uint16([0x3FC0]))
    want = helper.make_tensor("y", TensorProto.BFLOAT16, [1], [-1.5])
    (folder / "output_0.pb").write_bytes(want.SerializeToString())
    assert h.report("check", "c")["passed"] == 1


def test_data_json_sets_the_tolerances():
    h.motley("check", difference_case("near", [4.003, 5]))
    h.motley("check", difference_case("c", [4.01, 5]), status=1)
    for text, status in [
        ('{"rtol": 0.01}', 0),
        ('\ufeff{"atol": 1, "rtol": 0, "model_name": "c"}\r\n', 0),
        ('{"atol": 0.005, "rtol": 0}', 1),
    ]:
        Path("c/data.json").write_text(text, encoding="utf-8")
        h.motley("check", "c", status=status)
    Path("c/data.json").write_text('{"atol": 1}', encoding="utf-16")  # as PowerShell saves it
    h.motley("check", "c")
    for text in ['{"rtol": "0.1"}', '{"atol": -1}', "[1]", '{"rtol": 0.1', ""]:
        Path("c/data.json").write_text(text)
        h.assert_has(reason("c", 3), "c/data.json")


def test_a_case_that_lacks_a_part_never_passes():
    for part, cause in [
        ("model.onnx", "model.onnx: No such file"),
        ("test_data_set_0/output_0.pb", "no expected outputs"),
        ("test_data_set_0/input_0.pb", 'missing input "a"'),
    ]:
        Path(difference_case("c"), part).unlink()
        h.assert_has(reason("c", 3), cause)
        shutil.rmtree("c")
    h.difference("c/model.onnx")
    h.assert_has(reason("c", 3), "no data sets")


def test_every_output_needs_a_file_and_every_file_a_value():
    nodes = [h.node("Neg", ["x"], "y"), h.node("Abs", ["x"], "z")]
    h.save_model("c/model.onnx", nodes, [h.value("x", [1])], [h.value(n, [1]) for n in "yz"])
    for inputs, outputs, cause in [
        ([[1]], [[-1]], 'no file for the output "z"'),
        ([[1]], [[-1], [1], [1]], "output_2.pb: the model has only 2 outputs"),
        ([[1]], [[-1], ("w", [1])], 'no output "w"'),
        ([("w", [1])], [[-1], [1]], 'unknown input "w"'),
    ]:
        folder = data_set("c", inputs, outputs)
        h.assert_has(reason("c", 3), cause)
        shutil.rmtree(folder)


def test_a_damaged_tensor_is_named():
    Path(difference_case("c"), "test_data_set_0/output_0.pb").write_bytes(b"\x08\x02\x10\x01\x4a")
    h.assert_has(reason("c", 3), "output_0.pb")


def test_a_path_with_no_case_is_status_3():
    Path("empty/inner").mkdir(parents=True)
    Path("empty/loop").symlink_to(".")
    h.assert_has(reason("empty", 3), "empty: no test case")
    h.assert_has(reason(h.negation(), 3), "neg.onnx: no test case")
    h.assert_has(reason("absent", 3), "absent: No such file")
    Path("empty/moved").symlink_to("elsewhere")
    h.assert_has(reason("empty", 3), "empty/moved: a link to nothing")
