"""The client tells the daemon how the caller reaches the world, and no more than that."""

import http.client
import json
import socket

import pytest

from harness.settings import DEADLINE

pytestmark = [pytest.mark.once, pytest.mark.one_tier]

SYSTEM_BUNDLE = "/etc/ssl/certs/ca-certificates.crt"


def upstream_sent(hutch, *flags, **env):
    """Stands in for the daemon, to see the request."""
    hutch.home.mkdir(mode=0o700, exist_ok=True)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.settimeout(DEADLINE)
        listener.bind(str(hutch.api.path))
        listener.listen()
        hutch.identity.own(hutch.home)
        client = hutch.spawn("create", *flags, env=env)
        with listener.accept()[0] as peer, peer.makefile("rb") as stream:
            assert stream.readline().startswith(b"POST /v1/boxes ")
            body = stream.read(int(http.client.parse_headers(stream)["Content-Length"]))
            peer.sendall(b"HTTP/1.1 400 No\r\nContent-Length: 2\r\n\r\n{}")
    hutch.api.path.unlink()
    assert hutch.finish(client).code == 125
    return json.loads(body).get("upstream")


def test_proxy_variables_are_read_in_either_case_for_a_box_with_a_rule(hutch):
    for env, expected in [
        ({"HTTPS_PROXY": "a", "NO_PROXY": "b"}, {"https_proxy": "a", "no_proxy": "b"}),
        ({"HTTP_PROXY": "a", "http_proxy": "b"}, {"http_proxy": "b"}),
        ({"ALL_PROXY": "a", "HTTP_PROXY": "b"}, {"http_proxy": "b", "https_proxy": "a"}),
        ({"all_proxy": "a", "https_proxy": ""}, {"http_proxy": "a", "https_proxy": "a"}),
        ({"SSL_CERT_FILE": SYSTEM_BUNDLE}, None),
    ]:
        assert upstream_sent(hutch, "--allow", "a.test", **env) == expected
    assert upstream_sent(hutch, HTTPS_PROXY="a", SSL_CERT_FILE="missing") is None


def test_a_ca_file_is_trusted_and_its_key_is_not_sent(hutch, world):
    mock = world.https("api.test")
    del hutch.env["SSL_CERT_FILE"]
    certificate = world.authority.file.read_text()
    key = world.authority.issue("unused.test")[1].read_text()
    hutch.plant("key.pem", key)
    hutch.plant("cut.pem", certificate.removesuffix("-----END CERTIFICATE-----\n") + key)
    hutch.plant("both.pem", key + certificate + key)
    flags = ["--allow", mock.rule("methods: [GET]")]
    for name in "key.pem", "cut.pem":
        hutch.refused("create", *flags, "--ca", name, mentions=f"{name} has no certificate")
    assert upstream_sent(hutch, *flags, "--ca", "both.pem") == {"ca": certificate}
    assert upstream_sent(hutch, *flags, SSL_CERT_FILE="both.pem") == {"ca": certificate}

    fetch = f"curl -fsS {mock.url}"
    hutch.create(*flags).fails(fetch)
    assert mock.requests == []
    box = hutch.create(*flags, "--ca", "both.pem")
    box.ok(fetch)
    hutch("allow", box.id, "other.test", env={"NO_PROXY": "other.test"})
    box.ok(fetch)
