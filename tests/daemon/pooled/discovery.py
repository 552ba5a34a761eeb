"""Hellos, on loopback and so to a list of peers."""

import socket
from pathlib import Path

from motleyd import until

from .farm import Farm, gives_up


def free_port():
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def greeting(key, port, peer=None):
    Path(key).write_text(key * 8)
    Path(key).chmod(0o600)
    settings = {"enabled": "true", "bind": "127.0.0.1", "broadcast": "false", "port": port}
    settings |= {"key_file": key} | ({"peers": f"127.0.0.1:{peer}"} if peer else {})
    return {f"discovery__{name}": value for name, value in settings.items()}


def test_a_worker_with_the_key_finds_its_coordinator_and_is_forgotten_when_silent():
    port = free_port()
    with Farm(**greeting("right", port)) as farm, socket.socket(type=socket.SOCK_DGRAM) as other:

        def found():
            return [each["name"] for each in farm.call("GET", "/v1/pool")["discovered"]]

        other.bind(("127.0.0.1", 0))
        for size in 0, 1, 40, 1400:
            other.sendto(bytes(size), ("127.0.0.1", port))
        wrong = farm.make_worker("wrong", join="discover", **greeting("wrong", free_port(), port))
        farm.others.enter_context(wrong)
        right = farm.worker("right", join="discover", **greeting("right", free_port(), port))
        assert farm.ran_on(farm.probe()) == ["right"] and found() == ["right"]
        right.kill()
        until(lambda: not found(), what="forgetting")
        assert not wrong.logged("a peer is found") and not wrong.logged("joined")
        other.setblocking(False)
        try:
            raise AssertionError(f"it answered noise with {other.recv(2000)}")
        except BlockingIOError:
            pass


def test_discovery_is_off_unless_asked_for_and_needs_a_key():
    with Farm() as farm:
        assert farm.call("GET", "/v1/pool")["discovered"] is None
        gives_up(farm.make_worker("a", join="discover"), "discovery")
    gives_up(Farm(**greeting("k", free_port())), "at least 16")
    gives_up(Farm(**greeting("key", free_port()) | {"discovery__key_file": ""}), "key_file")
