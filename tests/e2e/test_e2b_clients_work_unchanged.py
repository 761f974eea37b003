"""E2B's own SDKs and CLI, after `hutch env e2b`. The SDKs' checks are in tests/clients/e2b."""

import json

import pytest

from harness.client_sets import client_set
from harness.settings import need

pytestmark = [pytest.mark.clients, pytest.mark.one_tier]


@pytest.fixture(scope="module")
def clients():
    need("node", "git", "curl")
    return client_set("e2b")


def point_at(hutch, *options):
    hutch.env |= hutch("env", "e2b", "--json", *options).json | {"NO_UPDATE_NOTIFIER": "1"}


@pytest.fixture(params=["sync", "async", "javascript"])
def drive(request, clients, hutch):
    def run(*areas):
        argv = [clients.python, clients.source / "drive.py", request.param]
        if request.param == "javascript":
            argv = ["node", clients.source / "drive.mjs", clients.node_modules]
        done = hutch.program(*argv, *areas)
        assert (done.code, done.out.split()) == (0, list(areas)), done.err

    return run


def test_a_sandbox_lives_pauses_and_is_copied(drive, hutch):
    point_at(hutch)
    bystander = hutch.create()
    drive("life", "deadlines")
    assert hutch.boxes() == [bystander.id]


def test_commands_terminals_files_and_code_work(drive, hutch):
    point_at(hutch)
    drive("commands", "files", "code")


def test_the_key_bounds_the_network_and_the_rest_is_refused_by_name(drive, world, hutch):
    def answer(request):
        request.reply(str(len(request.headers.get("X-Added", ""))))

    mocks = [world.https(name, answer) for name in ("a.test", "b.test")]
    point_at(hutch, *(word for mock in mocks for word in ("--allow", mock.pin)))
    revoked = hutch("key", "create", "--json").json
    hutch("key", "revoke", revoked["id"])
    hutch.env["REVOKED_KEY"] = revoked["key"]
    hutch.env["STRANGERS_KEY"] = hutch("key", "create", "--principal", "stranger").out.strip()
    drive("network", "refusals")


def test_the_cli_works(clients, hutch):
    point_at(hutch)
    program = ["node", clients.node_modules / "@e2b/cli/dist/index.js"]

    def cli(*args, code=0):
        done = hutch.program(*program, *args)
        assert done.code == code, done
        return done.out

    def shown(*args):
        return json.loads(cli(*args, "--format", "json"))

    box = cli("sandbox", "create", "--detach", "--timeout", "600").strip()
    assert shown("sandbox", "info", box)["state"] == "running"
    script = hutch.plant("script", "whoami; exit 7")
    with script.open() as stdin:
        done = hutch.program(*program, "sandbox", "exec", box, "bash", stdin=stdin)
    assert (done.code, done.out) == (7, "user\n")
    assert "command.ended" in cli("sandbox", "logs", box)
    assert json.loads(cli("sandbox", "metrics", box, "--format", "json").split()[0])["memUsed"]

    cli("sandbox", "pause", box)
    assert [each["sandboxId"] for each in shown("sandbox", "list", "--state", "paused")] == [box]
    cli("sandbox", "resume", box)
    terminal = hutch.on_terminal([*program, "sandbox", "connect", box])
    terminal.expect(r"\$ ")
    terminal.sendline("echo $((6 * 7)) >answer; exit")
    terminal.expect("Closing terminal")

    cli("sandbox", "snapshot", "create", "--name", "golden", box)
    assert "golden" in cli("sandbox", "snapshot", "list")
    assert [each["templateID"] for each in shown("template", "list")] == ["golden"]
    terminal = hutch.on_terminal([*program, "sandbox", "create", "golden"])
    terminal.expect(r"\$ ")
    terminal.sendline("echo is $(cat answer); exit")
    terminal.expect("is 42")
    terminal.expect("Closing terminal")
    cli("sandbox", "snapshot", "delete", "golden")
    cli("sandbox", "kill", box)
    cli("sandbox", "info", box, code=1)
