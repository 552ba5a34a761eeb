"""Each link of the manual leads somewhere, and each page can be reached."""

import re

import harness as h

PAGES = [h.SOURCE / "README.md", *sorted(h.SOURCE.glob("docs/**/*.md"))]


def prose_of(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.S | re.M)


def anchors_of(page):
    titles = re.findall(r"^#+ (.*)", prose_of(page), re.M)
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def links_of(page):
    """The file and the anchor of each that stays within the project."""
    for link in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose_of(page))):
        name, _, anchor = link.partition("#")
        if "://" not in name:
            yield (page.parent / name if name else page).resolve(), anchor


def test_each_link_has_its_file_and_its_heading():
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page in PAGES
        for target, anchor in links_of(page)
        if not target.exists() or (anchor and anchor not in anchors_of(target))
    ]
    assert not broken, broken


def test_the_index_lists_each_page():
    listed = {target for target, _ in links_of(h.SOURCE / "docs/README.md")}
    missing = [p.name for p in PAGES if p.name != "README.md" and p.resolve() not in listed]
    assert not missing, missing


h.run_tests(globals())
