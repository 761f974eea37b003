"""The image `browser`, built once from its real Dockerfile on `host`, whose Chromium it uses."""

import contextlib
import fcntl
import hashlib
import os
import re
from pathlib import Path

import pytest

from . import settings
from .box import Box
from .identity import assume
from .install import Hutch, Word
from .oci import CACHE

DOCKERFILE = settings.REPO / "images/browser/Dockerfile"
# Fonts for every script are most of the image's size. A `full` test builds it with them.
ARGUMENTS = ("--build-arg", "BASE=host", "--build-arg", "FONTS=fonts-dejavu-core")
REGISTRY_SETTINGS = re.compile(r"SSL_CERT_.*|.*_proxy|PIP_(CERT|INDEX_URL)", re.I)


def reach_registries(hutch: Hutch) -> None:
    hutch.env |= {k: v for k, v in os.environ.items() if REGISTRY_SETTINGS.fullmatch(k)}


def archive() -> Path:
    recipe = DOCKERFILE.read_bytes() + repr(ARGUMENTS).encode()
    return CACHE / f"browser-{hashlib.sha256(recipe).hexdigest()[:12]}.tar"


def _build(programs: Path, scratch: Path) -> None:
    with assume("caller", scratch) as caller:
        if not caller.is_root:
            settings.unavailable("only root can build an image on `host`")
        with contextlib.closing(Hutch(caller, "container", programs, scratch)) as hutch:
            reach_registries(hutch)
            hutch.api.deadline = settings.LONG_DEADLINE
            hutch("image", "build", "browser", "-q", *ARGUMENTS)
            hutch("image", "export", "browser", archive())


@pytest.fixture(scope="session")
def browser_image(static_programs: Path, scratch: Path) -> Path:
    """Its archive. Ask for this wherever `install` or `browser_box` is used."""
    settings.need("chromium")
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "browser.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not archive().exists():
            _build(static_programs, scratch)
    return archive()


def install(hutch: Hutch) -> None:
    """Gives this installation the image, unless it has it. That takes a few seconds."""
    if not any("browser:latest" in image["names"] for image in hutch("image", "ls", "--json").json):
        with archive().open("rb") as file:
            done = hutch.finish(hutch.spawn("image", "import", "-", "browser", stdin=file))
        assert done.code == 0, done.err


def browser_box(hutch: Hutch, *options: Word) -> Box:
    """A box of the profile `browser`, with more options for `hutch create`."""
    install(hutch)
    return hutch.create("--profile", "browser", *options)
