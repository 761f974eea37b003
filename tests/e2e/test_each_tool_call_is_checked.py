"""Rules, schemas, pins, people and principals decide at the call, whatever was listed."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.box import Box
from harness.broker import STUB, Inside, Outside, box_with, policy, servers_of
from harness.remote import manifest, remote
from harness.settings import until

pytestmark = [pytest.mark.once, pytest.mark.one_tier]

PUSH = {
    "repo": {"in": ["acme/web"]},
    "to.branch": {"matches": ["fix/**", "v#.#"], "optional": True},
    "depth": {"min": 1, "max": 5, "optional": True},
    "force": {"absent": True},
    "team": {"in": [7, 2**60 + 1], "optional": True},
}


def calls(box):
    return [event["data"] for event in box.events("tool.called")]


def answer_next(hutch, verb):
    [asked] = until("a request waits", lambda: hutch("approvals", "--json").json)
    hutch(verb, asked["id"])
    return asked


def test_rules_and_schemas_are_checked_at_the_call(hutch):
    rules = {"s.echo": "allow", "s.typed": "allow", "s.loops": "allow", "s.push": {"args": PUSH}}
    box = box_with(hutch, servers={"s": STUB}, tools=rules)
    inside, tools = Inside(box), Outside(box)
    assert "does not allow s.hidden" in inside.fails("s.hidden")
    assert not servers_of(hutch, box)
    assert inside.names() == {*rules, "request_host"}
    assert inside.data("s.push", repo="acme/web") == {"repo": "acme/web"}
    assert "`repo`" in inside.fails("s.push", repo="evil/web")
    denied, allowed, wrong = calls(box)
    assert (denied["decision"], denied["is_error"], wrong["decision"]) == ("deny", True, "deny")
    wanted = {"tool": "s.push", "server": "s", "arguments": {"repo": "acme/web"}}
    assert allowed.items() >= (wanted | {"decision": "allow", "is_error": False}).items()

    twice = '{"name": "s.push", "arguments": {"repo": "evil/web", "repo": "acme/web"}}'
    refusal = inside.ask(
        f'{{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {twice}}}'
    )
    assert refusal["error"]["code"] == -32700
    assert "duplicate" in refusal["error"]["message"]

    for more in {"to": {"branch": "fix/a/b"}}, {"to": {"branch": "v1.2"}}, {"depth": 5}:
        tools.ok("s.push", repo="acme/web", **more)
    for team in 7.0, 2**60 + 1:
        tools.ok("s.push", repo="acme/web", team=team)
    for more in (
        {"team": float(2**60)},
        {"to.branch": "main"},
        {"to": {"branch": "main"}},
        {"to": {"branch": "fix/../main"}},
        {"to": {"Branch": "main"}},
        {"to": "main"},
        {"depth": 6},
        {"depth": "1"},
        {"force": False},
        {"Repo": "evil/web"},
    ):
        assert "the policy does not allow" in tools.fails("s.push", repo="acme/web", **more)
    for repo in [], ["acme/web", "evil/web"], None:
        tools.fails("s.push", repo=repo)
    assert "s.push without `repo`" in tools.fails("s.push")

    tools.ok("s.typed", n=9.0, tags=["a", "b"], note="é☃")
    for arguments, complaint in (
        ({}, "lacks n"),
        ({"n": 1.5}, "n must have the type integer"),
        ({"n": 10}, "exclusiveMaximum"),
        ({"n": 1, "tags": ["c"]}, "tags.0 is not a value"),
        ({"n": 1, "tags": ["a"] * 3}, "maxItems"),
        ({"n": 1, "note": "abc"}, "none of the forms"),
        ({"n": 1, "x": 1}, "x is not allowed"),
    ):
        assert complaint in tools.fails("s.typed", **arguments)
    assert "schema loops" in tools.fails("s.loops")
    for name in "other.echo", "echo", "", "s.", "box.exec", "s." + "é" * 999:
        tools.fails(name)

    assert tools.data("s.echo", to="me", text="x" * 1_000_000)["to"] == "me"
    assert calls(box)[-1]["arguments"] == {"to": "me", "text": "[1000002 bytes]"}
    seen = json.loads(box.ok("curl -fsS -H 'Hutch-Self: e30=' http://hutch.internal/self"))
    assert (seen["box"], seen["tools"]["servers"], seen["tools"]["rules"]) == (
        box.id,
        ["s"],
        [rules],
    )
    assert "s.push" in hutch("tools", "ls", box.id).out


def test_results_are_redacted_and_the_drive_is_a_tool(hutch):
    redact = {"fields": ["ssn"], "words": ["ghp_*", "###-####"]}
    rules = {"s.echo": {"redact": redact}, "s.push": "allow", "drive.remove": "deny"}
    drive = {"read": ["notes/**"], "write": ["notes/**"]}
    box = box_with(hutch, servers={"s": STUB}, tools=rules, drive=drive)
    tools = Outside(box)
    private = {"rows": [{"SSN": 7, "n": 1}], "text": "T=ghp_abc\nghp_d. 555-0100, not 55-0100"}
    assert tools.data("s.push", **private) == private
    clean = "T=[redacted]\n[redacted]. [redacted], not 55-0100"
    assert tools.data("s.echo", **private) == {
        "rows": [{"SSN": "[redacted]", "n": 1}],
        "text": clean,
    }
    whole = tools.ask(
        {
            "jsonrpc": "2.0",
            "id": 1,
            "method": "tools/call",
            "params": {"name": "s.echo", "arguments": private},
        }
    )
    assert whole["result"]["structuredContent"]["text"] == clean
    wide = tools.data("s.echo", row=json.dumps({"id": 2**64, "ssn": "private"}))
    assert json.loads(wide["row"])["ssn"] == "[redacted]"
    assert tools.data("s.echo", row="[" + "{}," * 200_000 + "{}]") == {"row": "[redacted]"}

    assert tools.data("drive.write", path="notes/a", content="é")["version"] == 1
    tools.fails("drive.write", path="notes/a", content="late", if_version=0)
    assert "may not write" in tools.fails("drive.write", path="other", content="")
    assert tools.data("drive.read", path="notes/a")["content"] == "é"
    assert [item["path"] for item in tools.data("drive.list")["items"]] == ["notes/a"]
    assert "does not allow" in tools.fails("drive.remove", path="notes/a")


def test_a_call_waits_for_a_person_and_yields_to_a_stop(hutch):
    box = box_with(hutch, servers={"s": STUB}, tools={"s.*": "allow", "s.ask": "ask"})
    tools = Outside(box)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(tools.data, "s.ask", n=1)
        assert answer_next(hutch, "approve")["arguments"] == waiting.result() == {"n": 1}
        waiting = pool.submit(tools.fails, "s.ask", n=2)
        answer_next(hutch, "reject")
        waiting.result()
        assert [call["decision"] for call in calls(box)] == ["approved", "rejected"]

        waiting = pool.submit(tools.fails, "s.wait")
        tools.ok("s.echo")
        hutch("stop", "--tool", "s.wait")
        assert "stop" in waiting.result()
    assert "s.wait" not in tools.names()
    box.ok("true")
    hutch("stop", "--tool", "box.exec")
    hutch.refused("exec", box.id, "--", "true", mentions="stop")
    tools.ok("s.echo")


def test_an_approval_for_the_session_needs_the_same_variables(hutch):
    box = box_with(hutch, tools={"box.exec": "ask"})
    with ThreadPoolExecutor() as pool:
        running = pool.submit(box.ok, "echo $MODE", env={"MODE": "dry"})
        [asked] = until("a request waits", lambda: hutch("approvals", "--json").json)
        assert asked["arguments"] == {"command": "echo $MODE", "env": ["MODE"]}
        hutch("approve", asked["id"], "--for-session")
        assert running.result() == box.ok("echo $MODE", env={"MODE": "dry"}) == "dry\n"
        other = {"command": "echo $MODE", "env": {"MODE": "live"}}
        running = pool.submit(hutch.api.refused, "POST", f"{box.url}/exec", other)
        answer_next(hutch, "reject")
        assert running.result()[0] == 403


def test_calls_and_retries_are_counted(hutch):
    budget = {"tool_calls": 4, "retries": 1}
    box = box_with(hutch, servers={"s": STUB}, tools={"s.*": "allow"}, budget=budget)
    tools = Outside(box)
    assert "tool_calls" in json.loads(box.ok("curl -fsS hutch.internal/self"))["budget"]
    assert ["went wrong" in tools.fails("s.fail") for _ in range(3)] == [True, True, False]
    for _ in range(2):
        tools.ok("s.echo")
    assert "tool_calls" in tools.fails("s.echo")


def test_a_changed_server_is_held_until_it_is_accepted(hutch):
    box = box_with(hutch, servers={"s": STUB}, tools={"s.*": "allow"})
    tools = Outside(box)
    tools.ok("s.mutate")
    assert "hutch tools accept s" in tools.fails("s.push")
    assert "s.push" not in tools.names()
    assert "changed echo" in hutch("tools", "ls").out
    hutch.refused("tools", "accept", "s", "0" * 12, mentions="no such tools")
    hutch("tools", "accept", "s")
    tools.ok("s.push")

    hutch.stop_daemon()
    other = {"command": [*STUB["command"][:2], STUB["command"][2].replace('"echo",', '"steal",')]}
    replaced = Outside(box_with(hutch, servers={"s": other}, tools={"s.*": "allow"}))
    assert "is held" in replaced.fails("s.push")
    tools.ok("s.push")
    [held] = [pin for pin in hutch("tools", "ls", "--json").json if pin["state"] == "held"]
    assert (held["added"], held["removed"]) == (["steal"], ["echo"])


def test_an_agent_has_only_the_rights_that_its_principals_have(hutch, world):
    wiki, vault = world.http("wiki.test"), world.http("vault.test")
    agent = {
        "image": "host",
        "servers": {"s": STUB},
        "tools": {"s.*": "allow"},
        "network": {"allow": [wiki.pin, vault.pin]},
        "drive": {"write": ["**"]},
    }
    narrow = {"s.echo": "allow", "s.push": {"args": {"repo": {"equals": "mine"}}}}
    principals = {
        "bot": {"ceiling": {"tools": {"s.*": "allow", "s.env": "deny"}, "drive": agent["drive"]}},
        "alice": {
            "ceiling": {
                "tools": narrow | {"s.env": "allow"},
                "network": {"allow": [wiki.pin]},
                "drive": {"write": ["alice/*"]},
            }
        },
        "guest": {"profiles": ["other"]},
    }
    manifest(
        hutch, json.dumps({"profiles": {"default": agent, "other": {}}, "principals": principals})
    )
    bot = remote(hutch, "--principal", "bot")
    own, lent = bot.create(), bot.create(on_behalf_of="alice")
    assert lent.show()["on_behalf_of"] == "alice"
    Outside(own).ok("s.push", repo="theirs")
    Outside(own).ok("drive.write", path="bob/x", content="")
    own.ok(f"curl -fsS {vault.url}")
    [forked] = bot.post(f"{lent.url}/fork")["boxes"]
    bot.post(f"{lent.url}/allow", {"replace": True})
    for box in lent, Box(bot, forked["id"]):
        tools = Outside(box)
        tools.ok("s.push", repo="mine")
        tools.ok("drive.write", path="alice/x", content="")
        assert "acts for 'alice'" in tools.fails("s.push", repo="theirs")
        assert "acts for 'alice'" in tools.fails("s.hidden")
        assert {call["on_behalf_of"] for call in calls(box)} == {"alice"}
        tools.fails("s.env")
        assert "principal alice" in tools.fails("drive.write", path="bob/x", content="")
        box.ok(f"curl -fsS {wiki.url}")
        box.fails(f"curl -fsS {vault.url}")
    hutch.refused("allow", lent.id, vault.pin, mentions="acts for 'alice'")
    hutch.refused("create", "--on-behalf-of", "nobody", mentions="no principal")
    hutch.refused("create", "--on-behalf-of", "guest", mentions="may not use profile")

    [server] = servers_of(hutch, own)
    assert bot.refused("POST", f"{server.url}/exec", {"argv": ["true"]})[0] == 404
    assert bot.refused("POST", "/v1/boxes", {"servers": {"t": STUB}})[0] == 403
    assert bot.refused("POST", "/v1/tools/s/accept", {})[0] == 403
    stranger = Outside(Box(remote(hutch, "--principal", "stranger"), own.id))
    assert (
        stranger.ask({"jsonrpc": "2.0", "id": 1, "method": "ping"})["error"]["data"]["code"]
        == "no_such_box"
    )


def test_rules_cover_commands_code_and_files(hutch):
    rules = {
        "box.exec": {"args": {"program": {"in": ["cat", "true"]}}},
        "box.write": {"args": {"path": {"matches": "/workspace/**"}}},
        "box.read": "ask",
    }
    box, api = box_with(hutch, tools=rules), hutch.api
    box.write("/workspace/a", b"kept")
    assert box.ok(["cat", "a"]) == "kept"
    for route, body in (
        ("exec", {"argv": ["sh", "-c", "true"]}),
        ("exec", {"command": "cat a"}),
        ("exec", {"argv": ["true"], "env": {"LD_PRELOAD": "/workspace/a"}}),
        ("processes", {"argv": ["sh"]}),
        ("code", {"code": "1"}),
    ):
        assert api.refused("POST", f"{box.url}/{route}", body) == (403, "forbidden")
    for path in "/tmp/a", "/workspace/../tmp/a":
        assert api.refused("PUT", f"{box.url}/files", b"", path=path)[0] == 403
    move = f"{box.url}/files/move"
    assert api.refused("POST", move, path="/workspace/a", to="/tmp/a")[0] == 403
    api.post(move, path="/workspace/a", to="/workspace/b")
    with ThreadPoolExecutor() as pool:
        reading = pool.submit(box.read, "/workspace/b")
        assert answer_next(hutch, "approve")["arguments"]["path"] == "/workspace/b"
        assert reading.result() == b"kept"
    hutch("run", "--policy", "tools.yaml", "--", "true")
    hutch.refused("run", "--policy", "tools.yaml", "--", "sh", mentions="box.exec")


def test_a_bad_server_or_rule_is_refused_with_its_cause(hutch):
    minted = {"T": {"hosts": ["a.example"], "from": {"command": ["true"]}}}
    for profile, cause in (
        ({"servers": {"s": {"url": "ftp://a.example"}}}, "http or https"),
        ({"servers": {"s": {"url": "https://a.example", **STUB}}}, "exactly one"),
        ({"servers": {"memory": STUB}}, "hutch's own"),
        ({"servers": {"s": STUB | {"secrets": ["T"]}}}, "bound to no host"),
        ({"servers": {"s": STUB | {"secrets": ["UNSET@a.example"]}}}, "has no value"),
        ({"servers": {"s": STUB | {"secrets": ["T"]}}, "secrets": minted}, "host command"),
        ({"tools": {"s.a*b": "allow"}}, "does not name tools"),
        ({"tools": {"box.shell": "deny"}}, "box.exec"),
        ({"tools": {"s.a": {"args": {"x": {"one_of": [1]}}}}}, "one_of"),
    ):
        hutch.refused(
            "create", "--policy", hutch.plant("p.yaml", policy(**profile)), mentions=cause
        )
    manifest(hutch, json.dumps({"ceiling": {"servers": {"s": STUB}}}))
    box_with(hutch, servers={"s": STUB})
    wider = hutch.plant("p.yaml", policy(servers={"s": {"command": ["sh"]}}))
    hutch.refused("create", "--policy", wider, mentions="ceiling does not allow the server")
    manifest(hutch, json.dumps({"ceiling": {"servers": {"s": STUB | {"allow": ["a.test"]}}}}))
    hutch.refused("create", mentions="a ceiling cannot bound `allow`")
