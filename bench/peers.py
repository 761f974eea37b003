"""Commands that run `true` in bubblewrap, crun and runc, on the host's /usr."""

import json
import os
from pathlib import Path

from rig import Command, run

CGROUPS = Path("/sys/fs/cgroup")
TOP_LEVEL = ("bin", "sbin", "lib", "lib64")


def bubblewrap() -> Command:
    links = [word for name in TOP_LEVEL for word in ("--symlink", f"usr/{name}", f"/{name}")]
    mounts = ["--ro-bind", "/usr", "/usr", *links, "--proc", "/proc", "--dev", "/dev"]
    return ["bwrap", "--unshare-all", *mounts, "true"]


def _cgroup_beneath_ours(name: str) -> str:
    """runc reads a relative path from our cgroup on v1, but from its parent on v2."""
    if not (CGROUPS / "cgroup.controllers").exists():
        return name
    ours = Path("/proc/self/cgroup").read_text().split("0::")[1].strip()
    return str(Path(ours) / name)


def oci_runtime(runtime: str, scratch: Path) -> Command:
    """`runc spec`'s default container. Needs the private mount namespace that main.py makes."""
    name = f"bench-{runtime}-{os.getpid()}"
    bundle = scratch / runtime
    (bundle / "rootfs/usr").mkdir(parents=True)
    for folder in TOP_LEVEL:
        (bundle / "rootfs" / folder).symlink_to(f"usr/{folder}")
    run(["runc", "spec", "--bundle", bundle])
    config = json.loads((bundle / "config.json").read_text())
    config["process"] |= {"terminal": False, "args": ["true"]}
    config["mounts"].append({"destination": "/usr", "source": "/usr", "options": ["rbind", "ro"]})
    config["linux"]["cgroupsPath"] = _cgroup_beneath_ours(name)
    (bundle / "config.json").write_text(json.dumps(config))

    options = ["--root", str(bundle / "state")]
    if runtime == "crun":
        options.append("--cgroup-manager=disabled")
        if os.path.ismount(CGROUPS / "unified"):  # crun refuses a hybrid hierarchy
            run(["umount", CGROUPS / "unified"])
    return [runtime, *options, "run", "--bundle", bundle, name]
