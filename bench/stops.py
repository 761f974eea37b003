"""Stopping a workflow, beside creating its boxes."""

import time
from concurrent.futures import ThreadPoolExecutor

from rig import BenchError, Home, Rig
from table import Row, Series

AT_ONCE = 4


def create_ms(home: Home, count: int) -> float:
    """Each box has a command, so that there is work to end."""
    create = ("create", "--workflow", "crowd", "--", "sleep", "3600")
    began = time.perf_counter()
    with ThreadPoolExecutor(AT_ONCE) as pool:
        list(pool.map(lambda _: home.hutch(*create), range(count)))
    return (time.perf_counter() - began) * 1000


def measure(rig: Rig) -> list[Row]:
    count, rounds = (10, 1) if rig.quick else (100, 5)
    creating, freezing, stopping = [], [], []
    with rig.home() as home:
        home.hutch("run", "--", "true")
        for _ in range(rounds):
            creating.append(create_ms(home, count))
            freezing.append(home.time_ms("stop", "--workflow", "crowd", "--freeze"))
            home.hutch("unstop", "--workflow", "crowd")
            stopping.append(home.time_ms("stop", "--workflow", "crowd"))
            if left := home.get("/v1/daemon")["boxes"]:
                raise BenchError(f"the stop left {left} boxes behind")
            home.hutch("unstop", "--workflow", "crowd")
    created = Series(f"creating {count} boxes", creating)
    return [
        Row(created, notes=f"{AT_ONCE} at a time, each with a command"),
        Row(Series("stopping their workflow", stopping), created, at_most=1),
        Row(Series("freezing it", freezing), created),
    ]
