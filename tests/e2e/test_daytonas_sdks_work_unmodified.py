"""Daytona's own SDKs make every call that docs/compatibility.md lists, and get the errors that they
have classes for. The calls are in tests/clients/daytona."""

import pytest

from harness import settings
from harness.client_sets import client_set

pytestmark = [pytest.mark.clients, pytest.mark.one_tier]

NO_TELEMETRY = {"DAYTONA_OTEL_ENABLED": "false", "LANGSMITH_TRACING": "false"}


@pytest.fixture(scope="module")
def clients():
    return client_set("daytona")


@pytest.fixture(scope="module")
def second_generation():
    return client_set("daytona2")


@pytest.fixture
def tour(hutch, world):
    """Runs a program after `eval "$(hutch env daytona)"`, and returns the parts it finished."""
    pins = [world.http(name).pin for name in ("site.example", "other.example")]
    exports = hutch("env", "daytona", *(f"--allow={pin}" for pin in pins)).out
    strangers_key = hutch("key", "create", "--principal", "stranger", "--json").json["key"]
    hutch.api.deadline = 4 * settings.DEADLINE

    def run(*argv, **env):
        env |= NO_TELEMETRY | {"HUTCH": str(hutch.programs / "hutch")}
        env |= {"STRANGERS_KEY": strangers_key}
        done = hutch.program("sh", "-c", f'{exports}exec "$@"', "sh", *argv, env=env)
        assert done.code == 0, done.err
        assert hutch.boxes("--all") == []
        return done.out.split()

    return run


@pytest.mark.plain_build
def test_the_python_sdk_and_langchain(clients, tour):
    parts = ["sync", "async", "langchain"]
    assert tour(clients.python, clients.source / "tour.py", *parts) == parts


@pytest.mark.plain_build
def test_the_second_python_sdk_works_through_v0_and_is_told_so(clients, second_generation, tour):
    parts = ["sync", "async", "v2"]
    assert tour(second_generation.python, clients.source / "tour.py", *parts) == parts


def test_the_javascript_sdk(clients, tour):
    settings.need("node")
    script = clients.source / "tour.mjs"
    assert tour("node", script, NODE_PATH=str(clients.node_modules)) == ["javascript"]
