import queue
import time

import pytest

from harness.settings import DEADLINE, KIB, MIB

pytestmark = pytest.mark.once


@pytest.fixture
def sink(world):
    """Reads more slowly than a box writes, and tells how much came before a proper end."""

    def count(client):
        total = 0
        try:
            while data := client.recv(256 * KIB):
                total += len(data)
                time.sleep(0.002)
        except ConnectionError:
            total = "reset"
        totals.put(total)

    totals = queue.Queue()
    mock = world.tcp("sink.test", 7000, count)
    mock.total = lambda: totals.get(timeout=DEADLINE)
    return mock


@pytest.mark.parametrize("size", [5, 16 * MIB])
def test_what_a_program_writes_just_before_it_exits_arrives(hutch, sink, size):
    hutch(
        "run",
        "--allow",
        sink.pin,
        "--",
        "bash",
        "-c",
        f"head -c{size} /dev/zero >/dev/tcp/sink.test/7000",
    )
    assert sink.total() == size
