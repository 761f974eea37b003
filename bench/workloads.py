"""Real programs in fresh boxes, beside the same programs on the host."""

import json
import os
import selectors
import shutil
import socket
import tempfile
import time
from collections.abc import Callable, Generator
from functools import partial

import peers
from rig import PATH, REPO, BenchError, Command, Home, Rig, run, time_ms
from startup import interleave
from table import Row

NODE = ["/usr/bin/node", "-v"]
CROWD = 100
BUILD = """
set -e
git clone --quiet "$1" source
cd source
ls src/base/*.c src/wire/*.c | xargs -n 4 -P "$(nproc)" cc -O2 -D_GNU_SOURCE -Isrc -c
ar rcs all.a *.o
"""

Exchange = Generator[tuple[str, object], dict[str, object], None]


def create_then_node() -> Exchange:
    box = yield "/v1/boxes", {}
    result = yield f"/v1/boxes/{box['id']}/exec", {"argv": NODE}
    if not str(result.get("stdout")).startswith("v"):
        raise BenchError(f"node did not run: {result}")


class Client:
    """Just enough HTTP for one exchange, so that a hundred of them cost the machine little."""

    def __init__(self, home: Home) -> None:
        self.socket, self.exchange = socket.socket(socket.AF_UNIX), create_then_node()
        self.socket.connect(str(home.path / "hutch.sock"))
        self.post(*next(self.exchange))

    def post(self, target: str, value: object) -> None:
        body, self.received = json.dumps(value), b""
        head = f"POST {target} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}"
        self.socket.sendall(f"{head}\r\n\r\n{body}".encode())

    def is_done(self) -> bool:
        if not (more := self.socket.recv(65536)):
            raise BenchError("the daemon hung up")
        self.received += more
        head, _, body = self.received.partition(b"\r\n\r\n")
        if not body.endswith(b"\n"):
            return False
        if not head.startswith(b"HTTP/1.1 20"):
            raise BenchError(body.decode())
        try:
            self.post(*self.exchange.send(json.loads(body)))
        except StopIteration:
            return True
        return False


def boxed_node_ms(home: Home, count: int) -> float:
    started = time.perf_counter()
    with selectors.DefaultSelector() as waiting:
        for _ in range(count):
            client = Client(home)
            waiting.register(client.socket, selectors.EVENT_READ, client)
        while waiting.get_map():
            for ready, _ in waiting.select():
                if ready.data.is_done():
                    waiting.unregister(ready.fileobj)
                    ready.data.socket.close()
    elapsed = time.perf_counter() - started
    home.hutch("rm", "--workflow", "default")
    time.sleep(count * 0.01)  # for the kernel to clear up, and a pool to fill
    return elapsed * 1000


def spawned_ms(command: Command, count: int) -> float:
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_RDWR, 0)]
    started = time.perf_counter()
    pids = [
        os.posix_spawnp(command[0], tuple(command), {}, file_actions=quiet) for _ in range(count)
    ]
    if sum(os.waitpid(pid, 0)[1] for pid in pids):
        raise BenchError("node failed")
    return (time.perf_counter() - started) * 1000


def node_rows(homes: list[Home], count: int, rounds: int, at_most: float) -> list[Row]:
    many = f"{count} at once: " if count > 1 else ""
    contenders: dict[str, Callable[[], float]] = {
        f"{many}bare node -v": partial(spawned_ms, NODE, count),
        f"{many}node -v in bwrap": partial(spawned_ms, peers.bubblewrap(*NODE), count),
        f"{many}create and node -v, pooled": partial(boxed_node_ms, homes[0], count),
        f"{many}create and node -v, unpooled": partial(boxed_node_ms, homes[1], count),
    }
    bare, peer, pooled, unpooled = interleave(contenders, rounds)
    return [Row(bare), Row(peer, bare), Row(pooled, bare, at_most=at_most), Row(unpooled, bare)]


def measure_node(rig: Rig) -> list[Row]:
    with rig.home(pooled=True) as pooled, rig.home() as unpooled:
        homes = [pooled, unpooled]
        for home in homes:
            home.hutch("ls")
        return [
            *node_rows(homes, 1, 10 if rig.quick else 100, at_most=1.6),
            *node_rows(homes, CROWD, 1 if rig.quick else 5, at_most=3),
        ]


def measure_build(rig: Rig) -> list[Row]:
    bundle = rig.scratch / "source.bundle"
    run(["git", "-c", "safe.directory=*", "-C", REPO, "bundle", "create", "-q", bundle, "HEAD"])
    script = ["sh", "-c", BUILD, "sh"]
    quiet = "GIT_CONFIG_PARAMETERS='advice.detachedHead=false'"

    def on_host() -> float:
        top = tempfile.mkdtemp(dir=rig.scratch)
        elapsed = time_ms(["env", f"--chdir={top}", quiet, *script, bundle], {"PATH": PATH})
        shutil.rmtree(top)
        return elapsed

    with rig.home() as home:
        home.hutch("ls")
        cpus = str(len(os.sched_getaffinity(0)))
        options = ["--cpus", cpus, "--in", str(bundle), "-e", quiet]
        in_box = partial(home.time_ms, "run", *options, "--", *script, f"/in/{bundle.name}")
        host, boxed = interleave(
            {"clone and build": on_host, "the same in a fresh box": in_box}, 1 if rig.quick else 7
        )
    return [Row(host), Row(boxed, host, at_most=1.05)]
