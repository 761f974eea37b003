import pytest

from harness import spec
from harness.api import Reply
from harness.box import FOREVER
from harness.remote import manifest

pytestmark = [pytest.mark.one_tier, pytest.mark.once]


def limit(hutch, settings):
    manifest(hutch, f"version: 1\ncapacity: {settings}\n")


def ask(hutch, name):
    """Returns a function that waits for the answer."""
    sock = hutch.api.send("POST", "/v1/boxes", {"name": name})
    hutch.api.get("/v1/tiers")  # by whose answer the daemon has that request too
    return lambda: Reply(sock, spec.find_operation("POST", "/v1/boxes"))


@pytest.mark.smoke
def test_requests_wait_in_turn_and_those_beyond_the_queue_are_refused(hutch):
    limit(hutch, "{boxes: 2, queue: 2, wait: 1h}")
    working, other = hutch.create(), hutch.create()
    working.start(FOREVER)
    first, second = ask(hutch, "first"), ask(hutch, "second")

    with hutch.api.open("POST", "/v1/boxes", {}) as refused:
        error = refused.body()["error"]
        assert (refused.status, error["code"]) == (503, "host_full")
        assert int(refused.response.getheader("Retry-After")) > 0
        assert "room for 2 boxes" in error["message"]
        assert "queue is full" in error["message"]
    assert hutch.api.refused("POST", f"{working.url}/fork", {}) == (503, "host_full")
    assert working.count(FOREVER) == 1

    hutch("rm", other.id)
    with first() as made:
        assert made.body()["name"] == "first"
    assert len(hutch.boxes()) == 2
    hutch("rm", "first")
    with second() as made:
        assert made.body()["name"] == "second"
    assert working.count(FOREVER) == 1


def test_a_request_that_leaves_gives_up_its_place(hutch):
    limit(hutch, "{boxes: 1, queue: 1, wait: 1h}")
    box = hutch.create()
    hutch.api.send("POST", "/v1/boxes", {"name": "impatient"}).close()
    hutch.api.get("/v1/tiers")
    patient = ask(hutch, "patient")
    hutch("rm", box.id)
    with patient() as made:
        assert made.body()["name"] == "patient"


def test_no_box_is_made_while_memory_is_short(hutch):
    box = hutch.create()
    limit(hutch, "{free_memory: 1000T, wait: 0.1}")
    refused = hutch("run", "--", "true", code=125)
    assert "of memory, and none came free" in refused.err
    assert "Try again in 5 seconds" in refused.err
    assert box.ok("echo unharmed") == "unharmed\n"
    limit(hutch, "{free_memory: 1M}")
    hutch("run", "--", "true")


def test_a_request_that_a_stop_forbids_does_not_wait(hutch):
    limit(hutch, "{boxes: 1, queue: 0}")
    hutch.create()
    hutch("stop", "--session", "halted")
    assert hutch.api.refused("POST", "/v1/boxes", {"session": "halted"}) == (409, "stopped")
    assert hutch.api.refused("POST", "/v1/boxes", {"session": "other"}) == (503, "host_full")
