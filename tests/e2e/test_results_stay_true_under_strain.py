import pytest

from harness import host
from harness.box import FOREVER
from harness.settings import until
from harness.tiers import live_mounts

# Bounded by the box's process limit, and by its own clock should that not hold.
FORK_AND_SPIN = """
import os, time
end = time.time() + 60
for _ in range(8):
    try:
        os.fork()
    except BlockingIOError:
        pass
while time.time() < end:
    pass
"""


@pytest.mark.cgroups
def test_an_oom_kill_is_put_down_to_the_command_that_caused_it(hutch):
    box = hutch.create("--memory", "256m")
    box.ok("mkfifo go")
    hog = box.start("read -r _ <go; python3 -c 'b\"x\" * (512 << 20)'; exit 0")
    bystander = box.start("until [ -e done ]; do sleep 0.1; done")
    box.ok("echo >go")
    assert box.result(hog)["reason"] == "oom"
    box.write("done", b"")
    assert box.result(bystander)["reason"] == "exited"


def test_an_exec_that_outlasts_its_box_keeps_its_result_and_output(box):
    box.api.post(f"{box.url}/renew", {"ttl": 2})
    result = box.exec(["yes"])
    assert (result["reason"], result["exit_code"]) == ("expired", 124)
    assert result["stdout"].startswith("y\ny\n")


@pytest.mark.cgroups
@pytest.mark.unsanitized
def test_a_command_that_starves_the_guest_can_still_be_killed(hutch):
    memory = "1g" if hutch.tier == "gvisor" else "128m"  # where each fork copies megabytes
    box = hutch.create("--cpus", "0.5", "--memory", memory, "--pids", "128")
    server = box.start(FOREVER)
    crowd = box.start(["python3", "-c", FORK_AND_SPIN])
    box.until_limit_hit("pids")
    box.api.call("DELETE", crowd)
    assert box.result(crowd)["reason"] in ("signaled", "oom")
    assert box.exec(["pgrep", "-c", "python3"])["stdout"] == "0\n"
    assert box.api.get(server)["state"] == "running"


@pytest.mark.tiers("container", why="the host cannot stop a sandbox's guest alone")
def test_a_kill_and_a_timeout_take_effect_without_the_guest(hutch):
    box = hutch.create()
    survivor = box.start(["sleep", "86401"])
    timed = box.start(["sleep", "86402"], timeout=2)
    killed = box.start(["sleep", "86403"])
    (guest,) = host.named("guest")
    with host.stopped(guest), box.api.connect() as connection:
        connection.sendall(f"DELETE {killed} HTTP/1.1\r\nHost: hutch\r\n\r\n".encode())
        until(
            "both are dead", lambda: not any(host.running("sleep", n) for n in ("86402", "86403"))
        )
        assert host.running("sleep", "86401")
    assert box.result(timed)["reason"] == "timeout"
    assert box.result(killed)["reason"] == "signaled"
    assert box.api.get(survivor)["state"] == "running"


@pytest.mark.rootless
def test_what_cannot_be_stored_is_not_acknowledged(hutch):
    box = hutch.create()
    before = box.api.post(f"{box.url}/renew", {"ttl": "2h"})["expires_at"]
    daemon = hutch.daemon()
    assert hutch.program("prlimit", f"--pid={daemon['pid']}", "--fsize=1").code == 0
    assert box.api.refused("POST", f"{box.url}/renew", {"ttl": "3h"}) == (500, "io_error")
    assert host.has_ended(daemon["pid"])
    assert hutch("inspect", box.id, "--json").json["expires_at"] == before
    assert box.ok("echo alive") == "alive\n"


@live_mounts
def test_a_tree_with_a_setuid_program_is_not_mounted_writable(hutch):
    program = hutch.plant("tree/deep/program", "#!/bin/sh\n", 0o755)
    hutch("run", "--mount", "tree:/mnt/tree:rw", "--", "true")
    program.chmod(0o4755)
    hutch.refused("run", "--mount", "tree:/mnt/tree:rw", "--", "true", mentions="setuid")
    hutch("run", "--mount", "tree:/mnt/tree", "--", "true")


@pytest.mark.as_root
def test_root_can_add_a_user(hutch):
    box = hutch.create("--root")
    assert box.ok("sudo useradd -m extra && sudo -u extra id -un") == "extra\n"


@pytest.mark.rootless
def test_an_unused_home_can_be_deleted_by_its_owner(hutch):
    hutch("run", "--", "true")
    hutch.stop_daemon()
    assert hutch.program("rm", "-rf", hutch.home).code == 0
    assert not hutch.home.exists()
