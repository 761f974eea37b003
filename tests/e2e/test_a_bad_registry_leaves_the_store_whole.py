import json
import os
import signal
import threading
import time

import pytest

from harness import host, oci
from harness.oci_mock import MockRegistry, offset, small_image
from harness.settings import DEADLINE, SLOWDOWN, until

pytestmark = [pytest.mark.once, pytest.mark.one_tier]

BRIEF_PAUSES = {"HUTCH_PULL_TIMEOUT": f"{round(6 * SLOWDOWN)}s"}
IMPATIENT = {"HUTCH_PULL_TIMEOUT": f"{round(SLOWDOWN)}s"}


@pytest.fixture
def mock(world):
    return MockRegistry(world.cleanup)


def blobs(hutch):
    return {path.name: path for path in (hutch.home / "store/blobs").iterdir()}


def assert_store_is_sound(hutch):
    for name, path in blobs(hutch).items():
        assert name.endswith(".part") or oci.digest(path.read_bytes()) == f"sha256:{name}"


def has_fetched(hutch, layer, size):
    path = hutch.home / f"store/blobs/{layer.digest.removeprefix('sha256:')}.part"
    return path.exists() and path.stat().st_size == size


def start_held_pull(hutch, mock, image, tag):
    """It has 5000 bytes of the first layer, and gets the rest once `mock.released` is set."""
    layer = image.layers[0]
    mock.faults[layer.digest] = mock.in_turn(lambda r: mock.serve(r, most=5000, hold=True))
    client = hutch.spawn("image", "pull", "-q", mock.add(image, tag))
    until("the layer has begun", lambda: has_fetched(hutch, layer, 5000))
    return client


def test_each_failure_is_named_and_the_next_pull_succeeds(hutch, api, mock):
    def refuse(status, **headers):
        body = json.dumps({"errors": [{"message": "\x1b[2Jno"}]})
        return lambda request: request.reply(body, status, headers)

    def altered(change):
        return lambda request: request.reply(change(mock.content[request.target.split("/")[-1]]))

    def misplace(request):
        request.reply(b"x", 206, {"Content-Range": "bytes 7-7/8"})

    def lie(request):
        request.reply(mock.content["lying"], headers={"Docker-Content-Digest": oci.digest(b"")})

    cases = {
        "stalling": ("layer", lambda r: mock.serve(r, most=0, hold=True), "has stalled"),
        "flipped": ("layer", altered(lambda blob: blob[::-1]), "wrong digest"),
        "short": ("layer", altered(lambda blob: blob[:100]), "truncated: 100 of"),
        "long": ("layer", altered(lambda blob: blob + b"x"), "longer than the stated"),
        "misplaced": ("layer", misplace, "another part"),
        "missing": ("layer", refuse(404), "does not have the layer"),
        "broken": ("layer", refuse(503), r"answered 503 for the layer"),
        "limited": ("tag", refuse(429), r"limiting requests (429): \x1b[2Jno"),
        "later": ("tag", refuse(429, **{"Retry-After": "7200"}), "asks to wait 2h"),
        "denied": ("tag", refuse(401), "(401) without a login"),
        "circling": ("tag", refuse(307, Location="circling"), "more than 10 times"),
        "endless": ("tag", lambda r: r.reply(iter(lambda: b" " * 65536, b"")), "larger than 4M"),
        "page": ("tag", lambda request: request.reply("<html>"), "JSON"),
        "lying": ("tag", lie, "wrong digest"),
        "pinned": ("digest", altered(lambda manifest: manifest + b" "), "wrong digest"),
    }
    names, clients = {}, {}
    for tag, (where, fault, _) in cases.items():
        image = small_image()
        names[tag] = mock.add(image, tag) + (f"@{image.digest}" if where == "digest" else "")
        mock.faults[{"layer": image.layers[0].digest, "digest": image.digest}.get(where, tag)] = (
            fault
        )
        env = IMPATIENT if tag == "stalling" else BRIEF_PAUSES
        clients[tag] = hutch.spawn("image", "pull", "-q", names[tag], env=env)
    for tag, client in clients.items():
        hutch.finish(client).assert_refusal(cases[tag][2])
    assert len(mock.asked("later")) == 1
    assert api.items("/v1/images", all=True) == []
    assert len(api.items("/v1/events", type="image.failed")) == len(cases)
    assert_store_is_sound(hutch)

    mock.faults.clear()
    for tag in "stalling", "flipped", "short", "long", "pinned":
        assert api.post("/v1/images/pull", {"name": names[tag]})[-1]["changed"]


def test_a_pull_outlasts_passing_trouble(hutch, mock):
    image = small_image(3)
    cut, unranged, busy = (layer.digest for layer in image.layers)
    together = threading.Barrier(3, timeout=DEADLINE)

    def meet(answer):
        return lambda request: (together.wait(), answer(request))

    def piece(request):
        mock.serve(request, most=2000)

    def limit(request):
        if not opens_at:
            opens_at.append(time.monotonic() + 0.9)
            request.reply(status=429, headers={"Retry-After": "1"})
            return
        if time.monotonic() < opens_at[0]:
            too_early.append(request)
        mock.serve(request)

    opens_at, too_early = [], []
    mock.faults = {
        "1": limit,
        cut: mock.in_turn(meet(piece), *[piece] * 7),
        unranged: mock.in_turn(meet(piece), lambda r: r.reply(mock.content[unranged])),
        busy: mock.in_turn(
            meet(lambda r: r.reply(status=502)), piece, lambda r: r.reply(status=416)
        ),
    }
    done = hutch("image", "pull", "--json", mock.add(image, "1"), env=BRIEF_PAUSES)
    assert done.json["id"] == image.digest
    assert not too_early
    assert list(map(offset, mock.asked(cut))) == list(range(0, 16001, 2000))
    assert list(map(offset, mock.asked(unranged))) == [0, 2000]
    assert list(map(offset, mock.asked(busy))) == [0, 0, 2000, 0]


def test_an_interrupted_pull_goes_on_where_it_stopped(hutch, api, mock):
    interrupted, spoiled, orphaned, pruned = (small_image() for _ in range(4))
    for image in interrupted, spoiled, pruned:
        client = start_held_pull(hutch, mock, image, "1")
        client.send_signal(signal.SIGINT)
        assert hutch.finish(client).code == -signal.SIGINT
        until("the helper has gone", lambda: not host.named("hutch-image"))
    assert api.items("/v1/images", all=True) == []
    blobs(hutch)[f"{spoiled.layers[0].digest[7:]}.part"].write_bytes(b"rot")
    for image, offsets in (interrupted, [0, 5000]), (spoiled, [0, 3, 0]):
        hutch("image", "pull", mock.add(image, "1"))
        assert list(map(offset, mock.asked(image.layers[0].digest))) == offsets

    until("the helpers have gone", lambda: not host.named("hutch-image"))
    client = start_held_pull(hutch, mock, orphaned, "2")
    [helper] = host.named("hutch-image")
    host.kill(helper)
    hutch.finish(client).assert_refusal("the image helper ended")
    client = start_held_pull(hutch, mock, small_image(), "3")
    hutch.crash()
    assert hutch.finish(client).code == 0

    assert_store_is_sound(hutch)
    assert has_fetched(hutch, pruned.layers[0], 5000)
    hutch("image", "prune")
    assert not [name for name in blobs(hutch) if name.endswith(".part")]


def test_pulls_share_their_work_and_are_not_pruned_meanwhile(hutch, api, mock):
    old, image = small_image(), small_image(2)
    hutch("image", "pull", mock.add(old, "old"))
    first = start_held_pull(hutch, mock, image, "1")
    second = hutch.on_terminal(hutch.argv("image", "pull", mock.add(image, "1")))
    second.expect(r"\r\[[= ]+\] +\d+%  \S+ of \S+  downloading")

    assert "freed once the pulls" in hutch("image", "rm", old.digest).err
    assert api.post("/v1/images/prune")["deferred"]
    assert old.layers[0].digest[7:] in blobs(hutch)
    mock.released.set()
    assert hutch.finish(first).code == 0
    second.expect(r"\r\x1b\[K.*hutch:.* unpacked")
    assert second.wait() == 0
    assert [len(mock.asked(layer.digest)) for layer in image.layers] == [1, 1]
    kept = {digest[7:] for digest in image.blobs}
    until("the old image's files have gone", lambda: set(blobs(hutch)) == kept)


@pytest.mark.full
def test_a_helper_that_hangs_is_given_up_on(hutch, api, mock):
    mock.faults["1"] = lambda request: mock.serve(request, most=0, hold=True)
    name = mock.add(small_image(), "1")
    client = hutch.spawn("image", "pull", "-q", name, env={"HUTCH_PULL_TIMEOUT": "3s"})
    until("it has asked", lambda: mock.asked("1"))
    [helper] = host.named("hutch-image")
    os.kill(helper, signal.SIGSTOP)
    hutch.finish(client).assert_refusal("the image helper has been silent for 30s")
    os.kill(helper, signal.SIGCONT)
    assert host.has_ended(helper)
