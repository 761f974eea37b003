"""With no proxy variables, no settings and no particular protocol."""

import subprocess
from pathlib import Path

import pytest

from harness.settings import SYSTEM_PATH, need, until
from harness.world import free_port, server_program

pytestmark = pytest.mark.once

PROBES = Path(__file__).parent / "probes"
# A reset that comes before Node has its parser ready leaves the promise unsettled.
NODE_FETCH = """
process.exitCode = 1
fetch(process.argv[1]).then(r => r.text()).then(t => process.stdout.write(t, () => process.exit(0)))
"""
NODE_C_ARES = "require('dns').promises.resolve4(process.argv[1]).then(a => console.log(a.join()))"
AIOHTTP = """
import aiohttp, asyncio, sys
async def main():
    async with aiohttp.request("GET", sys.argv[1]) as response:
        print(await response.text(), end="")
asyncio.run(main())
"""
# sshd runs as the one ordinary user of a namespace, so it needs no account on this machine.
AS_GIT_USER = """
mount --bind passwd /etc/passwd && exec unshare --map-user=1000 --map-group=1000 "$@"
"""


def run_on_host(*argv, cwd, **env):
    need(argv[0])
    subprocess.run(argv, cwd=cwd, env={"PATH": SYSTEM_PATH, "HOME": str(cwd), **env}, check=True)


def denied(result):
    return [(each["host"], each["port"]) for each in result["denied"]]


def test_runtimes_that_ignore_proxies_need_nothing(hutch, world):
    need("node", "java")
    built = world.directory
    run_on_host("go", "build", "-o", "fetch", PROBES / "fetch.go", cwd=built, CGO_ENABLED="0")
    run_on_host("javac", "-d", ".", PROBES / "Fetch.java", cwd=built)
    allowed, other = world.http("allowed.test"), world.http("other.test")
    box = hutch.create("--allow", allowed.pin)
    box.write("fetch", (built / "fetch").read_bytes(), mode="755")
    box.write("Fetch.class", (built / "Fetch.class").read_bytes())
    clients = [
        ["/usr/bin/node", "-e", NODE_FETCH],
        ["/usr/bin/java", "-cp", ".", "Fetch"],
        ["/usr/bin/python3", "-c", AIOHTTP],
        ["./fetch"],
    ]
    refusals = {
        other.url: [("other.test", None)],
        f"{allowed.url}:81": [("allowed.test", 81)] * hutch.redirects,
    }
    # With a neighbour, each denial has to be traced to its client's socket.
    neighbour = box.start("cat", stdin=True)
    for client in clients:
        assert box.ok(["env", "-i", *client, allowed.url]) == "hello from allowed.test"
        for url, places in refusals.items():
            result = box.exec(["env", "-i", *client, url])
            assert (result["exit_code"], denied(result)) == (1, places), result
    box.ok(["pkill", "cat"])
    assert box.result(neighbour)["denied"] == []
    assert (len(allowed.requests), other.connections) == (len(clients), 0)
    until("it is logged", lambda: "other.test" in str(box.events("network.denied")))


def test_every_resolver_gets_one_address_or_no_such_name(hutch, world):
    need("node")
    built = world.directory
    run_on_host("gcc", "-o", "glibc", PROBES / "resolve.c", cwd=built)
    run_on_host("musl-gcc", "-static", "-o", "musl", PROBES / "resolve.c", cwd=built)
    box = hutch.create("--allow", world.http("allowed.test").pin)
    for name in "glibc", "musl":
        box.write(name, (built / name).read_bytes(), mode="755")
    resolvers = [
        (["./glibc"], "not known"),
        (["env", "RES_OPTIONS=edns0 trust-ad", "./glibc"], "not known"),
        (["./musl"], "does not resolve"),
        (["node", "-e", NODE_C_ARES], "ENOTFOUND"),
    ]
    net = "198.19.0" if hutch.redirects else "127.19.0"
    for resolver, complaint in resolvers:
        assert box.ok([*resolver, "Allowed.TEST."]) == f"{net}.2\n"
        assert box.ok([*resolver, "app.localhost"]) == "127.0.0.1\n"
        assert complaint in box.fails([*resolver, "other.test"])
    reverse = box.exec(f"getent hosts {net}.2 {net}.1 127.0.0.9")
    assert (reverse["stdout"].split(), reverse["denied"]) == ([f"{net}.2", "allowed.test"], [])


def start_sshd(world, scratch):
    home, port = world.directory, free_port()
    for key in "host_key", "user_key":
        run_on_host("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key, cwd=home)
    (home / "passwd").write_text(f"git:x:1000:1000::{home}:/usr/bin/git-shell\n")
    settings = [f"ListenAddress=127.0.0.1:{port}", f"HostKey={home}/host_key", "PidFile=none"]
    settings += ["AuthorizedKeysFile=user_key.pub", "StrictModes=no", "DisableForwarding=yes"]
    sshd = server_program("openssh-server", "usr/sbin/sshd", scratch)
    argv = [sshd, "-De", "-f", "/dev/null", *(f"-o{each}" for each in settings)]
    world.server(
        "unshare", "--map-root-user", "--mount", "sh", "-c", AS_GIT_USER, "sh", *argv,
        port=port, cwd=home,
    )  # fmt: skip
    return port


def test_git_clones_over_ssh_and_no_other_port_opens(hutch, world, scratch):
    need("git", "ssh", "unshare")
    home = world.directory
    author = ["-c", "user.name=A", "-c", "user.email=a@git.test"]
    run_on_host("git", "init", "-q", "repo", cwd=home)
    run_on_host("git", *author, "commit", "-q", "--allow-empty", "-m", "First", cwd=home / "repo")
    box = hutch.create("--allow", f"git.test:22=127.0.0.1:{start_sshd(world, scratch)}")
    box.write("/home/user/.ssh/id_ed25519", (home / "user_key").read_bytes(), mode="600")
    box.write("/home/user/.ssh/known_hosts", b"git.test " + (home / "host_key.pub").read_bytes())

    cloned = box.exec(f"git clone -q ssh://git@git.test{home}/repo && git -C repo log --format=%s")
    assert (cloned["stdout"], cloned["denied"]) == ("First\n", []), cloned
    refused = box.exec(f"git clone ssh://git@git.test:2222{home}/repo again")
    assert (refused["exit_code"], denied(refused)) == (128, [("git.test", 2222)] * hutch.redirects)
