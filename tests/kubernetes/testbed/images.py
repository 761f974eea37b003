"""The images that the cluster's nodes are given."""

import functools
import os
import re
import subprocess
import tempfile
from pathlib import Path

from harness import oci
from harness.settings import BUILD, SYSTEM_PATH

LIBEXEC = "usr/local/libexec/hutch"
BUNDLE = "/etc/ssl/certs/ca-certificates.crt"


@functools.cache
def box() -> oci.Image:
    """Debian with bash, coreutils, procps, python3, curl and git. The first call takes a minute."""
    return oci.debian(
        "--include=python3,curl,ca-certificates,procps,git",
        '--customize-hook=cd "$1/usr" && rm -r share/perl lib/*/perl lib/*/libperl.so*',
    )


def programs() -> list[Path]:
    return [x for x in sorted(BUILD.glob("hutch*")) if x.is_file() and os.access(x, os.X_OK)]


def _stripped(program: Path) -> bytes:
    with tempfile.NamedTemporaryFile() as copy:
        subprocess.run(["strip", "-o", copy.name, program], check=True)
        return Path(copy.name).read_bytes()


def _with_parents(files: dict[str, bytes]) -> oci.Layer:
    parents = sorted({str(parent) for name in files for parent in Path(name).parents} - {"."})
    entries = [oci.file(name, content, 0o755) for name, content in files.items()]
    return oci.Layer([*map(oci.directory, parents), *entries], None)


@functools.cache
def hutch() -> oci.Image:
    """Laid out as deploy/Containerfile does it, but from the build and this machine's libraries."""
    places = {f"{LIBEXEC}/{path.name}": path for path in programs()}
    places["usr/local/bin/hutch"] = places.pop(f"{LIBEXEC}/hutch")
    listing = subprocess.run(["ldd", *programs()], capture_output=True, text=True).stdout
    libraries = sorted(set(re.findall(r"(/\S+) \(0x", listing)))
    return oci.busybox().plus(
        _with_parents({path[1:]: Path(path).read_bytes() for path in libraries}),
        _with_parents({name: _stripped(path) for name, path in places.items()}),
        _with_parents({BUNDLE[1:]: Path(BUNDLE).read_bytes()}),
        [oci.file("etc/passwd", "root:x:0:0::/root:/bin/sh\nhutch:x:10001:10001::/tmp:/bin/sh\n")],
        Env=[f"PATH={SYSTEM_PATH}", "HUTCH_HOME=/var/lib/hutch/home"],
        User="10001:10001",
        Cmd=["hutch", "serve"],
    )
