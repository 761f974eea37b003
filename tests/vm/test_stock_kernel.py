"""hutch on what most users have: a distribution's kernel, systemd and cgroup v2.

The machine boots once. The smoke set's own reports stay in BUILD/vm-results, where `make test`
adds them to its total.
"""

import json
import os
from xml.etree import ElementTree

import pytest

import machine

RESULTS = machine.BUILD / "vm-results"
JOB = b"""
uname -r >/results/kernel
cat /proc/1/comm >/results/init
stat --file-system --format=%T /sys/fs/cgroup >/results/cgroupfs
login-as root tests/vm/smoke >/results/root.log 2>&1 &
login-as tester tests/vm/smoke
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
            machine.run(JOB, RESULTS, timeout=1200, output=output)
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
