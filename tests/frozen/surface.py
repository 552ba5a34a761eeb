"""What a set of public headers promises, and how a later set breaks that.

libabigail sees only the types that a library's symbols lead to, and a plugin's tables are not among
Motley's. So it is shown a small library with a symbol for each function and struct of the headers.

    python3 surface.py INCLUDE-FOLDER BASELINE-FILE
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

NEVER_GROW = {"motley_error", "motley_message", "motley_view"}
# A later release may raise these.
COUNTS = {"MOTLEY_RESOURCE_COUNT"}


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def preamble(include):
    return "".join(f"#include <motley/{h.name}>\n" for h in sorted(include.glob("motley/*.h")))


def code_of(include, pattern="*.h"):
    text = "".join(header.read_text() for header in sorted(include.glob(f"motley/{pattern}")))
    return re.sub(r"/\*.*?\*/", "", text, flags=re.DOTALL)


def functions(include, pattern="*.h"):
    """Those that a library or a plugin exports."""
    return set(re.findall(r"^MOTLEY_API [\w *]+?(motley_\w+)\(", code_of(include, pattern), re.M))


def compile_c(include, source, *flags):
    """Gives the compiler's errors."""
    command = ["cc", "-std=c11", f"-I{include}", *flags, "-x", "c", "-"]
    done = subprocess.run(command, input=preamble(include) + source, capture_output=True, text=True)
    return re.findall("error: .*", done.stderr)


def describe(include, baseline):
    code = code_of(include)
    inline = re.findall(r"static inline[\w\s*]+?(motley_\w+)\(", code)
    source = [
        f"__typeof__(&{name}) call_{name};" for name in sorted([*functions(include), *inline])
    ]
    source += [f"{name} *type_{name};" for name in re.findall(r"struct (motley_\w+) \{", code)]
    with tempfile.TemporaryDirectory() as folder:
        library = f"{folder}/surface.so"
        errors = compile_c(include, "\n".join(source), "-g", "-shared", "-fPIC", "-o", library)
        assert not errors, errors
        plain = ["architecture", "corpus-path", "comp-dir-path", "show-locs", "elf-needed"]
        run("abidw", *(f"--no-{part}" for part in plain), "--out-file", baseline, library)


def constants(include):
    """Enumerators, and macros that stand for a number or a text."""
    code = code_of(include)
    texts = dict(re.findall(r'#define (MOTLEY_\w+) (".*")', code))
    names = {*re.findall(r"(MOTLEY_\w+) = ", code), *re.findall(r"#define (MOTLEY_\w+) +\S", code)}
    names = sorted(names - {*texts, "MOTLEY_API", "MOTLEY_ERROR_INIT"})
    lines = "".join(f'printf("%lld\\n", (long long){name});' for name in names)
    with tempfile.TemporaryDirectory() as folder:
        errors = compile_c(include, f"int main(void) {{ {lines} }}", "-o", f"{folder}/print")
        assert not errors, errors
        return texts | dict(zip(names, map(int, run(f"{folder}/print").split()), strict=True))


def changed_constants(old, new):
    was, now = constants(old), constants(new)
    return [
        f"{name} was {value}, and is {now.get(name, 'gone')}"
        for name, value in was.items()
        if now.get(name) != value and not (name in COUNTS and now.get(name, 0) > value)
    ]


def structs_in(tree):
    defined = (each for each in tree.iter("class-decl") if each.get("size-in-bits"))
    return {each.get("name"): each for each in defined}


def moved_fields(baseline, new):
    """abidiff lets a field be renamed, which a program's source would not survive."""
    source = ""
    for name, struct in structs_in(ElementTree.parse(baseline)).items():
        for member in struct.findall("data-member"):
            field = member.find("var-decl").get("name")
            offset = int(member.get("layout-offset-in-bits")) // 8
            if field and not field.startswith("reserved"):
                test = f"offsetof({name}, {field}) == {offset}"
                source += f'_Static_assert({test}, "{name}.{field} has moved");\n'
    return compile_c(new, source, "-fsyntax-only")


def changed_types(baseline, new):
    """New fields at a struct's end are cut off first. To suppress them in abidiff would also hide
    any other change to that struct."""
    with tempfile.NamedTemporaryFile() as described:
        describe(new, described.name)
        old_structs, tree = (
            structs_in(ElementTree.parse(baseline)),
            ElementTree.parse(described.name),
        )
        for name, struct in structs_in(tree).items():
            if name in old_structs and name not in NEVER_GROW:
                size = min(int(each.get("size-in-bits")) for each in (struct, old_structs[name]))
                struct.set("size-in-bits", str(size))
                for member in struct.findall("data-member"):
                    if int(member.get("layout-offset-in-bits")) >= size:
                        struct.remove(member)
        tree.write(described.name)
        # Its reader wants the quotes and the empty tags that it writes itself.
        text = Path(described.name).read_text().replace('"', "'").replace(" />", "/>")
        Path(described.name).write_text(text)
        command = [
            "abidiff",
            "--no-default-suppression",
            "--no-added-syms",
            baseline,
            described.name,
        ]
        done = subprocess.run(command, capture_output=True, text=True)
    return [done.stdout + done.stderr] if done.returncode else []


def breaks(release, new):
    """Each way in which the headers in `new` fail what was built against the frozen `release`."""
    baseline = release / "headers.abi"
    return [
        *changed_constants(release / "include", new),
        *moved_fields(baseline, new),
        *changed_types(baseline, new),
    ]


if __name__ == "__main__":
    describe(Path(sys.argv[1]), sys.argv[2])
