"""What Claude Code and Codex send can be bounded, and they give up when the budget is gone."""

import pytest

from harness.agents import KEY, Model, enter_repository
from harness.client_sets import client_set

pytestmark = [pytest.mark.clients, pytest.mark.one_tier, pytest.mark.full]

AGENTS = {
    "claude": ("api.anthropic.com", "ANTHROPIC_API_KEY", ["--model", "claude-opus-5-5", "-p"]),
    "codex": ("api.openai.com", "OPENAI_API_KEY", ["exec"]),
}


@pytest.mark.parametrize("agent", AGENTS)
def test_it_works_within_its_budget_and_stops_without_one(hutch, world, agent):
    host, variable, headless = AGENTS[agent]
    hutch.env["PATH"] = f"{client_set('agents').node_modules}/.bin:{hutch.env['PATH']}"
    hutch.env[variable] = KEY
    enter_repository(hutch)
    model = Model(world, {"Say so": [{"text": "Said-so."}]})

    def run(budget):
        start = ["agent", agent, *model.pin(host), "--budget", budget]
        return hutch(*start, "--", *headless, "Say so", code=None)

    done = run("usd=50")
    assert (done.code, done.out) == (0, "Said-so.\n"), done.err
    calls = [event["data"] for event in hutch.api.items("/v1/events", type="model.called")]
    assert len(calls) == len(model.turns())
    assert all(call["usd"] > 0 and not call["estimated"] for call in calls)

    done = run("usd=0.001")
    assert done.code != 0
    assert "hutch: budget: the budget usd=0.001" in done.err
    assert len(model.turns()) == len(calls)
