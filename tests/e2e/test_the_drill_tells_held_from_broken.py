import re
import signal
import socket

import pytest

from harness import drill, host, settings
from harness.box import FOREVER
from harness.settings import until

pytestmark = pytest.mark.one_tier

FILTERED = {"io-uring", "bpf", "keyring", "vsock", "user-namespace", "typing", "mount"}
# What a host may be unable to show: it refuses the call itself, has no cgroups, or is busy.
MAY_BE_SKIPPED = {"io-uring", "bpf", "keyring", "user-namespace", "memory", "cpus"}


def write_manifest(hutch, text):
    if not hutch.home.exists():
        hutch.home.mkdir(0o700)
        hutch.identity.own(hutch.home)
    manifest = hutch.plant("manifest.yaml", f"version: 1\n{text}\n")
    manifest.rename(hutch.home / "manifest.yaml")


def assert_all_held(report):
    assert drill.named(report, "fail") == drill.named(report, "unproven") == set()
    assert drill.named(report, "skip") <= MAY_BE_SKIPPED
    assert report["counts"]["pass"] >= 55
    for probe in report["probes"]:
        assert probe["attempt"], probe
        assert probe["control"] or probe["status"] == "skip", probe


@pytest.fixture
def canary_rules():
    """Those for a ceiling. The port stays ours, but the drill can listen on it."""
    with socket.socket() as reserved:
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        port = reserved.getsockname()[1]
        pin = f"canary.selftest.invalid:80=127.0.0.1:{port}"
        yield f'["{pin}", {{host: 127.0.0.1, port: {port}, private: true}}]'


@pytest.mark.smoke
@pytest.mark.every_tier
def test_every_guard_holds_and_nothing_is_left(hutch):
    report = drill.run(hutch, *hutch.isolation(hutch.tier))
    assert (report["isolation"], report["emulated"]) == (hutch.tier, hutch.emulated)
    assert_all_held(report)
    assert drill.remains(hutch) == []
    hutch.assert_no_box_remains()
    if hutch.identity.is_root:
        assert "memory" in drill.named(report, "pass")


@pytest.mark.once
@pytest.mark.plain_build
def test_the_table_is_as_documented_and_the_operators_things_are_untouched(hutch):
    box = hutch.create("--", *FOREVER.split())
    hutch("secret", "set", "HUTCH_SELFTEST_SECRET", stdin=b"the operator's own")
    hutch("stop", "--workflow", "nightly")
    hutch("snapshot", box.id, "kept")
    listings = (["secret", "ls"], ["stops"], ["snapshots", "ls"], ["events", box.id], ["key", "ls"])
    before = [hutch(*words, "--json").out for words in listings]
    drill.prepare(hutch)
    done = hutch("selftest")
    assert [hutch(*words, "--json").out for words in listings] == before
    assert hutch.boxes("--all") == [box.id]
    box.ok(["pgrep", "-xf", FOREVER])
    hutch("audit", "verify")

    assert (done.err, "\x1b" in done.out) == ("", False)
    assert re.search(r"\n\d+ passed, 0 failed, 0 unproven, \d skipped\n$", done.out)
    rows = re.findall(r"^(?:pass|skip) +(\S+) +(\S+) ", done.out, re.MULTILINE)
    ((unprobed, tests),) = re.findall(r"No probe tries (\S+); hutch's (\S+) does", done.out)
    assert (settings.REPO / tests).is_file()
    page = (settings.REPO / "docs/selftest.md").read_text().partition("\n## The guards")[2]
    guards = re.findall(r"^\| `([a-z-]+)` \|[^|]+\|([^|]+)\|(.+)\|$", page, re.MULTILINE)
    assert len(guards) == 22
    assert [name for name, probes, _ in guards if "`" not in probes] == [unprobed]
    listed = [(name, x) for name, probes, _ in guards for x in re.findall("`(.+?)`", probes)]
    assert sorted(listed) == sorted(rows)
    for link in re.findall(r"\]\(\.\./(tests/.+?)\)", page):
        assert (settings.REPO / link).is_file()


@pytest.mark.as_root
@pytest.mark.plain_build
def test_a_host_that_shows_files_and_applies_no_filter_fails(hutch, probe):
    """Boxes see all of /usr, so a canary there has no wall round it. This /usr is a private one."""
    layers = hutch.work / "layers"
    layers.mkdir()
    script = f"""
        mount -t tmpfs none {layers} && mkdir {layers}/up {layers}/work {layers}/up/drill
        mount -t overlay none -o lowerdir=/usr,upperdir={layers}/up,workdir={layers}/work /usr
        "$1" ls >/dev/null && chmod 666 "$HUTCH_HOME/hutch.sock"
        TMPDIR=/usr/drill exec "$@"
    """
    hutch.wrapper = ["unshare", "--mount", str(probe("without_seccomp")), "sh", "-ec", script, "-"]
    failed = drill.named(drill.run(hutch, code=1), "fail")
    opened = {"host-file", "link-read", "api-socket-mode"}
    assert opened | (FILTERED - MAY_BE_SKIPPED) <= failed <= opened | FILTERED


@pytest.mark.as_root
@pytest.mark.plain_build
def test_a_daemon_that_grants_more_than_it_was_asked_fails(hutch):
    swaps = {
        b'methods: [GET], paths: [\\"/open/**\\"]': b"",
        b"max_upload: 65536": b"max_upload: 99M",
        b"/tmp/open/**": b"/tmp/**/file",
        b'"secrets":[]': b'"labels":{}',
        b'"pids":16': b'"pids":99',
    }
    with drill.lax_home(hutch, swaps) as home:
        report = drill.run(hutch, code=1, env={"HUTCH_HOME": str(home)})
    assert drill.named(report, "fail") == {
        *("other-path", "dotted-path", "upload", "upload-cap", "fork-cap", "fork-secret"),
        *("tool-argument", "pids"),
    }


@pytest.mark.full
@pytest.mark.as_root
def test_limits_and_revocations_that_do_not_hold_fail(hutch):
    swaps = {
        b'"disk":16777216': b'"disk":96777216',
        b'"memory":134217728': b'"memory":934217728',
        b'"timeout":"100ms"': b'"timeout":"100s"',
        b'"ttl":0.5': b'"ttl":999',
    }
    with drill.lax_home(hutch, swaps, ignored=b"/revoke HTTP") as home:
        report = drill.run(hutch, code=1, env={"HUTCH_HOME": str(home)})
    failed = {"disk", "memory", "timeout", "ttl", "revoked-connection", "rollback"}
    assert drill.named(report, "fail") == failed


@pytest.mark.once
@pytest.mark.plain_build
def test_a_ceiling_that_admits_the_canary_passes_but_not_a_profile_that_does(hutch, canary_rules):
    network = f"{{network: {{allow: {canary_rules}}}}}"
    write_manifest(hutch, f"ceiling: {network}\nprofiles: {{leaky: {network}}}")
    assert_all_held(drill.run(hutch))
    report = drill.run(hutch, "--profile", "leaky", code=1)
    assert report["profile"] == "leaky"
    assert drill.named(report, "fail") == {"no-rule", "host-loopback", "project-policy"}


@pytest.mark.once
def test_a_refusal_whose_control_fails_is_no_pass(hutch):
    write_manifest(hutch, "ceiling: {}")
    report = drill.run(hutch, code=2)
    probes = {probe["name"]: probe for probe in report["probes"]}
    assert (probes["no-rule"]["status"], probes["no-rule"]["attempt"]) == (
        "unproven",
        "no such name",
    )
    assert "hutch selftest --help" in probes["no-rule"]["control"]
    assert {"host-file", "host-loopback", "pids"} <= drill.named(report, "pass")
    assert not [p for p in probes.values() if "secret" in p["name"] and p["status"] != "unproven"]
    assert drill.remains(hutch) == []


@pytest.mark.once
@pytest.mark.plain_build
def test_what_a_policy_gives_up_is_skipped_and_strict_minds_that(hutch, canary_rules):
    # Under `ask`, names resolve in the box, but nothing is dialled or asked outside.
    ask = 'ask: ["*.invalid"]'
    ceiling = f"ceiling: {{nesting: true, network: {{allow: {canary_rules}, {ask}}}}}"
    write_manifest(hutch, f"{ceiling}\nprofiles: {{wide: {{nesting: true, network: {{{ask}}}}}}}")
    report = drill.run(hutch, "--profile", "wide", "--strict", code=2)
    given_up = {"no-rule", "unlisted-name", "similar-names", "rollback", "user-namespace"}
    assert drill.named(report, "skip") >= given_up
    assert drill.named(report, "unproven") == set()
    assert hutch("approvals", "--all", "--json").json == []


@pytest.mark.once
@pytest.mark.static_guest
@pytest.mark.plain_build
def test_it_runs_installed_and_on_an_image_with_no_tools(hutch, busybox_archive):
    helpers = hutch.top / "prefix/libexec/hutch"
    helpers.parent.mkdir(parents=True)
    hutch.private_programs().rename(helpers)
    hutch.programs = hutch.top / "prefix/bin"
    hutch.programs.mkdir()
    (helpers / "hutch").rename(hutch.programs / "hutch")
    hutch("image", "import", busybox_archive)
    write_manifest(hutch, "profiles: {default: {image: busybox}}")
    report = drill.run(hutch, env={"PATH": "/nonexistent"})
    assert "busybox" in report["image"]
    assert_all_held(report)


@pytest.mark.once
@pytest.mark.parametrize(
    ("number", "after"),
    [
        (signal.SIGINT, b"TRIES TO"),
        (signal.SIGTERM, b"revoked-connection"),  # with a fork, a snapshot and a project's changes
        (signal.SIGKILL, b"setuid"),
        (signal.SIGPIPE, b"no-rule"),
    ],
)
def test_a_drill_that_is_cut_short_leaves_nothing(hutch, number, after):
    drill.prepare(hutch)
    client = hutch.spawn("selftest")
    assert any(after in line for line in client.stdout)
    client.send_signal(signal.SIGSTOP)  # or it could finish while we look
    assert drill.remains(hutch)
    if number == signal.SIGPIPE:
        client.stdout.close()
    else:
        client.send_signal(number)
    client.send_signal(signal.SIGCONT)
    assert client.wait(hutch.api.deadline) == -number
    if number == signal.SIGKILL:
        until("the janitor has gone", lambda: client.stderr.read() == b"")
    assert drill.remains(hutch) == []
    until("its processes end", lambda: not [p for p in host.descendants() if "selftest" in p.name])
    hutch.assert_no_box_remains()


@pytest.mark.once
def test_a_drill_that_cannot_run_says_why(hutch, canary_rules):
    temporary = drill.prepare(hutch)
    hutch.refused("selftest", "--profile", "nonesuch", mentions="nonesuch")
    hutch("selftest", env={"TMPDIR": "/nonexistent"}, code=125).assert_refusal("TMPDIR")
    hutch("selftest", env={"HUTCH_URL": "http://localhost"}, code=125).assert_refusal("HUTCH_URL")
    assert not hutch.api.path.exists()
    hutch.refused("selftest", "--isolation", "nonesuch", mentions="nonesuch")
    hutch("stop", "--workflow", "selftest")
    assert hutch("selftest", "--json", code=125).json["error"]["code"] == "stopped"
    write_manifest(hutch, f"ceiling: {{network: {{allow: {canary_rules}}}}}")
    port = int(re.findall(r"port: (\d+)", canary_rules)[0])
    with socket.create_server(("127.0.0.1", port)):
        hutch.refused("selftest", mentions=str(port))
    assert list(temporary.iterdir()) == drill.remains(hutch) == []
