"""Commands that run `true` in other sandboxes, on the host's /usr."""

import json
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from rig import PATH, REPO, Command, run, time_ms

CGROUPS = Path("/sys/fs/cgroup")
TOP_LEVEL = ("bin", "sbin", "lib", "lib64")


def bubblewrap(*command: str) -> Command:
    links = [word for name in TOP_LEVEL for word in ("--symlink", f"usr/{name}", f"/{name}")]
    mounts = ["--ro-bind", "/usr", "/usr", *links, "--proc", "/proc", "--dev", "/dev"]
    return ["bwrap", "--unshare-all", *mounts, *command]


def sandbox_runtime(scratch: Path) -> Callable[[], float]:
    """With no settings of a user's, so that it allows no host."""
    installed = Path(run([REPO / "scripts/clients", "sandbox-runtime"]))
    home = scratch / "srt-home"
    home.mkdir()
    command = ["env", f"--chdir={home}", str(installed / "node_modules/.bin/srt"), "true"]
    return partial(time_ms, command, {"PATH": PATH, "HOME": str(home)})


def _cgroup_beneath_ours(name: str) -> str:
    """runc reads a relative path from our cgroup on v1, but from its parent on v2."""
    if not (CGROUPS / "cgroup.controllers").exists():
        return name
    ours = Path("/proc/self/cgroup").read_text().split("0::")[1].strip()
    return str(Path(ours) / name)


def _make_bundle(bundle: Path, name: str) -> None:
    """`runc spec`'s default container."""
    (bundle / "rootfs/usr").mkdir(parents=True)
    for folder in TOP_LEVEL:
        (bundle / "rootfs" / folder).symlink_to(f"usr/{folder}")
    run(["runc", "spec", "--bundle", bundle])
    config = json.loads((bundle / "config.json").read_text())
    config["process"] |= {"terminal": False, "args": ["true"]}
    config["mounts"].append({"destination": "/usr", "source": "/usr", "options": ["rbind", "ro"]})
    config["linux"]["cgroupsPath"] = _cgroup_beneath_ours(name)
    (bundle / "config.json").write_text(json.dumps(config))


def runsc(scratch: Path) -> Command:
    name, bundle = f"bench-runsc-{os.getpid()}", scratch / "runsc"
    _make_bundle(bundle, name)
    options = [f"--root={bundle / 'state'}", "--ignore-cgroups", "--network=none"]
    return [os.environ.get("HUTCH_RUNSC") or "runsc", *options, "run", "--bundle", bundle, name]


def oci_runtime(runtime: str, scratch: Path) -> Command:
    """Needs the private mount namespace that main.py makes."""
    name, bundle = f"bench-{runtime}-{os.getpid()}", scratch / runtime
    _make_bundle(bundle, name)
    options = ["--root", str(bundle / "state")]
    if runtime == "crun":
        options.append("--cgroup-manager=disabled")
        if os.path.ismount(CGROUPS / "unified"):  # crun refuses a hybrid hierarchy
            run(["umount", CGROUPS / "unified"])
    return [runtime, *options, "run", "--bundle", bundle, name]
