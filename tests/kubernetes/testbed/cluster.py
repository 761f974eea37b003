"""The two-node cluster of tests/kubernetes/cluster, from Python."""

import contextlib
import ctypes
import functools
import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness import host, oci
from harness.settings import BUILD, DEADLINE, LONG_DEADLINE, REPO, settles, unavailable, until

SCRIPTS = REPO / "tests/kubernetes/cluster"
CLONE_NEWNET = 0x40000000
NODES = {"n1": "10.200.0.11", "n2": "10.200.0.12"}
OUTSIDE = "10.200.0.1"  # the tests' own address, and the API server's
API_SERVICE, DNS_SERVICE = "10.96.0.1", "10.96.0.10"
SELECTOR = {"hutch/pool": "boxes"}
TOLERATIONS = [{"key": "hutch/pool", "operator": "Equal", "value": "boxes", "effect": "NoSchedule"}]


@functools.cache
def tools() -> Path:
    """Installs them on first use, so call it before joining the cluster's network."""
    done = subprocess.run([SCRIPTS / "install"], capture_output=True, text=True)
    if done.returncode:
        unavailable(done.stderr[-2000:])
    return Path(done.stdout.strip())


@contextlib.contextmanager
def on_network(namespace: Path | str) -> Iterator[None]:
    """Moves this thread, and with it the threads and processes that it starts."""
    setns = ctypes.CDLL(None, use_errno=True).setns
    with open("/proc/thread-self/ns/net") as before, open(namespace) as wanted:
        assert setns(wanted.fileno(), CLONE_NEWNET) == 0, os.strerror(ctypes.get_errno())
        try:
            yield
        finally:
            assert setns(before.fileno(), CLONE_NEWNET) == 0


class Cluster:
    def __init__(self, state: Path) -> None:
        self.state = state
        self.kubeconfig = state / "pki/admin.conf"
        self.env = {
            "PATH": f"{tools()}:{os.environ['PATH']}",
            "CACHE": str(oci.CACHE),
            "HOME": str(state / "home"),
            "KUBECONFIG": str(self.kubeconfig),
        }

    @contextlib.contextmanager
    def joined(self) -> Iterator[None]:
        """Within it, the pods can be reached, and nothing outside the cluster can."""
        with open("/proc/thread-self/ns/net") as self._origin, on_network(self.state / "net"):
            yield

    def left(self) -> contextlib.AbstractContextManager[None]:
        """Back on the network from before `joined`."""
        return on_network(f"/proc/self/fd/{self._origin.fileno()}")

    def run(self, *argv: Any, stdin: str = "", check: bool = True) -> Any:
        done = subprocess.run(
            ["nsenter", f"--net={self.state}/net", *map(str, argv)],
            env=self.env,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=6 * DEADLINE,
        )
        assert not (check and done.returncode), f"{argv}: {done.stdout}{done.stderr}"
        return done

    def kubectl(self, *args: Any, stdin: str = "") -> str:
        return self.run("kubectl", *args, stdin=stdin).stdout

    def get(self, *args: Any) -> Any:
        return json.loads(self.kubectl("get", "--output=json", *args))

    def apply(self, *objects: Any, namespace: str = "default") -> None:
        together = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
        self.kubectl("apply", "--validate=false", "-n", namespace, "-f", "-", stdin=together)

    def load(self, image: oci.Image, name: str, tag: str = "") -> str:
        """Gives every node the image, and returns its reference. By default the digest tags it."""
        reference = f"localhost/{name}:{tag or image.digest[-12:]}"
        record = self.state / f"loaded-{oci.digest(f'{reference}{image.digest}'.encode())[-16:]}"
        if not record.exists():
            with tempfile.TemporaryDirectory(dir=self.state) as work:
                archive = image.archive(Path(work, "image.tar"), reference)
                self.run(SCRIPTS / "import", self.state, archive)
            record.touch()
        return reference

    def volume(self, name: str, node: str, claim: dict[str, str]) -> None:
        """A local volume that only that claim, a name and a namespace, can have."""
        (self.state / node / "lib/volumes" / name).mkdir(parents=True)
        here = {"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}
        spec = {
            "capacity": {"storage": "1Ti"},
            "accessModes": ["ReadWriteOnce"],
            "storageClassName": "local",
            "claimRef": claim,
            "local": {"path": f"/var/lib/volumes/{name}"},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}},
        }
        metadata = {"name": name}
        self.apply(
            {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": metadata, "spec": spec}
        )

    @contextlib.contextmanager
    def unenforced(self) -> Iterator[None]:
        """Within it, NetworkPolicy is accepted and ignored, in every namespace."""
        self.run(SCRIPTS / "enforce", self.state, "off")
        try:
            yield
        finally:
            self.run(SCRIPTS / "enforce", self.state, "on")

    @contextlib.contextmanager
    def cordoned(self, node: str) -> Iterator[None]:
        self.kubectl("cordon", node)
        try:
            yield
        finally:
            self.kubectl("uncordon", node)

    def restart_api_server(self) -> None:
        """Kills it, and returns once the next one is ready."""
        (self.state / "restart").write_text("\n")
        (self.state / "restarted").read_text()
        until("the API server is back", self._api_is_ready)

    def _api_is_ready(self) -> bool:
        return self.run("kubectl", "get", "--raw=/readyz", check=False).returncode == 0

    @contextlib.contextmanager
    def unplugged(self, node: str) -> Iterator[None]:
        """The control plane takes about 50 seconds to notice."""
        self.run("ip", "link", "set", f"v{node[1:]}", "down")
        try:
            yield
        finally:
            self.run("ip", "link", "set", f"v{node[1:]}", "up")
            ready = ("--for=jsonpath={.status.conditions[?(@.type=='Ready')].status}=True",)
            self.kubectl("wait", f"node/{node}", *ready, f"--timeout={4 * DEADLINE}s")


@contextlib.contextmanager
def running() -> Iterator[Cluster]:
    """The cluster that HUTCH_TEST_CLUSTER names, or else a new one, which leaves only its logs."""
    if given := os.environ.get("HUTCH_TEST_CLUSTER"):
        yield Cluster(Path(given))
        return
    if os.geteuid() != 0 or not Path("/sys/fs/cgroup/memory").is_dir():
        unavailable("the test cluster needs root, on a host with cgroup v1")
    tools()
    state = Path(tempfile.mkdtemp(prefix="hk-", dir="/tmp"))
    up = subprocess.Popen(["setpriv", "--pdeathsig=TERM", SCRIPTS / "up", state])
    host.SET_APART.add(up.pid)
    logs = BUILD / "kubernetes-logs"
    try:
        settles(lambda: (state / "ready").exists() or up.poll() is not None, LONG_DEADLINE)
        assert (state / "ready").exists(), f"the cluster did not start: see {logs}"
        yield Cluster(state)
    finally:
        up.terminate()
        status = up.wait(LONG_DEADLINE)
        shutil.rmtree(logs, ignore_errors=True)
        with contextlib.suppress(FileNotFoundError):
            shutil.move(state / "log", logs)
        state.rmdir()
    assert status == 0, "the cluster ended early, or could not be removed"
