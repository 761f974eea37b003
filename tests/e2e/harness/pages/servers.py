"""Servers and packages that some pages take for granted."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

from .. import registries, tool_server
from ..settings import DEADLINE, REPO, SYSTEM_PATH, need, until
from ..world import World, free_port, server_program
from .internet import MIRROR

PASSWORD = "correct-horse-battery-staple"
NOBODY = 65534


def postgres(world: World, scratch: Path) -> int:
    """Returns its port. `app` has PASSWORD, and `user` needs none."""
    need("psql")
    program = server_program("postgresql", "usr/lib/postgresql/*/bin/postgres", scratch)
    (data := world.directory / "postgres").mkdir(0o700)
    os.chown(data, NOBODY, NOBODY)
    who = {"user": NOBODY, "group": NOBODY, "extra_groups": [], "cwd": "/"}
    options = {"env": {"PATH": SYSTEM_PATH}, "timeout": DEADLINE, "check": True, **who}
    subprocess.run([program.with_name("initdb"), "-NA", "reject", "-U", "admin", data], **options)
    setup = f"create role app login password '{PASSWORD}'\ncreate database app\n"
    setup += 'create role "user" login\ncreate database "user"\n'
    single = [program, "--single", "-F", "-D", data, "postgres"]
    subprocess.run(single, input=setup, text=True, **options)
    access = "host all app 127.0.0.1/32 scram-sha-256\nhost all user 127.0.0.1/32 trust\n"
    (data / "pg_hba.conf").write_text(access)
    port = free_port()
    certificate, key = world.authority.issue("db.corp.example")
    key.chmod(0o600)
    os.chown(key, NOBODY, NOBODY)
    settings = [f"port={port}", "listen_addresses=127.0.0.1", "unix_socket_directories="]
    settings += ["fsync=off", "ssl=on", f"ssl_cert_file={certificate}", f"ssl_key_file={key}"]
    world.server(program, "-D", data, *(f"--{each}" for each in settings), port=port, **who)
    ready = ["pg_isready", "-q", "-h", "127.0.0.1", "-p", str(port), "-U", "app"]
    until("PostgreSQL is ready", lambda: subprocess.run(ready).returncode == 0)
    return port


def git(world: World, top: Path) -> int:
    """Returns its port. It serves the repositories in this directory."""
    port = free_port()
    options = "--listen=127.0.0.1", f"--port={port}", "--export-all", f"--base-path={top}"
    programs = subprocess.check_output(["git", "--exec-path"], text=True).strip()
    world.server(f"{programs}/git-daemon", *options, port=port)
    return port


def npm_tool_server(name: str) -> registries.Files:
    """A package whose program is the tests' MCP server."""
    manifest = {"name": name, "version": "1.0.0", "bin": {"server": "server.py"}}
    content = {
        "package/package.json": json.dumps(manifest),
        "package/server.py": "#!/usr/bin/python3\n" + Path(tool_server.__file__).read_text(),
    }
    versions = {"1.0.0": manifest | {"dist": {"tarball": f"{MIRROR}/npm/server.tgz"}}}
    summary = {"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": versions}
    return {name: json.dumps(summary), "server.tgz": registries.tarred(content)}


def base_packages() -> list[str]:
    """Those that the image `base` installs, but for programs that this machine has somehow."""
    dockerfile = (REPO / "images/base/Dockerfile").read_text()
    listed = re.search(r"apt-get install [^\n]*\n(.*?)&&", dockerfile, re.S)
    assert listed
    names = listed[1].replace("\\", "").split()
    return [name for name in names if not shutil.which(name, path="/usr/bin")]
