"""Whose certificate a box sees, and which servers the gate will talk to."""

import json
import ssl

import pytest

from harness.authority import Authority
from harness.settings import need
from harness.talk import BEARER, TOKEN, UNTIL_THE_END, box_with_secret, talk
from harness.world import free_port

pytestmark = [pytest.mark.once, pytest.mark.one_tier]


def hello(host, *options):
    return f"openssl s_client -connect {host}:443 {' '.join(options)} </dev/null"


def test_only_a_secret_or_a_request_rule_opens_tls(hutch, world):
    need("openssl")
    plain, ruled, keyed = (world.https(f"{name}.test") for name in ("plain", "ruled", "keyed"))
    rules = ["--allow", plain.pin, "--allow", ruled.rule("methods: [GET]")]
    box = box_with_secret(hutch, keyed, more=rules)
    assert f"issuer=CN = {world.authority.name}" in box.ok(hello(plain.name)).replace("N=", "N = ")
    for mock, version in (ruled, "-tls1_2"), (keyed, "-tls1_3"):
        strictly = f"-x509_strict -verify_return_error -verify_hostname {mock.name}"
        shown = box.ok(hello(mock.name, version, strictly, "-CAfile $SSL_CERT_FILE"))
        assert "Verification: OK" in shown and world.authority.name not in shown


def test_a_server_that_cannot_prove_its_name_gets_nothing(hutch, world):
    contexts = {
        "unable to get local issuer": Authority(world.directory).context("s0.test"),
        "expired": world.authority.context("s1.test", expired=True),
        "hostname mismatch": world.authority.context("other.test"),
    }
    bad = [world.https(f"s{n}.test", tls=tls) for n, tls in enumerate(contexts.values())]
    names = []
    tls = world.authority.context("good.test")
    tls.sni_callback = lambda connection, name, context: names.append(name)
    good = world.https("good.test", tls=tls)
    box = box_with_secret(hutch, good, *bad)

    for mock, fault in zip(bad, contexts, strict=True):
        result = box.exec(f"curl -sS {BEARER} {mock.url}")
        assert fault in json.loads(result["stdout"])["error"]["message"]
        assert [(d["host"], d["reason"]) for d in result["denied"]] == [(mock.name, "certificate")]
        assert (mock.connections, mock.requests) == (1, [])
    _, denied = talk(box, bad[0], [])
    assert [d["reason"] for d in denied] == ["certificate"], "also if no request comes"

    box.ok(f"curl -fsS {BEARER} {good.url}")
    assert (good.requests[0].headers["Authorization"], names) == (f"Bearer {TOKEN}", [good.name])

    del hutch.env["SSL_CERT_FILE"]
    assert "issuer" in box_with_secret(hutch, good).ok(f"curl -sS {BEARER} {good.url}")
    assert len(good.requests) == 1, "one box's authority is not another's"


def test_an_address_is_verified_like_a_name(hutch, world):
    good = world.https("192.0.2.1")
    bad = world.https("192.0.2.2", tls=world.authority.context("192.0.2.1"))
    box = box_with_secret(hutch, good, bad)
    assert box.ok(f"curl -fsS {good.url}") == "hello from 192.0.2.1"
    assert "IP address mismatch" in box.ok(f"curl -sS {bad.url}")
    assert bad.requests == []


def test_a_program_is_told_why_there_is_no_server(hutch, world):
    hutch.env["TOKEN"] = TOKEN
    plain = world.tcp("plain.test", 443, lambda c: c.recv(9999) and c.sendall(b"500 what?\r\n"))
    box = box_with_secret(
        hutch,
        plain,
        more=["--allow", f"down.test:443=127.0.0.1:{free_port()}", "--secret", "TOKEN@down.test"],
    )
    for host, cause in ("down.test", "refused"), ("plain.test", "TLS with the server failed"):
        printed = box.ok(f"curl -sS -w '%{{http_code}}' https://{host}")
        assert printed.endswith("502") and cause in printed


def test_the_server_name_must_be_the_destination(hutch, world):
    need("openssl")
    mock = world.https("api.test", tls=world.authority.context("api.test", "other.test"))
    box = box_with_secret(hutch, mock)
    result = box.exec(hello("api.test", "-servername other.test"))
    assert result["exit_code"] == 1
    assert [d["reason"] for d in result["denied"]] == ["mismatch"]
    for option in "-servername API.test.", "-noservername":
        assert "api.test" in box.ok(hello("api.test", option))


def test_only_http_passes_inside_opened_tls(hutch, world):
    need("openssl")
    received = []
    tls = world.authority.context("api.test", "mail.test")
    mock = world.tcp("api.test", 443, lambda connection: received.append(connection.recv(99)), tls)
    mail = world.tcp("mail.test", 443, lambda connection: connection.sendall(b"* OK\r\n"), tls)
    box = box_with_secret(hutch, mock, mail)

    (heard,), denied = talk(box, mock, ["*1\r\n$4\r\nPING\r\n", UNTIL_THE_END])
    (greeted,), also_denied = talk(box, mail, [UNTIL_THE_END])
    denied += also_denied + box.exec(hello("api.test", "-alpn imap"))["denied"]
    assert [d["reason"] for d in denied] == ["protocol"] * 3
    assert all("only HTTP" in d["message"] for d in denied)
    assert (heard.text, greeted.text, any(received)) == ("", "", False)

    talk(box, mock, ["GET / HTTP/1.0\r\n\r\n", UNTIL_THE_END])
    assert b"GET / HTTP/1.0\r\nHost: api.test\r\n\r\n" in received


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_server_needs_tls_1_2(hutch, world):
    mocks = []
    for version in ssl.TLSVersion.TLSv1_1, ssl.TLSVersion.TLSv1_2:
        name = f"v{version.value}.test"
        tls = world.authority.context(name)
        tls.set_ciphers("DEFAULT:@SECLEVEL=0")
        tls.minimum_version = tls.maximum_version = version
        mocks.append(world.https(name, tls=tls))
    box = box_with_secret(hutch, *mocks)
    assert "protocol" in box.ok(f"curl -sS {mocks[0].url}")
    box.ok(f"curl -fsS {mocks[1].url}")
    assert [len(mock.requests) for mock in mocks] == [0, 1]
