"""Whatever an archive holds, it stays inside its own tree, and the store stays consistent."""

import gzip
import os
import stat
import subprocess
import tarfile
from pathlib import Path

import pytest

from harness import host, oci, store
from harness.oci import Image, Layer, directory, file, hardlink, opaque, symlink, whiteout
from harness.settings import GIB, MIB, need, until

pytestmark = pytest.mark.one_tier

GOOD = [directory("etc"), file("etc/motd", os.urandom(20_000)), file("etc/last", "x")]


def refuses(hutch, content, *mentions):
    content = content if isinstance(content, bytes) else store.archive(content)
    hutch("image", "import", "-", "bad", stdin=content, code=125).assert_refusal(*mentions)


def assert_only(hutch, before):
    hutch("image", "prune")
    assert store.contents(hutch) == before
    assert [image["names"] for image in hutch("image", "ls", "--json").json] == [["good:latest"]]


def with_blob(layer, blob):
    layer.blob = blob
    return Image(layer)


@pytest.mark.once
@pytest.mark.static_guest
def test_wrong_digests_and_damaged_layers_are_refused(hutch):
    good = Image(GOOD)
    store.add(hutch, good, "good")
    hutch.create("--image", "good")  # so that pruning keeps it
    before = store.contents(hutch)

    for digest, blob in good.blobs.items():
        flipped = blob[:-1] + bytes([blob[-1] ^ 1])
        for content in flipped, blob[:-1], blob + b" ":
            forged = store.archive(good, **{store.blob_path(digest): content})
            refuses(hutch, forged, "wrong digest", digest)
    impostor = Layer([file("etc/motd", "other")])
    impostor.diff_id = good.layers[0].diff_id
    refuses(hutch, Image(impostor), "layer 1 of 1", "diff_id")

    for compression in "gzip", "zstd":
        layer = Layer(GOOD, compression)
        refuses(hutch, with_blob(layer, layer.blob[:-2]), "cut short")
    plain = oci.tar(GOOD)
    refuses(hutch, Image(Layer(plain[:5000])), "cut short")
    refuses(hutch, Image(Layer(plain[:512] + b"garbage!" * 64 + plain[1024:])), "damaged")
    refuses(hutch, store.archive(good)[:3000], "cut short")
    refuses(hutch, plain[:512], "cut short")  # between two members
    zipped = gzip.compress(plain)
    refuses(hutch, zipped[:-8] + b"\0\0\0\0" + zipped[-4:], "damaged")
    refuses(hutch, b"", "empty")
    refuses(hutch, b"no archive at all\n" * 100, "no tar archive")
    refuses(hutch, Image(GOOD, architecture="s390x"), "linux/s390x")
    refuses(hutch, Image(GOOD, Env="PATH=/bin"), "Env")
    assert_only(hutch, before)


def test_links_and_whiteouts_stay_inside_the_tree(hutch):
    victim = hutch.plant("outside/victim", "safe")
    outside = str(victim.parent)
    base = Image([file("shared", os.urandom(5 * MIB)), file("kept", "kept")])
    neighbour = store.tree(hutch, store.add(hutch, base, "good"))
    up, inside = "../" * 12, outside.lstrip("/")
    links = [
        symlink("absolute", outside),
        symlink("relative", up + inside),
        symlink("helpers-view", f"/store/trees/{neighbour.name}"),
        symlink("sibling", f"../{neighbour.name}"),
        symlink("final", str(victim)),
    ]
    attack = [
        *(file(f"{info.name}/planted", "x") for info, _ in links[:4]),
        *(
            whiteout(f"{link}/{name}")
            for link in ("absolute", "sibling")
            for name in ("victim", "kept")
        ),
        opaque("relative"),
        opaque("sibling"),
        file("final", "replaces the link"),
        file("/rooted", "x"),
        file("kept", "replaced", 0o600),
        hardlink("alias", "shared", mode=0o777, uid=7),
        oci.entry("disk", tarfile.BLKTYPE, devmajor=8),
        hardlink("same-disk", "disk"),
        oci.entry("false-whiteout", tarfile.CHRTYPE),
        directory(".", 0o777, uid=1000),
        directory(
            "marked",
            pax_headers={
                f"SCHILY.xattr.{space}.{name}": "y"
                for space in ("trusted", "user")
                for name in ("overlay.opaque", "overlay.redirect", "note")
            },
        ),
    ]
    tree = store.tree(hutch, store.add(hutch, base.plus(links, attack), "attack"))

    assert (store.names(victim.parent), victim.read_text()) == ({"victim"}, "safe")
    assert store.names(neighbour) == {"shared", "kept"}
    assert (neighbour / "kept").read_text() == "kept"
    assert (neighbour / "shared").stat().st_mode == stat.S_IFREG | 0o644
    assert (neighbour / "shared").samefile(tree / "alias")
    landed = {f"{inside}/planted", f"{neighbour.name}/planted", "rooted"}
    assert landed <= store.names(tree)
    assert not {"disk", "same-disk", "false-whiteout"} & store.names(tree)
    assert not (tree / "final").is_symlink()
    assert os.listxattr(tree / "marked") == ["user.note"]
    assert stat.S_IMODE(tree.stat().st_mode) == 0o755

    for entries, cause in [
        ([file(f"{up}{inside}/victim")], "leads out"),
        ([hardlink("stolen", f"{up}{inside}/victim")], "leads out"),
        ([hardlink("stolen", str(victim))], "no file in the image"),
        ([links[3], hardlink("stolen", "sibling/kept")], "no file in the image"),
        ([directory("a"), file("a/.wh...")], "names no file"),
        ([symlink(".", outside)], "top is no directory"),
        ([symlink("loop", "loop"), file("loop/x")], "too many links"),
        ([file("a"), file("a/\x1b[2Jb")], "a/\\x1b[2Jb is inside a file"),
    ]:
        refuses(hutch, Image(entries), cause)
    assert (store.names(victim.parent), victim.stat().st_nlink) == ({"victim"}, 1)


@pytest.mark.once
@pytest.mark.static_guest
def test_sizes_depths_and_counts_are_capped(hutch):
    at_the_limits = [file("d/" * 127 + "f"), file("n" * 255)]
    store.add(hutch, Image(at_the_limits, *[Layer([file("f")])] * 255), "good")
    hutch.create("--image", "good")
    before = store.contents(hutch)

    refuses(hutch, Image(*[Layer([file("f")])] * 257), "limit is 256")
    refuses(hutch, Image([file("d/" * 128 + "f")]), "128 levels")
    deep = "d/" * 100
    refuses(hutch, Image([directory(deep), symlink("in", deep), file(f"in/{deep}f")]), "128 levels")
    refuses(hutch, Image([file("n" * 256)]), "longer than")
    refuses(hutch, Image([file(("n" * 200 + "/") * 21 + "f")]), "longer than")
    bomb = file("bomb")[0]
    bomb.size = 3 * GIB
    refuses(hutch, Image(Layer(bomb.tobuf() + bytes(MIB))), "expands beyond the limit")
    assert_only(hutch, before)


@pytest.mark.full
@pytest.mark.once
def test_zeros_after_the_end_of_a_layer_are_a_bomb_too(hutch):
    frame = subprocess.check_output(["zstd", "-qc"], input=bytes(64 * MIB))
    layer = Layer(GOOD, "zstd")
    store.add(hutch, Image(layer), "good")
    refuses(hutch, with_blob(layer, layer.blob + frame * 64), "expands beyond the limit")


def helper_of(hutch):
    """Starts an import that stalls, and returns its client and its helper."""
    client = hutch.spawn("image", "import", "-", "stalled", stdin=subprocess.PIPE)
    client.stdin.write(oci.tar([file("large", bytes(MIB))])[: MIB // 2])
    client.stdin.flush()
    until("it stores some", lambda: any(hutch.home.glob("store/blobs/*.part")))
    (helper,) = [p for p in host.descendants() if p.name == "hutch-image"]
    return client, Path(f"/proc/{helper.pid}")


@pytest.mark.smoke
def test_the_helper_sees_only_the_store_and_its_death_harms_nothing(hutch):
    client, proc = helper_of(hutch)
    status = dict(
        line.split(":\t", 1) for line in host.read(proc / "status").splitlines() if ":\t" in line
    )
    assert (status["Seccomp"], status["NoNewPrivs"], int(status["CapBnd"], 16)) == ("2", "1", 0)
    assert status["CapEff"] == "000000008000001b"  # for files' owners, modes and capabilities
    assert "0" not in status["Uid"].split()
    assert status["NSpid"].split()[-1] == "1"
    assert [line.split()[4] for line in host.read(proc / "mountinfo").splitlines()] == [
        "/",
        "/store",
    ]
    assert [
        line.split()[0] for line in host.read(proc / "net/dev").splitlines()[2:] if "lo:" in line
    ]
    assert host.read(proc / "net/route").splitlines()[1:] == []
    if os.geteuid() == 0:
        assert os.listdir(proc / "root") == ["store"]
        for kind in "user", "net", "ipc":
            assert os.readlink(proc / "ns" / kind) != os.readlink(f"/proc/self/ns/{kind}")

    host.kill(int(proc.name))
    hutch.finish(client).assert_refusal()
    store.add(hutch, Image(GOOD), "good")
    hutch("image", "rm", "good")
    assert store.contents(hutch) == set()


@pytest.mark.as_root
def test_a_full_disk_leaves_the_store_as_it_was(hutch):
    need("unshare", "nsenter")
    small = hutch.home / "store"
    small.mkdir(parents=True, mode=0o700)
    hutch.home.chmod(0o700)
    script = f'mount -t tmpfs -o size=8m,nr_inodes=400,mode=700 tmpfs {small} && exec "$@"'
    hutch.wrapper = ["unshare", "--mount", "--propagation=private", "sh", "-c", script, "sh"]
    launcher = hutch.daemon()["launcher_pid"]
    hutch.wrapper = []
    trees = Path(f"/proc/{launcher}/root{small}/trees")

    good = store.add(hutch, Image(GOOD), "good")
    refuses(hutch, Image([file("incompressible", os.urandom(9 * MIB))]), "does not fit", "prune")
    refuses(hutch, Image([file("compressible", b"x" * 9 * MIB)]), "layer 1 of 1", "prune")
    refuses(hutch, Image([file(f"many/{n}") for n in range(500)]), "layer 1 of 1", "prune")
    assert os.listdir(trees) == [good["tree"]]
    store.add(hutch, Image([file("fits", os.urandom(2 * MIB))]), "fits")
