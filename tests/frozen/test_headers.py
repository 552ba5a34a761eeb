"""Today's headers and libraries keep all that each release's headers promised."""

import re
import shutil
import sys
from pathlib import Path

import harness as h
import surface
import tap

TODAY = h.SOURCE / "include"
RELEASES = [each.parent for each in sorted(h.SOURCE.glob("tests/frozen/*/headers.abi"))]
FIRST = h.SOURCE / "tests/frozen/0.1"


def test_the_headers_break_no_release():
    assert FIRST in RELEASES
    for release in RELEASES:
        assert not (found := surface.breaks(release, TODAY)), "\n".join(found)


def test_the_libraries_keep_their_names_and_their_first_version_of_symbols():
    """A new function needs a new version, or an old library would load, and fail at the call."""
    kernels = surface.functions(FIRST / "include", "kernels.h")
    core = surface.functions(FIRST / "include") - kernels - {"motley_plugin_v1"}
    for folder, name, wanted in (
        ("core", "libmotley", core),
        ("lib/kernels", "libmotley-kernels", kernels),
    ):
        library = h.BUILD / folder / f".libs/{name}.so"
        symbols = h.call("nm", "-D", "--defined-only", library).stdout
        assert set(re.findall(r"(\w+)@@?MOTLEY_1$", symbols, re.M)) - {"MOTLEY_1"} == wanted
        h.assert_has(h.call("readelf", "-d", library).stdout, f"[{name}.so.1]")


def test_the_headers_compile_as_cpp():
    Path("all.cc").write_text(surface.preamble(TODAY) + "motley_error e = MOTLEY_ERROR_INIT;")
    h.call("c++", "-std=c++20", "-Wall", "-Werror", "-fsyntax-only", f"-I{TODAY}", "all.cc")


def breaks_after(*edits):
    shutil.rmtree("include", ignore_errors=True)
    shutil.copytree(FIRST / "include", "include", copy_function=shutil.copyfile)
    for header, old, new in edits:
        path = Path("include/motley", header)
        assert old in path.read_text(), old
        path.write_text(path.read_text().replace(old, new, 1))
    return "\n".join(surface.breaks(FIRST, Path("include").resolve()))


LONGER_TABLE = ("router.h", "} motley_router;", "void (*later)(void); } motley_router;")


def test_headers_may_grow():
    assert not breaks_after(
        LONGER_TABLE,
        ("task.h", "uint32_t reserved;", "uint32_t later;"),
        ("task.h", "#endif", "MOTLEY_API void motley_task_later(void);\n#endif"),
        ("base.h", "MOTLEY_DEVICE_LOST = 11", "MOTLEY_DEVICE_LOST = 11, MOTLEY_LATER = 12"),
        ("market.h", "MOTLEY_RESOURCE_COUNT = 9", "MOTLEY_RESOURCE_COUNT = 10"),
    )


def test_each_kind_of_break_is_found():
    found = breaks_after(
        ("base.h", "MOTLEY_BUSY = 8", "MOTLEY_BUSY = 80"),
        ("base.h", "} motley_view;", "uint64_t later; } motley_view;"),
        ("policy.h", 'INTERFACE "policy/1', 'INTERFACE "policy/2'),
        ("policy.h", "double joules; ", "double energy; "),
        ("task.h", "MOTLEY_API void motley_task_cancel(", "static void motley_task_cancel("),
        ("task.h", "int32_t motley_runtime_fd", "int64_t motley_runtime_fd"),
    )
    h.assert_has(found, "MOTLEY_BUSY was 8", "'struct motley_view' changed", "policy/2", "joules")
    h.assert_has(found, "call_motley_task_cancel", "call_motley_runtime_fd")


def test_growth_hides_no_break():
    wider = ("router.h", "uint32_t *out_index", "uint64_t *out_index")
    h.assert_has(breaks_after(LONGER_TABLE, wider), "motley_router", "uint64_t")


if not shutil.which("abidiff"):
    tap.skip_all("no abidiff")
if sys.maxsize < 2**32:
    tap.skip_all("the baselines are those of 64-bit machines")
h.run_tests(globals())
