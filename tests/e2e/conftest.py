"""Runs each test on its tiers and under its identities. README.md lists the settings."""

import contextlib
import functools
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness import hostile_input, oci, pods, settings, tiers  # noqa: E402
from harness import identity as identities  # noqa: E402
from harness.install import Hutch  # noqa: E402
from harness.remote import manifest  # noqa: E402
from harness.session import programs as programs  # noqa: E402
from harness.session import scratch as scratch  # noqa: E402
from harness.world import World  # noqa: E402

MARKERS = {
    "smoke": "quick, and needs only what tests/vm/make-image installs",
    "full": "a full-size run; deselected unless HUTCH_TEST_FULL=1",
    "unsanitized": "cannot hold under AddressSanitizer; deselected if HUTCH_SANITIZED=1",
    "plain_build": "slow, and its C paths are covered elsewhere; not sanitized unless all is run",
    "static_guest": "starts a microVM or an image, which lack the libraries of a sanitized guest",
    "waits": "sits out one of the daemon's timers; one identity only, unless HUTCH_TEST_FULL=1",
    "once": "the same whoever runs hutch; one identity only, unless HUTCH_TEST_FULL=1",
    "clients": "drives a set of tests/clients, which only the identity that runs pytest can read",
    "as_root": "about hutch started by root",
    "rootless": "about hutch started by an ordinary user",
    "cgroups": "about boxes that have cgroups",
    "no_cgroups": "about boxes that have none",
    "no_spares": "counts boxes' processes or directories, so its manifest turns spares off",
    "one_tier": "the tier plays no part, so it runs on containers alone",
    "every_tier": "an exception to its file's mark",
    "tiers(*names, why)": "holds on these tiers only",
    "sandboxes(*names)": "about what only gVisor and microVMs, or the one named, can do",
    "slow_in_a_microvm": "runs there only with HUTCH_TEST_FULL=1, or when that tier is chosen",
    "tier_smoke": "one of the few that also run in sandboxes when no tier is chosen",
}
SUITED = {
    "clients": {"root"},
    "as_root": {"root"},
    "rootless": {"user", "delegated", "caller"},
    "cgroups": {"root", "delegated", "caller"},
    "no_cgroups": {"user", "caller"},
}


def pytest_configure(config):
    for name, meaning in MARKERS.items():
        config.addinivalue_line("markers", f"{name}: {meaning}")
    # A shell's background job ignores SIGINT, which every client would inherit. Workers inherit
    # this instead, and do not always run on their main thread.
    if not hasattr(config, "workerinput"):
        signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_generate_tests(metafunc):
    if "identity" in metafunc.fixturenames:
        metafunc.parametrize("identity", identities.names(), indirect=True)


def is_selected(item):
    marks = {mark.name for mark in item.iter_markers()}
    params = item.callspec.params if hasattr(item, "callspec") else {}
    who, tier = params.get("identity"), params.get("tier", "container")
    if not tiers.applies(item, tier) or (tier == "container" and tier not in settings.TIERS):
        return False
    # A pod is the same whoever runs the daemon, and only root can join the cluster's network.
    if tier == "kubernetes" and who != "root":
        return False
    if tier != "container" and not settings.FULL and not settings.CHOSEN_TIERS:
        first = next((name for name in identities.names() if is_suited(name, marks)), None)
        if who != first or not tiers.is_sample(item, tier):
            return False
    if "full" in marks and not settings.FULL:
        return False
    if marks & {"waits", "once"} and not settings.FULL and who != identities.names()[0]:
        return False
    # Without cgroups, RLIMIT_DATA stands in for the memory limit and leaves no room for a shadow.
    if settings.SANITIZED and ("unsanitized" in marks or who == "user"):
        return False
    if settings.SANITIZED and not settings.FULL and not is_sanitized_sample(item, who, tier, marks):
        return False
    return is_suited(who, marks)


def is_sanitized_sample(item, who, tier, marks):
    first = next((name for name in identities.names() if is_suited(name, marks)), None)
    if who not in (None, first) or tier == "microvm" or "plain_build" in marks:
        return False
    return "smoke" in marks or item.path.stem in hostile_input.FILES


def is_suited(who, marks):
    return who in (None, "caller") or all(who in SUITED[mark] for mark in marks & SUITED.keys())


def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[item for item in items if not is_selected(item)])
    items[:] = filter(is_selected, items)


@pytest.fixture(scope="session")
def static_programs(programs, scratch):
    """The same, with a guest that needs no libraries: a sanitized one does."""
    if not settings.SANITIZED:
        return programs
    path = Path(shutil.copytree(programs, scratch / "static-bin"))
    shutil.copyfile(settings.STATIC_GUEST, path / "hutch-guest")
    return path


@pytest.fixture(scope="session")
def probe(scratch):
    """Compiles probes/NAME.c, once, and returns the program's path."""

    @functools.cache
    def build(name):
        settings.need("gcc")
        source = Path(__file__).parent / "probes" / f"{name}.c"
        flags = ["-static", "-O1", "-Wall", "-Wextra", "-Werror", "-D_GNU_SOURCE"]
        includes = ["-I", settings.REPO / "src"]
        subprocess.run(["gcc", *flags, *includes, source, "-o", scratch / name], check=True)
        return scratch / name

    return build


# Like every fixture of the session, these start before a test's `hutch`, which takes any later
# process for a leftover of its own.
@pytest.fixture(scope="session")
def registry(scratch):
    """A real registry on loopback. Tests share it, so each pushes under names of its own."""
    with oci.registry(scratch) as running:
        yield running


@pytest.fixture(scope="session")
def private_registry(scratch):
    """The same, but it wants its `login`."""
    with oci.registry(scratch, login=("robot", "registry-pass-7f3a")) as running:
        yield running


@pytest.fixture(scope="session")
def busybox_image():
    return oci.busybox()


@pytest.fixture(scope="session")
def busybox_archive(busybox_image, scratch):
    return busybox_image.archive(scratch / "busybox.tar", "busybox:latest")


@pytest.fixture(scope="session")
def busybox(busybox_image, registry):
    """Its reference in `registry`."""
    return registry.push(busybox_image, "busybox:latest")


@pytest.fixture(scope="session")
def debian_image():
    """Unpacking it takes seconds: prefer BusyBox."""
    return oci.debian()


@pytest.fixture(scope="session")
def debian(debian_image, registry):
    """Its reference in `registry`."""
    return registry.push(debian_image, "debian:12")


@pytest.fixture(scope="session")
def cluster_pods(scratch):
    with pods.running(scratch) as running:
        yield running


@pytest.fixture(params=settings.TIERS)
def tier(request):
    """With pods, the test is on the cluster's network, where its mocks then listen too."""
    with contextlib.ExitStack() as held:
        if request.param == "kubernetes":
            held.enter_context(request.getfixturevalue("cluster_pods").namespace.cluster.joined())
        yield request.param


@pytest.fixture
def identity(request, scratch):
    with identities.assume(request.param, scratch) as assumed:
        yield assumed


@pytest.fixture(scope="session")
def has_cgroups(programs, scratch):
    """What the caller's boxes get, which only hutch can tell."""

    @functools.cache
    def ask():
        with identities.assume("caller", scratch) as caller:
            installation = Hutch(caller, "container", programs, scratch)
            try:
                return installation.create().show()["enforced"]["memory"] == "cgroup"
            finally:
                installation.close()

    return ask


@pytest.fixture
def hutch(request, identity, tier, programs, scratch, has_cgroups):
    """A new installation, which must leave nothing behind."""
    marks = {mark.name for mark in request.node.iter_markers()}
    if identity.name == "caller":
        if "as_root" in marks:
            settings.unavailable("needs root")
        if "cgroups" in marks and not has_cgroups():
            settings.unavailable("this user has no delegated cgroup")
        if "no_cgroups" in marks and has_cgroups():
            pytest.skip("this user has a delegated cgroup")
    if "static_guest" in marks or tier != "container":
        programs = request.getfixturevalue("static_programs")
    settings.deadline_now = settings.DEADLINE
    installation = Hutch(identity, "container" if tier == "kubernetes" else tier, programs, scratch)
    if tier == "kubernetes":
        installation.use_pods(request.getfixturevalue("cluster_pods"))
    # No valid name, so a test that asks for `base` by mistake pulls nothing from outside.
    installation.env["HUTCH_BASE_IMAGE"] = "not set by this test"
    if "full" in marks:
        installation.api.deadline = settings.LONG_DEADLINE
    if "no_spares" in marks and tier != "kubernetes":
        manifest(installation, "version: 1\ncapacity: {spares: 0}\n")
    yield installation
    installation.close()


@pytest.fixture
def api(hutch):
    """The API, with the daemon started."""
    hutch.daemon()
    return hutch.api


@pytest.fixture
def box(hutch):
    return hutch.create()


@pytest.fixture
def world(hutch):
    """Mocks for boxes to reach. It sets the caller's SSL_CERT_FILE, so ask for it before `box`."""
    outside = World(hutch)
    with outside.cleanup:
        yield outside
