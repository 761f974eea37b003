"""Who runs hutch. No account is made and nothing under /etc changes.

root       the superuser
user       an ordinary uid with no account, no subordinate ids and no cgroup of its own
delegated  an ordinary uid with subordinate ids and cgroups of its own
caller     whoever runs pytest, when that is not root
"""

import contextlib
import ctypes
import os
import platform
import shlex
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from . import host
from .settings import SYSTEM_PATH, need, unavailable

SETRESUID = {"x86_64": 117, "aarch64": 147}
SESSION_VARIABLES = ("XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS")


def names() -> list[str]:
    if os.geteuid() != 0:
        return ["caller"]
    return (os.environ.get("HUTCH_TEST_IDENTITIES") or "root,user,delegated").split(",")


@dataclass
class Identity:
    name: str
    uid: int
    gid: int
    prefix: list[str] = field(default_factory=list)  # runs the rest of a command line as this user
    env: dict[str, str] = field(default_factory=dict)
    cgroups: list[Path] = field(default_factory=list)  # made for it by the harness
    mount_namespace_pid: int = field(default_factory=os.getpid)

    @property
    def is_root(self) -> bool:
        return self.uid == 0

    def own(self, top: Path) -> None:
        for path in [top, *(top.rglob("*") if top.is_dir() else [])]:
            os.chown(path, self.uid, self.gid, follow_symlinks=False)

    def child_cgroups(self) -> list[Path]:
        return [child for top in self.cgroups for child in top.glob("hutch-*")]

    @contextlib.contextmanager
    def acting(self) -> Iterator[None]:
        """Lends this thread the uid. The C library's seteuid would change every thread."""
        if self.uid == os.geteuid():
            yield
            return
        syscall, number = ctypes.CDLL(None).syscall, SETRESUID[platform.machine()]
        assert syscall(number, -1, self.uid, -1) == 0
        try:
            yield
        finally:
            assert syscall(number, -1, 0, -1) == 0


def _find(tool: str) -> str:
    """Its whole path, since a test may empty PATH."""
    need(tool)
    return str(shutil.which(tool, path=SYSTEM_PATH))


@contextlib.contextmanager
def _own_cgroups(identity: Identity) -> Iterator[None]:
    try:
        for parent in host.own_v1_cgroups():
            child = parent / f"e2e-{os.getpid()}-{identity.name}"
            child.mkdir()
            identity.cgroups.append(child)
            identity.own(child)
        joins = "".join(f"echo 0 >{shlex.quote(str(c / 'tasks'))} && " for c in identity.cgroups)
        identity.prefix += ["/bin/sh", "-c", joins + 'exec "$@"', "join"]
        yield
    finally:
        for top in identity.cgroups:
            for path, _, _ in os.walk(top, topdown=False):
                os.rmdir(path)


@contextlib.contextmanager
def _account(identity: Identity, scratch: Path) -> Iterator[None]:
    """An account with subordinate ids, which exists only in a private mount namespace."""
    account = f"e2e:x:{identity.uid}:{identity.gid}::/nonexistent:/bin/sh\n"
    files = {
        "passwd": Path("/etc/passwd").read_text() + account,
        "subuid": "e2e:300000:65536\n",
        "subgid": "e2e:300000:65536\n",
    }
    script = ""
    for name, text in files.items():
        (scratch / name).write_text(text)
        (scratch / name).chmod(0o644)
        script += f"mount --bind {scratch / name} /etc/{name} && "
    argv = ["unshare", "--mount", "--propagation=private", "sh", "-c", script + "echo && exec cat"]
    pipe = subprocess.PIPE
    with subprocess.Popen(argv, stdin=pipe, stdout=pipe, env={"PATH": SYSTEM_PATH}) as holder:
        if not (holder.stdout and holder.stdout.readline()):
            unavailable("cannot cover /etc/subuid and /etc/subgid in a private mount namespace")
        identity.mount_namespace_pid = holder.pid
        nsenter, env = _find("nsenter"), _find("env")
        enter = f'exec {nsenter} --mount --target {holder.pid} {env} --chdir="$PWD" "$@"'
        identity.prefix += ["/bin/sh", "-c", enter, "enter"]
        yield


@contextlib.contextmanager
def assume(name: str, scratch: Path) -> Iterator[Identity]:
    if name == "caller":
        session = {key: os.environ[key] for key in SESSION_VARIABLES if key in os.environ}
        yield Identity(name, os.geteuid(), os.getegid(), env=session)
        return
    if os.geteuid() != 0:
        unavailable(f"only root can act as `{name}`")
    # Two runs on one machine should not share a uid, whose process count is limited.
    base = 40000 + os.getpid() % 10000 * 2
    uid = {"root": 0, "user": base, "delegated": base + 1}[name]
    identity = Identity(name, uid, uid)
    with contextlib.ExitStack() as stack:
        if name == "delegated" and not host.own_v1_cgroups():
            unavailable(
                "on cgroup v2 only a login session has a delegated cgroup: run pytest as an "
                "ordinary user for that, and set HUTCH_TEST_IDENTITIES=root,user here"
            )
        if name != "user" and host.own_v1_cgroups():
            stack.enter_context(_own_cgroups(identity))
        if name == "delegated":
            need("unshare", "nsenter", "newuidmap")
            stack.enter_context(_account(identity, scratch))
        if uid:
            setpriv = _find("setpriv")
            identity.prefix += [setpriv, f"--reuid={uid}", f"--regid={uid}", "--clear-groups"]
        yield identity
