import subprocess

import pytest

from harness import oci
from harness.oci_mock import small_image
from harness.routes_images import use_every_route
from harness.settings import until

pytestmark = pytest.mark.one_tier


def listed(hutch, *options):
    return {image["id"]: image["names"] for image in hutch("image", "ls", "--json", *options).json}


def stored(hutch):
    return [*hutch.home.glob("store/blobs/*"), *hutch.home.glob("store/trees/*")]


@pytest.mark.smoke
def test_every_route_for_images_works(hutch, api):
    use_every_route(hutch, api)
    assert stored(hutch) == []
    kinds = [event["type"].removeprefix("image.") for event in api.items("/v1/events")]
    assert kinds == ["pulled", "tagged", "exported", "imported", "built", "pruned", "removed"]


@pytest.mark.once
def test_names_move_and_the_last_one_takes_the_image_with_it(hutch, api):
    one, two = small_image(), small_image()
    first, second = one.archive(hutch.work / "1", "app:1"), two.archive(hutch.work / "2", "app:1")
    assert hutch("image", "import", first).out == "app:1\n"
    unnamed = hutch("image", "import", "-", stdin=second.read_bytes())
    assert (unnamed.out, "no name that is free" in unnamed.err) == (f"{two.digest}\n", True)
    posing = two.archive(hutch.work / "3", one.digest[7:19])
    assert hutch("image", "import", posing).out == f"{two.digest}\n"
    assert listed(hutch) == {one.digest: ["app:1"]}
    assert hutch("image", "tag", two.digest[7:19], "agent").out == "base:latest\n"
    assert hutch("image", "tag", "app:1", "library/app").out == "app:latest\n"
    hutch.stop_daemon()
    assert [row.split()[:2] for row in hutch("image", "ls").out.splitlines()[1:]] == [
        ["app:1", one.digest[7:19]],
        ["app:latest", one.digest[7:19]],
        ["base:latest", two.digest[7:19]],
    ]

    for name, why in [
        ("host", "this machine's own"),
        ("App", "lowercase"),
        ("a\x1b[2J", r"a\x1b[2J"),
        (two.digest, "it is an id"),
        (f"app@{one.digest}", "only a pull"),
    ]:
        hutch.refused("image", "tag", "app", name, mentions=why)
        assert api.refused("POST", "/v1/images/import", b"", name=name) == (400, "invalid_request")

    hutch("image", "tag", "app", "base")
    assert listed(hutch, "--all")[two.digest] == []
    pruned = hutch("image", "prune", "--json").json
    assert (pruned["images"], pruned["freed"] > 0) == ([two.digest], True)
    hutch.refused("image", "rm", "app", "none", "agent", mentions="there is no image 'none'")
    assert listed(hutch, "--all") == {one.digest: ["app:1"]}
    assert stored(hutch)
    hutch("image", "rm", "app:1")
    assert (listed(hutch, "--all"), stored(hutch)) == ({}, [])


@pytest.mark.static_guest
def test_an_image_stays_while_a_box_or_a_snapshot_is_on_it(hutch, busybox_archive):
    image = hutch("image", "import", "--json", busybox_archive, "tools").json["id"]
    box = hutch.create("--image", "tools")
    hutch.refused("image", "rm", "tools", mentions=f"in use by box {box.id}")
    hutch.refused("snapshot", box.id, "tools", mentions="image")
    hutch("snapshot", box.id, "saved")
    hutch.refused("image", "tag", "tools", "saved", mentions="the name of a snapshot")

    hutch("image", "import", small_image().archive(hutch.work / "new.tar"), "tools")
    assert hutch("image", "prune", "--json").json["images"] == []
    assert box.ok(["cat", "/etc/group"]).startswith("root:")
    hutch("rm", box.id)
    hutch.refused("image", "rm", image, mentions="in use by snapshot saved")
    hutch("snapshots", "rm", "saved")
    assert hutch("image", "prune", "--json").json["images"] == [image]


@pytest.mark.once
def test_a_builds_steps_are_not_pruned_while_it_is_connected(hutch, api):
    api.post("/v1/images/import", oci.tar([oci.file("a")]), name="start")
    step = {"parent": "start", "config": {"Cmd": ["a"]}, "step": "k"}
    for bad in {"config": {"Cmd": "a"}}, {"step": "a b"}, {"parent": "none"}, {"name": "host"}:
        api.refused("POST", "/v1/images/commit", step | bad)
    with api.open("POST", "/v1/images/commit", step) as connected:
        built = connected.body()["id"]
        assert api.post("/v1/images/prune")["images"] == []
        assert api.refused("GET", "/v1/images/steps/k") == (404, "no_such_image")
        assert api.get(f"/v1/images/{built}")["config"]["Cmd"] == ["a"]
    assert until("it is pruned", lambda: api.post("/v1/images/prune")["images"]) == [built]


@pytest.mark.once
def test_an_archive_arrives_whole_or_not_at_all(hutch, api):
    image = small_image(size=3_000_000)
    archive = image.archive(hutch.work / "in.tar").read_bytes()
    hutch("image", "import", "-", "big", stdin=archive[:-1_000_000], code=125).assert_refusal()
    hutch("image", "import", "-", "big", stdin=b"junk" * 1_000_000, code=125).assert_refusal()
    hutch.refused("image", "import", ".", "big", mentions="is a directory")
    hutch.refused("image", "import", "absent.tar", "big", mentions="cannot open absent.tar")
    # A root tar that ends between two files looks whole, so only the hang-up tells.
    client = hutch.spawn("image", "import", "-", "big", stdin=subprocess.PIPE)
    client.stdin.write(oci.tar([oci.file("a", bytes(2_048_000))])[: 512 + 2_048_000])
    client.stdin.flush()
    client.kill()
    hutch.finish(client)
    until("the import has ended", lambda: not api.post("/v1/images/prune")["deferred"])
    assert (listed(hutch, "--all"), stored(hutch)) == ({}, [])

    hutch("image", "import", "-", "big", stdin=archive)
    out = hutch.plant("out.tar", "old")
    hutch.refused("image", "export", "none", out, mentions="no image 'none'")
    hutch.refused("image", "export", "big", out, "--format", "zip", mentions="oci, docker or tar")
    hutch.refused("image", "export", "big", ".", mentions="not a regular file")
    hutch.on_terminal(hutch.argv("image", "export", "big")).expect("not written to a terminal")
    assert out.read_text() == "old"
    hutch("image", "export", "big", out)
    whole = out.read_bytes()
    assert hutch("image", "export", "big").raw == whole

    layer = hutch.home / "store/blobs" / image.layers[0].digest[7:]
    layer.write_bytes(layer.read_bytes()[::-1])
    hutch.refused("image", "export", "big", out)
    assert out.read_bytes() == whole
    assert sorted(path.name for path in hutch.work.iterdir()) == ["in.tar", "out.tar"]
    hutch("image", "rm", "big")
    assert hutch("image", "import", out).out == "big:latest\n"
    assert listed(hutch) == {image.digest: ["big:latest"]}
