"""ONNX's own test cases and real models, through `motley check`.

A case passes, is unsupported, or fails. None may fail but those in excused.tsv, and every real
model must pass. With MOTLEY_UPDATE=1 it rewrites the table of operators in docs/onnx.md.
"""

import fnmatch
import functools
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import node_cases
import onnx
import operator_table
import tap

SOURCE = Path(os.environ["MOTLEY_SOURCE"]).resolve()
DEBIAN = Path("/usr/share/libonnx-testdata/data")
HAS_ONEDNN = Path(os.environ.get("MOTLEY_BUILD", ""), "plugins/onednn/onednn.la").exists()
SHARED = SOURCE.parent / "shared"
# Making the newest cases is slow, so builds share them if the source tree has a place for that.
CACHE = SOURCE / "build"
ON_CPU = ("--devices", "cpu")


@functools.cache
def excused(suite):
    lines = Path(__file__).with_name("excused.tsv").read_text().splitlines()
    rows = [line.split("\t") for line in lines if not line.startswith("#")]
    return [pattern for listed_suite, pattern, _reason in rows if listed_suite == suite]


def is_excused(suite, case):
    return any(fnmatch.fnmatchcase(case["name"], pattern) for pattern in excused(suite))


@functools.cache
def check(folder, options):
    """The report's cases, by name."""
    cases = sorted(str(model.parent) for model in folder.glob("*/model.onnx"))
    command = [os.environ["MOTLEY"], "check", "--json", *options, *cases]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode in (0, 1, 4) and done.stdout, (done.returncode, done.stderr[-4000:])
    assert "Sanitizer" not in done.stderr, done.stderr[-4000:]
    report = json.loads(done.stdout)
    assert len(report["cases"]) == len(cases) > 0
    counts = (f"{report[key]} {key}" for key in ("passed", "failed", "unsupported"))
    print(f"# {folder.name}:", ", ".join(counts))
    return {case["name"]: case for case in report["cases"]}


def assert_none(cases):
    assert not cases, "\n".join(f"{case['name']}: {case.get('reason')}" for case in cases)


def no_wrong_answers(suite, folder, options, least_passed):
    cases = check(folder, options)
    failed = [case for case in cases.values() if case["status"] == "failed"]
    assert_none([case for case in failed if not is_excused(suite, case)])
    assert sum(case["status"] == "passed" for case in cases.values()) >= least_passed
    return cases


def all_pass(suite, folder, options, least_passed):
    cases = no_wrong_answers(suite, folder, options, least_passed).values()
    assert_none([case for case in cases if case["status"] != "passed"])


def holds_only_numeric_tensors(folder):
    graph = onnx.load(folder / "model.onnx").graph
    kinds = {value.type.tensor_type.elem_type for value in [*graph.input, *graph.output]}
    return not kinds & {onnx.TensorProto.UNDEFINED, onnx.TensorProto.STRING}


def nine_tenths_of_the_numeric_cases_pass(folder):
    cases = check(folder, ON_CPU)
    numeric = [case for name, case in cases.items() if holds_only_numeric_tensors(folder / name)]
    passed = sum(case["status"] == "passed" for case in numeric)
    print(f"# {passed} of {len(numeric)}")
    assert passed >= 0.9 * len(numeric)


def without_luck(cases):
    """An excused case of a random operator passes now and then, by chance."""
    return {
        name: {"status": "failed"} if is_excused("newest", case) else case
        for name, case in cases.items()
    }


def the_manual_has_todays_table(folder):
    manual = SOURCE / "docs/onnx.md"
    table = operator_table.table(SOURCE, folder, without_luck(check(folder, ON_CPU)))
    if os.environ.get("MOTLEY_UPDATE"):
        manual.write_text(operator_table.with_table(manual.read_text(), table))
    assert table in manual.read_text(), "run it again with MOTLEY_UPDATE=1"


def free_dimensions(graph, _data):
    for value in graph.input:
        for dim in value.type.tensor_type.shape.dim:
            dim.dim_param = "any"


def unknown_ranks(graph, _data):
    for value in graph.input:
        value.type.tensor_type.ClearField("shape")


def constant_inputs(graph, data):
    for index, value in enumerate(graph.input):
        path = data / f"input_{index}.pb"
        graph.initializer.append(onnx.load_tensor(path))
        graph.initializer[-1].name = value.name
        path.unlink()
    graph.ClearField("input")


def answers_do_not_depend_on(rewrite, folder):
    """What is known before the run decides which rules are used, but never the answer."""
    cases = without_luck(check(folder, ()))
    passed = [name for name, case in cases.items() if case["status"] == "passed"]
    with tempfile.TemporaryDirectory() as scratch:
        copies = Path(scratch, rewrite.__name__)
        for name in passed:
            shutil.copytree(folder / name, copies / name, copy_function=os.symlink)
            path = copies / name / "model.onnx"
            model = onnx.load(path)
            rewrite(model.graph, copies / name / "test_data_set_0")
            path.unlink()
            onnx.save(model, path)
        assert_none([case for case in check(copies, ()).values() if case["status"] != "passed"])


def tests(newest):
    suites = [
        ("node", DEBIAN / "node", no_wrong_answers, 870),
        ("pytorch-converted", DEBIAN / "pytorch-converted", no_wrong_answers, 69),
        ("pytorch-operator", DEBIAN / "pytorch-operator", no_wrong_answers, 28),
        ("simple", DEBIAN / "simple", no_wrong_answers, 7),
        ("newest", newest, no_wrong_answers, 2099),
        ("cases", SHARED / "cases", all_pass, 13),
        ("models", SHARED / "models", all_pass, 14),
    ]
    for suite, folder, test, least_passed in suites:
        # Left to the policy, small cases all go to cpu, so oneDNN is asked for.
        placements = [("--prefer", "onednn")] * HAS_ONEDNN + [ON_CPU]
        for options in placements + [()] * (test is all_pass):
            name = " ".join([suite, *options, test.__name__])
            if folder.exists():
                yield name, functools.partial(test, suite, folder, options, least_passed)
            else:
                yield f"{name} # SKIP no {folder}", lambda: None
    for test in (nine_tenths_of_the_numeric_cases_pass, the_manual_has_todays_table):
        yield test.__name__, functools.partial(test, newest)
    for rewrite in (free_dimensions, unknown_ranks, constant_inputs):
        name = f"newest cases pass with {rewrite.__name__}"
        yield name, functools.partial(answers_do_not_depend_on, rewrite, newest)


with tempfile.TemporaryDirectory() as spare:
    tap.run(tests(node_cases.folder_under(CACHE if CACHE.is_dir() else Path(spare))))
