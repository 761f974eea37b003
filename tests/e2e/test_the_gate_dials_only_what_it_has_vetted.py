"""Names, addresses and the company's proxy, on an island: nothing here can reach the world."""

import base64
import socket

import pytest

from harness import island as islands
from harness.dialler import RESET, talk
from harness.island import AAAA, OWN, OWN6, PRIVATE, PUBLIC, PUBLIC6, SILENT, SILENT6, A

pytestmark = [pytest.mark.as_root, pytest.mark.once, pytest.mark.one_tier]

PORT, PROXY_PORT = 7000, 3128
HELLO = b"hello\n"


def tell_own_address(client):
    """Speaks once it is spoken to, and closes."""
    if client.recv(100):
        client.sendall(client.getsockname()[0].removeprefix("::ffff:").encode())


@pytest.fixture
def island(hutch):
    with islands.strand(hutch) as made:
        made.far_server = made.serve(made.far, PORT, tell_own_address)
        made.near_server = made.serve(made.near, PORT, tell_own_address)
        yield made


def reach(box, host):
    return talk(box, host, PORT, HELLO)


def failures(box):
    return {e["data"]["host"]: e["data"]["message"] for e in box.events("network.failed")}


def test_only_a_connection_that_is_allowed_causes_a_look_up(hutch, island):
    island.dns.names |= {"ok.test": [PUBLIC], "no.test": [PUBLIC], "wiki.corp.test": [PUBLIC]}
    rules = [f"--allow={name}:{PORT}" for name in ("ok.test", "missing.test", "wiki")]
    box = hutch.create(*rules)
    assert reach(box, "no.test") == ("<unknown>", ["no_rule"])
    assert talk(box, "ok.test", PORT + 1, HELLO) == (RESET, ["port"])
    box.ok("getent hosts ok.test")
    assert island.dns.asked == []

    assert reach(box, "OK.test.") == (PUBLIC, [])
    assert reach(box, "missing.test") == (RESET, [])
    assert {name for name, _ in island.dns.asked} == {"ok.test", "missing.test"}
    assert "no address" in failures(box)["missing.test"]
    assert box.events("network.connected")[0]["data"]["address"] == PUBLIC
    assert reach(box, "wiki") == (PUBLIC, []), "a single label is looked for in the search domain"


def test_public_means_neither_private_nor_this_machine(hutch, island):
    inward = [PRIVATE, "127.0.0.1", "::1", f"::ffff:{PRIVATE}", "::ffff:127.0.0.1", OWN, OWN6]
    island.near.configure("route add local 198.51.100.0/24 dev lo")
    inward.append("198.51.100.7")
    island.dns.names |= {f"in{n}.test": [address] for n, address in enumerate(inward)}
    island.dns.names |= {"v4.test": [PUBLIC], "v6.test": [PUBLIC6], "mixed.test": [OWN, PUBLIC]}
    box = hutch.create(f"--allow=@public:{PORT}")
    for host in [*(f"in{n}.test" for n in range(len(inward))), PRIVATE, OWN]:
        assert reach(box, host) == (RESET, ["private"]), host
    assert island.far_server.connections == 0

    assert reach(box, "v4.test") == reach(box, PUBLIC) == reach(box, "mixed.test") == (PUBLIC, [])
    assert reach(box, "v6.test") == (PUBLIC6, [])
    assert island.near_server.connections == 0

    for host, address in ("in0.test", PRIVATE), ("in1.test", "127.0.0.1"), ("in5.test", OWN):
        hutch("allow", box.id, f"{{host: {host}, port: {PORT}, private: true}}")
        assert reach(box, host) == (address, [])
    assert reach(box, "in6.test") == (RESET, ["private"])


def test_an_http_client_is_told_of_a_private_address(hutch, island):
    island.dns.names["inside.test"] = [PRIVATE]
    box = hutch.create("--allow=inside.test")
    result = box.exec(["curl", "-si", "http://inside.test/"])
    assert result["stdout"].startswith("HTTP/1.1 403 ")
    assert "private: true" in result["denied"][0]["grant"]


def test_a_name_that_changes_its_address_is_vetted_each_time(hutch, island):
    addresses = [PUBLIC]
    island.dns.names["turncoat.test"] = lambda kind: list(addresses)
    box = hutch.create(f"--allow=turncoat.test:{PORT}")
    assert reach(box, "turncoat.test") == (PUBLIC, [])
    assert set(island.dns.asked) == {("turncoat.test", A), ("turncoat.test", AAAA)}
    addresses[:] = ["127.0.0.1"]
    assert reach(box, "turncoat.test") == (RESET, ["private"])
    assert island.near_server.connections == 0


def test_a_dead_address_or_family_is_passed_over(hutch, island):
    island.dns.names |= {
        "dead6.up.test": [SILENT6, PUBLIC],
        "dead4.up.test": [SILENT, PUBLIC],
        "unrouted.up.test": ["2001:db8:1::1", "203.0.113.1", PUBLIC],
        "mute.up.test": lambda kind: [PUBLIC] if kind == A else None,
        "listed.up.test": [PUBLIC6],
    }
    box = hutch.create(f"--allow=*.up.test:{PORT}", f"--allow=dead6.up.test:{PORT + 1}")
    with island.hosts.open("a") as hosts:
        hosts.write(f"{PUBLIC} listed.up.test\n")
    for name in island.dns.names:
        assert reach(box, name) == (PUBLIC, []), name
    assert "listed.up.test" not in {name for name, _ in island.dns.asked}

    island.dns.names["dead6.up.test"] = [PUBLIC6, PUBLIC]
    assert talk(box, "dead6.up.test", PORT + 1, HELLO) == (RESET, [])
    assert failures(box) == {"dead6.up.test": "cannot connect: Connection refused"}


class Proxy:
    """Answers for the destination itself, with the request line that it was given."""

    AUTHORIZATION = b"Proxy-Authorization: Basic " + base64.b64encode(b"ann:p@ss")

    def __init__(self) -> None:
        self.lines: list[str] = []

    def __call__(self, client: socket.socket) -> None:
        with client.makefile("rb") as source:
            head = [line.strip() for line in iter(lambda: source.readline().strip(), b"")]
            if not head:
                return
            self.lines.append(head[0].decode())
            if self.AUTHORIZATION not in head:
                client.sendall(b"HTTP/1.1 407 Who?\r\nContent-Length: 0\r\n\r\n")
            elif head[0].startswith(b"CONNECT "):
                client.sendall(b"HTTP/1.0 200 Fine\r\n\r\nfirst word, ")
                client.sendall(source.readline())
            else:
                client.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 7\r\n\r\nproxied")


def test_the_companys_proxy_is_used_as_its_variables_say(hutch, island):
    proxy = Proxy()
    island.serve(island.far, PROXY_PORT, proxy)
    island.dns.names |= {"proxy.test": [PRIVATE], "inside.test": [PRIVATE]}
    island.dns.names |= {"out.test": [PUBLIC], "a.near.test": [PUBLIC]}
    url = f"http://ann:p%40ss@proxy.test:{PROXY_PORT}"
    hutch.env |= {"http_proxy": url, "https_proxy": url, "no_proxy": "other.test,.near.test"}
    pin = f"pinned.test:{PORT}={PUBLIC}:{PORT}"
    box = hutch.create("--allow=@public", f"--allow=@public:{PORT}", f"--allow={pin}")

    assert reach(box, "a.near.test") == reach(box, "pinned.test") == (PUBLIC, [])
    assert reach(box, "inside.test") == (RESET, ["private"])
    assert proxy.lines == []

    assert reach(box, "out.test") == reach(box, "unknown.test") == ("first word, hello\n", [])
    assert box.ok(["curl", "-s", "http://out.test/a?b"]) == "proxied"
    assert proxy.lines == [
        f"CONNECT out.test:{PORT} HTTP/1.1",
        f"CONNECT unknown.test:{PORT} HTTP/1.1",
        "GET http://out.test/a?b HTTP/1.1",
    ]
    assert "p%40ss" not in box.ok("env")


def test_a_proxy_that_fails_is_not_gone_round(hutch, island):
    island.serve(island.far, PROXY_PORT, Proxy())
    island.dns.names["out.test"] = [PUBLIC]
    causes = {
        f"http://ann:wrong-word@{PUBLIC}:{PROXY_PORT}": "407",
        f"http://ann:wrong-word@{PUBLIC}:{PROXY_PORT + 1}": "cannot connect to the proxy",
        f"socks5://ann:wrong-word@{PUBLIC}:{PROXY_PORT}": "only an http:// proxy",
    }
    for url, cause in causes.items():
        hutch.env["https_proxy"] = url
        box = hutch.create(f"--allow=out.test:{PORT}")
        assert reach(box, "out.test") == (RESET, [])
        assert cause in failures(box)["out.test"]
        assert "wrong-word" not in str(box.events())
    assert island.far_server.connections == 0
