"""Forking boxes, and a host command that a test can hold up or make fail."""

import contextlib
import json
import os
from pathlib import Path
from typing import Any

from .box import Box
from .install import Hutch, Word
from .settings import until

MINT = """#!/bin/sh
echo "$HUTCH_BOX" >> "$LEDGER/asked"
while [ -e "$LEDGER/hold" ]; do sleep 0.02; done
if [ -e "$LEDGER/fail-once" ] && rm "$LEDGER/fail-once"; then exit 1; fi
echo "token-$HUTCH_BOX-$$" | tee -a "$LEDGER/minted"
"""
REVOKE = """#!/bin/sh
echo "$(cat)" >> "$LEDGER/revoked"
"""


def fork(hutch: Hutch, parent: Box, *options: Word) -> list[Box]:
    return [Box(hutch.api, line) for line in hutch("fork", parent.id, *options).out.split()]


def until_state(box: Box, state: str) -> Any:
    return until(f"the box is {state}", lambda: (now := box.show())["state"] == state and now)


def snapshot_files(hutch: Hutch) -> list[str]:
    """Also those in the pool, which only the launcher has open."""
    launcher = hutch.api.get("/v1/daemon")["launcher_pid"]
    pooled = []
    for descriptor in Path(f"/proc/{launcher}/fd").iterdir() if os.geteuid() == 0 else []:
        with contextlib.suppress(OSError):
            pooled += os.listdir(descriptor / "snapshots")
    own = [*hutch.home.glob("snapshots/*"), *hutch.home.glob("cluster/snapshots/*")]
    return sorted({*pooled, *(path.name for path in own)})


class Mint:
    """`options` give a box the secret TOKEN, towards api.test."""

    def __init__(self, hutch: Hutch) -> None:
        for name in "asked", "minted", "revoked":
            self.ledger = hutch.plant(f"ledger/{name}").parent
        hutch.env["LEDGER"] = str(self.ledger)
        hutch.plant("mint", MINT, 0o755)
        hutch.plant("revoke", REVOKE, 0o755)
        source = {"command": ["./mint"], "ttl": "1h", "revoke": ["./revoke"]}
        profile = {"secrets": {"TOKEN": {"hosts": ["api.test"], "from": source}}}
        hutch.plant("mint.yaml", json.dumps({"version": 1, "profiles": {"p": profile}}))
        self.options = ["--policy", "mint.yaml"]

    def lines(self, name: str) -> list[str]:
        return (self.ledger / name).read_text().splitlines()
