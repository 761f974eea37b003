"""A namespace for the boxes of a daemon that runs outside the cluster."""

import json
import secrets
from pathlib import Path
from typing import Any

import yaml

from harness.settings import DEADLINE, REPO, until

from .cluster import OUTSIDE, SELECTOR, TOLERATIONS, Cluster

CHART = REPO / "deploy/helm/hutch"
POOL = {"node_selector": SELECTOR, "tolerations": TOLERATIONS}
ISOLATION = {"container": POOL, "gvisor": POOL | {"runtime_class": "gvisor"}}


class Namespace:
    """It enforces "restricted", and has the chart's NetworkPolicies and its account for hutch."""

    def __init__(self, cluster: Cluster, name: str = "") -> None:
        self.cluster = cluster
        self.name = name or f"test-{secrets.token_hex(4)}"
        self.canary_port = 20000 + secrets.randbelow(10000)  # below the ports that clients get
        values = {
            "daemon": {"enabled": False, "addresses": [f"{OUTSIDE}/32"]},
            "boxes": {"namespace": self.name},
            "canary": {"port": self.canary_port},
        }
        helm = ("helm", "template", "hutch", CHART, "--namespace", self.name, "--values=-")
        objects = yaml.safe_load_all(cluster.run(*helm, stdin=json.dumps(values)).stdout)
        self.apply(*sorted(filter(None, objects), key=lambda x: x["kind"] != "Namespace"))
        until("pods are admitted", self._has_default_account)

    def _has_default_account(self) -> bool:
        return bool(self.kubectl("get", "serviceaccount/default", "--ignore-not-found"))

    def kubectl(self, *args: Any, stdin: str = "") -> str:
        return self.cluster.kubectl("--namespace", self.name, *args, stdin=stdin)

    def apply(self, *objects: Any) -> None:
        self.cluster.apply(*objects, namespace=self.name)

    def pods(self, selector: str = "hutch/role=box") -> list[Any]:
        """Those that are not being deleted."""
        pods = self.cluster.get("pods", "--namespace", self.name, "--selector", selector)["items"]
        return [pod for pod in pods if "deletionTimestamp" not in pod["metadata"]]

    def kubeconfig(self, path: Path) -> Path:
        """Writes one that has only the rights which the chart gives hutch."""
        config = yaml.safe_load(self.cluster.kubeconfig.read_text())
        token = self.kubectl("create", "token", "hutch", "--duration=24h").strip()
        config["users"][0]["user"] = {"token": token}
        path.write_text(yaml.safe_dump(config))
        return path

    def settings(self, kubeconfig: Path, runtime_image: str, image: str) -> dict[str, Any]:
        """The `kubernetes` section of a manifest."""
        return {
            "namespace": self.name,
            "kubeconfig": str(kubeconfig),
            "runtime_image": runtime_image,
            "image": image,
            "images": {"base": image},
            "isolation": ISOLATION,
            "requests": {"cpus": 0.01, "memory": "32M"},
            "canary": {"port": self.canary_port},
            "start_deadline": f"{2 * DEADLINE:.0f}s",
        }

    def delete(self) -> None:
        self.kubectl("delete", "pods", "--all", "--grace-period=1", "--wait=false")
        self.cluster.kubectl("delete", "namespace", self.name, "--wait=false")
