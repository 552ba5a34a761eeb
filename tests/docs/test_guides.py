"""The guides and the README do what they show."""

import contextlib
import functools
import re
import sys
from pathlib import Path

import harness as h
import numpy as np
import onnx
import reader


def follow_guide(path):
    page = path.read_text()
    if "motleyd" in page and not (h.BUILD / "daemon/motleyd").exists():
        raise h.tap.Skip("no daemon")
    if "mpiexec" in page and not (h.BUILD / "core/.libs/motley/mpi.so").exists():
        raise h.tap.Skip("no MPICH")
    reader.follow(page)


def test_the_readmes_commands_on_the_example_model():
    blocks = re.findall(r"\n\n```console\n.*?```", (h.SOURCE / "README.md").read_text(), re.S)
    reader.follow("\n\n```console\n$ cd ..\n```" + "".join(blocks))


def test_the_example_model_and_its_input_are_what_their_script_makes():
    kept = h.SOURCE / "examples"
    h.call(sys.executable, kept / "make_pitch.py", ".")
    assert onnx.load("models/pitch.onnx") == onnx.load(kept / "models/pitch.onnx")
    np.testing.assert_allclose(np.load("notes.npy"), np.load(kept / "notes.npy"), atol=1e-6)


def test_a_page_that_is_wrong_is_found_out():
    wrong = {
        "console\n$ echo 220 Hz\n221 Hz": "but the page shows",
        "console\n$ echo a; echo b\na": "but the page shows",
        "console\n$ echo a; false\na": "status 1",
        "console\n$ echo a\na\n$ sleep 60 &": "leaves something running",
        "sh\necho a": "neither commands nor a named file",
    }
    for number, (block, complaint) in enumerate(wrong.items()):
        Path(str(number)).mkdir()
        with contextlib.chdir(str(number)):
            try:
                reader.follow(f"Type:\n\n```{block}\n```\n")
            except AssertionError as error:
                h.assert_has(str(error), complaint)
            else:
                raise AssertionError(f"{block!r} passed")


paths = sorted((h.SOURCE / "docs/guides").glob("*.md"))
guides = {f"test_the_guide_{p.stem}": functools.partial(follow_guide, p) for p in paths}
if chosen := sys.argv[1:]:
    h.run_tests({name: guides[name] for name in (f"test_the_guide_{stem}" for stem in chosen)})
else:
    h.run_tests(guides, globals())
