import json
from pathlib import Path

import pytest

from harness.box import Box
from harness.forks import fork
from harness.remote import manifest, remote
from harness.settings import need

pytestmark = pytest.mark.one_tier

PROFILES = """version: 1
profiles:
  plain: {image: host}
  browser: {extends: browser, image: host}
"""
LIMITS = [f"/proc/sys/user/max_{kind}_namespaces" for kind in ("user", "net", "pid")]
REFUSALS = {"EPERM", "ENOSYS", "EAFNOSUPPORT", "EPROTONOSUPPORT"}
# A descriptor keeps a namespace alive without a process.
HOARD = """
import ctypes, os, sys, time
libc, held = ctypes.CDLL(None), []
assert libc.unshare(0x10000000) == 0
give_up = time.monotonic() + 20
while len(held) < 200:
    if libc.unshare(0x40000000) == 0:
        held.append(os.open("/proc/self/ns/net", os.O_RDONLY))
    elif len(held) >= int(sys.argv[1]) or time.monotonic() > give_up:
        break
    else:
        time.sleep(0.01)  # the kernel frees those of earlier commands in its own time
print(len(held))
"""


def nests(box):
    """What the box says of itself must be so."""
    shown, works = box.show(), box.exec("unshare --user true")["exit_code"] == 0
    assert shown["nesting"] == works
    assert shown["enforced"]["seccomp"] == "allow-list" + "+nesting" * works
    return works


@pytest.mark.smoke
def test_a_nested_namespace_can_mount_nothing_and_administer_no_network(hutch):
    manifest(hutch, PROFILES)
    hosts_limits = [Path(path).read_text() for path in LIMITS]
    box = hutch.create("--profile", "browser", "--pids", "300")
    assert nests(box)
    assert not nests(hutch.create())

    outcomes = json.loads(box.python((Path(__file__).parent / "probes/nested.py").read_text()))
    passed = {name for name, outcome in outcomes.items() if outcome not in REFUSALS}
    assert passed == {"pid namespace", "chroot", "list interfaces", "type of service"}, outcomes
    assert {outcomes[name] for name in passed} == {"ok"}
    assert "not permitted" in box.fails("/usr/sbin/chroot / true")

    assert box.ok(["cat", *LIMITS]).split() == ["128", "128", "300"]
    room = str(128 - (not hutch.identity.is_root))  # a rootless box's own counts too
    assert box.python(HOARD, room).strip() == room
    assert [Path(path).read_text() for path in LIMITS] == hosts_limits


@pytest.mark.once
def test_it_is_bounded_by_ceilings_keys_and_parents(hutch):
    manifest(hutch, PROFILES)
    parent, plain = hutch.create("--profile", "browser"), hutch.create("--profile", "plain")
    hutch.stop_daemon()
    assert nests(fork(hutch, parent)[0])
    assert nests(parent)
    [narrower] = hutch.api.post(f"{parent.url}/fork", {"nesting": False})["boxes"]
    assert not nests(Box(hutch.api, narrower["id"]))
    assert hutch.api.refused("POST", f"{plain.url}/fork", {"nesting": True}) == (403, "forbidden")

    with_it, without = (remote(hutch, "--profile", name) for name in ("browser", "plain"))
    assert nests(Box(with_it, with_it.post("/v1/boxes", {})["id"]))
    for body in {"nesting": True}, {"profile": "browser"}:
        assert without.refused("POST", "/v1/boxes", body) == (403, "forbidden")
    assert not nests(Box(without, without.post("/v1/boxes", {})["id"]))

    held = remote(hutch, "--profile", "browser", "--principal", "held")
    manifest(hutch, PROFILES + "principals: {held: {ceiling: {nesting: false}}}")
    assert held.refused("POST", "/v1/boxes", {}) == (403, "forbidden")
    assert not held.post("/v1/boxes", {"nesting": False})["nesting"]

    manifest(hutch, PROFILES + "ceiling: {root: true}")
    hutch.refused("create", "--profile", "browser", mentions="`nesting`")
    hutch.refused("fork", parent.id, mentions="`nesting`")
    assert hutch.api.refused("POST", "/v1/boxes", {"nesting": True}) == (403, "forbidden")
    manifest(hutch, PROFILES + "ceiling: {nesting: true}")
    assert nests(hutch.create("--profile", "browser"))
    assert not nests(hutch.create())


@pytest.mark.once
def test_what_it_cannot_go_with_is_refused_by_name(hutch):
    manifest(hutch, PROFILES)
    create = ("create", "--profile", "browser")
    for tier in "gvisor", "microvm":
        hutch.refused(*create, "--isolation", tier, mentions="`nesting`")
    shared = hutch.plant("shared/file", "text").parent
    hutch.refused(*create, "--mount", f"{shared}:/shared:rw", mentions="`nesting`")
    assert hutch.create(*create[1:], "--mount", f"{shared}:/shared").ok("cat /shared/*") == "text"


@pytest.mark.once
@pytest.mark.plain_build
def test_a_fork_into_a_sandbox_leaves_it_behind(hutch):
    manifest(hutch, PROFILES)
    [child] = fork(hutch, hutch.create("--profile", "browser"), *hutch.isolation("gvisor"))
    assert not nests(child)


@pytest.mark.once
@pytest.mark.plain_build
def test_the_hosts_own_chromium_names_the_setting(box):
    need("chromium")
    assert "`nesting: true`" in box.fails("chromium --headless --dump-dom about:blank")
    assert "nesting" not in box.exec("chromium --version")["stderr"]
