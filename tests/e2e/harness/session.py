"""The fixtures that this suite shares with tests/kubernetes. Each conftest.py imports them."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from . import host, settings


@pytest.fixture(scope="session")
def scratch():
    """Short, because socket paths are, and open to every identity."""
    host.become_subreaper()
    os.umask(0o022)
    path = Path(tempfile.mkdtemp(prefix="he-", dir="/tmp"))
    path.chmod(0o755)
    yield path
    shutil.rmtree(path)


@pytest.fixture(scope="session")
def programs(scratch):
    """A copy, since the checkout may be private."""
    path = scratch / "bin"
    path.mkdir()
    for name in settings.PROGRAMS:
        if not (settings.BUILD / name).is_file():
            pytest.exit(f"{settings.BUILD / name} is missing: run make, or set HUTCH_BUILD", 2)
        shutil.copyfile(settings.BUILD / name, path / name)
        (path / name).chmod(0o755)
    return path
