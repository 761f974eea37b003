import hashlib
import json
import os

import pytest

from harness.box import Box
from harness.settings import MIB, until

URL = "http://hutch.internal/drive"
RULES = "{read: [data/**, 'reports/*.md', drafts/**], write: [drafts/**, inbox/*], max_write: %s}"

# Prints the status and the body of one request, made without tidying its target.
ASK = """
import http.client, sys
method, target, body = sys.argv[1:]
link = http.client.HTTPConnection("hutch.internal")
link.request(method, target, body.encode() if method == "PUT" else None)
reply = link.getresponse()
print(reply.status, reply.read().decode(), end="")
"""


def analyst(hutch, *options, max_write="1G"):
    hutch.plant("p.yaml", f"version: 1\nprofiles:\n  analyst: {{drive: {RULES % max_write}}}\n")
    return hutch.create("--policy", "p.yaml", *options)


def ask(box, method, target, body=""):
    status, _, text = box.exec(["python3", "-c", ASK, method, target, body])["stdout"].partition(
        " "
    )
    return int(status), text


def refusal(box, method, target, body=""):
    status, text = ask(box, method, target, body)
    error = json.loads(text)["error"]
    assert error["remedy"]
    return status, error["code"]


def paths(page):
    return [entry["path"] for entry in json.loads(page)["items"]]


def contents(hutch):
    return sorted(path.read_bytes() for path in hutch.home.glob("state/drive/*"))


@pytest.mark.once
def test_versions_outlive_the_daemon_until_they_are_purged(hutch):
    big = os.urandom(3 * MIB)
    odd = "a b/100%/é?#+.txt"
    hutch.plant("s.csv", big)
    assert hutch("drive", "put", "s.csv", "data/").out == "data/s.csv: version 1\n"
    second = hutch("drive", "put", "-", "data/s.csv", "--json", stdin=b"two").json
    assert (second["version"], second["sha256"]) == (2, hashlib.sha256(b"two").hexdigest())
    hutch("drive", "put", "-", odd, "--if-version", "0", stdin=b"")
    hutch.refused("drive", "put", "s.csv", odd, "--if-version", "0", mentions="version 1, not 0")
    hutch.crash()

    assert hutch("drive", "get", "data/s.csv").raw == b"two"
    (hutch.work / "s.csv").unlink()
    hutch("drive", "get", "data/s.csv", ".", "--version", "1")
    assert (hutch.work / "s.csv").read_bytes() == big
    assert [e["path"] for e in hutch.api.items("/v1/drive", limit=1)] == [odd, "data/s.csv"]
    assert [e["path"] for e in hutch("drive", "ls", "data/", "--json").json] == ["data/s.csv"]

    hutch("drive", "rm", "data/s.csv")
    hutch.refused("drive", "get", "data/s.csv", mentions="removed from the drive in version 3")
    hutch.refused("drive", "get", "data/s.csv", "--version", "4", mentions="no version 4")
    hutch.refused("drive", "rm", "data/s.csv", mentions="no file")
    assert "data/" not in hutch("drive", "ls").out
    assert "removed" in hutch("drive", "ls", "--all").out
    history = hutch.api.items("/v1/drive", history="data/s.csv", limit=2)
    assert history == hutch("drive", "log", "data/s.csv", "--json").json
    assert [(e["size"], e["removed"]) for e in history] == [(3 * MIB, False), (3, False), (0, True)]
    assert hutch("drive", "get", "data/s.csv", "--version", "2").raw == b"two"

    hutch("drive", "rm", "--purge", "data/s.csv")
    hutch.refused("drive", "log", "data/s.csv", mentions="no file")
    assert contents(hutch) == [b""]
    for bad in "/a", "a//b", "a/../b", "a\x1b[2J", "a\\b", b"\xff", "x" * 1001:
        hutch.refused("drive", "put", "s.csv", bad, mentions="drive path")
    hutch.refused("drive", "put", ".", "all", mentions="not a regular file")
    kinds = [event["type"] for event in hutch.api.items("/v1/events")]
    assert [kinds.count(f"drive.{kind}") for kind in ("written", "removed", "purged")] == [3, 1, 1]


@pytest.mark.once
def test_an_upload_that_is_cut_short_leaves_nothing(hutch, api):
    api.call("PUT", "/v1/drive/f", b"whole")
    head = b"PUT /v1/drive/f HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\nhalf"
    with api.connect() as sock:
        sock.sendall(head)
        until("it has begun", lambda: b"half" in contents(hutch))
    until("it is gone", lambda: len(os.listdir(hutch.home / "state/drive")) == 1)
    with api.connect() as sock:
        sock.sendall(head)
        until("it has begun", lambda: b"half" in contents(hutch))
        hutch.crash()
    assert hutch("drive", "get", "f").raw == b"whole"
    until("it is gone", lambda: len(os.listdir(hutch.home / "state/drive")) == 1)

    # The condition is checked again when the bytes have arrived.
    with api.connect() as sock:
        sock.sendall(head.replace(b"/f ", b"/f?if_version=1 "))
        until("it has begun", lambda: b"half" in contents(hutch))
        api.call("PUT", "/v1/drive/f", b"first", if_version=1)
        sock.sendall(b" more")
        assert sock.recv(100).startswith(b"HTTP/1.1 409")
    assert api.get("/v1/drive/f") == b"first"


def test_a_box_has_what_its_profile_gives_and_signs_what_it_writes(hutch):
    for path in "data/a", "reports/r.md", "reports/deep/r.md", "private/key", "zz":
        hutch("drive", "put", "-", path, stdin=path.encode())
    box = analyst(hutch, "--workflow", "monthly")
    box.ok(f"head -c 3M /dev/urandom >big; curl -fsST big {URL}/drafts/")
    box.ok(f"curl -fsS {URL}/drafts/big | cmp - big")
    assert hutch("drive", "get", "drafts/big").raw == box.read("big")
    principal = box.show()["principal"]
    by = {"principal": principal, "box": box.id, "session": box.id, "workflow": "monthly"}
    assert hutch("drive", "log", "drafts/big", "--json").json[0]["by"] == by
    assert [e["data"]["path"] for e in box.events("drive.written")] == ["drafts/big"]

    assert ask(box, "GET", "/drive/reports/r.md") == (200, "reports/r.md")
    assert ask(box, "PUT", "/drive/inbox/note", "hi")[0] == 201
    denied = [
        ("GET", "/drive/private/key"),
        ("GET", "/drive/private/missing"),
        ("GET", "/drive/reports/deep/r.md"),
        ("GET", "/drive/inbox/note"),
        ("GET", "/drive?history=private/key"),
        ("PUT", "/drive/data/a"),
        ("PUT", "/drive/inbox/deep%2Fnote"),
        ("DELETE", "/drive/data/a"),
    ]
    assert {refusal(box, *request) for request in denied} == {(403, "drive_denied")}
    assert len(box.events("drive.denied")) == len(denied)
    assert paths(ask(box, "GET", "/drive/")[1]) == ["data/a", "drafts/big", "reports/r.md"]
    assert json.loads(ask(box, "GET", "/drive?limit=2")[1])["next"] == "drafts/big"
    assert json.loads(ask(box, "GET", "/drive?limit=3")[1])["next"] is None
    assert "drafts/**" in json.loads(ask(box, "GET", "/self")[1])["drive"]["write"]


@pytest.mark.once
def test_the_drive_is_no_way_to_anything_else(hutch):
    box, plain = analyst(hutch), hutch.create()
    assert ask(box, "PUT", "/drive/drafts/x", "one")[0] == 201
    assert refusal(plain, "GET", "/drive/drafts/x") == (403, "drive_denied")
    for target in "/drive/data/../private", "/drive/data/%2e%2e/private", "/drive/../v1/boxes":
        assert refusal(box, "GET", target) == (400, "invalid_request")
    assert refusal(box, "GET", "/drive/data/%00") == (400, "invalid_request")
    assert refusal(box, "DELETE", "/drive/drafts/x?purge=true") == (400, "invalid_request")
    assert ask(box, "DELETE", "/drive/drafts/x")[0] == 200
    assert ask(box, "GET", "/drive/drafts/x?version=1") == (200, "one")
    # One connection, which reaches the daemon with its first request.
    targets = [f"{URL}/", "http://hutch.internal/v1/boxes", f"{URL}/", "http://hutch.internal/self"]
    words = [word for target in targets for word in ("-o", "/dev/null", target)]
    done = box.exec(["curl", "-sw", "%{http_code} ", *words])
    assert done["stdout"].split() == ["200", "404", "200", "200"]
    assert box.events("network.connected") == []

    hold = """
import http.client
links = [http.client.HTTPConnection("hutch.internal") for _ in range(33)]
for link in links:
    link.request("GET", "/drive")
    reply = link.getresponse()
    print(reply.status, len(reply.read()) > 0)
"""
    lines = analyst(hutch).exec(["python3", "-c", hold])["stdout"].splitlines()
    assert lines == ["200 True"] * 32 + ["429 True"]


@pytest.mark.once
def test_a_box_cannot_write_more_than_its_allowance(hutch):
    box = analyst(hutch, max_write="20K")
    assert ask(box, "PUT", "/drive/drafts/a", "x" * 8192)[0] == 201
    assert refusal(box, "PUT", "/drive/drafts/b", "x" * 8192) == (429, "limit_reached")
    box.until_limit_hit("drive")
    hutch.crash()
    hutch.daemon()
    assert [ask(box, "PUT", "/drive/drafts/b")[0] for _ in range(3)] == [201, 201, 429]
    assert contents(hutch) == [b"", b"", b"x" * 8192]
    assert ask(analyst(hutch, max_write="20K"), "PUT", "/drive/drafts/b")[0] == 201


@pytest.mark.once
def test_neither_a_fork_nor_a_rollback_renews_the_allowance(hutch):
    box = analyst(hutch, max_write="20K")
    hutch("snapshot", box.id, "unspent")
    child = Box(hutch.api, hutch("fork", box.id).out.strip())
    assert ask(child, "PUT", "/drive/drafts/a", "x" * 8192)[0] == 201
    assert hutch("drive", "log", "drafts/a", "--json").json[0]["by"]["box"] == child.id
    hutch("rollback", box.id, "unspent")
    assert refusal(box, "PUT", "/drive/drafts/b", "x" * 8192) == (429, "limit_reached")
    assert ask(box, "PUT", "/drive/drafts/b", "x")[0] == 201


@pytest.mark.once
def test_the_manifest_bounds_profiles_and_principals(hutch):
    for path in "data/a", "data/b":
        hutch("drive", "put", "-", path, stdin=b"x")
    box = analyst(hutch)
    manifest = hutch.home / "manifest.yaml"

    name = box.show()["principal"]
    manifest.write_text(
        f"version: 1\nprincipals: {{{name}: {{ceiling: {{drive: {{read: [data/a, zz]}}}}}}}}\n"
    )
    assert ask(box, "GET", "/drive/data/a") == (200, "x")
    assert "principal" in ask(box, "GET", "/drive/data/b")[1]
    assert refusal(box, "GET", "/drive/zz") == refusal(box, "PUT", "/drive/drafts/x")
    assert [entry["path"] for entry in hutch("drive", "ls", "--json").json] == ["data/a"]
    hutch.refused("drive", "rm", "--purge", "data/a", mentions=f"principals.{name}.ceiling.drive")

    create = ("create", "--policy", "p.yaml")
    for ceiling, mentions in {
        "root: false": "drive.read data/**",
        "drive: {read: ['**'], write: [drafts/*, inbox/**]}": "drive.write drafts/**",
        "drive: {read: ['**'], write: ['**'], max_write: 1M}": "at most 1M",
    }.items():
        manifest.write_text(f"version: 1\nceiling: {{{ceiling}}}\n")
        hutch.refused(*create, mentions=mentions)
    assert ask(analyst(hutch, max_write="1M"), "PUT", "/drive/drafts/x")[0] == 201
    manifest.unlink()
    hutch.plant("p.yaml", "version: 1\nprofiles: {a: {drive: {read: [/data/**]}}}\n")
    hutch.refused(*create, mentions="p.yaml:2:")
