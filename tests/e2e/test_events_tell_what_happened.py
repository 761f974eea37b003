import json

from harness import spec, trees
from harness.box import FOREVER
from harness.settings import until


def test_a_boxs_life_is_on_record_with_whom_it_belongs_to(hutch):
    box = hutch.create("--session", "chat-7", "--workflow", "review")
    result = box.exec("exit 3")
    process = box.start(FOREVER.split())
    box.api.post(f"{process}/signal", {"signal": "TERM"})
    box.result(process)
    hutch("renew", box.id, "--ttl", "2h")
    hutch("rm", box.id)
    events = [json.loads(line) for line in hutch("events", box.id, "--json").out.splitlines()]
    assert [event["type"] for event in events] == [
        "box.created",
        *("command.started", "command.ended"),
        *("command.started", "command.signaled", "command.ended"),
        "box.renewed",
        "box.ended",
    ]
    owner = (box.id, "chat-7", "review", hutch.daemon()["principal"])
    for event in events:
        spec.check_schema("Event", event)
        assert (event["box"], event["session"], event["workflow"], event["principal"]) == owner
    started, ended = events[1]["data"], events[2]["data"]
    assert (started["process"], started["command"]) == (result["process"], "exit 3")
    assert (ended["exit_code"], ended["reason"], events[2]["source"]) == (3, "exited", "guest")
    assert (events[-1]["data"]["reason"], events[-1]["source"]) == ("stopped", "host")


def test_every_file_call_is_on_record_with_its_path(box):
    api, files = box.api, f"{box.url}/files"
    box.write("f", b"")
    box.read("f")
    api.get(f"{files}/stat", path="f")
    api.post(f"{files}/mkdir", path="d")
    api.get(f"{files}/list", path="d")
    api.call("PUT", f"{files}/tree", trees.tar(("x", b"")), path="d")
    api.get(f"{files}/tree", path="d")
    api.post(f"{files}/move", path="f", to="g")
    api.call("DELETE", files, path="g")
    api.refused("GET", files, path="missing")
    events = box.events()[1:]
    assert [f"{event['type']} {event['data']['path']}" for event in events] == [
        *("file.write f", "file.read f", "file.stat f", "file.mkdir d", "file.list d"),
        *("file.write_tree d", "file.read_tree d", "file.move f", "file.remove g"),
        "file.read missing",
    ]
    assert [bool(event["data"].get("error")) for event in events] == [False] * 9 + [True]
    with api.open("GET", f"{files}/watch", path="d"):
        pass
    until("the watch is on record", lambda: box.events("file.watch"))


def test_events_are_filtered_paged_and_kept_through_a_crash(hutch):
    one = hutch.create("--session", "s1", "--workflow", "w")
    two = hutch.create("--session", "s2", "--workflow", "w")
    three = hutch.create()
    everything = hutch.api.items("/v1/events", limit=1)
    assert [event["box"] for event in everything] == [one.id, two.id, three.id]
    assert hutch.api.items("/v1/events", session="s2") == everything[1:2]
    assert hutch.api.items("/v1/events", workflow="w") == everything[:2]
    assert hutch.api.get("/v1/events", after=everything[1]["seq"])["items"] == everything[2:]
    assert (everything[2]["session"], everything[2]["workflow"]) == (three.id, "default")
    hutch.crash()
    hutch.daemon()
    assert hutch.api.items("/v1/events")[:3] == everything


def test_following_a_box_streams_until_it_ends(hutch, box):
    follower = hutch.spawn("events", box.id, "-f", "--json", bufsize=0)
    assert json.loads(follower.stdout.readline())["type"] == "box.created"
    with box.api.open("GET", "/v1/events", box=box.id, follow=True) as reply:
        box.ok("true")
        hutch("rm", box.id)
        kinds = [event["type"] for event in reply.lines()]
    assert kinds == ["box.created", "command.started", "command.ended", "box.ended"]
    done = hutch.finish(follower)
    assert (done.code, [json.loads(x)["type"] for x in done.out.splitlines()]) == (0, kinds[1:])


def test_the_values_of_variables_and_input_stay_off_the_record(hutch):
    box = hutch.create("-e", "TOKEN=hidden-value")
    assert box.ok("cat; env", env={"OTHER": "hidden-value"}, stdin="hidden-value")
    record = hutch("events", "--json").out + hutch("inspect", box.id, "--json").out
    assert "cat; env" in record
    assert "hidden-value" not in record
