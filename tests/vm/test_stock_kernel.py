"""hutch on what most users have: a distribution's kernel, systemd, cgroup v2 and AppArmor.

The machine boots once. The smoke set's own reports stay in BUILD/vm-results, where `make test`
adds them to its total.
"""

import json
import os
import re
from xml.etree import ElementTree

import pytest

import machine

RESULTS = machine.BUILD / "vm-results"
FULL = int(os.environ.get("HUTCH_TEST_FULL") == "1")
JOB = f"""
uname -r >/results/kernel
cat /proc/1/comm >/results/init
stat --file-system --format=%T /sys/fs/cgroup >/results/cgroupfs
tests/vm/apparmor
login-as root 'HUTCH_TEST_FULL={FULL} tests/vm/smoke' >/results/root.log 2>&1 &
login-as tester 'HUTCH_TEST_FULL={FULL} tests/vm/smoke'
wait
cat /results/root.log
journalctl --no-pager >/results/journal.log
"""


@pytest.fixture(scope="module")
def result():
    """Reads a file that the job left."""
    if reason := machine.obstacle():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)
    with open(machine.BUILD / "vm-output.log", "w+b") as output:
        try:
            machine.run(JOB.encode(), RESULTS, timeout=1200 + 1200 * FULL, output=output)
        finally:
            output.seek(0)
            transcript = output.read().decode(errors="replace")
            print(transcript[-20000:])

    def read(name):
        assert (RESULTS / name).exists(), f"the job did not leave {name}"
        return (RESULTS / name).read_text().strip()

    return read


@pytest.fixture(autouse=True)
def show_logs(result):
    """pytest shows what is printed here only for a test that fails."""
    print(machine.console_tail(RESULTS))
    for log in [*sorted(RESULTS.glob("*.daemon.log")), machine.BUILD / "vm-output.log"]:
        print(f"--- the end of {log}\n{log.read_text(errors='replace')[-6000:]}")


def test_the_machine_is_linux_6_1_with_systemd_and_cgroup_v2(result):
    assert result("kernel").startswith("6.1.")
    assert result("init") == "systemd"
    assert result("cgroupfs") == "cgroup2fs"


def test_apparmor_enforces_and_denies_hutch_nothing(result):
    assert result("apparmor.enabled") == "Y"
    assert "localhost" in result("canary.out")
    assert "/etc/hostname: Permission denied" in result("canary.out")
    denied = re.findall(r'apparmor="DENIED".* profile="(.*?)"', result("journal.log"))
    assert set(denied) == {"canary"}


def test_apparmor_3_refuses_the_profile_and_none_is_left_behind(result):
    assert result("apparmor-3.status") == "125"
    assert "AppArmor 4 or later" in result("apparmor-3.out")
    assert result("apparmor-3.files") == ""


@pytest.mark.parametrize("user", ["root", "tester"])
def test_apparmor_4_loads_the_profile_and_boxes_run_under_it(result, user):
    assert result("apparmor-4.status") == "0", result("apparmor-4.out")
    label = result("apparmor-4.files").removeprefix("/etc/apparmor.d/") + " (unconfined)"
    assert label in result("apparmor.profiles").splitlines()
    processes = [line.split(maxsplit=1) for line in result(f"{user}.labels").splitlines()]
    assert {"hutch-launcher", "hutchd", "hutch-gate"} <= {x for x, y in processes if y == label}
    assert ["ps", "unconfined"] in processes
    assert result(f"{user}.box.label") == label


@pytest.mark.parametrize("user", ["root", "tester"])
def test_limits_are_enforced_by_a_cgroup_in_a_scope(result, user):
    enforced = json.loads(result(f"{user}.box.json"))["enforced"]
    assert enforced["rootless"] == (user != "root")
    assert [enforced[limit] for limit in ("cpus", "memory", "pids")] == ["cgroup"] * 3
    assert int(result(f"{user}.memory.max")) == 256 << 20
    cgroup = result(f"{user}.cgroup")
    assert ".scope/" in cgroup
    assert "/session-" not in cgroup, "the box would end with the login session"
    assert ("/user@1000.service/" in cgroup) == (user != "root")


def test_storage_falls_back_to_an_image_without_simple_quotas(result):
    enforced = json.loads(result("root.box.json"))["enforced"]
    assert (enforced["storage"], enforced["disk"]) == ("image", "quota")


@pytest.mark.parametrize("user", ["root", "tester"])
def test_the_smoke_set_passes(result, user):
    cases = list(ElementTree.fromstring(result(f"{user}.xml")).iter("testcase"))
    failed = [c.get("name") for c in cases if {"failure", "error"} & {part.tag for part in c}]
    assert failed == []
    assert any(case.find("skipped") is None for case in cases), "no test ran"
