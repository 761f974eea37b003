"""btrfs keeps a volume's quota if its data outlives it, and never looks at it again."""

import subprocess

import pytest

from harness import layers
from harness.settings import SYSTEM_PATH

pytestmark = [pytest.mark.one_tier, pytest.mark.as_root, pytest.mark.no_spares]


def btrfs(hutch, *args):
    pool = f"/proc/{hutch.daemon()['launcher_pid']}/root{hutch.home}/pool"
    return subprocess.check_output(["btrfs", *args, pool], env={"PATH": SYSTEM_PATH}, text=True)


def quotas_after_a_restart(hutch):
    """Once every deletion has run its course."""
    btrfs(hutch, "filesystem", "sync")
    btrfs(hutch, "subvolume", "sync")
    btrfs(hutch, "filesystem", "sync")
    hutch.crash()
    lines = btrfs(hutch, "qgroup", "show").splitlines()
    return {line.split()[0] for line in lines if line.startswith("0/")}


def test_only_the_quotas_of_what_is_gone_are_removed(hutch):
    options = layers.use(hutch, "pool")
    kept = hutch.create(*options, "--disk", "16m")
    before = quotas_after_a_restart(hutch)
    box = hutch.create(*options)
    box.ok("head -c 1M /dev/urandom >data")
    hutch("snapshot", box.id, "saved")
    hutch("rm", box.id)
    assert len(quotas_after_a_restart(hutch) - before) == 2  # the box's still counts its data
    hutch.api.call("DELETE", "/v1/snapshots/saved")
    assert quotas_after_a_restart(hutch) == before
    assert kept.exec("head -c 64M /dev/urandom >data")["exit_code"] != 0
