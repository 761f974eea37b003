import contextlib
import os
import sqlite3

import pytest

from harness import host, trees
from harness.settings import until

pytestmark = pytest.mark.one_tier


def test_status_starts_nothing_and_the_first_real_call_does(hutch):
    assert hutch("daemon", "status", "--json", code=1).json["running"] is False
    hutch("daemon", "stop")
    assert not host.named("hutchd")
    hutch("ls")
    status = hutch("daemon", "status", "--json").json
    assert (status["running"], {status["pid"]}) == (True, host.named("hutchd"))
    hutch.stop_daemon()
    hutch("daemon", "status", code=1)


def test_the_daemon_is_never_root(hutch):
    status = host.status(hutch.daemon()["pid"])
    assert "0" not in status["Uid"].split() + status["Gid"].split() + status["Groups"].split()
    assert {status["CapEff"], status["CapPrm"]} == {"0" * 16}


def test_concurrent_first_calls_start_one_daemon(hutch):
    clients = [hutch.spawn("create") for _ in range(12)]
    made = [hutch.finish(client) for client in clients]
    assert [done.code for done in made] == [0] * 12, made
    assert sorted(hutch.boxes()) == sorted(done.out.strip() for done in made)
    assert len(host.named("hutchd")) == 1
    assert not [e for e in hutch.api.items("/v1/events") if e["type"] == "box.adopted"]


def test_the_daemon_stays_for_a_box_and_leaves_when_idle(hutch):
    hutch.env["HUTCH_IDLE"] = "500ms"
    box = hutch.detach("--", "sleep", "1.5")
    (daemon,) = host.named("hutchd")
    assert host.has_ended(daemon)
    until("the launcher has left too", lambda: not host.named("hutch-launcher"))
    hutch.env["HUTCH_IDLE"] = "5m"
    assert hutch("wait", box.id, "--json").json["reason"] == "exited"
    assert box.events("box.adopted") == []


def test_calls_succeed_while_the_daemon_keeps_leaving(hutch):
    hutch.env["HUTCH_IDLE"] = "1ms"
    for _ in range(20):
        assert hutch("run", "--", "echo", "ran").out == "ran\n"
    hutch.env["HUTCH_IDLE"] = "5m"
    until("it has left", lambda: not host.named("hutch-launcher"))


def test_serve_runs_in_the_foreground_and_only_once(hutch):
    server = hutch.spawn("serve")
    until("it answers", lambda: hutch("daemon", "status", code=None).code == 0)
    box = hutch.create()
    hutch.refused("serve", mentions="already")
    server.terminate()
    assert host.has_ended(server.pid)
    assert hutch("exec", box.id, "--", "echo", "alive").out == "alive\n"


def test_two_homes_are_independent(hutch, box):
    other = {"HUTCH_HOME": str(hutch.top / "other")}
    assert hutch("ls", "--json", env=other).json == []
    hutch("inspect", box.id, env=other, code=125)
    hutch("daemon", "stop", env=other)
    box.ok("true")


def test_a_home_too_long_for_a_socket_address_works(hutch):
    deep = {"HUTCH_HOME": str(hutch.top / ("h" * 150))}
    assert hutch("run", "--", "echo", "ran", env=deep).out == "ran\n"
    hutch("daemon", "stop", env=deep)


@pytest.mark.as_root
def test_another_user_cannot_use_the_sockets(hutch, api):
    hutch.home.chmod(0o755)
    code = (
        "import socket, sys; socket.socket(socket.AF_UNIX, int(sys.argv[2])).connect(sys.argv[1])"
    )
    stranger = ["setpriv", "--reuid=39999", "--regid=39999", "--clear-groups"]
    for name, kind in ("hutch.sock", "1"), ("launcher.sock", "5"):
        connect = ["python3", "-c", code, hutch.home / name, kind]
        assert hutch.program(*connect).code == 0
        assert "PermissionError" in hutch.program(*stranger, *connect).err


def test_a_daemon_of_another_version_says_so_and_can_be_replaced(hutch, box):
    version = hutch.daemon()["version"]
    assert box.api.get("/v1/boxes", headers={"Hutch-Version": version})["items"]
    refusal = box.api.refused("GET", "/v1/boxes", headers={"Hutch-Version": "0.0.0"})
    assert refusal == (409, "version_mismatch")

    current, cli = hutch.programs, hutch.private_programs() / "hutch"
    other = "9" + version[1:]
    cli.write_bytes(cli.read_bytes().replace(version.encode(), other.encode()))
    assert other in hutch("--version").out
    hutch.refused("ls", mentions="hutch daemon stop")
    hutch.stop_daemon()
    hutch.programs = current
    assert hutch.boxes() == [box.id]


def test_state_from_a_newer_release_is_refused_untouched(hutch):
    def set_version(change):
        with contextlib.closing(sqlite3.connect(database)) as connection:
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            assert version > 0
            connection.execute(f"PRAGMA user_version = {version + change}")

    box = hutch.create()
    hutch.stop_daemon()
    database = hutch.home / "state/state.db"
    set_version(+1000)
    before = trees.digest(database)
    try:
        hutch.refused("ls", mentions="newer")
        assert trees.digest(database) == before
        assert os.listdir(hutch.home / "boxes") == [box.id]
    finally:
        set_version(-1000)
    assert hutch("exec", box.id, "--", "echo", "alive").out == "alive\n"
