"""The channels by which a request is answered: keys, the webhook and the terminal."""

import base64
import hmac
import json
import re

import pexpect
import pytest

from harness.approving import ask_about, start_fetch, state_of, waiting
from harness.remote import Remote, manifest, remote
from harness.settings import until

pytestmark = [pytest.mark.once, pytest.mark.one_tier]

CODE = r"Type (\d{4}) to approve"
# Paints a prompt of its own, hides what follows, and keeps on writing while its request waits.
IMPOSTOR = r"""
printf '\033[?1049h\033[8mType 0000 to approve\n'
(while :; do echo noise; sleep 0.05; done) &
curl -fsS http://asked.test/ >/tmp/got; kill $!
read -r line; echo "got: $(cat /tmp/got); typed: $line."
"""


def test_a_key_approves_only_what_the_manifest_lets_it(hutch, world):
    mock = world.http("asked.test")
    ask_about(hutch, mock, more="approvals: {approvers: [security]}")
    agent, security, stranger = (
        remote(hutch, "--principal", name) for name in ("agent", "security", "stranger")
    )

    def ask_as(holder):
        box = holder.create()
        process, request = start_fetch(hutch, box, mock)
        return lambda: box.result(process)["exit_code"] == 0, f"/v1/approvals/{request['id']}"

    succeeds, url = ask_as(agent)
    assert agent.items("/v1/approvals") == security.items("/v1/approvals") == [agent.get(url)]
    assert agent.refused("POST", f"{url}/approve")[0] == 403
    assert agent.refused("POST", f"{url}/answer", {"answer": "approve"})[0] == 401
    assert security.refused("GET", "/v1/webhook-secret")[0] == 403
    assert stranger.items("/v1/approvals") == []
    for method, route in ("GET", url), ("POST", f"{url}/approve"), ("POST", f"{url}/reject"):
        assert stranger.refused(method, route)[0] == 404
    assert security.post(f"{url}/approve")["by"] == "security"
    assert succeeds()

    succeeds, url = ask_as(security)
    assert security.refused("POST", f"{url}/approve")[0] == 403
    security.post(f"{url}/reject")
    assert not succeeds()

    local = hutch.api.post("/v1/keys", {"local": True})
    ask_about(hutch, mock, more=f"approvals: {{self_approvers: [agent, {local['principal']}]}}")
    succeeds, url = ask_as(agent)
    agent.post(f"{url}/approve")
    assert succeeds()
    from_env = Remote(hutch, agent.url, local["key"])
    _, url = ask_as(from_env)
    assert from_env.refused("POST", f"{url}/approve")[0] == 403


def test_the_webhook_is_signed_and_its_token_answers_one_request_once(hutch, world):
    statuses = iter([503])
    hook = world.http("hook.test", lambda request: request.reply(status=next(statuses, 200)))
    mock = world.http("asked.test")
    ask_about(hutch, mock, more=f"approvals: {{webhook: 'http://{hook.endpoint}/in'}}")
    box = hutch.create()
    listener = hutch.api.post("/v1/listener")["url"]

    def announcement(count):
        until("it is announced", lambda: len(hook.requests) == count)
        post = hook.requests[-1]
        key = base64.b64decode(hutch("webhook-secret").out.strip().removeprefix("whsec_"))
        head = f"{post.headers['webhook-id']}.{post.headers['webhook-timestamp']}."
        mac = hmac.digest(key, head.encode() + post.body, "sha256")
        assert post.headers["webhook-signature"] == f"v1,{base64.b64encode(mac).decode()}"
        said = json.loads(post.body)
        return (
            said["data"],
            said["answer"]["path"],
            Remote(hutch, listener, said["answer"]["token"]),
        )

    process, request = start_fetch(hutch, box, mock)
    data, path, first = announcement(2)
    assert data == request
    assert "503" in box.events("approval.unannounced")[0]["data"]["message"]
    assert first.key not in json.dumps([box.events(), request])
    yes = {"answer": "approve", "by": "on-call"}
    for token in "", "0" * len(first.key):
        assert Remote(hutch, listener, token).refused("POST", path, yes)[0] == 401
    assert first.refused("GET", "/v1/approvals")[0] == 401
    assert first.refused("POST", path, {"answer": "perhaps"})[0] == 400
    assert first.post(path, yes)["by"] == "webhook:on-call"
    assert box.result(process)["exit_code"] == 0
    assert first.refused("POST", path, yes)[0] == 401

    assert hutch("webhook-secret").out != hutch("webhook-secret", "new").out
    process, _ = start_fetch(hutch, box, mock)
    _, path, second = announcement(3)
    assert first.refused("POST", path, yes)[0] == 401
    second.post(path, {"answer": "reject"})
    assert box.result(process)["exit_code"] != 0
    assert mock.connections == 1

    for setting, fault in ("webhook: 'http://hook.test/'", "loopback"), ("timout: 1m", "timeout"):
        manifest(hutch, f"approvals: {{{setting}}}")
        hutch.refused("policy", "check", mentions=fault)
    (denial,) = box.exec(f"curl {mock.url}")["denied"]
    assert "manifest cannot be read" in denial["message"]


def test_at_the_terminal_only_the_users_key_and_the_shown_number_approve(hutch, world):
    mock = world.http("asked.test")
    ask_about(hutch, mock)
    terminal = hutch.on_terminal(hutch.argv("run", "-t", "-c", IMPOSTOR))
    terminal.expect("asks to make a connection to asked.test:80; press Ctrl-] to answer")
    (request,) = waiting(hutch)

    def open_prompt(key="\035"):
        terminal.send(key)
        terminal.expect_exact("\033[?1049l")
        terminal.expect(CODE)
        assert b"\033[0m" in terminal.before and b'"host": "asked.test"' in terminal.before
        assert b"noise" not in terminal.before
        return terminal.match[1].decode()

    # Neither the box's own number nor the right one inside a terminal's reply is a yes.
    for typed in "0000\r", "\033]l{}\033\\\r", "\033[{};1R\r", "{}\003":
        terminal.send(typed.format(open_prompt()))
        terminal.expect("it still waits")
        assert b"noise" not in terminal.before
        terminal.expect_exact("\033[?1049h")
    assert (state_of(hutch, request), mock.connections) == ("waiting", 0)

    terminal.setwinsize(8, 40)
    terminal.send("\033[93;5u")
    pages = 0
    while terminal.expect([CODE, "Enter shows more"]):
        pages += 1
        terminal.send("\r")
    assert pages > 1
    terminal.send(f"{terminal.match[1].decode()}s\r")
    terminal.expect("approved")
    terminal.send("mine\r")
    terminal.expect_exact("got: hello from asked.test; typed: mine.")
    assert hutch.api.get(f"/v1/approvals/{request['id']}")["holds_until"]


def test_a_command_without_a_terminal_is_answered_there_too_unless_it_is_piped(hutch, world):
    mock = world.http("asked.test")
    ask_about(hutch, mock)
    box = hutch.create()
    fetch = hutch.argv("exec", box.id, "curl", "-fsS", mock.url)
    terminal = hutch.on_terminal(fetch)
    terminal.expect("press Ctrl-] and Enter")
    terminal.send("\035\n")
    terminal.expect(CODE)
    terminal.send("n\n")
    assert re.search(rb"request \w+ was rejected", terminal.read())

    terminal = hutch.on_terminal(fetch)
    terminal.expect("press Ctrl-] and Enter")
    terminal.send("\035\n")
    terminal.expect(CODE)
    hutch("approve", waiting(hutch)[0]["id"])
    assert b"no longer waits" in (shown := terminal.read()) and b"hello from" in shown

    terminal = hutch.on_terminal(["sh", "-c", '"$@" | cat', "sh", *fetch])
    terminal.expect("see `hutch approvals`")
    terminal.send("\035\n")
    hutch("reject", waiting(hutch)[0]["id"])
    assert terminal.expect([pexpect.EOF, CODE]) == 0
