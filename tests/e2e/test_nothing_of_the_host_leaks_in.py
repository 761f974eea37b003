import errno
import os
import socket
from pathlib import Path

import pytest

from harness import host

CONNECT = """
import errno, socket, sys
family, address = socket.AF_UNIX, sys.argv[1].replace("@", "\\0")
if address.isdigit():
    family, address = socket.AF_INET, ("127.0.0.1", int(address))
print(errno.errorcode.get(socket.socket(family).connect_ex(address), "connected"))
"""
OPEN = """
import errno, os, sys
try:
    os.open(sys.argv[1], getattr(os, sys.argv[2]))
    print("opened")
except OSError as error:
    print(errno.errorcode[error.errno])
"""
REFUSALS = ("EACCES\n", "EPERM\n", "EROFS\n")
ALLOWED_CALLS = {"getpid", "inet_socket", "unix_socket", "route_netlink", "fork"}


def unix_listener(hutch, address):
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(address.replace("@", "\0"))
    listener.listen()
    hutch.identity.own(hutch.work)
    assert hutch.program("python3", "-c", CONNECT, address).out == "connected\n"
    return listener


def syscall_outcomes(text):
    return dict(line.split(" ", 1) for line in text.splitlines())


@pytest.mark.smoke
@pytest.mark.tiers("container", "microvm", why="gVisor's own /proc tells nothing of the host")
def test_commands_are_unprivileged_in_namespaces_of_their_own(hutch, box):
    status = host.parse_status(box.ok("cat /proc/self/status"))
    assert {status[f"Cap{kind}"] for kind in ("Inh", "Prm", "Eff", "Amb")} == {"0" * 16}
    assert (status["NoNewPrivs"], status["Seccomp"]) == ("1", "2")
    kinds = ("user", "mnt", "pid", "ipc", "uts", "net", "cgroup")
    for kind in kinds if hutch.tier == "container" else ():  # another kernel's numbers say nothing
        link = f"/proc/self/ns/{kind}"
        assert box.ok(["readlink", link]).strip() != os.readlink(link)
    assert "hutchd" not in box.ok("ps -eo comm")
    assert "hutch-" not in box.ok("cat /proc/self/cgroup")


@pytest.mark.smoke
@pytest.mark.tier_smoke
def test_host_files_and_listeners_are_out_of_reach(hutch):
    secret, granted = hutch.plant("secret", "planted"), hutch.plant("granted", "granted")
    box = hutch.create("--in", granted)
    assert box.ok("cat /in/granted") == "granted"
    of_the_system = () if hutch.pods else ("/etc/shadow", "/var/lib/dpkg/lock")  # an image's own
    for path in secret, hutch.home, *of_the_system, "/etc/ssh", "/dev/kmsg":
        box.fails(["test", "-e", str(path)])
    assert box.ok("find /tmp /run /root /home /mnt /dev/shm ! -type d 2>/dev/null; true") == ""
    assert box.ok("find /dev -type b") == ""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = str(listener.getsockname()[1])
        assert hutch.program("python3", "-c", CONNECT, port).out == "connected\n"
        assert box.python(CONNECT, port) == "ECONNREFUSED\n"


@pytest.mark.one_tier
@pytest.mark.once
def test_a_box_has_the_settings_that_its_programs_need(box):
    pythons = sorted(path.name for path in Path("/etc").glob("python3*"))
    assert pythons
    assert sorted(box.ok("cd /etc; echo python3*").split()) == pythons
    assert box.ok("cat /proc/sys/net/ipv4/tcp_congestion_control") == "reno\n"


def test_the_only_live_interface_is_loopback_and_boxes_do_not_share_it(hutch, box):
    assert box.ok("tail -n+2 /proc/net/route | cut -f1 | grep -vx lo; true") == ""
    assert box.ok("tail -n+3 /proc/net/dev | cut -d: -f1").split() == ["lo"]
    server = box.start("exec python3 -um http.server 8000")
    box.until_printed(server, b"Serving")
    box.ok("touch mine /tmp/mine /dev/shm/mine")
    neighbour = hutch.create()
    assert box.python(CONNECT, "8000") == "connected\n"
    assert neighbour.python(CONNECT, "8000") == "ECONNREFUSED\n"
    assert neighbour.ok("find /workspace /tmp /dev/shm -name mine; pgrep python; true") == ""


def test_a_socket_in_a_granted_directory_is_no_way_out(hutch):
    data = hutch.plant("data/f", "granted").parent
    abstract = f"@{hutch.top.name}"
    with unix_listener(hutch, f"{data}/early"), unix_listener(hutch, abstract):
        box = hutch.create("--in", data)
        with unix_listener(hutch, f"{data}/late"):
            assert box.ok("cat /in/data/f") == "granted"
            for address in "/in/data/early", "/in/data/late", abstract, str(hutch.api.path):
                assert box.python(CONNECT, address) != "connected\n", address
        hutch.refused("run", "--in", data / "early", "--", "true")


def test_the_callers_environment_and_descriptors_stay_outside(hutch):
    with hutch.plant("secret", "planted").open() as secret:
        leaks = {"env": {"PLANTED": "planted-value"}, "pass_fds": [secret.fileno()]}
        environment = hutch("run", "-e", "GIVEN=yes", "--", "env", **leaks).out
        descriptors = hutch("run", "--", "ls", "/proc/self/fd", **leaks).out
    assert "GIVEN=yes" in environment
    assert "planted-value" not in environment
    assert str(hutch.top) not in environment
    assert descriptors.split() == ["0", "1", "2", "3"]  # the last is the listing's own
    daemon = hutch.daemon()
    for pid in daemon["pid"], daemon["launcher_pid"]:
        assert "planted-value" not in host.read(f"/proc/{pid}/environ")


def test_no_kind_of_command_inherits_a_descriptor(box):
    for fields in {}, {"shell": "main"}, {"tty": {"rows": 24, "cols": 80}}:
        assert box.ok("ls -1 /proc/self/fd", **fields).split() == ["0", "1", "2", "3"], fields


def assert_the_runtime_is_closed(box, **user):
    assert box.python(OPEN, "/proc/self/mem", "O_RDONLY", **user) == "opened\n"
    for pid in box.ok("pgrep -x guest").split()[:1]:
        refusals, names = REFUSALS, ["mem", "environ", "fd/3", "root"]
        if box.show()["isolation"] == "gvisor":
            # It hides less of a process. But a socket cannot be opened, and the rest is no secret.
            assert box.exec(f"cat /proc/{pid}/environ", **user)["stdout"] == ""
            refusals, names = (*REFUSALS, "ENXIO\n"), ["mem", "fd/3", "fd/4"]
        for name in names:
            assert box.python(OPEN, f"/proc/{pid}/{name}", "O_RDONLY", **user) in refusals, name
    for command in "chmod 777 /.hutch/guest", "rm -f /.hutch/guest", "mv /.hutch /moved":
        box.fails(command, **user)
    box.fails("touch /.hutch/bin/new", **user)


def test_the_guests_memory_descriptors_and_binary_are_closed(hutch, box):
    assert_the_runtime_is_closed(box)
    assert box.ok("cat /proc/1/comm") == ("pod\n" if hutch.pods else "guest\n")


@pytest.mark.as_root
def test_root_in_a_box_cannot_remount_unmask_or_raise_anything(hutch):
    data = hutch.plant("data/f", "granted").parent
    live = hutch.read_only(hutch.plant("live/f").parent)
    box = hutch.create("--root", "--in", data, *live, "--pids", "64")
    assert box.ok("id -u; touch /usr/allowed", user="root") == "0\n"
    if hutch.tier == "container":
        assert box.ok("cat /proc/self/uid_map").split()[1] != "0"
    assert_the_runtime_is_closed(box, user="root")
    for command in (
        "mount -o remount,rw,bind /in/data",
        "mount -o remount,rw,bind /in/live",
        "umount /in/data",
        "umount /proc/meminfo",
        "mount -t tmpfs none /tmp",
        "unshare --mount true",
        "touch /in/data/f",
        "touch /in/live/f",
        "mknod /tmp/device c 1 3",
        "prlimit --nofile=100:100 prlimit --nofile=200:200 true",
    ):
        assert box.fails(command, user="root"), command
    assert (data / "f").read_text() == "granted"
    if hutch.tier == "gvisor":
        return  # its /proc and /sys are its own, and lead to no setting of the host's
    # Opened, never written, in case the wall is not there.
    for path in "/proc/sys/kernel/core_pattern", "/proc/sys/vm/drop_caches", "/proc/meminfo":
        assert box.python(OPEN, path, "O_WRONLY", user="root") in REFUSALS, path
    assert box.ok("find /sys -type f -writable 2>/dev/null; true", user="root") == ""


def test_the_syscall_filter_refuses_what_ordinary_work_does_not_need(hutch, probe):
    box = hutch.create("--in", probe("syscalls"))
    assert host.parse_status(box.ok("cat /proc/self/status"))["Seccomp"] == "2"
    inside = syscall_outcomes(box.ok("/in/syscalls all"))
    assert {name for name, outcome in inside.items() if outcome == "ok"} == ALLOWED_CALLS
    assert inside["clone3"] == str(errno.ENOSYS)
    # The probe's socket type is invalid, so the kernel itself would say EINVAL to every family.
    refusals = set(map(str, [errno.EPERM, errno.ENOSYS, errno.EAFNOSUPPORT, errno.EPROTONOSUPPORT]))
    for name in inside.keys() - ALLOWED_CALLS:
        accepted = refusals | ({"killed"} if name.startswith("foreign_") else set())
        if (hutch.tier, name) == ("gvisor", "foreign_i386"):
            accepted.add(str(errno.EBADF))  # it is taken, and filtered, as the 64-bit writev
        assert inside[name] in accepted, name

    outside = syscall_outcomes(hutch.program(probe("syscalls"), "harmless").out)
    assert {outside[name] for name in ALLOWED_CALLS} == {"ok"}
    assert outside["clone3"] == str(errno.EINVAL)
    assert outside["terminal_injection"] == str(errno.ENOTTY)


@pytest.mark.as_root
def test_the_syscall_filter_binds_root_too(hutch, probe):
    box = hutch.create("--root", "--in", probe("syscalls"))
    assert host.parse_status(box.ok("sudo cat /proc/self/status"))["Seccomp"] == "2"
    assert box.ok("sudo /in/syscalls all") == box.ok("/in/syscalls all")


@pytest.mark.as_root
@pytest.mark.tiers("container", why="a sandbox's ids are its own kernel's")
def test_each_box_has_host_ids_of_its_own(hutch):
    maps = [hutch.create().ok("cat /proc/self/uid_map").split() for _ in range(2)]
    (first, size), (second, _) = sorted((int(m[1]), int(m[2])) for m in maps)
    assert 65535 < first <= second - size
