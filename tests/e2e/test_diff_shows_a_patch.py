import os
import re

import pexpect
import pytest

from harness.reviewing import Project, tree
from harness.settings import need

pytestmark = pytest.mark.one_tier

EVERY_KIND_BEFORE = r"""
seq 100 >edited; echo x >deleted; echo x >gains-x; echo x >loses-x; chmod +x loses-x
printf 'a\r\nb\r\n' >crlf; printf 'no end' >unended; : >empty-goes; echo x >emptied
head -c 3000 /dev/urandom >blob; cp blob blob-goes; cp blob blob-gains-x
ln -s edited link; ln -s edited link-to-file; echo x >file-to-link; ln -s edited link-goes
echo x >file-to-dir; mkdir -p dir-to-file/sub emptied-dir/sub kept; echo x >dir-to-file/sub/a
echo x >emptied-dir/sub/a; echo x >kept/a; echo x >kept/b; printf 'caf\xe9\n' >latin1
"""
EVERY_KIND = r"""
sed -i 's/^50$/fifty/' edited; rm deleted empty-goes blob-goes link-goes kept/a
chmod +x gains-x blob-gains-x; chmod -x loses-x; printf 'a\r\nc\r\n' >crlf
printf 'still none' >unended; : >emptied; : >new-empty; printf 'th\xe9\n' >>latin1
head -c 100 /dev/urandom >>blob; head -c 2000 /dev/urandom >new-blob
ln -sfn crlf link; rm link-to-file; echo y >link-to-file; ln -sf edited file-to-link
rm file-to-dir; mkdir -p file-to-dir/sub; echo y >file-to-dir/sub/a
rm -r dir-to-file emptied-dir; echo y >dir-to-file
mkdir -p new/deep; printf '#!/bin/sh\n' >new/deep/tool; chmod +x new/deep/tool
for name in 'a space' $'a\ttab' $'a\nline' 'a"quote' 'a\slash' -dash é😀 $'\xff' '%s'; do
    echo y >"./$name"
done
printf 'diff --git a/0000a.text b/x\n@@ -1 +1 @@\n--- a/x\nGIT binary patch\n' >looks-like-a-patch
printf 'red \e[31m\nnul \0 in a line that is otherwise quite ordinary text\n' >steers
"""


def test_git_apply_and_hutch_apply_both_arrive_at_the_files_of_the_box(hutch):
    project = Project(hutch, EVERY_KIND_BEFORE, git=True)
    project.host("cp -a . ../twin")
    project.start(EVERY_KIND)
    hutch("cp", f"{project.id}:/workspace", "expected")
    expected = tree(hutch.work / "expected")
    before = project.tree()

    patch = project.diff().raw
    assert project.tree() == before
    hutch.plant("changes.patch", patch)
    project.host("cd ../twin && git apply ../changes.patch")
    assert tree(hutch.work / "twin") == expected
    for line in (
        rb'diff --git "a/a\nline" "b/a\nline"',
        rb'+++ "b/\303\251\360\237\230\200"',
        b"+++ b/a space\t",
        b"-50\n+fifty",
        b"old mode 100644\nnew mode 100755",
        b"\\ No newline at end of file",
        b"# +red \\x1b[31m",
    ):
        assert b"\n" + line + b"\n" in patch
    assert b"\x1b" not in patch
    gits = project.host("cd ../twin && git diff -- edited crlf gains-x deleted")
    assert project.diff("edited", "crlf", "gains-x", "deleted").out == gits

    project.apply()
    assert project.tree() == expected
    assert project.diff().out == ""
    assert "no unapplied changes" in project.apply().err
    assert project.tree() == expected
    assert os.listdir(hutch.home / "client/review/tmp") == []


@pytest.mark.once
def test_a_terminal_gets_colour_and_nothing_that_steers_it(hutch):
    project = Project(hutch, "echo 'print(1)' >main.py; echo plain >was-text")
    project.start(
        r"""
        printf 'ok\rhidden \e]52;c;eA==\a \u202eevil\ttab\n' >$'name\e[2J'
        printf '#!/bin/sh\nrm -rf "$HOME" #\0\0\0\0\0\0\0\0\n' >script
        head -c 500 /dev/zero | tee was-text picture.png .envrc program >>main.py; chmod +x program
        """
    )
    terminal = hutch.on_terminal(hutch.argv("diff", project.id))
    terminal.expect(pexpect.EOF)
    shown = terminal.before.decode()
    assert "\x1b[32m+ok\\rhidden" in shown
    plain = re.sub(r"\x1b\[\d+m", "", shown).replace("\r\n", "\n")
    assert not re.search("[\x00-\x08\x0b-\x1f\u202e]", plain)
    assert "\\x1b]52;c;eA==\\x07 \\xe2\\x80\\xaeevil\ttab" in plain
    assert '+rm -rf "$HOME" #\\x00' in plain
    assert "Binary files /dev/null and b/picture.png differ" in plain
    notes = "\n".join(line for line in plain.splitlines() if line.startswith("hutch:"))
    for note in "program is executable", "main.py is code", "was-text was text", "itself: .envrc":
        assert note in notes
    assert "picture.png" not in notes
    for form in (), ("--stat",), ("--json",):
        done = project.diff(*form)
        assert not re.search("[\x00-\x08\x0b-\x1f\u202e]", done.out + done.err)


@pytest.mark.once
def test_the_summaries_count_and_paths_choose(hutch):
    project = Project(hutch, "mkdir src; seq 5 >src/a; echo x >src/b; echo x >srcs; echo x >same")
    project.start(
        "seq 3 7 >src/a; rm src/b; echo y >srcs; head -c 99 /dev/zero >blob", "--name", "work"
    )
    project.host("echo mine >srcs")
    summary = project.diff("--json").json
    assert (summary["box"], summary["directory"]) == (project.id, str(project.path))
    keys = "path", "status", "added", "removed", "binary", "conflict"
    assert [tuple(file[key] for key in keys) for file in summary["files"]] == [
        ("blob", "added", 0, 0, True, None),
        ("src/a", "modified", 2, 2, False, None),
        ("src/b", "deleted", 0, 1, False, None),
        ("srcs", "modified", 1, 1, False, "was changed here too"),
    ]
    stat = hutch("diff", "work", "--stat")
    assert re.search(r"^modified +\+2 -2 +src/a", stat.out, re.M)
    assert stat.out.endswith("4 files changed, +3 -4\n")
    assert stat.notes == ["hutch: conflict: srcs was changed here too"]

    def chosen(*paths, cwd="."):
        argv = hutch.argv("diff", "work", "--stat", *paths)
        done = hutch.program("env", "--chdir", cwd, *argv)
        assert done.code == 0, done
        return re.findall(r"^\w+ +(?:binary|\+\d+ -\d+) +(\S+)", done.out, re.M)

    for spelling in "src", "src/", "./src", project.path / "src", "/workspace/src":
        assert chosen(spelling) == ["src/a", "src/b"]
    assert chosen(".", cwd="project/src") == ["src/a", "src/b"]
    assert chosen("a", "../blob", "srcs", cwd="project/src") == ["blob", "src/a", "srcs"]
    assert chosen("same") == []
    for wrong in "typo", "../project/src", "/etc":
        hutch.refused("diff", "work", wrong, mentions="neither in the project")

    hutch("rm", "work")
    assert re.search(
        rf"^{project.id} +work +kept +4 files +in \d.*/project$", hutch("diff").out, re.M
    )
    assert [box["box"] for box in hutch("diff", "--json").json] == [project.id]
    project.host("echo x >srcs")
    hutch("apply", "work")
    assert hutch("diff", "--json").json == []
    hutch.refused("diff", hutch.create().id, mentions="--project")


@pytest.mark.full
@pytest.mark.once
def test_large_files_are_not_compared_by_line_but_are_applied(hutch):
    project = Project(hutch, "echo x >small")
    project.start("yes | head -c 9M >large; truncate -s 65M huge; echo y >small")
    done = project.diff()
    assert "huge is too large for a patch" in done.err
    assert "Binary files /dev/null and b/huge differ\n" in done.out
    assert "GIT binary patch\nliteral 9437184\n" in done.out
    assert done.out.endswith("-x\n+y\n")
    project.apply()
    assert (project.path / "huge").stat().st_size == 65 << 20
    assert project.read("large") == "y\n" * (9 << 19)


@pytest.mark.once
def test_the_hosts_git_obeys_no_settings(hutch):
    project = Project(hutch, "seq 9 >file", git=True)
    trap = hutch.plant("trap", f"#!/bin/sh\necho $0 $* >>{hutch.work}/sprung\n", 0o755)
    project.start(
        """
        sed -i 1s/1/box/ file; echo '* -diff filter=x merge=x' >.gitattributes; git add -A
        git -c user.name=Box -c user.email=box@example.com commit -qm work
        """
    )
    settings = f"""
        [core]\nfsmonitor = {trap}\npager = {trap}\nattributesFile = {hutch.work}/attributes
        [diff]\nexternal = {trap}\nnoprefix = true\n[color]\nui = always
        [filter "x"]\nclean = {trap}\nsmudge = {trap}\n[merge "x"]\ndriver = {trap}
        """
    hutch.plant(".gitconfig", settings)
    hutch.plant("attributes", "* filter=x merge=x")
    project.host(
        f"""
        cat ../.gitconfig >>.git/config; sed -i 9s/9/mine/ file
        for hook in reference-transaction post-index-change pre-auto-gc; do
            cp {trap} .git/hooks/$hook
        done
        """
    )
    env = {"GIT_EXTERNAL_DIFF": str(trap), "GIT_DIFF_OPTS": "-u0", "GIT_DIR": "/nonexistent"}
    assert "\n-1\n+box\n 2\n" in project.diff(env=env).out
    project.apply("--merge", "--allow-runnable", env=env)
    assert project.read("file").split() == ["box", *"2345678", "mine"]
    assert not (hutch.work / "sprung").exists()
    project.git("branch", "twin")
    assert (hutch.work / "sprung").exists()


@pytest.mark.once
def test_a_git_that_the_box_wrote_is_not_run_by_apply(hutch):
    project = Project(hutch, "echo x >file", git=True)
    project.start(
        f"""
        mkdir bin; printf '#!/bin/sh\\n: >{hutch.work}/sprung\\n' >bin/git; chmod +x bin/git
        git add -A; git commit -qm work
        """
    )
    env = {"PATH": f"{project.path}/bin:{hutch.env['PATH']}"}
    branch = project.apply("--allow-runnable", "--json", env=env).json["branch"]
    assert not (hutch.work / "sprung").exists()
    assert project.git("log", "-1", "--format=%s", branch) == "work"
    project.host("bin/git")
    assert (hutch.work / "sprung").exists()


@pytest.mark.as_root
def test_files_are_applied_on_a_host_without_git(hutch):
    need("unshare")
    project = Project(hutch, "echo x >file")
    project.start("echo y >file")
    hide = "for git in /usr/local/bin/git /usr/bin/git /bin/git; do"
    hide += ' [ ! -x $git ] || mount --bind /dev/null $git; done; exec "$@"'
    hutch.wrapper = ["unshare", "--mount", "--propagation=private", "sh", "-ec", hide, "sh"]
    assert "Install git" in project.diff(code=125).err
    project.apply()
    assert project.read("file") == "y\n"
