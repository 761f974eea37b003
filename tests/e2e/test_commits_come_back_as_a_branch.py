import pytest

from harness.reviewing import COMMIT, Project, tree


def commit(name):
    return f"echo {name} >{name}; git add -A; {COMMIT} -m {name}; git rev-parse HEAD"


def branches(project):
    listing = project.git("for-each-ref", "--format=%(refname:short) %(objectname)", "refs/heads")
    return dict(line.split() for line in listing.splitlines())


@pytest.mark.smoke
def test_only_objects_and_one_ref_are_written(hutch):
    project = Project(hutch, "echo x >file", git=True)
    start = project.git("rev-parse", "HEAD")
    project.start(
        f"{commit('one')}; git config alias.x '!evil'; git tag v1; git branch side", "--name", "fix"
    )
    stray = project.box("echo stray | git hash-object -w --stdin").strip()
    tip = project.box(commit(".envrc")).strip()
    before = tree(project.path / ".git")
    done = project.diff("--json")
    assert [c["subject"] for c in done.json["commits"]["newest"]] == [".envrc", "one"]
    assert done.json["commits"]["runnable"] == [".envrc"]
    assert "2 commits will come back" in done.err
    project.refuses()
    assert "only when no path is given" in project.apply("one").err
    assert tree(project.path / ".git") == before

    done = project.apply("--skip-runnable")
    assert done.out == "branch     hutch/fix (2 commits)\n"
    assert "once you check out hutch/fix: .envrc" in done.err
    assert branches(project) == {"main": start, "hutch/fix": tip}
    after = tree(project.path / ".git")
    assert after.items() >= before.items()
    for name in after.keys() - before.keys():
        assert name.startswith(("objects/pack/pack-", "refs/heads/hutch", "logs/refs/heads/hutch"))
    assert project.git("fsck", "--strict", "--unreachable") == ""
    assert hutch.program("git", "-C", project.path, "cat-file", "-e", stray).code != 0


@pytest.mark.once
def test_a_branch_moves_on_only_while_it_is_as_hutch_left_it(hutch):
    project = Project(hutch, "echo x >file", git=True)
    start = project.git("rev-parse", "HEAD")
    project.git("branch", "hutch/fix")
    project.start("true", "--name", "fix")

    def take(name):
        tip = project.box(commit(name)).strip()
        return project.apply("--json").json["branch"], tip

    assert take("one")[0] == "hutch/fix-2"
    name, two = take("two")
    assert name == "hutch/fix-2"
    project.git("worktree", "add", "-q", hutch.work / "other", name)
    name, _ = take("three")
    assert name == "hutch/fix-3"
    project.git("branch", "--force", name, start)
    name, four = take("four")
    wanted = {"hutch/fix": start, "hutch/fix-2": two, "hutch/fix-3": start, "hutch/fix-4": four}
    assert branches(project) == {"main": start, **wanted}
    assert project.apply("--json").json["branch"] is None

    project.diff()
    project.box(f"{COMMIT} --amend -m sly")
    assert "not as you reviewed: the commits" in project.refuses().err


@pytest.mark.once
def test_other_shapes_of_repository_get_their_branch(hutch):
    origin = Project(hutch, "echo x >file", git=True, name="origin")
    origin.host(f"{commit('second')}; git branch hutch")
    for name, setup in {
        "unborn": "git init -q",
        "shallow": f"git clone -q --depth 1 file://{origin.path} .",
        "linked": f'git -C {origin.path} worktree add -q "$PWD"',
    }.items():
        project = Project(hutch, setup, name=name)
        project.start("true")
        tip = project.box(commit("work")).strip()
        branch = project.apply("--json").json["branch"]
        assert branch == f"hutch{'-' if name == 'linked' else '/'}{project.id}"
        assert project.git("rev-parse", branch) == tip
        project.git("fsck", "--strict")


@pytest.mark.once
def test_hostile_commits_are_refused_and_the_files_can_still_be_had(hutch):
    project = Project(hutch, "echo x >file", git=True)
    project.start("echo y >file")
    before = tree(project.path / ".git")
    for entry in ".git", ".GiT", "..":
        project.box(
            rf"""
            blob=$(git hash-object -w file)
            inner=$(printf '100644 blob %s\tconfig\n' $blob | git mktree)
            top=$(printf '040000 tree %s\t{entry}\n' $inner | git mktree)
            git update-ref HEAD $(git -c user.name=B -c user.email=b@b commit-tree -m bad $top)
            """
        )
        shown = project.diff()
        assert "+y" in shown.out
        assert "commits cannot be taken" in shown.err
        assert "takes the files without them" in project.refuses().err
    project.apply(".")
    assert project.read("file") == "y\n"
    assert tree(project.path / ".git") == before
