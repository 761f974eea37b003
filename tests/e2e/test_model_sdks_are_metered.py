"""The real anthropic and openai SDKs, in a box, against a mock of both providers."""

import json
import subprocess

import pytest

from harness import models
from harness.client_sets import client_set

pytestmark = [pytest.mark.clients, pytest.mark.one_tier]

EACH = 0.007 + 0.2 + 0.002 + 0.01


@pytest.fixture(scope="module")
def clients():
    """A box cannot write their bytecode, and compiling it is most of the work."""
    found = client_set("budget")
    importing = "import anthropic.resources, openai.resources"
    subprocess.run([found.python, "-c", importing], env={}, check=True)
    return found


def test_each_api_is_charged_its_usage_and_exhaustion_is_not_retried(hutch, world, clients):
    models.price(hutch)
    mocks = [world.https(f"api.{name}.com", models.answer) for name in ("anthropic", "openai")]
    hutch.env |= {"ANTHROPIC_API_KEY": "a-real-key-of-one", "OPENAI_API_KEY": "a-real-key-of-two"}
    done = hutch(
        *("run", "--json", "--budget", "usd=2.2", "--workflow", "sdks"),
        *("--allow", mocks[0].pin, "--secret", "ANTHROPIC_API_KEY@api.anthropic.com"),
        *("--allow", mocks[1].pin, "--secret", "OPENAI_API_KEY@api.openai.com"),
        *("--in", next(clients.path.glob("venv/lib/*/site-packages"))),
        *("--in", clients.source / "spend.py", "-e", "PYTHONPATH=/in/site-packages"),
        *("--", "python3", "/in/spend.py"),
    )
    told = json.loads(done.json["stdout"])
    assert told["counts"] == [models.OUTPUT] * 6
    for status, attempts, message in told["refusals"]:
        assert (status, attempts) == (402, 1)
        assert "the budget usd=2.2 of box" in message
    assert done.json["reason"] == "budget"
    assert "hutch budget" in done.json["message"]

    served = sum(len(mock.requests) for mock in mocks)
    events = hutch.api.items("/v1/events", workflow="sdks", type="model.called")
    assert len(events) == served > 6
    assert [event["data"]["provider"] for event in events[:6]] == ["anthropic"] * 2 + ["openai"] * 4
    expected = {"model": "dear", "input_tokens": 7, "output_tokens": 100, "cache_read_tokens": 20}
    expected |= {"cache_write_tokens": 8, "usd": 0.219, "estimated": False, "status": 200}
    for event in events:
        assert event["data"].items() >= expected.items()
    used = hutch("budget", "--workflow", "sdks", "--json").json["usd"]["used"]
    assert used == pytest.approx(served * EACH)
    assert used <= 2.2
