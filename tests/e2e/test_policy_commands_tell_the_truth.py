"""check, explain and suggest say what the gate does."""

import json
import shlex

import pytest
import yaml

from harness.settings import REPO, until

pytestmark = [pytest.mark.once, pytest.mark.one_tier]

REVIEWER = """\
version: 1
profiles:
  reviewer:
    limits: {ttl: 10m}
    network:
      allow:
        - {host: api.test, methods: [GET], paths: ["/repos/**"], max_upload: 1M}
        - "*.docs.test"
    secrets:
      KEY: {hosts: [api.test], from: {env: KEY}, as: bearer}
"""


def explain(hutch, *args):
    done = hutch("policy", "explain", "--json", *args, code=None)
    assert done.code == (0 if done.json["allowed"] else 1), done
    return done.json


def test_explain_agrees_with_the_gate(hutch, world):
    plain, narrow = world.https("plain.test"), world.https("narrow.test")
    box = hutch.create(
        "--allow", plain.pin, "--allow", narrow.rule("methods: [GET], paths: [/a/*]")
    )
    for method, place, path, allowed in [
        ("POST", "plain.test:443", "/anything", True),
        ("GET", "PLAIN.test.:443", "/", True),
        ("GET", "plain.test:8443", "/", False),
        ("GET", "narrow.test:443", "/a/b", True),
        ("GET", "narrow.test:443", "/a/b/c", False),
        ("PUT", "narrow.test:443", "/a/b", False),
        ("GET", "narrow.test:443", "/a/%2e%2e", False),
        ("GET", "other.test", "/", False),
    ]:
        answer = explain(hutch, place, "--box", box.id, "--method", method, "--path", path)
        result = box.exec(["curl", "-fsS", "--path-as-is", "-X", method, f"https://{place}{path}"])
        assert answer["allowed"] == (result["exit_code"] == 0) == allowed, (place, path, result)
        assert result["denied"] == ([] if allowed else [answer["denial"]])

    for mock, tls in (plain, "untouched"), (narrow, "opened"):
        answer = explain(hutch, mock.name, "--box", box.id)
        assert (answer["tls"], answer["to"]) == (tls, mock.endpoint)
        handshake = box.exec(["curl", "-sv", f"{mock.url}/a/b"])["stderr"]
        assert (world.authority.name in handshake) == (tls == "untouched")
    hutch("revoke", box.id, plain.pin)
    assert not explain(hutch, "plain.test", "--box", box.id)["allowed"]


def test_explain_needs_no_daemon_and_no_secret(hutch):
    hutch.plant("policy.yaml", REVIEWER)
    assert not explain(hutch, "api.test")["allowed"], "the file was picked up unasked"
    answer = explain(hutch, "api.test", "--policy", "policy.yaml")
    assert (answer["port"], answer["tls"], answer["restricts_requests"]) == (443, "opened", True)
    assert "reviewer" in answer["origin"]
    assert [secret["name"] for secret in answer["secrets"]] == ["KEY"]
    assert [cap["max_upload"] for cap in answer["caps"]] == [1 << 20]
    shown = hutch("policy", "explain", "a.docs.test:22", "--policy", "policy.yaml", code=1).out
    assert shown.startswith("denied: a.docs.test:22\n")
    assert "--allow a.docs.test:22" in shown

    for address, reason in [
        ("203.0.113.9", None),
        ("10.0.0.7", "private"),
        ("169.254.169.254", "forbidden"),
    ]:
        answer = explain(hutch, "wiki.test", "--allow", "@public", "--address", address)
        assert reason in answer["denial"]["reason"] if reason else answer["allowed"]
    done = hutch.refused(
        "policy", "explain", "http://me:hunter2@api.test/x", mentions="api.test:80"
    )
    assert "hunter2" not in done.err
    assert not hutch.api.path.exists()


def test_each_denial_is_a_line_after_the_output(hutch, world):
    mock = world.http(
        "site.test", lambda r: r.reply(status=302, headers={"Location": "//cdn.test"})
    )
    script = f"curl -sL {mock.url}; curl -s site.test:81; printf unfinished >&2"
    unfinished, *lines = hutch("run", "--allow", mock.pin, "-c", script).notes
    assert unfinished == "unfinished"
    grants = [line.partition(". To allow it: ")[2] for line in lines]
    assert grants == ["--allow cdn.test", "--allow site.test:81"]
    assert hutch("run", "--allow", mock.pin, "--json", "-c", script).notes == []


def test_suggested_rules_allow_just_what_was_denied(hutch, world):
    mock = world.https("api.test")
    narrow = mock.rule("methods: [GET], paths: [/old]")
    post = f"curl -fsS -d x {mock.url}/new"
    script = f"curl -s cdn.test; curl -s api.test:8443; {post}; getent hosts 'bad name'; true"
    gone = hutch("run", "--allow", narrow, "--json", "-c", script).json["id"]
    hutch("rm", gone, code=None)
    denials = ["events", gone, "--type", "network.denied"]
    until("the denials are recorded", lambda: "/new" in hutch(*denials).out)

    text = hutch("policy", "suggest", gone).out
    suggestion = hutch("policy", "suggest", gone, "--json").json
    assert len(yaml.safe_load(text)["profiles"]["default"]["network"]["allow"]) == 3
    assert suggestion["options"] in text
    hutch.plant("suggested.yaml", text)
    for flags in ["--policy", "suggested.yaml"], shlex.split(suggestion["options"]):
        for question, allowed in [
            ("cdn.test:80", True),
            ("cdn.test:22", False),
            ("www.cdn.test", False),
            ("api.test:8443", True),
            ("api.test:8444", False),
            ("api.test:443 --method POST --path /new", True),
            ("api.test:443 --method POST --path /newer", False),
            ("api.test:443 --method DELETE --path /new", False),
        ]:
            assert explain(hutch, *question.split(), *flags)["allowed"] == allowed, question

    box = hutch.create("--allow", narrow, "--policy", "suggested.yaml")
    assert explain(hutch, "api.test:443", "--box", box.id)["to"] == mock.endpoint
    box.ok(post)
    assert hutch("policy", "suggest", box.id, "--json").json["allow"] == []
    hutch.refused("policy", "suggest", "nobody", mentions="nobody")


def test_check_names_the_place_of_an_error_and_warns(hutch):
    hutch.plant("good.yaml", REVIEWER)
    hutch.plant("typo.yaml", REVIEWER.replace("network:", "netwrok:"))
    hutch.plant("open.yaml", REVIEWER.replace("*.docs.test", "@public"))
    hutch.plant("plain.yaml", "version: 1\nprofiles: {default: {limits: {cpus: 1}}}\n")
    assert hutch("policy", "check", "plain.yaml", "--strict").out == "plain.yaml is valid.\n"
    for command in ["policy", "check", "typo.yaml"], ["run", "--policy", "typo.yaml", "true"]:
        hutch(*command, code=125).assert_refusal("typo.yaml:5:5", "network")
    assert hutch("policy", "check", "typo.yaml", "--json", code=125).json["error"]["remedy"]
    report = hutch("policy", "check", "open.yaml", "--json").json
    assert {warning["profile"] for warning in report["warnings"]} == {"reviewer"}
    assert "warning: " in hutch("policy", "check", "open.yaml", "--strict", code=1).out
    piped = hutch.program("bash", "-c", '"$0" policy check <(cat good.yaml)', *hutch.argv())
    assert "is valid" in piped.out, piped
    hutch.refused("policy", "check", "/dev/zero", mentions="larger than")
    hutch.refused("policy", "check", mentions="no manifest")
    schema = json.loads((REPO / "docs/policy.schema.json").read_text())
    assert hutch("policy", "schema").json == schema
    assert not hutch.api.path.exists()


def test_a_manifest_binds_and_one_that_cannot_be_read_refuses(hutch):
    def ttl(*flags):
        box_id = hutch("run", "--json", *flags, "true", env={"KEY": "some-value"}).json["id"]
        return hutch.api.get(f"/v1/boxes/{box_id}")["limits"]["ttl"]

    def verdict():
        checks = hutch("doctor", "--json", code=None).json["checks"]
        return next(check["status"] for check in checks if check["name"] == "manifest")

    hutch.plant("policy.yaml", REVIEWER)
    assert (ttl(), ttl("--policy", "policy.yaml")) == (86400, 600)
    target = hutch.work / "elsewhere/manifest.yaml"
    (hutch.home / "manifest.yaml").symlink_to(target)
    hutch.identity.own(hutch.home / "manifest.yaml")
    hutch.refused("run", "true", mentions="manifest.yaml")
    hutch.api.refused("POST", "/v1/boxes", {})
    assert verdict() == "fail"

    hutch.plant(
        "elsewhere/manifest.yaml",
        "version: 1\nceiling: {limits: {ttl: 8h}, network: {allow: [a.test]}}",
    )
    assert verdict() == "ok"
    for file in [], [target]:
        assert hutch("policy", "check", "--json", *file).json["valid"]
    assert ttl("--allow", "a.test") == 8 * 3600
    hutch.refused("run", "--allow", "b.test", "true", mentions="ceiling")
    hutch.refused("policy", "check", "policy.yaml", mentions="ceiling")
    hutch.refused("run", "--mount", "elsewhere:/mnt:rw", "true", mentions="change the manifest")
    hutch("run", "--mount", "elsewhere:/mnt", "true")
    target.write_text("version: 1\nceiling: {root: flase}\n")
    hutch.refused("run", "true", mentions="manifest.yaml:2:")
    assert verdict() == "fail"
    (hutch.home / "manifest.yaml").unlink()
