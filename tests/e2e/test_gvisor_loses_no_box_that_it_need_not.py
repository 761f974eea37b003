"""A checkpoint that fails ends the sandbox, so whatever is known to fail it is refused first."""

import re

import pytest

from harness import host
from harness.box import FOREVER
from harness.forks import fork
from harness.grants import reaches

pytestmark = pytest.mark.sandboxes("gvisor")

EPOLL_SERVER = """
import asyncio
async def greet(reader, writer):
    writer.write(b"hi")
async def serve():
    await (await asyncio.start_server(greet, "127.0.0.1", 7000)).serve_forever()
asyncio.run(serve())
"""
GREETS = "head -c2 </dev/tcp/127.0.0.1/7000"


def test_a_box_that_has_used_its_door_is_forked_with_it(hutch, world):
    mock = world.http("allowed.test")
    parent = hutch.create("--allow", mock.pin)
    addresses = parent.ok("ip -4 -o address")
    assert reaches(parent, mock)
    for box in *fork(hutch, parent), parent:
        assert reaches(box, mock)
        assert box.ok("ip -4 -o address") == addresses


def test_a_deleted_file_that_is_open_is_named(hutch, box):
    holder = box.start(f"exec 3>gone; rm gone; touch ready; exec {FOREVER}")
    box.until("test -e ready")
    hutch.refused("snapshot", box.id, mentions="/workspace/gone")
    hutch.refused("pause", box.id, "--to-disk", mentions="/workspace/gone")
    assert box.count(FOREVER) == 1
    hutch("snapshot", box.id, "--files-only")
    box.api.call("DELETE", holder)
    hutch("snapshot", box.id)


def test_a_server_on_epoll_is_forked_or_else_spared(hutch, box):
    box.start(["python3", "-c", EPOLL_SERVER])
    box.until(GREETS)
    if int(re.search(r"20\d{6}", box.show()["enforced"]["version"])[0]) < 20240729:
        hutch.refused("fork", box.id, mentions="`python3` uses epoll and TCP")
    else:
        assert fork(hutch, box)[0].ok(GREETS) == "hi"
    assert box.ok(GREETS) == "hi"


@pytest.mark.cgroups
def test_memory_that_outruns_the_warden_ends_the_box_as_oom(hutch):
    box = hutch.create("--memory", "64m")
    hog = box.start(["python3", "-c", "input(); b'x' * (1 << 30)"], stdin=True)
    (sandbox,) = hutch.guests()
    with host.stopped(*host.named("warden")):
        box.api.post(f"{hog}/stdin", b"\n")
        assert host.has_ended(sandbox)
    assert box.result(hog)["reason"] == box.wait()["reason"] == "oom"


@pytest.mark.full
@pytest.mark.no_cgroups
def test_so_does_the_warden_where_there_is_no_cgroup(hutch, box):
    hog = "input(); data = b'x' * (3 << 30); print('full', flush=True); input()"
    process = box.start(["python3", "-c", hog], stdin=True)
    with host.stopped(*host.named("warden")):
        box.api.post(f"{process}/stdin", b"\n")
        box.until_printed(process, b"full")
    assert box.result(process)["reason"] == box.wait()["reason"] == "oom"


def test_all_descriptors_can_be_closed_as_glib_does_before_it_starts_a_program(box):
    assert box.python("import ctypes; print(ctypes.CDLL(None).close_range(99, -1, 0))") == "0\n"
