"""Someone who pastes a page's blocks, one command after another, into a shell in their project."""

import functools
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest

from .. import projects, settings
from ..client_sets import client_set
from ..install import Done, Hutch
from ..world import World
from . import blocks, not_run
from .internet import Internet

# The pages name real hosts, so only root, who can make an island, may follow them.
MARKS = [pytest.mark.as_root, pytest.mark.one_tier, pytest.mark.unsanitized]
# Each command has a bash of its own, which hands its variables on to the next.
SHELL = """set -aeo pipefail
source ~/.variables
trap 'export -n PATH; export -p >~/.variables.$$ && mv ~/.variables.$$ ~/.variables' EXIT
"""
PYTHON = """import ast, asyncio, sys
code = compile(sys.stdin.read(), "example", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
if awaitable := eval(code, {"__name__": "__main__"}):
    asyncio.run(awaitable)
"""
# What the pages install comes from the checkout, or is in a set of tests/clients already.
OFFLINE_PIP = "[install]\nno-index = true\nno-build-isolation = false\n"


def reads(page: str, *phrases: str) -> Callable[[Any], Any]:
    """Gives a test's `reader` the block that has each phrase. It must run all their commands."""

    def decorate(test: Any) -> Any:
        @functools.wraps(test)
        def follow(**fixtures: Any) -> None:
            pending = fixtures["reader"].pending
            for phrase in phrases:
                steps = blocks.find(page, phrase).steps()
                pending += [step for step in steps if not not_run.entry(step)]
            test(**fixtures)
            assert not pending, f"{pending[0]} was not run: {pending[0].text}"

        follow.reads = [(page, phrase) for phrase in phrases]
        return follow

    return decorate


class Reader:
    """`fill` has what a reader would put in place of a page's sample ids and keys."""

    def __init__(self, hutch: Hutch, world: World) -> None:
        self.hutch = hutch
        # Where the pages expect it. Without HUTCH_HOME, root would use the machine's own.
        (state := hutch.work / ".local/state").mkdir(parents=True)
        (state / "hutch").symlink_to(hutch.home)
        del hutch.env["HUTCH_BASE_IMAGE"]
        hutch.env["PATH"] = f"{hutch.work}/bin:{hutch.programs}:{settings.SYSTEM_PATH}"
        hutch.api.deadline = 4 * settings.DEADLINE
        hutch.plant(".variables")
        hutch.plant(".gitconfig", "[user]\nname = Reader\nemail = reader@example.org\n")
        self.project = projects.make_repository(hutch, "project", {"README.md": "teh plan\n"})
        self.internet = Internet(hutch, world)
        hutch.wrapper += ["env", f"--chdir={self.project}"]
        self.pending: list[blocks.Block] = []
        self.fill: dict[str, str] = {}

    def plant(self, name: str, content: str | bytes) -> Path:
        """In the project. A script is made executable."""
        mode = 0o755 if content[:2] == "#!" else 0o644
        return self.hutch.plant(f"project/{name}", content, mode)

    def use_python(self, *client_sets: str, sdk: bool = True) -> None:
        """Activates a virtual environment that has these sets' packages, and perhaps our SDK."""
        top = self.hutch.work / "venv"
        venv = ["-m", "venv", "--without-pip", "--system-site-packages", top]
        subprocess.run([sys.executable, *venv], check=True)
        site = "lib/*/site-packages"
        paths = [next(client_set(name).path.glob(f"venv/{site}")) for name in client_sets]
        paths += [settings.REPO / "sdk/python/src"] * sdk
        (next(top.glob(site)) / "sets.pth").write_text("".join(f"{path}\n" for path in paths))
        self.hutch.plant("venv/pip.conf", OFFLINE_PIP)
        self.hutch.plant("venv/bin/pip", f'#!/bin/sh\nexec {top}/bin/python -m pip "$@"\n', 0o755)
        self.hutch.env["PATH"] = f"{top}/bin:{self.hutch.env['PATH']}"
        self.hutch.env["PYTHONDONTWRITEBYTECODE"] = "1"

    def stand_in(self, name: str, steps: str = "") -> None:
        """An image with this machine's programs, for one whose packages no mock could supply."""
        dockerfile = self.hutch.plant("stand-in/Dockerfile", f"FROM host\n{steps}")
        self.hutch("image", "build", "-q", "-t", name, dockerfile.parent)

    def take(self, phrase: str) -> str:
        """The next step, which must have this phrase, for the test to use."""
        assert self.pending, f"no step is left for {phrase!r}"
        step = self.pending.pop(0)
        assert phrase in step.text, f"{step} is next, and lacks {phrase!r}: {step.text}"
        print(f"{step}: {step.text}", end="")
        return functools.reduce(lambda text, x: text.replace(*x), self.fill.items(), step.text)

    def _spawn(self, command: str, **options: Any) -> Any:
        argv = [*self.hutch.wrapper, "bash", "-c", SHELL + command]
        return self.hutch.spawn_program(argv, start_new_session=True, **options)

    def finish(self, client: Any, stdin: str | None = None) -> Done:
        done = self.hutch.finish(client, stdin.encode() if stdin else None)
        print(done.out[-2000:], done.err[-2000:], sep="", end="")
        assert done.code == 0, done.out[-2000:] + done.err[-2000:]
        return done

    def shell(self, command: str, stdin: str | None = None) -> Done:
        """For what a page takes for granted, or to look at what it did."""
        options = {"stdin": subprocess.PIPE} if stdin else {}
        return self.finish(self._spawn(command, **options), stdin)

    def run(self, phrase: str, prints: str = "", stdin: str | None = None) -> str:
        """Runs the next command, which must succeed, and returns its stdout."""
        done = self.shell(self.take(phrase), stdin)
        assert prints in done.out + done.err
        return done.out

    def start(self, phrase: str) -> Any:
        """Leaves the next command running, as in another terminal."""
        return self._spawn(self.take(phrase))

    def interrupt(self, client: Any) -> None:
        assert client.poll() is None, "it ended by itself"
        os.killpg(client.pid, signal.SIGINT)
        self.hutch.finish(client)

    def python(self, phrase: str, before: str = "", after: str = "") -> str:
        """Runs the next block between the test's own code, and returns its stdout."""
        self.hutch.plant("example.py", PYTHON)
        return self.shell("python ~/example.py", f"{before}\n{self.take(phrase)}\n{after}").out

    def leave(self) -> None:
        """The harness cleans up from outside the island, where it must not start a daemon."""
        (self.hutch.home / "manifest.yaml").unlink(missing_ok=True)
        if self.hutch.home.exists():
            for box in self.hutch.boxes("--all"):
                self.hutch("rm", "--force", box, code=None)


@pytest.fixture
def reader(hutch: Hutch, world: World) -> Iterator[Reader]:
    following = Reader(hutch, world)
    yield following
    following.leave()
