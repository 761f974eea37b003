"""The disk that holds hutch's state fills at seeded moments under a mixed load."""

import functools
import random

import pytest

from harness import host, layers
from harness.faults.load import Load, recover
from harness.faults.small_disk import SmallDisk, own_namespace
from harness.settings import until

pytestmark = [pytest.mark.one_tier, pytest.mark.as_root]

# Which folder of HUTCH_HOME is on that disk, and the boxes' storage.
LAYOUTS = {
    "state": ("state", "pool"),
    "home": ("", "directory"),
}


@pytest.fixture(autouse=True)
def holder(identity):
    """Before `hutch`, which would take the process for a leftover."""
    with own_namespace(identity) as pid:
        yield pid


def fill_under_load(hutch, world, holder, layout, seed, rounds):
    folder, storage = LAYOUTS[layout]
    layers.use(hutch, storage)
    disk, moments = SmallDisk(hutch, holder, folder), random.Random(seed)
    load = Load(hutch, world, seed)

    def fill_until_refused():
        disk.fill()
        return load.is_broken or any("write hutch's state" in str(x) for x in load.unanswered)

    def is_removed(box):
        disk.fill()
        assert hutch("rm", box.id, code=None).code in (0, 125)
        return not (hutch.home / "boxes" / box.id).exists()

    for _ in range(rounds):
        unwanted, daemon = hutch.create("--disk", "64m"), hutch.daemon()
        moment = load.answered.total() + moments.randrange(20)
        try:
            with load.running():
                until("it is time", lambda: load.answered.total() >= moment or load.is_broken)  # noqa: B023
                assert not load.unanswered
                until("the state cannot be written", fill_until_refused)
            assert host.has_ended(daemon["launcher_pid"])
            load.check_shut()
            # The next daemons find the disk as full, and must at least help to make room.
            until("a box can be removed", functools.partial(is_removed, unwanted))
            disk.fill()
            load.take_turns()
        finally:
            disk.free()
        recover(hutch)
        hutch("rm", unwanted.id, code=None)
        load.check()


@pytest.mark.plain_build
def test_once(hutch, world, holder):
    fill_under_load(hutch, world, holder, "home", "once", 1)


@pytest.mark.full
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("layout", LAYOUTS)
def test_many_times(hutch, world, holder, layout, seed):
    fill_under_load(hutch, world, holder, layout, f"{layout}/{seed}", 5)


@pytest.mark.plain_build
def test_a_pool_that_ran_out_of_disk_says_how_to_get_it_back_and_is_whole(hutch, holder):
    options = layers.use(hutch, "pool")
    del hutch.env["HUTCH_STORAGE"]  # so that other boxes can do without it
    disk = SmallDisk(hutch, holder, "")
    box = hutch.create(*options, "--persistent")
    assert box.show()["enforced"]["storage"] == "pool"
    box.ok("echo first >data")
    hutch("snapshot", box.id, "kept")
    box.ok("echo second >data; sync data")
    (guest,) = hutch.guests()
    hutch.stop_daemon()
    disk.fill()

    def is_read_only():
        disk.fill()
        script = "head -c 4M /dev/urandom >more; sync -f .; touch more"
        done = hutch.program("env", f"--chdir=/proc/{guest}/root/workspace", "sh", "-c", script)
        return "Read-only" in done.err

    until("the pool has given up", is_read_only)
    disk.free()
    hutch.refused("create", *options, "--image", "kept", mentions="daemon.log")
    assert "`hutch stop ID`" in (hutch.home / "daemon.log").read_text()
    assert hutch.create(*options).ok("echo well") == "well\n"

    hutch("stop", box.id)
    hutch.stop_daemon()
    hutch("unstop", box.id)
    assert box.ok("touch new; cat data") == "second\n"
    assert hutch.create(*options, "--image", "kept").ok("cat data") == "first\n"
