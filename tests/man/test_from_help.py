"""The man page and the shell's completion, which are made from the help."""

import re

import harness as h


def completed(line):
    """What bash offers at the end of the line."""
    words = [h.MOTLEY, *line.split(" ")]
    script = """source "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _motley "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}" """
    return h.call("bash", "-c", script, h.SOURCE / "man/completion.bash", *words).stdout.split()


def has_client():
    return (h.BUILD / "cli/motley-remote").exists()


def test_completion_offers_commands_flags_and_choices_and_leaves_files_to_the_shell():
    assert {"run", "config", "job"} <= set(completed(""))
    assert completed("pl") == ["plugin", "plugins"]
    assert completed("config ") == ["check", "show"]
    assert completed("run m.onnx --out") == ["--output-dir"]
    assert completed("config show --js") == ["--json"]
    for line in "run ", "run m.onnx --input ", "config check ", "nonsense ", "run --a/b ":
        assert completed(line) == [], line
    if has_client():
        assert completed("job su") == ["submit"]
        assert completed("job submit --priority h") == ["high"]


def test_the_man_page_has_each_commands_flags_and_the_common_ones_once():
    page = (h.BUILD / "man/motley.1").read_text().replace("\\-", "-")
    details, common = page.split(".SH FLAGS OF EVERY COMMAND")
    h.assert_has(
        details, "motley - runs models", '.B "--input NAME=FILE"\na .npy', '"--crop"\nkeep'
    )
    assert '"--verbose"' not in details
    for command in ["run", "train", "plugin check", *["job submit", "usage"] * has_client()]:
        (section,) = (s for s in details.split(".SS ") if s.startswith(f'"motley {command} '))
        for flag in re.findall(r"^  (--[\w-]+)", h.motley(*command.split(), "--help").stdout, re.M):
            assert re.search(f'^.B "{flag}[ "]', section + common, re.M), (command, flag)


h.run_tests(globals())
