"""The lint of dependencies between folders can fail."""

import sys
from pathlib import Path

import harness as h


def check(status, **includes):
    """Each name is a folder, with "_" for "/", whose one file includes a header."""
    files = [Path(folder.replace("_", "/"), "a.h") for folder in includes]
    for file, header in zip(files, includes.values(), strict=True):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"#include <stdio.h>\n#include {header}\n")
    script = h.SOURCE / "scripts/check_dependencies.py"
    return h.call(sys.executable, script, *files, status=status).stderr


def test_an_include_against_the_table_and_a_cycle_are_each_named():
    Path("docs").symlink_to(h.SOURCE / "docs")
    leaf = "<stddef.h>"
    check(0, cli='"lib/x/a.h"', lib_x='"support/a.h"', support=leaf, core=leaf, plugins_y=leaf)
    h.assert_has(check(1, cli="<core/a.h>"), "cli/a.h:2: cli may not include core/a.h")
    h.assert_has(check(1, plugins_z='"../y/a.h"'), "plugins/z may not include plugins/y/a.h")
    h.assert_has(check(1, lib_x='"lib/w/a.h"', lib_w='"lib/x/a.h"'), "include each other: lib/")
    parts = {"daemon_x": '"daemon/y/a.h"', "daemon_y": '"daemon/x/a.h"'}
    h.assert_has(check(1, **parts), "include each other: daemon/")
    h.assert_has(check(1, daemon='"x/a.h"'), "daemon/a.h may not include daemon/x/a.h")


h.run_tests(globals())
