"""When `hutch stop` returns, its scope is ended or frozen, and stays so until it is lifted."""

import json
import os
import queue
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import host
from harness.box import FOREVER, Box
from harness.broker import STUB, Outside, box_with, servers_of
from harness.remote import manifest, remote
from harness.settings import until
from test_minted_secrets_are_renewed_and_revoked import Issuer
from test_the_daytona_api_survives_bad_clients import Client as Daytona

pytestmark = [pytest.mark.once, pytest.mark.one_tier]

STOPPED = (409, "stopped")
TICKING = "while :; do echo >> ticks; sleep 0.01; done"
HOLDING = "exec 3<>/dev/tcp/line.test/7000; echo hello >&3; cat <&3"
LISTENING = """import socket
server, clients = socket.create_server(("", 7000)), []
open("listening", "w")
while True:
    clients.append(server.accept()[0])
    clients[-1].sendall(b"welcome\\n")
"""


class Line:
    """A server that tells when a connection has opened, and when it has closed."""

    def __init__(self, world):
        self.opened, self.closed = queue.Queue(), queue.Queue()
        self.pin = world.tcp("line.test", 7000, self._serve).pin

    def _serve(self, client):
        try:
            self.opened.put(client.recv(99))
            client.recv(1)
        finally:
            self.closed.put(True)

    def hold(self, box):
        process = box.start(["bash", "-c", HOLDING])
        assert self.opened.get(timeout=box.api.deadline) == b"hello\n"
        return process


def assert_takes_no_work(box, snapshot):
    work = {
        "exec": {"command": "true"},
        "processes": {"command": "true"},
        "code": {"code": "1"},
        "fork": {},
        "resume": None,
        "rollback": {"snapshot": snapshot},
        "allow": {"allow": ["a.test"]},
        "renew": {"ttl": "1h"},
    }
    for route, body in work.items():
        assert box.api.refused("POST", f"{box.url}/{route}", body) == STOPPED, route
    assert box.api.refused("PUT", f"{box.url}/files", b"x", path="new") == STOPPED
    upgrade = {"Upgrade": "hutch-tcp"}
    assert box.api.refused("GET", f"{box.url}/ports/80/connect", headers=upgrade) == STOPPED


def test_a_workflow_ends_with_its_connections_and_secrets_and_its_neighbour_does_not(hutch, world):
    issuer, line = Issuer(hutch, world), Line(world)
    doomed = issuer.create("--workflow", "bad", "--allow", line.pin)
    neighbour = issuer.create("--workflow", "good", "--session", "bad", "--allow", line.pin)
    processes = [line.hold(doomed), line.hold(neighbour)]
    run = hutch.spawn("run", "--workflow", "bad", "--json", "--", *FOREVER.split())
    hutch.until_box_runs(*FOREVER.split())

    stop = hutch("stop", "--workflow", "bad", "--reason", "odd traffic", "--json").json
    assert [box["state"] for box in stop["boxes"]] == ["ended", "ended"]
    assert not host.running(*FOREVER.split())
    assert issuer.lines("revoked") == [f"token-{doomed.id}-0"]
    assert line.closed.get(timeout=hutch.api.deadline)
    assert hutch.finish(run).json["reason"] == doomed.result(processes[0])["reason"] == "stopped"
    assert "odd traffic" in doomed.show()["detail"]

    assert hutch.api.get(processes[1])["state"] == "running"
    assert line.closed.empty()
    assert issuer.sent_by(neighbour) == f"token-{neighbour.id}-1"

    hutch.crash()
    hutch.refused("create", "--workflow", "bad", mentions=f"hutch unstop {stop['id']}")
    assert "odd traffic" in hutch("stops").out
    hutch.refused("unstop", "--session", "bad", mentions="no stop")
    hutch("unstop", "--workflow", "bad")
    hutch("run", "--workflow", "bad", "--", "true")
    assert hutch("stops", "--json").json == []
    events = hutch.api.items("/v1/events", workflow="bad")
    assert [e["type"] for e in events if e["type"][:5] == "stop."] == ["stop.made", "stop.lifted"]


def test_a_frozen_box_is_read_without_running_and_carries_on_when_lifted(hutch, world):
    issuer, line = Issuer(hutch, world), Line(world)
    project = hutch.plant("project/notes", "before\n").parent
    box = issuer.create("--session", "s", "--allow", line.pin, "--project", project)
    hutch("snapshot", box.id, "earlier")
    ticking, holding = box.start(TICKING), line.hold(box)
    box.until("echo after > notes; test -s ticks")

    hutch("stop", "--session", "s", "--freeze")
    assert (box.show()["state"], box.show()["expires_at"]) == ("paused", None)
    assert issuer.lines("revoked") == issuer.lines("minted")
    assert line.closed.get(timeout=hutch.api.deadline)
    ticks = box.read("ticks")
    assert_takes_no_work(box, "earlier")
    assert "+after" in hutch("diff", box.id).out

    hutch.crash()
    hutch("cp", f"{box.id}:/workspace", "evidence")
    assert (hutch.work / "evidence/ticks").read_bytes() == ticks
    hutch("snapshot", box.id, "later")
    assert hutch("run", "--image", "later", "--", "cat", "ticks").raw == ticks
    assert len(issuer.lines("minted")) == 1

    hutch("unstop", "--session", "s")
    assert issuer.sent_by(box) == f"token-{box.id}-1"
    box.until(f"test $(wc -c < ticks) -gt {len(ticks)}")
    assert hutch.api.get(ticking)["state"] == "running"
    assert box.result(holding)["reason"] == "exited"
    assert box.show()["expires_at"]
    hutch("rm", "--force", box.id)
    assert issuer.lines("revoked") == issuer.lines("minted")


@pytest.mark.every_tier
def test_a_frozen_box_that_is_then_ended_never_runs_again_and_still_gives_its_out(hutch):
    box = hutch.create("--out", "out")
    box.start(f"cd /out; {TICKING}")
    box.until("test -s /out/ticks")
    frozen = hutch("stop", box.id, "--freeze", "--json").json
    ticks = box.read("/out/ticks")
    ended = hutch("stop", box.id, "--json").json
    assert (ended["id"], ended["boxes"]) == (frozen["id"], [{"id": box.id, "state": "ended"}])
    hutch("rm", box.id)
    assert (hutch.work / "out/ticks").read_bytes() == ticks
    assert hutch("stops", "--json").json == []


def test_a_persistent_box_keeps_its_files_and_starts_again_only_when_lifted(hutch, world):
    issuer = Issuer(hutch, world)
    main = ["sh", "-c", f"echo run >> runs; exec {FOREVER}"]
    box = issuer.create("--persistent", "--name", "pet", "--", *main)
    hutch("snapshot", box.id, "earlier")
    hutch.until_box_runs(*FOREVER.split())

    assert f"{box.id}  stopped" in hutch("stop", "pet").out
    assert not host.running(*FOREVER.split())
    assert issuer.lines("revoked") == issuer.lines("minted")
    hutch.crash()
    hutch.daemon()
    assert_takes_no_work(box, "earlier")
    assert (box.show()["state"], box.read("runs")) == ("stopped", b"run\n")
    assert len(issuer.lines("minted")) == 1

    hutch("unstop", "pet")
    assert issuer.sent_by(box) == f"token-{box.id}-1"
    hutch.until_box_runs(*FOREVER.split())
    assert box.read("runs") == b"run\nrun\n"


def test_a_frozen_persistent_box_whose_processes_die_is_not_started_again(hutch):
    box = hutch.create("--persistent")
    box.ok("echo kept > file")
    (guest,) = hutch.guests()
    hutch("stop", box.id, "--freeze")
    os.kill(host_parent(guest), signal.SIGTERM)
    until("it is down", lambda: box.show()["state"] == "stopped")
    assert not hutch.guests()
    hutch("unstop", box.id)
    assert box.ok("cat file") == "kept\n"


def host_parent(pid):
    with open(f"/proc/{pid}/stat") as stat:
        return int(stat.read().rpartition(")")[2].split()[1])


@pytest.mark.parametrize("freeze", [False, True])
def test_boxes_that_are_starting_or_being_forked_are_caught(hutch, freeze):
    parent = hutch.create("--workflow", "w")
    fifo = hutch.work / "never"
    os.mkfifo(fifo)
    source = {"command": ["sh", "-c", f"read value < {fifo}; echo token-$value"], "ttl": "1h"}
    profile = {"secrets": {"KEY": {"hosts": ["api.test"], "from": source}}}
    hutch.plant("p.yaml", json.dumps({"version": 1, "profiles": {"p": profile}}))
    starting = hutch.spawn("create", "--workflow", "w", "--policy", "p.yaml")
    with open(fifo, "w") as minting, ThreadPoolExecutor() as pool:
        fork = pool.submit(hutch.api.refused, "POST", f"{parent.url}/fork", {"count": 256})
        until("some forks are up", lambda: hutch.api.get("/v1/daemon")["boxes"] > 3)
        stop = pool.submit(hutch.api.post, "/v1/stops", {"workflow": "w", "freeze": freeze})
        until("the stop is made", lambda: hutch.api.items("/v1/stops"))
        print("0123456789", file=minting, flush=True)
        assert stop.result()["boxes"] == [{"id": parent.id, "state": ["ended", "paused"][freeze]}]
        assert hutch.api.get("/v1/daemon")["boxes"] == freeze
        assert fork.result() == STOPPED
    hutch.finish(starting).assert_refusal("workflow 'w' was")


@pytest.mark.no_spares
def test_a_stop_that_a_crash_cut_short_is_finished_by_the_next_daemon(hutch):
    boxes = [hutch.create("--workflow", "w"), hutch.create("--workflow", "w", "--persistent")]
    frozen = hutch.create("--session", "s")
    for box in boxes:
        box.start(FOREVER)
    keepers = [host_parent(guest) for guest in hutch.guests()]
    for keeper in keepers:
        os.kill(keeper, signal.SIGSTOP)
    bodies = {"workflow": "w"}, {"session": "s", "freeze": True}
    with (
        hutch.api.send("POST", "/v1/stops", bodies[0]),
        hutch.api.send("POST", "/v1/stops", bodies[1]),
    ):
        until("both are stored", lambda: len(hutch.api.items("/v1/stops")) == 2)
        hutch.crash()
    for keeper in keepers:
        os.kill(keeper, signal.SIGCONT)
    hutch.daemon()
    states = ["ended", "stopped", "paused"]
    until("all are stopped", lambda: [b.show()["state"] for b in [*boxes, frozen]] == states)
    until("their commands are gone", lambda: not host.running(*FOREVER.split()))


def test_a_key_stops_only_its_own_and_cannot_undo_the_owners_stop(hutch):
    manifest(hutch)
    ann, bob = (remote(hutch, "--principal", name) for name in ("ann", "bob"))
    anns, bobs = ann.create(workflow="w"), bob.create(workflow="w")

    assert ann.refused("POST", "/v1/stops", {"box": bobs.id}) == (404, "no_such_box")
    assert ann.refused("POST", "/v1/stops", {"workflow": "w", "principal": "bob"})[0] == 403
    own = ann.post("/v1/stops", {"workflow": "w", "freeze": True})
    assert own["boxes"] == [{"id": anns.id, "state": "paused"}]
    assert anns.show()["expires_at"], "a key's freeze must not outlast the ttl"
    bobs.ok("echo evidence > file")
    assert bob.items("/v1/stops", workflow="w") == []
    assert bob.refused("DELETE", f"/v1/stops/{own['id']}")[0] == 404
    hutch("unstop", "--workflow", "w", env=ann.env)
    anns.ok("true")

    hutch("pause", anns.id)
    hutch("stop", "--workflow", "w", "--freeze")
    assert "the owner's stop" in hutch("unstop", "--workflow", "w", env=bob.env, code=125).err
    assert bob.items("/v1/stops") == []
    assert bob.refused("POST", "/v1/boxes", {"workflow": "w"}) == STOPPED
    for method, route in ("DELETE", ""), ("POST", "/end"), ("POST", "/snapshot"):
        assert bob.refused(method, bobs.url + route) == STOPPED
    assert bob.refused("GET", f"{bobs.url}/files", path="file") == STOPPED
    ending = bob.post("/v1/stops", {"box": bobs.id})
    assert Box(hutch.api, bobs.id).read("file") == b"evidence\n"
    bob.call("DELETE", f"/v1/stops/{ending['id']}")
    assert bobs.show()["state"] == "paused"
    bob.create(workflow="other").ok("true")

    hutch("unstop", "--workflow", "w")
    assert (anns.show()["state"], bobs.show()["state"]) == ("paused", "running")
    only = hutch("stop", "--workflow", "w", "--principal", "bob", "--json").json
    assert only["boxes"] == [{"id": bobs.id, "state": "ended"}]


def test_a_frozen_run_outlives_its_client_until_the_stop_is_lifted(hutch):
    run = hutch.spawn("run", "--name", "job", "--", *FOREVER.split())
    hutch.until_box_runs(*FOREVER.split())
    hutch("stop", "job", "--freeze")
    run.kill()
    hutch.finish(run)
    box = Box(hutch.api, "job")
    assert box.read("/etc/passwd")
    assert box.show()["state"] == "paused"
    hutch("unstop", "job")
    until("it ends", lambda: not host.running(*FOREVER.split()))


def test_connections_into_a_frozen_box_are_closed_and_a_failed_revocation_is_told(hutch, world):
    server = Issuer(hutch, world).create("--name", "server", revoke=["false"])
    server.start(["python3", "-c", LISTENING])
    server.until("test -e listening")
    client = hutch.create("--allow", "server.test:7000=box:server:7000")
    linked = client.start(["bash", "-c", HOLDING.replace("line.test", "server.test")])
    client.until_printed(linked, b"welcome")
    with hutch.api.connect() as visit:
        request = f"GET {server.url}/ports/7000/connect HTTP/1.1\r\nHost: hutch\r\n"
        visit.sendall(f"{request}Upgrade: hutch-tcp\r\n\r\n".encode())
        heard = visit.makefile("rb")
        assert b"welcome\n" in iter(heard.readline, b"")
        assert "was not revoked" in hutch("stop", "server", "--freeze").err
        assert heard.read() == b""
    assert client.result(linked)["reason"] == "exited"


def test_another_front_can_neither_run_nor_start_nor_remove_what_is_frozen(hutch):
    daytona = Daytona(hutch)
    box = daytona("POST", "/sandbox", {})["id"]
    execute = ("POST", f"/toolbox/{box}/process/execute", {"command": "true"})
    hutch("stop", "--workflow", Box(hutch.api, box).show()["workflow"], "--freeze")
    for request in (
        execute,
        ("POST", "/sandbox", {}),
        ("POST", f"/sandbox/{box}/start"),
        ("DELETE", f"/sandbox/{box}"),
    ):
        assert "was frozen" in daytona(*request, status=409)["message"]
    hutch("unstop", hutch.api.items("/v1/stops")[0]["id"])
    assert daytona(*execute)["exitCode"] == 0


def test_a_boxs_tool_servers_are_frozen_and_ended_with_it(hutch):
    box = box_with(hutch, servers={"s": STUB}, tools={"s.*": "allow"})
    Outside(box).ok("s.echo")
    (server,) = servers_of(hutch, box)
    hutch("stop", box.id, "--freeze")
    assert server.show()["state"] == "paused"
    assert "was frozen" in Outside(box).fails("s.echo")
    hutch("unstop", box.id)
    Outside(box).ok("s.echo")
    hutch("stop", box.id)
    assert hutch.api.get("/v1/daemon")["boxes"] == 0


def test_a_stop_needs_one_real_scope(hutch, api):
    hutch.refused("stop", mentions="needs one box")
    hutch.refused("stop", "--session", "a", "--workflow", "b", mentions="needs one box")
    hutch.refused("stop", "nobody", mentions="no box")
    hutch.refused("stop", "--tool", "a.b", "--freeze", mentions="no boxes to freeze")
    hutch.refused("stop", "--tool", "a.b*", mentions="not the name of a tool")
    hutch.refused("unstop", "stop-000000000000", mentions="no stop")
    for body in {}, {"session": ""}, {"session": 1}, {"session": "a", "tool": "b"}:
        assert api.refused("POST", "/v1/stops", body) == (400, "invalid_request")
    assert api.items("/v1/stops") == []
    hutch("unstop", hutch("stop", "--tool", "a.*", "--json").json["id"])
