"""What every command shares: help, usage errors, settings, JSON and traces."""

import re
from pathlib import Path

import harness as h

COMMANDS = ["run", "check", "inspect", "bench", "explain", "devices", "plugins"]
COMMON_FLAGS = "config set policy devices prefer threads plugin-dir trace json verbose".split()


def test_the_version_is_the_projects():
    release = re.search(r"AC_INIT\(.*?\[([\d.]+)\]", (h.SOURCE / "configure.ac").read_text())[1]
    assert h.motley("--version").stdout == f"motley {release}\n"
    assert h.report("--version") == {"version": release}


def test_help_lists_the_commands_and_their_flags_and_so_do_the_docs():
    h.assert_has(h.motley("--help").stdout, *COMMANDS)
    docs = (h.SOURCE / "docs/commands.md").read_text()
    for command in COMMANDS:
        text = h.motley(command, "--help").stdout
        h.assert_has(text, f"Usage: motley {command}", *(f"--{flag} " for flag in COMMON_FLAGS))
        h.assert_has(docs, *re.findall(r"--[a-z-]+", text))
    h.assert_has(h.report("help", "bench")["help"], "--warmup")
    for words in ["config", "--help"], ["help", "config"]:
        listed = re.findall(r"^  (\w+ \w+) ", h.motley(*words).stdout, re.M)
        assert listed == ["config check", "config show"], listed
        assert "inspect" not in h.motley(*words).stdout


def test_wrong_usage_is_status_2_with_the_cause():
    assert h.motley(status=2).stdout == ""
    for cause, line in [
        ('unknown command "rum"', "rum"),
        ("a command must come first", "--threads 1 devices"),
        ("MODEL is missing", "run"),
        ("DIR is missing", "check"),
        ('unexpected argument "x.npy"', "run m.onnx x.npy"),
        ('unexpected argument "all"', "devices all"),
        ("unknown flag --colour", "plugins --colour"),
        ("unknown flag -q", "plugins -q"),
        ("unknown flag --output (did you mean --output-dir?)", "run m.onnx --output=out"),
        ("unknown flag --runs", "run m.onnx --runs 3"),
        ("--verbose takes no value", "plugins --verbose=2"),
        ("--output-dir needs a value", "run m.onnx --output-dir"),
        ("names no file", "run m.onnx --input x="),
    ]:
        h.fails(2, [cause], *line.split())
    h.assert_has(h.motley("devices", "--trace", status=2).stderr, "--trace needs a value")


def test_a_wrong_setting_is_status_2_with_the_cause():
    Path("site.conf").write_text('threads = 1;\npolicy = "latancy";\n')
    h.fails(2, ["site.conf:2:", "latancy", "steal"], "devices", "--config", "site.conf")
    h.fails(2, ["absent.conf"], "devices", "--config", "absent.conf")
    h.fails(2, ["fastest", "steal"], "devices", "--policy", "fastest")
    h.fails(2, ["threads", "many"], "devices", "--threads", "many")
    h.fails(2, ["treads"], "devices", "--set", "treads=1")
    h.fails(2, ["absent"], "devices", "--plugin-dir", "absent")
    for flag in ["--devices", "--prefer"]:
        h.fails(2, ["abacus", "cpu"], "bench", h.negation(), flag, "cpu,abacus")


def test_flags_override_the_config_and_the_last_one_wins():
    Path("site.conf").write_text("threads = 3;\n")
    config = ["devices", "--policy", "steal", "--config", "site.conf"]
    assert h.report(*config)["threads"] == 3
    assert h.report(*config, "--set", "threads=2", "--threads=1")["threads"] == 1
    assert h.report(*config, "--threads", 1, "--set", "threads=2")["threads"] == 2


def test_devices_is_exclusive_and_prefer_is_not():
    bench = ["bench", h.convolution(), "--runs", 1, "--warmup", 0]
    assert h.placed(h.report(*bench, "--devices", "cpu")) == {"cpu": 3}
    assert h.placed(h.report(*bench, "--prefer", "cpu")) == {"cpu": 3}
    if "onednn" in [device["name"] for device in h.report("devices")["devices"]]:
        assert set(h.placed(h.report(*bench, "--prefer", "onednn"))) == {"onednn", "cpu"}
        h.fails(4, ["Sin"], *bench, "--devices", "onednn")


def test_a_double_dash_ends_the_flags():
    h.assert_has(h.motley("inspect", "--", h.negation("--json")).stdout, "Inputs:")


def test_verbose_shows_what_is_otherwise_quiet():
    quiet = ["plugins", "--set", "plugins.onnx.enabled=false"]
    assert h.motley(*quiet).stderr == ""
    h.assert_has(h.motley(*quiet, "--verbose").stderr, "switched off")


def test_a_trace_has_a_span_for_each_run_in_a_named_lane():
    timing = ["--runs", 5, "--warmup", 2, "--devices", "cpu"]
    result = h.report("bench", h.convolution(), *timing, "--trace", "trace.json")
    events = h.parse_strictly(Path("trace.json").read_text())["traceEvents"]
    spans = [event for event in events if event["ph"] == "X"]
    regions = [span for span in spans if span["cat"] == "region"]
    assert len(regions) == 7 * result["regions"]
    assert {span["args"]["device"] for span in regions} == {"cpu"}
    assert all(span["ts"] >= 0 and span["dur"] >= 0 for span in spans)
    lanes = {event["tid"] for event in events if event["name"] == "thread_name"}
    assert {span["tid"] for span in spans} <= lanes
    # The last region is part of the last run, which shows that the unit is microseconds.
    assert 0 < regions[-1]["dur"] <= result["samples_ms"][-1] * 1000


def test_a_trace_is_whole_after_a_failure():
    h.motley("run", "absent.onnx", "--trace", "trace.json", status=3)
    assert "traceEvents" in h.parse_strictly(Path("trace.json").read_text())


def test_a_trace_that_cannot_be_written_is_an_error():
    h.fails(1, ["absent/t.json", "No such file"], "devices", "--trace", "absent/t.json")
    h.fails(1, ["/dev/full", "No space"], "devices", "--trace", "/dev/full")


def test_a_failed_write_to_standard_output_is_an_error():
    with open("/dev/full", "w") as full:
        for arguments in [["devices"], ["devices", "--json"], ["--help"]]:
            h.assert_has(h.motley(*arguments, stdout=full, status=1).stderr, "standard output")


def test_names_can_neither_steer_the_terminal_nor_break_the_json():
    name = "é\x1b[2J\u009b\nXYZ"
    model = Path(h.difference(names=(name, "b")))
    model.write_bytes(model.read_bytes().replace(b"XYZ", b"\xff\xc0\x80"))
    shown = r"é\x1b[2J\xc2\x9b\x0a\xff\xc0\x80"
    h.assert_has(h.motley("inspect", model, encoding="utf-8").stdout, shown)
    h.assert_has(h.motley("run", model, status=3, encoding="utf-8").stderr, shown)
    assert h.report("inspect", model)["inputs"][0]["name"] == name[:-3] + r"\xff\xc0\x80"
