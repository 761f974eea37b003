"""The gate puts a secret into requests for its host, and the box never holds it."""

import base64
import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import host
from harness.asking import ask, talk
from harness.grants import assert_unreadable, files_holding
from harness.settings import DEADLINE, SYSTEM_PATH, need, until

SECRET = "sk-live-4f9a1c7e2b8d6035"
OTHER = "sk-live-other-77c1e09b"
BEARER = {"Authorization": "Bearer $TOKEN"}
DECLARED = """
version: 1
profiles:
  default:
    secrets:
      AS_BEARER: {hosts: [bearer.test], from: {env: TOKEN}, as: bearer}
      AS_HEADER: {hosts: [header.test], from: {env: TOKEN}, as: {header: X-Own, prefix: "v1 "}}
      AS_BASIC: {hosts: [basic.test], from: {env: TOKEN}, as: {basic: robot}}
      AS_QUERY: {hosts: [query.test], from: {env: TOKEN}, as: {query: sig}}
      LENIENT: {hosts: [lenient.test], from: {env: TOKEN}, foreign_credentials: true}
"""


def basic(user, password):
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


def allow(*mocks):
    return [word for mock in mocks for word in ("--allow", mock.pin)]


def box_for(hutch, mock, *options, value=SECRET):
    hutch.env["TOKEN"] = value
    return hutch.create(*allow(mock), "--secret", f"TOKEN@{mock.name}", *options)


@pytest.mark.smoke
@pytest.mark.tier_smoke
def test_the_host_gets_the_secret_and_nothing_else_holds_it(hutch, world):
    def echo(request):
        request.reply(request.headers["Authorization"])

    api = world.https("api.test", echo)
    box = box_for(hutch, api)
    post = 'env | curl -sSf -H "Authorization: Bearer $TOKEN" --data-binary @- '
    assert box.ok(f"{post} '{api.url}/v1/chat?private=1'") == "Bearer " + "*" * len(SECRET)

    [request] = api.requests
    placeholder = box.ok("printenv TOKEN")
    assert request.headers["Authorization"] == f"Bearer {SECRET}"
    assert f"TOKEN={placeholder}".encode() in request.body
    assert SECRET.encode() not in request.body
    [event] = until("the request is an event", lambda: box.events("network.request"))
    assert event["data"] == {
        "host": "api.test",
        "port": 443,
        "method": "POST",
        "path": "/v1/chat",
        "status": 200,
        "rule": event["data"]["rule"],
        "secrets": ["TOKEN"],
        "scrubbed": True,
    }
    assert "api.test" in event["data"]["rule"]

    files = "/proc/[0-9]*/environ /proc/[0-9]*/cmdline /etc /run /tmp /workspace ~"
    search = f"grep -rlsF -D skip -f - {files} || true"
    assert "environ" in box.ok(search, stdin=placeholder)
    assert box.ok(search, stdin=SECRET) == ""
    assert files_holding(hutch, box.id.encode())
    assert_unreadable(hutch, SECRET)
    for process in host.descendants():
        for part in ("cmdline", "environ"):
            assert SECRET not in host.read(f"/proc/{process.pid}/{part}"), process


@pytest.mark.once
def test_a_placeholder_is_swapped_only_in_headers_that_are_not_kept(hutch, world):
    api = world.https("api.test")
    hutch.env["TOKEN_2"] = OTHER
    box = box_for(hutch, api, "--secret", "TOKEN_2@api.test")
    placeholder = box.ok("printenv TOKEN").strip()
    headers = {"x-api-key": "$TOKEN_2", "X-Own": "a $TOKEN", "User-Agent": "$TOKEN"}
    replies = talk(
        box,
        ask(f"{api.url}/@s%2fp/$TOKEN?key=$TOKEN", headers),
        ask(api.url, {"Authorization": basic(placeholder, "")}),
        ask(api.url),
        ask(api.url, BEARER, "TRACE"),
    )
    first, as_user, bare = api.requests
    assert first.target == f"/@s%2fp/{placeholder}?key={placeholder}"
    assert [first.headers[name] for name in headers] == [OTHER, f"a {SECRET}", placeholder]
    assert as_user.headers["Authorization"] == basic(SECRET, "")
    assert SECRET not in str(bare.headers)
    assert "TRACE" in replies[3].refusal()["message"]


@pytest.mark.once
def test_a_declared_position_is_filled_on_every_request(hutch, world):
    mocks = [world.https(f"{name}.test") for name in ("bearer", "header", "basic", "query")]
    lenient = world.https("lenient.test")
    hutch.env["TOKEN"] = "a/b+" + SECRET
    box = hutch.create("--policy", hutch.plant("policy.yaml", DECLARED), *allow(*mocks, lenient))
    replies = talk(
        box,
        *(ask(f"{mock.url}/?a=%2f") for mock in mocks),
        ask(f"{mocks[3].url}/?sig=$AS_QUERY&b"),
        ask(lenient.url, {"Authorization": "Bearer their-own"}),
        ask(mocks[1].url, {"X-Own": "v1 their-own"}),
        ask(f"{mocks[3].url}/?sig=their-own"),
    )
    assert [reply.status for reply in replies] == [200] * 6 + [403] * 2
    [bearer], [header], [user], queries = (mock.requests for mock in mocks)
    assert bearer.headers["Authorization"] == f"Bearer a/b+{SECRET}"
    assert header.headers["X-Own"] == f"v1 a/b+{SECRET}"
    assert user.headers["Authorization"] == basic("robot", f"a/b+{SECRET}")
    signed = f"sig=a%2Fb%2B{SECRET}"
    assert [request.target for request in queries] == [f"/?a=%2f&{signed}", f"/?b&{signed}"]
    assert lenient.requests[0].headers["Authorization"] == "Bearer their-own"


@pytest.mark.once
def test_a_placeholder_has_no_authority_elsewhere(hutch, world):
    api = world.https("api.test")
    others = [
        world.https("other.test"),
        world.https("api.test", port=8443),
        world.http("api.test"),
    ]
    box = box_for(hutch, api, *allow(*others), "--secret", "TOKEN@api.test:80")
    placeholder = box.ok("printenv TOKEN").strip()
    neighbour = hutch.create(*allow(api), "-e", f"TOKEN={placeholder}")
    talk(box, *(ask(mock.url, BEARER) for mock in [api, *others]))
    talk(neighbour, ask(api.url, BEARER))
    sent = [r.headers["Authorization"] for mock in [api, *others] for r in mock.requests]
    assert sent == [f"Bearer {SECRET}"] + [f"Bearer {placeholder}"] * 4


@pytest.mark.once
def test_a_credential_that_hutch_did_not_issue_is_refused(hutch, world):
    api = world.https("api.test", lambda r: r.reply(headers={"Set-Cookie": "sid=1; Secure"}))
    box = box_for(hutch, api)
    first, with_cookie, *refused = talk(
        box,
        ask(api.url, BEARER | {"Idempotency-Key": OTHER}),
        ask(api.url, BEARER | {"Cookie": "sid=1"}),
        ask(api.url, {"Authorization": f"Bearer {OTHER}"}),
        ask(api.url, BEARER | {"X-Api-Key": OTHER}),
        ask(api.url, BEARER | {"Cookie": f"sid={OTHER}"}),
        ask(f"{api.url}/?access_token={OTHER}", BEARER),
    )
    assert (first.status, with_cookie.status, len(api.requests)) == (200, 200, 2)
    for reply in refused:
        assert "foreign_credentials" in reply.refusal()["remedy"]
    denials = until("a denial is an event", lambda: box.events("network.denied"))
    assert {event["data"]["reason"] for event in denials} == {"credential"}
    assert OTHER not in json.dumps(denials)


@pytest.mark.once
def test_a_mirrors_login_goes_only_into_downloads_whatever_else_is_allowed(hutch, world):
    mirror = world.http("localhost")
    place = f"localhost:{mirror.port}"
    hutch.env["PIP_INDEX_URL"] = f"http://me:{SECRET}@{place}/simple"
    everything = f"{{host: localhost, port: {mirror.port}, private: true}}"
    url = f"http://{place}/simple/a/"
    talk(
        hutch.create("--allow", "@pip", "--allow", everything),
        ask(url),
        ask(url, method="PUT", body="an upload"),
        ask(url, body="an upload"),
        ask(url, {"X-HTTP-Method-Override": "DELETE"}),
        ask(url, {"X-Original-URL": "/admin"}),
        ask(f"{url}?_method=DELETE"),
        ask(url, {"Connection": "Upgrade", "Upgrade": "websocket"}),
    )
    sent = [request.headers["Authorization"] for request in mirror.requests]
    assert sent == [basic("me", SECRET)] + [None] * 6


def serve_git(root):
    """git's own server, behind a password."""

    def answer(request):
        if request.headers["Authorization"] != basic("git", SECRET):
            return request.reply(status=401, headers={"WWW-Authenticate": 'Basic realm="git"'})
        path, _, query = request.target.partition("?")
        env = {
            "PATH": SYSTEM_PATH,
            "GIT_PROJECT_ROOT": str(root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "git",
            "REQUEST_METHOD": request.method,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": request.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": request.headers.get("Content-Encoding", ""),
            "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
        }
        head, _, body = git("http-backend", env=env, input=request.body).partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
        return request.reply(body, int(headers.pop("Status", "200").split()[0]), headers)

    return answer


def git(*args, **options):
    options.setdefault("env", {"PATH": SYSTEM_PATH})
    return subprocess.check_output(["git", *args], timeout=DEADLINE, **options)


@pytest.mark.once
def test_git_pushes_and_clones_with_the_placeholder_as_its_password(hutch, world):
    need("git")
    repository = world.directory / "repo.git"
    git("init", "-q", "--bare", "-b", "main", repository)
    box = box_for(hutch, world.https("git.test", serve_git(world.directory)))
    content = os.urandom(2 << 20)  # above the size at which git sends in chunks
    box.write("/tmp/data", content)
    commit = box.ok("""set -e
        git clone -q "https://git:$TOKEN@git.test/repo.git" first
        cd first && cp /tmp/data . && git add data
        git -c user.name=a -c user.email=a@b commit -qm one
        git push -q origin HEAD:main
        git clone -q "https://git:$TOKEN@git.test/repo.git" ../second
        cmp data ../second/data && git rev-parse HEAD""")
    assert git("-C", repository, "rev-parse", "main").decode() == commit
    assert "403" in box.fails(f"git ls-remote https://git:{OTHER}@git.test/repo.git")


@pytest.mark.once
@pytest.mark.parametrize("count", [8, pytest.param(200, marks=pytest.mark.full)])
def test_the_first_request_of_a_fresh_box_carries_its_own_secret(hutch, world, count):
    api = world.https("api.test")
    ways = ['-H "Authorization: Bearer $TOKEN"', '-u "git:$TOKEN"']

    def run(n):
        command = f"curl -sSf {ways[n % 2]} {api.url}/{n}"
        options = [*allow(api), "--secret", "TOKEN@api.test"]
        hutch("run", *options, "--", "sh", "-c", command, env={"TOKEN": f"{SECRET}-{n}"})

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(run, range(count)))
    assert {r.target: r.headers["Authorization"] for r in api.requests} == {
        f"/{n}": basic("git", f"{SECRET}-{n}") if n % 2 else f"Bearer {SECRET}-{n}"
        for n in range(count)
    }
