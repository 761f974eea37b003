"""What one more idle box costs in memory."""

import re
import time
from contextlib import suppress
from pathlib import Path

from rig import BenchError, Home, Rig, read_kib
from table import Row, Series

# The kernel frees what earlier boxes held some time after they have gone.
SETTLE_SECONDS = 3


def pss_kib(pids: set[int]) -> int:
    return sum(read_kib(f"/proc/{pid}/smaps_rollup")["Pss"] for pid in pids)


def guests_and_keepers(boxes: set[str]) -> tuple[set[int], set[int]]:
    """A guest is the `guest` in a box's cgroup, and its keeper is its parent."""
    guests, keepers = set(), set()
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(FileNotFoundError, ProcessLookupError):
            cgroups = set(re.findall(r"/hutch-([^/\n]+)", (process / "cgroup").read_text()))
            if cgroups & boxes and (process / "comm").read_text() == "guest\n":
                guests.add(int(process.name))
                keepers.add(int((process / "stat").read_text().rpartition(")")[2].split()[1]))
    if not len(guests) == len(keepers) == len(boxes):
        raise BenchError(f"{len(boxes)} boxes have {len(guests)} guests, {len(keepers)} keepers")
    return guests, keepers


def usage_kib(home: Home, boxes: set[str]) -> dict[str, int]:
    time.sleep(SETTLE_SECONDS)
    daemon = home.get("/v1/daemon")
    machine = read_kib("/proc/meminfo")
    guests, keepers = guests_and_keepers(boxes)
    kernel = sum(machine[name] for name in ("Slab", "PageTables", "Percpu", "Shmem"))
    return {
        "guest": pss_kib(guests),
        "keeper": pss_kib(keepers),
        "daemon": pss_kib({daemon["pid"], daemon["launcher_pid"]}),
        # Stacks are usually part of VmallocUsed.
        "kernel": kernel + max(machine["KernelStack"], machine["VmallocUsed"]),
    }


def start_box(home: Home) -> str:
    box = home.hutch("create")
    home.hutch("exec", box, "--", "true")  # idle, but not unused
    return box


def measure(rig: Rig) -> list[Row]:
    count = 100 if rig.quick else 300
    with rig.home() as home:
        boxes = {start_box(home)}
        before = usage_kib(home, boxes)
        boxes |= {start_box(home) for _ in range(count)}
        after = usage_kib(home, boxes)
    # Shared pages move between processes' shares, so only the sum of the parts is exact.
    parts = {name: (after[name] - before[name]) * 1024 / 1e6 / count for name in before}
    total = Series(f"idle box, mean of {count}", [sum(parts.values())], "MB")
    notes = ", ".join(f"{name} {size:.2f}" for name, size in parts.items())
    return [Row(total, at_most=3, notes=notes)]
