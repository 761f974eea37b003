"""The owner's options override a profile. A key's holder can only ask for less."""

import pytest

from harness.remote import manifest, remote

pytestmark = [pytest.mark.one_tier, pytest.mark.once]

MANIFEST = """
version: 1
profiles:
  small: {image: host, limits: {memory: 256M, ttl: 1h}}
  admin: {image: host, root: true}
  bare: {}
principals:
  support: {profiles: [small, bare], ceiling: {limits: {pids: 100}}}
  nobody: {profiles: []}
"""


@pytest.mark.cgroups
def test_a_key_uses_only_its_profiles(hutch):
    manifest(hutch, MANIFEST)
    support = remote(hutch, "--principal", "support")
    shown = support.create().show()
    assert (shown["profile"], shown["principal"]) == ("small", "support")
    assert (shown["limits"]["memory"], shown["limits"]["pids"]) == (256 << 20, 100)
    for profile in "admin", "default", "absent":
        assert support.refused("POST", "/v1/boxes", {"profile": profile}) == (403, "forbidden")
    narrow = remote(hutch, "--principal", "support", "--profile", "small")
    assert narrow.refused("POST", "/v1/boxes", {"profile": "bare"}) == (403, "forbidden")
    unlisted = remote(hutch, "--principal", "guest")
    assert unlisted.refused("POST", "/v1/boxes", {"profile": "admin"}) == (403, "forbidden")
    hutch.refused("key", "create", "--principal", "support", "--profile", "admin", mentions="admin")
    hutch.refused("key", "create", "--principal", "nobody", mentions="may not use")
    hutch.refused("key", "create", "--profile", "smal", mentions="small")

    manifest(hutch, MANIFEST.replace("[small, bare]", "[bare]"))
    assert narrow.refused("POST", "/v1/boxes", {}) == (403, "forbidden")


@pytest.mark.cgroups
def test_settings_stay_within_the_profile(hutch):
    manifest(hutch, MANIFEST)
    support = remote(hutch, "--principal", "support")
    for request in (
        {"root": True},
        {"limits": {"memory": "1G"}},
        {"limits": {"ttl": "2h"}},
        {"limits": {"pids": 101}},
        {"persistent": True},
        {"profile": "bare", "image": "host"},
    ):
        assert support.refused("POST", "/v1/boxes", request) == (403, "forbidden"), request
    assert support.refused("POST", "/v1/boxes", {"profile": "bare"}) == (404, "no_such_image")
    box = support.create(limits={"memory": "128M", "cpus": 1})
    assert support.refused("POST", f"{box.url}/renew", {"ttl": "2h"}) == (403, "forbidden")
    support.post(f"{box.url}/renew", {"ttl": "30m"})
    if hutch.has_real_root:
        assert remote(hutch, "--profile", "admin").create(root=True).ok("sudo id -u") == "0\n"


def test_a_profiles_isolation_cannot_be_weakened(hutch):
    manifest(hutch, "version: 1\nprofiles:\n  default: {image: host, isolation: gvisor}\n")
    api = remote(hutch)
    for request in (
        {"isolation": "container"},
        {"isolation": "strongest"},
        {"isolation": "microvm", "emulate": True},
    ):
        assert api.refused("POST", "/v1/boxes", request) == (403, "forbidden"), request


@pytest.mark.static_guest
def test_a_key_uses_the_images_that_have_names(hutch, busybox_archive):
    hutch("image", "import", busybox_archive, "base")
    api = remote(hutch, "--principal", "support")
    assert api.create().ok("readlink -f $(which ls)").strip().endswith("busybox")
    hutch.plant("own/Dockerfile", "FROM host\nRUN touch /workspace/x\n")
    hutch("image", "build", "-t", "own", "own")
    assert [image["names"] for image in api.items("/v1/images")] == [["base:latest"]]
    assert api.refused("GET", "/v1/images/own") == (404, "no_such_image")
    assert api.refused("POST", "/v1/boxes", {"image": "own"}) == (404, "no_such_image")


def test_a_key_names_no_host_path_command_or_private_address(hutch, world):
    mock = world.http("api.example")
    manifest(hutch)
    hutch("secret", "set", "OWNERS", stdin=b"the-owners-value")
    api = remote(hutch, "--allow", "@public")
    box = api.create()
    policy = {"text": "version: 1\nprofiles: {mine: {root: true}}"}
    mirrors = {"pip": {"urls": [{"url": f"http://127.0.0.1:{mock.port}/"}]}}
    bound = {"secrets": ["OWNERS@a.example"]}
    for request in (
        {"mounts": [{"grant": "0" * 32, "target": "/in/x"}]},
        {"policy": policy},
    ):
        assert api.refused("POST", "/v1/boxes", request) == (403, "forbidden"), request
    for request in (
        {"allow": [mock.pin]},
        {"allow": [{"host": "localhost", "port": mock.port, "private": True}]},
        {"allow": [{"host": "a.example", "private": True}]},
        {"allow": ["@pip"], "mirrors": mirrors},
        {"upstream": {"http_proxy": f"http://127.0.0.1:{mock.port}"}},
        bound | {"secret_values": {"OWNERS": {"store": "OWNERS"}}},
        bound | {"secret_values": {"OWNERS": {"command": "0" * 32}}},
    ):
        for route in "/v1/boxes", f"{box.url}/allow":
            assert api.refused("POST", route, request) == (403, "forbidden"), (route, request)
    for route in "/v1/boxes", f"{box.url}/allow":
        assert api.refused("POST", route, bound) == (422, "secret_unavailable")
    rules = api.create(allow=["a.example"]).show()["network"]["allow"]
    assert [rule["rule"] for rule in rules] == ["a.example"]


def test_the_network_is_the_keys_or_a_part_of_it(hutch, world):
    one, two = world.http("one.example"), world.http("two.example")
    manifest(hutch)
    assert remote(hutch).refused("POST", "/v1/boxes", {"allow": ["one.example"]})[0] == 403
    api = remote(hutch, "--allow", one.pin, "--allow", two.pin)

    def reached(box):
        return [
            name for name in ("one", "two") if not box.exec(f"curl -sf {name}.example")["exit_code"]
        ]

    assert reached(api.create()) == ["one", "two"]
    box = api.create(allow=[])
    assert reached(box) == []
    api.post(f"{box.url}/allow", {"allow": ["one.example"]})
    assert reached(box) == ["one"]
    assert api.refused("POST", f"{box.url}/allow", {"allow": ["three.example"]})[0] == 403
    api.post(f"{box.url}/allow", {"allow": ["two.example"]})
    assert reached(box) == ["one", "two"]
    api.post(f"{box.url}/allow", {"allow": ["two.example"], "replace": True})
    assert reached(box) == ["two"]
    api.post(f"{box.url}/revoke", {"allow": ["two.example"]})
    assert reached(box) == []


def test_the_makers_secret_is_used_but_cannot_be_had(hutch, world):
    service, other = world.https("service.example"), world.https("other.example")
    manifest(hutch)
    options = ["--allow", service.pin, "--allow", other.pin, "--secret", "TOKEN@service.example"]
    api = remote(hutch, *options, env={"TOKEN": "the-makers-value"})
    mine = {"name": "MINE", "hosts": ["other.example"], "as": {"header": "X-Mine"}}
    box = api.create(secrets=[mine], secret_values={"MINE": {"value": "the-holders-value"}})
    api.post(f"{box.url}/allow", {"allow": ["other.example"]})
    for host in "service", "other":
        box.ok(f'curl -sf -H "X-Token: $TOKEN" https://{host}.example/')
    assert service.requests[0].headers["X-Token"] == "the-makers-value"
    assert "the-makers-value" not in str(other.requests[0].headers)
    assert other.requests[0].headers["X-Mine"] == "the-holders-value"
    assert "-value" not in box.ok("env")

    value = {"value": "anything"}
    for request in (
        {"secrets": ["TOKEN@other.example"]},
        {"secrets": ["TOKEN@other.example"], "secret_values": {"TOKEN": value}},
        {"secret_values": {"TOKEN": value}},
        {"secrets": ["NEW@elsewhere.example"], "secret_values": {"NEW": value}},
    ):
        for route in "/v1/boxes", f"{box.url}/allow":
            assert api.refused("POST", route, request) == (403, "forbidden"), (route, request)


def test_a_key_cannot_take_over_a_secret_that_another_key_put_in_a_box(hutch, world):
    service, other = world.https("service.example"), world.https("other.example")
    manifest(hutch)
    options = ["--allow", service.pin, "--secret", "TOKEN@service.example"]
    box = remote(hutch, *options, env={"TOKEN": "the-makers-value"}).create()
    sibling = remote(hutch, "--allow", other.pin)
    request = {"replace": True, "secrets": ["TOKEN@other.example"]}
    assert sibling.refused("POST", f"{box.url}/allow", request) == (422, "secret_unavailable")
    sibling.post(f"{box.url}/allow", request | {"secret_values": {"TOKEN": {"value": "its-own"}}})
    sibling.post(f"{box.url}/allow", request)
    box.ok('curl -sf -H "X-Token: $TOKEN" https://other.example/')
    assert other.requests[0].headers["X-Token"] == "its-own"


def test_an_allow_does_not_bring_a_revoked_secret_back(hutch):
    manifest(hutch)
    options = ["--allow", "*.a.example", "--allow", "b.example", "--secret", "ONE@x.a.example"]
    options += ["--secret", "TWO@x.a.example", "--secret", "TWO@y.a.example"]
    options += ["--secret", "LATER@b.example"]
    api = remote(hutch, *options, env=dict.fromkeys(("ONE", "TWO", "LATER"), "the-makers-value"))
    box = api.create(allow=["*.a.example"])

    def bound():
        secrets = api.get(f"{box.url}/policy")["policy"]["secrets"]
        return {name: len(secret["hosts"]) for name, secret in secrets.items()}

    api.post(f"{box.url}/revoke", {"secrets": ["ONE", "TWO@x.a.example"]})
    assert bound() == {"TWO": 1}
    api.post(f"{box.url}/allow", {"allow": ["b.example"]})
    assert bound() == {"TWO": 1, "LATER": 1}
    api.post(f"{box.url}/allow", {"replace": True})
    assert bound() == {"ONE": 1, "TWO": 2, "LATER": 1}


@pytest.mark.cgroups
def test_a_snapshot_is_no_way_to_the_host_image(hutch):
    manifest(hutch, MANIFEST)
    support = remote(hutch, "--principal", "support")
    support.post(f"{support.create().url}/snapshot", {"name": "ready"})
    request = {"profile": "bare", "image": "ready"}
    assert support.refused("POST", "/v1/boxes", request) == (403, "forbidden")
    support.create(profile="small", image="ready")


def test_a_key_is_not_told_where_the_operators_files_are(hutch):
    source = hutch.plant("token", "the-makers-value")
    policy = hutch.plant(
        "policy.yaml",
        "version: 1\nprofiles:\n  p:\n    image: host\n    network: {allow: [b.example]}\n"
        f"    secrets:\n      T: {{hosts: [a.example], from: {{file: {source}}}}}\n",
    )
    api = remote(hutch, "--policy", policy)
    box = api.create()
    assert str(source) in str(hutch.api.get(f"{box.url}/policy"))
    for route in f"{box.url}/policy", box.url, "/v1/events":
        assert str(hutch.work) not in str(api.get(route)), route
    shown = hutch("policy", "explain", "--box", box.id, "a.example", env=api.env).out
    assert "a.example" in shown


def test_a_key_cannot_run_a_host_command(hutch):
    policy = hutch.plant(
        "policy.yaml",
        "version: 1\nprofiles:\n  p:\n    secrets:\n"
        "      T: {hosts: [a.example], from: {command: [echo, value]}}\n",
    )
    hutch.refused("key", "create", "--policy", policy, mentions="host command")
    assert hutch("key", "ls", "--json").json == []
