import pytest

from harness.reviewing import Project

pytestmark = [pytest.mark.once, pytest.mark.one_tier]

RUNNABLE = [
    ".github/workflows/ci.yml",
    ".gitlab-ci.yml",
    ".husky/pre-commit",
    ".pre-commit-config.yaml",
    ".gitmodules",
    ".gitattributes",
    ".vscode/tasks.json",
    ".claude/settings.json",
    "sub/CLAUDE.md",
    "AGENTS.md",
    ".mcp.json",
    ".envrc",
    ".devcontainer/devcontainer.json",
    "setup.py",
    "crate/build.rs",
    ".yarnrc",
    ".cargo/config.toml",
    "hutch.yaml",
    ".VSCode/tasks.json",
    ".GitHub/workﬂows/ci.yml",
]
ORDINARY = [
    "src/main.py",
    "tests/conftest.py",
    "Makefile",
    "Dockerfile",
    "README.md",
    ".gitignore",
    ".github/CODEOWNERS",
    "scripts/release.sh",
    "src/hooks/useThing.js",
    "src/config",
    "src/HEAD",
    "docs/agents.mdx",
    "environment.yaml",
]


def write(paths):
    return f'for f in {" ".join(paths)}; do mkdir -p "$(dirname "$f")"; echo "# box" >>"$f"; done'


def flagged(project):
    return sorted(file["path"] for file in project.diff("--json").json["files"] if file["runnable"])


def test_they_are_flagged_and_taken_only_when_told_to(hutch):
    project = Project(hutch, "echo x | tee setup.py Jenkinsfile")
    project.start(f"rm Jenkinsfile; {write(RUNNABLE + ORDINARY)}")
    runnable = sorted([*RUNNABLE, "Jenkinsfile"])
    assert flagged(project) == runnable
    assert "hutch: runs by itself: .envrc (" in project.diff().err

    done = project.refuses()
    assert [note.split()[4] for note in done.notes[:-1]] == runnable
    assert "--allow-runnable" in done.notes[-1]
    assert project.refuses(".github", "--json").json["error"]["code"] == "runnable"
    project.refuses(".", ".envrc")
    project.refuses("--allow-runnable", "--skip-runnable")

    project.apply(".github/workflows/ci.yml")
    done = project.apply(".", ".envrc", "--skip-runnable", "--json")
    assert [file["path"] for file in done.json["files"]] == sorted([".envrc", *ORDINARY])
    assert "left in the box: setup.py" in done.err
    assert project.read("setup.py") == "x\n"
    left = sorted(set(runnable) - {".envrc", ".github/workflows/ci.yml"})
    assert [file["path"] for file in done.json["skipped"]] == left == project.pending()
    project.apply("--allow-runnable")
    assert project.read("setup.py") == "x\n# box\n"
    assert project.pending() == []


def test_naming_a_directory_is_no_consent_to_a_link_in_its_place(hutch):
    project = Project(hutch, "mkdir docs; echo x >docs/a")
    project.start("rm -r docs; ln -s /etc docs; ln -s /etc link")
    for path in "docs", "docs/":
        assert "runs by itself: docs (a link that leads out" in project.refuses(path).err
    project.apply("link")
    project.apply("docs", "--allow-runnable")
    assert (project.path / "docs").is_symlink()


def test_manifests_are_judged_by_what_changed_in_them(hutch):
    project = Project(
        hutch, """mkdir a b; echo '{"scripts": {"test": "x"}}' | tee {a,b}/package.json"""
    )
    project.start(
        r"""
        echo '{"scripts": {"test": "y"}, "dependencies": {"z": "1"}}' >a/package.json
        echo '{"scripts": {"test": "x", "postinstall": "y"}}' >b/package.json
        printf 'version: 1\nprofiles: {}\n' >any-name.yml; printf 'version: 1\n' >compose.yml
        echo '{"version": 1, "profiles": {}}' >flow.yml
        """
    )
    assert flagged(project) == ["any-name.yml", "b/package.json", "flow.yml"]


def test_a_directory_on_the_users_path_is_runnable(hutch):
    project = Project(hutch, "echo x >file")
    project.start(write(["bin/ls", "tools/ls", "other/ls"]))
    assert flagged(project) == []
    hutch.env["PATH"] += f":{project.path}/bin:./tools:."
    assert flagged(project) == ["bin/ls", "tools/ls"]


def test_links_and_the_repositorys_own_settings_make_files_runnable(hutch):
    project = Project(
        hutch, "mkdir tools docs; ln -s docs/rules.txt CLAUDE.md; ln -s /etc old-way-out", git=True
    )
    project.host(
        """
        git config core.hooksPath tools/hooks; git config include.path ../tools/shared
        git config filter.x.clean 'sh tools/clean.sh %f'
        git init -q nested; ln -s ../../check.sh nested/.git/hooks/pre-commit
        """
    )
    by_settings = ["docs/rules.txt", "tools/hooks/pre-push", "tools/shared", "tools/clean.sh"]
    bare = ["bare/HEAD", "bare/config", "bare/objects/a", "bare/refs/a"]
    project.start(
        write([*by_settings, *bare, "nested/check.sh", "nested/plain", "tools/plain", "bare/plain"])
        + """
        ln -s /etc/passwd absolute; ln -s ../.. tools/up; ln -s old-way-out/passwd through-old
        ln -s . here; ln -s here/here/.. through-new; ln -s loop loop; ln -s .git/config onto-git
        ln -s .envrc onto-envrc; ln -s tools/hooks/x onto-hook; ln -s tools .github
        ln -s ../tools/plain docs/fine; ln -s missing dangling
        """
    )
    links = "absolute tools/up through-old through-new loop onto-git onto-envrc onto-hook .github"
    assert flagged(project) == sorted([*by_settings, *bare, "nested/check.sh", *links.split()])


def test_a_name_that_could_mean_git_is_never_taken(hutch):
    project = Project(hutch, "echo x >file", git=True)
    config = project.read(".git/config")
    project.start(
        write(
            [
                "file",
                ".GIT/config",
                "git~1/config",
                ".git./config",
                ".g\u0131t/config",
                ".g\u200cit/config",
            ]
        )
        + "; echo evil >>.git/config; mkdir -p .git/hooks; echo evil >.git/hooks/pre-commit"
    )
    assert "never taken: .g\u0131t/config" in project.refuses("--allow-runnable").err
    project.refuses(".g\u0131t/config")
    project.apply("--skip-runnable")
    assert list(project.tree()) == ["file"]
    assert project.read(".git/config") == config
    assert not (project.path / ".git/hooks/pre-commit").exists()
