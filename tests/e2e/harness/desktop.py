"""The image `desktop`, built once from its real Dockerfile on the tests' Debian."""

import contextlib
import fcntl
import hashlib
from pathlib import Path

import pytest

from . import oci, settings
from .browser import reach_registries
from .identity import assume
from .install import Hutch

DOCKERFILE = settings.REPO / "images/desktop/Dockerfile"


def _build(archive: Path, programs: Path, scratch: Path) -> None:
    with assume("caller", scratch) as caller:
        if not caller.is_root:
            settings.unavailable("the desktop's packages need root")
        with contextlib.closing(Hutch(caller, "container", programs, scratch)) as hutch:
            reach_registries(hutch)
            hutch.api.deadline = settings.LONG_DEADLINE
            hutch("image", "import", oci.debian().archive(hutch.work / "debian.tar", "debian:12"))
            hutch("image", "build", "desktop", "-q", "--build-arg", "BASE=debian:12")
            hutch("image", "export", "desktop", archive)


@pytest.fixture(scope="session")
def desktop_image(static_programs: Path, scratch: Path) -> Path:
    """Its archive, which takes seconds to import."""
    archive = oci.CACHE / f"desktop-{hashlib.sha256(DOCKERFILE.read_bytes()).hexdigest()[:12]}.tar"
    oci.CACHE.mkdir(parents=True, exist_ok=True)
    with (oci.CACHE / "desktop.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not archive.exists():
            _build(archive, static_programs, scratch)
    return archive
