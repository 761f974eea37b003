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
PAUSE_SECONDS = 0.03


def with_daemon(home: Home, *options: str) -> float:
    elapsed = home.time_ms("run", *options, "--", "true")
    home.wait_for_no_boxes()
    return elapsed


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


def measure(rig: Rig) -> list[Row]:
    with rig.home() as running, rig.home() as stopped:
        contenders: dict[str, Callable[[], float]] = {
            "bwrap": partial(time_ms, peers.bubblewrap()),
            "crun": partial(time_ms, peers.oci_runtime("crun", rig.scratch)),
            "runc": partial(time_ms, peers.oci_runtime("runc", rig.scratch)),
            "hutch run, daemon up": partial(with_daemon, running),
            "hutch run, with a rule": partial(with_daemon, running, "--allow", "bench.test"),
            "hutch run, no daemon, used home": partial(without_daemon, stopped),
            "hutch run, no daemon, new home": partial(in_new_home, rig),
        }
        rounds = 15 if rig.quick else 200
        bwrap, crun, runc, warm, ruled, used, new = interleave(contenders, rounds)
    others = ", ".join(f"{warm.median / peer.median:.2f} x {peer.name}" for peer in (bwrap, crun))
    return [
        Row(bwrap, runc),
        Row(crun, runc, notes="cgroups off"),
        Row(runc),
        Row(warm, runc, at_most=1, notes=others),
        Row(ruled, runc),
        Row(used, runc, at_most=10),
        Row(new, runc, at_most=10),
    ]
