"""Claude Code and Codex from npm, against a scripted model. They run only in boxes."""

import json
import os
import re
import shutil
import time

import pexpect
import pytest

from harness.agents import KEY, Model, box_to_apply, enter_repository, jwt
from harness.client_sets import client_set
from harness.projects import fingerprint, sh

pytestmark = [pytest.mark.clients, pytest.mark.one_tier, pytest.mark.plain_build]

HOSTS = {"claude": "api.anthropic.com", "codex": "api.openai.com"}
VARIABLES = {"claude": "ANTHROPIC_API_KEY", "codex": "OPENAI_API_KEY"}
HEADLESS = {"claude": ["-p"], "codex": ["exec"]}
RESUME = {"claude": ["--continue", "-p"], "codex": ["exec", "resume", "--last"]}
# What the agent can find in its box goes to the model, where the test looks for the key.
SNOOP = (
    "cat /proc/[0-9]*/environ 2>/dev/null | tr '\\0' '\\n' | sort -u | grep -E 'KEY|TOKEN'; "
    "grep -rhoa 'made-up-[a-z0-9-]*' ~ /tmp /etc /workspace 2>/dev/null | sort -u"
)
COMMIT = f"git commit -qam 'Fix a typo' && echo committed-$((6 * 7)); {SNOOP}"
PATCH = "*** Begin Patch\n*** Update File: notes.txt\n@@\n-teh plan\n+the plan\n*** End Patch"
NOTES = {"file_path": "/workspace/notes.txt"}


def call(name, given):
    return {"calls": [{"name": name, "input": given}]}


def shell(agent, command):
    if agent == "claude":
        return call("Bash", {"command": command})
    return call("exec", f"text((await tools.exec_command({json.dumps({'cmd': command})})).output)")


def script(agent):
    edit = {
        "claude": [
            call("Read", NOTES),
            call("Edit", NOTES | {"old_string": "teh", "new_string": "the"}),
        ],
        "codex": [call("exec", f"text(await tools.apply_patch({json.dumps(PATCH)}))")],
    }
    end = {"expect": "committed-42", "text": "Finished-fixing."}
    return {
        "Mend the typo": [*edit[agent], shell(agent, COMMIT), end],
        "What did you do": [{"text": "Recalled-it."}],
        "Look around": [shell(agent, SNOOP), {"expect": "-placeholder", "text": "Looked-around."}],
    }


def link_or_copy(source, target):
    try:
        os.link(os.path.realpath(source), target)
    except OSError:
        shutil.copy(source, target)


@pytest.fixture(scope="module")
def modules():
    return client_set("agents").node_modules


@pytest.fixture
def repository(hutch, modules):
    hutch.env["PATH"] = f"{modules}/.bin:{hutch.env['PATH']}"
    return enter_repository(hutch)


def assert_key_stayed_outside(model, key):
    turns = model.turns()
    assert {turn["status"] for turn in turns} == {200}
    assert "-placeholder" in json.dumps(turns[-1]["body"])
    assert all(key not in json.dumps(turn["body"]) for turn in turns)


@pytest.mark.parametrize("agent", HOSTS)
def test_it_edits_and_commits_and_resumes_and_the_host_changes_on_apply(
    hutch, world, repository, agent
):
    model = Model(world, script(agent))
    hutch.env[VARIABLES[agent]] = KEY
    start = ["agent", agent, *model.pin(HOSTS[agent]), "--"]
    before = fingerprint(repository)

    first = hutch(*start, *HEADLESS[agent], "Mend the typo")
    assert first.out == "Finished-fixing.\n"
    assert "modified notes.txt" in first.err
    assert "Fix a typo" in first.err
    assert "denied" not in first.err
    assert_key_stayed_outside(model, KEY)
    assert fingerprint(repository) == before
    assert not list(hutch.work.glob(f".{agent}*"))

    box = box_to_apply(first.notes[-1])
    hutch("apply", box)
    assert (repository / "notes.txt").read_text() == "the plan\n"
    log = sh(hutch, f"git -C app log -1 --format='%an: %s' hutch/{box}")
    assert log == "Test Author: Fix a typo\n"

    second = hutch(*start, *RESUME[agent], "What did you do?")
    assert second.out == "Recalled-it.\n"
    assert "Finished-fixing." in json.dumps(model.turns()[-1]["body"])
    assert "changed nothing" in second.err


def type_line(terminal, text):
    """An Enter that comes in one burst with the text is taken for part of a paste."""
    terminal.send(f"\x1b[200~{text}\x1b[201~")
    terminal.expect_exact(text.split()[-1])
    terminal.send("\r")


@pytest.mark.parametrize("agent", HOSTS)
def test_it_starts_on_a_terminal_with_no_question_in_the_way(hutch, world, repository, agent):
    model = Model(world, script(agent))
    hutch.env[VARIABLES[agent]] = KEY
    terminal = hutch.on_terminal(hutch.argv("agent", agent, *model.pin(HOSTS[agent])))
    terminal.expect({"claude": "bypass", "codex": "YOLO"}[agent])
    type_line(terminal, "Mend the typo")
    terminal.expect_exact("Finished-fixing.")
    type_line(terminal, "/exit")
    terminal.expect(pexpect.EOF)
    terminal.close()
    assert terminal.exitstatus == 0
    ending = terminal.before.decode(errors="replace")
    assert "modified notes.txt" in ending
    # Codex has no setting that stops it from looking for announcements.
    assert set(re.findall(r"(\S+) was denied", ending)) <= {"raw.githubusercontent.com"}
    assert (repository / "notes.txt").read_text() == "teh plan\n"
    hutch("apply", box_to_apply(ending))
    assert (repository / "notes.txt").read_text() == "the plan\n"


def test_claude_from_its_native_installer_uses_a_subscription(hutch, world, repository, modules):
    program = hutch.work / ".local/share/claude/versions/2.1.358"
    program.parent.mkdir(parents=True)
    link_or_copy(modules / ".bin/claude", program)
    (hutch.work / ".local/bin").mkdir()
    (hutch.work / ".local/bin/claude").symlink_to(program)
    hutch.env["PATH"] = f"{hutch.work}/.local/bin:/usr/bin:/bin"
    login = {
        "accessToken": KEY,
        "refreshToken": "made-up-refresh-token",
        "expiresAt": int(time.time() + 8 * 3600) * 1000,
        "subscriptionType": "max",
    }
    hutch.plant(".claude/.credentials.json", json.dumps({"claudeAiOauth": login}), 0o600)
    before = fingerprint(hutch.work / ".claude")
    model = Model(world, script("claude"))
    done = hutch("agent", "claude", *model.pin(HOSTS["claude"]), "--", "-p", "Look around")
    assert done.out == "Looked-around.\n"
    assert "denied" not in done.err
    assert_key_stayed_outside(model, KEY)
    assert "made-up-refresh-token" not in model.log.read_text()
    assert "oauth" in model.turns()[-1]["headers"]["anthropic-beta"]
    assert fingerprint(hutch.work / ".claude") == before


def test_a_standalone_codex_uses_a_subscription(hutch, world, repository, modules):
    (vendor,) = modules.glob("@openai/codex-linux-*/vendor/*")
    release = hutch.work / ".codex/packages/standalone/releases/0.177.4"
    shutil.copytree(vendor, release, copy_function=link_or_copy)
    hutch.env["PATH"] = f"{release}/bin:/usr/bin:/bin"
    token = jwt(exp=int(time.time()) + 86400)
    tokens = {"access_token": token, "refresh_token": "made-up-refresh-token", "account_id": "a-1"}
    hutch.plant(".codex/auth.json", json.dumps({"OPENAI_API_KEY": None, "tokens": tokens}), 0o600)
    model = Model(world, script("codex"), key=token)
    done = hutch("agent", "codex", *model.pin("chatgpt.com"), "--", "exec", "Look around")
    assert done.out == "Looked-around.\n"
    assert "denied" not in done.err
    assert_key_stayed_outside(model, token)
    assert "made-up-refresh-token" not in model.log.read_text()
    last = model.turns()[-1]
    assert last["path"] == "/backend-api/codex/responses"
    assert last["headers"]["chatgpt-account-id"] == "a-1"


@pytest.mark.parametrize(
    ("agent", "variable"), [("claude", "ANTHROPIC_BASE_URL"), ("codex", "OPENAI_BASE_URL")]
)
def test_it_follows_the_base_url(hutch, world, repository, agent, variable):
    model = Model(world, script(agent), names=())
    hutch.env |= {VARIABLES[agent]: KEY, variable: f"{model.url}/gateway/"}
    done = hutch("agent", agent, "--", *HEADLESS[agent], "Look around")
    assert done.out == "Looked-around.\n"
    assert_key_stayed_outside(model, KEY)
    assert model.turns()[-1]["path"].startswith("/gateway/")
