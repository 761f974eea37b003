"""The daemon's side of the dashboard: links, logins, and what the page's lists rest on."""

import json
import os
import subprocess

import pytest

from harness import spec
from harness.box import FOREVER
from harness.remote import Remote, fetch, manifest, remote
from harness.routes_desktop import Impostor
from harness.settings import until

pytestmark = [pytest.mark.one_tier, pytest.mark.once]


def new_link(hutch):
    return hutch("dashboard", "--no-open").out.strip()


def redeem(link, **headers):
    page, code = link.split("#login=")
    return fetch(f"{page}login", "POST", json.dumps({"code": code}), **headers)


def log_in(hutch):
    link = new_link(hutch)
    return Remote(hutch, link.split("/dashboard")[0], json.loads(redeem(link).data)["token"])


def test_a_link_works_once_and_is_no_key(hutch):
    link = new_link(hutch)
    origin, code = link.split("/dashboard/#login=")
    assert Remote(hutch, origin, code).refused("GET", "/v1/boxes") == (401, "bad_key")
    assert redeem(link[:-1] + "x").status == 401
    assert redeem(link, Origin="http://evil.example").status == 403
    assert redeem(link, Host="evil.example").status == 403

    first, second = redeem(link), redeem(link)
    assert first.status == 200
    assert first.getheader("Set-Cookie") is None
    assert second.status == 401
    assert "hutch dashboard" in json.loads(second.data)["error"]["remedy"]
    token = json.loads(first.data)["token"]
    assert Remote(hutch, origin, token).items("/v1/boxes") == []
    assert redeem(f"{origin}/dashboard/#login={token}").status == 401


def test_a_login_steers_boxes_and_makes_nothing_lasting(hutch):
    manifest(hutch)
    theirs = remote(hutch, "--principal", "alice").create()
    page = log_in(hutch)
    assert [box["id"] for box in page.items("/v1/boxes")] == [theirs.id]
    assert page.post(f"{theirs.url}/exec", {"argv": ["echo", "hi"]})["stdout"] == "hi\n"
    assert page.items("/v1/approvals") == []

    withheld = ("/v1/keys", "/v1/secrets", "/v1/images", "/v1/drive", "/v1/dashboard", "/v1/web")
    routes = [
        (method.upper(), path.replace("{", "").replace("}", ""))
        for path, item in spec.document()["paths"].items()
        for method in set(item) & set(spec.METHODS)
        if path.startswith(withheld)
    ]
    for method, path in [*routes, ("POST", "/v1/boxes"), ("POST", "/v1/daemon/stop")]:
        assert page.refused(method, path) == (403, "forbidden"), path
    bearer = f"Bearer {page.key}"
    assert fetch(f"{page.url}/sandboxes", "POST", "{}", X_API_Key=page.key).status == 403
    assert fetch(f"{page.url}/daytona/sandbox", Authorization=bearer).status == 403


def test_a_login_grants_hosts_but_no_secret(hutch):
    box, page = hutch.create(), log_in(hutch)
    hutch.api.call("PUT", "/v1/secrets/KEPT", {"value": "not-for-the-page"})
    binding = {"allow": ["a.test"], "secrets": ["KEPT@a.test"]}
    assert page.refused("POST", f"{box.url}/allow", binding) == (403, "forbidden")
    assert page.post(f"{box.url}/allow", {"allow": ["a.test"]})["network"]["secrets"] == []
    assert hutch.api.post(f"{box.url}/allow", binding)["network"]["secrets"]


def test_the_tokens_that_a_login_asked_for_end_with_it(hutch):
    box, page = hutch.create(), log_in(hutch)
    Impostor(box)

    def urls(api):
        routes = "ports/80", "browser/cdp", "desktop/view"
        return [api.post(f"{box.url}/{route}", {})["url"] for route in routes]

    def are_admitted(urls):
        return [fetch(url).status != 401 for url in urls]

    borrowed, owned = urls(page), urls(hutch.api)
    assert are_admitted(borrowed) == [True] * 3
    fetch(f"{page.url}/dashboard/logout", "POST", Authorization=f"Bearer {page.key}")
    assert are_admitted(borrowed) == [False] * 3
    assert are_admitted(owned) == [True] * 3


def test_a_login_outlives_the_daemon_until_it_is_ended(hutch):
    page, other = log_in(hutch), log_in(hutch)
    hutch("daemon", "stop")
    keys = json.loads(hutch("key", "ls", "--json").out)
    assert [key["name"] for key in keys] == ["dashboard-login"] * 2
    assert page.items("/v1/boxes") == []

    with page.open("GET", "/v1/events", follow="true") as stream:
        ended = fetch(f"{page.url}/dashboard/logout", "POST", Authorization=f"Bearer {page.key}")
        assert ended.status == 204
        assert "key.created" in [event["type"] for event in stream.lines()]  # and then it ends
    assert page.refused("GET", "/v1/boxes") == (401, "bad_key")
    assert other.items("/v1/boxes") == []
    hutch("key", "revoke", keys[1]["id"])
    assert other.refused("GET", "/v1/boxes") == (401, "bad_key")


@pytest.mark.as_root
def test_the_link_in_the_browsers_arguments_is_useless_to_another_user(hutch, tmp_path):
    pipe, browser = tmp_path / "opened", tmp_path / "browser"
    os.mkfifo(pipe)
    browser.write_text(f'#!/bin/sh\necho "$1" > {pipe}\n')
    browser.chmod(0o755)
    printed = hutch("dashboard", env={"BROWSER": str(browser)}).out.strip()
    opened = pipe.read_text().strip()

    def as_nobody(link):
        page, code = link.split("#login=")
        curl = ["curl", "-sq", "--noproxy", "*", "--json", json.dumps({"code": code})]
        return json.loads(subprocess.check_output([*curl, f"{page}login"], user=65534))

    assert "another user" in as_nobody(opened)["error"]["message"]
    assert redeem(opened).status == 200
    assert as_nobody(printed)["token"]


def test_only_the_page_itself_may_run_on_its_origin(hutch):
    box, page = hutch.create(), log_in(hutch)
    served = fetch(f"{page.url}/dashboard/")
    policy = served.getheader("Content-Security-Policy")
    assert served.getheader("Content-Type").startswith("text/html")
    assert {"default-src 'none'", "script-src 'self'", "frame-ancestors 'none'"} <= set(
        policy.split("; ")
    )
    assert fetch(f"{page.url}/dashboard").getheader("Location") == "/dashboard/"
    assert fetch(f"{page.url}/dashboard/", Host="evil.example").status == 403
    for missing in "nothing.js", "../v1/boxes", "%2e%2e/meson.build":
        assert fetch(f"{page.url}/dashboard/{missing}").status == 404

    box.ok("echo '<script>1</script>' > a.html")
    file = fetch(f"{page.url}{box.url}/files?path=a.html", Authorization=f"Bearer {page.key}")
    assert file.data == b"<script>1</script>\n"
    assert file.getheader("Content-Type") == "application/octet-stream"
    assert file.getheader("Content-Security-Policy").startswith("sandbox;")
    assert not page.post(f"{box.url}/ports/80")["origin"].startswith(page.url)


def test_a_remote_dashboard_is_opened_without_the_key(hutch):
    alice = remote(hutch, "--principal", "alice", "--profile", "default")
    shown = hutch("dashboard", "--no-open", env=alice.env)
    assert shown.out == f"{alice.url}/dashboard/\n"
    assert "API key" in shown.err


def test_events_can_be_paged_from_the_newest(hutch):
    boxes = [hutch.create("--workflow", f"w{n % 2}") for n in range(3)]
    for box in boxes * 2:
        box.ok("true")
    for query in (
        {},
        {"box": boxes[1].id},
        {"workflow": "w0", "type": "box.*"},
        {"type": "box.created", "since": "1h"},
    ):
        oldest_first = hutch.api.items("/v1/events", **query)
        assert oldest_first
        assert hutch.api.items("/v1/events", newest="true", limit=2, **query) == oldest_first[::-1]
    assert hutch.api.items("/v1/events", newest="true", until="1h") == []
    assert hutch.api.refused("GET", "/v1/events", newest="true", follow="true")[0] == 400


@pytest.mark.cgroups
def test_a_box_shows_its_spending_and_its_usage_over_time(hutch):
    hutch("create", "--budget", "usd=5")
    box = hutch.create()
    capped, free = (item["spending"] for item in hutch.api.items("/v1/boxes", spending="true"))
    assert (capped["usd"], capped["caps"]["usd"]["limit"]) == (0, 5)
    assert free == {"usd": 0, "caps": {}}

    hog = f"held = b'x' * 80_000_000; import os; os.system('{FOREVER}')"
    hutch.api.post(f"{box.url}/processes", {"argv": ["python3", "-c", hog]})

    def memory():
        return [sample["memory"] or 0 for sample in hutch.api.get(f"{box.url}/usage")["samples"]]

    until("the memory shows", lambda: max(memory(), default=0) > 80_000_000)
    assert memory()[0] < 80_000_000
