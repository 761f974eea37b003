"""The tier `kubernetes`: a daemon outside the cluster of tests/kubernetes, with its boxes in it."""

import contextlib
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from .identity import Identity
from .settings import REPO

# What a pod cannot have, as hutch names it.
REFUSED = re.compile(
    r"(--root|--mount|--toolchain|--persistent|--to-disk|--entrypoint|nesting)\b.* cannot be had"
    r"|an image cannot be (built|pulled|imported) by hutch for boxes on Kubernetes"
    r"|a snapshot of a box on Kubernetes cannot be exported"
    r"|the manifest maps microvm isolation to no node pool"
)


def end_if_refused_by_name(message: str) -> None:
    """For a refusal that the test did not expect: it is then all that there is to assert."""
    if refusal := REFUSED.search(message):
        pytest.skip(f"refused by name: {refusal[0]}")


class Pods:
    """One namespace, which a worker's tests use one after another."""

    def __init__(self, namespace: Any, runtime_image: str, image: str, scratch: Path) -> None:
        self.namespace = namespace
        self.kubeconfig = namespace.kubeconfig(scratch / "kubeconfig")
        self.settings = namespace.settings(self.kubeconfig, runtime_image, image)
        self.settings["images"] |= {"host": image}  # which the tests' profiles name

    def choose(self, home: Path, identity: Identity) -> None:
        """Adds the backend to whatever manifest the test has written, or to none."""
        path = home / "manifest.yaml"
        ours = {"backend": "kubernetes", "kubernetes": self.settings}
        try:
            home.mkdir(mode=0o700, exist_ok=True)
            text = path.read_text() if path.exists() else "version: 1\n"
        except (OSError, UnicodeError):
            return  # the test is about that
        if "kubernetes" in text:
            return
        if text.startswith("{"):
            text = "{" + json.dumps(ours)[1:-1] + ", " + text[1:]
        else:
            text += "".join(f"\n{key}: {json.dumps(value)}" for key, value in ours.items())
        path.write_text(text)
        if identity.uid:
            identity.own(home)

    def remains(self) -> list[str]:
        return [f"pod {pod['metadata']['name']}" for pod in self.namespace.pods()]


@contextlib.contextmanager
def running(scratch: Path) -> Iterator[Pods]:
    sys.path.append(str(REPO / "tests/kubernetes"))
    from testbed import cluster, images
    from testbed.namespace import Namespace

    with cluster.running() as up:
        references = up.load(images.hutch(), "hutch"), up.load(images.box(), "box", "1")
        namespace = Namespace(up)
        try:
            yield Pods(namespace, *references, scratch)
        finally:
            namespace.delete()
