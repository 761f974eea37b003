"""Brokered calls and their retries are counted, and a tool server spends its client's dollars."""

import json

import pytest

from harness import models
from harness.forks import fork
from harness.models import budget
from harness.settings import until

pytestmark = [pytest.mark.once, pytest.mark.one_tier]

# Its one tool fetches a URL, and fails if that does.
SERVER = """
import json, sys, urllib.request
for message in map(json.loads, sys.stdin):
    result = {"protocolVersion": "2025-06-18", "capabilities": {}}
    if message["method"] == "tools/list":
        result = {"tools": [{"name": "get", "inputSchema": {"type": "object"}}]}
    if message["method"] == "tools/call":
        try:
            urllib.request.urlopen(message["params"]["arguments"]["url"])
            result = {"content": []}
        except OSError as error:
            result = {"content": [{"type": "text", "text": str(error)}], "isError": True}
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
"""


@pytest.fixture
def search(hutch, world):
    models.price(hutch)
    return world.http("search.test")


def create(hutch, search, caps, server=None):
    servers = {"web": (server or {"command": ["python3", "-c", SERVER]}) | {"allow": [search.pin]}}
    profiles = {"default": {"servers": servers, "tools": {"web.get": "allow"}}}
    policy = hutch.plant("policy.yaml", json.dumps({"profiles": profiles}))
    return hutch.create("--policy", policy, "--budget", caps, "--workflow", "w")


def calling(tool, **arguments):
    params = {"name": tool, "arguments": arguments}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    return ["curl", "-sS", "-d", json.dumps(message), "http://hutch.internal/mcp"]


def complaint(box, **arguments):
    """Empty if the call worked."""
    done = box.exec(calling("web.get", **{"url": "http://search.test"} | arguments))
    result = json.loads(done["stdout"])["result"]
    text = result["content"][0]["text"] if result.get("isError") else ""
    assert (done["reason"] == "budget") == ("the budget" in text)
    return text


def test_calls_and_retries_are_shared_with_forks_and_can_be_asked_for(hutch, search):
    parent = create(hutch, search, "tool_calls=7,retries=2")
    (child,) = fork(hutch, parent)
    working = search.answer
    search.answer = lambda request: request.reply(status=500)
    assert "500" in complaint(parent, a=1, b=2)
    assert "500" in complaint(child, b=2, a=1)
    assert "500" in complaint(parent, a=2)
    search.answer = working
    assert [complaint(parent, a=2) for _ in range(2)] == ["", ""]
    assert "retries=2" in complaint(child, a=1, b=2)

    hutch.crash()
    hutch.daemon()
    for box in parent, child:
        box.until("curl -fsS hutch.internal/self")
    assert "retries=2" in complaint(parent, a=1, b=2)
    assert [complaint(box) for box in (parent, child)] == ["", ""]
    assert "tool_calls=7" in complaint(parent)
    assert len(search.requests) == 7
    told = json.loads(child.ok("curl -fsS hutch.internal/self"))["budget"]
    assert told["tool_calls"] == {"limit": 7, "used": 7, "left": 0, "scope": "box"}

    asking = child.start(calling("request_budget", tool_calls=2, reason="Nearly there"))
    (request,) = until("it has asked", lambda: hutch.api.items("/v1/approvals"))
    hutch("approve", request["id"])
    child.result(asking)
    assert budget(parent)["tool_calls"]["limit"] == 9
    hutch("budget", "--tool", "web.get", "tool_calls=8")
    assert complaint(child) == ""
    assert "of tool web.get" in complaint(child)


def test_a_refusal_marks_the_commands_that_ran_then_and_no_later_one(hutch, search):
    box = create(hutch, search, "tool_calls=0")
    earlier = box.start("until [ -e /tmp/go ]; do sleep 0.05; done")
    assert "tool_calls=0" in complaint(box)
    assert box.exec("touch /tmp/go")["reason"] == "exited"
    assert box.result(earlier)["reason"] == "budget"


def fetch(box):
    done = box.exec(calling("web.get", url="http://search.test"))
    return json.loads(done["stdout"])["result"].get("isError", False), done["reason"]


def test_a_tool_server_spends_the_dollars_and_bytes_of_the_box_that_it_serves(hutch, search):
    box = create(hutch, search, "usd=0.005")
    assert [fetch(box) for _ in range(2)] == [(False, "exited"), (True, "budget")]
    assert (len(search.requests), models.spent(box)) == (1, 0.004)
    assert hutch("budget", "--workflow", "w", "--json").json["usd"]["used"] == 0.004
    assert [event["data"]["cap"] for event in box.events("budget.exhausted")] == ["usd"]

    until("its bytes are counted", lambda: budget(box)["net"]["used"])
    hutch("budget", box.id, "usd=1", f"net={budget(box)['net']['used']}")
    assert (fetch(box), len(search.requests)) == ((True, "budget"), 1)
    hutch("budget", box.id, "net=1M")
    assert fetch(box) == (False, "exited")


def test_the_messages_to_a_remote_server_are_on_its_clients_budget(hutch, search):
    def answer(request):
        message = json.loads(request.body)
        tools = [{"name": "get", "inputSchema": {"type": "object"}}]
        result = {"protocolVersion": "2025-06-18", "capabilities": {}, "tools": tools}
        reply = {"jsonrpc": "2.0", "id": message.get("id"), "result": result | {"content": []}}
        request.reply(json.dumps(reply), headers={"Content-Type": "application/json"})

    search.answer = answer
    box = create(hutch, search, "usd=1", {"url": search.url})
    assert fetch(box) == (False, "exited")
    sent = len(search.requests)
    assert models.spent(box) == pytest.approx(0.004 * sent)
    until("its bytes are counted", lambda: budget(box)["net"]["used"])
    hutch("budget", box.id, "usd=0")
    assert (fetch(box), len(search.requests)) == ((True, "budget"), sent)
