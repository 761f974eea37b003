"""E2B's protocol on the wire: what its SDKs never send, older forms, and other people's keys."""

import base64
import gzip
import hashlib
import json
import socket
import struct
from urllib.parse import urlencode, urlsplit

import pytest

from harness.box import FOREVER, Box
from harness.remote import fetch, manifest, remote
from harness.settings import until

pytestmark = pytest.mark.one_tier

BYTES = "application/octet-stream"
STREAM = "application/connect+json"
START = "/process.Process/Start"


def frame(message, flags=0):
    text = json.dumps(message).encode()
    return struct.pack(">BI", flags, len(text)) + text


class Control:
    def __init__(self, url, key):
        self.url, self.key = url, key

    def ask(self, method, route, body=None):
        text = None if body is None else json.dumps(body)
        response = fetch(self.url + route, method, text, X_API_Key=self.key)
        value = json.loads(response.data or "null")
        assert response.status < 400 or value["code"] == response.status
        return response.status, value

    def create(self, **request):
        status, made = self.ask("POST", "/sandboxes", {"templateID": "base", **request})
        assert status == 201, made
        return Sandbox(self.url, made)


class Sandbox:
    def __init__(self, url, made):
        self.url, self.made, self.id = url, made, made["sandboxID"]
        self.route = f"/sandboxes/{self.id}"
        self.headers = {"E2b-Sandbox-Id": self.id, "X-Access-Token": made["envdAccessToken"]}

    def fetch(self, route, body=None, **headers):
        method = "GET" if body is None else "POST"
        named = self.headers | {name.replace("_", "-"): text for name, text in headers.items()}
        return fetch(self.url + route, method, body, **named)

    def call(self, method, message):
        return json.loads(self.fetch(method, json.dumps(message)).data)

    def stream(self, method, body, kind=STREAM):
        data, messages = self.fetch(method, body, Content_Type=kind).data, []
        while data:
            end = 5 + struct.unpack(">I", data[1:5])[0]
            messages.append(json.loads(data[5:end]))
            data = data[end:]
        return messages

    def run(self, text):
        request = {"process": {"cmd": "/bin/bash", "args": ["-l", "-c", text]}}
        events = [each.get("event", {}) for each in self.stream(START, frame(request))]
        pieces = [piece for each in events for piece in each.get("data", {}).values()]
        return b"".join(map(base64.b64decode, pieces)).decode().strip()

    def begin(self, route, body, length=None, kind=STREAM):
        """A request whose connection is the caller's to drop."""
        address = urlsplit(self.url)
        lines = self.headers | {"Host": address.netloc, "Content-Type": kind}
        lines["Content-Length"] = length or len(body)
        head = "".join(f"{name}: {value}\r\n" for name, value in lines.items())
        connection = socket.create_connection(("127.0.0.1", address.port), 60)
        connection.sendall(f"POST {route} HTTP/1.1\r\n{head}\r\n".encode() + body)
        return connection

    def signed(self, path, operation):
        text = f"{path}:{operation}::{self.made['envdAccessToken']}"
        digest = base64.b64encode(hashlib.sha256(text.encode()).digest()).decode().rstrip("=")
        return f"{self.url}/files?{urlencode({'path': path, 'signature': f'v1_{digest}'})}"

    def processes(self):
        return self.call("/process.Process/List", {})["processes"]


@pytest.fixture
def control(hutch):
    variables = hutch("env", "e2b", "--json").json
    return Control(variables["E2B_API_URL"], variables["E2B_API_KEY"])


@pytest.mark.once
def test_a_token_opens_one_sandbox_and_goes_with_its_key(control, hutch):
    mine, other = control.create(secure=True, timeout=300), control.create()
    traffic = mine.made["trafficAccessToken"]
    assert mine.fetch("/health").status == 204
    for wrong in "", other.made["envdAccessToken"], traffic, control.key:
        assert mine.fetch("/health", X_Access_Token=wrong).status == 401
        assert mine.fetch("/files?path=/etc/hostname", X_Access_Token=wrong).status == 401
        code = {"X_Access_Token": wrong, "E2B_Traffic_Access_Token": traffic}
        assert mine.fetch("/execute", '{"code": "1"}', **code).status == 401
    assert mine.fetch("/contexts").status == 401
    assert mine.fetch("/contexts", E2B_Traffic_Access_Token=traffic).status == 200
    assert mine.fetch("/health", Origin="http://elsewhere.test").status == 403
    assert mine.fetch("/health", E2b_Sandbox_Port="8000").status == 501

    def form(*names):
        part = '--b\r\nContent-Disposition: form-data; name="file"; filename="{}"\r\n\r\nx\r\n'
        return "".join(map(part.format, names)) + "--b--\r\n"

    url, kind = mine.signed("one", "write"), {"Content_Type": "multipart/form-data; boundary=b"}
    assert fetch(url, "POST", form("other", "third"), **kind).status == 400
    assert fetch(mine.signed("one", "read"), "POST", form("one"), **kind).status == 401
    assert (mine.run("ls"), other.run("ls")) == ("one", "")

    watcher = mine.call("/filesystem.Filesystem/CreateWatcher", {"path": "/tmp"})
    assert mine.call("/filesystem.Filesystem/GetWatcherEvents", watcher) == {"events": []}
    assert other.call("/filesystem.Filesystem/GetWatcherEvents", watcher)["code"] == "not_found"
    assert fetch(mine.signed("one", "read")).data == b"x"
    hutch("key", "revoke", hutch("key", "ls", "--json").json[0]["id"])
    assert mine.fetch("/health").status == fetch(mine.signed("one", "read")).status == 401
    assert mine.call("/process.Process/List", {})["code"] == "unauthenticated"


@pytest.mark.once
def test_bad_bodies_and_dropped_connections_harm_nothing(control, hutch):
    sandbox = control.create()
    true = {"process": {"cmd": "true"}}
    for mention, body in {
        "no message": b"",
        "cut short": frame(true)[:-1],
        "more than one": frame(true) * 2,
        "compressed": frame(true, flags=1),
        "4 MiB": struct.pack(">BI", 0, 1 << 31),
        "JSON object": frame("text"),
        "'process.umask'": frame({"process": {"cmd": "true", "umask": 0}}),
        "cmd": frame({}),
    }.items():
        [last] = sandbox.stream(START, body)
        assert last["error"]["code"] == "invalid_argument" and mention in last["error"]["message"]
    assert b"supports only" in sandbox.fetch(START, b"", Content_Type="application/grpc").data
    assert sandbox.stream(START, frame(true))[-2]["event"]["end"]["exitCode"] == 0
    assert control.ask("POST", "/v2/sandboxes", {"gpu": 1})[1]["message"].count("'gpu'")
    assert control.ask("POST", "/sandboxes", {"secure": False})[0] == 400
    assert control.ask("GET", "/v2/sandboxes?state=gone")[0] == 400

    packed = gzip.compress(b"kept")
    zipped = {"Content_Type": BYTES, "Content_Encoding": "gzip"}
    assert sandbox.fetch("/files?path=f", packed * 2, **zipped).status == 200
    for body in packed[:-4], b"plain", b"":
        assert sandbox.fetch("/files?path=f", body, **zipped).status == 400
    assert sandbox.fetch("/files?path=f", b"x", Content_Type="text/plain").status == 400
    box = Box(hutch.api, sandbox.id)
    before = len(box.events("file.write"))
    sandbox.begin("/files?path=f", b"half", length=100, kind=BYTES).close()
    until("the upload is given up", lambda: len(box.events("file.write")) > before)
    assert sandbox.run("ls -A; cat f") == "f\nkeptkept"

    cmd, *args = FOREVER.split()
    long = {"cmd": "env", "args": [cmd, *args], "envs": {"TOKEN": "never stored"}}
    with sandbox.begin(START, frame({"process": long, "tag": "mine"})):
        until("it runs", sandbox.processes)
    assert [each["tag"] for each in sandbox.processes()] == ["mine"]
    assert "never stored" not in str(hutch.api.get(f"{box.url}/processes"))
    stop = {"process": {"tag": "mine"}, "signal": "SIGNAL_SIGTERM"}
    assert sandbox.call("/process.Process/SendSignal", stop) == {}
    until("it ends", lambda: not sandbox.processes())
    assert sandbox.run("echo " + "\x01é" * 9000) == "\x01é" * 9000


@pytest.mark.once
def test_a_sandbox_outlives_the_daemon(control, hutch):
    sandbox, sleeper = control.create(metadata={"a": "b"}), control.create(autoPause=True)
    with sandbox.begin(START, frame({"process": {"cmd": "cat"}})):
        until("it runs", sandbox.processes)
    running = sandbox.processes()
    sandbox.run("echo kept >f")
    assert control.ask("POST", f"{sleeper.route}/pause")[0] == 204
    paused = control.ask("GET", sleeper.route)[1]
    hutch.crash()
    hutch.daemon()
    assert fetch(sandbox.signed("f", "read")).data == b"kept\n"
    assert sandbox.processes() == running
    assert control.ask("GET", sandbox.route)[1]["metadata"] == {"a": "b"}
    assert control.ask("GET", sleeper.route)[1] == paused
    assert [control.ask("POST", f"{sleeper.route}/connect", {})[0] for _ in "12"] == [201, 200]
    assert sleeper.run("whoami") == "user"


@pytest.mark.once
def test_a_key_gets_no_more_than_its_profile(hutch):
    manifest(hutch, "version: 1\nprofiles:\n  default: {image: host, limits: {ttl: 2m}}\n")
    api = remote(hutch, "--principal", "guest", "--max-boxes", "2")
    control, native = Control(api.url, api.key), api.create()
    assert control.ask("DELETE", f"/sandboxes/{native.id}")[0] == 404
    native.api.call("DELETE", native.url)
    assert control.ask("POST", "/sandboxes", {"timeout": 121})[0] == 403
    sandbox = control.create(autoPause=True)
    assert "without --root" in sandbox.run("sudo true") and sandbox.run("pwd") == "/home/user"
    assert control.ask("GET", sandbox.route)[1]["pausedRetentionSeconds"] == 120
    assert control.ask("POST", f"{sandbox.route}/timeout", {"timeout": 121})[0] == 403
    assert control.ask("POST", f"{sandbox.route}/pause")[0] == 204
    assert control.ask("POST", f"{sandbox.route}/connect", {"timeout": 121})[0] == 403
    assert control.ask("GET", sandbox.route)[1]["state"] == "paused"
    assert control.ask("POST", f"{sandbox.route}/connect", {})[0] == 201

    [refused] = control.ask("POST", f"{sandbox.route}/fork", {"timeout": 121})[1]
    assert refused["error"]["code"] == 403 and len(api.items("/v1/boxes")) == 1
    assert control.ask("POST", f"{sandbox.route}/fork", {"count": 2})[0] == 429
    made = control.ask("POST", f"{sandbox.route}/snapshots", {"name": "own"})[1]
    assert control.create(templateID=made["snapshotID"] + ":default").run("pwd") == "/home/user"
    assert control.ask("GET", "/snapshots")[1] == [{"snapshotID": "own", "names": ["own"]}]
    other = remote(hutch, "--principal", "other")
    assert Control(api.url, other.key).ask("POST", "/sandboxes", {"templateID": "own"})[0] == 404
    assert Control(api.url, other.key).ask("DELETE", "/templates/own")[0] == 404


@pytest.mark.static_guest
@pytest.mark.once
@pytest.mark.as_root
def test_an_image_is_a_template_with_a_user_a_home_and_sudo(debian, control, hutch):
    hutch("image", "pull", debian)
    sandbox = control.create(templateID=debian)
    assert (
        sandbox.run("echo $(whoami) $PWD $HOME $(sudo whoami)") == "user /home/user /home/user root"
    )
    assert hutch("run", "--image", debian, "--root", "--", "pwd").out == "/workspace\n"


@pytest.mark.rootless
def test_an_ordinary_user_serves_it_too(control):
    sandbox = control.create()
    assert sandbox.fetch("/files?path=f", b"1", Content_Type=BYTES, X_Metadata_A="b").status == 200
    assert sandbox.call("/filesystem.Filesystem/Stat", {"path": "f"})["entry"]["metadata"] == {
        "a": "b"
    }
    assert sandbox.run("echo $(whoami) $PWD $(cat f)") == "user /home/user 1"


@pytest.mark.once
def test_the_native_options_behind_it_are_checked(api):
    for request in {"pause_at_expiry": True}, {"keep_paused": 60, "persistent": True}:
        assert api.refused("POST", "/v1/boxes", request) == (400, "invalid_request")
    request = {
        "keep_paused": "1h",
        "pause_at_expiry": True,
        "limits": {"ttl": 0.5},
        "at_home": True,
    }
    box = Box(api, api.post("/v1/boxes", request)["id"])
    until("it is paused", lambda: box.show()["state"] == "paused")
    assert box.events("box.paused")[0]["data"]["by"] == "ttl"
    api.post(f"{box.url}/renew", {"ttl": "10m"})
    api.post(f"{box.url}/resume")

    for xattrs in '{"a=b": ""}', '{"a": 1}', "[]", json.dumps({"a": "x" * 4096}):
        assert api.refused("PUT", f"{box.url}/files", b"", path="f", xattrs=xattrs)[0] == 400
    box.write("f", b"", xattrs='{"a": "b"}')
    entry = api.get(f"{box.url}/files/stat", path="/home/user/f", details=True)
    assert (entry["owner"], entry["xattrs"]) == ("user", {"a": "b"})
    assert "owner" not in api.get(f"{box.url}/files/stat", path="f")
    process = box.start("echo old; sleep 86400")
    box.until_printed(process, b"old")
    assert api.get(f"{process}/output", new=True) == []
    assert api.refused("GET", f"{process}/output", new=True, stdout=0)[0] == 400

    api.post(f"{box.url}/pause")
    api.post(f"{box.url}/renew", {"ttl": 0.1})
    assert box.wait()["reason"] == "expired"
