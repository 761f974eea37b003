"""`make install`, the .deb and the wheel. tests/vm runs the .deb's service."""

import os
import shutil
import zipfile
from pathlib import Path

import pytest

from harness import oci, packages, readme
from harness.client_sets import client_set
from harness.packages import assert_runs_the_first_example, make, run
from harness.settings import BUILD, PROGRAMS, REPO, SYSTEM_PATH, need

pytestmark = [pytest.mark.one_tier, pytest.mark.unsanitized]

INSTALL = ("dpkg", "--no-triggers", "--force-unsafe-io", "--install")
RESTRICT_USER_NAMESPACES = (
    "mount -t tmpfs tmpfs /proc/sys/kernel && "
    "echo 1 >/proc/sys/kernel/apparmor_restrict_unprivileged_userns"
)


def files_in(top):
    return {str(path.relative_to(top)) for path in top.rglob("*") if not path.is_dir()}


@pytest.fixture
def machine(hutch):
    """Runs a command on a throwaway machine, and returns its output."""
    with packages.throwaway_machine(hutch) as enter:

        def call(*argv):
            done = hutch.program(*enter, *argv)
            assert done.code == 0, done.out + done.err
            return done.out

        call.enter = enter
        yield call


@pytest.mark.as_root
def test_make_demo_runs_the_example(hutch):
    # MAKE=true leaves the build alone: other tests are using it.
    done = make("demo", "MAKE=true", f"BUILD={BUILD}", f"TMPDIR={hutch.work}")
    assert "| **Total** | 12 | 310 | 2,367.00 |" in done.stdout
    assert os.listdir(hutch.work) == []


def test_an_installation_can_be_moved_and_removed(hutch):
    packages.install(f"DESTDIR={hutch.top}/staged", "PREFIX=/opt/a prefix")
    prefix = (hutch.top / "staged/opt/a prefix").rename(hutch.top / "moved here")
    assert_runs_the_first_example(hutch, prefix)

    (prefix / "bin/another-program").touch()
    make("uninstall", f"PREFIX={prefix}")
    assert files_in(prefix) == {"bin/another-program"}


@pytest.mark.once
def test_a_build_without_hutch_pod_installs_and_says_so(hutch):
    prefix, build = hutch.top / "prefix", hutch.top / "build"
    build.mkdir()
    for name in PROGRAMS:
        (build / name).symlink_to(BUILD / name)
    (build / "hutch-pod").symlink_to(BUILD / "hutch-guest")
    assert packages.install(f"PREFIX={prefix}", build=build).stderr == ""
    whole = files_in(prefix)

    (build / "hutch-pod").unlink()
    assert "hutch-pod" in packages.install(f"PREFIX={prefix}", build=build).stderr
    assert whole - files_in(prefix) == {"libexec/hutch/hutch-pod"}
    assert_runs_the_first_example(hutch, prefix)
    listing = run("dpkg-deb", "--contents", packages.deb(hutch.top, build)).stdout
    assert "/hutch-guest\n" in listing and "/hutch-pod\n" not in listing


@pytest.mark.as_root
def test_the_deb_installs_runs_and_goes_without_trace(hutch, machine):
    package = packages.deb(hutch.top)
    machine(*INSTALL, package)
    assert_runs_the_first_example(hutch, Path("/usr"), *machine.enter)
    assert machine("dpkg", "--verify", "hutch") == ""
    if shutil.which("systemd-analyze", path=SYSTEM_PATH):
        machine("systemd-analyze", "verify", "--man=no", "hutch.service")
    ours = ("find", "/etc", "/run", "-name", "*hutch*")
    assert machine(*ours) == "", "a service is enabled, or an old AppArmor has the profile"

    # Now as on Ubuntu 24.04.
    machine("sh", "-c", "mkdir -p /etc/apparmor.d/abi && touch /etc/apparmor.d/abi/4.0")
    machine(*INSTALL, package)
    (profile,) = machine(*ours).split()
    shipped = machine("cat", profile)
    assert '"/usr/libexec/hutch/hutch-launcher" flags=(unconfined) {\n  userns,\n}' in shipped
    machine("rm", profile)
    machine("unshare", "--mount", "sh", "-c", f"{RESTRICT_USER_NAMESPACES} && hutch doctor --fix")
    assert machine("cat", profile) == shipped

    machine("dpkg", "--no-triggers", "--purge", "hutch")
    told = machine("cat", "/run/apparmor.log").splitlines()
    assert told == [f"{option} {profile}" for option in ("--replace", "-r", "--remove")]
    assert machine(*ours) == ""
    assert machine("find", hutch.top / "layers/usr", "-name", "*hutch*", "!", "-type", "c") == ""


@pytest.mark.full
@pytest.mark.as_root
def test_lintian_and_apparmor_4_accept_the_deb(hutch):
    need("lintian", "mmdebstrap")
    package, root = packages.deb(hutch.top), hutch.top / "debian-13"
    # The maintainer is whoever builds it, who may have no address.
    run("lintian", "--fail-on=error,warning", "--suppress-tags=bogus-mail-host", package)

    source = next(x for x in oci._debian_sources() if " bookworm " in x)
    bootstrap = ("mmdebstrap", "--variant=extract", "--include=apparmor", "trixie", root)
    run("unshare", "--mount", *bootstrap, source.replace(" bookworm ", " trixie "))
    run("dpkg-deb", "--extract", package, root)
    (profile,) = root.glob("usr/share/hutch/apparmor/*")
    # That root lacks the links /lib and /lib64.
    loader = next(root.glob("usr/lib/*/ld-linux*")).relative_to(root)
    parser = ("chroot", root, f"/{loader}", "/usr/sbin/apparmor_parser", "--skip-kernel-load", "-K")
    compiled = run(*parser, "--names", f"/{profile.relative_to(root)}").stdout
    assert compiled.split() == [profile.name]
    run(*parser, "--kernel-features=/etc/apparmor.d/abi/4.0", f"/{profile.relative_to(root)}")


@pytest.mark.full
@pytest.mark.as_root
def test_a_clone_builds_and_installs_in_every_way(hutch, machine):
    clone, prefix = hutch.top / "clone", hutch.top / "prefix"
    run("git", "clone", "-q", packages.git_url(hutch.top / "origin"), clone)
    make(
        "install", "deb", "wheel", f"PREFIX={prefix}", "MESON_FLAGS=-Dtests=disabled", source=clone
    )
    assert run("git", "status", "--porcelain", cwd=clone).stdout == ""
    run("meson", "install", "-C", clone / "build", "--destdir", hutch.top / "by-meson")
    assert files_in(hutch.top / "by-meson/usr/local") == files_in(prefix)
    (package,), (wheel,) = clone.glob("build/*.deb"), clone.glob("build/*.whl")
    package, wheel = shutil.move(package, hutch.top), shutil.move(wheel, hutch.top)
    shutil.rmtree(clone)

    assert_runs_the_first_example(hutch, prefix)
    machine(*INSTALL, package)
    assert_runs_the_first_example(hutch, Path("/usr"), *machine.enter)
    run("/usr/bin/python3", "-m", "venv", hutch.top / "venv")
    run(hutch.top / "venv/bin/pip", "install", wheel)
    assert_runs_the_python_example(hutch, hutch.top / "venv/bin/python", PATH=f"{prefix}/bin")


def assert_runs_the_python_example(hutch, python, **env):
    done = hutch.program(python, "-c", readme.blocks("python")[0], env=env)
    assert (done.code, done.out.strip()) == (0, "3 plan.txt"), done.err


@pytest.mark.clients
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_sdk_installs_from(hutch, origin):
    python, target = client_set("sdk").python, hutch.top / "site"
    pip = ("/usr/bin/python3", "-m", "pip", "--python", python, "--quiet")
    offline = ("--no-index", "--no-deps", "--no-build-isolation")
    if origin == "wheel":
        run(*pip, "wheel", *offline, "--wheel-dir", hutch.top, REPO / "sdk/python")
        (source,) = hutch.top.glob("*.whl")
        version = hutch("--version").out.split()[1]
        assert source.name == f"hutch_sandbox-{version}-py3-none-any.whl"
        with zipfile.ZipFile(source) as wheel:
            assert "hutch/py.typed" in wheel.namelist()
            (licence,) = (name for name in wheel.namelist() if name.endswith("/LICENSE"))
            assert wheel.read(licence) == (REPO / "LICENSE").read_bytes()
    else:
        url = packages.git_url(hutch.top / "origin", "sdk")
        source = f"git+{url}#subdirectory=sdk/python"
    run(*pip, "install", *offline, "--no-compile", "--target", target, source)
    env = {"PATH": os.fspath(hutch.programs), "PYTHONPATH": os.fspath(target)}
    assert_runs_the_python_example(hutch, python, **env)
