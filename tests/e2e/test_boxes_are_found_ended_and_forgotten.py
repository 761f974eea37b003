import concurrent.futures
import os
from pathlib import Path

import pytest

from harness import host, trees
from harness.box import FOREVER, Box, output_of
from harness.settings import settles, until


def test_a_name_stands_for_the_id_and_is_unique_among_the_living(hutch):
    first = hutch.create("--name", "worker")
    assert hutch("exec", "worker", "--", "uname", "-n").out.strip() == first.host_name
    hutch.refused("create", "--name", "worker", mentions="worker")
    hutch.api.post("/v1/boxes/worker/end")
    second = hutch.create("--name", "worker")
    assert hutch("inspect", "worker", "--json").json["id"] == second.id
    assert (hutch.boxes(), hutch.boxes("--all")) == ([second.id], [first.id, second.id])


def test_labels_and_workflows_select_for_ls_and_rm(hutch):
    red = hutch.create("--label", "team=red", "--label", "gpu=no", "--workflow", "eval").id
    blue = hutch.create("--label", "team=blue", "--workflow", "eval", "--session", "s").id
    plain = hutch.create().id
    assert hutch.boxes("--label", "team=red") == [red]
    assert hutch.boxes("--workflow", "eval") == [red, blue]
    for query, expected in [
        ({"label": "team"}, [red, blue]),
        ({"label": ["team=blue", "gpu"]}, []),
        ({"session": "s"}, [blue]),
        ({"limit": 1}, [red, blue, plain]),
    ]:
        assert [box["id"] for box in hutch.api.items("/v1/boxes", **query)] == expected
    hutch("rm", "--label", "team=red")
    assert hutch.boxes() == [blue, plain]
    hutch("rm", "--workflow", "eval")
    assert hutch.boxes() == [plain]


def test_a_create_repeated_with_one_key_makes_one_box(hutch, api):
    def create(_=None):
        return api.post("/v1/boxes", {"labels": {"a": "b"}}, headers=key)["id"]

    key = {"Idempotency-Key": "once"}
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        (box_id,) = set(pool.map(create, range(8)))
    hutch.crash()
    assert hutch.boxes() == [box_id]
    assert create() == box_id
    assert api.refused("POST", "/v1/boxes", {}, headers=key) == (409, "conflict")
    assert api.post("/v1/boxes", {}, headers={"Idempotency-Key": "twice"})["id"] != box_id


def test_a_box_outlives_its_main_process_unless_told_otherwise(hutch):
    box = hutch.create("--", "echo", "main")
    assert box.result(f"{box.url}/processes/1")["exit_code"] == 0
    assert hutch("logs", box.id).out == "main\n"
    box.ok("true")


def test_an_ended_box_keeps_its_result_and_out_until_it_is_deleted(api):
    main = {"command": "echo said; echo kept >/out/f; exit 3"}
    request = {"main": main, "end_with_main": True, "keep_out": True}
    box = Box(api, api.post("/v1/boxes", request)["id"])
    ended = box.wait()
    assert (ended["state"], ended["reason"], ended["out"]) == ("ended", "exited", "ready")
    lines = api.get(f"{box.url}/processes/1/output")
    assert (output_of(lines), lines[-1]["result"]["exit_code"]) == (b"said\n", 3)
    assert trees.untar(api.get(f"{box.url}/out")) == {"f": b"kept\n"}
    assert api.refused("POST", f"{box.url}/exec", {"argv": ["true"]}) == (410, "box_ended")
    assert api.refused("POST", f"{box.url}/renew", {"ttl": 60}) == (410, "box_ended")
    api.call("DELETE", box.url)
    assert api.refused("GET", box.url) == (404, "no_such_box")
    assert box.events("box.ended")


def test_an_ephemeral_box_follows_the_connection_that_holds_it(api):
    with api.open("POST", "/v1/boxes", {"ephemeral": True}) as first:
        box = Box(api, first.body()["id"])
        second = api.open("POST", f"{box.url}/hold")
    with second:
        assert second.status == 204
        box.ok("true")
        box.start(FOREVER.split())
    until("it has ended", lambda: box.events("box.ended"))
    assert not host.running(*FOREVER.split())


def count_descriptors(pid):
    """Each of the database's files counts once: its checkpointer opens them again, on first use."""
    targets = [os.path.realpath(link) for link in Path(f"/proc/{pid}/fd").iterdir()]
    return len({t for t in targets if "state.db" in t}) + sum("state.db" not in t for t in targets)


@pytest.mark.parametrize("cycles", [100, pytest.param(1000, marks=pytest.mark.full)])
@pytest.mark.no_spares
def test_many_cycles_leave_nothing(hutch, cycles):
    def cycle(_):
        box = Box(hutch.api, hutch.api.post("/v1/boxes", {})["id"])
        box.ok(f"echo x >f; setsid {FOREVER} &")
        hutch.api.call("DELETE", box.url)
        return box.id

    def footprint():
        pids = daemon["pid"], daemon["launcher_pid"]
        return {
            "files": {path.name for path in hutch.home.glob("*/*")},
            "processes": len(host.descendants()),
            "mounts": len(host.read(f"/proc/{pids[1]}/mountinfo").splitlines()),
            "loop devices": len(host.loop_devices_under(hutch.top)),
            # Only root may look into these two.
            "descriptors": [count_descriptors(pid) for pid in pids if os.geteuid() == 0],
        }

    def has_not_grown():
        now = footprint()
        descriptors = zip(now.pop("descriptors"), before["descriptors"], strict=True)
        return all(a <= b for a, b in descriptors) and all(now[k] <= before[k] for k in now)

    daemon = hutch.daemon()
    cycle(None)
    before = footprint()
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        box_ids = set(pool.map(cycle, range(cycles)))
    assert len(box_ids) == cycles
    assert hutch.box_remains() == []
    assert host.cgroups_of(box_ids) == []
    assert settles(has_not_grown), f"{before} became {footprint()}"
