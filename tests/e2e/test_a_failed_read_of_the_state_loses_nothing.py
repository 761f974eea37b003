"""Each read of the state fails in turn while a new daemon recovers and takes up its work.

What could not be read must never pass for something that does not exist.
"""

import contextlib
import itertools
import os
import sqlite3

import pytest

from harness import host
from harness.faults.load import Load, recover
from harness.faults.strike import Strike

pytestmark = [pytest.mark.one_tier, pytest.mark.as_root, pytest.mark.unsanitized]

WAITING_DAEMON = """#!/bin/sh
if [ -p "$0.hold" ]; then read -r _ <"$0.hold"; fi
exec "$0.real" "$@"
"""
PIECES = 4


def fail_reads(hutch, world, probe, steps):
    daemon = hutch.private_programs() / "hutchd"
    daemon.rename(daemon.with_suffix(".real"))
    daemon.write_text(WAITING_DAEMON)
    daemon.chmod(0o755)
    hold, load, count = daemon.with_suffix(".hold"), Load(hutch, world, "reads"), 0
    for step in steps:
        hutch.crash()
        empty_the_log(hutch)
        os.mkfifo(hold)
        client = hutch.spawn("ls")
        with hold.open("wb", buffering=0) as go:
            hold.unlink()
            (pid,) = host.named("hutchd")
            with Strike(probe("strike"), "fail", "reads", pid, step) as strike:
                go.write(b"\n")
                assert hutch.finish(client).code in (0, 125)
                if not strike.has_struck():
                    load.take_turns()
        print(step, strike.hit)
        recover(hutch)
        load.check()
        if not strike.hit:
            break
        count += 1
    print("outcomes:", {"failed reads": count})
    assert count > 0


def empty_the_log(hutch):
    """Or most reads would be those with which SQLite goes through it."""
    with contextlib.closing(sqlite3.connect(hutch.home / "state/state.db")) as db:
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def test_a_few_reads(hutch, world, probe):
    fail_reads(hutch, world, probe, range(18, 30, 4))


@pytest.mark.full
@pytest.mark.parametrize("piece", range(PIECES))
def test_every_read(hutch, world, probe, piece):
    fail_reads(hutch, world, probe, itertools.count(1 + piece, PIECES))
