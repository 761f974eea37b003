"""A host with few programs, for exports that include all of them."""

import glob
import re
import shutil
import subprocess
from pathlib import Path

from . import tiers
from .install import Hutch
from .settings import SYSTEM_PATH, need

FOR_QEMU = ("/usr/share/qemu/*", "/usr/share/seabios/*", "/usr/lib/*/qemu/accel-tcg-x86_64.so")


def use_a_small_usr(hutch: Hutch) -> Path:
    """Starts the daemon where /usr holds only BusyBox and what hutch and its tier need.

    Returns that directory, which may still be changed.
    """
    need("busybox", "ldd", "unshare")
    usr = hutch.top / "usr"
    tools = [str(shutil.which(x, path=SYSTEM_PATH)) for x in ("busybox", *tiers.TOOLS[hutch.tier])]
    listed = subprocess.run(
        ["ldd", *hutch.programs.iterdir(), *tools], capture_output=True, text=True, check=False
    )
    wanted = {*tools, *re.findall(r"(/\S*) \(", listed.stdout)}
    if hutch.tier == "microvm":
        wanted |= {path for pattern in FOR_QEMU for path in glob.glob(pattern)}
    for path in filter(Path.is_file, map(Path, wanted)):
        copy = usr / str(path).removeprefix("/usr").lstrip("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy)
    for folder in "bin", "sbin":
        (usr / folder).mkdir(exist_ok=True)
    for name, mode in ("public", 0o644), ("private", 0o640), ("doomed", 0o644):
        (usr / name).touch(mode)
    hutch._vm_cache = None  # no other test has a use for what this host packs
    script = f'mount --bind {usr} /usr && exec "$@"'
    hutch.wrapper = ["unshare", "--mount", "--propagation=private", "sh", "-c", script, "sh"]
    hutch("ls", env={"HUTCH_STORAGE": "directory"})
    hutch.wrapper = []
    return usr
