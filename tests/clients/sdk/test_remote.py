"""Keys, and connections that fail. HUTCH_URL is a plain listener on loopback."""

import asyncio
import itertools
import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import hutch
import pytest
from hutch import AsyncSandbox, Daemon, Sandbox
from support import MIB, cli, crash_daemon, refused, relay, server, until_started

PORT = urlsplit(os.environ["HUTCH_URL"]).port


def new_key(*options):
    return json.loads(cli("key", "create", "--json", *options))


def test_a_wrong_or_revoked_key_is_refused(box):
    for wrong in "hutch_wrong", "", "a\r\nHost: b", "é":
        with refused(hutch.AuthenticationError, "bad_key"):
            Sandbox.list(daemon=Daemon(api_key=wrong))
    key = new_key("--principal", "support")
    daemon = Daemon(api_key=key["key"])
    assert key["key"] not in repr(daemon)
    same = Sandbox.connect(box.id, daemon=daemon)
    output = same.start("echo up; sleep 600").output()
    assert next(output).text == "up\n"
    cli("key", "revoke", key["id"])
    for call in same.info, lambda: next(output):
        with refused(hutch.AuthenticationError, "bad_key"):
            call()
    assert box.exec("true").exit_code == 0


def test_another_principals_box_does_not_exist(box):
    other = Daemon(api_key=new_key("--principal", "other")["key"])
    with refused(hutch.NotFoundError, "no_such_box"):
        Sandbox.connect(box.id, daemon=other)
    assert Sandbox.list(daemon=other) == []
    assert box.id in [each.id for each in Sandbox.list()]


def test_inputs_and_a_project_are_copied(tmp_path):
    for name in "input", "project":
        (tmp_path / name).mkdir()
        (tmp_path / name / "f").write_text(f"{name} ")
    with Sandbox.create(inputs=tmp_path / "input", project=tmp_path / "project") as box:
        assert box.exec("cat /in/input/f f").stdout == "input project "


def test_a_key_gets_no_more_than_it_was_given(box, tmp_path):
    for name in "toolchain", "policy", "ca":
        with refused(hutch.InvalidRequestError, "unsupported", name):
            Sandbox.create(**{name: tmp_path})
    for widen in lambda: Sandbox.create(root=True), lambda: box.allow("wider.example"):
        with refused(hutch.ForbiddenError, "forbidden"):
            widen()


def test_a_rate_is_waited_for_and_a_quota_is_not():
    slow = Daemon(api_key=new_key("--principal", "slow", "--rate", "5", "--max-boxes", "1")["key"])
    with Sandbox.create(daemon=slow) as box:
        for _ in range(8):
            box.exec("echo >>lines")
        assert box.filesystem.read("lines") == b"\n" * 8
        with refused(hutch.LimitError, "limit_reached"):
            Sandbox.create(daemon=slow)


def test_a_key_goes_nowhere_else(box, monkeypatch):
    for url in "http://hutch.example", "http://localhost.example", "http://127.0.0.1.example":
        with refused(hutch.InvalidRequestError, "invalid_request", "plain text"):
            Sandbox.list(daemon=Daemon(url))
    for url in "localhost:1", "https://a:b@localhost", "https://localhost/v1", "ftp://localhost":
        with refused(hutch.InvalidRequestError, "invalid_request", "no login"):
            Sandbox.list(daemon=Daemon(url))
    visitors = []
    with server(visitors.append) as proxy:
        for name in "http_proxy", "https_proxy", "all_proxy":
            monkeypatch.setenv(name, f"http://127.0.0.1:{proxy}")
        assert Sandbox.list(daemon=Daemon(f"http://localhost:{PORT}"))
    assert visitors == []
    monkeypatch.delenv("HUTCH_URL")
    with refused(hutch.InvalidRequestError, "invalid_request", "HUTCH_URL"):
        Sandbox.list(daemon=Daemon(api_key="hutch_key"))


def test_output_survives_a_connection_that_keeps_dropping(box):
    drops = []

    def flaky(client):
        total = 0

        def cuts(chunk):
            nonlocal total
            total += len(chunk)
            drops.extend([1] * (total > MIB))
            return total > MIB

        relay(client, PORT, cuts)

    with server(flaky) as port:
        far = Sandbox.connect(box.id, daemon=Daemon(f"http://127.0.0.1:{port}"))
        process = far.start("seq 450000")
        said = b"".join(piece.data for piece in process.output())
    assert said.decode().split() == [str(n) for n in range(1, 450001)]
    assert len(drops) >= 2


def test_a_lost_answer_makes_no_second_box():
    creations = itertools.count()

    def cuts(chunk):
        return chunk.startswith(b"HTTP/1.1 201") and next(creations) % 2 == 0

    with server(lambda client: relay(client, PORT, cuts)) as port:
        daemon = Daemon(f"http://127.0.0.1:{port}")
        with Sandbox.create(daemon=daemon, workflow="lost") as box, box.fork() as fork:
            assert [each.id for each in Sandbox.list(workflow="lost")] == [box.id, fork.id]
    assert next(creations) == 4


def test_a_cancelled_creation_leaves_no_box():
    made, cancelled = threading.Event(), threading.Event()

    def withholds(chunk):
        if not made.is_set():
            made.set()
            cancelled.wait()

    async def main(daemon):
        creation = asyncio.create_task(AsyncSandbox.create(daemon=daemon, workflow="cancelled"))
        await asyncio.to_thread(made.wait)
        assert len(Sandbox.list(workflow="cancelled")) == 1
        creation.cancel()
        with pytest.raises(asyncio.CancelledError):
            await creation
        cancelled.set()

    with server(lambda client: relay(client, PORT, withholds)) as port:
        asyncio.run(main(Daemon(f"http://127.0.0.1:{port}")))
    assert Sandbox.list(workflow="cancelled", ended=True) == []


def test_a_killed_daemon_is_an_error_until_it_is_back(box):
    with ThreadPoolExecutor() as pool:
        call = pool.submit(box.exec, "sleep 602")
        until_started(box, "sleep 602")
        crash_daemon()
        with refused(hutch.DaemonError, "daemon_lost"):
            call.result()
    with pytest.raises(hutch.DaemonError):
        Sandbox.list()
    cli("ls")
    assert box.exec("echo back").stdout == "back\n"
