"""What a box changed in its --project: what counts, and that it is there however the box ends."""

import io
import json
import sqlite3
import struct
import tarfile

import pytest

from harness import host, oci
from harness.box import Box
from harness.forks import until_state
from harness.projects import COMMIT, changes, leftovers, make_repository, sh
from harness.routes_view import use_every_route
from harness.settings import until

ADDED = {"new": "added"}


@pytest.mark.no_spares
def test_changes_are_kept_however_the_box_ends(hutch):
    hutch.plant("p/a.txt", "a\n")
    clean = hutch("run", "--project", "p", "--json", "-c", "touch a.txt; mkdir empty")
    assert (clean.json["changes"], clean.notes, leftovers(hutch)) == (None, [], [])
    assert changes(hutch, clean.json["id"]) == {}

    locking = "mkdir d; touch new d/locked /out/x; chmod 0 d/locked d"
    done = hutch("run", "--project", "p", "--out", "out", "--json", "-c", locking)
    ran = done.json["id"]
    assert done.json["changes"]["files"] == 2
    assert done.notes == [
        f"hutch: box {ran} changed 2 files (kept for 7 days): "
        f"`hutch diff {ran}`, then `hutch apply {ran}`"
    ]
    assert (hutch.work / "out/x").exists()
    assert changes(hutch, ran) == {"d/locked": "added", **ADDED}

    detached = hutch.detach("--project", "p", "--", "touch", "new")
    assert f"hutch apply {detached.id}" in hutch("wait", detached.id).err

    def changed(*options):
        box = hutch.create("--project", "p", *options)
        box.ok("touch new")
        return box

    dead = changed()
    dead.ok("sync .")  # a microVM's cache would go with it
    host.kill(*hutch.guests())
    assert dead.wait()["reason"] == "infrastructure"
    expired = changed()
    hutch("renew", expired.id, "--ttl", "1ms")
    assert expired.wait()["reason"] == "expired"
    removed = changed("--name", "removed")
    assert f"hutch apply {removed.id}" in hutch("rm", "removed").err

    hutch.crash()
    for box in (detached.id, dead.id, expired.id, "removed"):
        assert changes(hutch, box) == ADDED
    assert "ended with unapplied changes: " in hutch("ls").err
    hutch.refused("rm", "removed", mentions="has left unapplied changes")
    hutch("rm", "--force", ran, detached.id, dead.id, expired.id, "removed")
    assert (hutch("ls").err, leftovers(hutch)) == ("", [])


@pytest.mark.once
def test_what_counts_as_a_change_follows_git(hutch):
    rules = "*.log\n!keep.log\n/build/\nnode_modules\ndocs/**/*.tmp\n"
    files = {"a": "1", "b": "2", "old.log": "", "build/tracked": "", "src/x": "", "dir/f": ""}
    make_repository(hutch, "p", {".gitignore": rules, "src/.gitignore": "gen*\n", **files})
    hutch.plant("p/node_modules/dep.js", "dep")
    hutch.plant("p/.git/info/exclude", "local\n")
    hutch.plant(".config/git/ignore", "*.swp\n")
    sh(hutch, "touch -r p/a p/b")
    box = hutch.create("--project", "p")
    box.ok(
        """mkdir -p docs/a/b src/build
           touch x.log keep.log build/new src/build/new src/gen1 gen1 local src/x.swp docs/a/b/c.tmp
           echo x | tee old.log build/tracked node_modules/dep.js
           mv a swap; mv b a; mv swap b; rm -r dir; ln -s src dir"""
    )
    status = box.ok("git add -A; git diff --cached --name-only --no-renames").split()
    expected = ["a", "b", "build/tracked", "dir", "dir/f", "gen1", "keep.log", "old.log"]
    assert list(changes(hutch, box.id)) == [*expected, "src/build/new"]
    assert set(status) | {"a", "b"} == {*expected, "src/build/new"}

    # New rules hide only what the box added, and bring in nothing that was ignored at the start.
    box.ok("echo '*' >.gitignore")
    hidden = {"gen1", "keep.log", "src/build/new", "dir"}
    assert set(changes(hutch, box.id)) == {*expected, ".gitignore"} - hidden
    box.ok("rm .gitignore")
    assert "x.log" in changes(hutch, box.id)
    assert "node_modules/dep.js" not in changes(hutch, box.id)
    box.ok("head -c 8M /dev/zero >node_modules/big")
    hutch("rm", box.id)
    assert (hutch.home / f"state/projects/{box.id}.tar").stat().st_size < 1 << 20


@pytest.mark.once
def test_forks_rollbacks_and_applied_files_have_the_right_baseline(hutch):
    hutch.plant("p/a", "a\n")
    hutch.plant("p/big", "unchanged\n" * 100_000)
    box = hutch.create("--project", "p")
    box.ok("touch new")
    hutch("snapshot", box.id, "early")
    fork = Box(hutch.api, hutch("fork", box.id).out.strip())
    fork.ok("rm a")
    box.ok("touch later")
    hutch("pause", box.id)
    assert changes(hutch, box.id) == {"later": "added", **ADDED}
    until_state(box, "paused")
    hutch("resume", box.id)
    hutch("rollback", box.id, "early")
    assert changes(hutch, box.id) == ADDED
    assert changes(hutch, fork.id) == {"a": "deleted", **ADDED}

    box.ok("echo b >a")
    assert changes(hutch, box.id) == {"a": "modified", **ADDED}
    hutch("apply", box.id)
    assert changes(hutch, box.id) == {}
    box.ok("echo a >a")
    assert changes(hutch, box.id) == {"a": "modified"}
    hutch("apply", box.id)
    assert (hutch.work / "p/a").read_text() == "a\n"
    assert hutch("rm", box.id).err == ""

    again = hutch.create("--project", "p")
    packs = {
        path.stat().st_ino: path.stat().st_size for path in hutch.home.glob("client/*/*/pack-*")
    }
    assert 1_000_000 < sum(packs.values()) < 1_001_000
    hutch("rm", "--force", fork.id)
    later = hutch("run", "--image", "early", "--json", "--", "true").json["id"]
    assert changes(hutch, later) == ADDED
    hutch("rm", "--force", later)
    hutch("snapshots", "rm", "early")
    again.ok("rm big")
    assert "-unchanged\n" in hutch("diff", again.id).out
    hutch("rm", "--force", again.id)
    assert leftovers(hutch) == []


@pytest.mark.once
def test_commits_come_back_without_git_in_the_box_or_the_loss_is_told(hutch):
    make_repository(hutch, "p", {"a": "a\n"})
    box = hutch.create("--project", "p")
    box.ok("git switch -qc side/a; git commit --allow-empty -qm aside; git switch -q main")
    assert hutch("diff", box.id, "--json").json["commits"]["newest"][0]["subject"] == "aside"
    box.ok("echo b >a; git commit -qam one")
    assert "have commits that it lacks: side/a\n" in hutch("diff", box.id).err
    box.ok("git gc -q; git commit --allow-empty -qm two")
    box.ok("echo broken >.git/config; rm .git/objects/pack/*.idx; ! git status")
    assert hutch("diff", box.id, "--json").json["commits"]["count"] == 2
    for wreck, told in (("objects", "commits cannot come back"), ("HEAD", "has no HEAD")):
        box.ok(f"rm -rf .git/{wreck}")
        done = hutch("diff", box.id)
        assert told in done.err
        assert "+b\n" in done.out


@pytest.mark.once
def test_a_branch_that_head_has_left_comes_back_however_it_is_packed(hutch):
    make_repository(hutch, "p", {"a": "a\n"})
    sh(hutch, f"cd p; git switch -qc mine; {COMMIT} --allow-empty; git switch -q main; git gc -q")
    box = hutch.create("--project", "p")
    box.ok("git tag -am tag v1; git gc -q")
    assert hutch("diff", box.id, "--json").json["commits"] is None
    box.ok("git switch -qc side; git commit --allow-empty -qm aside")
    for script in "git switch -q mine", "git gc -q", "git switch -q main":
        box.ok(script)
        done = hutch("diff", box.id, "--json")
        assert [commit["subject"] for commit in done.json["commits"]["newest"]] == ["aside"]
        assert "warning" not in done.err


@pytest.mark.once
def test_a_forged_report_changes_nothing_that_it_may_not(hutch):
    make_repository(hutch, "p", {".gitignore": "*.log\n", "a": "a\n"})
    hutch.plant("p/.env", "secret")
    outside = hutch.plant("outside/file", "kept").parent
    box = hutch("run", "--project", "p", "--json", "--", "touch", "new").json["id"]
    saved = hutch.home / f"state/projects/{box}.tar"
    with tarfile.open(fileobj=io.BytesIO(saved.read_bytes())) as honest:
        summary = honest.extractfile("summary").read()

    def forge(*entries, removed=b""):
        removal = struct.pack(">BI", 1, len(removed)) + removed if removed else b""
        saved.write_bytes(oci.tar([*entries, oci.file("summary", summary + removal)]))

    names = ("new", ".env", "x.log", "a/beneath-a-file")
    forge(*(oci.file(f"files/{name}", b"x") for name in names), removed=b"never-there")
    assert changes(hutch, box) == ADDED
    for name in ("../up", ".git/config", "d/.GIT/hooks/x", "git~1/config", ".g\u200cit/config"):
        forge(oci.file(f"files/{name}", b"x"))
        hutch.refused("diff", box, mentions="leaves the project or enters a .git")
    forge(removed=b".git/HEAD")
    hutch.refused("diff", box, mentions="enters a .git")
    forge(oci.symlink("files/link", str(outside)), oci.file("files/link/file", b"x"))
    hutch.refused("apply", box, mentions="symbolic link")
    forge(oci.hardlink("files/hard", str(outside / "file")))
    hutch.refused("diff", box, mentions="neither a file nor a link")
    forge(oci.file("objects/info/alternates", b"/"))
    hutch.refused("diff", box, mentions="unknown member")
    assert (outside / "file").read_text() == "kept"


@pytest.mark.once
def test_changes_expire_after_seven_days(hutch):
    hutch.plant("p/a")
    old, young = (
        hutch("run", "--project", "p", "--json", "--", "touch", "new").json["id"] for _ in range(2)
    )
    hutch.stop_daemon()
    database = hutch.home / "state/state.db"
    db = sqlite3.connect(database)
    with db:
        for box, hours in ((old, 7 * 24 + 1), (young, 7 * 24 - 1)):
            (text,) = db.execute("SELECT record FROM projects WHERE id = ?", (box,)).fetchone()
            record = json.loads(text)
            record["ended_at"] -= hours * 3_600_000
            db.execute("UPDATE projects SET record = ? WHERE id = ?", (json.dumps(record), box))
    db.close()
    hutch("ls")
    assert [project["box"] for project in hutch.api.items("/v1/projects")] == [young]
    assert changes(hutch, young) == ADDED
    hutch("rm", "--force", young)
    assert leftovers(hutch) == []


@pytest.mark.once
def test_changes_are_kept_when_the_client_dies_and_what_is_lost_is_told(hutch):
    hutch.plant("p/a")
    client = hutch.spawn(
        "run", "--project", "p", "--name", "orphan", "-c", "touch new; sleep 86400"
    )
    hutch.until_box_runs("sleep", "86400")
    host.kill(client.pid)
    until("they are kept", lambda: hutch.api.get("/v1/projects/orphan")["state"] == "kept")
    assert changes(hutch, "orphan") == ADDED

    options = ("--project", "p", "--disk", "16M", "--out", "out", "--json")
    sparse = hutch("run", *options, "-c", "truncate -s 1T huge; touch new").json["id"]
    assert "larger than its disk, or in the way of a hidden file: huge" in hutch("diff", sparse).err
    assert changes(hutch, sparse) == ADDED

    box = hutch.create("--project", "p", "--out", "out")
    box.ok("touch new /out/x")
    (hutch.home / f"state/projects/{box.id}.tar").mkdir()
    assert "were lost: make a file for them" in hutch("rm", box.id).err
    assert (hutch.work / "out/x").exists()
    hutch.refused("diff", box.id, mentions="were lost")


@pytest.mark.once
def test_each_route_for_projects_works(hutch, api):
    use_every_route(hutch, api)
    assert api.refused("PUT", "/v1/baselines/..x/tree", b"") == (400, "invalid_request")
    assert api.refused("PUT", f"/v1/baselines/{'0' * 32}/manifest", b"") == (404, "no_project")
    assert api.refused("GET", f"/v1/projects/{hutch.create().id}") == (404, "no_project")
    assert leftovers(hutch) == []
