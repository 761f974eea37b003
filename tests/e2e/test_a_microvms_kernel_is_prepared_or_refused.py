"""`hutch kernel`, on small made-up kernels and a stand-in for apt. Nothing here boots."""

import gzip
import lzma
import os
import struct
import subprocess

import pytest

from harness.settings import SYSTEM_PATH, need

pytestmark = [pytest.mark.one_tier, pytest.mark.once]

RELEASE = "6.9.9-test"
MODULES = {
    "virtio": "",
    "virtio_ring": "",
    "virtio_mmio": "virtio,virtio_ring",
    "virtio_console": "virtio_ring,virtio",
    "virtio_blk": "virtio,lib-helper",
    "lib-helper": "",
    "squashfs": "",
    "overlay": "",
    "floppy": "",
}


def elf(body, segments=(), sections=()):
    """Offsets in the tables count from the end of the header, where `body` is."""
    programs = b"".join(
        struct.pack("<IIQQQQQQ", k, 0, 64 + at, 0, 0, n, n, 4) for k, at, n in segments
    )
    table = b"".join(struct.pack("<IIQQQQ24x", x, 1, 0, 0, 64 + at, n) for x, at, n in sections)
    first = 64 + len(body)
    places = (0, first, first + len(programs), 0, 64, 56, len(segments), 64, len(sections), 0)
    return (
        struct.pack("<16sHHIQQQIHHHHHH", b"\x7fELF\2\1\1", 2, 62, 1, *places)
        + body
        + programs
        + table
    )


def vmlinux(release=RELEASE, note=18):
    notes = struct.pack("<III4sI", 4, 4, note, b"Xen", 0)
    return elf(notes + f"Linux version {release} (a@b)\0".encode(), [(4, 0, len(notes))])


def bzimage(inner):
    payload = lzma.compress(inner) + struct.pack("<I", len(inner))
    setup = bytearray(1024)
    setup[0x1F1], setup[0x236], setup[0x202:0x206] = 1, 1, b"HdrS"
    struct.pack_into("<H", setup, 0x20E, 0x100)
    struct.pack_into("<II", setup, 0x248, 0, len(payload))
    struct.pack_into("32s", setup, 0x300, f"{RELEASE} (a@b)".encode())
    return bytes(setup) + payload


def module(depends, release=RELEASE):
    names, info = b"\0.modinfo\0", f"depends={depends}\0vermagic={release} SMP\0".encode()
    return elf(names + info, sections=[(0, 0, len(names)), (1, len(names), len(info))])


def plant_modules(hutch, top, without=""):
    packings = [("", bytes), (".xz", lzma.compress), (".gz", gzip.compress)]
    for number, (name, depends) in enumerate(MODULES.items()):
        ending, pack = packings[number % len(packings)]
        if name != without:
            hutch.plant(f"{top}/kernel/{name}.ko{ending}", pack(module(depends)))
    hutch.plant(f"{top}/modules.builtin", "kernel/fs/ext4/ext4.ko\n")
    return top


def package(hutch, name):
    """Of what has been planted in the directory of that name. Its script must never run."""
    need("dpkg-deb")
    control = f"Package: {name}\nVersion: 1\nArchitecture: all\nMaintainer: a\nDescription: b\n"
    hutch.plant(f"{name}/DEBIAN/control", control)
    hutch.plant(f"{name}/DEBIAN/preinst", f"#!/bin/sh\ntouch {hutch.work}/ran\n", 0o755)
    subprocess.run(["dpkg-deb", "-b", name], cwd=hutch.work, check=True, capture_output=True)
    return f"{name}.deb"


def plant_apt(hutch):
    """A distribution that, like Ubuntu, has the modules in a package of their own."""
    hutch.plant(f"linux-image-9/boot/vmlinuz-{RELEASE}", bzimage(vmlinux()))
    plant_modules(hutch, f"linux-modules-9/lib/modules/{RELEASE}")
    package(hutch, "linux-image-9"), package(hutch, "linux-modules-9")
    show = """#!/bin/sh
        case $3 in
        linux-image-virtual) printf 'Package: x\\nDepends: linux-image-9\\n' ;;
        linux-image-9) printf 'Package: x\\nDepends: kmod, linux-modules-9 (= 1)\\n' ;;
        *) exit 100 ;;
        esac"""
    hutch.plant("bin/apt-cache", show, 0o755)
    hutch.plant("bin/apt-get", '#!/bin/sh\nshift 2; for x; do cp ~/"$x.deb" . || exit; done', 0o755)
    hutch.env["PATH"] = f"{hutch.work}/bin:{SYSTEM_PATH}"


def test_modules_are_unpacked_and_ordered_by_what_they_need(hutch):
    hutch.refused("kernel", "show", mentions="hutch kernel prepare")
    file = hutch.plant("bzImage", bzimage(vmlinux()))
    shown = hutch("kernel", "prepare", file, "--modules", plant_modules(hutch, "m"), "--json").json
    assert shown == hutch("kernel", "show", "--json").json
    assert (shown["release"], shown["format"]) == (RELEASE, "vmlinux")
    assert (hutch.home / "kernel/image").read_bytes() == vmlinux()
    order = [name.replace("lib_", "lib-") for name in shown["modules"]]
    assert sorted(order) == sorted(MODULES.keys() - {"floppy"})
    for name, path in zip(order, sorted(hutch.home.glob("kernel/modules/*")), strict=True):
        assert path.read_bytes() == module(MODULES[name])
        assert set(filter(None, MODULES[name].split(","))) <= set(order[: order.index(name)])

    # Without a PVH entry it stays as it is, and nothing of the earlier one remains.
    hutch("kernel", "prepare", hutch.plant("bzImage", bzimage(vmlinux(note=1))))
    shown = hutch("kernel", "show", "--json").json
    assert (shown["format"], shown["modules"]) == ("bzImage", [])


def test_a_bad_file_is_named_and_the_kernel_stays(hutch):
    good = hutch.plant("good", vmlinux())
    before = hutch("kernel", "prepare", good).out
    os.mkfifo(hutch.work / "fifo")
    hutch.plant("empty/usr/share/doc/x")
    hutch.plant(f"{plant_modules(hutch, 'other', 'overlay')}/overlay.ko", module("", "5.0.1"))
    hutch.plant(f"{plant_modules(hutch, 'junk', 'overlay')}/overlay.ko.xz", b"\xfd7zXZ\0junk")
    damaged = bytearray(bzimage(vmlinux()))
    damaged[1060] ^= 0xFF
    for words, cause in [
        (["nowhere"], "No such file"),
        (["fifo"], "not a regular file"),
        ([hutch.plant("text", "hello")], "not a Linux kernel"),
        (["/bin/sh"], "not a Linux kernel"),
        ([hutch.plant("plain", vmlinux(note=1))], "no PVH entry"),
        ([hutch.plant("short", bzimage(vmlinux())[:-9])], "cut short"),
        ([hutch.plant("damaged", bytes(damaged))], "damaged"),
        ([package(hutch, "empty")], "no kernel in"),
        ([hutch.plant("torn.deb", (hutch.work / "empty.deb").read_bytes()[:99])], "cannot unpack"),
        (["--modules", "empty"], "needs the FILE"),
        ([good, "--modules", "text"], "neither a directory nor a package"),
        ([good, "--modules", "empty"], "needs virtio_mmio"),
        ([good, "--modules", plant_modules(hutch, "a", "squashfs")], "needs squashfs"),
        ([good, "--modules", plant_modules(hutch, "b", "lib-helper")], "needs lib_helper"),
        ([good, "--modules", "other"], "is for Linux 5.0.1"),
        ([good, "--modules", "junk"], "not a kernel module"),
    ]:
        hutch.refused("kernel", "prepare", *words, mentions=cause)
        assert hutch("kernel", "show").out == before
        assert not (hutch.home / "kernel.new").exists()


def test_the_distributions_packages_are_unpacked_and_not_installed(hutch):
    plant_apt(hutch)
    fetched = hutch("kernel", "prepare", "--json").json
    assert "virtio_blk" in fetched["modules"]
    by_hand = ["linux-image-9.deb", "--modules", "linux-modules-9.deb", "--json"]
    assert hutch("kernel", "prepare", *by_hand).json == fetched
    assert not (hutch.work / "ran").exists()

    (hutch.work / "linux-modules-9.deb").unlink()
    hutch.refused("kernel", "prepare", mentions="cannot fetch linux-image-9")
    (hutch.work / "bin/apt-cache").write_text("#!/bin/sh\nexit 100")
    hutch.refused("kernel", "prepare", mentions="apt-get update")
    assert hutch("kernel", "show", "--json").json == fetched
