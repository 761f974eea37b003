"""Metered and brokered calls, as traces, metrics and cost."""

import json

import pytest

from harness import models
from harness.box import Box
from harness.broker import STUB, Inside, servers_of
from harness.settings import until
from harness.telemetry import Collector, Metrics

pytestmark = [pytest.mark.clients, pytest.mark.one_tier]

PRIVATE = "words-of-a-customer"


def named(spans, name):
    return [span for span in spans if span["name"] == name]


def test_metered_calls_become_spans_metrics_and_cost(hutch, api, world):
    collector = Collector(hutch, world)
    collector.configure("  capped: {budget: {usd: 1}}\n" + models.PRICES)
    llm, search = world.https("llm.test", models.answer), world.http("search.test")
    allowed = "--allow", llm.pin, "--allow", search.pin
    box = hutch.create("--workflow", "triage", "--profile", "capped", *allowed)
    fork = Box(api, hutch("fork", box.id).out.strip())
    box.ok(models.curl(f"{llm.url}/v1/messages", models.asking(system=PRIVATE)))
    fork.ok(models.curl(f"{llm.url}/v1/chat/completions", models.asking()))
    box.ok(models.curl(search.url, PRIVATE))
    llm.answer = lambda request: request.reply("{}", status=429)
    box.ok(models.curl(f"{llm.url}/v1/messages", models.asking()))
    hutch("rm", box.id, fork.id)
    hutch("outcome", fork.id, "success")

    spans, _ = collector.read()
    anthropic, openai, refused = named(spans, "chat penny")
    for span, provider in (anthropic, "anthropic"), (openai, "openai"):
        assert (span["kind"], span["failed"]) == ("SPAN_KIND_CLIENT", False)
        assert span["attributes"].items() >= {
            ("gen_ai.operation.name", "chat"),
            ("gen_ai.provider.name", provider),
            ("gen_ai.request.model", "penny"),
            ("gen_ai.usage.input_tokens", models.INPUT + models.READ + models.WRITE),
            ("gen_ai.usage.output_tokens", models.OUTPUT),
            ("gen_ai.usage.cache_read.input_tokens", models.READ),
            ("gen_ai.usage.cache_creation.input_tokens", models.WRITE),
            ("server.address", "llm.test"),
            ("hutch.cost.usd", 0.01),
        }
    assert (refused["failed"], refused["attributes"]["error.type"]) == (True, "429")
    assert anthropic["trace"] == openai["trace"]
    assert {anthropic["parent"], openai["parent"]} == {
        span["span"] for span in named(spans, "box capped")
    }
    assert named(spans, "connection")[0]["attributes"]["server.port"] == 443
    assert not any(PRIVATE.encode() in each.body for each in collector.taken)

    model_usd = 0.02 + refused["attributes"]["hutch.cost.usd"]
    metrics = Metrics(api)
    assert metrics.total("hutch_model_calls_total", model="penny", result="ok") == 2
    assert metrics.total("hutch_model_calls_total", model="penny", result="error") == 1
    assert metrics.total("hutch_model_tokens_total", kind="cache_read") == 2 * models.READ
    assert metrics.total("hutch_spend_dollars_total", kind="model") == pytest.approx(model_usd)
    assert metrics.total("hutch_spend_dollars_total", workflow="triage", kind="tools") == 0.004
    (row,) = hutch("cost", "--json").json["rows"]
    assert (row["model_usd"], row["tools_usd"]) == pytest.approx((model_usd, 0.004))
    assert row["usd_per_success"] == pytest.approx(model_usd + 0.004)


def test_brokered_calls_become_spans_with_arguments_only_on_request(hutch, api, world):
    collector = Collector(hutch, world)
    profile = {"servers": {"s": STUB}, "tools": {"s.echo": "allow", "s.env": "deny"}}
    helper = f"  helper: {json.dumps(profile)}\n"
    collector.configure(helper)
    tools = Inside(hutch.create("--profile", "helper"))
    assert tools.data("s.echo", note=PRIVATE) == {"note": PRIVATE}
    tools.call("s.env", note=PRIVATE)
    spans, _ = collector.read()
    (allowed,), (denied,) = named(spans, "execute_tool s.echo"), named(spans, "execute_tool s.env")
    assert (allowed["kind"], allowed["failed"]) == ("SPAN_KIND_INTERNAL", False)
    assert allowed["attributes"].items() >= {
        ("gen_ai.operation.name", "execute_tool"),
        ("gen_ai.tool.name", "s.echo"),
        ("hutch.tool.decision", "allow"),
    }
    assert (denied["failed"], denied["attributes"]["error.type"]) == (True, "deny")
    assert not any(PRIVATE.encode() in each.body for each in collector.taken)
    metrics = Metrics(api)
    assert metrics.total("hutch_tool_calls_total", tool="s.echo", result="ok") == 1
    assert metrics.total("hutch_tool_calls_total", tool="s.env", decision="deny") == 1

    collector.taken.clear()
    collector.configure(helper, content=True)
    plain = {"note": PRIVATE, "mixed": [-1, 0.5, None, True, "é\0"]}
    deep = {"deep": json.loads("[" * 40 + "]" * 40)}  # more than protobuf's parsers take
    for arguments in plain, deep:
        tools.ok("s.echo", **arguments)
    spans, logs = collector.read()
    calls = named(spans, "execute_tool s.echo")
    sent = [json.loads(span["attributes"]["gen_ai.tool.call.arguments"]) for span in calls]
    assert sent == [plain, deep]
    assert named(logs, "hutch.tool.called")[0]["body"]["arguments"] == plain

    (server,) = servers_of(hutch, tools.box)
    hutch("rm", tools.box.id)
    until("its server has ended too", lambda: server.events("box.ended"))
    spans, _ = collector.read()
    ended = {span["attributes"]["hutch.box.id"]: span for span in named(spans, "box helper")}
    client, served = ended[tools.box.id], ended[server.id]
    assert (served["trace"], served["parent"]) == (client["trace"], client["span"])
    (row,) = hutch("cost", "--json").json["rows"]
    assert (row["principal"], row["boxes"]) == (client["attributes"]["hutch.principal"], 2)


def test_a_browser_action_has_its_name_and_outcome_without_content(hutch, api, world):
    collector = Collector(hutch, world)
    collector.configure()
    box = hutch.create()
    api.post(f"/v1/boxes/{box.id}/browser/actions", {"action": "close"})  # needs no browser
    spans, _ = collector.read()
    (span,) = spans
    assert (span["name"], span["failed"]) == ("browser close", False)
    assert span["attributes"]["hutch.reason"] == "ok"
