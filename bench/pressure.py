"""How long status and kill take in a box that has reached its CPU, memory and process limits."""

import time
from functools import partial
from pathlib import Path

from rig import BenchError, Home, Rig, wait_until
from table import Row, Series

MEMORY = 128 << 20
PROCESSES = 64


def start_box(home: Home, *command: str) -> tuple[str, str]:
    limits = ["--cpus", "0.5", "--memory", str(MEMORY), "--pids", str(PROCESSES), "--ttl", "2m"]
    box = home.hutch("create", *limits)
    enforced = home.get(f"/v1/boxes/{box}")["enforced"]
    if any(enforced[limit] != "cgroup" for limit in ("cpus", "memory", "pids")):
        raise BenchError(f"the load needs a box with cgroup limits, not {enforced}")
    return box, home.hutch("exec", box, "-d", "--", *command)


def has_hit_limits(home: Home, box: str) -> bool:
    events = home.get(f"/v1/events?box={box}&limit=1000")["items"]
    hit = {event["data"]["limit"] for event in events if event["type"] == "limit.hit"}
    return hit >= {"memory", "pids"}


def measure(rig: Rig) -> list[Row]:
    load = Path(__file__).with_name("pressure_load.py").read_text()
    commands = {
        "idle": ["sleep", "60"],
        "at its limits": ["python3", "-c", load, str(MEMORY), str(PROCESSES)],
    }
    series = {
        (call, state): Series(f"{call}, {state}", [])
        for call in ("inspect", "ps", "kill")
        for state in commands
    }
    with rig.home() as home:
        for _ in range(2 if rig.quick else 10):
            for state, command in commands.items():
                box, process = start_box(home, *command)
                if state != "idle":
                    wait_until(partial(has_hit_limits, home, box), "the box is at its limits")
                for _ in range(10):
                    time.sleep(0.037)  # so that calls fall all over the throttling period
                    series["inspect", state].samples.append(home.time_ms("inspect", box))
                    series["ps", state].samples.append(home.time_ms("ps", box))
                if home.get(f"/v1/boxes/{box}/processes/{process}")["state"] != "running":
                    raise BenchError("the load ended before it could be killed")
                series["kill", state].samples.append(home.time_ms("kill", box, process))
                home.hutch("rm", box)
    return [
        Row(series[call, state], None if state == "idle" else series[call, "idle"])
        for call, state in series
    ]
