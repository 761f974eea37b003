"""Which tests run on which tier. README.md has the rules."""

from fnmatch import fnmatchcase
from typing import Any

import pytest

from . import settings
from .pod_differences import DIFFERENCES

SANDBOXES = ("gvisor", "microvm")
TOOLS = {
    "container": (),
    "gvisor": ("runsc",),
    "microvm": ("qemu-system-x86_64", "mksquashfs", "mkfs.ext4"),
    "kubernetes": (),
}
live_mounts = pytest.mark.tiers("container", "gvisor", why="a microVM shares no host directory")
redirects = pytest.mark.tiers("container", "microvm", why="gVisor's door has only listeners")
disk_in_memory = pytest.mark.tiers("container", "gvisor", why="a microVM's disk is a file")
split_home = pytest.mark.tiers("container", "gvisor", why="a microVM's files are hard links")


def differs_in_a_pod(item: Any) -> bool:
    name = f"{item.path.stem}::{item.originalname}"
    return any(fnmatchcase(name, x) for patterns in DIFFERENCES.values() for x in patterns)


def applies(item: Any, tier: str) -> bool:
    """The mark nearest to the test decides, so one test can differ from its file."""
    if tier == "kubernetes" and differs_in_a_pod(item):
        return False
    for mark in item.iter_markers():
        if mark.name == "tiers":
            assert mark.kwargs.get("why"), f"{item.nodeid}: say why it is for some tiers only"
            assert set(mark.args) <= TOOLS.keys(), f"{item.nodeid}: no such tier"
            return tier in mark.args
        if mark.name == "sandboxes":
            return tier in (mark.args or SANDBOXES)
        if mark.name == "one_tier":
            return tier == "container"
        if mark.name == "every_tier":
            break
    return True


def is_sample(item: Any, tier: str) -> bool:
    """Whether it is among the few that run in a sandbox unasked."""
    if tier == "microvm" and item.get_closest_marker("slow_in_a_microvm"):
        return False
    if settings.SANITIZED:
        return item.get_closest_marker("tier_smoke") and item.get_closest_marker("smoke")
    return item.get_closest_marker("tier_smoke") or item.get_closest_marker("sandboxes")
