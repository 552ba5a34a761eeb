"""Every flag, setting, route, field and metric that a release had is still there."""

import json

import harness as h
import names
from releases import RELEASES, assert_within, written_settings

# A build may lack these, and their settings with them.
OPTIONAL_PLUGINS = {"cuda", "mpi", "onednn", "opencl", "ort", "pjrt", "webgpu"}


def assert_all_kept(describe, is_built=lambda subject: True):
    now = describe()
    for release in RELEASES:
        frozen = names.read(release / f"{describe.__name__}.txt")
        lost = {
            subject: sorted(words - now[subject]) if subject in now else "all of it"
            for subject, words in frozen.items()
            if is_built(subject) and (subject not in now or words - now[subject])
        }
        assert frozen and not lost, f"since {release.name}, these are gone: {lost}"


def test_each_command_has_its_flags():
    assert_all_kept(names.flags)


def test_each_setting_has_its_type():
    found = h.report("plugins")
    built = {each["name"] for kind in ("plugins", "disabled", "failed") for each in found[kind]}
    absent = tuple(f"plugins.{name}." for name in OPTIONAL_PLUGINS - built)
    assert_all_kept(names.keys, lambda key: not key.startswith(absent))


def test_each_route_has_its_role_its_parameters_and_its_fields():
    assert_all_kept(names.routes)


def test_each_metric_has_its_type_and_its_labels():
    assert_all_kept(names.metrics)


def test_a_config_file_means_what_it_did():
    for release in RELEASES:
        frozen = json.loads((release / "settings.json").read_text())
        assert_within(frozen, written_settings(release), release.name)


h.run_tests(globals())
