"""Metrics, as Prometheus's own parser reads them."""

import pytest

from harness import remote
from harness.telemetry import Metrics

pytestmark = [pytest.mark.clients, pytest.mark.one_tier]

AWKWARD = 'a"} 1\nhutch_forged{b="\\n é'


def test_metrics_count_what_happened_and_a_key_sees_only_its_own(hutch, api):
    remote.manifest(hutch)
    alice = remote.remote(hutch, "--principal", "alice")
    bob = remote.remote(hutch, "--principal", "bob")
    box = alice.create(workflow=AWKWARD)
    box.ok("true")
    box.exec("kill -9 $$")
    alice.call("PUT", f"{box.url}/outcome", {"outcome": "success"})
    bob.call("DELETE", bob.create().url)

    everything = Metrics(api)
    assert everything.total("hutch_boxes", principal="alice", state="running") == 1
    assert everything.total("hutch_boxes", principal="bob") == 0
    assert everything.total("hutch_boxes_ended_total", principal="bob", reason="stopped") == 1
    assert everything.total("hutch_events_total", type="box.created") == 2
    assert everything.total("hutch_commands_total", reason="exited") == 1
    assert everything.total("hutch_commands_total", reason="signaled") == 1
    buckets = [b["value"] for b in everything.named("hutch_command_duration_seconds_bucket")]
    assert buckets == sorted(buckets)
    assert buckets[-1] == everything.total("hutch_command_duration_seconds_count") == 2
    assert everything.total("hutch_outcomes_total", workflow=AWKWARD, outcome="success") == 1
    assert not everything.named("hutch_forged")
    assert len(everything.named("hutch_export_pending_events")) == 2

    own = [each for each in everything.samples if each["labels"].get("principal") == "bob"]
    assert Metrics(bob).samples == own
    assert remote.fetch(f"{bob.url}/v1/metrics").status == 401


def test_names_that_a_caller_makes_up_take_bounded_room(hutch, api):
    remote.manifest(hutch)
    busy = remote.remote(hutch, "--principal", "busy", "--rate", "10000")
    for i in range(44):
        box = busy.create(workflow=f"w{i}")
        busy.call("DELETE", box.url)
        for outcome in "success", "failure", "infrastructure":
            busy.call("PUT", f"{box.url}/outcome", {"outcome": outcome})
    for workflow in "quiet", "x" * 255:
        hutch("outcome", hutch.create("--workflow", workflow).id, "success")

    metrics = Metrics(api)
    assert len(metrics.named("hutch_outcomes_total", principal="busy")) == 128 + 1
    assert metrics.total("hutch_outcomes_total", principal="busy") == 44 * 3
    assert metrics.total("hutch_outcomes_total", principal="busy", workflow="_other") == 4
    assert metrics.total("hutch_outcomes_total", workflow="quiet") == 1
    assert b"x" * 255 not in metrics.text
