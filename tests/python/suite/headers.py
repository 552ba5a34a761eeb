"""What the package declares, against what the C compiler makes of the headers."""

import ctypes
import re
import tomllib
from pathlib import Path

import harness as h
import motley
from motley import _abi, _arrays

KINDS = """#define KIND(x) _Generic((x), int32_t:1, uint32_t:2, int64_t:3, uint64_t:4, default:0)"""
KIND_OF = {ctypes.c_int32: 1, ctypes.c_uint32: 2, ctypes.c_int64: 3, ctypes.c_uint64: 4}
HEADERS = "".join(path.read_text() for path in (h.SOURCE / "include/motley").glob("*.h"))


def assert_in_c(conditions):
    assert conditions
    lines = [f'_Static_assert({condition}, "{condition}");' for condition in conditions]
    Path("probe.c").write_text("\n".join(["#include <motley/motley.h>", KINDS, *lines, ""]))
    h.call("cc", "-fsyntax-only", f"-I{h.SOURCE}/include", "probe.c")


def same_type(expression, ours):
    kind = KIND_OF.get(ours, 0)
    return f"sizeof({expression}) == {ctypes.sizeof(ours)} && KIND({expression}) == {kind}"


def test_every_field_has_its_offset_size_and_sign():
    conditions = []
    for struct in _abi.Sized.__subclasses__():
        for name, ours in struct._fields_:
            offset = getattr(struct, name).offset
            conditions.append(f"offsetof({struct.__name__}, {name}) == {offset}")
            conditions.append(same_type(f"(({struct.__name__} *)0)->{name}", ours))
    assert_in_c(conditions)


def test_every_function_has_its_result_and_parameters():
    conditions = []
    for name, declared in _abi.FUNCTIONS.items():
        result, parameters = re.search(
            rf"MOTLEY_API ([\w *]+){name}\((.*?)\);", HEADERS, re.S
        ).groups()
        parameters = [] if parameters == "void" else parameters.split(",")
        types = [result] + [re.sub(r"\w+$", "", parameter) for parameter in parameters]
        for theirs, ours in zip(types, declared, strict=True):
            theirs = " ".join(theirs.split())
            assert (theirs == "void") == (ours is None), name
            conditions += [same_type(f"({theirs})0", ours)] if ours else []
    assert_in_c(conditions)


def test_every_constant_and_element_type_has_its_value():
    constants = {name: value for name, value in vars(_abi).items() if name.startswith("MOTLEY_")}
    types = {f"MOTLEY_{name.upper()}": code for name, code in _arrays.CODES.items()}
    assert set(types) == set(re.findall(r"(\w+) = MOTLEY_DTYPE\(", HEADERS))
    assert_in_c([f"{name} == {value}" for name, value in (constants | types).items()])


def test_the_package_has_the_librarys_version_and_all_its_files_are_installed():
    folder = h.SOURCE / "python"
    project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    assert project["version"] == motley.__version__
    h.assert_has((folder / "build.mk").read_text(), *(p.name for p in folder.glob("motley/*.py")))
    assert (h.BUILD / "core/.libs" / _abi.SONAME).exists()
