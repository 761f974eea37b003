"""Spare boxes, the answer that does not wait for a teardown, and keepers that doze."""

import os
import signal
from pathlib import Path

import pytest

from harness.remote import manifest
from harness.settings import MIB, until

pytestmark = pytest.mark.one_tier


def machines(hutch):
    return {path.name for path in (hutch.home / "boxes").iterdir()}


def stock_up(hutch, *options):
    """Returns the ids of the spares."""
    for _ in range(2):
        hutch("run", *options, "--", "true")
    until("there are spares", lambda: hutch.api.get("/v1/daemon")["spares"] == 2)
    return machines(hutch)


@pytest.mark.tiers("container", "gvisor", "microvm", why="pods have warm pools instead")
@pytest.mark.tier_smoke
def test_a_box_that_was_started_ahead_is_as_new_as_any(hutch):
    spares = stock_up(hutch)
    assert hutch.boxes() == []
    first = hutch.create("--name", "first", "-e", "MINE=1")
    assert first.id in spares
    shown = hutch.api.get(first.url)
    assert shown["session"] == shown["family"] == first.id
    assert first.ok("echo left > /tmp/trace; uname -n; echo $MINE") == f"{first.id}\n1\n"
    assert first.events()[0]["type"] == "box.created"
    hutch("rm", first.id)

    second = hutch.create()
    assert second.id in spares - {first.id}
    assert second.ok("ls -A /tmp /workspace | grep -c trace; echo -$MINE") == "0\n-\n"


@pytest.mark.smoke
def test_a_spare_serves_only_the_kind_of_box_that_it_is(hutch):
    spares = stock_up(hutch, "--pids", "100")
    given = hutch.plant("given.txt", "here")
    assert hutch.create("--pids", "200").id not in spares
    assert hutch.create("--pids", "100", "--persistent").id not in spares
    assert hutch.create("--pids", "100", "--in", given).id not in spares
    assert hutch.create("--pids", "100").id in spares


@pytest.mark.once
def test_one_box_earns_no_spares_and_the_manifest_can_forbid_them(hutch):
    hutch("run", "--", "true")
    assert hutch.boxes() == []
    assert machines(hutch) == set()
    assert stock_up(hutch)

    manifest(hutch, "version: 1\ncapacity: {spares: 0}\n")
    box = hutch.create()
    until("only that box is left", lambda: machines(hutch) == {box.id})


@pytest.mark.smoke
def test_spares_go_with_their_daemon_or_are_swept_by_the_next(hutch):
    stock_up(hutch)
    hutch("daemon", "stop")
    assert machines(hutch) == set()

    spares = stock_up(hutch)
    os.kill(hutch.api.get("/v1/daemon")["pid"], signal.SIGKILL)
    box = hutch.create()
    assert box.id not in spares
    until("they are swept away", lambda: machines(hutch) == {box.id})


@pytest.mark.once
def test_whoever_asks_after_a_run_finds_its_box_gone(hutch):
    for _ in range(10):
        ran = hutch("run", "--json", "-c", "setsid sleep 86400 >&- 2>&- &").json
        assert hutch.api.get(f"/v1/boxes/{ran['id']}")["state"] == "ended"
        assert ran["id"] not in machines(hutch)


@pytest.mark.once
@pytest.mark.as_root
@pytest.mark.waits
@pytest.mark.plain_build
def test_a_keeper_that_dozes_measures_again_when_there_is_work(hutch):
    box = hutch.create()
    box.ok("true")
    launcher = hutch.api.get("/v1/daemon")["launcher_pid"]
    children = Path(f"/proc/{launcher}/task/{launcher}/children").read_text().split()
    (keeper,) = (pid for pid in children if "keeper" in Path(f"/proc/{pid}/comm").read_text())

    def sleeps_long():
        """The third argument of poll() is its timeout."""
        call = Path(f"/proc/{keeper}/syscall").read_text().split()
        return len(call) > 3 and int(call[3], 16) > 10_000

    until("the keeper dozes", sleeps_long)
    box.start(["python3", "-c", "import signal; held = b'x' * (80 << 20); signal.pause()"])
    until("the memory shows", lambda: hutch.api.get(box.url)["usage"]["memory"] > 80 * MIB)
    assert not sleeps_long()
