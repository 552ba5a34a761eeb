"""What the script that freezes a release and the tests that open one must agree on."""

import json
import re
import shutil
from pathlib import Path

import harness as h
from jobs.rig import PROBE_FOLDER
from motleyd import Daemon

RELEASES = sorted(
    path for path in (h.SOURCE / "tests/frozen").iterdir() if re.fullmatch(r"\d+\.\d+", path.name)
)
assert RELEASES, "no release is frozen"

ONE_THREAD = "--config", "motley.conf", "--threads", 1
TRAINING = "train model.onnx --data x.npy --labels y.npy --batch-size 4 --seed 7 --threads 1"


def secret(holder):
    """A frozen store has the hashes of these, in place of those of random tokens."""
    return f"test-only-{holder}"


def copy_into(folder, release, *names):
    """The copies can be written, even where the source cannot."""
    for name in names:
        source = release / name
        for file in [source] if source.is_file() else source.rglob("*"):
            if file.is_file():
                copy = Path(folder) / file.relative_to(release)
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, copy)


def daemon_for(release, **settings):
    flags = "--config", release / "motley.conf", "--plugin-dir", PROBE_FOLDER
    daemon = Daemon(*flags)
    daemon.settings = settings
    return daemon


def written_settings(release):
    """What the release's config file sets, with paths relative to its folder."""
    shown = h.report("config", "show", release / "motley.conf")["settings"]
    values = {each["key"]: each["value"] for each in shown if ":" in each["origin"]}
    return json.loads(json.dumps(values).replace(str(release), "."))


def assert_within(frozen, now, where):
    """A later release may add fields to an object, and nothing else."""
    if isinstance(frozen, dict) and isinstance(now, dict):
        for key, value in frozen.items():
            assert key in now, f"{where} has lost {key}"
            assert_within(value, now[key], f"{where}, {key}")
    elif isinstance(frozen, list) and isinstance(now, list) and len(frozen) == len(now):
        for index, (old, new) in enumerate(zip(frozen, now, strict=True)):
            assert_within(old, new, f"{where}[{index}]")
    else:
        assert frozen == now, f"{where} was {frozen!r}, and is {now!r}"
