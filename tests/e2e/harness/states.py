"""The homes that earlier releases left, which states/make has kept."""

import json
import subprocess
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

from .install import Hutch

FOLDER = Path(__file__).resolve().parent.parent / "states"
RELEASES = sorted(path.stem for path in FOLDER.glob("*.json"))


def ask(hutch: Hutch, target: str) -> Any:
    route, _, query = target.partition("?")
    return hutch.api.get(route, **dict(parse_qsl(query)))


def restore(hutch: Hutch, release: str) -> Any:
    """Returns what that release said of its state."""
    hutch.home.mkdir(mode=0o700)
    options = ["--xattrs", "--xattrs-include=*", "--numeric-owner", "-C", hutch.home]
    subprocess.run(["tar", "-xpf", FOLDER / f"{release}.tar.xz", *options], check=True)
    return json.loads((FOLDER / f"{release}.json").read_text())
