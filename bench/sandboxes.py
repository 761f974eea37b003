"""gVisor beside bare runsc; microVMs cold, from their template, and forked with their memory."""

import dataclasses
import os
import re
import shutil
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import peers
from fork import FURTHER_CHILDREN, until_first_command
from memory import SETTLE_SECONDS, guests_and_keepers, pss_kib
from rig import BenchError, Home, Rig, time_ms, wait_until
from startup import interleave, with_daemon
from table import Row, Series

IDLE_CHILDREN = 10
POOL = 2
HOLD_DATA = """
import os, signal
data = os.urandom(1_000_000) * 100
open("ready", "w").write(str(os.getpid()))
signal.pause()
"""
# Fails unless the process has come along.
FIRST_COMMAND = ("sh", "-c", 'read pid <ready; kill -0 "$pid"')


def isolation(home: Home, name: str) -> list[str]:
    home.hutch("ls")
    tier = next(tier for tier in home.get("/v1/tiers")["items"] if tier["name"] == name)
    if not tier["usable"]:
        raise BenchError(f"{tier['cause']}. {tier['remedy']}")
    return ["--isolation", name, *(["--emulate"] if tier["emulated"] else [])]


def start_parent(home: Home, options: list[str]) -> str:
    box = home.hutch("create", *options)
    home.hutch("exec", "-d", box, "--", "python3", "-c", HOLD_DATA)
    is_ready = ("sh", "-c", "test -s ready && echo yes; true")
    wait_until(lambda: bool(home.hutch("exec", box, "--", *is_ready)), "the parent has its data")
    return box


def fork_ms(home: Home, box: str, count: int) -> float:
    return until_first_command(home, ["fork", box, "-n", str(count)], *FIRST_COMMAND)


def time_forks(home: Home, options: list[str], label: str, rounds: int) -> list[Series]:
    """A new box, a fork's first child, and each further one."""
    parent = start_parent(home, options)
    new, first, many = interleave(
        {
            f"new {label}": partial(until_first_command, home, ["create", *options], "true"),
            f"{label} fork, first child": partial(fork_ms, home, parent, 1),
            "many": partial(fork_ms, home, parent, 1 + FURTHER_CHILDREN),
        },
        rounds,
    )
    home.hutch("rm", parent)
    further = [(total - first.median) / FURTHER_CHILDREN for total in many.samples]
    return [new, first, Series(f"{label} fork, each further child", further)]


def translated_kib(pids: set[int]) -> int:
    """An emulator keeps the guest's code in the only mappings that are writable and executable."""
    maps = "".join(Path(f"/proc/{pid}/smaps").read_text() for pid in pids)
    return sum(map(int, re.findall(r" rwxp .*?^Pss: +(\d+)", maps, re.DOTALL | re.MULTILINE)))


def idle_size(name: str, boxes: list[str], at_most: float | None = None) -> Row:
    time.sleep(SETTLE_SECONDS)
    pids = set[int]().union(*guests_and_keepers(set(boxes)))
    whole, translated = (kib(pids) * 1024 / 1e6 / len(boxes) for kib in (pss_kib, translated_kib))
    notes = f"{translated:.1f} MB is translated code" if translated else ""
    return Row(Series(name, [whole], "MB"), at_most=at_most, notes=notes)


def idle_fork_sizes(home: Home, options: list[str]) -> list[Row]:
    parent = start_parent(home, options)
    children = home.hutch("fork", parent, "-n", str(IDLE_CHILDREN)).split()
    home.hutch("rm", parent)
    unused = idle_size(f"idle microVM fork, mean of {IDLE_CHILDREN}", children, at_most=25)
    for child in children:
        home.hutch("exec", child, "--", *FIRST_COMMAND)
    used = idle_size("the same, after a command", children)
    home.hutch("rm", *children)
    return [unused, used]


def once_pooled(home: Home, contender: Callable[[], float]) -> float:
    """Then waits for the pool to be full, so that the next in turn does not pay for that."""
    elapsed = contender()
    wait_until(lambda: home.get("/v1/daemon")["spares"] == POOL, "the pool is full")
    return elapsed


def measure_gvisor(rig: Rig) -> list[Row]:
    with rig.home() as home, rig.home(pooled=True) as pooled:
        options = isolation(home, "gvisor")
        with_daemon(pooled, *options)
        bare, ahead, afresh = interleave(
            {
                "runsc run": partial(time_ms, peers.runsc(rig.scratch)),
                "hutch run, gVisor, pooled": partial(
                    once_pooled, pooled, partial(with_daemon, pooled, *options)
                ),
                "hutch run, gVisor, unpooled": partial(with_daemon, home, *options),
            },
            10 if rig.quick else 40,
        )
        pooled.stop()
        new, first, further = time_forks(home, options, "gVisor", 2 if rig.quick else 5)
    return [
        Row(bare),
        Row(ahead, bare, at_most=1.2),
        Row(afresh, bare),
        Row(new),
        Row(first, new),
        Row(further, new),
    ]


def share_disks(prepared: Home, home: Home) -> None:
    for folder in "kernel", "vm":
        shutil.copytree(prepared.path / folder, home.path / folder, copy_function=os.link)


def time_pooled(rig: Rig, prepared: Home, options: list[str]) -> Series:
    with rig.home(pooled=True) as home:
        share_disks(prepared, home)
        create = partial(until_first_command, home, ["create", *options], "true")
        create()
        contender = partial(once_pooled, home, create)
        return interleave({"new microVM, pooled": contender}, 3 if rig.quick else 15)[0]


def time_cold_boots(rig: Rig, prepared: Home, options: list[str]) -> Series:
    with rig.home() as plain:
        home = dataclasses.replace(plain, settings={"HUTCH_TEMPLATES": "off"})
        share_disks(prepared, home)
        boot = partial(until_first_command, home, ["create", *options], "true")
        return interleave({"cold boot": boot}, 3 if rig.quick else 5)[0]


def measure_microvm(rig: Rig) -> list[Row]:
    with rig.home() as home:
        options = isolation(home, "microvm")
        home.hutch("run", *options, "--", "true")  # fetches the kernel, and packs /usr
        cold = time_cold_boots(rig, home, options)
        pooled = time_pooled(rig, home, options)
        new, first, further = time_forks(home, options, "microVM", 3 if rig.quick else 8)
        sizes = idle_fork_sizes(home, options)
    return [
        Row(cold, notes="emulated" if "--emulate" in options else "KVM"),
        Row(pooled, cold, at_most=1 / 30),
        Row(new, cold, notes="unpooled, from its template"),
        Row(first, cold, at_most=1 / 4),
        Row(further, new, at_most=1),
        *sizes,
    ]
