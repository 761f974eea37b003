"""Request rules, names that must agree, and what a box and a service are told about it."""

import json
import shlex

import pytest

from harness.asking import ask, talk

pytestmark = [pytest.mark.once, pytest.mark.one_tier]

READ_ONLY = 'methods: [GET], paths: ["/repos/acme/**"]'
WEBSOCKET = {"Connection": "Upgrade", "Upgrade": "websocket"}


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_request_rule_cannot_be_talked_round(hutch, world, scheme):
    mock = getattr(world, scheme)("api.test")
    box = hutch.create("--allow", mock.rule(READ_ONLY))
    allowed = ["/repos/acme/a?next=/../x", "/repos/acme/a%20b"]
    outside = ["/repos/other/a", "/repos/acme-2/a", "/REPOS/acme/a"]
    slippery = ["../x", "%2e%2e/x", "..%2fx", "..;/x", "..\\x", "%252e%252e/x", "a%00"]
    url = f"{mock.url}/repos/acme/a"
    replies = talk(
        box,
        *(ask(mock.url + path) for path in allowed + outside),
        *(ask(f"{mock.url}/repos/acme/{path}") for path in slippery),
        ask(url, body="an upload"),
        ask(url, {"X-HTTP-Method-Override": "DELETE"}),
        ask(url, {"X_Original_URL": "/admin"}),
        ask(f"{url}?_method=DELETE"),
        ask(url, WEBSOCKET),
        ask(url, method="POST", body="x"),
    )
    assert [request.target for request in mock.requests] == allowed
    assert [reply.status for reply in replies[:2]] == [200, 200]
    errors = [reply.refusal() for reply in replies[2:]]

    option, rule = shlex.split(errors[-1]["remedy"].partition("grant: ")[2])
    assert option == "--allow"
    hutch("allow", box.id, rule)
    posted, elsewhere = talk(box, ask(url, method="POST"), ask(f"{url}2", method="POST"))
    assert (posted.status, elsewhere.status) == (200, 403)


def test_host_must_name_the_destination_on_each_request(hutch, world):
    plain, secure = world.http("api.test", port=8080), world.https("api.test")
    box = hutch.create("--allow", plain.pin, "--allow", secure.rule("methods: [GET]"))
    for mock in (plain, secure):
        port = mock.public_port
        wrong = [f"other.test:{port}", "api.test:81", f"api.test:{port}@other.test", ""]
        pairs = [[f"API.Test.:{port}", name] for name in wrong]
        replies = talk(box, *(ask(mock.url, {"Host": name}) for pair in pairs for name in pair))
        assert [reply.status for reply in replies[::2]] == [200] * len(wrong)
        assert len(mock.requests) == len(wrong)
        assert [reply.headers["hutch-gate"] for reply in replies[1::2]] == ["denied"] * len(wrong)
        assert "other.test" in replies[1].refusal()["message"]


def test_a_redirect_to_a_denied_host_is_named_in_the_result(hutch, world):
    cdn = world.http("cdn.test", port=8080)
    site = world.http("site.test", lambda r: r.reply(status=302, headers={"Location": cdn.url}))
    box = hutch.create("--allow", site.pin)
    result = box.exec(f"curl -sSL {site.url}")
    [denial] = result["denied"]
    assert result["exit_code"] != 0
    assert (denial["host"], denial["port"], denial["reason"]) == ("cdn.test", 8080, "no_rule")
    assert (denial["rule"], denial["grant"]) == (None, "--allow cdn.test:8080")

    hutch("allow", box.id, cdn.rule('paths: ["/files/*"]'))
    [denial] = box.exec(f"curl -sSL {site.url}")["denied"]
    assert (denial["host"], denial["port"], denial["path"]) == ("cdn.test", 8080, "/")
    assert "/files/*" in denial["rule"]
    assert cdn.requests == []
    hutch("allow", box.id, cdn.pin)
    assert box.ok(f"curl -sSL {site.url}") == "hello from cdn.test"


def test_a_service_can_verify_which_box_is_calling(hutch, world):
    import jwt

    def echo(request):
        request.reply(request.headers.get("Hutch-Identity", "nobody"))

    secure, pinned = world.https("tools.test", echo), world.http("local.test", echo)
    other = world.http("other.test", echo)
    rules = [secure.rule("identity: true"), pinned.rule("identity: true"), other.pin]
    options = [word for rule in rules for word in ("--allow", rule)]
    box = hutch.create(*options, "--session", "s1", "--workflow", "w1")
    forged = {"Hutch-Identity": "forged", "Hutch_Identity": "forged"}
    replies = talk(box, *(ask(mock.url, forged) for mock in (secure, pinned, other)))
    assert [set(reply.body) for reply in replies] == [{"*"}, {"*"}, set("nobody")]

    keys = {key["kid"]: jwt.PyJWK(key).key for key in hutch.api.get("/v1/jwks")["keys"]}
    for mock in (secure, pinned):
        [request] = mock.requests
        [token] = request.headers.get_all("Hutch-Identity")
        assert "forged" not in str(request.headers)
        key = keys[jwt.get_unverified_header(token)["kid"]]
        required = {"require": ["iss", "iat", "nbf", "exp", "jti", "principal"]}
        claims = jwt.decode(token, key, ["ES256"], required, audience=mock.name)
        who = [claims[name] for name in ("sub", "box", "session", "workflow")]
        assert who == [box.id, box.id, "s1", "w1"]
        assert claims["exp"] - claims["iat"] == 300
        with pytest.raises(jwt.InvalidAudienceError):
            jwt.decode(token, key, ["ES256"], audience=other.name)


SERVICE = """
import http.server
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        with open("/tmp" + self.path, "w") as file:
            file.write(" ".join(self.headers.get_all("Hutch-Identity", [])))
        self.send_response(204)
        self.end_headers()
server = http.server.ThreadingHTTPServer(("127.0.0.1", 5000), Handler)
print("listening", flush=True)
server.serve_forever()
"""


def test_a_linked_box_can_verify_which_box_is_calling(hutch):
    import jwt

    service = hutch.create("--name", "tools")
    service.until_printed(service.start(["python3", "-c", SERVICE]), b"listening")
    rule = '{host: tools.test, port: 80, to: "box:tools:5000", identity: true}'
    box = hutch.create("--allow", rule, "--allow", "other.test:80=box:tools:5000")
    forged = {"Hutch-Identity": "forged"}
    talk(box, ask("http://tools.test/asked", forged), ask("http://other.test/unasked", forged))
    [key] = hutch.api.get("/v1/jwks")["keys"]
    token = service.ok("cat /tmp/asked")
    assert jwt.decode(token, jwt.PyJWK(key).key, ["ES256"], audience="tools.test")["box"] == box.id
    assert service.ok("cat /tmp/unasked") == ""


def test_a_box_can_ask_what_it_may_do(hutch, world):
    mock = world.http("api.test")
    hutch.env["TOKEN"] = "sk-live-4f9a1c7e2b8d6035"
    rule = mock.rule("max_upload: 1M")
    box = hutch.create("--allow", rule, "--secret", "TOKEN@api.test:80", "--session", "s1")
    service = "http://hutch.internal"
    _, told, missing, written = talk(
        box,
        ask(mock.url, method="POST", body="x" * 5000),
        ask(f"{service}/self"),
        ask(f"{service}/v1/boxes"),
        ask(f"{service}/self", method="PUT"),
    )
    about = json.loads(told.body)
    assert (about["box"], about["session"]) == (box.id, "s1")
    assert about["revision"] == box.show()["network"]["revision"]
    assert "api.test" in about["allow"][0]
    [secret], [cap] = about["secrets"], about["caps"]
    assert secret["placeholder"] == box.ok("printenv TOKEN").strip()
    assert cap["upload"]["limit"] == 1 << 20
    assert 5000 < cap["upload"]["used"] <= about["bytes_up"]
    assert f"hutch allow {box.id}" in about["help"]
    assert hutch.env["TOKEN"] not in told.body
    assert mock.endpoint not in told.body
    assert "/self" in missing.refusal(404)["remedy"]
    assert "/self" in written.refusal(405)["remedy"]
