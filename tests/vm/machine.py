"""Runs a shell script in Debian 12 (stock kernel, systemd, cgroup v2) under QEMU emulation.

The machine has no network device, and its root disk forgets every write.
"""

import fcntl
import hashlib
import io
import os
import platform
import re
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path
from typing import IO

HERE = Path(__file__).resolve().parent
REPO = HERE.parent.parent
BUILD = Path(os.environ.get("HUTCH_BUILD", REPO / "build")).resolve()
PROGRAMS = (REPO / "tests/e2e/harness/programs.txt").read_text().split()
SOURCES = ("tests/e2e", "tests/vm", "docs/openapi.yaml", "examples", "pyproject.toml")
GUEST_GLIBC = (2, 36)
RESULTS_BYTES = 256 << 20
KERNEL_ARGUMENTS = (
    "root=/dev/vda rw console=ttyS0 panic=-1 systemd.unit=job.service systemd.show_status=1 "
    "loglevel=5 no_timer_check mitigations=off cryptomgr.notests "
    # AppArmor is on without it. It only compiles profiles for programs that are not there.
    "systemd.mask=apparmor.service"
)


class MachineError(Exception):
    """The machine could not be built, or did not get to the end of its job."""


def obstacle() -> str | None:
    """Why this host cannot run the machine with the built programs, if it cannot."""
    if platform.machine() != "x86_64":
        return "the machine is x86-64, and this host's programs are not"
    for tool in ("qemu-system-x86_64", "mmdebstrap", "readelf"):
        if not shutil.which(tool):
            return f"{tool} is missing: run scripts/need vm"
    versions = subprocess.check_output(
        ["readelf", "--version-info", *(BUILD / name for name in PROGRAMS)], text=True
    )
    needed = max((int(a), int(b)) for a, b in re.findall(r"GLIBC_(\d+)\.(\d+)", versions))
    if needed > GUEST_GLIBC:
        return f"the programs need glibc {needed[0]}.{needed[1]}, which is newer than Debian 12's"
    if os.geteuid() != 0 and not _image_path().exists() and not shutil.which("sudo"):
        return "building the machine's disk needs root or sudo"
    return None


def _image_path() -> Path:
    recipe = hashlib.sha256()
    for path in [HERE / "make-image", *sorted((HERE / "overlay").rglob("*"))]:
        if path.is_file():
            recipe.update(bytes(path.relative_to(HERE)) + b"\0" + path.read_bytes())
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hutch-test"
    return cache / f"vm-{recipe.hexdigest()[:16]}"


def image() -> Path:
    """The directory with kernel, initrd and root disk; built once for each recipe."""
    path = _image_path()
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path.parent / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if path.exists():
            return path
        for outdated in path.parent.glob("vm-*"):
            shutil.rmtree(outdated)
        partial = path.with_suffix(".partial")
        partial.mkdir()
        print(f"Building the machine's disk in {path}; this happens once.", flush=True)
        sudo = ["sudo", "--preserve-env=http_proxy,https_proxy"] if os.geteuid() != 0 else []
        made = subprocess.run(
            [*sudo, HERE / "make-image", partial],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        if made.returncode != 0:
            raise MachineError(f"tests/vm/make-image failed:\n{made.stdout[-6000:]}")
        partial.rename(path)
    return path


def _readable_by_all(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
    if Path(member.name).name in ("__pycache__", ".pytest_cache"):
        return None
    member.mode = 0o755 if member.mode & 0o100 else 0o644
    return member


def _pack_job(script: bytes, disk: Path) -> None:
    with tarfile.open(disk, "w", dereference=True) as archive:
        for name in PROGRAMS:
            archive.add(BUILD / name, f"build/{name}", filter=_readable_by_all)
        for name in SOURCES:
            archive.add(REPO / name, name, filter=_readable_by_all)
        job = tarfile.TarInfo("job")
        job.size = len(script)
        archive.addfile(job, io.BytesIO(script))


def _unpack_results(disk: Path, results: Path) -> None:
    if not tarfile.is_tarfile(disk):
        return
    with tarfile.open(disk) as archive:
        for member in archive:
            if member.isfile() and (content := archive.extractfile(member)):
                (results / Path(member.name).name).write_bytes(content.read())


def _qemu_command(system: Path, work: Path, console: Path) -> list[str]:
    def quoted(path: Path) -> str:
        return str(path).replace(",", ",,")

    def disk(path: Path, option: str) -> list[str]:
        return ["-drive", f"file={quoted(path)},format=raw,if=virtio,{option}"]

    cpus = min(len(os.sched_getaffinity(0)), 2)
    return [
        *("qemu-system-x86_64", "-machine", "q35", "-accel", "tcg", "-cpu", "qemu64"),
        *("-smp", str(cpus), "-m", "3072", "-nodefaults", "-no-user-config", "-nic", "none"),
        *("-display", "none", "-no-reboot", "-device", "virtio-rng-pci"),
        *("-kernel", str(system / "kernel"), "-initrd", str(system / "initrd")),
        *("-append", KERNEL_ARGUMENTS),
        *("-chardev", f"file,id=console,path={quoted(console)}", "-serial", "chardev:console"),
        *("-serial", "stdio"),
        *disk(system / "root.img", "snapshot=on"),
        *disk(work / "job.tar", "readonly=on"),
        *disk(work / "results.tar", "cache=unsafe"),
    ]


def run(script: bytes, results: Path, timeout: float, output: IO[bytes] | None = None) -> int:
    """Runs a bash script as root in /hutch, and returns its exit status.

    The script's output goes to `output` (by default ours). The directory `results` is emptied, and
    then gets console.log and the files that the script left in /results.
    """
    system = image()
    shutil.rmtree(results, ignore_errors=True)
    results.mkdir(parents=True)
    console = results / "console.log"
    with tempfile.TemporaryDirectory(prefix="hutch-vm.") as temporary:
        work = Path(temporary)
        _pack_job(script, work / "job.tar")
        with open(work / "results.tar", "wb") as disk:
            disk.truncate(RESULTS_BYTES)
        try:
            qemu = subprocess.run(
                _qemu_command(system, work, console),
                stdin=subprocess.DEVNULL,
                stdout=output,
                timeout=timeout,
            )
            problem = f"QEMU exited with status {qemu.returncode} before the job had ended"
        except subprocess.TimeoutExpired:
            problem = f"the job had not ended after {timeout:.0f} seconds"
        _unpack_results(work / "results.tar", results)
    if not (results / "status").exists():
        raise MachineError(f"{problem}\n{console_tail(results)}")
    return int((results / "status").read_text())


def console_tail(results: Path) -> str:
    console = results / "console.log"
    text = console.read_text(errors="replace") if console.exists() else ""
    lines = re.sub(r"\x1b(\[[0-9;?]*[A-Za-z]|.)", "", text).splitlines()
    return "\n".join([f"--- the end of {console}", *lines[-60:]])
