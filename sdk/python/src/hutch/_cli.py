"""The `hutch` program, which does what needs the caller's own rights and settings."""

import json
import logging
import os
import shutil
import socket
import threading
from collections.abc import Mapping
from typing import Any

from ._daemon import Local, Remote
from ._errors import DaemonError, HutchError, error_of, invalid
from ._io import BLOCKING, Io, drive

log = logging.getLogger("hutch")
_starting = threading.Lock()


def _wanted() -> str:
    return os.environ.get("HUTCH_BIN") or "hutch"


def is_there() -> bool:
    return shutil.which(_wanted()) is not None


def _find() -> str:
    if program := shutil.which(_wanted()):
        return program
    raise DaemonError(
        "no_program",
        f"this call needs the program {_wanted()!r}, which was not found",
        "Put hutch on PATH or name it in HUTCH_BIN, or set HUTCH_URL for a remote daemon.",
    )


async def run(
    io: Io[Any], to: Local | Remote, words: list[str], values: Mapping[str, str] = {}
) -> bytes:
    """Returns its stdout. `values` are for `--env NAME` and `--secret NAME@HOST`.

    Any user could read them in its arguments, and names such as PATH or LD_PRELOAD would steer it.
    So they go in its environment, under a prefix that it knows.
    """
    env = {name: value for name, value in os.environ.items() if name != "HUTCH_URL"}
    if isinstance(to, Local):
        env["HUTCH_HOME"] = to.home
    else:
        env |= {"HUTCH_URL": to.origin, "HUTCH_API_KEY": to.key}
        env |= {"HUTCH_CA": to.ca} if to.ca else {}
    env |= {f"HUTCH_VALUE_{name}": value for name, value in values.items()}
    program = _find()
    try:
        status, stdout, stderr = await io.run([program, *words], env)
    except (OSError, ValueError) as error:
        raise invalid(
            f"cannot run {program}: {error}",
            "Keep each option and variable free of NUL, and below 128 KiB.",
        ) from error
    notes = stderr.decode(errors="replace").strip()
    if status == 0:
        for note in notes.splitlines():
            log.info("%s", note)
        return stdout
    try:
        failure = error_of(json.loads(stdout)["error"])
    except (ValueError, KeyError, TypeError):
        message = f"`hutch {words[0]}` ended with status {status}: {notes[-2000:]}"
        failure = HutchError("program_failed", message, "`hutch doctor` checks the installation.")
    raise failure


def start_daemon(local: Local) -> None:
    """Many callers may miss it at once, and one program is enough."""
    with _starting:
        if not _is_listening(local):
            drive(run(BLOCKING, local, ["ls", "--json"]))


def _is_listening(local: Local) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        try:
            probe.connect(local.transport_options()["uds"])
        except (OSError, DaemonError):
            return False
    return True
