"""The suite's environment variables, and its one way of waiting."""

import os
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn, TypeVar

import pytest

T = TypeVar("T")

REPO = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("HUTCH_BUILD") or REPO / "build").resolve()
PROGRAMS = Path(__file__).with_name("programs.txt").read_text().split()
CHOSEN_TIERS = os.environ.get("HUTCH_TEST_TIERS")
TIERS = tuple((CHOSEN_TIERS or "container,gvisor,microvm").split(","))
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

CI = os.environ.get("CI") == "true"
FULL = os.environ.get("HUTCH_TEST_FULL") == "1"
SANITIZED = os.environ.get("HUTCH_SANITIZED") == "1"
STATIC_GUEST = (
    BUILD.parent / "hutch-guest"
)  # `make test` has the sanitized build within the plain one
SLOWDOWN = float(os.environ.get("HUTCH_TEST_SLOWDOWN") or 1)

# Only a hang reaches these: they are no statement about speed.
DEADLINE = 45 * SLOWDOWN
LONG_DEADLINE = 40 * DEADLINE
EMULATION_SLOWDOWN = 8
deadline_now = DEADLINE  # for the test that is running

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30


def unavailable(why: str) -> NoReturn:
    """A developer's machine may lack something; CI may not."""
    if CI:
        pytest.fail(why, pytrace=False)
    pytest.skip(why)


def need(*tools: str) -> None:
    missing = [tool for tool in tools if not shutil.which(tool, path=SYSTEM_PATH)]
    if missing:
        unavailable(f"not installed: {', '.join(missing)}")


def settles(condition: Callable[[], T], deadline: float | None = None) -> T:
    """The condition's first true value, or its last one at the deadline."""
    end = time.monotonic() + (deadline_now if deadline is None else deadline)
    pause = 0.005
    while not (value := condition()) and time.monotonic() < end:
        time.sleep(pause)
        pause = min(pause * 1.5, 0.2 * SLOWDOWN)
    return value


def until(what: str, condition: Callable[[], T]) -> T:
    value = settles(condition)
    assert value, f"gave up waiting until {what}"
    return value
