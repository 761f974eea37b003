"""OCI images made from Python, a real Debian to run in them, and a real registry on loopback."""

import contextlib
import ctypes
import fcntl
import gzip
import hashlib
import io
import json
import os
import platform
import re
import shutil
import subprocess
import tarfile
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from .settings import LONG_DEADLINE, SYSTEM_PATH, need, unavailable, until

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hutch-test"
ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
MANIFEST = "application/vnd.oci.image.manifest.v1+json"
INDEX = "application/vnd.oci.image.index.v1+json"
CONFIG = "application/vnd.oci.image.config.v1+json"
LAYER = "application/vnd.oci.image.layer.v1.tar"

Entry = tuple[tarfile.TarInfo, bytes]


def entry(name: str, kind: bytes, content: str | bytes = b"", **members: Any) -> Entry:
    """`members` are TarInfo's: mode, uid, gid, mtime, linkname, devmajor, pax_headers and so on."""
    info, content = tarfile.TarInfo(name), os.fsencode(content)
    info.type, info.size, info.mtime = kind, len(content), 1_700_000_000
    for member, value in members.items():
        setattr(info, member, value)
    return info, content


def file(name: str, content: str | bytes = b"", mode: int = 0o644, **members: Any) -> Entry:
    return entry(name, tarfile.REGTYPE, content, mode=mode, **members)


def directory(name: str, mode: int = 0o755, **members: Any) -> Entry:
    return entry(name, tarfile.DIRTYPE, mode=mode, **members)


def symlink(name: str, target: str, **members: Any) -> Entry:
    return entry(name, tarfile.SYMTYPE, linkname=target, mode=0o777, **members)


def hardlink(name: str, target: str, **members: Any) -> Entry:
    return entry(name, tarfile.LNKTYPE, linkname=target, **members)


def whiteout(path: str) -> Entry:
    return file(os.path.join(os.path.dirname(path), ".wh." + os.path.basename(path)))


def opaque(path: str) -> Entry:
    return file(os.path.join(path, ".wh..wh..opq"))


def tar(entries: Iterable[Entry]) -> bytes:
    with tarfile.open(fileobj=(out := io.BytesIO()), mode="w") as archive:
        for info, content in entries:
            archive.addfile(info, io.BytesIO(content))
    return out.getvalue()


def digest(content: bytes) -> str:
    return "sha256:" + hashlib.sha256(content).hexdigest()


def descriptor(kind: str, content: bytes) -> dict[str, Any]:
    return {"mediaType": kind, "digest": digest(content), "size": len(content)}


class Layer:
    """Of entries, or of a tar stream. `compression` is "gzip", "zstd" or None."""

    def __init__(self, content: Iterable[Entry] | bytes, compression: str | None = "gzip") -> None:
        plain = content if isinstance(content, bytes) else tar(content)
        self.diff_id, self.blob = digest(plain), plain
        self.media_type = f"{LAYER}+{compression}" if compression else LAYER
        if compression == "gzip":
            self.blob = gzip.compress(plain, compresslevel=1, mtime=0)
        elif compression == "zstd":
            self.blob = subprocess.check_output(["zstd", "-q", "-c"], input=plain)

    @property
    def digest(self) -> str:
        return digest(self.blob)


class Image:
    """`config` has the members of an image's "config": Env, User, WorkingDir, Cmd, Entrypoint."""

    def __init__(
        self, *layers: Layer | list[Entry], architecture: str = ARCHITECTURE, **config: Any
    ) -> None:
        self.layers = [each if isinstance(each, Layer) else Layer(each) for each in layers]
        self.architecture, self.config = architecture, config

    def plus(self, *layers: Layer | list[Entry], **config: Any) -> "Image":
        return Image(*self.layers, *layers, architecture=self.architecture, **self.config | config)

    @property
    def config_blob(self) -> bytes:
        rootfs = {"type": "layers", "diff_ids": [layer.diff_id for layer in self.layers]}
        where = {"architecture": self.architecture, "os": "linux"}
        return json.dumps(where | {"config": self.config, "rootfs": rootfs}).encode()

    @property
    def manifest(self) -> bytes:
        layers = [descriptor(layer.media_type, layer.blob) for layer in self.layers]
        members = {"config": descriptor(CONFIG, self.config_blob), "layers": layers}
        return json.dumps({"schemaVersion": 2, "mediaType": MANIFEST} | members).encode()

    @property
    def digest(self) -> str:
        return digest(self.manifest)

    @property
    def blobs(self) -> dict[str, bytes]:
        """By digest, with the config and the manifest."""
        contents = [self.manifest, self.config_blob, *(layer.blob for layer in self.layers)]
        return {digest(content): content for content in contents}

    def layout(self, name: str | None = None) -> dict[str, bytes]:
        """The files of an OCI image layout."""
        listed = descriptor(MANIFEST, self.manifest)
        if name:
            listed["annotations"] = {"org.opencontainers.image.ref.name": name}
        index = {"schemaVersion": 2, "mediaType": INDEX, "manifests": [listed]}
        return {
            "oci-layout": b'{"imageLayoutVersion": "1.0.0"}',
            "index.json": json.dumps(index).encode(),
            **{f"blobs/{key.replace(':', '/')}": blob for key, blob in self.blobs.items()},
        }

    def archive(self, path: Path, name: str | None = None) -> Path:
        """Writes an OCI archive that everyone may read."""
        path.write_bytes(tar(file(*each) for each in self.layout(name).items()))
        path.chmod(0o644)
        return path


def busybox() -> Image:
    """Every applet in /bin, the accounts root and nobody, and no certificates, bash or glibc."""
    need("busybox")
    program = Path(shutil.which("busybox", path=SYSTEM_PATH) or "")
    applets = set(subprocess.check_output([program, "--list"], text=True).split()) - {"busybox"}
    accounts = "root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/home:/bin/false\n"
    entries = [
        *map(directory, ["bin", "etc", "home", "usr", "var"]),
        directory("root", 0o700),
        directory("tmp", 0o1777),
        file("bin/busybox", program.read_bytes(), 0o755),
        *(symlink(f"bin/{applet}", "busybox") for applet in sorted(applets)),
        file("etc/passwd", accounts),
        file("etc/group", "root:x:0:\nnogroup:x:65534:\n"),
    ]
    return Image(entries, Env=[f"PATH={SYSTEM_PATH}"], Cmd=["sh"])


def _debian_sources() -> list[str]:
    """Wherever this machine gets Debian from. With none, mmdebstrap picks its default."""
    suites = {"Debian": "bookworm", "Debian-Security": "bookworm-security"}
    query = ["--format", "$(LABEL) $(REPO_URI)", "Created-By: Packages", "Origin: Debian"]
    lines = subprocess.check_output(["apt-get", "indextargets", *query], text=True).splitlines()
    pairs = sorted({tuple(line.rsplit(" ", 1)) for line in lines})
    return [f"deb {uri} {suites[label]} main" for label, uri in pairs if label in suites]


def _bootstrap_debian(options: list[str]) -> bytes:
    need("mmdebstrap", "apt-get", "unshare")
    with tempfile.TemporaryDirectory(prefix="hutch-debian.", dir="/var/tmp") as work:
        os.chmod(work, 0o755)  # apt downloads as its own user
        reach = subprocess.check_output(["apt-config", "dump", "Acquire::http", "Acquire::https"])
        Path(work, "apt.conf").write_bytes(reach)
        argv = ["mmdebstrap", *options, f"--aptopt={work}/apt.conf", "bookworm", "-"]
        done = subprocess.run(
            [*(["unshare", "--mount"] if os.geteuid() == 0 else []), *argv, *_debian_sources()],
            env=os.environ | {"TMPDIR": work},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=LONG_DEADLINE,
            check=False,
        )
    if done.returncode:
        unavailable(f"mmdebstrap failed: {done.stderr.decode(errors='replace')[-2000:]}")
    return done.stdout


def debian(*more_options: str) -> Image:
    """Like Debian's slim image: apt, and no certificates, Python or curl. It is made once."""
    options = [
        "--variant=apt",
        "--dpkgopt=force-unsafe-io",
        *(f"--dpkgopt=path-exclude=/usr/share/{each}/*" for each in ("doc", "man", "locale")),
        '--customize-hook=cd "$1/etc" && rm apt/apt.conf.d/99mmdebstrap && : >resolv.conf',
        '--customize-hook=echo debian >"$1/etc/hostname"',
        *more_options,
    ]
    path = CACHE / f"debian-{digest(repr(options).encode())[-12:]}.tar.gz"
    CACHE.mkdir(parents=True, exist_ok=True)
    with path.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.exists():
            path.with_suffix(".new").write_bytes(Layer(_bootstrap_debian(options)).blob)
            path.with_suffix(".new").rename(path)
    blob = path.read_bytes()
    layer = Layer(gzip.decompress(blob), None)
    layer.blob, layer.media_type = blob, f"{LAYER}+gzip"
    return Image(layer, Env=[f"PATH={SYSTEM_PATH}"], Cmd=["bash"])


def _bcrypt(password: str) -> str:
    crypt = ctypes.CDLL("libcrypt.so.1").crypt
    crypt.restype = ctypes.c_char_p
    return str(crypt(password.encode(), b"$2b$04$" + b"." * 22).decode())


class Registry:
    """Debian's docker-registry. `place` is 127.0.0.1:PORT, and `log` has a line per request."""

    def __init__(self, top: Path, place: str, login: tuple[str, str] | None) -> None:
        self.place, self.login = place, login
        self.log, self.storage = top / "log", top / "storage"
        self._top = top

    def push(self, image: Image, name: str) -> str:
        """Takes NAME:TAG and returns the whole reference. The image keeps its digest."""
        login = ["--dest-creds", ":".join(self.login)] if self.login else []
        with tempfile.TemporaryDirectory(dir=self._top) as layout:
            for path, content in image.layout().items():
                Path(layout, path).parent.mkdir(parents=True, exist_ok=True)
                Path(layout, path).write_bytes(content)
            copy = ["copy", "-q", "--preserve-digests", "--dest-tls-verify=false", *login]
            ends = [f"oci:{layout}", f"docker://{self.place}/{name}"]
            env = {"PATH": SYSTEM_PATH, "HOME": str(self._top)}  # without any proxy
            subprocess.run(["skopeo", "--insecure-policy", *copy, *ends], env=env, check=True)
        return f"{self.place}/{name}"


@contextlib.contextmanager
def registry(
    scratch: Path, login: tuple[str, str] | None = None, tls: tuple[Path, Path] | None = None
) -> Iterator[Registry]:
    """`login` is a user and a password for Basic; `tls` is a certificate's file and its key's."""
    need("skopeo")
    program = CACHE / "servers/docker-registry/usr/bin/docker-registry"
    if not program.exists():
        unavailable("docker-registry is not unpacked: run scripts/need test")
    top = Path(tempfile.mkdtemp(prefix="registry", dir=scratch))
    config: dict[str, Any] = {
        "version": "0.1",
        "storage": {"filesystem": {"rootdirectory": str(top / "storage")}},
        "http": {"addr": "127.0.0.1:0", "secret": "none"},
    }
    if login:
        (top / "htpasswd").write_text(f"{login[0]}:{_bcrypt(login[1])}\n")
        config["auth"] = {"htpasswd": {"realm": "test", "path": str(top / "htpasswd")}}
    if tls:
        config["http"]["tls"] = {"certificate": str(tls[0]), "key": str(tls[1])}
    (top / "config.yml").write_text(json.dumps(config))
    argv = [program, "serve", top / "config.yml"]
    with (top / "log").open("ab") as log, subprocess.Popen(argv, stdout=log, stderr=log) as server:
        try:
            listening = re.compile(r"listening on (127\.0\.0\.1:\d+)\D")
            found = until("it listens", lambda: listening.search((top / "log").read_text()))
            assert found
            yield Registry(top, found[1], login)
        finally:
            server.kill()
