"""A pytest plugin for tests/vm, where root and a user run the smoke set side by side."""

import os
import subprocess
import zlib
from pathlib import Path

import pytest

IS_ROOT = os.geteuid() == 0


def is_mine(item: pytest.Item) -> bool:
    """Emulation is slow, so by default most tests run as only one of the two."""
    marks = {mark.name for mark in item.iter_markers()}
    if marks & {"as_root", "rootless"}:
        return ("as_root" in marks) == IS_ROOT
    # Root's cgroups come from the system's manager, and a user's from their own.
    if "cgroups" in marks or os.environ.get("HUTCH_TEST_FULL") == "1":
        return True
    # By name, so that a new test moves no other.
    return (zlib.crc32(item.name.partition("[")[0].encode()) % 2 == 0) == IS_ROOT


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    config.hook.pytest_deselected(items=[item for item in items if not is_mine(item)])
    items[:] = filter(is_mine, items)


@pytest.fixture(scope="session", autouse=True)
def launcher_is_under_the_profile(programs: Path) -> None:
    with subprocess.Popen([programs / "hutch-launcher"], stderr=subprocess.DEVNULL) as launcher:
        os.waitid(os.P_PID, launcher.pid, os.WEXITED | os.WNOWAIT)  # a zombie keeps its label
        label = Path(f"/proc/{launcher.pid}/attr/current").read_text()
    assert label.startswith("hutch-launcher-copies "), label
