"""An installed copy works by itself, with or without the oneDNN module, and can be built on."""

import os
import sys
from pathlib import Path

import harness as h
import installation
import numpy as np
import onnxruntime


def plugin_files():
    return {plugin["name"]: Path(plugin["file"]) for plugin in COPY.report("plugins")["plugins"]}


def test_configure_leaves_no_scratch_file():
    assert not Path(h.BUILD, "confdefs.h").exists()


def test_the_command_loads_the_modules_beside_its_library():
    modules = COPY.find("libmotley.so").parent / "motley"
    report = COPY.report("plugins")
    seen = report["plugins"] + report["disabled"]
    assert {Path(plugin["file"]) for plugin in seen} == set(modules.glob("*.so"))


def test_the_shipped_profiles_are_installed():
    shipped = {path.name for path in (h.SOURCE / "profiles").glob("*.conf")}
    assert {path.name for path in COPY.find("motley/profiles").iterdir()} == shipped
    devices = COPY.report("devices", "--set", "plugins.sim.devices=h100")["devices"]
    assert devices[-1]["profile"]["vendor"] == "NVIDIA"


def test_every_header_and_module_of_the_build_is_installed():
    def names(folder, pattern):
        return {str(path.relative_to(folder)) for path in folder.rglob(pattern)}

    assert names(COPY.find("include/motley"), "*") == names(h.SOURCE / "include/motley", "*")
    modules = COPY.find("libmotley.so").parent / "motley"
    assert names(modules, "*.so") == names(h.BUILD / "core/.libs/motley", "*.so")
    assert not names(modules, "*.la")


def test_an_example_builds_with_pkg_config():
    COPY.build_example("convnet.c", "convnet", "-lm")
    h.assert_has(h.call("./convnet", env=COPY.environment).stdout, "Their sum: 1.0000")


def test_the_python_package_loads_the_library_installed_with_it():
    source = "import motley; print(motley.InferenceSession('neg.onnx').run(None, {'x': [1]})[0])"
    environment = os.environ | {"PYTHONPATH": str(COPY.find("motley/py.typed").parent.parent)}
    h.negation(shape=[1])
    assert h.call(sys.executable, "-c", source, env=environment).stdout == "[-1.]\n"


def test_deleting_the_onednn_module_changes_no_answer():
    x = np.random.default_rng(1).normal(size=(1, 32, 24, 24)).astype(np.float32)
    want = onnxruntime.InferenceSession(h.convolution()).run(None, {"x": x})[0]

    def devices_that_agree(*flags):
        result = COPY.report(
            "run", "conv.onnx", "--input", h.npy("x", x), "--output-dir", ".", *flags
        )
        np.testing.assert_allclose(np.load("y.npy"), want, rtol=1e-3, atol=1e-5)
        return set(h.placed(result))

    before = plugin_files()
    if "onednn" in before:
        assert "onednn" in devices_that_agree("--prefer", "onednn")
        before.pop("onednn").unlink()
    assert plugin_files() == before and COPY.report("plugins")["failed"] == []
    assert devices_that_agree() == {"cpu"}


if os.environ["MOTLEY_SANITIZER"]:  # Python cannot load such a library
    del test_the_python_package_loads_the_library_installed_with_it
with installation.scratch_copy() as COPY:
    h.run_tests(globals())
