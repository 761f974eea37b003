import errno
import hashlib
import os
import shutil
import signal
import struct
import subprocess
from pathlib import Path

import pytest

from harness import host, oci
from harness.box import FOREVER
from harness.settings import MIB, SYSTEM_PATH, need, until

pytestmark = pytest.mark.sandboxes("microvm")

QEMU = "qemu-system-x86"
SPARE = "/usr/bin/unsquashfs"  # a place that a private mount can cover
HOST_DIRS = ("usr", "bin", "sbin", "lib", "lib32", "lib64", "libx32")
CAP_DAC_READ_SEARCH = 2


def check(hutch, name, *options):
    checks = hutch("doctor", "--json", *options).json["checks"]
    return next(row for row in checks if row["name"] == name)


def refused_cleanly(hutch, *options, mentions):
    hutch.refused("run", *options, "--", "true", mentions=mentions)
    hutch.assert_no_box_remains()
    assert [x for x in hutch.home.glob("templates/*") if not (x / "note").exists()] == []


def after_mounting(hutch, command):
    """The daemon, which must not be running yet, gets a mount namespace of its own."""
    need("unshare")
    script = f'{command} && exec "$@"'
    hutch.wrapper = ["unshare", "--mount", "--propagation=private", "sh", "-c", script, "sh"]
    hutch.daemon()
    hutch.wrapper = []


def test_doctor_tells_which_tiers_work(hutch):
    assert check(hutch, "gvisor", *hutch.isolation("gvisor"))["detail"].endswith("ran a box")
    row = check(hutch, "microvm")
    assert "QEMU" in row["detail"]
    if hutch.emulated:
        assert (row["status"], "--emulate" in row["fix"]) == ("warn", True)
        refused_cleanly(hutch, "--isolation", "microvm", mentions="--emulate")
    else:
        assert row["status"] == "ok"
    assert (
        hutch("kernel", "show", "--json").json["release"]
        in check(hutch, "microvm kernel")["detail"]
    )


def test_a_missing_qemu_or_runsc_is_named_with_its_package(hutch):
    hutch.env |= {"HUTCH_QEMU": "/nowhere/qemu", "HUTCH_RUNSC": "/nowhere/runsc"}
    for tier, package in ("microvm", "qemu-system-x86"), ("gvisor", "runsc"):
        refused_cleanly(hutch, *hutch.isolation(tier), mentions=f"install {package}")
        row = check(hutch, tier)
        assert (row["status"], f"install {package}" in row["fix"]) == ("warn", True)
    hutch("run", "--isolation", "container", "--", "true")


@pytest.mark.as_root
def test_a_missing_mksquashfs_is_named_with_its_package(hutch):
    hide = f"mount --bind /dev/null {shutil.which('mksquashfs', path=SYSTEM_PATH)}"
    after_mounting(hutch, hide)
    refused_cleanly(hutch, mentions="squashfs-tools")
    hutch.wrapper = ["nsenter", f"--mount=/proc/{hutch.daemon()['launcher_pid']}/ns/mnt"]
    assert "squashfs-tools" in check(hutch, "microvm")["fix"]


def take_kernel_away(hutch):
    """apt then knows of one, and fetches it from ~/kernel.deb."""
    (hutch.home / "kernel").rename(hutch.work / "kernel")
    hutch.plant("bin/apt-cache", "#!/bin/sh\necho; echo Depends: linux-image-9", 0o755)
    hutch.plant("bin/apt-get", "#!/bin/sh\ncp ~/kernel.deb .", 0o755)
    hutch.env["PATH"] = f"{hutch.work}/bin:{SYSTEM_PATH}"


def test_a_kernel_that_cannot_be_had_is_an_error(hutch):
    take_kernel_away(hutch)
    assert "none yet" in check(hutch, "microvm kernel")["detail"]
    assert hutch.api.refused("POST", "/v1/boxes", {}) == (422, "no_kernel")
    assert "cannot fetch linux-image-9" in hutch("run", "--", "true", code=125).notes[-1]
    hutch.assert_no_box_remains()


@pytest.mark.full
def test_the_first_microvm_fetches_a_kernel(hutch):
    take_kernel_away(hutch)
    control = "Package: k\nVersion: 1\nArchitecture: all\nMaintainer: a\nDescription: b\n"
    hutch.plant("kernel/DEBIAN/control", control)
    names = {hutch.work / "kernel/image": "vmlinuz"}
    names |= {each: each.name.partition("-")[2] for each in hutch.work.glob("kernel/modules/*")}
    # Copies, since tar takes another test's new link to a file for a change.
    for link, name in names.items():
        link.with_name(name).write_bytes(link.read_bytes())
        link.unlink()
    subprocess.run(["dpkg-deb", "-Znone", "-b", "kernel"], cwd=hutch.work, check=True)
    first = hutch("run", "--in", hutch.plant("data", "x"), "--", "uname", "-r")
    assert first.out == (hutch.work / "kernel/release").read_text()
    assert "fetching the distribution's kernel" in first.err
    assert "fetching" not in hutch("run", "--", "true").err


def test_a_kernel_without_its_drivers_is_an_error(hutch):
    hutch("kernel", "prepare", hutch.home / "kernel/image")
    refused_cleanly(hutch, mentions="QEMU")


@pytest.mark.full
def test_a_guest_that_never_boots_is_given_up(hutch):
    image = bytearray((hutch.home / "kernel/image").read_bytes())
    if not image.startswith(b"\x7fELF"):
        pytest.skip("the kernel could not be unpacked")
    entry = struct.unpack_from("<I", image, image.index(struct.pack("<I4s", 18, b"Xen")) + 8)[0]
    table, count = struct.unpack_from("<Q16xH", image, 32)
    segments = [struct.unpack_from("<8xQ8xQQ", image, table + 56 * i) for i in range(count)]
    at = next(at + entry - start for at, start, size in segments if 0 <= entry - start < size)
    image[at : at + 3] = b"\xf4\xeb\xfd"  # halt, and halt again
    hutch("kernel", "prepare", hutch.plant("halting", bytes(image)))
    refused_cleanly(hutch, mentions="did not answer within")


def test_an_image_that_cannot_be_packed_is_refused(hutch, busybox_image):
    # The longest path that an image may have is too long for mksquashfs.
    image = busybox_image.plus([oci.file("/".join(["d" * 255] * 16))])
    hutch("image", "import", image.archive(hutch.top / "deep.tar", "deep"), "deep")
    hutch("run", "--isolation", "container", "--image", "deep", "--", "true")
    refused_cleanly(hutch, "--image", "deep", mentions="cannot make a microVM's disk of the image")
    assert list(hutch.home.glob("vm/tree-*")) == []


@pytest.mark.no_spares
def test_a_killed_qemu_is_infrastructure(hutch):
    client = hutch.spawn("run", "--json", "--", *FOREVER.split())
    hutch.until_box_runs(*FOREVER.split())
    (qemu,) = host.named(QEMU)
    host.kill(qemu)
    done = hutch.finish(client)
    assert (done.code, done.json["reason"]) == (125, "infrastructure")
    hutch.assert_no_box_remains()
    hutch("run", "--", "true")


STRICT_QEMU = """#!/usr/bin/python3 -IS
import os, stat, sys
for word in sys.argv:
    if word.startswith("fd:") and stat.S_ISREG(os.fstat(int(word[3:])).st_mode):
        sys.exit("fd: migration to a file is not supported. Use file: instead.")
os.execv({0!r}, [{0!r}, *sys.argv[1:]])
"""


def test_a_machine_resumes_in_a_qemu_that_takes_no_file_as_its_stream(hutch):
    """As from 11.0 on."""
    script = STRICT_QEMU.format(shutil.which("qemu-system-x86_64", path=SYSTEM_PATH))
    hutch.env["HUTCH_QEMU"] = str(hutch.plant("qemu", script, 0o755))
    assert hutch("run", "--", "echo", "resumed").out == "resumed\n"


def test_qemu_has_no_rights_no_network_and_no_host_files(hutch, box):
    (qemu,) = host.named(QEMU)
    status = host.status(qemu)
    assert set(status["Uid"].split()) != {"0"}
    assert {status[f"Cap{kind}"] for kind in ("Prm", "Eff", "Bnd", "Amb")} == {"0" * 16}
    assert (status["NoNewPrivs"], status["Seccomp"]) == ("1", "2")
    argv = host.read(f"/proc/{qemu}/cmdline").split("\0")
    assert argv[argv.index("-sandbox") + 1].startswith("on,")
    assert int(status["Seccomp_filters"]) > int(host.status(int(status["PPid"]))["Seccomp_filters"])
    assert [
        x.split(":")[0].strip() for x in host.read(f"/proc/{qemu}/net/dev").splitlines()[2:]
    ] == ["lo"]
    mounted = {
        x.split()[4].split("/")[1] for x in host.read(f"/proc/{qemu}/mountinfo").splitlines()
    }
    assert "usr" in mounted
    assert not mounted & {"home", "root", "var", "run", "sys"}
    assert "-nodefaults" in argv
    devices = {argv[i + 1].split(",")[0] for i, word in enumerate(argv) if word == "-device"}
    assert devices == {"virtio-serial-device", "virtserialport", "virtio-blk-device"}
    assert box.ok("tail -n +3 /proc/net/dev | cut -d: -f1").split() == ["lo"]


def fingerprint(directory):
    """Of each file's size and of the parts that are no holes."""
    digest = hashlib.blake2b()
    for path in sorted(x for x in directory.iterdir() if x.name != "host"):
        with path.open("rb", buffering=0) as file:
            end, size = 0, path.stat().st_size
            while end < size:
                try:
                    start = file.seek(end, os.SEEK_DATA)
                except OSError:
                    break
                end = min(file.seek(start, os.SEEK_HOLE), start + 4 * MIB)
                digest.update(
                    b"%d %d" % (size, start) + os.pread(file.fileno(), end - start, start)
                )
    return digest.hexdigest()


@pytest.mark.as_root
def test_a_child_cannot_alter_its_template(hutch, box):
    (qemu,) = host.named(QEMU)
    ram = Path(f"/proc/{qemu}/root/origin/ram")
    (template,) = [x.parent for x in hutch.home.glob("templates/*/ram") if x.samefile(ram)]
    before = fingerprint(template)
    box.ok("head -c 4M /dev/urandom | tee /dev/shm/mark >mark && sync")

    # Not even root can write by the ways that QEMU has.
    maps = [x for x in host.read(f"/proc/{qemu}/maps").splitlines() if x.endswith("/origin/ram")]
    assert {x.split()[1][-1] for x in maps} == {"p"}
    held = [x for x in Path(f"/proc/{qemu}/fd").iterdir() if x.exists() and x.samefile(ram)]
    for path in [*ram.parent.iterdir(), *ram.parents[1].glob("vm/*"), *held]:
        with pytest.raises(OSError, match=os.strerror(errno.EROFS)):
            os.open(path, os.O_WRONLY)
    hutch("rm", box.id)
    assert fingerprint(template) == before
    assert hutch("run", "--", "ls", "/dev/shm", "/workspace").out.split() == [
        "/dev/shm:",
        "/workspace:",
    ]


def packed(disk):
    need("unsquashfs")
    listing = subprocess.check_output(["unsquashfs", "-d", "", "-l", disk], text=True)
    return set(listing.split("\n")) - {""}


@pytest.mark.as_root
def test_a_disk_of_inputs_has_only_what_the_box_may_read(hutch):
    top = hutch.plant("data/open", "x").parent
    hutch.plant("data/own", "y", 0o600)
    for name in "[a]*", "b\\", "#c\nd", "closed/e":
        hutch.plant(f"data/{name}", "secret", 0o644 if "/" in name else 0o600)
    (top / "closed").chmod(0o700)
    for name in "[a]*", "b\\", "#c\nd", "closed":
        os.chown(top / name, 77, 77)
    (top / "link").symlink_to(hutch.work)
    os.mkfifo(top / "fifo")
    box = hutch.create("--in", top)
    expected = {"/in", "/in/data", "/in/data/open", "/in/data/own", "/in/data/link"}
    assert packed(hutch.home / f"boxes/{box.id}/vm/inputs") == expected
    assert box.ok("cat /in/data/open /in/data/own") == "xy"


@pytest.mark.full
def test_the_hosts_disk_has_only_what_everyone_may_read(hutch, box):
    paths = packed(hutch.home / f"boxes/{box.id}/vm/host")
    assert "/programs/usr/bin/env" in paths
    search = "find /usr -xdev ! -type l ! -perm -o=r -prune -print"
    closed = subprocess.check_output(search.split(), text=True).splitlines()
    assert not paths & {f"/programs{path}" for path in closed}
    assert {x.split("/")[1] for x in paths} <= {"programs", "packages"}


def import_noise(hutch, busybox_image, size):
    image = busybox_image.plus(oci.Layer([oci.file("noise", os.urandom(size))], None))
    hutch("image", "import", image.archive(hutch.top / "noise.tar", "noise"), "noise")


@pytest.mark.as_root
def test_a_disk_with_no_room_is_an_error(hutch, busybox_image):
    import_noise(hutch, busybox_image, 30 * MIB)
    hutch.stop_daemon()
    hutch.env["HUTCH_STORAGE"] = "directory"
    hutch.wrapper = ["prlimit", f"--fsize={20 * MIB}:unlimited"]
    hutch.daemon()
    refused_cleanly(hutch, "--image", "noise", mentions="no room to make a microVM's disk")
    assert list(hutch.home.glob("vm/tree-*")) == []


@pytest.mark.as_root
def test_a_packing_is_confined_shared_and_leaves_nothing_if_cut_short(hutch, busybox_image):
    # It waits to be sent a signal, and then packs.
    real = shutil.which("mksquashfs", path=SYSTEM_PATH)
    waiting = f"""#!/bin/bash
        trap 'exec {SPARE} "$@"' USR1
        sleep 86400 <&0 >&- 2>&- 3>&- & wait"""
    stand_in = hutch.plant("mksquashfs", waiting, 0o755)
    after_mounting(hutch, f"mount --bind {real} {SPARE} && mount --bind {stand_in} {real}")
    import_noise(hutch, busybox_image, MIB)

    def start_packing():
        client = hutch.spawn("run", "--image", "noise", "--", "test", "-s", "/noise")
        (sleeper,) = until("it is packing", lambda: host.running("sleep", "86400"))
        return client, int(host.status(sleeper)["PPid"])

    client, packer = start_packing()
    status, root = host.status(packer), Path(f"/proc/{packer}/root")
    assert "0" not in status["Uid"].split()
    assert (int(status["CapBnd"], 16), status["Seccomp"]) == (1 << CAP_DAC_READ_SEARCH, "2")
    for kind in "user", "net", "pid", "mnt":
        assert os.readlink(f"/proc/{packer}/ns/{kind}") != os.readlink(f"/proc/self/ns/{kind}")
    assert {x.name for x in root.iterdir()} <= {"source", "proc", "etc", *HOST_DIRS}
    mounts = [x.split() for x in host.read(f"/proc/{packer}/mountinfo").splitlines()]
    assert [x[4] for x in mounts if not x[5].startswith("ro")] == ["/proc"]
    keeper = int(host.status(int(status["PPid"]))["PPid"])
    host.kill(keeper)
    assert hutch.finish(client).code == 125
    hutch.assert_no_box_remains()
    assert list(hutch.home.glob("vm/tree-*")) == []

    first, packer = start_packing()
    second = hutch.spawn("run", "--image", "noise", "--", "true")
    until("both wait", lambda: len(list(hutch.home.glob("boxes/*/vm/initramfs"))) == 2)
    os.kill(packer, signal.SIGUSR1)
    assert (hutch.finish(first).code, hutch.finish(second).code) == (0, 0)
