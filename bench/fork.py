"""Forking a box with many changed files, beside `cp -a`; and boxes that start full or empty."""

import io
import os
import re
import shutil
import sys
import tarfile
import tempfile
import time
from functools import partial
from pathlib import Path

from rig import BenchError, Home, Rig, run, time_ms
from startup import interleave
from table import Row, Series

FILES = 30_000
FURTHER_CHILDREN = 8
SETTLE_SECONDS = 2
IMAGE_FILES = 8192

# A hundred files to a directory, of 100 bytes to 8 KiB each. Nothing is synced.
WRITE_FILES = f"""
import os, random, sys
dice = random.Random(0)
for n in range({FILES}):
    folder = f"{{sys.argv[1]}}/{{n // 100}}"
    if n % 100 == 0:
        os.makedirs(folder)
    with open(f"{{folder}}/{{n}}", "wb") as file:
        file.write(dice.randbytes(dice.randrange(100, 8192)))
"""
LAST_FILE = f"files/{(FILES - 1) // 100}/{FILES - 1}"


def copy_ms(rig: Rig, rounds: int) -> list[float]:
    """With a warm cache, and without waiting for the disk: the best case for `cp`."""
    top = Path(tempfile.mkdtemp(dir=rig.scratch))
    run([sys.executable, "-c", WRITE_FILES, top / "files"])
    samples = []
    for turn in range(rounds):
        run(["sync", "--file-system", top])
        samples.append(time_ms(["cp", "-a", top / "files", top / str(turn)]))
    shutil.rmtree(top)
    run(["sync", "--file-system", rig.scratch])
    return samples


def prepare(home: Home) -> str:
    box = home.hutch("create")
    home.hutch("exec", box, "--", "python3", "-c", WRITE_FILES, "files")
    return box


def until_first_command(home: Home, making: list[str], *command: str) -> float:
    """Makes boxes, runs the command in each, and then removes them, which is not timed."""
    started = time.perf_counter()
    boxes = home.hutch(*making).split()
    for box in boxes:
        home.hutch("exec", box, "--", *command)
    elapsed = time.perf_counter() - started
    home.hutch("rm", *boxes)
    return elapsed * 1000


def fork_ms(home: Home, box: str, count: int = 1) -> float:
    return until_first_command(home, ["fork", box, "-n", str(count)], "test", "-s", LAST_FILE)


def first_fork_ms(rig: Rig, seconds_after: float) -> float:
    with rig.home() as home:
        box = prepare(home)
        time.sleep(seconds_after)
        return fork_ms(home, box)


def import_large_image(rig: Rig, home: Home, size: int) -> None:
    program = shutil.which("true") or "/bin/true"
    archive = rig.scratch / "large.tar"
    with tarfile.open(archive, "w", dereference=True) as tar:
        tar.add(program, "bin/true")
        for library in re.findall(r"/\S+", run(["ldd", program])):
            tar.add(library)
        for n in range(IMAGE_FILES):
            member = tarfile.TarInfo(f"data/{n // 100}/{n}")
            member.size = size // IMAGE_FILES
            tar.addfile(member, io.BytesIO(os.urandom(member.size)))
    home.hutch("image", "import", archive, "large")
    archive.unlink()
    run(["sync", "--file-system", rig.scratch])


def measure_starts(rig: Rig, copy: Series) -> list[Row]:
    size = (256 if rig.quick else 1024) << 20
    with rig.home() as home:
        import_large_image(rig, home, size)
        box = prepare(home)
        home.hutch("snapshot", box, "prepared")
        start = partial(until_first_command, home)
        empty, image, restored, again, many = interleave(
            {
                "empty box": partial(start, ["create"], "true"),
                f"box from a {size >> 20} MiB image": partial(
                    start, ["create", "--image", "large"], "true"
                ),
                "box from the snapshot": partial(
                    start, ["create", "--image", "prepared"], "test", "-s", LAST_FILE
                ),
                "fork again": partial(fork_ms, home, box),
                "many": partial(fork_ms, home, box, 1 + FURTHER_CHILDREN),
            },
            8 if rig.quick else 50,
        )
    further = [(total - again.median) / FURTHER_CHILDREN for total in many.samples]
    return [
        speed_row(again, copy),
        Row(empty, notes="create, then a first command"),
        Row(Series("each further child", further), empty, at_most=2),
        Row(restored, empty),
        Row(image, empty, at_most=2),
    ]


def speed_row(series: Series, copy: Series) -> Row:
    return Row(series, copy, at_most=1 / 20, notes=f"{copy.median / series.median:.1f} x as fast")


def measure(rig: Rig) -> list[Row]:
    if not shutil.which("python3", path="/usr/bin"):
        raise BenchError("boxes need /usr/bin/python3 to write the files")
    rounds = 3 if rig.quick else 9
    copy = Series("cp -a", copy_ms(rig, rounds))
    settled = [first_fork_ms(rig, SETTLE_SECONDS) for _ in range(rounds)]
    at_once = [first_fork_ms(rig, 0) for _ in range(rounds)]
    return [
        Row(copy, notes=f"{FILES:,} files"),
        speed_row(Series(f"fork, {SETTLE_SECONDS} s after writing", settled), copy),
        speed_row(Series("fork, straight after writing", at_once), copy),
        *measure_starts(rig, copy),
    ]
