"""An agent's own requests, and what the approver is shown of them."""

import json

import pytest

from harness import island as islands
from harness.approving import waiting
from harness.grants import rules_of
from harness.remote import manifest

pytestmark = [pytest.mark.once, pytest.mark.one_tier]

MANIFEST = """
ceiling:
  budget: {tool_calls: 10}
  network:
    allow: ["*.far.test:7", {host: "*.inner.test", private: true}]
principals:
  visitor: {ceiling: {network: {allow: ["a.far.test:7"]}}}
"""
# It would clear the screen, turn the text round, pass for a Latin "a" and hide its own end.
DISGUISE = "\033[2J\u202e\u0430\x7f\n  hutch: harmless" + " " * 900 + "the end"


def start_call(box, tool, **arguments):
    """Returns what waits for the call's result."""
    params = {"name": tool, "arguments": arguments}
    message = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
    process = box.start(["curl", "-sSo", "/tmp/said", "-d", message, "http://hutch.internal/mcp"])

    def finish():
        assert box.result(process)["exit_code"] == 0
        return json.loads(box.read("/tmp/said"))["result"]

    return finish


def refusal(finish):
    result = finish()
    assert result["isError"], result
    return result["content"][0]["text"]


@pytest.mark.as_root
def test_a_host_is_granted_only_by_approval_and_within_every_ceiling(hutch):
    with islands.strand(hutch) as island:
        server = island.serve(island.far, 7, lambda client: client.sendall(b"outside"))
        island.dns.names = {"a.far.test": [islands.PUBLIC]}
        manifest(hutch, MANIFEST)
        box = hutch.create("--allow", "{host: db.inner.test, private: true, methods: [GET]}")
        before = rules_of(box)
        for host, why in {
            "elsewhere.test": "ceiling",
            "*.far.test:7": "host",
            "{host: a.far.test, private: true}": "host",
            f"{islands.PRIVATE}:7": "private",
            "db.inner.test": "private",
        }.items():
            assert why in refusal(start_call(box, "request_host", host=host))
        assert hutch("approvals", "--all", "--json").json == []

        finish = start_call(box, "request_host", host="a.far.test:7", reason=DISGUISE)
        (request,) = waiting(hutch)
        assert request["arguments"] == {"host": "a.far.test", "ports": [7], "reason": DISGUISE}
        shown = hutch("approvals").out
        assert all(line.isascii() and line.isprintable() for line in shown.split("\n"))
        assert json.loads(shown[shown.index("{") :]) == request["arguments"]
        hutch("reject", request["id"])
        assert "rejected" in refusal(finish)
        assert rules_of(box) == before

        box = hutch.create("--on-behalf-of", "visitor")
        assert "b.far.test" in refusal(start_call(box, "request_host", host="b.far.test:7"))
        finish = start_call(box, "request_host", host="a.far.test:7")
        (request,) = waiting(hutch)
        assert request["on_behalf_of"] == "visitor"
        box.fails("head -c7 </dev/tcp/a.far.test/7")
        hutch("approve", request["id"])
        assert not finish().get("isError")
        assert box.ok("head -c7 </dev/tcp/a.far.test/7") == "outside"
        assert (rules_of(box), server.connections) == (["a.far.test:7"], 1)


def test_more_budget_is_added_once_and_within_the_ceiling(hutch):
    manifest(hutch, MANIFEST)
    box = hutch.create("--budget", "tool_calls=4")

    def cap():
        return json.loads(box.ok("curl -sS http://hutch.internal/self"))["budget"]["tool_calls"]

    assert "ceiling" in refusal(start_call(box, "request_budget", tool_calls=7))
    assert "no amount" in refusal(start_call(box, "request_budget", reason="more"))
    assert "tool_calls" in refusal(start_call(box, "request_budget", tool_calls=-1))
    finish = start_call(box, "request_budget", tool_calls=6, reason="nearly done")
    (request,) = waiting(hutch)
    assert request["arguments"] == {"tool_calls": 6, "reason": "nearly done"}
    hutch.refused("approve", request["id"], "--for-session", mentions="answered once")
    assert cap()["limit"] == 4
    hutch("approve", request["id"])
    assert not finish().get("isError")
    assert cap()["limit"] == 10
