"""Making hutch's packages, and a machine to install them on that is gone afterwards."""

import contextlib
import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from . import readme
from .install import Hutch, Word
from .settings import BUILD, LONG_DEADLINE, REPO, SYSTEM_PATH, need, unavailable

# With its own /run, no systemd is in reach. The stand-ins keep profiles out of the real kernel.
THROWAWAY = """
set -e
mount -t tmpfs tmpfs "$0"
for top in usr etc var; do
    mkdir "$0/$top" "$0/$top.work"
    mount -t overlay overlay -o "lowerdir=/$top,upperdir=$0/$top,workdir=$0/$top.work" "/$top"
done
mount -t tmpfs tmpfs /run
rm -rf /etc/apparmor.d/* /usr/local/bin/hutch /usr/bin/aa-enabled /usr/sbin/apparmor_parser
printf '#!/bin/sh\\n' >/usr/bin/aa-enabled
printf '#!/bin/sh\\necho "$@" >>/run/apparmor.log\\n' >/usr/sbin/apparmor_parser
chmod +x /usr/bin/aa-enabled /usr/sbin/apparmor_parser
echo
exec cat
"""


def run(*argv: Word, **options) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(argv, capture_output=True, text=True, timeout=LONG_DEADLINE, **options)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    return done


def make(*words: str, source: Path = REPO) -> subprocess.CompletedProcess[str]:
    """As if from a shell, and not from `make test`."""
    env = {k: v for k, v in os.environ.items() if not k.startswith(("MAKE", "MFLAGS", "MESON_"))}
    return run("make", "--no-print-directory", "-C", source, *words, env=env)


def install(*variables: str, build: Path = BUILD) -> subprocess.CompletedProcess[str]:
    """`make install`, which here must leave the build alone: other tests are using it."""
    return make("--assume-old=all", "install", f"BUILD={build}", *variables)


def deb(folder: Path, build: Path = BUILD) -> Path:
    need("dpkg-deb", "dpkg-shlibdeps", "strip")
    return Path(run(REPO / "packaging/deb", build, folder).stdout.strip())


def git_url(folder: Path, *paths: str) -> str:
    """Of a new repository with these parts of the checkout, uncommitted changes included."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", *paths]
    for name in run(*listing, cwd=REPO).stdout.split("\0"):
        if (REPO / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPO / name, folder / name, follow_symlinks=False)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    run("git", "init", "-q", cwd=folder)
    run("git", "add", "--force", ".", cwd=folder)
    run("git", *author, "-c", "commit.gpgsign=false", "commit", "-qm", "All", cwd=folder)
    return folder.as_uri()


@contextlib.contextmanager
def throwaway_machine(hutch: Hutch) -> Iterator[list[str]]:
    """Yields what runs a command where /usr, /etc and /var take writes, and then forget them."""
    need("unshare", "nsenter")
    (layers := hutch.top / "layers").mkdir()
    argv = ["unshare", "--mount", "--propagation=private", "sh", "-c", THROWAWAY, layers]
    pipe = subprocess.PIPE
    with subprocess.Popen(argv, stdin=pipe, stdout=pipe, env={"PATH": SYSTEM_PATH}) as holder:
        if not (holder.stdout and holder.stdout.readline()):
            unavailable("cannot lay overlays on /usr, /etc and /var in a private mount namespace")
        yield ["nsenter", "--mount", f"--target={holder.pid}", "env", f"--chdir={hutch.work}"]


def assert_runs_the_first_example(hutch: Hutch, prefix: Path, *enter: str) -> None:
    """With that installation's programs, and no others."""
    env = {"PATH": f"{prefix}/bin:{SYSTEM_PATH}"}
    done = hutch.program(*enter, "sh", "-c", readme.first_example(), env=env)
    assert (done.code, done.out) == (0, "42\n"), done.err
    launcher = hutch.api.get("/v1/daemon")["launcher_pid"]
    started = Path(f"/proc/{launcher}/cmdline").read_text().split("\0")[0]
    hutch.stop_daemon()
    assert started == f"{prefix}/libexec/hutch/hutch-launcher"
