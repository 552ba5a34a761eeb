"""Holds the C files' includes to the table in docs/architecture.md, and refuses cycles."""

import graphlib
import os
import re
import sys
from fnmatch import fnmatchcase
from pathlib import Path

FOR_ALL = ("include", "support")
SPLIT = ("daemon", "lib", "plugins", "tests")  # each of their entries counts by itself


def part_of(file: str) -> str:
    names = file.split("/")
    return "/".join(names[:2]) if names[0] in SPLIT else names[0]


def read_rules(manual: str) -> list[tuple[str, list[str]]]:
    """A pattern of folders and those that they may include, in the table's order."""
    table = manual.split("| Folder | May include |\n")[1].split("\n\n")[0]
    rows = (
        [re.findall(r"`(.+?)/?`", cell) for cell in line.split("|")[1:3]]
        for line in table.splitlines()
    )
    return [(folder, allowed) for folders, allowed in rows for folder in folders]


def includes_of(file: str) -> list[tuple[int, str]]:
    """Those that name a file of the project, with their lines."""
    found = []
    for number, line in enumerate(Path(file).read_text().splitlines(), 1):
        if match := re.match(r'\s*#\s*include\s*["<](.+?)[">]', line):
            places = (Path(folder, match[1]) for folder in (Path(file).parent, "include", "."))
            if header := next((place for place in places if place.is_file()), None):
                found.append((number, os.path.normpath(header)))
    return found


def complaints(files: list[str], rules: list[tuple[str, list[str]]]) -> list[str]:
    found = []
    order: graphlib.TopologicalSorter[str] = graphlib.TopologicalSorter()
    for file in files:
        user = part_of(file)
        allowed = next((allowed for folder, allowed in rules if fnmatchcase(user, folder)), [])
        for number, header in includes_of(file):
            used = part_of(header)
            if used in (user, "generated"):
                continue
            order.add(user, used)
            if used not in FOR_ALL and not any(fnmatchcase(used, pattern) for pattern in allowed):
                found.append(f"{file}:{number}: {user} may not include {header}")
    try:
        order.prepare()
    except graphlib.CycleError as cycle:
        found.append("folders include each other: " + " -> ".join(reversed(cycle.args[1])))
    return found


if __name__ == "__main__":
    table = read_rules(Path("docs/architecture.md").read_text())
    sys.exit("\n".join(complaints(sys.argv[1:], table)) or 0)
