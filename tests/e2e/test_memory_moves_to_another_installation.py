"""A snapshot with memory is exported, and resumes elsewhere. The archive is hostile."""

import contextlib
import hashlib
import json
import os
import subprocess

import pytest

from harness import identity as identities
from harness import oci, store
from harness.install import Hutch
from harness.settings import need, until
from harness.small_usr import use_a_small_usr

pytestmark = [pytest.mark.sandboxes, pytest.mark.static_guest]

SF_VERSION, SF_CPUS, SF_FILE, SF_NAME, SF_SIZE, SF_SUM = 3, 6, 12, 13, 14, 15
# It tells a number that is only in its memory. It keeps files open, one of them hutch's own.
KEEPER = """cd /workspace; mkfifo ask; exec 3>>log 4</etc/hostname; n=$$
while :; do read -r _ <ask || continue; n=$((n + 1)); echo $n >&3; done"""
ASK = """cd /workspace; until [ -p ask ] && [ -e log ]; do sleep 0.1; done; before=$(cat log)
echo >ask; while [ "$(cat log)" = "$before" ]; do sleep 0.1; done; tail -n 1 log"""
# A command's summary is cut short, and grows again where that leaves part of a character.
CUT_IN_A_CHARACTER = "\N{RABBIT}" * 1024


def ask(box):
    return int(box.ok(["sh", "-c", ASK]))


def export(hutch, *options):
    """Returns the archive, and the number that its process has reached."""
    box = hutch.create("--disk", "64m", *options)
    hutch("exec", box.id, "-d", "--", "sh", "-c", KEEPER, CUT_IN_A_CHARACTER)
    number = ask(box)
    hutch("snapshot", box.id, "warm")
    hutch("rm", box.id)
    return hutch("snapshots", "export", "warm").raw, number


@pytest.fixture
def on_busybox(hutch, busybox_image):
    store.add(hutch, busybox_image.plus([oci.file("doomed", "old", uid=1000)]), "small")
    return ["--image", "small"]


@contextlib.contextmanager
def elsewhere(hutch, scratch, identity=None):
    with contextlib.closing(
        Hutch(identity or hutch.identity, hutch.tier, hutch.programs, scratch)
    ) as other:
        other.env["HUTCH_STORAGE"] = "directory"
        yield other


def files_of(archive):
    return {name: content for name, (x, content) in store.members(archive).items() if x.isfile()}


def pack(files):
    return oci.tar(oci.file(*each) for each in files.items())


def field(tag, value):
    value = value.to_bytes(8, "big") if isinstance(value, int) else value
    return bytes([tag]) + len(value).to_bytes(4, "big") + value


def forge(archive, note=b"", record=None, **contents):
    """With sound checksums. Fields in `note` come first, and so they count."""
    files = files_of(archive)
    files["hutch/note"] = note + files["hutch/note"]
    described = json.loads(files["hutch/snapshot.json"]) | contents
    described["note"] = "sha256:" + hashlib.sha256(files["hutch/note"]).hexdigest()
    described["record"] |= record or {}
    text = files["hutch/snapshot.json"] = json.dumps(described).encode()
    files["hutch/snapshot.sha256"] = hashlib.sha256(text).hexdigest().encode()
    return pack(files)


def assert_nothing_is_left(hutch, *kept):
    assert [each["name"] for each in hutch("snapshots", "ls", "--json").json] == list(kept)
    ids = {each["id"] for each in hutch.api.items("/v1/snapshots")}
    until(
        "the import is cleared away",
        lambda: (
            {x.name for top in ("snapshots", "memories") for x in hutch.home.glob(f"{top}/*")}
            <= ids
        ),
    )


@pytest.mark.slow_in_a_microvm
def test_its_processes_go_on(hutch, on_busybox, scratch):
    archive, number = export(hutch, *on_busybox)
    with elsewhere(hutch, scratch) as other:
        imported = other("snapshots", "import", "--json", "-", stdin=archive).json
        assert (imported["name"], imported["processes"]) == ("warm", True)
        assert imported["isolation"] == hutch.tier
        first, second = (other.create("--image", "warm") for _ in range(2))
        assert [ask(first), ask(first), ask(second)] == [number + 1, number + 2, number + 1]
        assert first.ok(["hostname"]).strip() == first.id
        [inherited] = [x for x in other("ps", first.id, "--json").json if x["state"] == "running"]
        assert inherited["id"] == 1
        assert inherited["command"].endswith("\N{REPLACEMENT CHARACTER}")

        clean = other.create("--image", "warm", "--files-only")
        assert clean.ok(["cat", "/workspace/log"]) == f"{number}\n"
        assert "mkfifo" not in clean.ok(["ps"])


@pytest.mark.full
def test_it_moves_on_again_with_the_right_files(hutch, on_busybox):
    archive, number = export(hutch, *on_busybox)
    hutch("snapshots", "import", "-", "second", stdin=archive)
    hutch("snapshots", "import", "-", "third", stdin=hutch("snapshots", "export", "second").raw)
    box = hutch.create("--image", "third")
    assert ask(box) == number + 1
    box.ok(["sh", "-c", "cd /workspace; rm ask; mv log moved"])
    hutch("snapshot", box.id, "fourth")
    files = hutch("snapshots", "export", "fourth", "--files-only").raw
    assert not [name for name in files_of(files) if name.startswith("hutch/")]
    assert not hutch("snapshots", "import", "--json", "-", "plain", stdin=files).json["processes"]
    listed = hutch("run", "--isolation", "container", "--image", "plain", "--", "ls", "/workspace")
    assert listed.out == "moved\n"


@pytest.mark.full
def test_one_on_the_host_image_leaves_the_hosts_programs_out(hutch, scratch):
    hutch.env["TOKEN"] = "sk-live-0c4f7a"
    archive, number = export(hutch, "--secret", "TOKEN@api.test", "-e", "MINE=its-own-value")
    need("zstd")
    pieces = [x for name, x in files_of(archive).items() if name.endswith(".zst")]
    assert not [name for name in files_of(archive) if name.startswith("hutch/memory/host/")]
    held = subprocess.run(["zstd", "-dc"], input=b"".join(pieces), capture_output=True, check=True)
    assert b"sk-live-0c4f7a" not in held.stdout + archive
    assert hutch.tier == "gvisor" or b"its-own-value" in held.stdout  # runsc compresses its own
    with elsewhere(hutch, scratch) as other:
        other("snapshots", "import", "-", stdin=archive)
        box = other.create("--image", "warm")
        assert ask(box) == number + 1
        assert "TOKEN" not in box.ok(["env"])
        if hutch.tier == "microvm":
            files = files_of(archive)
            note = bytearray(files["hutch/note"])
            note[note.index(field(SF_NAME, b"host")) + 30] ^= 1  # within its sum
            foreign = forge(pack(files | {"hutch/note": bytes(note)}))
            other("snapshots", "import", "-", "foreign", stdin=foreign)
            other.refused("create", "--image", "foreign", mentions="--whole")


@pytest.mark.as_root
@pytest.mark.full
def test_a_whole_one_brings_its_hosts_programs(hutch, scratch):
    usr = use_a_small_usr(hutch)
    (usr / "public").write_text("from here")
    for name in "sh", "mkfifo", "cat", "sleep", "tail":
        (usr / "bin" / name).symlink_to("busybox")
    _, number = export(hutch)
    archive = hutch("snapshots", "export", "warm", "--whole").raw
    with elsewhere(hutch, scratch) as other:
        other("snapshots", "import", "-", stdin=archive)
        box = other.create("--image", "warm")
        assert (ask(box), box.ok(["cat", "/usr/public"])) == (number + 1, "from here")
        clean = other("run", "--image", "warm", "--files-only", "--", "cat", "/usr/public", "log")
        assert clean.out == f"from here{number}\n"


@pytest.mark.as_root
@pytest.mark.full
def test_another_user_resumes_it_or_is_told_why_not(hutch, on_busybox, scratch):
    archive, number = export(hutch, *on_busybox)
    with identities.assume("user", scratch) as user, elsewhere(hutch, scratch, user) as other:
        done = other("snapshots", "import", "-", stdin=archive, code=None)
        if hutch.tier == "microvm":
            assert ask(other.create("--image", "warm")) == number + 1
        else:
            done.assert_refusal("several owners", "--files-only")
            assert_nothing_is_left(other)


@pytest.mark.once
@pytest.mark.full
@pytest.mark.as_root  # skopeo sets the owners of what it unpacks
def test_other_tools_see_an_image(hutch, on_busybox):
    need("skopeo")
    hutch.plant("warm.tar", export(hutch, *on_busybox)[0])
    copy = ["skopeo", "--insecure-policy", "copy", "oci-archive:warm.tar", "docker-archive:d.tar"]
    assert hutch.program(*copy).code == 0
    for name in "warm.tar", "d.tar":
        hutch("image", "import", name, "plain")
        hutch("run", "--isolation", "container", "--image", "plain", "--", "ls", "/workspace/log")
    done = hutch("snapshots", "export", "warm", "--format", "docker")
    assert "has no memory" in done.err
    assert "hutch/note" not in files_of(done.raw)


@pytest.mark.once
@pytest.mark.sandboxes("gvisor")
def test_a_bad_archive_is_refused_and_leaves_nothing(hutch, on_busybox):
    archive, _ = export(hutch, *on_busybox)
    files = files_of(archive)
    piece = max((name for name in files if name.startswith("hutch/memory/")), key=files.get)

    def flipped(name):
        changed = bytearray(files[name])
        changed[len(changed) // 2] ^= 1
        return pack(files | {name: bytes(changed)})

    def listing(name, size=1):
        return field(
            SF_FILE, field(SF_NAME, name) + field(SF_SIZE, size) + field(SF_SUM, b"s" * 16)
        )

    command = {"id": 1, "command": "x", "elapsed": 0, "timeout": 0}
    for content, mention in [
        (flipped(piece), "hutch/memory/"),
        (flipped("hutch/layer/0.zst"), "hutch/layer"),
        (flipped("hutch/note"), "checksum"),
        (flipped("hutch/snapshot.json"), "checksum"),
        (pack({name: x for name, x in files.items() if name != piece}), "checksum"),
        (pack({name: x for name, x in files.items() if name != "hutch/note"}), "lacks"),
        (forge(archive, field(SF_VERSION, b"0.0.1")), "0.0.1, and this is"),
        (forge(archive, format=2), "newer hutch"),
        (forge(archive, image="sha256:" + "0" * 64), "other files"),
        (forge(archive, listing(b"../../escape")), "note cannot be read"),
        (forge(archive, listing(b"vast", 1 << 50)), "impossible"),
        (forge(archive, field(SF_CPUS, 1 << 40)), "impossible"),
        (forge(archive, layer={"size": 1 << 50}), "impossible"),
        (forge(archive, record={"isolation": "container"}), "isolation"),
        (forge(archive, record={"commands": [command, command]}), "id"),
        (forge(archive, record={"limits": {"cpus": -1}}), "cpus"),
    ]:
        hutch("snapshots", "import", "-", "bad", stdin=content, code=125).assert_refusal(
            mention, "--files-only"
        )
        assert_nothing_is_left(hutch, "warm")
    for cut in len(archive) // 2, store.members(archive)["index.json"][0].offset:
        hutch("snapshots", "import", "-", "bad", stdin=archive[:cut], code=125).assert_refusal()
        assert_nothing_is_left(hutch, "warm")

    hutch("snapshots", "import", "-", "saved", "--files-only", stdin=flipped(piece))
    hutch("run", "--image", "saved", "--", "ls", "/workspace/log")


@pytest.mark.once
@pytest.mark.full
@pytest.mark.sandboxes("microvm")
def test_a_bad_disk_in_an_archive_is_refused(hutch, on_busybox):
    archive, _ = export(hutch, *on_busybox)
    files = files_of(archive)
    for content, mention in [
        (pack(files | {"hutch/layer/0.zst": files["hutch/memory/ram/0.zst"]}), "checksum"),
        (pack({name: x for name, x in files.items() if "/tree/" not in name}), "checksum"),
        (forge(archive, own_layers=7), "impossible"),
        (forge(archive, field(SF_VERSION, b"0.0.1")), "QEMU 0.0.1"),
    ]:
        hutch("snapshots", "import", "-", "bad", stdin=content, code=125).assert_refusal(mention)
        assert_nothing_is_left(hutch, "warm")


@pytest.mark.full
@pytest.mark.sandboxes("gvisor")
@pytest.mark.parametrize("victim", ["client", "pid", "launcher_pid"])
def test_an_import_that_breaks_off_leaves_nothing(hutch, on_busybox, victim):
    archive, _ = export(hutch, *on_busybox)
    client = hutch.spawn("snapshots", "import", "-", "half", stdin=subprocess.PIPE)
    client.stdin.write(archive[: len(archive) // 2])
    until("it has begun", lambda: list(hutch.home.glob("snapshots/*/arrival")))
    if victim != "client":
        hutch.crash(victim)
    client.kill()
    assert_nothing_is_left(hutch, "warm")
    hutch("snapshots", "import", "-", "half", stdin=archive)


@pytest.mark.once
@pytest.mark.full
def test_an_archive_widens_no_box(hutch, on_busybox):
    archive, number = export(hutch, *on_busybox)
    limits = json.loads(files_of(archive)["hutch/snapshot.json"])["record"]["limits"]
    mount = {"source": "/", "target": "/host", "live": True, "writable": True}
    greedy = {"limits": limits | {"pids": 1 << 20}, "mounts": [mount], "box": "0123456789ab"}
    hutch("snapshots", "import", "-", "greedy", stdin=forge(archive, record=greedy))
    box = hutch.create("--image", "greedy")
    assert ask(box) == number + 1
    assert (box.show()["mounts"], box.show()["limits"]["pids"]) == ([], limits["pids"])

    for name, record, mention in [
        ("large", {"limits": limits | {"memory": 64 << 30}}, "--memory"),
        ("rooted", {"root": True}, "--root"),
    ]:
        hutch("snapshots", "import", "-", name, stdin=forge(archive, record=record))
        hutch.refused("create", "--image", name, mentions=mention)


@pytest.mark.once
@pytest.mark.full
def test_inputs_travel_in_a_microvm_and_must_be_given_again_to_gvisor(hutch, on_busybox):
    given = hutch.plant("data/f", "input").parent
    archive, number = export(hutch, *on_busybox, "--in", given)
    files = files_of(archive)
    assert os.fsencode(given) not in files["hutch/snapshot.json"] + files["hutch/note"]
    hutch("snapshots", "import", "-", "moved", stdin=archive)
    if hutch.tier == "gvisor":
        hutch.refused("create", "--image", "moved", mentions="/in/data")
    box = hutch.create("--image", "moved", *(["--in", given] if hutch.tier == "gvisor" else []))
    assert (ask(box), box.ok(["cat", "/in/data/f"])) == (number + 1, "input")


@pytest.mark.once
@pytest.mark.full
def test_memory_that_has_changed_on_the_disk_is_not_exported(hutch, on_busybox):
    export(hutch, *on_busybox)
    kept = [x for x in hutch.home.glob("memories/*/*") if x.name not in ("note", "tree")]
    damaged = max(kept, key=lambda x: x.stat().st_size)
    damaged.chmod(0o600)
    with damaged.open("r+b") as file:
        file.write(b"not what was saved")
    hutch.refused("snapshots", "export", "warm", "out.tar", mentions="--files-only")
    assert not (hutch.work / "out.tar").exists()
    hutch("snapshots", "export", "warm", "out.tar", "--files-only")
