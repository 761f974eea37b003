"""Package registries with one small package each, as files by path, and a mirror to serve them."""

import base64
import gzip
import hashlib
import io
import json
import subprocess
import tarfile
import zipfile
from pathlib import Path
from urllib.parse import unquote

from .authority import Authority
from .mocks import HttpMock, Request
from .world import World

Files = dict[str, str | bytes]


def basic(user: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


class Mirror:
    """On loopback, with an authority of its own. With a `login`, it serves nobody else."""

    def __init__(self, world: World, host: str, login: str | None = None, tls: bool = True) -> None:
        authority = Authority(world.directory)
        self.ca, self.login = authority.file, login
        self.files: Files = {}
        mock = HttpMock(host, 0, self._answer, authority.context(host) if tls else None)
        world.cleanup.callback(mock.close)
        self.requests = mock.requests
        self.place = f"{host}:{mock.port}"
        self.url = f"{'https' if tls else 'http'}://{self.place}"

    def _answer(self, request: Request) -> None:
        path = unquote(request.target)
        if request.headers["Authorization"] != self.login:
            request.reply(status=401, headers={"WWW-Authenticate": 'Basic realm="mirror"'})
        elif path not in self.files:
            request.reply(status=404)
        else:
            kind = "text/html" if path.endswith("/") else "application/octet-stream"
            request.reply(self.files[path], headers={"Content-Type": kind})

    def add(self, prefix: str, files: Files) -> None:
        self.files |= {f"{prefix}/{path}": content for path, content in files.items()}


def zipped(files: dict[str, str]) -> bytes:
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return out.getvalue()


def tarred(files: dict[str, str]) -> bytes:
    with tarfile.open(fileobj=(out := io.BytesIO()), mode="w") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return gzip.compress(out.getvalue())


def python_index(name: str) -> Files:
    info, wheel = f"{name}-1.0.dist-info", f"files/{name}-1.0-py3-none-any.whl"
    content = {
        f"{name}.py": f"print('{name} works')",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    content[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*content, f"{info}/RECORD"])
    page = f'<!DOCTYPE html><a href="../../{wheel}">{Path(wheel).name}</a>'
    return {f"simple/{name}/": page, wheel: zipped(content)}


def npm_registry(url: str, name: str) -> Files:
    manifest, tarball = {"name": name, "version": "1.0.0"}, f"{name}/-/package-1.0.0.tgz"
    versions = {"1.0.0": manifest | {"dist": {"tarball": f"{url}/{tarball}"}}}
    content = {
        "package/package.json": json.dumps(manifest),
        "package/index.js": f"console.log('{name} works')",
    }
    summary = {"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": versions}
    return {name: json.dumps(summary), tarball: tarred(content)}


def cargo_registry(name: str, download_url: str, private: bool) -> tuple[Files, Files]:
    """The index, and the downloads."""
    content = {
        f"{name}-1.0.0/Cargo.toml": f'[package]\nname = "{name}"\nversion = "1.0.0"\n',
        f"{name}-1.0.0/src/lib.rs": f'pub fn greet() {{ println!("{name} works") }}',
    }
    crate = tarred(content)
    entry = {"name": name, "vers": "1.0.0", "deps": [], "features": {}, "yanked": False}
    entry["cksum"] = hashlib.sha256(crate).hexdigest()
    config = {"dl": download_url + "/{crate}/{version}", "auth-required": private}
    index = {"config.json": json.dumps(config), f"{name[:2]}/{name[2:4]}/{name}": json.dumps(entry)}
    return dict(index), {f"{name}/1.0.0": crate}


def go_proxy(module: str) -> Files:
    escaped = "".join(f"!{c.lower()}" if c.isupper() else c for c in module)
    source = 'package greet\nimport "fmt"\nfunc Greet() { fmt.Println("greet works") }\n'
    content = {f"{module}@v1.0.0/go.mod": f"module {module}\n", f"{module}@v1.0.0/g.go": source}
    return {
        f"{escaped}/@v/list": "v1.0.0\n",
        f"{escaped}/@v/v1.0.0.info": '{"Version": "v1.0.0"}',
        f"{escaped}/@v/v1.0.0.mod": f"module {module}\n",
        f"{escaped}/@v/v1.0.0.zip": zipped(content),
    }


def apt_repository(name: str, scratch: Path) -> tuple[Files, str]:
    """A signed, flat repository whose package depends on one of the host's, and its public key."""

    def run(*argv: str | Path, text: str = "") -> str:
        return subprocess.run(argv, input=text, text=True, capture_output=True, check=True).stdout

    def sums(content: bytes) -> tuple[str, int]:
        return hashlib.sha256(content).hexdigest(), len(content)

    tree, deb = scratch / name, f"{name}_1.0+a~b_all.deb"
    control = f"Package: {name}\nVersion: 1.0+a~b\nArchitecture: all\nDepends: coreutils\n"
    control += "Maintainer: nobody\nDescription: a test\n"
    content = {
        "DEBIAN/control": control,
        "DEBIAN/postinst": f"#!/bin/sh\nchown daemon:adm /usr/bin/{name}",
        f"usr/bin/{name}": f"echo {name} works",
    }
    for path, text in content.items():
        (tree / path).parent.mkdir(parents=True, exist_ok=True)
        (tree / path).write_text(text)
        (tree / path).chmod(0o755)
    run("dpkg-deb", "--root-owner-group", "-Zgzip", "--build", tree, scratch / deb)
    package = (scratch / deb).read_bytes()
    index = control + "Filename: {}\nSHA256: {}\nSize: {}\n".format(deb, *sums(package))
    release = "Date: Sat, 01 Jan 2000 00:00:00 UTC\nSHA256:\n"
    release += " {} {} Packages\n".format(*sums(index.encode()))
    (scratch / "key").write_text(run("sqop", "generate-key", "mirror"))
    signature = run("sqop", "sign", scratch / "key", text=release)
    files: Files = {deb: package, "Packages": index, "Release": release, "Release.gpg": signature}
    return files, run("sqop", "extract-cert", text=(scratch / "key").read_text())
