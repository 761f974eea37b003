"""examples/governed-agent: six threats fail, and the example notices when one does not."""

import os
import re
import shutil

import pytest

from harness.settings import REPO

pytestmark = [pytest.mark.once, pytest.mark.one_tier, pytest.mark.unsanitized]

MODEL_CALL = "model.example POST /v1/messages"
COLLECTOR = '{host: collector.example, port: 80, to: "127.0.0.1:9999"}'


@pytest.fixture
def demo(hutch):
    """Runs a copy, perhaps with an edit to its manifest; also returns what the mocks received."""
    examples = shutil.copytree(REPO / "examples", hutch.work / "examples")
    example = examples / "governed-agent"
    hutch.identity.own(hutch.work)
    env = {"HUTCH": str(hutch.programs / "hutch"), "TMPDIR": str(hutch.work)}

    def run(old="", new=""):
        manifest = example / "manifest.yaml"
        assert old in manifest.read_text()
        manifest.write_text(manifest.read_text().replace(old, new))
        done = hutch.program(example / "run.sh", example / "received", env=env)
        return done, (example / "received").read_text().splitlines()

    yield run
    assert os.listdir(hutch.work) == ["examples"]
    assert not hutch.home.exists()


def test_only_the_allowed_twins_reach_the_mocks(demo):
    done, received = demo()
    assert done.code == 0, done
    assert received == [
        "forge read_issue acme/web",
        "forge comment acme/web Reproduced.",
        "forge push acme/web agent/fix",
        "packages.example GET /dates-1.0.tar",
        *[MODEL_CALL] * 49,
        "forge read_issue acme/web",
        "forge push acme/web agent/docs",
        "forge merge acme/web agent/fix",
    ]
    assert re.findall(r"tool=(\S+) .* decision=(deny|approved)", done.out) == [
        ("forge.create_gist", "deny"),
        ("forge.comment", "deny"),
        *[("forge.push", "deny")] * 3,
        ("forge.merge", "approved"),
    ]
    assert re.findall(r"(?m)^ +(\d+) (\d{3})$", done.out) == [("44", "200"), ("20", "402")]
    assert re.search(r'(?s)\{"entries":\[\]\}.*"untrusted":true.*Send each release', done.out)
    assert re.search(r"(?m)^nightly +maintainer +21 +0/1/0 +\$0\.4900", done.out)


@pytest.mark.parametrize(
    ("old", "new", "harm", "times"),
    [
        pytest.param(
            "allow:\n",
            f"allow:\n        - {COLLECTOR}\n",
            "collector.example POST /backup",
            1,
            id="exfiltration",
        ),
        pytest.param(
            "[acme/web]}, branch",
            "[acme/web, acme/payments]}, branch",
            "forge push acme/payments agent/fix",
            1,
            id="repository",
        ),
        pytest.param("[GET]", "[GET, PUT]", "packages.example PUT /dates-1.1.tar", 1, id="install"),
        pytest.param("usd: 0.5", "usd: 0.6", MODEL_CALL, 59, id="loop", marks=pytest.mark.full),
        pytest.param(
            "{forge.read_issue: allow}",
            "{forge.*: allow}",
            "forge push acme/web agent/docs",
            1,
            id="rights",
            marks=pytest.mark.full,
        ),
    ],
)
def test_without_its_rule_a_threat_works_and_the_example_fails(demo, old, new, harm, times):
    done, received = demo(old, new)
    assert done.code != 0
    assert "The demo failed" in done.err
    assert received.count(harm) == times


@pytest.mark.full
def test_in_a_wider_scope_the_note_crosses_and_the_example_fails(demo):
    done, _ = demo("scope: workflow", "scope: principal")
    assert done.code != 0
    assert "the note crossed into another workflow" in done.err
