"""A project on the host, a box that works on it, and what diff and apply make of that."""

import os
import stat
from pathlib import Path
from typing import Any

from .install import Done, Hutch, Word
from .settings import need

GIT = [
    "git",
    "-c",
    "user.name=T",
    "-c",
    "user.email=t@example.com",
    "-c",
    "init.defaultBranch=main",
]
COMMIT = "git -c user.name=Box -c user.email=box@example.com commit -q"
Tree = dict[str, tuple[int, bytes]]


def tree(top: Path) -> Tree:
    """The mode and content of everything but the top's .git."""
    found = {}
    for directory, folders, files in os.walk(top):
        if directory == str(top) and ".git" in folders:
            folders.remove(".git")
        for path in (Path(directory, name) for name in folders + files):
            mode = path.lstat().st_mode
            content = b""
            if stat.S_ISLNK(mode):
                content = os.fsencode(os.readlink(path))
            elif stat.S_ISREG(mode):
                content = path.read_bytes()
            found[str(path.relative_to(top))] = (mode, content)
    return found


class Project:
    """`setup` is shell text that fills the directory, which then becomes a repository if asked."""

    def __init__(self, hutch: Hutch, setup: str, git: bool = False, name: str = "project") -> None:
        need("git")
        self.hutch = hutch
        self.path = hutch.work / name
        assert hutch.program("mkdir", "-p", self.path).code == 0
        self.host(setup)
        if git:
            self.host(f"{' '.join(GIT)} init -q && git add -A && {COMMIT} -m start")
        self.id = ""

    def host(self, script: str) -> str:
        done = self.hutch.program("bash", "-ec", f'cd "$0"\n{script}', self.path)
        assert done.code == 0, done
        return done.out

    def git(self, *args: Word) -> str:
        done = self.hutch.program(*GIT, "-C", self.path, *args)
        assert done.code == 0, done
        return done.out.strip()

    def start(self, script: str, *options: Word) -> None:
        self.id = self.hutch.create("--project", self.path, *options).id
        self.box(script)

    def box(self, script: str) -> str:
        return self.hutch("exec", self.id, "--", "bash", "-ec", script).out

    def diff(self, *args: Word, **options: Any) -> Done:
        return self.hutch("diff", self.id, *args, **options)

    def apply(self, *args: Word, **options: Any) -> Done:
        return self.hutch("apply", self.id, *args, **options)

    def refuses(self, *args: Word, **options: Any) -> Done:
        """An apply that fails and changes nothing."""
        before = self.tree()
        done = self.apply(*args, code=125, **options)
        assert self.tree() == before
        return done

    def pending(self) -> list[str]:
        return [file["path"] for file in self.diff("--json").json["files"]]

    def tree(self) -> Tree:
        return tree(self.path)

    def read(self, name: str) -> str:
        return (self.path / name).read_text()
