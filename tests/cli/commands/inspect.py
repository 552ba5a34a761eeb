"""motley inspect"""

from pathlib import Path

import harness as h
import numpy as np
import onnx
from onnx import helper


def test_inputs_defaults_outputs_and_size_are_shown():
    inputs = [h.value("x", ["batch", None, 4]), h.value("bias", [4])]
    outputs = [h.value("y", ["batch", None, 4])]
    nodes = [h.node("Add", ["x", "bias"], "y")]
    model = h.save_model("m.onnx", nodes, inputs, outputs, {"bias": h.floats([1, 2, 3, 4])})
    result = h.report("inspect", model)
    assert result["inputs"] == [{"name": "x", "dtype": "float32", "shape": ["batch", None, 4]}]
    assert result["defaults"] == [{"name": "bias", "dtype": "float32", "shape": [4]}]
    assert result["outputs"] == [{"name": "y", "dtype": "float32", "shape": ["batch", None, 4]}]
    assert (result["weight_bytes"], result["file_bytes"]) == (16, Path(model).stat().st_size)
    assert result["unsupported"] == []
    text = h.motley("inspect", model).stdout
    h.assert_has(text, "x: float32 [batch,?,4]", "default:\n  bias", "Add 1", "nodes: none")


def test_the_nodes_of_branches_count_and_are_checked():
    def branch(op):
        return helper.make_graph([h.node(op, ["t"], op)], op, [], [h.value(op, [1])])

    nodes = [
        h.node("Neg", ["x"], "t"),
        h.node("If", ["c"], "y", then_branch=branch("Neg"), else_branch=branch("Mystery")),
    ]
    inputs = [h.value("x", [1]), h.value("c", [], np.bool_)]
    result = h.report("inspect", h.save_model("m.onnx", nodes, inputs, [h.value("y", [1])]))
    assert (result["nodes"], result["operators"]) == (4, {"Neg": 2, "If": 1, "Mystery": 1})
    assert "Mystery" in [node["op"] for node in result["unsupported"]]


def test_every_unsupported_node_is_listed_at_once_with_status_0():
    result = h.report("inspect", h.unknown_operators())
    assert [(node["name"], node["op"]) for node in result["unsupported"]] == [
        ("first", "Frobnicate"),
        ("second", "NoSuchOp"),
    ]
    assert all(node["reason"] for node in result["unsupported"])
    assert result["operators"] == {"com.example.Frobnicate": 1, "NoSuchOp": 1}
    h.assert_has(h.motley("inspect", "unknown.onnx").stdout, 'Frobnicate "first"', '"second"')


def test_what_a_model_says_of_itself_is_shown():
    path = h.save_model(
        "m.onnx", [h.node("Neg", ["x"], "y")], [h.value("x", [1])], [h.value("y", [1])]
    )
    model = onnx.load(path)
    model.producer_name, model.model_version, model.graph.name = "by hand", 7, "négation"
    helper.set_model_props(model, {"labels": "cat,dog", "empty": ""})
    onnx.save(model, path)
    assert h.report("inspect", path)["metadata"] == {
        "producer_name": "by hand",
        "model_version": 7,
        "graph_name": "négation",
        "metadata_props": {"labels": "cat,dog", "empty": ""},
    }
