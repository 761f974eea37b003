"""A whole `hutch run -- true`, with and without a daemon, beside other sandboxes."""

import random
import time
from collections.abc import Callable
from functools import partial

import peers
from rig import Home, Rig, time_ms
from table import Row, Series

WARM_UP_ROUNDS = 2
# The kernel dismantles namespaces in the background; that must not be billed to the next in turn.
PAUSE_SECONDS = 0.05
BURST = 150


def with_daemon(home: Home, *options: str) -> float:
    elapsed = home.time_ms("run", *options, "--", "true")
    home.wait_for_no_boxes()
    return elapsed


def two_starts(home: Home) -> float:
    return home.time_ms("--version") + time_ms(["/usr/bin/true"])


def without_daemon(home: Home) -> float:
    elapsed = home.time_ms("run", "--", "true")
    home.stop()
    return elapsed


def in_new_home(rig: Rig) -> float:
    with rig.home() as home:
        return home.time_ms("run", "--", "true")


def interleave(contenders: dict[str, Callable[[], float]], rounds: int) -> list[Series]:
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    order, dice = list(contenders), random.Random(0)
    for _ in range(WARM_UP_ROUNDS + rounds):
        dice.shuffle(order)
        for name in order:
            time.sleep(PAUSE_SECONDS)
            samples[name].append(contenders[name]())
    return [Series(name, values[WARM_UP_ROUNDS:]) for name, values in samples.items()]


def spaced(rig: Rig, pooled: Home, unpooled: Home) -> list[Row]:
    contenders: dict[str, Callable[[], float]] = {
        "bwrap": partial(time_ms, peers.bubblewrap("true")),
        "runc": partial(time_ms, peers.oci_runtime("runc", rig.scratch)),
        "floor: hutch --version, then true": partial(two_starts, pooled),
        "hutch run, pooled": partial(with_daemon, pooled),
        "hutch run, unpooled": partial(with_daemon, unpooled),
        "hutch run, pooled, with a rule": partial(with_daemon, pooled, "--allow", "bench.test"),
    }
    bwrap, runc, floor, ahead, afresh, ruled = interleave(contenders, 15 if rig.quick else 200)
    return [
        Row(bwrap),
        Row(runc, bwrap),
        Row(floor, bwrap),
        Row(ahead, bwrap, at_most=0.6),
        Row(afresh, bwrap),
        Row(ruled, bwrap),
    ]


def back_to_back(rig: Rig, pooled: Home, unpooled: Home) -> list[Row]:
    contenders: dict[str, Callable[[], float]] = {
        "crun": partial(time_ms, peers.oci_runtime("crun", rig.scratch)),
        "back to back, pooled": partial(pooled.time_ms, "run", "--", "true"),
        "back to back, unpooled": partial(unpooled.time_ms, "run", "--", "true"),
    }
    crun, ahead, afresh = everyone = [Series(name, []) for name in contenders]
    # Long bursts, so that a pool that was full at the start counts for little.
    for _ in range(1 if rig.quick else 3):
        for series in everyone:
            time.sleep(1)
            series.samples.extend(contenders[series.name]() for _ in range(BURST))
    return [Row(crun, notes="cgroups off"), Row(ahead, crun, at_most=1), Row(afresh, crun)]


def from_nothing(rig: Rig) -> list[Row]:
    with rig.home(pooled=True) as stopped:
        contenders: dict[str, Callable[[], float]] = {
            "sandbox-runtime": peers.sandbox_runtime(rig.scratch),
            "no daemon, used home": partial(without_daemon, stopped),
            "no daemon, new home": partial(in_new_home, rig),
        }
        peer, used, new = interleave(contenders, 5 if rig.quick else 30)
    return [Row(peer), Row(used, peer, at_most=0.2), Row(new, peer)]


def measure(rig: Rig) -> list[Row]:
    with rig.home(pooled=True) as pooled, rig.home() as unpooled:
        rows = spaced(rig, pooled, unpooled) + back_to_back(rig, pooled, unpooled)
    return rows + from_nothing(rig)
