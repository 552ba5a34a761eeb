"""The kit rejects a deliberately broken plugin for each rule, and names that rule alone."""

import functools
import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import harness as h
import tap

MODULE = h.BUILD / "tests/kit/broken/.libs/broken.so"
REMOTE = ("--set", "plugins.broken.remote=true")

# By interface: the fault that the module is asked for, the rule that this breaks, and a part of
# the reason. "remote" is the processor with memory of its own, whose work ends on another thread.
FAULTS = {
    "novelty": [
        ("opens-a-file", "pure-description", "opened a file"),
        ("has-no-size", "struct-sizes", "motley_plugin has struct_size 0"),
        ("has-a-space-in-its-name", "name", '"bro ken"'),
        ("has-another-name", "name", "should be whole.so"),
        ("lacks-a-function", "interfaces", "lacks `place`"),
        ("gives-no-help", "settings", '"remote" has no help'),
        ("reads-an-undeclared-setting", "settings", '"secret"'),
        ("never-starts", "starts", "the device is taken"),
        ("starts-once", "two-instances", "the device is taken"),
        ("leaks", "frees-memory", "never freed"),
        ("ignores-sigusr1", "no-signals", "User defined signal 1"),
        ("sets-a-variable", "no-environment", "BROKEN_THREADS"),
        ("exits", "no-exit", "starting it"),
        ("hangs", "no-hang", "no end after 1 s"),
    ],
    "processor": [
        ("fails-without-a-word", "error-messages", "`submit`"),
        ("crashes", "no-crash", '"Neg x[N,19]": Segmentation fault'),
        ("offers-twice", "offers-once", "Neg twice"),
        ("offers-unasked", "offers-asked", "not among"),
        ("estimates-nan", "estimates", "`seconds` is nan"),
        ("declines-silently", "decline-reasons", "no reason"),
        ("overlooks-attributes", "unknown-attributes", "still offered"),
        ("is-off-by-a-thousandth", "matches-cpu", "Neg"),
        ("keeps-the-first-size", "rebinds", "free N=1"),
        ("refuses-empty-tensors", "empty-tensors", "free N=0"),
        ("belongs-to-a-thread", "concurrent-sessions", "no context on this thread"),
        ("trusts-indices", "checks-indices", "Gather"),
        ("scribbles-on-its-input", "keeps-inputs", "Neg"),
        ("skips-an-element", "whole-outputs", "Neg"),
        ("overruns", "stays-inside", "past the end of an output"),
        ("underruns", "stays-inside", "before the start of an output"),
        ("completes-twice", "completes-once", "ended twice"),
        ("never-completes", "completes-once", "never called `complete`"),
    ],
    "remote": [
        ("ignores-offsets", "copies", "the buffer holds others"),
        ("keeps-freed-blocks", "frees-memory", "the device is full"),
        ("overruns", "stays-inside", "past the end of an output"),
    ],
    "policy": [
        ("shares-its-queue", "two-instances", "pushed to the other"),
        ("places-by-device", "places", "an index, not a device"),
        ("follows-a-lost-plan", "chooses", "the planned one gone"),
        ("has-room-for-eight", "keeps-tickets", "no worker can pop"),
        ("forgets-to-unlink", "pops-once", "not queued"),
        ("never-steals", "any-worker", "got nothing"),
        ("always-removes", "removes", "not queued"),
        ("drops-when-contended", "concurrent-queues", "threads at once"),
        ("serves-only-the-pusher", "serial-result", "no worker ever got it"),
    ],
    "frontend": [
        ("takes-others-domains", "own-domains", "nobodys"),
        ("knows-every-operator", "unknown-operators", "not MOTLEY_UNSUPPORTED"),
        ("is-too-sure", "recognises", "1000"),
        ("loads-anything", "bad-files", "`load_graph` succeeded"),
    ],
    "market": [
        ("hides-withdrawals", "posts-all", "the postings add up to"),
        ("takes-negative-deposits", "bad-money", "a negative deposit"),
        ("lets-anyone-settle", "bad-money", "another owner's job"),
        ("moves-its-clock-on-refusal", "clean-refusals", "snapshot changed"),
        ("doubles-budgets", "keeps-budgets", "was charged"),
        ("keeps-the-escrow", "frees-escrow", "still holds"),
        ("ignores-sponsors", "sponsors", "the account has 0"),
        ("counts-deposits-globally", "replays", "postings differ"),
        ("opens-anything", "bad-snapshots", "cut"),
    ],
    "runner": [
        ("calls-a-bad-request-busy", "judges-requests", "`check` gave status"),
        ("goes-on-when-stopped", "stops", "`run` gave status 0"),
    ],
    "router": [
        ("counts-from-one", "routes", "index"),
        ("calls-none-busy", "routes", "`route` gave status"),
        ("goes-by-position", "keeps-sessions", "another order"),
        ("salts-its-hash", "keeps-sessions", "another host"),
        ("shuns-a-busy-node", "keeps-sessions", "other loads"),
        ("hashes-the-count", "keeps-sessions", "had left"),
    ],
    "transport": [
        ("is-always-launched", "waits-for-launch", "no launcher"),
        ("adds-itself-twice", "lone-rank", "came back as 2"),
    ],
    "transform": [
        ("renames-an-output", "same-ports", "output 0"),
        ("loses-a-sign", "same-results", "Neg"),
    ],
}

# The macro that mislinked.c is built with, and the same.
LINK_FAULTS = [
    ("EXPORTS_MORE", "one-symbol", "helper"),
    ("CALLS_THE_CORE", "no-core", "motley_version"),
    ("LACKS_A_SYMBOL", "loads", "nowhere_defined"),
]

# These show only when the kit tires of waiting, so they wait beside the other tests.
TIMEOUTS = {"hangs": 1, "never-completes": 16, "serves-only-the-pusher": 16}


def asking_for(kind, fault):
    interface = "processor" if kind == "remote" else kind
    return os.environ | {"KIT_INTERFACE": f"{interface}/1", "KIT_FAULT": fault}


def check(kind, fault, *flags, status=0):
    flags += ("--set", "plugins.onednn.enabled=false")  # it is slow to load
    flags += REMOTE if kind == "remote" else ()
    flags += ("--timeout", f"{TIMEOUTS[fault]}s") if fault in TIMEOUTS else ()
    options = {"env": asking_for(kind, fault), "status": status, "cwd": h.BUILD}
    return h.report("plugin", "check", MODULE, *flags, **options)


def rules_that(status, verdict):
    return {rule["name"]: rule["reason"] for rule in verdict["rules"] if rule["status"] == status}


def assert_breaks(verdict, rule, part):
    failed = rules_that("failed", verdict)
    assert list(failed) == [rule] and verdict["failed"] == 1, failed
    h.assert_has(failed[rule], part)
    h.assert_has(verdict["error"], f"breaks: {rule}")


def mislinked(macro):
    source, headers = h.SOURCE / "tests/kit/mislinked.c", h.SOURCE / "include"
    h.call("cc", "-shared", "-fPIC", f"-D{macro}", "-I", headers, source, "-o", "mislinked.so")
    return "mislinked.so"


def test_with_no_fault_the_module_passes_the_very_rules_that_the_faults_break():
    link_rules = {rule for _, rule, _ in LINK_FAULTS}
    listed = set()
    for kind, faults in FAULTS.items():
        verdict = check(kind, "none")
        assert verdict["failed"] == 0 and verdict["passed"] == len(rules_that("passed", verdict))
        assert link_rules | {rule for _, rule, _ in faults} <= set(rules_that("passed", verdict))
        listed |= {rule["name"] for rule in verdict["rules"]}
    assert listed == link_rules | {rule for faults in FAULTS.values() for _, rule, _ in faults}
    manual = (h.SOURCE / "docs/conformance.md").read_text().split("\n## Rules")[1].split("\n## ")[0]
    assert listed == set(re.findall(r"^\| `([a-z-]+)` \|", manual, re.MULTILINE))


def test_faults_in_linking_are_named():
    for macro, rule, part in LINK_FAULTS:
        assert_breaks(h.report("plugin", "check", mislinked(macro), status=1), rule, part)


def test_a_wrong_operator_is_told_from_a_right_one():
    tallies = {
        t["name"]: t for t in check("processor", "is-off-by-a-thousandth", status=1)["operators"]
    }
    assert (tallies["Neg"]["agreed"], tallies["Neg"]["differed"]) == (0, 1)
    assert (tallies["Gather"]["agreed"], tallies["Gather"]["differed"]) == (1, 0)
    assert tallies["Conv"]["declined"] and tallies["Conv"]["reason"] == "not its kind of node"


def test_the_text_names_the_rule_and_the_case():
    environment = asking_for("processor", "overruns")
    done = h.motley("plugin", "check", MODULE, env=environment, status=1)
    assert re.search(r"^FAILED +stays-inside .*Neg x\[N,19\]", done.stdout, re.MULTILINE)
    assert re.search(r"^\d+ passed, 1 failed, \d+ skipped$", done.stdout, re.MULTILINE)


def test_what_was_never_tried_is_not_called_passed():
    h.assert_has(
        rules_that("skipped", check("processor", "claims-nothing"))["matches-cpu"], "NOTHING"
    )
    assert "matches-cpu" in rules_that("skipped", check("processor", "crashes", status=1))


def test_what_a_plugin_prints_stays_out_of_the_json():
    assert check("novelty", "prints")["failed"] == 0


def test_a_file_that_is_no_plugin_gets_no_verdict():
    Path("text.so").write_text("hello\n")
    Path("cut.so").write_bytes(MODULE.read_bytes()[:5000])
    shutil.copy(h.BUILD / "core/.libs/libmotley.so", "library.so")
    os.mkfifo("pipe.so")
    causes = {
        "absent.so": "No such file",
        ".": "not a regular file",
        "pipe.so": "not a regular file",
        "text.so": "not a Motley plugin",
        "cut.so": "cut short",
        "library.so": "does not export motley_plugin_v1",
    }
    for file, cause in causes.items():
        h.fails(3, [f"{file}: ", cause], "plugin", "check", file)


def test_a_plugin_that_cannot_be_tried_here_gets_no_verdict():
    h.fails(4, ["motley_plugin_v2"], "plugin", "check", mislinked("IS_FROM_THE_FUTURE"))
    h.assert_has(check("novelty", "has-no-driver", status=4)["error"], "no driver")


def test_wrong_usage_is_not_blamed_on_the_plugin():
    h.fails(2, ["FILE is missing"], "plugin", "check")
    for flags, cause in [
        (("--set", "plugins.broken.remot=true"), '"remote"'),
        (("--set", "plugins.broken.enabled=false"), "switched off"),
        (("--timeout", "0"), "--timeout"),
        (("--trace", "trace.json"), "--trace"),
    ]:
        h.assert_has(check("novelty", "none", *flags, status=2)["error"], cause)


def fault_tests(waiting_room):
    def judge(get_verdict, rule, part):
        assert_breaks(get_verdict(), rule, part)

    quick, slow = [], []
    for kind, faults in FAULTS.items():
        for fault, rule, part in faults:
            get_verdict = functools.partial(check, kind, fault, status=1)
            if fault in TIMEOUTS:
                get_verdict = waiting_room.submit(get_verdict).result
            test = functools.partial(judge, get_verdict, rule, part)
            (slow if fault in TIMEOUTS else quick).append((f"{rule}: {kind} that {fault}", test))
    return quick + slow


with ThreadPoolExecutor(len(TIMEOUTS)) as pool:
    others = [
        (name, functools.partial(h.in_scratch, test))
        for name, test in list(globals().items())
        if name.startswith("test_")
    ]
    tap.run(others + fault_tests(pool))
