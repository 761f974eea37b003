"""What the tools, a token and a key can reach."""

import json
import signal

import pytest

from harness.box import Box
from harness.mcp import Http, Served, Stdio, request, tool_call
from harness.remote import Remote, fetch, manifest, remote
from harness.settings import until

pytestmark = [pytest.mark.one_tier, pytest.mark.once]

HARMLESS = {
    *("command", "cwd", "timeout", "code", "language", "path", "offset", "limit", "after"),
    *("content", "old_text", "new_text", "replace_all", "name", "snapshot", "box"),
}


def test_no_tool_takes_a_part_of_the_policy(hutch):
    tools = Stdio(hutch, "-e", "GIVEN=yes")
    for tool in tools.ask(request("tools/list"))["result"]["tools"]:
        assert tool["inputSchema"]["properties"].keys() <= HARMLESS
        for key in "image", "allow", "secrets", "user", "root", "mounts", "limits", "env", "labels":
            assert f"unknown key '{key}'" in tools.fails(tool["name"], **{key: "root"})
    assert tools.ok("run", command="echo $GIVEN $USER", box=tools.fork()) == "yes user\n"
    tools.close()


def test_tools_reach_only_the_served_box_and_their_own_copies(hutch, box):
    stranger = hutch.create("--name", "other", "--label", f"hutch.mcp={box.id}")
    users_fork = hutch("fork", box.id).out.strip()
    hutch("snapshot", box.id, "users")
    tools, neighbour = Stdio(hutch, "--box", box.id), Stdio(hutch, "--box", "other")
    neighbour.ok("snapshot", name="theirs")
    for target in stranger.id, "other", users_fork, neighbour.fork(), f"../{stranger.id}":
        assert "no fork" in tools.fails("run", command="touch reached", box=target)
        assert "no fork" in tools.fails("discard", box=target)
    for name in "users", "theirs", f"mcp-{stranger.id}-theirs":
        assert "no snapshot" in tools.fails("restore", snapshot=name)
        assert "no snapshot" in tools.fails("discard", snapshot=name)
    assert "cannot be discarded" in tools.fails("discard", box=box.id)
    assert stranger.ok("ls") == ""
    tools.ok("run", command="touch reached", box=tools.fork(box=tools.fork()))

    tools.ok("snapshot", name="base")
    names = {snapshot["name"] for snapshot in hutch.api.items("/v1/snapshots")}
    assert names == {"users", f"mcp-{stranger.id}-theirs", f"mcp-{box.id}-base"}
    tools.close()
    neighbour.close()
    assert box.show()["state"] == "running"


def test_copies_are_bounded_even_side_by_side(hutch):
    tools = Stdio(hutch)
    first = tools.fork()
    for n in range(10):
        tools.send(tool_call("fork", n, box=first))
        tools.send(tool_call("snapshot", f"s{n}", name=f"s{n}"))
    forks = [tools.receive(id=n)["result"] for n in range(10)]
    snapshots = [tools.receive(id=f"s{n}")["result"] for n in range(10)]
    assert [sum(not x["isError"] for x in results) for results in (forks, snapshots)] == [3, 8]
    assert len(hutch.boxes()) == 5
    assert first in tools.fails("fork")
    tools.ok("discard", box=first)
    tools.fork()
    taken = next(f"s{n}" for n in range(10) if not snapshots[n]["isError"])
    assert "already" in tools.fails("snapshot", name=taken)
    tools.ok("discard", snapshot=taken)
    tools.ok("snapshot", name="last")
    assert tools.close().err.count("hutch snapshots rm mcp-") == 8
    assert hutch.boxes() == []


def test_a_fork_keeps_no_grant_that_the_user_takes_back(hutch, world):
    site = world.http("site.example")
    box = hutch.create("--allow", site.pin)
    users_fork = Box(hutch.api, hutch("fork", box.id).out.strip())
    tools = Stdio(hutch, "--box", box.id)
    fork = tools.fork()
    hutch("allow", box.id, "more.example")
    hutch.refused("revoke", box.id, "never.example")
    assert "hello" in tools.ok("run", command=f"curl -s {site.url}", box=fork)
    hutch("revoke", box.id, "site.example")
    assert "a grant was taken" in tools.fails("run", command="true", box=fork)
    assert "denied" in tools.fails("run", command=f"curl -s {site.url}", box=tools.fork())
    assert "hello" in users_fork.ok(f"curl -s {site.url}")
    tools.ok("discard", box=fork)
    tools.close()


def test_a_token_is_for_one_box_while_it_is_served(hutch, box):
    other = Served(hutch)
    served = Served(hutch, "--box", box.id)
    origin = served.endpoint.removesuffix(f"/mcp/{box.id}")
    assert origin.startswith("http://127.0.0.1:")
    by_header = Http(served.endpoint, served.token)
    assert by_header.ok("run", command="hostname") == served.tools.ok("run", command="hostname")

    preview = hutch.api.post(f"{box.url}/ports/80")["token"]
    for wrong in other.token, preview, served.token[:-1], "0" * 44:
        assert Http(served.endpoint, wrong).refusal() == (401, "bad_token")
        assert Http(f"{served.endpoint}/{wrong}").refusal() == (401, "bad_token")
    assert Http(served.endpoint).refusal() == (401, "bad_key")
    as_key = Remote(hutch, origin, served.token)
    assert as_key.refused("POST", f"{box.url}/allow", {"allow": ["a.example"]}) == (401, "bad_key")
    for route in "lease", "lines":
        assert Http(f"{served.endpoint}/{route}", served.token).refusal() == (401, "bad_key")
    assert served.tools.refusal(Origin="http://evil.example") == (403, "foreign_site")
    assert served.tools.refusal(Host="evil.example") == (403, "foreign_site")

    with as_key.send("POST", f"/mcp/{box.id}", tool_call("run", command="sleep 86400")):
        until("it runs", lambda: box.count("sleep 86400"))
        served.process.send_signal(signal.SIGINT)
        assert hutch.finish(served.process).code == 0
        until("it has ended", lambda: not box.count("sleep 86400"))
    assert served.tools.refusal() == (401, "bad_token")
    assert other.tools.ok("run", command="echo on") == "on\n"
    other.close()


def test_a_key_serves_its_own_boxes(hutch):
    manifest(hutch)
    ours, theirs = remote(hutch, "--principal", "a"), remote(hutch, "--principal", "b")
    box = ours.create(name="work")
    tools = Http(f"{ours.url}/mcp/work", ours.key)
    tools.ok("write", path="f", content="kept")
    tools.ok("snapshot", name="s")
    fork = tools.fork()
    tools.ok("run", command="rm f")
    tools.ok("restore", snapshot="s")
    assert box.ok("cat f") == Box(ours, fork).ok("cat f") == "kept"
    for name in "work", box.id, fork:
        assert Http(f"{ours.url}/mcp/{name}", theirs.key).refusal() == (404, "no_such_box")
    assert Http(f"{tools.url}/{ours.key}").refusal() == (401, "bad_token")
    done = hutch("mcp", "--box", box.id, env=theirs.env, code=125)
    done.assert_refusal("no box")

    stdio = Stdio(hutch, env=ours.env)
    assert stdio.ok("run", command="echo far") == "far\n"
    stdio.close()
    served = Served(hutch, "--box", "work", env=ours.env)
    assert served.tools.ok("read", path="f") == "     1\tkept\n"
    assert sorted(hutch.boxes()) == sorted([box.id, fork])

    hutch("key", "revoke", ours.key)
    assert tools.refusal() == (401, "bad_key")
    assert served.tools.refusal() == (401, "bad_token")
    assert hutch.finish(served.process).code == 125
    refused = fetch(tools.url, "POST", json.dumps(request("ping")))
    assert refused.headers["WWW-Authenticate"] == "Bearer"
