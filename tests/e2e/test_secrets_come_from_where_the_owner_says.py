"""A secret's value comes from a variable, a file or the store, and never through the box."""

import json

import pytest

from harness.box import Box

pytestmark = [pytest.mark.once, pytest.mark.one_tier]


def policy(**sources):
    secrets = {name: {"hosts": ["api.test"], "from": source} for name, source in sources.items()}
    return json.dumps({"version": 1, "profiles": {"default": {"secrets": secrets}}})


def sent(box, mock, name):
    """What the server gets when the box sends the variable."""
    box.ok(f'curl -fsS -H "X-Key: ${name}" {mock.url}')
    return mock.requests[-1].headers["X-Key"]


def test_each_source_reaches_the_server_and_not_the_box(hutch, world):
    mock = world.https("api.test")
    hutch.plant("conf/keys/token", "value-of-the-file\n", 0o600)
    hutch.plant("keys/token", "value-beside-the-caller\n")
    sources = {
        "RENAMED": {"env": "OTHER"},
        "FILED": {"file": "keys/token"},
        "STORED": {"store": "ENTRY"},
    }
    hutch.plant("conf/policy.yaml", policy(**sources))
    for name, value in ("ENTRY", "entry"), ("UNSET", "fallback"), ("FLAG", "shadowed-entry"):
        hutch("secret", "set", name, stdin=f"value-of-the-{value}\n".encode())
    flags = ["--secret", "FLAG@api.test", "--secret", "UNSET@api.test", "--allow", mock.pin]
    env = {"FLAG": "value-of-the-flag", "OTHER": "value-of-the-other"}
    box = Box(hutch.api, hutch("create", "--policy", "conf/policy.yaml", *flags, env=env).out[:-1])

    assert {name: sent(box, mock, name) for name in ("FLAG", "UNSET", *sources)} == {
        "FLAG": "value-of-the-flag",
        "UNSET": "value-of-the-fallback",
        "RENAMED": "value-of-the-other",
        "FILED": "value-of-the-file",
        "STORED": "value-of-the-entry",
    }
    shown = hutch("inspect", box.id).out
    assert "FILED towards api.test:443" in shown
    events = hutch("events", box.id).out
    assert "GET api.test:443/ -> 200 with FLAG" in events
    assert "value-of" not in box.ok("env") + shown + events + hutch("secret", "ls").out


def test_a_running_box_gains_loses_and_follows_a_secret(hutch, world):
    mock = world.https("api.test")
    box = hutch.create("--allow", mock.pin)
    hutch("allow", box.id, "--secret", "KEY@api.test", env={"KEY": "from-the-variable"})
    assert sent(box, mock, "KEY") == "from-the-variable"
    placeholder = box.ok('printf %s "$KEY"')
    hutch("revoke", box.id, "--secret", "KEY")
    box.ok(f"curl -fsS -H 'X-Key: {placeholder}' {mock.url}")
    assert mock.requests[-1].headers["X-Key"] == placeholder

    hutch.refused("allow", box.id, "--secret", "KEY@api.test", mentions="variable KEY, or run")
    hutch("secret", "set", "KEY", stdin=b"first-in-the-store")
    hutch("allow", box.id, "--secret", "KEY@api.test")
    assert sent(box, mock, "KEY") == "first-in-the-store"
    hutch("secret", "set", "KEY", stdin=b"second-in-the-store\r\n")
    assert sent(box, mock, "KEY") == "second-in-the-store"
    assert [entry["name"] for entry in hutch("secret", "ls", "--json").json] == ["KEY"]

    hutch("secret", "rm", "KEY")
    count = len(mock.requests)
    box.exec(f'curl -sS -H "X-Key: $KEY" {mock.url}')
    assert all("store" not in request.headers["X-Key"] for request in mock.requests[count:])
    assert hutch("secret", "ls", "--json").json == []


def test_a_typed_value_is_not_shown(hutch, world):
    mock = world.https("api.test")
    terminal = hutch.on_terminal(hutch.argv("secret", "set", "KEY"))
    terminal.expect("not shown")
    terminal.sendline("typed-in-the-dark")
    assert b"typed" not in terminal.read()
    assert terminal.wait() == 0
    box = hutch.create("--allow", mock.pin, "--secret", "KEY@api.test")
    assert sent(box, mock, "KEY") == "typed-in-the-dark"


def test_a_value_in_the_wrong_place_is_refused_and_not_repeated(hutch):
    for line in [
        "run --secret KEY=hunter2@api.test -- true",
        "run --secret KEY=a@hunter2@api.test -- true",
        "run --secret=KEY=hunter2 -- true",
        "run --secret sk-hunter2@api.test -- true",
        "allow nobody --secret KEY=hunter2@api.test",
        "revoke nobody --secret KEY=hunter2",
        "secret set KEY hunter2",
        "secret set KEY=hunter2",
        "secret KEY=hunter2",
    ]:
        assert "hunter2" not in hutch.refused(*line.split()).err, line
    for value in b"", b"\n", b"hunter2\0", b"hunter2\xff", b"hunter2" * 4000:
        done = hutch("secret", "set", "KEY", stdin=value, code=125)
        done.assert_refusal("stdin")
        assert "hunter2" not in done.err
    run = ["run", "--secret", "KEY@api.test"]
    hutch(*run, "true", env={"KEY": ""}, code=125).assert_refusal("KEY is empty")
    hutch(*run, "-e", "KEY", "true", env={"KEY": "hunter2"}, code=125).assert_refusal("--env KEY")
    assert not hutch.api.path.exists()
    hutch.refused(*run, "true", mentions="hutch secret set")
    hutch(*run, "true", env={"KEY": "hunter2-at-last"})


def test_a_secret_file_that_the_box_would_see_is_refused(hutch):
    token = hutch.plant("project/private/token", "value-of-the-file")
    hutch.plant("project/public/notes")
    (hutch.work / "alias").symlink_to("project/private")
    (hutch.work / "twin").hardlink_to(token)
    hutch.plant("policy.yaml", policy(KEY={"file": "alias/token"}))
    run = ["run", "--policy", "policy.yaml"]
    for grant in ["--in", "project"], ["--mount", "project/private:/mnt"], ["--in", "twin"]:
        hutch.refused(*run, *grant, "true", mentions="the box would see")
    hutch(*run, "--in", "project/public", "true")
    token.unlink()
    hutch.refused(*run, "true", mentions="alias/token")
