"""Each home in states/ was left by a release. states/make shows how its things came about."""

import json

import pytest

from harness import broker, projects, states, trees
from harness.box import Box
from harness.remote import Remote
from harness.settings import until

assert states.RELEASES, "pytest would skip these"
pytestmark = [
    pytest.mark.as_root,
    pytest.mark.one_tier,
    pytest.mark.static_guest,
    pytest.mark.parametrize("release", states.RELEASES),
]


@pytest.fixture
def told(hutch, release):
    told = states.restore(hutch, release)
    hutch.daemon()
    return told


def assert_still(then, now, where):
    """Objects may have gained members since."""
    if isinstance(then, dict):
        assert then.keys() <= now.keys(), where
        for name in then:
            assert_still(then[name], now[name], f"{where} {name}")
    elif isinstance(then, list):
        assert len(then) == len(now), where
        for index, pair in enumerate(zip(then, now, strict=True)):
            assert_still(*pair, f"{where} {index}")
    else:
        assert then == now, where


def without_the_restart(target, answer, then):
    """The persistent box has started again, which adds events and time."""
    if target.startswith("/v1/events"):
        return answer["items"][: len(then["items"])]
    if target.startswith("/v1/boxes"):
        return [box["id"] if box["persistent"] else box for box in answer["items"]]
    if target == "/v1/cost":
        return [row | {"box_seconds": row["box_seconds"] > 0} for row in answer["rows"]]
    return answer


def test_the_api_says_what_it_said_then(hutch, told):
    for target, then in told["answers"].items():
        assert then.get("items") != [], f"the state has nothing for {target}"
        now = states.ask(hutch, target)
        assert_still(*(without_the_restart(target, x, then) for x in (then, now)), target)
    hutch("audit", "verify", "--head", told["head"])
    assert hutch("webhook-secret").out.strip() == told["webhook_secret"]


def test_ended_boxes_have_their_results_and_files(hutch, told):
    done = hutch("wait", "failed", "--out", "out", code=3)
    assert (done.out, done.notes) == ("said\n", ["complained"])
    assert (hutch.work / "out/result").read_text() == "kept\n"
    assert "commands compared: 1, different: 0" in hutch("replay", "failed").out

    notes = hutch.plant("srv/project/notes.txt", "before\n")
    hutch.wrapper = ["unshare", "--mount", "sh", "-c", 'mount --bind srv /srv && exec "$@"', "sh"]
    assert projects.changes(hutch, "editor") == {"notes.txt": "modified"}
    hutch("apply", "editor")
    assert notes.read_text() == "after\n"


def test_boxes_start_from_its_image_and_snapshots_and_the_persistent_one_is_back(hutch, told):
    tiny, changed = (hutch.create("--image", name) for name in ("tiny:1", "on-tiny"))
    assert tiny.read("/greeting") == changed.read("/greeting") == b"from the image\n"
    assert changed.read("/workspace/added") == b"from the snapshot\n"
    assert tiny.read("/data/doomed") == b""
    assert hutch.api.refused("GET", f"{changed.url}/files", path="/data/doomed")[0] == 404
    exported = trees.untar(hutch("image", "export", "tiny:1").raw)
    (image,) = told["answers"]["/v1/images"]["items"]
    assert f"blobs/{image['id'].replace(':', '/')}" in exported

    script = "echo $(cat link) $(stat -c '%a %u' file) $MINE"
    assert hutch("run", "--image", "on-host", "-c", script).out.startswith("early 640 1000")
    lasting = Box(hutch.api, hutch("inspect", "lasting", "--json").json["id"])
    until("it runs again", lambda: lasting.show()["state"] == "running")
    assert lasting.ok(script) == "late 640 1000 its own\n"


def test_its_drive_and_memory_can_be_read_and_added_to(hutch, told):
    assert hutch("drive", "get", "reports/report.md").out == "second\n"
    assert hutch("drive", "get", "reports/report.md", "--version", "1").out == "first\n"
    assert hutch("drive", "get", "reports/old.md", "--version", "1").out == "removed\n"
    hutch.refused("drive", "get", "reports/old.md")
    assert (
        hutch("drive", "put", hutch.plant("report.md"), "reports/", "--json").json["version"] == 3
    )

    policy = hutch.plant("policy.yaml", "version: 1\nprofiles: {m: {memory: {scope: workflow}}}")
    for workflow, finds in ("triage", True), ("other", False):
        tools = broker.Inside(hutch.create("--policy", policy, "--workflow", workflow))
        assert ("cut on Tuesdays" in tools.ok("memory.search", query="release")) == finds


def test_its_stop_spend_secret_and_keys_are_in_force(hutch, told, world):
    hutch.refused("run", "--workflow", "nightly", "--", "true", mentions="odd traffic")
    hutch("unstop", "--workflow", "nightly")
    hutch("run", "--workflow", "nightly", "--", "true")

    for selector, cap in ({"workflow": "triage"}, 2), ({"box": "spender"}, 1):
        usd = hutch.api.get("/v1/budget", **selector)["usd"]
        assert (usd["limit"], usd["used"]) == (cap, 0.01)

    # The state's authority is dated like the rest of it, so the box cannot verify the gate.
    server = world.https("api.test")
    call = 'curl -fsS --insecure -H "Authorization: $API_TOKEN" https://api.test/'
    hutch("run", "--allow", server.pin, "--secret", "API_TOKEN@api.test", "-c", call)
    assert server.requests[0].headers["Authorization"] == "the stored value"

    url = hutch.api.post("/v1/listener")["url"]
    box = Remote(hutch, url, told["key"]).create(image="tiny:1").show()
    assert box["principal"] == "support"
    assert "a.test" in json.dumps(box["network"]["allow"])
    assert Remote(hutch, url, told["revoked_key"]).refused("GET", "/v1/boxes")[0] == 401
