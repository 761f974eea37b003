"""Boxes as pods, beside bare pods and kubectl, on the two-node cluster of tests/kubernetes."""

import http.client
import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from rig import BenchError, Home, Rig, read_kib, run, time_ms, wait_until
from table import Row, Series

TESTS = Path(__file__).resolve().parents[1] / "tests/kubernetes"
FASTER = 1 / 20
CLIENTS = 4
IDLE_SECONDS = 20
PROGRAMS = ("hutchd", "hutch-cluster", "hutch-gate")


@contextmanager
def background(*command: str | Path) -> Iterator["subprocess.Popen[bytes]"]:
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def request(path: Path, method: str, target: str, body: object = None) -> Iterator[Any]:
    """Over a Unix socket, so that no program's start is counted."""
    with closing(http.client.HTTPConnection("localhost")) as connection:
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.connect(str(path))
        text = None if body is None else json.dumps(body)
        connection.request(method, target, text, {"Content-Type": "application/json"})
        response = connection.getresponse()
        if response.status >= 400:
            raise BenchError(f"{method} {target} gave {response.status}: {response.read()!r}")
        yield response


def call(path: Path, method: str, target: str, body: object = None) -> Any:  # noqa: ANN401
    with request(path, method, target, body) as response:
        return json.loads(response.read() or b"null")


class Site:
    """A cluster, and a daemon outside it with a pool of one."""

    def __init__(self, state: Path, home: Home) -> None:
        self.home, self.hutch, self.cluster = home, home.path / "hutch.sock", home.path / "api.sock"
        env = os.environ | {"HUTCH_BUILD": str(home.program.parent)}
        run([sys.executable, "-B", TESTS / "by-hand", state, home.path], env)
        manifest = json.loads((home.path / "manifest.yaml").read_text())
        self.settings = manifest["kubernetes"]
        self.settings["warm"] = {"default": 1}
        (home.path / "manifest.yaml").write_text(json.dumps(manifest))
        self.pods = f"/api/v1/namespaces/{self.settings['namespace']}/pods"
        self.inside: list[str | Path] = ["nsenter", f"--net={state}/net"]
        self.kubectl = [
            *self.inside,
            f"{run([TESTS / 'cluster/install'])}/kubectl",
            f"--kubeconfig={state}/pki/admin.conf",
            f"--cache-dir={state}/home/cache",
            f"--namespace={self.settings['namespace']}",
        ]

    def create(self) -> str:
        return str(call(self.hutch, "POST", "/v1/boxes", {})["id"])

    def run_true(self, box: str) -> None:
        result = call(self.hutch, "POST", f"/v1/boxes/{box}/exec", {"argv": ["true"]})
        if result["exit_code"] != 0:
            raise BenchError(f"true failed: {result}")

    def settle(self, boxes: int) -> None:
        """Until no pod is starting or leaving, and the warm one has met the canary."""

        def is_calm() -> bool:
            time.sleep(0.2)
            pods = call(self.cluster, "GET", f"{self.pods}?labelSelector=hutch/role")["items"]
            return [pod["status"]["phase"] for pod in pods] == ["Running"] * (boxes + 1)

        wait_until(is_calm, "the pool is full")
        time.sleep(2)

    def start_bare_pod(self, name: str) -> float:
        """One container, with no init container and no volume."""
        security = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
        container = {"name": "c", "image": self.settings["image"], "command": ["sleep", "3600"]}
        spec = {
            "containers": [container | {"securityContext": security}],
            "securityContext": {
                "runAsNonRoot": True,
                "runAsUser": 1000,
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "tolerations": [{"operator": "Exists"}],
            "automountServiceAccountToken": False,
            "terminationGracePeriodSeconds": 0,
        }
        watch = f"watch=true&resourceVersion=0&timeoutSeconds=60&fieldSelector=metadata.name={name}"
        with request(self.cluster, "GET", f"{self.pods}?{watch}") as changes:
            started = time.perf_counter()
            call(self.cluster, "POST", self.pods, {"metadata": {"name": name}, "spec": spec})
            if not any(json.loads(x)["object"]["status"]["phase"] == "Running" for x in changes):
                raise BenchError(f"the pod {name} did not start")
            return (time.perf_counter() - started) * 1000


@contextmanager
def site(rig: Rig) -> Iterator[Site]:
    state = rig.scratch / f"cluster-{time.monotonic_ns() % 1000000}"
    run([TESTS / "cluster/install"])
    with background(TESTS / "cluster/up", state) as up, rig.home(pooled=True) as home:
        wait_until(lambda: (state / "ready").exists() or up.poll() is not None, "the cluster is up")
        if up.poll() is not None:
            raise BenchError("the cluster did not start")
        made = Site(state, home)
        with background(*made.kubectl, "proxy", f"--unix-socket={made.cluster}"):
            wait_until(made.cluster.exists, "kubectl proxy listens")
            run([*made.inside, home.program, "run", "--", "true"], home.env)
            yield made


def has_no_cluster() -> bool:
    if Path("/sys/fs/cgroup/memory").is_dir():
        return False
    print("bench: left out, since the test cluster needs cgroup v1", file=sys.stderr)
    return True


def measure(rig: Rig) -> list[Row]:
    if has_no_cluster():
        return []
    rounds = 3 if rig.quick else 20
    warm: list[float] = []
    cold: list[float] = []
    bare = []
    with site(rig) as here:
        for number in range(rounds):
            here.settle(0)
            bare.append(here.start_bare_pod(f"bare-{number}"))
            call(here.cluster, "DELETE", f"{here.pods}/bare-{number}")
            for samples, wanted in (warm, {}), (cold, {"limits": {"memory": 300 << 20}}):
                here.settle(0)
                started = time.perf_counter()
                box = call(here.hutch, "POST", "/v1/boxes", wanted)["id"]
                here.run_true(box)
                samples.append((time.perf_counter() - started) * 1000)
                here.home.hutch("rm", box)
        box = here.create()
        here.start_bare_pod("bare")
        here.settle(1)
        ours, theirs = [], []
        for _ in range(5 * rounds):
            ours.append(here.home.time_ms("exec", box, "--", "true"))
            theirs.append(time_ms([*here.kubectl, "exec", "bare", "--", "true"]))
    pod, kubectl = Series("bare pod to Running", bare), Series("kubectl exec", theirs)
    return [
        Row(pod, notes="its image is on the node"),
        Row(Series("warm box to a first command", warm), pod, at_most=FASTER),
        Row(Series("new pod's box to a first command", cold), pod),
        Row(kubectl),
        Row(Series("hutch exec in a pod", ours), kubectl, at_most=FASTER),
    ]


def footprint(here: Site) -> dict[str, tuple[float, int, int]]:
    """Each program's CPU time in ms, its private memory in KiB, and its descriptors."""
    launcher = here.home.get("/v1/daemon")["launcher_pid"]
    found = {}
    for pid in Path(f"/proc/{launcher}/task/{launcher}/children").read_text().split():
        top = Path("/proc", pid)
        found[(top / "comm").read_text().strip()] = (
            int((top / "schedstat").read_text().split()[0]) / 1e6,
            read_kib(top / "status")["RssAnon"],
            len(os.listdir(top / "fd")),
        )
    return {name: found[name] for name in PROGRAMS}


def measure_sizing(rig: Rig) -> list[Row]:
    """What a box and a command cost the daemon's own processes."""
    if has_no_cluster():
        return []
    count, commands = (30, 1000) if rig.quick else (100, 5000)
    with site(rig) as here, ThreadPoolExecutor(CLIENTS) as clients:
        here.settle(0)
        empty = footprint(here)
        boxes = list(clients.map(lambda _: here.create(), range(count)))
        list(clients.map(here.run_true, boxes))
        here.settle(count)
        made = footprint(here)
        time.sleep(IDLE_SECONDS)
        rested, started = footprint(here), time.perf_counter()
        list(clients.map(here.run_true, (boxes[i % count] for i in range(commands))))
        used, rate = footprint(here), commands / (time.perf_counter() - started)
    rows = [Row(Series(f"commands in {count} pods", [rate], "/s"), notes=f"{CLIENTS} clients")]
    for name in PROGRAMS:
        figures = {
            "memory for a box": ((made[name][1] - empty[name][1]) / count, "KiB"),
            "descriptors for a box": ((made[name][2] - empty[name][2]) / count, ""),
            "CPU to make a box": ((made[name][0] - empty[name][0]) / count, "ms"),
            "CPU for an idle box": (
                (rested[name][0] - made[name][0]) * 1000 / count / IDLE_SECONDS,
                "us/s",
            ),
            "CPU for a command": ((used[name][0] - rested[name][0]) / commands, "ms"),
        }
        rows += [Row(Series(f"{name}: {what}", [x], unit)) for what, (x, unit) in figures.items()]
    return rows
