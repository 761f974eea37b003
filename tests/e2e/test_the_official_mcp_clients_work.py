"""The SDKs and the conformance suite of tests/clients/mcp."""

import json
import re
import shutil

import pytest

from harness.client_sets import client_set
from harness.mcp import NEW, Served
from harness.settings import LONG_DEADLINE, need

pytestmark = [pytest.mark.clients, pytest.mark.one_tier]

OLD = "2025-11-25"
APPLICABLE = {
    "2025-06-18": ["server-initialize", "server-session-lifecycle", "ping", "tools-list"],
    OLD: [
        "server-initialize",
        "server-session-lifecycle",
        "ping",
        "tools-list",
        "server-sse-multiple-streams",
        "dns-rebinding-protection",
    ],
    NEW: [
        "server-stateless",
        "tools-list",
        "caching",
        "http-header-validation",
        "server-sse-multiple-streams",
        "dns-rebinding-protection",
        "input-required-result-unsupported-methods",
    ],
}
# Single checks of those scenarios that need the suite's own tools, or prompts and resources.
INAPPLICABLE = {
    "sep-2575-server-rejects-undeclared-capability",
    "sep-2575-missing-capability-http-400",
    "sep-2575-http-server-no-independent-requests-on-stream",
    "sep-2575-server-no-log-without-loglevel",
    "sep-2549-prompts-list-caching-hints",
    "sep-2549-resources-list-caching-hints",
    "sep-2549-resources-templates-list-caching-hints",
}


@pytest.fixture(scope="module")
def clients():
    need("node")
    return client_set("mcp")


@pytest.fixture
def served(hutch):
    hutch.api.deadline = LONG_DEADLINE
    server = Served(hutch)
    yield server
    server.close()
    hutch.assert_no_box_remains()


def drive(hutch, served, *program):
    addresses = served.url, served.endpoint, served.token
    done = hutch.program(*program, hutch.programs / "hutch", *addresses)
    assert done.code == 0, done.err
    return done.out.splitlines()


def test_the_python_client(clients, hutch, served):
    passed = drive(hutch, served, clients.python, clients.source / "drive.py")
    assert passed == [f"{way} {version}" for way in ("stdio", "http") for version in (OLD, NEW)]


@pytest.mark.plain_build
def test_the_javascript_clients(clients, hutch, served):
    program = shutil.which("node"), clients.source / "drive.mjs", clients.node_modules
    assert drive(hutch, served, *program) == [
        f"{package} {way} {version}"
        for package, version in [("sdk", OLD), ("client", OLD), ("client", NEW)]
        for way in ("stdio", "http")
    ]


def test_the_applicable_conformance_scenarios_pass(clients, hutch, served):
    node = shutil.which("node"), "--import", clients.source / "glob_for_node_20.mjs"
    suite = clients.node_modules / ".bin/conformance", "server", "--url", served.url
    for version, scenarios in APPLICABLE.items():
        options = "--suite", "all", "--spec-version", version, "--output-dir", version
        done = hutch.program(*node, *suite, *options)
        reports = {
            re.fullmatch(r"server-(.+)-\d{4}-\d\d-\d\dT.*", path.parent.name)[1]: path
            for path in (hutch.work / version).glob("*/checks.json")
        }
        assert reports.keys() >= set(scenarios), done.out + done.err
        for name, path in reports.items():
            checks = json.loads(path.read_text())
            faults = [check for check in checks if check["status"] in ("FAILURE", "WARNING")]
            # Even a refusal must fit the protocol's schema.
            assert not [check for check in faults if check["id"].startswith("wire-schema")]
            if name in scenarios:
                assert [check for check in faults if check["id"] not in INAPPLICABLE] == []
                assert any(check["status"] == "SUCCESS" for check in checks), name
