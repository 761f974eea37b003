"""--project: what the box gets of a directory, and what git can do there."""

import os
import socket

import pytest

from harness import host
from harness.projects import COMMIT, changes, fingerprint, leftovers, make_repository, sh
from harness.settings import until

KEY = "-----BEGIN OPENSSH PRIVATE KEY-----\nS3CRET\n-----END OPENSSH PRIVATE KEY-----\n"


@pytest.mark.smoke
@pytest.mark.tier_smoke
def test_the_box_works_on_a_copy_that_is_its_own(hutch):
    hutch.plant("p/src/a.txt", "one\n")
    hutch.plant("p/run.sh", "echo ran\n", 0o755)
    hutch.plant("p/\n-odd \N{RABBIT}", "odd")
    project = hutch.work / "p"
    (project / "link").symlink_to("/etc/passwd")
    os.mkfifo(project / "fifo")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(project / "socket"))
    hutch.identity.own(hutch.work)
    box = hutch.create("--project", "p")

    hutch.plant("p/src/a.txt", "edited on the host\n")
    hutch.plant("p/later.txt")
    before = fingerprint(project)
    assert box.ok("pwd; cat src/a.txt; ./run.sh; readlink link; cat *odd*") == (
        "/workspace\none\nran\n/etc/passwd\nodd"
    )
    assert box.ok("ls later.txt fifo socket 2>/dev/null; find . ! -uid $(id -u)") == ""
    assert changes(hutch, box.id) == {}
    box.python("import os; os.rename('src', 'lib'); os.chmod('run.sh', 0o644)")
    assert changes(hutch, box.id) == {
        "lib/a.txt": "added",
        "run.sh": "modified",
        "src/a.txt": "deleted",
    }
    hutch("rm", "--force", box.id)
    assert fingerprint(project) == before
    assert leftovers(hutch) == []


def test_git_works_inside_and_the_hosts_repository_is_never_written(hutch):
    project = make_repository(hutch, "p", {"a.txt": "a\n", ".gitignore": "node_modules/\n"})
    hutch.plant("p/node_modules/dep.js", "dep")
    hutch.plant("p/a.txt", "uncommitted\n")
    hutch.plant(".gitconfig", "[user]\nname = Ada\nemail = ada@example.org\n")
    before = fingerprint(project)
    box = hutch.create("--project", "p")
    assert box.ok("git status --porcelain --ignored") == " M a.txt\n!! node_modules/\n"
    assert box.ok("git stash -q; cat a.txt; git stash pop -q; git diff --name-only") == "a\na.txt\n"
    box.ok("git switch -qc work && git commit -qam inside")
    assert box.ok("git log -1 --format='%an <%ae>'") == "Ada <ada@example.org>\n"
    assert hutch("diff", box.id, "--json").json["commits"]["count"] == 1
    hutch.crash()
    hutch("rm", box.id)
    assert hutch("diff", box.id, "--json").json["commits"]["count"] == 1
    assert fingerprint(project) == before


@pytest.mark.once
def test_every_kind_of_checkout_can_commit(hutch):
    make_repository(hutch, "lib", {"lib.c": "lib\n"})
    make_repository(
        hutch,
        "main",
        {"pkg/a.txt": "a\n", "outside.txt": "S3CRET", ".gitignore": "/pkg/out\n*.log\n"},
    )
    hutch.plant("main/tools/pre-commit", "#!/bin/sh\ntouch /tmp/hook-ran\n", 0o755)
    sh(
        hutch,
        f"""git -C main worktree add -q ../linked
            git clone -q --shared main shared
            git -C main -c protocol.file.allow=always submodule -q add ../lib sub
            cd main; git add .; {COMMIT}; git update-index --split-index
            rm -r .git/hooks; ln -s ../tools .git/hooks
            cd ..; git init -q unborn; git init -q --object-format=sha256 modern
            git clone -q --depth 1 file://$PWD/main shallow
            git clone -q --sparse main sparse
            git -C sparse sparse-checkout set --sparse-index tools""",
    )
    before = fingerprint(hutch.work)
    work = "git status --porcelain; echo new >new; git add new; git commit -qm new; git branch b"
    for name in ("linked", "shared", "main/sub", "unborn", "modern", "shallow", "sparse"):
        done = hutch("run", "--project", name, "--json", "-c", f"set -e; {work}; git fsck").json
        assert (done["exit_code"], done["stdout"]) == (0, ""), (name, done)
        review = hutch("diff", done["id"], "--json").json
        assert [file["path"] for file in review["files"]] == ["new"], name
        assert review["commits"]["count"] == 1, name

    box = hutch.create("--project", "main")
    assert box.ok(f"set -e; {work}; ls /tmp/hook-ran") == "/tmp/hook-ran\n"
    assert box.ok("git log -1 --format=%an") == "hutch\n"
    box.ok(f"set -e; git submodule status; cd sub; {work}; touch not-ignored-here.log")
    assert set(changes(hutch, box.id)) == {"new", "sub/new", "sub/not-ignored-here.log"}

    part = hutch.create("--project", "main/pkg")
    assert part.ok(f"set -e; touch out x.log; {work}; git ls-files") == "a.txt\nnew\n"
    assert "S3CRET" not in part.ok("git cat-file --batch --batch-all-objects")
    assert changes(hutch, part.id) == {"new": "added"}
    assert fingerprint(hutch.work) == before


@pytest.mark.once
def test_credentials_are_hidden_and_stay_as_they_are(hutch):
    shown = {
        ".env.example": "A=",
        "cert.pem": "-----BEGIN CERTIFICATE-----",
        ".npmrc": "fund=false",
    }
    project = make_repository(hutch, "p", {"conf/prod.env": "committed", **shown})
    hidden = {
        ".env": "S3CRET",
        "conf/prod.env": "S3CRET",
        "keys/deploy": KEY,
        "web/.npmrc": "//npm.example/:_authToken=S3CRET",
        ".aws/config": "S3CRET",
    }
    for name, content in hidden.items():
        hutch.plant(f"p/{name}", content)
    sh(
        hutch,
        """cd p; git remote add origin https://me:S3CRET@git.example/r.git
           git config http.extraheader 'Authorization: S3CRET'
           git config credential.helper '!echo password=S3CRET'
           git config url.https://S3CRET@git.example/.insteadOf x:
           echo https://me:S3CRET@git.example | tee .git/FETCH_HEAD >>.git/logs/HEAD""",
    )
    made = hutch("create", "--project", "p")
    assert made.notes == [
        "hutch: hidden from the box: .env, .aws/config, conf/prod.env, keys/deploy and 1 more; "
        "--show PATH reveals one"
    ]
    assert "can still read what was committed: conf/prod.env\n" in made.err
    box = made.out.strip()
    inside = "grep -rl S3CRET .; git status -s; git remote get-url origin; cat " + " ".join(shown)
    assert hutch("exec", box, "-c", inside).out == "https://git.example/r.git\n" + "".join(
        shown.values()
    )
    hutch("exec", box, "-c", "git add -A; git diff --cached --quiet")
    assert changes(hutch, box) == {}

    hutch("exec", box, "-c", "echo X | tee .env conf/prod.env fine; rmdir keys; touch keys")
    assert changes(hutch, box) == {"fine": "added"}
    hutch("apply", box)
    assert {name: (project / name).read_text() for name in hidden} == hidden

    reveal = ("run", "--project", "p", "--show", ".env", "--show", "p/keys")
    assert hutch(*reveal, "-c", "cat .env keys/deploy; ls conf").out == "S3CRET" + KEY
    hutch.refused("run", "--project", "p", "--show", ".evn", "--", "true", mentions="no .evn")
    hutch.refused("run", "--show", ".env", "--", "true", mentions="--project")


@pytest.mark.once
def test_a_hostile_repository_gets_no_other_directory_and_runs_nothing(hutch):
    private = make_repository(hutch, "private", {"plans": "S3CRET"}) / ".git"
    hutch.plant("notes", "S3CRET")
    hutch.plant("pointer/.git", f"gitdir: {private}\n")
    hutch.plant("forged/.git", "gitdir: own\n")
    hutch.plant("forged/own/HEAD", "ref: refs/heads/main\n")
    hutch.plant("forged/own/commondir", f"{private}\n")
    hutch.plant("forged/own/gitdir", f"{hutch.work}/forged/.git\n")
    hutch.plant("nested/sub/.git", f"gitdir: {private}\n")
    for name in ("common", "alternate", "links", "settings"):
        make_repository(hutch, name, {".env": "x", ".gitattributes": "* filter=f diff=f"})
    hutch.plant("common/.git/commondir", f"{private}\n")
    hutch.plant("alternate/.git/objects/info/alternates", f"{private}/objects\n")
    trap = hutch.plant("settings/git", f"#!/bin/sh\ntouch {hutch.work}/ran\n", 0o755)
    for hook in ("post-index-change", "reference-transaction"):
        hutch.plant(f"settings/.git/hooks/{hook}", trap.read_text(), 0o755)
    sh(
        hutch,
        f"""mkdir linked; ln -s {private} linked/.git
            rm -r links/.git/objects links/.git/index; ln -s {private}/objects links/.git/objects
            ln -sf {private}/refs/heads/main links/.git/refs/heads/main
            cd settings; git config core.excludesFile {hutch.work}/notes
            for key in core.fsmonitor core.pager filter.f.clean core.alternateRefsCommand; do
                git config $key {trap}
            done""",
    )
    look = (
        "grep -r S3CRET .; for d in . sub; do git -C $d cat-file --batch --batch-all-objects; done"
    )
    assert "S3CRET" in hutch("run", "--project", "private", "-c", f"rm plans; {look}; true").out
    for name in ("pointer", "forged", "nested", "linked", "common"):
        done = hutch("run", "--project", name, "-c", f"{look}; true")
        assert "S3CRET" not in done.out, name
        assert "does not name this directory as its work tree" in done.err, name
    for name in ("alternate", "links"):
        assert "S3CRET" not in hutch("run", "--project", name, "-c", f"{look}; true").out, name

    hutch.env["PATH"] = f"{trap.parent}:{hutch.env['PATH']}"
    work = f"rm -r .git/hooks; {look}; git commit --allow-empty -qm x"
    done = hutch("run", "--project", "settings", "--json", "-c", work).json
    assert done["changes"]["commits"]
    assert "S3CRET" not in done["stdout"]
    assert not (hutch.work / "ran").exists()


def test_what_cannot_be_a_project_is_refused_and_leaves_nothing(hutch):
    def refused(directory, *options, mentions):
        hutch.refused("run", "--project", directory, *options, "--", "true", mentions=mentions)

    hutch.plant("p/big", os.urandom(1 << 20) * 40)
    refused("/", mentions="whole machine")
    refused(".", mentions="is your home directory")
    refused("..", mentions="holds your home directory")
    refused(hutch.home, mentions="HUTCH_HOME")
    refused("p/big", mentions="not a directory")
    refused("missing", mentions="cannot open missing")
    refused("p", "--mount", "p:/workspace/x", mentions="inside the project")
    refused("p", "--disk", "32M", mentions="does not fit in the box's disk of 32M")
    hutch.create("--name", "taken")
    refused("p", "--name", "taken", mentions="is taken")
    assert leftovers(hutch) == []

    (hutch.work / "p/big").unlink()
    done = hutch("run", "--project", hutch.top, "--", "ls", env={"HOME": "/nonexistent"})
    assert (done.out, done.notes) == ("work\n", ["hutch: left out home, which is HUTCH_HOME"])
    assert leftovers(hutch) == []


@pytest.mark.rootless
def test_what_the_caller_cannot_read_is_left_out(hutch):
    hutch.plant("p/open", "open")
    hutch.plant("p/closed", "closed", 0o000)
    done = hutch("run", "--project", "p", "--json", "-c", "ls; echo x >closed")
    assert (done.json["stdout"], done.json["changes"]) == ("open\n", None)
    assert "left out what you cannot read: closed\n" in done.err


@pytest.mark.static_guest
def test_a_project_replaces_the_workspace_of_any_image(hutch, busybox_archive):
    hutch.plant("p/a.txt", "a\n")
    hutch("image", "import", busybox_archive, "small")
    earlier = hutch.create("--image", "small")
    earlier.ok("mkdir old; touch old/file")
    hutch("snapshot", earlier.id, "used")
    done = hutch("run", "--image", "used", "--project", "p", "--json", "-c", "ls; echo b >a.txt")
    assert done.json["stdout"] == "a.txt\n"
    assert changes(hutch, done.json["id"]) == {"a.txt": "modified"}


@pytest.mark.once
def test_a_client_that_is_killed_while_it_copies_leaves_nothing(hutch):
    project = make_repository(hutch, "p", {"a.txt": "a\n"})
    # Reading the caller's settings is the last step before the files, and this makes it wait.
    os.mkfifo(hutch.work / ".gitconfig")
    hutch.daemon()
    before = fingerprint(project)
    client = hutch.spawn("run", "--project", "p", "--", "true")
    until("it waits", lambda: any("--show-scope" in p.argv for p in host.descendants()))
    host.kill(client.pid)
    hutch.finish(client)
    until("its git has gone", lambda: not [p for p in host.descendants() if p.name == "git"])
    assert leftovers(hutch) != []
    hutch("ls")
    assert (leftovers(hutch), fingerprint(project)) == ([], before)
