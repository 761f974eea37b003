"""Changing a box's network leaves its tools alone, and shows a key nothing of a server's."""

import json

import pytest

from harness.box import Box
from harness.broker import STUB, Outside, policy
from harness.remote import manifest, remote

pytestmark = [pytest.mark.once, pytest.mark.one_tier]


def test_allow_with_another_key_keeps_the_rules_and_the_memory_of_the_box(hutch):
    rules = {"box.exec": {"args": {"program": {"in": ["true"]}}}}
    strict = hutch.plant("strict.yaml", policy(image="host", tools=rules))
    loose = hutch.plant("loose.yaml", policy(image="host", memory={"scope": "principal"}))
    maker, other = (remote(hutch, "--principal", "bot", "--policy", p) for p in (strict, loose))
    box = Box(other, maker.create().id)
    for change in {}, {"replace": True}:
        other.post(f"{box.url}/allow", change)
        box.ok(["true"])
        assert other.refused("POST", f"{box.url}/exec", {"argv": ["sh"]}) == (403, "forbidden")
        assert "there is no tool" in Outside(box).fails("memory.search")


def test_a_key_is_not_shown_a_servers_settings(hutch):
    hutch("secret", "set", "T", stdin=b"the-servers-token")
    profile = {
        "image": "host",
        "servers": {"s": STUB | {"secrets": ["T"], "env": {"DSN": "operators-own"}}},
        "secrets": {"T": {"hosts": ["a.example"], "from": {"store": "T"}}},
    }
    manifest(hutch, json.dumps({"profiles": {"default": profile}}))
    bot = remote(hutch, "--principal", "bot")
    route = f"{bot.create().url}/policy"
    whole, shown = (api.get(route)["policy"]["servers"]["s"] for api in (hutch.api, bot))
    assert "from" in whole["policy"]["secrets"]["T"]
    assert whole["env"] == {"DSN": "operators-own"}
    assert "from" not in shown["policy"]["secrets"]["T"]
    assert "env" not in shown
