"""What Daytona's SDKs cannot be made to do on purpose: break off, send nonsense, or outlive the
daemon."""

import contextlib
import http.client
import json
import re
import socket
from urllib.parse import urlsplit

import pytest

from harness import settings
from harness.box import Box

pytestmark = [pytest.mark.one_tier, pytest.mark.once]

FORM = {"Content-Type": "multipart/form-data; boundary=edge"}
OPENING = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "dGhlIHNhbXBsZSBub25jZQ==",
}


class Client:
    def __init__(self, hutch, *options):
        env = hutch("env", "daytona", "--json", *options).json
        self.url, self.key = urlsplit(env["DAYTONA_API_URL"]), env["DAYTONA_API_KEY"]

    @contextlib.contextmanager
    def sending(self, method, path, body=None, headers=None):
        connection = http.client.HTTPConnection(self.url.netloc, timeout=settings.DEADLINE)
        with contextlib.closing(connection):
            body = json.dumps(body) if isinstance(body, dict | list) else body
            headers = {"Authorization": f"Bearer {self.key}"} | (headers or {})
            connection.request(method, self.url.path + path, body, headers)
            yield connection

    def __call__(self, *request, status=None):
        with self.sending(*request) as connection:
            response = connection.getresponse()
            text = response.read()
        assert response.status == status if status else response.status < 300, text
        return json.loads(text or "null")

    @contextlib.contextmanager
    def following(self, command):
        with (
            self.sending("GET", f"{command}/logs?follow=true", None, OPENING) as connection,
            connection.sock.makefile("rb") as stream,
        ):
            assert b" 101 " in stream.readline()
            accept = http.client.parse_headers(stream)["Sec-WebSocket-Accept"]
            assert accept == "s3pPLMBiTxaQ9kYGzzhZRbK+xOo="

            def receive():
                first, length = stream.read(2)
                return first & 15, stream.read(length)

            yield connection.sock, receive


@pytest.fixture
def client(hutch):
    return Client(hutch)


@pytest.fixture
def box(hutch, client):
    made = Box(hutch.api, client("POST", "/sandbox", {})["id"])
    made.toolbox = f"/toolbox/{made.id}"
    made.sessions = f"{made.toolbox}/process/session"
    return made


def start(client, box, command):
    client("POST", box.sessions, {"sessionId": "s"})
    started = client("POST", f"{box.sessions}/s/exec", {"command": command, "runAsync": True})
    return f"{box.sessions}/s/command/{started['cmdId']}"


def form(*parts, end="--edge--\r\n"):
    head = '--edge\r\nContent-Disposition: form-data; name="{}"\r\n\r\n{}\r\n'
    return ("".join(head.format(*part) for part in parts) + end).encode()


def test_the_network_is_shut_but_for_what_the_key_has(hutch, client, box):
    assert box.show()["network"]["allow"] == []
    client("POST", "/sandbox", {"domainAllowList": "site.example"}, status=403)
    wider = Client(hutch, "--allow", "192.0.2.1", "--allow", "192.0.2.2")
    narrowed = wider("POST", "/sandbox", {"networkAllowList": "192.0.2.2/32"})
    (rule,) = Box(hutch.api, narrowed["id"]).show()["network"]["allow"]
    assert "192.0.2.2" in str(rule)
    wider("POST", "/sandbox", {"networkAllowList": "192.0.2.3/32"}, status=403)


def test_no_route_shows_another_principals_sandbox(hutch, client, box):
    command = start(client, box, "cat")
    sources = (settings.REPO / "src/daemon/api/daytona").glob("*.c")
    rows = sum(len(re.findall(r"\.for_keys = true", path.read_text())) for path in sources)
    sandbox, files, session = f"/sandbox/{box.id}", f"{box.toolbox}/files", f"{box.sessions}/s"
    routes = {
        "GET": [
            sandbox,
            f"{sandbox}/ports/80/preview-url",
            f"{sandbox}/toolbox-proxy-url",
            f"{box.toolbox}/work-dir",
            f"{box.toolbox}/user-home-dir",
            files,
            f"{files}/info",
            box.sessions,
            f"{box.sessions}/entrypoint",
            session,
            command,
            f"{command}/logs",
        ],
        "POST": [f"{sandbox}/{action}" for action in ("stop", "start", "ttl/1")]
        + [f"{files}/{action}" for action in ("folder", "move", "bulk-upload", "bulk-download")]
        + [f"{box.toolbox}/process/{action}" for action in ("execute", "code-run")]
        + [box.sessions, f"{session}/exec", f"{command}/input"],
        "DELETE": [sandbox, files, session],
    }
    assert sum(map(len, routes.values())) == rows - 2, "all but those that create and list"
    own_key = client.key
    client.key = hutch("key", "create", "--principal", "stranger", "--json").json["key"]
    for method, paths in routes.items():
        for path in paths:
            assert client(method, path, status=404)["code"] == "no_such_box"
    client.key = own_key
    assert client("GET", command)["command"] == "cat"
    assert client("GET", f"{sandbox}/toolbox-proxy-url")["url"] == f"{client.url.geturl()}/toolbox"


def test_a_dropped_connection_ends_a_command_but_not_a_sessions(client, box):
    client("POST", box.sessions, {"sessionId": "s"})
    with (
        client.sending("POST", f"{box.toolbox}/process/execute", {"command": "sleep 711"}),
        client.sending("POST", f"{box.sessions}/s/exec", {"command": "sleep 712"}),
    ):
        box.until("pgrep -xf 'sleep 711' && pgrep -xf 'sleep 712'")
    box.until("! pgrep -xf 'sleep 711'")
    assert box.count("sleep 712") == 1


def test_a_broken_upload_changes_no_file(client, box):
    upload = f"{box.toolbox}/files/bulk-upload"
    path, file = ("files[0].path", "kept"), ("files[0].file", "new" * 100_000)
    client("POST", upload, form(path, ("files[0].file", "old")), FORM)
    with client.sending("POST", upload, form(path, file, end=""), FORM | {"Content-Length": 10**6}):
        pass
    broken = {
        "cut short": form(path, file, end=""),
        "no path before it": form(file, path),
        "no file": form(path),
        "must come once": form(path, path, file),
        "at most 4096 bytes": form(("files[0].path", "x" * 5000), file),
        "no NUL": form(("files[0].path", "kept\0"), file),
        "'mode'": form(path, ("mode", "755"), file),
    }
    for cause, body in broken.items():
        assert cause in client("POST", upload, body, FORM, status=400)["message"]
    assert "boundary" in client("POST", upload, form(path, file), status=400)["message"]
    paths = [(f"files[{n}].path", "x" * 4000) for n in range(1100)]
    client("POST", upload, form(*paths), FORM, status=413)
    assert box.ok("ls -A; cat kept") == "kept\nold"


def test_a_bad_member_is_refused_by_name(client, box):
    execute, code = f"{box.toolbox}/process/execute", f"{box.toolbox}/process/code-run"
    cases = [
        ("/sandbox", [], "object"),
        ("/sandbox", {"cpu": "2"}, "cpu"),
        ("/sandbox", {"labels": {"hutch.daytona.user": "root"}}, "labels"),
        ("/sandbox", {"snapshot": "host", "buildInfo": {}}, "buildInfo"),
        ("/sandbox", {"networkBlockAll": True, "domainAllowList": "a.example"}, "networkBlockAll"),
        (execute, {}, "command"),
        (execute, {"command": "a\0"}, "command"),
        (execute, {"command": "true", "user": "root"}, "user"),
        (execute, {"command": "true", "timeout": -1}, "timeout"),
        (execute, {"command": "true", "envs": {"A": 1}}, "env"),
        (code, {"code": "1", "language": "ruby"}, "language"),
        (code, {"code": "1", "language": "python", "argv": [1]}, "argv"),
        (box.sessions, {"sessionId": "x" * 256}, "sessionId"),
        (f"{box.sessions}/s/exec", {"command": "true", "runAsync": 1}, "runAsync"),
        (f"{box.toolbox}/files/bulk-download", {"paths": ["a", 1]}, "paths"),
        (f"{box.toolbox}/files/folder?path=a&mode=rwx", None, "mode"),
        (f"{box.toolbox}/files/move", None, "path"),
    ]
    for path, body, name in cases:
        assert name in client("POST", path, body, status=400)["message"]
    client("GET", "/sandbox?labels=%7B%22a%22:1%7D", status=400)
    assert len(client("GET", "/sandbox")["items"]) == 1
    assert client("POST", execute, {"command": "echo fine"}) == {"exitCode": 0, "result": "fine\n"}


def test_sessions_outlive_the_daemon_and_are_bounded(hutch, client, box):
    command = start(client, box, "cd /tmp; echo before; read -r line; echo $line")
    hutch.crash()
    hutch.daemon()
    with client.following(command) as (_, receive):
        assert receive() == (2, b"\1\1\1before\n\1\1\1")
        client("POST", f"{command}/input", {"data": "after"})
        assert [receive(), receive()] == [(2, b"\1\1\1after\n\1\1\1"), (8, b"\x03\xe8")]
    assert client("POST", f"{box.sessions}/s/exec", {"command": "pwd"})["stdout"] == "/tmp\n"

    for number in range(63):
        client("POST", box.sessions, {"sessionId": str(number)})
    refusal = client("POST", box.sessions, {"sessionId": "last"}, status=429)
    assert "64 sessions" in refusal["message"]
    client("DELETE", f"{box.sessions}/7")
    client("POST", box.sessions, {"sessionId": "last"})


def test_logs_say_what_the_box_has_not_kept(client, box):
    command = start(client, box, "yes | head -c 6000000")
    settings.until("it ends", lambda: "exitCode" in client("GET", command))
    assert re.match(r"\[hutch: \d+ bytes left out]\n", client("GET", f"{command}/logs")["stdout"])


def test_a_follower_harms_only_its_own_websocket(hutch, client, box):
    command = start(client, box, "sleep 713")
    settings.until("its shell has got that far", lambda: box.count("sleep 713"))
    client("GET", f"{command}/logs?follow=true", status=400)
    answers = {
        b"\x89\x82\0\0\0\0hi": (10, b"hi"),
        b"\x88\x80mask": (8, b"\x03\xe8"),
        b"\x89\x00": (8, b"\x03\xea"),
        b"\x82\xff" + b"\x7f" * 8: (8, b"\x03\xea"),
        b"\x81\x81maskx": (8, b"\x03\xeb"),
    }
    for frame, answer in answers.items():
        with client.following(command) as (sock, receive):
            sock.sendall(frame)
            kind, payload = receive()
            assert (kind, payload[:2]) == answer
    with client.following(command) as (sock, receive):
        sock.shutdown(socket.SHUT_WR)
        assert sock.recv(1) == b""
    assert box.count("sleep 713") == 1


def test_whoever_waits_is_told_when_the_box_ends(hutch, client, box):
    command = start(client, box, "sleep 714")
    with (
        client.following(command) as (_, receive),
        client.sending(
            "POST", f"{box.toolbox}/process/execute", {"command": "sleep 715"}
        ) as waiter,
    ):
        box.until("pgrep -xf 'sleep 715'")
        hutch.api.post(f"{box.url}/end")
        kind, payload = receive()
        assert (kind, payload[:2]) == (8, b"\x03\xf3") and b"has ended" in payload
        response = waiter.getresponse()
        assert (response.status, json.load(response)["code"]) == (404, "box_ended")
