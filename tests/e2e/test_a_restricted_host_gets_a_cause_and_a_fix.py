import subprocess
from pathlib import Path

import pytest

from harness.settings import need

pytestmark = pytest.mark.one_tier

# Only ever run inside a new user namespace, where the setting is that namespace's own.
LIMIT_NAMESPACES = 'echo "$0" >/proc/sys/user/max_user_namespaces && exec "$@"'


def in_user_namespace(hutch, allowed):
    """A wrapper that keeps the caller's ids and rights, and allows so many more namespaces."""
    need("unshare", "nsenter", "setpriv")
    limit = ["sh", "-c", LIMIT_NAMESPACES, str(allowed)]
    if not hutch.identity.is_root:
        drop = ["setpriv", "--ambient-caps=-all", "--inh-caps=-all"]
        return ["unshare", "--user", "--map-current-user", "--keep-caps", *limit, *drop]
    argv = ["unshare", "--user", "sh", "-c", "echo; exec cat"]
    holder = hutch.spawn_program(argv, stdin=subprocess.PIPE)
    assert holder.stdout.readline() == b"\n"
    for name in "uid_map", "gid_map":
        ids = [line.split() for line in Path("/proc/self", name).read_text().splitlines()]
        Path(f"/proc/{holder.pid}/{name}").write_text("".join(f"{x} {x} {n}\n" for x, _, n in ids))
    return ["nsenter", "--user", "--target", str(holder.pid), *limit]


def assert_refused_and_diagnosed(hutch, cause):
    hutch.refused("run", "--", "true", mentions=cause)
    hutch.assert_no_box_remains()
    doctor = hutch("doctor", code=None)
    assert doctor.code != 0
    assert cause in doctor.out + doctor.err


def test_forbidden_user_namespaces_are_named(hutch):
    hutch.wrapper = in_user_namespace(hutch, allowed=0)
    assert_refused_and_diagnosed(hutch, "max_user_namespaces")


def test_a_user_namespace_that_allows_more_is_enough(hutch):
    hutch.wrapper = in_user_namespace(hutch, allowed=100)
    done = hutch("run", "--", "echo", "ran", code=None)
    if hutch.identity.is_root and done.code:
        # A namespace's root cannot make id-mapped mounts of the host's file systems.
        done.assert_refusal()
        assert "max_user_namespaces" not in done.err
    else:
        assert (done.code, done.out) == (0, "ran\n"), done.err


def test_refused_mounts_are_named(hutch, probe):
    hutch.wrapper = [str(probe("without_mounts"))]
    assert_refused_and_diagnosed(hutch, "mount")


@pytest.mark.as_root
def test_root_without_cap_sys_admin_works_or_is_told_why_not(hutch):
    need("setpriv")
    hutch.wrapper = ["setpriv", "--bounding-set=-sys_admin", "--inh-caps=-sys_admin"]
    done = hutch("run", "--", "id", "-u", code=None)
    if done.code:
        done.assert_refusal("CAP_SYS_ADMIN")
    else:
        assert done.out == "1000\n"
    hutch.assert_no_box_remains()
