"""The daemon, the gate and the launcher are killed at seeded moments under a mixed load."""

import itertools
import random

import pytest

from harness import host, layers
from harness.box import FOREVER, Box
from harness.faults.load import Load
from harness.faults.strike import Strike
from harness.remote import manifest
from harness.settings import until

pytestmark = pytest.mark.one_tier

# The name of each one's pid, and the calls that it makes while every actor does a few things.
VICTIMS = {"daemon": ("pid", 1500), "gate": ("gate_pid", 400), "launcher": ("launcher_pid", 300)}
SEEDS, MOMENTS = 10, 20


def kill_under_load(hutch, world, probe, seed, victims, crowded=False):
    load, moments = Load(hutch, world, seed, crowded), random.Random(seed)
    for number, victim in enumerate(victims, 1):
        if victim == "gate" and number % 5 == 0:  # a gate that keeps dying is ever longer in coming
            hutch.stop_daemon()
            load.check()
        member, calls = VICTIMS[victim]
        before, step = hutch.api.get("/v1/daemon"), moments.randrange(1, calls)
        strike = Strike(probe("strike"), "kill", "alone", before[member], step)
        with strike, load.running():
            until("the moment has come", lambda: strike.has_struck() or load.is_broken)  # noqa: B023
        print(f"killed at call {step}, {strike.hit}")
        assert strike.hit
        for member in ["gate_pid"] if victim == "gate" else ["pid", "gate_pid", "launcher_pid"]:
            assert host.has_ended(before[member])
        if victim == "gate":  # which costs nothing but the connections that were open
            excuses = ["door", "host_full"] if crowded else ["door"]
            assert [why for why in load.unanswered if why.code not in excuses] == []
        load.check()
        assert (hutch.api.get("/v1/daemon")["pid"] == before["pid"]) == (victim == "gate")
    print("answered:", dict(load.answered))


@pytest.mark.once
def test_a_few_kills_of_each(hutch, world, probe):
    kill_under_load(hutch, world, probe, "few", [*VICTIMS] * 2)


@pytest.mark.full
@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("victim", VICTIMS)
def test_two_hundred_kills_of_each(hutch, world, probe, victim, seed):
    if hutch.identity.is_root:
        layers.use(hutch, ["pool", "image", "directory"][seed % 3])
    kill_under_load(hutch, world, probe, f"{victim}/{seed}", [victim] * MOMENTS, seed % 4 == 3)


@pytest.mark.full
def test_a_box_that_starts_again_gets_its_main_process_whenever_the_daemon_dies(hutch, probe):
    box = hutch.create("--persistent", "--", *FOREVER.split())
    for step in itertools.count(1):
        stop = box.api.post("/v1/stops", {"box": box.id})
        with Strike(probe("strike"), "kill", "alone", hutch.daemon()["pid"], step) as strike:
            hutch("unstop", stop["id"], code=None)
        print(step, strike.hit)
        if hutch("stops", "--json").json:
            hutch("unstop", stop["id"])
        until("it runs", lambda: hutch("inspect", box.id, "--json").json["state"] == "running")
        until("so does its main process, once", lambda: box.count(FOREVER) == 1)
        if not strike.hit:
            break
    assert step > 1


@pytest.mark.full
def test_so_does_a_new_box_whose_client_asks_again(hutch, probe):
    manifest(hutch, "version: 1\ncapacity: {spares: 0}\n")
    hutch.create("-e", "THE_VAULT=is made")
    for step in itertools.count(1):
        with Strike(probe("strike"), "kill", "alone", hutch.daemon()["pid"], step) as strike:
            done = hutch("create", "--", *FOREVER.split(), code=None)
        print(step, strike.hit, done.err)
        hutch.daemon()
        if done.code == 0:
            box = Box(hutch.api, done.out.strip())
            until("its main process runs, once", lambda: box.count(FOREVER) == 1)  # noqa: B023
            hutch("rm", box.id)
        if not strike.hit:
            break
    assert (done.code, step > 1) == (0, True)
