"""What the benchmarks share: a scratch directory, installations of hutch, and a stopwatch."""

import fcntl
import http.client
import json
import os
import shlex
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Command = Sequence[str | Path]
REPO = Path(__file__).resolve().parents[1]
PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
PASSED_ON = ("HUTCH_STORAGE", "HUTCH_RUNSC", "HUTCH_QEMU")


class BenchError(Exception):
    """Something under measurement failed, so that its time would mean nothing."""


def run(command: Command, env: dict[str, str] | None = None) -> str:
    done = subprocess.run(
        command, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    if done.returncode != 0:
        text = shlex.join(map(str, command))
        raise BenchError(f"{text} exited with status {done.returncode}: {done.stderr.strip()}")
    return done.stdout.strip()


def time_ms(command: Command, env: dict[str, str] | None = None) -> float:
    """From spawning a command until it has been reaped. Its stderr is ours."""
    argv = [str(word) for word in command]
    program = shutil.which(argv[0]) or argv[0]
    quiet = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_RDWR, 0) for fd in (0, 1)]
    started = time.perf_counter()
    pid = os.posix_spawn(program, argv, env or {"PATH": PATH}, file_actions=quiet)
    status = os.waitpid(pid, 0)[1]
    elapsed = time.perf_counter() - started
    if status != 0:
        raise BenchError(f"{shlex.join(argv)} ended with {os.waitstatus_to_exitcode(status)}")
    return elapsed * 1000


def wait_until(condition: Callable[[], bool], what: str) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        if time.monotonic() > deadline:
            raise BenchError(f"gave up waiting until {what}")
        time.sleep(0.005)


def read_kib(path: str | Path) -> dict[str, int]:
    """The `Name: N kB` lines of a file in /proc."""
    lines = (line.split() for line in Path(path).read_text().splitlines())
    return {words[0].rstrip(":"): int(words[1]) for words in lines if words[-1:] == ["kB"]}


@dataclass(frozen=True)
class Home:
    """One installation, with a daemon of its own."""

    program: Path
    path: Path
    settings: dict[str, str] = field(default_factory=dict)

    @property
    def env(self) -> dict[str, str]:
        passed = {key: os.environ[key] for key in PASSED_ON if key in os.environ}
        return {"PATH": PATH, "HUTCH_HOME": str(self.path), **passed, **self.settings}

    def hutch(self, *arguments: str | Path) -> str:
        return run([self.program, *arguments], self.env)

    def time_ms(self, *arguments: str | Path) -> float:
        return time_ms([self.program, *arguments], self.env)

    def get(self, target: str) -> Any:  # noqa: ANN401
        with closing(http.client.HTTPConnection("localhost")) as connection:
            connection.sock = socket.socket(socket.AF_UNIX)
            connection.sock.connect(str(self.path / "hutch.sock"))
            connection.request("GET", target)
            response = connection.getresponse()
            body = response.read()
        if response.status != 200:
            raise BenchError(f"GET {target} gave {response.status}: {body!r}")
        return json.loads(body)

    def is_stopped(self) -> bool:
        try:
            with open(self.path / "daemon.lock") as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except FileNotFoundError:
            return True
        except BlockingIOError:
            return False
        return True

    def wait_for_no_boxes(self) -> None:
        wait_until(lambda: self.get("/v1/daemon")["boxes"] == 0, "the boxes are gone")

    def stop(self) -> None:
        """Removes the boxes, and returns when daemon and launcher have left."""
        if self.is_stopped():
            return
        while boxes := [box["id"] for box in self.get("/v1/boxes?limit=1000")["items"]]:
            self.hutch("rm", *boxes)
        self.wait_for_no_boxes()
        self.hutch("daemon", "stop")
        wait_until(self.is_stopped, "the daemon has left")


@dataclass(frozen=True)
class Rig:
    build: Path
    scratch: Path
    quick: bool

    @contextmanager
    def home(self, pooled: bool = False) -> Iterator[Home]:
        """A brand-new installation; nothing of it is left afterwards."""
        home = Home(self.build / "hutch", Path(tempfile.mkdtemp(prefix="home.", dir=self.scratch)))
        if not pooled:
            (home.path / "manifest.yaml").write_text("version: 1\ncapacity: {spares: 0}\n")
        try:
            yield home
        finally:
            home.stop()
            shutil.rmtree(home.path)
