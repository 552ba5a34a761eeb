"""Follows a page of the manual as its reader would, and compares what is shown with what happens.

A `console` block holds commands, each after "$ ", and what they print. Any other block is a file,
named at the end of the sentence before it. In what is printed, "..." stands for any text, or alone
for any lines; the width of a gap and the value of a real time do not count.
"""

import contextlib
import functools
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import harness as h

BLOCK = re.compile(r"([^\n]*)\n\n```(\w*)\n(.*?)^```", re.S | re.M)
ADDRESS = re.compile(r"127\.0\.0\.1:[1-9]\d*")
TIME = r"\b\d[\d.]* (?:ns|us|µs|ms|s)\b"
PATIENCE = 300


@dataclass
class Step:
    command: str
    shown: str = ""


def steps_of(page):
    assert len(BLOCK.findall(page)) * 2 == page.count("```"), "a block would be passed over"
    for sentence, language, text in BLOCK.findall(page):
        if language != "console":
            name = re.search(r"`([\w./-]+)`:$", sentence)
            assert name, f"this block is neither commands nor a named file:\n{text}"
            yield Step(f"printf %s {shlex.quote(text)} >{name[1]}")
            continue
        before, *parts = re.split(r"^\$ ((?:.*\\\n)*.*)\n", text, flags=re.M)
        assert not before, f"no command prints {before!r}"
        yield from map(Step, parts[::2], parts[1::2])


def lines_of(text):
    lines = filter(None, (" ".join(line.split()) for line in text.splitlines()))
    return [line if "simulated" in line else re.sub(TIME, "TIME", line) for line in lines]


def matches(shown, printed):
    pattern = "".join(
        "(?:.*\n)*" if line == "..." else ".*".join(map(re.escape, line.split("..."))) + "\n"
        for line in lines_of(shown)
    )
    return bool(re.fullmatch(pattern, "".join(f"{line}\n" for line in lines_of(printed))))


def fails(shown):
    """Only a command that ends with a program's complaint may have a status other than 0."""
    return bool(re.search(r"^(motley|listen): .*\n\Z", shown, re.M))


def installed_look(prefix):
    """The environment of one who has installed Motley, made of links into the build."""
    for folder in "bin", "pkgconfig", "home":
        (prefix / folder).mkdir(parents=True)
    for program in "cli/motley", "cli/motley-remote", "daemon/motleyd":
        folder, name = program.split("/")
        (prefix / "bin" / name).symlink_to(h.BUILD / folder / ".libs" / name)
    description = (h.BUILD / "motley.pc").read_text()
    for key, path in ("libdir", h.BUILD / "core/.libs"), ("includedir", h.SOURCE / "include"):
        description = re.sub(f"^{key}=.*", f"{key}={path}", description, flags=re.M)
    (prefix / "pkgconfig/motley.pc").write_text(description)
    return {
        "HOME": str(prefix / "home"),
        "LANG": "C.UTF-8",
        "PATH": f"{prefix}/bin:{Path(sys.executable).parent}:{os.environ['PATH']}",
        "LD_LIBRARY_PATH": f"{h.BUILD}/core/.libs:{h.BUILD}/lib/kernels/.libs",
        "PKG_CONFIG_PATH": str(prefix / "pkgconfig"),
        "PYTHONPATH": str(h.SOURCE / "python"),
        "PYTHONDONTWRITEBYTECODE": "1",
        "MOTLEY_LIBRARY": str(h.BUILD / "core/.libs/libmotley.so"),
    }


class Terminal:
    """One shell, so that variables and background jobs last from command to command."""

    def __init__(self, folder, environment):
        self.folder, self.screen = folder, Path("screen").resolve()
        self.shell = subprocess.Popen(
            ["bash", "-o", "pipefail"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=folder,
            env=environment,
            text=True,
            start_new_session=True,
        )

    def type(self, command):
        """Returns its exit status, and what it printed."""
        self.screen.unlink(missing_ok=True)
        self.shell.stdin.write(f"{{ {command}\n}} >{self.screen} 2>&1 </dev/null; echo $?\n")
        self.shell.stdin.flush()
        signal.alarm(PATIENCE)
        try:
            status = int(self.shell.stdout.readline())
            if log := re.search(r"2>(\S+) &$", command):
                self.await_daemon(self.folder / log[1], "--token-file" in command)
        finally:
            signal.alarm(0)
        return status, self.screen.read_text()

    def await_daemon(self, log, is_worker):
        """A reader takes longer to type the next command than a daemon to start."""
        while '"joined"' * is_worker not in (text := read(log)) or '"listening"' not in text:
            assert not re.search("^motleyd: ", text, re.M), text
            time.sleep(0.02)

    def close(self):
        os.killpg(self.shell.pid, signal.SIGKILL)
        self.shell.communicate()


def read(path):
    return path.read_text() if path.exists() else ""


def give_up(*_):
    raise TimeoutError(f"a command took over {PATIENCE} s")


def reserve_address(stack):
    """A bound socket keeps its port from others; while it does not listen, a daemon may."""
    held = stack.enter_context(socket.socket())
    held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    held.bind(("127.0.0.1", 0))
    return f"127.0.0.1:{held.getsockname()[1]}"


def follow(page):
    """In a copy of examples/, and with a free port for each one that the page names."""
    folder = Path(shutil.copytree(h.SOURCE / "examples", "examples")).resolve()
    h.call("chmod", "-R", "u+w", folder)
    signal.signal(signal.SIGALRM, give_up)
    with contextlib.ExitStack() as stack:
        free = functools.cache(lambda _: reserve_address(stack))
        steps = list(steps_of(ADDRESS.sub(lambda found: free(found[0]), page)))
        assert any(step.shown for step in steps), "the page shows no result"
        nobody = {"MOTLEY_SERVER": f"http://{free('')}"}  # so no command finds the user's daemon
        terminal = Terminal(folder, installed_look(Path("prefix").resolve()) | nobody)
        stack.callback(terminal.close)
        for step in steps:
            status, printed = terminal.type(step.command)
            told = f"$ {step.command}\n{printed}(status {status}) but the page shows\n{step.shown}"
            assert matches(step.shown, printed), told
            assert not status or fails(step.shown), told
        assert not terminal.type("jobs -r")[1], "the page leaves something running"
