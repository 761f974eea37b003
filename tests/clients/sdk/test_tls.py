"""HUTCH_URL is a TLS listener, whose certificate also names hutch.example."""

import os
from urllib.parse import urlsplit

import hutch
from hutch import Daemon, Sandbox
from support import refused, relay, server

PORT = urlsplit(os.environ["HUTCH_URL"]).port


def test_the_certificate_is_verified(box, monkeypatch, tmp_path):
    assert Sandbox.list()
    with refused(hutch.DaemonError, "daemon_unreachable", "certificate"):
        Sandbox.list(daemon=Daemon(f"https://127.0.0.1:{PORT}"))
    with refused(hutch.InvalidRequestError, "invalid_request", "HUTCH_CA"):
        Sandbox.list(daemon=Daemon(ca=tmp_path / "absent"))
    monkeypatch.delenv("HUTCH_CA")
    monkeypatch.delenv("SSL_CERT_FILE")
    with refused(hutch.DaemonError, "daemon_unreachable", "certificate"):
        Sandbox.list()


def test_a_proxy_sees_only_a_tunnel(box, monkeypatch):
    heads = []

    def tunnel(client):
        heads.append(client.recv(65536))
        client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        relay(client, PORT)

    with server(tunnel) as port:
        monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{port}")
        assert Sandbox.list(daemon=Daemon(f"https://hutch.example:{PORT}"))
    assert heads[0].startswith(f"CONNECT hutch.example:{PORT} ".encode())
    assert os.environ["HUTCH_API_KEY"].encode() not in heads[0]
