"""The chart, installed: a daemon in the cluster, reached over TLS through a node's port."""

import base64
import json
import secrets
import socket
import ssl
from pathlib import Path
from typing import Any

from harness.api import Api
from harness.box import Box
from harness.settings import DEADLINE, settles, until

from .cluster import NODES, TOLERATIONS, Cluster
from .namespace import CHART

ADDRESS = NODES["n1"]


class KeyedApi(Api):
    """The API, as whoever has a key uses it."""

    def __init__(self, release: "Release", key: str) -> None:
        super().__init__(Path(), None)
        self.release, self.key = release, key
        self.deadline = 3 * DEADLINE
        self.env = {"HUTCH_URL": release.url, "HUTCH_API_KEY": key, "HUTCH_CA": str(release.ca)}

    def connect(self) -> socket.socket:
        sock = socket.create_connection((ADDRESS, self.release.port), self.deadline)
        tls = ssl.create_default_context(cafile=self.release.ca)
        return tls.wrap_socket(sock, server_hostname=ADDRESS)

    def send(self, method: str, route: str, body: Any = None, **options: Any) -> socket.socket:
        login = {"Authorization": f"Bearer {self.key}", "Host": f"{ADDRESS}:{self.release.port}"}
        options["headers"] = login | options.get("headers", {})
        return super().send(method, route, body, **options)

    def create(self, **request: Any) -> Box:
        return Box(self, self.post("/v1/boxes", request)["id"])


class Release:
    """Both of its namespaces enforce "restricted". After changing `values`, call `upgrade`."""

    def __init__(self, cluster: Cluster, runtime_image: str, box_image: str, work: Path) -> None:
        self.cluster = cluster
        self.namespace = f"chart-{secrets.token_hex(4)}"
        self.boxes_namespace = f"{self.namespace}-boxes"
        self.ca = work / "ca.pem"
        repository, tag = runtime_image.split(":")
        self.values = {
            "image": {"repository": repository, "tag": tag},
            "manifest": {
                "kubernetes": {
                    "image": box_image,
                    "isolation": {"gvisor": {"runtime_class": "gvisor"}},
                    "requests": {"cpus": 0.01, "memory": "32M"},
                    "start_deadline": f"{2 * DEADLINE:.0f}s",
                }
            },
            "boxes": {"namespace": self.boxes_namespace},
            "service": {"type": "NodePort"},
            "tls": {"names": [ADDRESS]},
            "daemon": {"tolerations": TOLERATIONS},  # every node here is in the pool
        }

    def kubectl(self, *args: Any, stdin: str = "") -> str:
        return self.cluster.kubectl("--namespace", self.namespace, *args, stdin=stdin)

    def get(self, name: str) -> Any:
        return self.cluster.get("--namespace", self.namespace, name)

    def _helm(self, verb: str) -> str:
        argv = ("helm", verb, "hutch", CHART, "--namespace", self.namespace, "--values=-")
        return self.cluster.run(*argv, stdin=json.dumps(self.values)).stdout

    def install(self) -> None:
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        metadata = {"name": self.namespace, "labels": labels}
        self.cluster.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
        claim = {"name": "state-hutch-0", "namespace": self.namespace}
        self.cluster.volume(self.namespace, "n1", claim)
        self.notes = self._helm("install")
        self.port = self.get("service/hutch")["spec"]["ports"][0]["nodePort"]
        self.url = f"https://{ADDRESS}:{self.port}"
        self.ca.write_bytes(base64.b64decode(self.get("secret/hutch-tls")["data"]["ca.crt"]))
        self.until_serving()

    def upgrade(self) -> None:
        self._helm("upgrade")
        self.until_serving()

    def until_serving(self) -> None:
        def is_rolled_out() -> bool:
            daemons = self.get("statefulset/hutch")
            status = daemons["status"]
            return (
                status.get("observedGeneration") == daemons["metadata"]["generation"]
                and status.get("readyReplicas") == status.get("updatedReplicas") == 1
            )

        def answers() -> bool:
            try:
                return KeyedApi(self, "none").refused("GET", "/v1/boxes")[0] == 401
            except OSError:
                return False

        assert settles(is_rolled_out, 4 * DEADLINE), self.kubectl("describe", "pods")
        until("the Service leads to the daemon", answers)

    def shell(self, script: str, *args: str, stdin: str = "") -> str:
        """Runs it in the daemon's pod, where the CLI is the owner's."""
        command = ("sh", "-ec", script, "sh", *args)
        return self.kubectl("exec", "--stdin", "hutch-0", "--", *command, stdin=stdin)

    def hutch(self, *args: str) -> str:
        return self.shell('exec hutch "$@"', *args)

    def key(self, *options: str) -> KeyedApi:
        return KeyedApi(self, self.hutch("key", "create", *options).strip())

    def pods(self) -> dict[str, Any]:
        """Boxes' pods and warm ones, by name, but for those that are being deleted."""
        pods = self.cluster.get("pods", "-n", self.boxes_namespace, "-l", "hutch/role=box")["items"]
        return {x["metadata"]["name"]: x for x in pods if "deletionTimestamp" not in x["metadata"]}

    def remove(self) -> None:
        log = self.cluster.run("kubectl", "logs", "-n", self.namespace, "hutch-0", check=False)
        print(f"the daemon's log:\n{log.stdout}")
        self.cluster.run("helm", "uninstall", "hutch", "-n", self.namespace, check=False)
        ours = (f"namespace/{self.namespace}", f"persistentvolume/{self.namespace}")
        self.cluster.kubectl("delete", *ours, "--wait=false", "--ignore-not-found")
