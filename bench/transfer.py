"""Large streams and files, beside a local pipe and cp, with peak memory on our side."""

import mmap
import os
import shutil
from dataclasses import replace
from pathlib import Path

from rig import BenchError, Command, Home, Rig, read_kib, run, time_ms
from table import Row, Series

MIB = 1 << 20
GIB = 1 << 30
CATS = "| cat | cat | cat"  # in the places of guest, daemon and client


def size_name(size: int) -> str:
    return f"{size // GIB} GiB" if size % GIB == 0 else f"{size // MIB} MiB"


class Transfer:
    """The runs of one kind of transfer, each checked by its caller."""

    def __init__(self, name: str, size: int, home: Home) -> None:
        self.series, self.size, self.home = Series(name, [], "s"), size, home
        self.client_kib = self.daemon_kib = 0

    def run(self, command: Command, counted: bool = False) -> None:
        """With `counted`, stdout goes through a pipe and must have the full size."""
        peak = self.home.path.with_suffix(".peak")
        command = ["time", "--format=%M", f"--output={peak}", *command]
        if counted:
            pipeline = f'set -o pipefail; count=$("$@" | wc -c) && test "$count" = {self.size}'
            command = ["bash", "-c", pipeline, "bash", *command]
        os.sync()  # an earlier run's writing is not this one's cost
        # Nor is a hypervisor's: it takes back free pages, and the first touch of each is slow.
        mmap.mmap(-1, self.size, mmap.MAP_PRIVATE | mmap.MAP_POPULATE).close()
        self.series.samples.append(time_ms(command, self.home.env) / 1000)
        daemon = self.home.get("/v1/daemon")["pid"]
        self.client_kib = max(self.client_kib, int(peak.read_text()))
        self.daemon_kib = read_kib(f"/proc/{daemon}/status")["VmHWM"]

    def row(self, beside: "Transfer | None" = None) -> Row:
        speed = f"{self.size / MIB / self.series.median:.0f} MiB/s"
        if beside is None:
            return Row(self.series, notes=speed)
        peaks = f"daemon {self.daemon_kib / 1024:.1f}, client {self.client_kib / 1024:.1f} MiB"
        return Row(self.series, beside.series, at_most=2.5, notes=f"{speed}; peak RSS: {peaks}")

    def as_floor(self, beside: "Transfer") -> Row:
        return replace(self.row(), beside=beside.series)


def measure_stdout(rig: Rig) -> list[Row]:
    size = 256 * MIB if rig.quick else GIB
    producer = ["head", "-c", str(size), "/dev/zero"]
    with rig.home() as home:
        box = home.hutch("create")
        local = Transfer("local pipe", size, home)
        floor = Transfer("floor: through three cats", size, home)
        boxed = Transfer(f"{size_name(size)} through stdout", size, home)
        for _ in range(1 if rig.quick else 5):
            local.run(producer, counted=True)
            floor.run(["sh", "-c", f'"$@" {CATS}', "sh", *producer], counted=True)
            boxed.run([home.program, "exec", box, "--", *producer], counted=True)
    return [local.row(), floor.as_floor(local), boxed.row(local)]


def write_noise(path: Path, size: int) -> None:
    with open(path, "wb") as file:
        for _ in range(size // MIB):
            file.write(os.urandom(MIB))


def measure_files(rig: Rig) -> list[Row]:
    size = 256 * MIB if rig.quick else GIB
    if shutil.disk_usage(rig.scratch).free < 5 * size:
        raise BenchError(f"{rig.scratch} needs {size_name(5 * size)} free; set TMPDIR")
    source, copy = rig.scratch / "source", rig.scratch / "copy"
    write_noise(source, size)
    with rig.home() as home:
        box = home.hutch("create")
        local = Transfer("local cp", size, home)
        floor = Transfer("floor: a copy through three cats", size, home)
        inward = Transfer(f"{size_name(size)} file in", size, home)
        outward = Transfer(f"{size_name(size)} file out", size, home)
        for _ in range(1 if rig.quick else 5):
            local.run(["cp", "--reflink=never", source, copy])
            copy.unlink()
            floor.run(["sh", "-c", f'cat "$1" {CATS} >"$2"', "sh", source, copy])
            copy.unlink()
            inward.run([home.program, "cp", source, f"{box}:/workspace/big"])
            outward.run([home.program, "cp", f"{box}:/workspace/big", copy])
            run(["cmp", source, copy])
            copy.unlink()
            home.hutch("exec", box, "--", "rm", "/workspace/big")
    source.unlink()
    return [local.row(), floor.as_floor(local), inward.row(local), outward.row(local)]
