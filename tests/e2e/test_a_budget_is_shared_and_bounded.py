"""Budgets of time and bytes, and who may set a budget to what."""

import pytest

from harness.forks import fork
from harness.models import budget
from harness.remote import manifest, remote

pytestmark = [pytest.mark.once, pytest.mark.one_tier]


def limits(shown):
    caps = ("usd", "tool_calls", "retries", "time", "net")
    return {cap: shown[cap]["limit"] for cap in caps if shown[cap]["limit"] is not None}


@pytest.mark.every_tier
def test_a_box_ends_when_its_time_is_spent(hutch):
    done = hutch("run", "--json", "--budget", "time=300ms", "sleep", "infinity", code=124)
    assert (done.json["reason"], done.json["source"]) == ("budget", "host")
    assert "time=300ms" in done.json["message"]
    assert hutch("run", "--json", "--budget", "time=1h", "true").json["reason"] == "exited"


def test_time_is_added_up_over_boxes_and_stands_still_in_a_pause(hutch):
    parent = hutch.create("--budget", "time=1h", "--workflow", "w")
    paused, running = fork(hutch, parent, "-n", "2")
    apart = hutch.create()
    hutch("pause", paused.id)
    before = [budget(box)["time"]["used"] for box in (paused, running)]
    hutch.crash()
    hutch.daemon()
    assert budget(paused)["time"]["used"] == before[0]
    assert budget(running)["time"]["used"] > before[1]
    assert budget(parent)["time"]["used"] > sum(before)
    (row,) = [line for line in hutch("budget", parent.id).out.splitlines() if " time " in line]
    assert ("1h" in row, "ms" in row) == (True, False)

    hutch("budget", "--workflow", "w", "time=1ms")
    assert [box.wait()["reason"] for box in (parent, running)] == ["budget", "budget"]
    hutch.refused("run", "--workflow", "w", "true", mentions="time=1ms of workflow w")
    assert apart.ok("echo on") == "on\n"
    assert paused.show()["state"] == "paused"
    hutch("resume", paused.id, code=None)
    assert paused.wait()["reason"] == "budget"
    hutch("budget", "--workflow", "w", "time=none")
    hutch("run", "--workflow", "w", "true")


def test_bytes_are_shared_with_forks_and_survive_a_restart(hutch, world):
    mock = world.http("files.test", lambda request: request.reply(b"x" * 400_000))
    parent = hutch.create("--allow", mock.pin, "--budget", "net=1M")
    (child,) = fork(hutch, parent)
    fetch = "curl -fsS -o /dev/null files.test"
    parent.ok(fetch)
    child.ok(fetch)
    hutch("rm", child.id)
    cut = parent.exec(fetch)
    assert (cut["exit_code"] != 0, cut["reason"]) == (True, "budget")
    assert "net=1M" in cut["denied"][0]["message"]
    parent.until(f"! {fetch}")
    assert budget(parent)["net"] == {"limit": 1 << 20, "used": 1 << 20, "left": 0}

    hutch.crash()
    hutch.daemon()
    parent.until("curl -fsS hutch.internal/self")
    assert parent.exec(fetch)["reason"] == "budget"
    hutch("budget", parent.id, "net=2M")
    parent.ok(fetch)
    assert len(mock.requests) == 4


def test_the_ceiling_bounds_a_budget_and_a_key_can_only_lower_one(hutch):
    manifest(
        hutch,
        """
        ceiling: {budget: {usd: 10, net: 1G}}
        profiles:
          default: {image: host, budget: {usd: 5, retries: 3}}
        principals:
          support: {ceiling: {budget: {usd: 2}}}
        """,
    )
    own = hutch.create("--budget", "usd=8,time=2h", "--budget", "tool_calls=200")
    expected = {"usd": 8, "tool_calls": 200, "retries": 3, "time": 7200, "net": 1 << 30}
    assert limits(budget(own)) == expected
    hutch.refused("create", "--budget", "usd=11", mentions="ceiling")
    for beyond in "usd=11", "usd=none":
        hutch.refused("budget", own.id, beyond, mentions="ceiling")
    assert limits(hutch("budget", own.id, "usd=10", "--json").json)["usd"] == 10

    key = remote(hutch, "--principal", "support")
    for beyond in {"usd": 3}, {"retries": 4}:
        assert key.refused("POST", "/v1/boxes", {"budget": beyond}) == (403, "forbidden")
    theirs = key.create(budget={"retries": 1}, workflow="w")
    assert limits(budget(theirs)) == {"usd": 2, "retries": 1, "net": 1 << 30}
    for whose in {"box": theirs.id}, {"workflow": "w"}:
        assert key.post("/v1/budget", {"usd": 1}, **whose)["usd"]["limit"] == 1
        for beyond in 1.5, "none":
            assert key.refused("POST", "/v1/budget", {"usd": beyond}, **whose) == (403, "forbidden")
    assert key.refused("GET", "/v1/budget", box=own.id)[0] == 404
    assert key.refused("GET", "/v1/budget", workflow="w", principal="other")[0] == 403
    hutch("stop", theirs.id, "--freeze")
    assert key.refused("POST", "/v1/budget", {"time": 0.001}, box=theirs.id) == (409, "stopped")
    # Names are each principal's own.
    assert limits(hutch("budget", "--workflow", "w", "--json").json) == {}
    hutch("budget", "--workflow", "w", "--principal", "support", "usd=50")
    assert [limits(each) for each in budget(theirs)["within"]] == [{"usd": 50}]


def test_a_bad_budget_is_refused_with_its_cause(hutch):
    for text, mention in [
        ("5", "NAME=AMOUNT"),
        ("usds=5", "Did you mean 'usd'"),
        ("usd=-1", "a number from 0"),
        ("usd=nan", "a number from 0"),
        ("usd=none", "a number from 0"),
        ("retries=1.5", "whole number"),
        ("time=0", "a duration"),
        ("net=lots", "a size"),
    ]:
        hutch.refused("run", "--budget", text, "true", mentions=mention)
    hutch.refused("budget", "usd=1", mentions="needs one")
    hutch.refused("budget", "--tool", "a.b", "usd=1", mentions="a tool has no budget")
    hutch.refused("budget", "--tool", "a.*", "retries=1", mentions="not a pattern")
    assert limits(hutch("budget", "--tool", "a.b", "retries=1", "--json").json) == {"retries": 1}
    for prices, mention in [
        ("{models: {m: {input: 1}}}", "has no `output`"),
        ("{hosts: {a.test: {models_at: /v1, per_request: 1}}}", "either"),
    ]:
        manifest(hutch, f"prices: {prices}")
        hutch.refused("run", "true", mentions=mention)
    manifest(hutch, "prices: {models: {m: {input: 1, output: 2}}}")
    hutch("run", "--budget", "usd=0", "true")
