"""--toolchain shows the programs in the caller's home, and nothing else of it."""

import re
import socket
import tarfile

import pytest

from harness import oci, tiers
from harness.settings import SYSTEM_PATH

SECRET = "tok-3c9e41d07ab2"
NO_SOCKET = {
    "container": "ConnectionRefusedError",
    "gvisor": "PermissionError|ConnectionRefusedError",
    "microvm": "FileNotFoundError",
}
CREDENTIALS = [
    ".cargo/credentials.toml",
    ".cargo/config.toml",
    ".nvm/.npmrc",
    ".nvm/.git/config",
    ".nvm/versions/node/v9.1.0/etc/npmrc",
    ".pyenv/versions/3.12.0/pip.conf",
    ".local/bin/notes.txt",
    ".local/share/keyrings/login.keyring",
    ".local/share/some-app/session",
    ".local/state/history",
    ".netrc",
    ".ssh/id_ed25519",
]
PROGRAMS = {
    ".nvm/versions/node/v9.1.0/bin/node": "echo node 9",
    ".nvm/versions/node/v10.0.0/bin/node": "echo node 10",
    ".pyenv/shims/python3": 'exec "$PYENV_ROOT/versions/3.12.0/bin/python3"',
    ".pyenv/versions/3.12.0/bin/python3": "echo own python",
    ".cargo/bin/cargo": 'exec "$RUSTUP_HOME/toolchains/stable/bin/cargo"',
    ".rustup/toolchains/stable/bin/cargo": "echo own cargo",
    ".local/share/uv/tools/ruff/bin/ruff": "echo own ruff",
    "opt/zig/bin/zig": "echo own zig",
}


@pytest.fixture
def home(hutch):
    for path, command in PROGRAMS.items():
        hutch.plant(path, f"#!/bin/sh\n{command}\n", 0o755)
    for path in CREDENTIALS:
        hutch.plant(path, SECRET, 0o600)
    (hutch.work / ".local/bin/ruff").symlink_to(hutch.work / ".local/share/uv/tools/ruff/bin/ruff")
    own = [".pyenv/shims", ".nvm/versions/node/v9.1.0/bin", ".cargo/bin", "opt/zig/bin"]
    hutch.env["PATH"] = ":".join([*(str(hutch.work / each) for each in own), SYSTEM_PATH])
    return hutch.work


def state_of(top):
    return {path: path.is_file() and path.read_bytes() for path in top.rglob("*")}


@pytest.mark.smoke
def test_programs_work_credentials_are_hidden_and_writes_are_discarded(hutch, home):
    with socket.socket(socket.AF_UNIX) as agent:
        agent.bind(str(home / ".nvm/agent.sock"))
        agent.listen()
        hutch.identity.own(home)
        before = state_of(home)
        box = hutch.create("--toolchain", "auto")
        assert box.ok("node; python3; cargo; ruff").split("\n")[:4] == [
            "node 9",
            "own python",
            "own cargo",
            "own ruff",
        ]
        assert box.ok("command -v zig || echo no zig").strip() == "no zig"
        assert box.ok(f"grep -rls {SECRET} {home} || echo none").strip() == "none"
        assert str(home / ".cargo/bin/cargo") in box.ok(f"grep -rls RUSTUP_HOME {home}")

        connect = f"import socket; socket.socket(socket.AF_UNIX).connect('{home}/.nvm/agent.sock')"
        complaint = box.ok(f'/usr/bin/python3 -c "{connect}" 2>&1; true')
        assert re.search(NO_SOCKET[hutch.tier], complaint)

    box.ok(f"""set -e; cd {home}; echo 'echo changed' >>.cargo/bin/cargo; rm -r .pyenv/versions
        echo mine >.nvm/.npmrc; mkdir .local/share/new; cp .cargo/bin/cargo .cargo/bin/copy""")
    assert state_of(home) == before

    hutch.plant(".rustup/.netrc", SECRET)
    hutch.plant(".rustup/later", "seen")
    look = f"cd {home}; cat .rustup/later .nvm/.npmrc; grep -rls {SECRET} .; copy; ls .pyenv"
    # With its memory, a microVM's fork has the copy that its parent had.
    child = hutch("fork", box.id, *["--files-only"] * (hutch.tier == "microvm")).out.strip()
    assert hutch("exec", child, "-c", look).out == "seenmine\nown cargo\nshims\n"


@pytest.mark.once
def test_it_says_what_it_found_and_takes_no_more_than_programs(hutch, home):
    found, left_out = hutch("run", "--toolchain", "auto", "--", "true").notes
    assert "nvm, pyenv, uv, rustup, cargo, ~/.local;" in found
    assert f"not in the box: {home}/opt/zig/bin." in left_out

    hutch.env["PATH"] = SYSTEM_PATH
    hutch.plant("opt/zig/etc/.netrc", SECRET)
    named = [word for each in ("opt/zig", ".nvm", ".local") for word in ("--toolchain", each)]
    script = f"zig; node; ruff; grep -rls {SECRET} {home}; ls -A {home}"
    assert hutch("run", *named, "-c", script).out.split("\n") == [
        *["own zig", "node 10", "own ruff"],
        *[".local", ".nvm", "opt", ""],
    ]
    hutch.plant(".local/n/versions/node/22/bin/node", "")
    shared = {"N_PREFIX": str(home / ".local")}
    assert hutch("run", "--toolchain", "auto", "--", "ls", home / ".local/bin", env=shared).out == (
        "ruff\n"
    )
    for wide in (home, "/", ".ssh", ".local/share", hutch.top):
        hutch.refused("run", "--toolchain", wide, "--", "true", mentions="more than programs")
    hutch.refused("run", "--toolchain", ".netrc", "--", "true", mentions="not a directory")
    assert "hutch's own state" in hutch("run", "--toolchain", hutch.home, "true", code=125).err
    empty = hutch("run", "--toolchain", "auto", "--", "true", env={"HOME": str(home / "opt")})
    assert "found none" in empty.err


@pytest.mark.once
def test_a_toolchain_can_have_many_files_to_hide(hutch):
    hutch.plant("kit/bin/tool", "#!/bin/sh\necho ok", 0o755)
    for version in range(100):
        hutch.plant(f"kit/versions/{version}/.npmrc", SECRET)
    script = f"tool; grep -rls {SECRET} {hutch.work}; ls {hutch.work}/kit/versions | wc -l"
    assert hutch("run", "--toolchain", "kit", "-c", script).out.split() == ["ok", "100"]


@pytest.mark.once
def test_a_version_manager_picks_the_version_that_it_picks_for_the_caller(hutch):
    hutch.plant(".asdf/installs/nodejs/20.1.0/bin/node")
    hutch.plant(".asdf/shims/node", "#!/bin/sh\necho $ASDF_NODEJS_VERSION $ASDF_A_B_VERSION", 0o755)
    hutch.plant(".tool-versions", "# mine\nnodejs 20.1.0 # lts\r\na-b  2 1\n")
    hutch.env["PATH"] = f"{hutch.work}/.asdf/shims:{SYSTEM_PATH}"
    assert hutch("run", "--toolchain", "auto", "--", "node").out == "20.1.0 2 1\n"


@pytest.mark.once
def test_a_fork_is_refused_if_its_mounts_cannot_be_what_they_were(hutch):
    tool = hutch.plant("kit/bin/tool", "#!/bin/sh\necho ok", 0o755)
    box = hutch.create("--toolchain", "kit")
    assert hutch("exec", hutch("fork", box.id).out.strip(), "tool").out == "ok\n"

    tool.parents[1].rename(hutch.work / "old")
    hutch.plant("kit/bin/tool", SECRET)
    hutch.refused("fork", box.id, "--files-only", mentions="has been replaced")


@pytest.mark.once
@pytest.mark.static_guest
@tiers.live_mounts
def test_an_image_cannot_steer_or_stall_a_mount(hutch, busybox_image):
    victim = hutch.plant("victim/file").parent
    traps = [oci.entry("fifo", tarfile.FIFOTYPE), oci.symlink("link", str(victim))]
    hutch("image", "import", busybox_image.plus(traps).archive(hutch.top / "traps.tar"), "traps")
    given = hutch.plant("given", "given")

    def read_at(place, code):
        mount = ["--mount", f"{given}:{place}"]
        return hutch("run", "--image", "traps", *mount, "--", "cat", place, code=code)

    assert read_at("/etc/passwd", 0).out == read_at("/new/place", 0).out == "given"
    for place in ("/fifo", "/fifo/x", "/link", "/link/x", "/bin"):
        read_at(place, 125).assert_refusal(f"cannot mount {given} at {place}")
    assert [path.name for path in victim.iterdir()] == ["file"]


@pytest.mark.once
@pytest.mark.static_guest
def test_nor_an_input(hutch, busybox_image):
    victim, given = hutch.plant("victim/file").parent, hutch.plant("given", "given")
    places = {
        "plain": oci.directory("in"),
        "fifo": oci.entry("in", tarfile.FIFOTYPE),
        "link": oci.symlink("in", str(victim)),
    }
    for name, place in places.items():
        hutch("image", "import", busybox_image.plus([place]).archive(hutch.top / "t.tar"), name)
        done = hutch("run", "--image", name, "--in", given, "--", "cat", "/in/given", code=None)
        if name == "plain":
            assert done.out == "given"
        else:
            done.assert_refusal("cannot mount", "at /in/given")
    assert [path.name for path in victim.iterdir()] == ["file"]
