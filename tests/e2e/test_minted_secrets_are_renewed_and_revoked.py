"""A host command makes a secret for each box, and another revokes it, whatever else has died."""

import json
import os
import signal

import pytest

from harness import host
from harness.box import FOREVER, Box
from harness.settings import SLOWDOWN, until
from harness.tiers import live_mounts

MINT = """#!/bin/sh
token="token-$HUTCH_BOX-$(wc -l < "$LEDGER/minted")"
echo "$token" >> "$LEDGER/minted"
echo "$(id -u) $(pwd) $*" > "$LEDGER/circumstances"
echo "$token"
"""
REVOKE = """#!/bin/sh
echo "$(cat)$*" >> "$LEDGER/revoked"
"""


class Issuer:
    """Scripts that keep a ledger, and a policy that uses them towards a mock."""

    def __init__(self, hutch, world):
        self.hutch = hutch
        self.mock = world.https("api.test")
        self.ledger = hutch.plant("ledger/minted").parent
        hutch.plant("ledger/revoked")
        hutch.plant("conf/mint", MINT, 0o755)
        hutch.plant("conf/revoke", REVOKE, 0o755)

    def flags(self, command=("./mint",), ttl="1h", revoke=("./revoke",)):
        source = {"command": command, "ttl": ttl, "revoke": revoke}
        profile = {"secrets": {"KEY": {"hosts": ["api.test"], "from": source}}}
        self.hutch.plant("conf/p.yaml", json.dumps({"version": 1, "profiles": {"p": profile}}))
        return ["--policy", "conf/p.yaml", "--allow", self.mock.pin]

    def create(self, *options, **source):
        env = {"LEDGER": str(self.ledger)}
        done = self.hutch("create", *self.flags(**source), *options, env=env)
        return Box(self.hutch.api, done.out.strip())

    def lines(self, name):
        return (self.ledger / name).read_text().splitlines()

    def sent_by(self, box):
        """None if the request was refused."""
        result = box.exec(f'curl -fsS -H "Authorization: Bearer $KEY" {self.mock.url}')
        if result["exit_code"] != 0:
            return None
        return self.mock.requests[-1].headers["Authorization"].removeprefix("Bearer ")

    def assert_no_minter_remains(self):
        until("the minters leave", lambda: not host.named("hutch-minter"))
        assert list(self.hutch.home.glob("minters/*")) == []


@pytest.fixture
def issuer(hutch, world):
    return Issuer(hutch, world)


def test_each_box_has_its_own_until_it_ends_or_loses_it(hutch, issuer):
    first = issuer.create(command=["./mint", "$HOME", "a b;c"])
    owner = hutch.work.stat().st_uid
    assert issuer.lines("circumstances") == [f"{owner} / $HOME a b;c"]
    second = issuer.create()
    tokens = [issuer.sent_by(first), issuer.sent_by(second)]
    assert tokens == issuer.lines("minted") == [f"token-{first.id}-0", f"token-{second.id}-1"]
    assert "token-" not in first.ok("env")
    for pid in host.named("hutch-minter"):
        assert os.stat(f"/proc/{pid}/environ").st_uid == 0, "its memory is open to its user"

    hutch("rm", first.id)
    until("the first is revoked", lambda: first.events("secret.revoked"))
    assert issuer.lines("revoked") == tokens[:1]
    assert issuer.sent_by(second) == tokens[1]
    hutch("revoke", second.id, "--secret", "KEY")
    until("the second is revoked", lambda: issuer.lines("revoked") == tokens)
    issuer.assert_no_minter_remains()
    assert "token-" not in hutch("events").out + (hutch.home / "daemon.log").read_text()


@pytest.mark.once
def test_a_value_is_renewed_and_the_old_one_revoked_unless_it_is_the_same(hutch, issuer):
    constant = ["sh", "-c", 'echo >> "$LEDGER/calls"; echo always-the-same']
    steady = issuer.create(command=constant, ttl="8s")
    box = issuer.create(ttl="2s")
    first = f"token-{box.id}-0"
    until("a later value is in use", lambda: issuer.sent_by(box) not in (None, first))
    until("the first is revoked", lambda: first in issuer.lines("revoked"))
    until("the constant is made again", lambda: len(issuer.lines("calls")) > 1)
    assert "always-the-same" not in issuer.lines("revoked")

    hutch("rm", box.id, steady.id)
    issuer.assert_no_minter_remains()
    assert sorted(issuer.lines("revoked")) == sorted([*issuer.lines("minted"), "always-the-same"])


@pytest.mark.once
def test_no_more_than_64_values_are_left_unrevoked(hutch, issuer):
    box = issuer.create()
    (minter,) = hutch.home.glob("minters/*")
    again = {"secret_values": {"KEY": {"command": minter.name}}}
    for _ in range(63):
        box.api.post(f"{box.url}/allow", again)
    assert (len(issuer.lines("minted")), issuer.lines("revoked")) == (64, [])
    box.api.post(f"{box.url}/allow", again)
    assert issuer.lines("revoked") == issuer.lines("minted")[:1]
    assert issuer.sent_by(box) == issuer.lines("minted")[-1]
    hutch("rm", box.id)
    assert issuer.lines("revoked") == issuer.lines("minted")
    assert [event["data"]["count"] for event in box.events("secret.revoked")] == [1, 64]


@pytest.mark.once
def test_revocation_needs_neither_the_first_daemon_nor_any(hutch, issuer):
    adopted = issuer.create()
    hutch.crash()
    expiring = issuer.create("--", *FOREVER.split())
    assert issuer.sent_by(adopted).startswith(f"token-{adopted.id}")
    hutch("rm", adopted.id)
    its_own = {token for token in issuer.lines("minted") if adopted.id in token}
    until("its values are revoked", lambda: set(issuer.lines("revoked")) == its_own)

    hutch.api.post(f"{expiring.url}/renew", {"ttl": 3 * SLOWDOWN})
    hutch("daemon", "stop")
    until("all are revoked", lambda: set(issuer.lines("revoked")) == set(issuer.lines("minted")))
    assert not host.running(*FOREVER.split())
    assert hutch("daemon", "status", code=1)


@pytest.mark.once
def test_a_minter_revokes_when_told_to_end_and_leaves_nothing_when_killed(hutch, issuer):
    for ending in signal.SIGTERM, signal.SIGKILL:
        box = issuer.create()
        (minter,) = host.named("hutch-minter")
        os.kill(minter, ending)
        assert host.has_ended(minter)
        hutch("rm", box.id)
        issuer.assert_no_minter_remains()
        assert issuer.lines("revoked") == issuer.lines("minted")[:1]


@pytest.mark.once
def test_a_command_that_fails_or_hangs_refuses_the_box(hutch, issuer):
    for command, mentions in [
        (["sh", "-c", "echo chatter >&2; echo not logged in >&2; exit 3"], "3: not logged in"),
        (["sh", "-c", "echo hunter2; echo could not save hunter2 >&2; exit 1"], "withheld"),
        (["sh", "-c", "echo hunter2; echo sorry; echo lost hunter2 >&2; exit 1"], "withheld"),
        (["true"], "printed nothing"),
        (["yes"], "printed more"),
        (["no-such-program"], "not on your PATH"),
        (["./absent"], "conf/./absent"),
        (["sh", "-c", f"{FOREVER} & wait"], "did not end within 5s"),
    ]:
        flags = issuer.flags(command, ttl="5s", revoke=["true"])
        done = hutch.refused("run", *flags, "true", mentions=mentions)
        assert "hunter2" not in done.err
    hutch.refused("run", *issuer.flags(), "--image", "nonesuch", "true", mentions="nonesuch")
    issuer.assert_no_minter_remains()
    until("what the command started is gone", lambda: not host.running(*FOREVER.split()))
    assert hutch.boxes() == []


@pytest.mark.once
def test_a_failed_revocation_is_reported_without_the_value(hutch, issuer):
    box = issuer.create(revoke=["sh", "-c", 'echo "no such token: $(cat)" >&2; exit 1'])
    hutch("rm", box.id)
    (event,) = until("it is reported", lambda: box.events("secret.failed"))
    assert "not revoked" in str(event["data"])
    assert "token-" not in str(event) + (hutch.home / "daemon.log").read_text()


@pytest.mark.once
@live_mounts
def test_neither_the_box_nor_the_api_chooses_what_runs(hutch, issuer):
    flags = [*issuer.flags(), "--mount", "conf:/mnt:rw"]
    done = hutch.refused("create", *flags, mentions="could change")
    assert "warning: the box can change conf/p.yaml" in done.err
    for link, target in ("links/mint", "../project/mint"), ("project/mint", "../conf/mint"):
        (hutch.work / link).parent.mkdir(exist_ok=True)
        (hutch.work / link).symlink_to(target)
    flags = [*issuer.flags(["../links/mint"]), "--mount", "project:/mnt:rw"]
    hutch.refused("create", *flags, mentions="could change")
    planted = hutch.plant("project/bin/printf", "#!/bin/sh\necho from-the-project\n", 0o755)
    hutch.env["PATH"] = f"{planted.parent}:{hutch.env['PATH']}"
    command = ["printf", "from-the-system"]
    writable = issuer.create("--mount", "project:/mnt:rw", command=command)
    assert issuer.sent_by(writable) == "from-the-system"
    read_only = issuer.create("--mount", "project:/mnt", command=command)
    assert issuer.sent_by(read_only) == "from-the-project"

    text = (hutch.work / "conf/p.yaml").read_text()
    taken = next(hutch.home.glob("minters/*")).name
    for values in {}, {"KEY": {"command": "0" * 32}}, {"KEY": {"command": taken}}:
        hutch.api.refused("POST", "/v1/boxes", {"policy": {"text": text}, "secret_values": values})
    assert issuer.sent_by(writable) == "from-the-system"
    assert issuer.sent_by(read_only) == "from-the-project"
    assert issuer.lines("revoked") == []
