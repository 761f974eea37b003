"""Policy files mean what the schema and the manual say, and the manifest's ceiling holds."""

import copy
import json
import re

import jsonschema
import pytest
import yaml

from harness.grants import reaches, rules_of
from harness.settings import REPO

pytestmark = [pytest.mark.once, pytest.mark.one_tier]

PROFILES = """\
version: 1
profiles:
  reviewer:
    extends: default
    risk: medium
    image: base
    limits: {cpus: 2, memory: 4G, ttl: 1h}
    network:
      allow:
        - "@pip"
        - {host: api.github.com, methods: [GET], paths: ["/repos/acme/**"]}
        - {host: db.corp.example, port: 5432, private: true}
      ask: ["*.example.org"]
    secrets:
      GITHUB_TOKEN: {hosts: [api.github.com], from: {command: [gh, auth, token], ttl: 10m}}
    servers:
      tickets: {url: "https://tickets.example/mcp", secrets: [TICKETS_TOKEN]}
    tools:
      tickets.search: allow
      tickets.comment: {action: ask, args: {project: {in: [WEB, API]}}}
    budget: {usd: 5, tool_calls: 200, retries: 3, time: 2h}
    drive: {read: [reports/**], write: [reports/drafts/**]}
    memory: {scope: workflow, ttl: 30d}
"""
OPERATOR = """\
backend: local
ceiling: {root: false, limits: {memory: 8G}, network: {allow: ["@pip", "*.corp.example"]}}
risk: {low: container, medium: gvisor, high: microvm}
principals:
  support: {profiles: [reviewer], ceiling: {tools: {tickets.search: allow}}}
approvals: {timeout: 10m, webhook: "https://ops.corp.example/hutch"}
"""
# One of every kind of value that the format has.
EVERY_KIND = """\
version: 1
profiles:
  p:
    extends: default
    risk: low
    root: true
    limits: {cpus: 1, ttl: 1h}
    network: {allow: [{host: a.test, ports: [1], methods: [GET]}], max_upload: 1M}
    secrets: {T: {hosts: [a.test], from: {env: T}, as: {basic: me}}}
"""
PLACE = re.compile(r"\.yaml:\d+:\d+: ")


def write_manifest(hutch, text):
    hutch.configure("manifest.yaml", text)


def warnings(hutch, *args):
    report = hutch("policy", "check", "--json", *args).json
    return "\n".join(warning["message"] for warning in report["warnings"])


def validator():
    schema = json.loads((REPO / "docs/policy.schema.json").read_text())
    jsonschema.Draft202012Validator.check_schema(schema)
    return jsonschema.Draft202012Validator(schema)


def routes(value, route=()):
    if isinstance(value, (dict, list)):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*route, key)
            yield from routes(value[key], (*route, key))


def with_value(document, route, value):
    changed = parent = copy.deepcopy(document)
    for key in route[:-1]:
        parent = parent[key]
    parent[route[-1]] = value
    return changed


def test_the_schema_accepts_just_what_the_parser_does(hutch):
    schema, sound = validator(), yaml.safe_load(EVERY_KIND)
    verdicts = set()
    for route in routes(sound):
        for value in None, 1.5, 70000, {}, {"Not a key": []}:
            document = with_value(sound, route, value)
            hutch.plant("p.yaml", yaml.safe_dump(document))
            done = hutch("policy", "check", "p.yaml", code=None)
            parsed = not PLACE.search(done.err)
            assert parsed == schema.is_valid(document), (route, value, done.err)
            verdicts.add(parsed)
    assert verdicts == {True, False}


def test_the_manuals_examples_pass_both(hutch):
    manual = (REPO / "docs/policy.md").read_text()
    policy, manifest = re.findall(r"```yaml\n(.*?)```", manual, re.DOTALL)
    for text in policy, manifest, PROFILES + OPERATOR:
        validator().validate(yaml.safe_load(text))
    write_manifest(hutch, manifest)
    assert warnings(hutch) == warnings(hutch, hutch.plant("p.yaml", policy)) == ""


def test_a_profile_beyond_the_ceiling_passes_the_check_with_a_warning(hutch):
    said = warnings(hutch, hutch.plant("p.yaml", PROFILES))
    assert "cannot enforce" not in said
    write_manifest(hutch, OPERATOR)
    assert "principals" not in warnings(hutch)
    write_manifest(hutch, PROFILES + OPERATOR)
    assert "server `tickets`: the manifest's ceiling does not allow" in warnings(hutch)
    operator = OPERATOR.replace('"@pip"', '"@pip", tickets.example')
    write_manifest(hutch, PROFILES + operator)
    assert "ceiling does not allow drive.read reports/**" in warnings(hutch)
    with_drive = "ceiling: {memory: {scope: workflow}, drive: {read: ['**'], write: ['**']}, root"
    write_manifest(hutch, PROFILES + operator.replace("ceiling: {root", with_drive))
    assert "ceiling does not allow {host: api.github.com" in warnings(hutch)


def test_a_file_saved_on_windows_gives_the_same_box(hutch, world):
    mock = world.https("api.test")
    clean = f'version: 1\nprofiles:\n  p:\n    network:\n      allow:\n        - "{mock.pin}"\n'
    untidy = "\ufeff" + clean.replace("api.test", "API.Test.").replace("\n", "  \r\n")
    first = hutch.create("--policy", hutch.plant("clean.yaml", clean))
    second = hutch.create("--policy", hutch.plant("untidy.yaml", untidy))
    assert first.show()["network"]["revision"] == second.show()["network"]["revision"]
    assert reaches(second, mock)


def test_no_way_of_asking_gets_past_the_ceiling(hutch, world):
    inside, outside = world.https("inside.test"), world.https("outside.test")
    manifest = {
        "ceiling": {"limits": {"disk": "1G"}, "network": {"allow": [inside.pin]}},
        "risk": {"high": "microvm"},
        "profiles": {"wild": {"risk": "high"}},
    }
    write_manifest(hutch, yaml.safe_dump(manifest))
    box = hutch.create("--allow", inside.pin)
    assert box.show()["limits"]["disk"] == 1 << 30

    repinned = f"{inside.pin.split('=')[0]}={outside.pin.split('=')[1]}"
    for asked in (
        {"allow": [outside.pin]},
        {"allow": [repinned]},
        {"allow": ["@public"]},
        {"secrets": ["T@outside.test"], "secret_values": {"T": {"value": "some-value"}}},
        {"root": True},
        {"limits": {"disk": "2G"}},
        {"profile": "wild", "isolation": "container"},
        {"policy": {"text": "profiles: {p: {root: true}}"}},
        {"policy": {"text": "profiles: {wild: {risk: low}}"}},
        {"policy": {"text": "profiles: {p: {extends: wild, risk: low}}"}},
    ):
        assert hutch.api.refused("POST", "/v1/boxes", asked) == (403, "forbidden"), asked
    hutch.refused("allow", box.id, outside.pin, mentions="ceiling")
    assert hutch.boxes() == [box.id]
    assert rules_of(box) == [inside.pin]
    assert (reaches(box, inside), reaches(box, outside)) == (True, False)
