#!/usr/bin/python3
"""Measure hutch beside its peers, and print a table. docs/performance.md has the method."""

import argparse
import os
import platform
import re
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import broker
import browser
import chart
import door
import exec_latency
import fork
import kubernetes
import memory
import pressure
import sandboxes
import sdk
import startup
import stops
import timeline
import transfer
import workloads
from rig import PASSED_ON, PATH, BenchError, Rig
from table import Row, render

BENCHMARKS: dict[str, Callable[[Rig], list[Row]]] = {
    "start": startup.measure,
    "exec": exec_latency.measure,
    "node": workloads.measure_node,
    "build": workloads.measure_build,
    "sdk": sdk.measure,
    "fork": fork.measure,
    "stop": stops.measure,
    "gvisor": sandboxes.measure_gvisor,
    "microvm": sandboxes.measure_microvm,
    "memory": memory.measure,
    "cycles": memory.measure_cycles,
    "pressure": pressure.measure,
    "stdout": transfer.measure_stdout,
    "files": transfer.measure_files,
    "throughput": door.measure_throughput,
    "injection": door.measure_injection,
    "download": door.measure_download,
    "browser": browser.measure,
    "broker": broker.measure,
    "timeline": timeline.measure,
    "kubernetes": kubernetes.measure,
    "sizing": kubernetes.measure_sizing,
}


def become_root_in_private_mounts() -> None:
    """Starts again with --private. runc needs root, and crun a changed /sys/fs/cgroup."""
    sudo = (
        ["sudo", f"--preserve-env=TMPDIR,HOME,{','.join(PASSED_ON)}"] if os.geteuid() != 0 else []
    )
    command = [*sudo, "unshare", "--mount", "--propagation=private", sys.executable, "-B"]
    os.execvp(command[0], [*command, *sys.argv, "--private"])


def describe_machine(rig: Rig) -> str:
    with rig.home() as home:
        storage = home.get(f"/v1/boxes/{home.hutch('create')}")["enforced"]["storage"]
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cgroups = 2 if Path("/sys/fs/cgroup/cgroup.controllers").exists() else 1
    return (
        f"{len(os.sched_getaffinity(0))} CPUs ({model[1] if model else platform.machine()}), "
        f"Linux {platform.release().split('-')[0]}, cgroup v{cgroups}, `{storage}` storage, "
        f"load {os.getloadavg()[0]:.1f} at the start"
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"), metavar="DIR")
    parser.add_argument("--quick", action="store_true", help="fewer runs and smaller transfers")
    parser.add_argument("--only", action="append", choices=BENCHMARKS, help="may be repeated")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="also draw the ratios, in SVG")
    parser.add_argument("--private", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if not (arguments.build / "hutch").exists():
        parser.error(f"{arguments.build} has no hutch: run make first")
    if not arguments.private:
        become_root_in_private_mounts()
    os.environ["PATH"] += f":{PATH}"

    rows, failed = [], False
    with tempfile.TemporaryDirectory(prefix="hutch-bench.") as scratch:
        os.chmod(scratch, 0o755)
        rig = Rig(arguments.build.resolve(), Path(scratch), arguments.quick)
        try:
            machine = describe_machine(rig)
        except BenchError as error:
            sys.exit(f"bench: {error}")
        for name in dict.fromkeys(arguments.only or BENCHMARKS):
            print(f"bench: measuring {name}", file=sys.stderr)
            try:
                rows += BENCHMARKS[name](rig)
            except (BenchError, OSError) as error:
                print(f"bench: {name} failed: {error}", file=sys.stderr)
                failed = True
    print(f"\n{machine}\n\n{render(rows)}")
    if arguments.chart:
        arguments.chart.write_text(chart.draw(rows))
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
