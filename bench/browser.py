"""A page load and a screenshot in a `browser` box, beside the same Chromium on the host."""

import json
import os
import random
import struct
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import upstream
from rig import PATH, REPO, BenchError, Command, Rig, run
from table import Row, Series

DRIVER = (REPO / "bench/browser_driver.py").read_text()
IMAGES, SIDE, NOBODY = 24, 128, 65534
NOWHERE = "http://127.0.0.1:9/"
# What the image's scripts make of Playwright's defaults. It can resolve no name at all.
ON_HOST = {
    "executable_path": "/usr/lib/chromium/chromium",
    "chromium_sandbox": True,
    "ignore_default_args": ["--disable-dev-shm-usage"],
    "args": [
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        "--disable-background-networking",
        f"--gaia-url={NOWHERE}",
        f"--component-updater=url-source={NOWHERE}",
    ],
}


def write_page(top: Path) -> None:
    """A table of 300 rows beneath images of 48 KiB each."""
    size = SIDE * SIDE * 3
    head = struct.pack("<2sI4xIIiiHH24x", b"BM", 54 + size, 54, 40, SIDE, SIDE, 1, 24)
    for number in range(IMAGES):
        (top / f"{number}.bmp").write_bytes(head + random.Random(number).randbytes(size))
    top_of_page = '<!doctype html><link rel="icon" href="data:,"><h1>Catalogue</h1>'
    images = "".join(f'<img src="{number}.bmp">' for number in range(IMAGES))
    rows = "".join(f"<tr><td>Item {n}<td>{n * 37 % 1000}<td><a href=#>more</a>" for n in range(300))
    (top / "page.html").write_text(f"{top_of_page}{images}<table>{rows}</table>")


def host_command(rig: Rig) -> Command:
    """As nobody, since Chromium has no sandbox for root."""
    venv, home = rig.scratch / "playwright", rig.scratch / "browser-home"
    run([sys.executable, "-m", "venv", venv])
    pins = REPO / "tests/clients/playwright/requirements.txt"
    run([venv / "bin/python", "-m", "pip", "install", "--quiet", "--no-cache-dir", "-r", pins])
    home.mkdir()
    os.chown(home, NOBODY, NOBODY)
    ids = [f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    return ["setpriv", *ids, "env", "-C", home, f"HOME={home}", venv / "bin/python"]


@contextmanager
def driver(command: Command, env: dict[str, str]) -> Iterator[Callable[[str], float]]:
    pipe = subprocess.PIPE
    with subprocess.Popen(command, env=env, stdin=pipe, stdout=pipe, text=True) as process:

        def sample(kind: str) -> float:
            assert process.stdin and process.stdout
            print(kind, file=process.stdin, flush=True)
            if not (line := process.stdout.readline()):
                raise BenchError("the browser's driver has ended")
            return float(line)

        sample("warm")
        yield sample


def measure(rig: Rig) -> list[Row]:
    host = host_command(rig)
    with upstream.https_server(rig.scratch) as server, rig.home() as home:
        write_page(server.top)
        # On `host`, so that it is this very Chromium, with the same fonts.
        arguments = ["--build-arg", "BASE=host", "--build-arg", "FONTS="]
        run(
            [home.program, "image", "build", "browser", "-q", *arguments],
            {**os.environ, **home.env},
        )
        cpus = str(len(os.sched_getaffinity(0)))
        box = home.hutch("create", "--profile", "browser", "--allow", server.pin, "--cpus", cpus)
        direct = [f"https://127.0.0.1:{server.port}/page.html", json.dumps(ON_HOST)]
        inside: Command = [home.program, "exec", box, "--", "python3", "-c", DRIVER]
        rows = []
        with (
            driver([*host, "-c", DRIVER, *direct], {"PATH": PATH}) as on_host,
            driver([*inside, f"https://{upstream.HOST}/page.html", "{}"], home.env) as in_box,
        ):
            for kind, name, rounds in (
                ("warm", "page and screenshot", 5 if rig.quick else 50),
                ("cold", "new browser, page and screenshot", 2 if rig.quick else 15),
            ):
                outer, inner = Series(f"host: {name}", []), Series(f"box: {name}", [])
                for _ in range(rounds):
                    outer.samples.append(on_host(kind))
                    inner.samples.append(in_box(kind))
                rows += [Row(outer), Row(inner, Series("host", outer.samples), at_most=1.3)]
    return rows
