"""One fault at one system call of a program that the test has started, from outside."""

import ctypes
import os
import subprocess
from pathlib import Path

import pytest

from .. import host
from ..settings import DEADLINE


def call_name(number: int) -> str:
    library = ctypes.CDLL("libseccomp.so.2")
    library.seccomp_syscall_resolve_num_arch.restype = ctypes.c_char_p
    return (library.seccomp_syscall_resolve_num_arch(0, number) or b"%d" % number).decode()


def is_ours(pid: int) -> bool:
    return pid == os.getpid() or (pid > 1 and is_ours(int(host.status(pid).get("PPid", 0))))


class Strike:
    """Armed while it is entered. Afterwards `hit` says where it struck, or is empty."""

    def __init__(self, program: Path, how: str, whom: str, pid: int, step: int) -> None:
        if os.geteuid() != 0:
            pytest.skip("only root can trace hutch's programs")
        assert is_ours(pid)
        self._argv = [str(program), how, whom, str(pid), str(step)]
        self.hit = ""

    def __enter__(self) -> "Strike":
        self._tracer = subprocess.Popen(self._argv, stdout=subprocess.PIPE, bufsize=0)
        assert self._tracer.stdout.readline() == b"ready\n"
        return self

    def has_struck(self) -> bool:
        return self._tracer.poll() is not None

    def __exit__(self, *_: object) -> None:
        self._tracer.terminate()
        if told := self._tracer.communicate(timeout=DEADLINE)[0].split():
            assert self._tracer.returncode == 0, told
            self.hit = f"{told[0].decode()}'s {call_name(int(told[1]))}"
