"""The life of a box, the same on a local and on a remote daemon."""

import os
import ssl
from urllib.parse import urlsplit

import httpx
import hutch
import pytest
from hutch import Sandbox
from support import MIB, refused

# tests/e2e serves these two. The second notes the headers that it gets.
OPEN, KEYED = os.environ["OPEN_RULE"], os.environ["KEYED_RULE"]


def test_a_box_takes_a_file_runs_a_command_and_forks():
    with Sandbox.create(template="host", ttl_seconds=900) as box:
        box.filesystem.write("/workspace/plan.txt", "one two three")
        result = box.exec("wc -w plan.txt", timeout_seconds=60)
        child = box.fork()
        data = child.filesystem.read("/workspace/plan.txt")
        child.kill()
    assert (result.stdout, data) == ("3 plan.txt\n", b"one two three")
    assert not {box.id, child.id} & {each.id for each in Sandbox.list(ended=True)}


def test_a_block_removes_only_the_box_that_it_made():
    with pytest.raises(KeyError), Sandbox.create(name="mine") as box:
        with Sandbox.connect("mine") as same:
            assert same.id == box.id
        assert box.info().state == "running"
        raise KeyError
    with refused(hutch.NotFoundError, "no_such_box"):
        box.exec("true")
    with refused(hutch.NotFoundError, "no_such_box"):
        box.filesystem.exists("x")
    box.kill()


@pytest.mark.parametrize("more", [{}, {"allow": [OPEN]}], ids=["plain", "with a rule"])
def test_options_mean_the_same_by_either_way(more):
    with Sandbox.create(
        name="opts",
        labels={"team": "a=b c"},
        session="--s",
        workflow="w",
        env={"PATH": "/usr/bin", "TEXT": "two\nlines", "EMPTY": ""},
        cpus=0.5,
        memory="256M",
        disk=64 * MIB,
        pids=100,
        ttl_seconds=600.0,
        idle_seconds=300,
        budget={"usd": 0.00025, "time": "2h", "net": None},
        root=False,
        isolation="container",
        image=None,
        command=["sh", "-c", 'echo "$PATH $TEXT ${EMPTY+set}"'],
        **more,
    ) as box:
        (info,) = Sandbox.list(labels={"team": "a=b c"}, session="--s", workflow="w")
        assert (info.id, info.name, info.raw["idle"]) == (box.id, "opts", 300)
        limits = {"cpus": 0.5, "memory": 256 * MIB, "disk": 64 * MIB, "pids": 100, "ttl": 600}
        assert limits.items() <= info.raw["limits"].items()
        assert box.process(1).wait().stdout == "/usr/bin two\nlines set\n"
        assert Sandbox.list(labels={"team": "other"}) == []
        box.fork(budget={"usd": 0.00025}).kill()
        with refused(hutch.ForbiddenError, "forbidden"):
            box.fork(budget={"usd": 0.00026})
        with refused(hutch.ConflictError, "conflict"):
            Sandbox.create(name="opts", **more)


def test_bad_options_make_no_box(tmp_path):
    before = len(Sandbox.list(ended=True))
    with refused(hutch.NotFoundError, "no_such_image", "absent"):
        Sandbox.create(template="absent")
    with pytest.raises(TypeError, match="ttl_seconds"):
        Sandbox.create(ttl=5)
    with pytest.raises(TypeError):
        Sandbox.create(root="no")
    (tmp_path / "file").touch()
    for options in {"memory": "much"}, {"image": "a", "template": "b"}, {"out": tmp_path / "file"}:
        with pytest.raises(hutch.InvalidRequestError):
            Sandbox.create(**options)
    with refused(hutch.LimitError, "too_large"):
        Sandbox.create(labels={"a": "x" * 5 * MIB})
    for name in "absent", "..", "../daemon", "a?b":
        with refused(hutch.NotFoundError, "no_such_box"):
            Sandbox.connect(name)
    assert len(Sandbox.list(ended=True)) == before


def test_a_dead_box_says_so():
    with Sandbox.create() as box:
        expiry = box.info().expires_at
        sleeper = box.start("echo up; sleep 600")
        output = sleeper.output()
        next(output)
        box.renew(0.2)
        assert list(output) == []
        *_, last = box.events(follow=True)
        assert (last.type, last.data["reason"]) == ("box.ended", "expired")
        assert box.info().expires_at < expiry
        for call in box.exec, box.start, box.run_code, box.filesystem.read:
            with refused(hutch.BoxEndedError, "box_ended"):
                call("x")
        assert box.id not in [each.id for each in Sandbox.list()]
        assert box.id in [each.id for each in Sandbox.list(ended=True)]


def test_snapshots_forks_and_pauses(box):
    box.filesystem.write("state", "then")
    snapshot = box.snapshot("then")
    box.filesystem.write("state", "now")
    forks = box.fork_many(2, labels={"try": "1"}, ttl_seconds=60)
    for fork in forks:
        with fork:
            assert (fork.filesystem.read("state"), fork.info().parent) == (b"now", box.id)
    assert Sandbox.list(labels={"try": "1"}) == []
    with refused(hutch.ForbiddenError, "forbidden"):
        box.fork(root=True)
    with Sandbox.create(template=snapshot.name) as restored:
        assert restored.filesystem.read("state") == b"then"
    box.rollback(snapshot)
    box.pause()
    with refused(hutch.ConflictError, "conflict"):
        box.exec("true")
    box.resume()
    assert box.filesystem.read("state") == b"then"
    assert [each.name for each in Sandbox.list_snapshots()] == [snapshot.name]
    Sandbox.remove_snapshot(snapshot)
    with refused(hutch.NotFoundError, "no_such_snapshot"):
        box.rollback(snapshot)


def test_out_is_written_at_the_end(tmp_path):
    with Sandbox.create(out=tmp_path / "parent") as box:
        box.exec("mkdir /out/d; echo report >/out/d/f")
        (fork,) = box.fork_many(1, out=tmp_path / "forks")
        fork.exec("echo own >/out/g")
        (tmp_path / "forks").write_text("in the way")
        with pytest.raises(OSError):
            fork.kill()
        (tmp_path / "forks").unlink()
        fork.kill()
    box.kill()
    assert (tmp_path / "parent/d/f").read_text() == "report\n"
    assert (tmp_path / "forks" / fork.id / "g").read_text() == "own\n"
    assert not {box.id, fork.id} & {each.id for each in Sandbox.list(ended=True)}


def test_grants_change_and_events_tell():
    fetch = "curl -sS http://open.example"
    with Sandbox.create(allow=[]) as box:
        assert box.exec(fetch).denied[0].host == "open.example"
        box.allow(OPEN)
        assert box.exec(fetch).stdout == "hello from open.example"
        box.revoke(*box.info().allow)
        assert box.exec(fetch).exit_code != 0
        first, *later = box.events(type="policy.changed")
        assert [each.seq for each in box.events(type=first.type, after=first.seq)] == [later[0].seq]
        with pytest.raises(hutch.HutchError):
            box.allow("not a rule")


def test_a_secret_stays_outside(monkeypatch):
    monkeypatch.setenv("MINE", "from-my-environment")
    with Sandbox.create(allow=KEYED, secrets="MINE@keyed.example") as box:
        box.allow(secrets=["GIVEN@keyed.example"], secret_values={"GIVEN": "from-an-argument"})
        script = (
            'echo $MINE $GIVEN; curl -sS -H "X-A: $MINE" -H "X-B: $GIVEN" https://keyed.example'
        )
        result = box.exec(script)
        assert result.exit_code == 0 and "from-" not in result.stdout
        box.revoke(secrets=["MINE"])
        assert [each["name"] for each in box.info().raw["network"]["secrets"]] == ["GIVEN"]


def test_a_preview_needs_its_token(box):
    box.filesystem.write("site/index.html", "served")
    server = box.start("python3 -um http.server -b 127.0.0.1 -d site 8000")
    next(server.output())
    preview = box.preview(8000)
    assert preview.token in preview.url and preview.token not in repr(preview)
    origin = urlsplit(preview.origin)
    trust = ssl.create_default_context(cafile=os.environ["SSL_CERT_FILE"])
    with httpx.Client(verify=trust, headers={"Host": origin.netloc}) as client:
        url = f"{origin.scheme}://localhost:{origin.port}/"
        assert client.get(url, headers={"Hutch-Token": preview.token}).text == "served"
        assert client.get(url).status_code == 401
    server.kill()
