"""Forking gains a box nothing, and neither does going back."""

import json

import pytest

from harness.box import Box
from harness.forks import Mint, fork
from harness.grants import assert_unreadable, fetch, reaches, rules_of, token_sent
from harness.registries import Mirror
from harness.settings import KIB

VALUE, VARIABLE = "sk-live-4f9a1c7e2b8d6035", "value-of-a-variable-7d1e"


@pytest.mark.once
@pytest.mark.smoke
def test_it_has_its_own_name_and_its_parents_present_grants(hutch, world):
    import jwt

    api, tools, gone, late = (world.https(f"{n}.test") for n in ("api", "tools", "gone", "late"))
    hutch.env["TOKEN"] = VALUE
    rules = [f"--allow={rule}" for rule in (api.pin, tools.rule("identity: true"), gone.pin)]
    identity = [
        "--session",
        "s1",
        "--workflow",
        "w1",
        "--label",
        "team=a",
        "-e",
        f"MINE={VARIABLE}",
    ]
    parent = hutch.create(*rules, "--secret", "TOKEN@api.test", *identity)
    hutch("revoke", parent.id, "gone.test")
    hutch("allow", parent.id, late.pin)

    done = hutch("fork", parent.id, "-n", "2", "--name", "try", "--label", "n=1", "--json")
    assert (done.json["parent"], done.json["processes"]) == (parent.id, hutch.tier != "container")
    assert [each["name"] for each in done.json["boxes"]] == ["try-1", "try-2"]
    hutch.refused("fork", parent.id, "--name", "try-2", mentions="taken")
    quiet = hutch("fork", parent.id, "--files-only", "--allow", "late.test")
    assert quiet.notes == []
    narrow = Box(hutch.api, quiet.out.strip())
    children = [Box(hutch.api, each["id"]) for each in done.json["boxes"]]
    assert parent.events("box.forked")[0]["data"]["children"] == [child.id for child in children]
    principal = parent.show()["principal"]
    assert_unreadable(hutch, VALUE, VARIABLE)
    hutch("rm", parent.id)
    hutch.crash()
    hutch.daemon()

    for child in children:
        shown = child.show()
        assert [shown[key] for key in ("parent", "family", "labels")] == [
            parent.id,
            parent.id,
            {"team": "a", "n": "1"},
        ]
        assert child.ok("hostname; cat /etc/hostname").split() == [child.host_name] * 2
        assert [reaches(child, mock) for mock in (tools, late, gone)] == [True, True, False]
        claims = jwt.decode(
            tools.requests[-1].headers["Hutch-Identity"], options={"verify_signature": False}
        )
        who = [claims[name] for name in ("sub", "session", "workflow", "principal")]
        assert who == [child.id, "s1", "w1", principal]
        assert token_sent(child, api) == VALUE
    hutch("revoke", children[0].id, "late.test")
    assert [reaches(child, late) for child in (*children, narrow)] == [False, True, True]
    assert (rules_of(narrow), narrow.show()["network"]["secrets"]) == ([late.pin], [])
    assert not reaches(narrow, api)


@pytest.mark.once
@pytest.mark.cgroups
def test_anything_wider_is_refused_by_name(hutch):
    hutch.env |= {"TOKEN": VALUE, "OTHER": "another-value"}
    limits = ["--cpus", "1", "--memory", "256M", "--disk", "1G", "--pids", "100", "--ttl", "10m"]
    parent = hutch.create(*limits, "--allow", "*.a.test", "--secret", "TOKEN@x.a.test")
    wider = ["--cpus 2", "--memory 1G", "--disk 2G", "--pids 101", "--ttl 1h", "--root"]
    wider += [
        "--persistent",
        "--allow b.test",
        "--secret TOKEN@y.a.test",
        "--secret OTHER@x.a.test",
    ]
    wider += ["--mount /tmp:/mnt", "--in /tmp", "--profile other", "--session other"]
    for words in wider:
        hutch.refused("fork", parent.id, *words.split(), mentions=words.split()[0])
    hutch.refused("fork", parent.id, "-e", f"COPY={VALUE}", mentions="TOKEN")
    assert hutch.boxes("--all") == [parent.id]

    less = ["--memory", "128M", *["--files-only"] * (hutch.tier != "container")]
    [child] = fork(hutch, parent, *less, "--ttl", "5m", "--allow", "x.a.test:443")
    narrowed = parent.show()["limits"] | {"memory": 128 * KIB * KIB, "ttl": 300}
    assert (child.show()["limits"], rules_of(child)) == (narrowed, ["x.a.test:443"])
    hutch.refused("fork", child.id, "--allow", "y.a.test", mentions="y.a.test")

    ceiling = {"limits": {"memory": "128M"}, "network": {"allow": ["x.a.test"]}}
    (hutch.home / "manifest.yaml").write_text(json.dumps({"version": 1, "ceiling": ceiling}))
    hutch.refused("fork", parent.id, "--allow", "x.a.test", mentions="ceiling")
    hutch.refused("fork", parent.id, *less, mentions="ceiling")
    fork(hutch, parent, *less, "--allow", "x.a.test")


@pytest.mark.once
def test_each_mints_its_own_secret_and_outlives_the_others(hutch, world):
    api, mint = world.https("api.test"), Mint(hutch)
    parent = hutch.create(*mint.options, "--allow", api.pin)
    first = token_sent(parent, api)
    [child] = fork(hutch, parent)
    hutch("rm", parent.id)
    assert mint.lines("revoked") == [first]
    [grandchild] = fork(hutch, child)
    tokens = [token_sent(box, api) for box in (child, grandchild)]
    assert [token.split("-")[1] for token in tokens] == [child.id, grandchild.id]

    hutch("snapshot", child.id, "before")
    hutch("rollback", child.id, "before")
    assert mint.lines("revoked") == [first, tokens[0]]
    assert token_sent(child, api) == mint.lines("minted")[-1] != tokens[0]
    assert token_sent(grandchild, api) == tokens[1]
    hutch("rm", child.id, grandchild.id)
    assert sorted(mint.lines("revoked")) == sorted(mint.lines("minted"))


@pytest.mark.once
def test_a_cap_is_shared_by_the_family_and_no_rollback_refills_it(hutch, world):
    mock = world.http("big.test", lambda request: request.reply(bytes(40 * KIB)))

    def downloads(box):
        return fetch(box, mock, "-o /dev/null")["exit_code"] == 0

    rule = mock.rule("max_download: 100K")
    parent, stranger = hutch.create("--allow", rule), hutch.create("--allow", rule)
    hutch("snapshot", parent.id, "unspent")
    assert downloads(parent)
    first, second = fork(hutch, parent, "-n", "2")
    assert downloads(first)
    hutch("rm", first.id)
    hutch.crash()
    hutch("rollback", parent.id, "unspent")
    assert parent.show()["network"]["bytes_down"] > 40 * KIB
    assert [downloads(box) for box in (parent, second, *fork(hutch, second))] == [False] * 3
    assert downloads(stranger)


@pytest.mark.once
def test_a_rollback_leaves_the_grants_as_they_are_now(hutch, world):
    old, new = world.http("old.test"), world.https("new.test")
    mirror = Mirror(world, "127.0.0.1", tls=False)
    hutch.env |= {"TOKEN": VALUE, "PIP_INDEX_URL": f"{mirror.url}/simple"}
    box = hutch.create()
    hutch("snapshot", box.id, "bare")
    hutch("allow", box.id, old.pin, new.pin, "--secret", "TOKEN@new.test")
    hutch("snapshot", box.id, "granted")
    assert (reaches(box, old), token_sent(box, new)) == (True, VALUE)
    assert not reaches(hutch.create("--image", "granted"), old)
    hutch("revoke", box.id, "old.test", "--secret", "TOKEN")
    hutch("allow", box.id, "@pip")
    hutch.crash()

    for snapshot in "granted", "bare":
        hutch("rollback", box.id, snapshot)
        assert [reaches(box, mock) for mock in (old, new)] == [False, True]
        assert token_sent(box, new) == ""
        assert mirror.url in box.ok("cat /etc/pip.conf")

    box.ok("rm -rf ~/.pki; echo mine > ~/.pki")
    hutch("snapshot", box.id, "edited")
    hutch("rollback", box.id, "edited")
    assert [each.ok("cat ~/.pki") for each in (box, *fork(hutch, box))] == ["mine\n"] * 2
    assert len(box.events("policy.changed")) == 3
