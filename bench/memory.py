"""What idle boxes cost, and whether the daemon grows with the boxes that it has had."""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from rig import BenchError, Home, Rig, read_kib, wait_until
from table import Row, Series

# The kernel frees what earlier boxes held some time after they have gone.
SETTLE_SECONDS = 3
IDLE_SECONDS = 15  # until a guest lets its last command's supervisor go, and its keeper sleeps
DAEMON_PIDS = ("pid", "launcher_pid", "gate_pid")


def pss_kib(pids: set[int]) -> int:
    return sum(read_kib(f"/proc/{pid}/smaps_rollup")["Pss"] for pid in pids)


def guests_and_keepers(boxes: set[str]) -> tuple[set[int], set[int]]:
    """All in the boxes' cgroups, and the parents that those have outside."""
    guests, parents = set(), set()
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(FileNotFoundError, ProcessLookupError):
            if boxes & set(re.findall(r"/hutch-([^/\n]+)", (process / "cgroup").read_text())):
                guests.add(int(process.name))
                parents.add(int((process / "stat").read_text().rpartition(")")[2].split()[1]))
    keepers = parents - guests
    if len(keepers) != len(boxes):
        raise BenchError(f"{len(boxes)} boxes have {len(keepers)} keepers")
    return guests, keepers


def usage_kib(home: Home, boxes: set[str]) -> dict[str, int]:
    time.sleep(IDLE_SECONDS + SETTLE_SECONDS)
    daemon = home.get("/v1/daemon")
    machine = read_kib("/proc/meminfo")
    guests, keepers = guests_and_keepers(boxes)
    kernel = sum(machine[name] for name in ("Slab", "PageTables", "Percpu", "Shmem"))
    return {
        "guest": pss_kib(guests),
        "keeper": pss_kib(keepers),
        "daemon": pss_kib({daemon[name] for name in DAEMON_PIDS}),
        # Stacks are usually part of VmallocUsed.
        "kernel": kernel + max(machine["KernelStack"], machine["VmallocUsed"]),
    }


def cpu_ms(home: Home, boxes: set[str]) -> float:
    daemon = home.get("/v1/daemon")
    guests, keepers = guests_and_keepers(boxes)
    pids = guests | keepers | {daemon[name] for name in DAEMON_PIDS}
    return sum(int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) for pid in pids) / 1e6


def idle_cpu(home: Home, boxes: set[str]) -> Series:
    """Over a whole minute, since the daemon looks at each box once in that time."""
    before, started = cpu_ms(home, boxes), time.monotonic()
    time.sleep(60)
    used = cpu_ms(home, boxes) - before
    return Series("their CPU use", [used / 10 / (time.monotonic() - started)], "% of a CPU")


def start_box(home: Home, times: list[float]) -> str:
    started = time.perf_counter()
    box = home.hutch("create")
    times.append((time.perf_counter() - started) * 1000)
    home.hutch("exec", box, "--", "true")  # idle, but not unused
    return box


def measure(rig: Rig) -> list[Row]:
    count = 100 if rig.quick else 1000
    times: list[float] = []
    with rig.home() as home:
        boxes = {start_box(home, times)}
        before = usage_kib(home, boxes)
        boxes |= {start_box(home, times) for _ in range(count)}
        after = usage_kib(home, boxes)
        cpu = idle_cpu(home, boxes)
    # Shared pages move between processes' shares, so only the sum of the parts is exact.
    parts = {name: (after[name] - before[name]) * 1024 / 1e6 / count for name in before}
    total = Series(f"idle box, mean of {count}", [sum(parts.values())], "MB")
    notes = ", ".join(f"{name} {size:.2f}" for name, size in parts.items())
    early, late = Series("10th create", times[1:20]), Series(f"{count}th create", times[-19:])
    return [Row(total, at_most=1, notes=notes), Row(cpu), Row(early), Row(late, early, at_most=1.5)]


def daemon_size(home: Home, cycles: int) -> tuple[Series, Series]:
    home.wait_for_no_boxes()
    pid = home.get("/v1/daemon")["pid"]
    memory = read_kib(f"/proc/{pid}/status")["RssAnon"] / 1024
    descriptors = len(list(Path(f"/proc/{pid}/fd").iterdir()))
    return (
        Series(f"daemon's memory after {cycles} runs", [memory], "MiB"),
        Series(f"its descriptors after {cycles}", [descriptors], "open"),
    )


def measure_cycles(rig: Rig) -> list[Row]:
    first, total = (100, 500) if rig.quick else (2000, 10000)
    with rig.home(pooled=True) as home, ThreadPoolExecutor(3) as runners:
        sizes = []
        for done, until in (0, first), (first, total):
            list(runners.map(lambda _: home.time_ms("run", "--", "true"), range(done, until)))
            wait_until(lambda: not any((home.path / "boxes").iterdir()), "the spares are gone")
            time.sleep(SETTLE_SECONDS)  # their descriptors are closed after their folders go
            sizes.append(daemon_size(home, until))
    return [
        row
        for early, late in zip(*sizes, strict=True)
        for row in (Row(early), Row(late, early, 1.1))
    ]
