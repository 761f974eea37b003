"""The fenced blocks of the pages, and the commands in them."""

import functools
import re
import subprocess
import textwrap
from dataclasses import dataclass

from ..settings import REPO

FENCED = re.compile(r"^( *)```(\w*)[^\n]*\n(.*?)^\1```$", re.M | re.S)
SHELLS = ("sh", "bash", "console")


@dataclass(frozen=True)
class Block:
    page: str
    line: int
    language: str
    text: str

    def __str__(self) -> str:
        return f"{self.page}:{self.line}"

    def steps(self) -> list["Block"]:
        """A shell block's commands. Any other block is one step."""
        if self.language not in SHELLS:
            return [self]
        steps, text = [], ""
        for number, line in enumerate(self.text.splitlines(keepends=True), self.line):
            if not text and self.language == "console" and not line.startswith("$ "):
                continue
            if text or line.strip()[:1] not in ("", "#"):
                text += line if text else line.removeprefix("$ ")
                if _is_whole(text):
                    steps.append(Block(self.page, number + 1 - text.count("\n"), "sh", text))
                    text = ""
        assert not text, f"{self}: bash cannot parse {text}"
        return steps


@functools.cache
def _is_whole(command: str) -> bool:
    if command.endswith("\\\n"):
        return False
    parsed = subprocess.run(["bash", "-n"], input=command, text=True, capture_output=True)
    return not (parsed.returncode or parsed.stderr)  # an open here-document is only a warning


def parse(page: str, text: str) -> list[Block]:
    return [
        Block(page, text.count("\n", 0, found.start(3)) + 1, found[2], textwrap.dedent(found[3]))
        for found in FENCED.finditer(text)
    ]


@functools.cache
def pages() -> dict[str, str]:
    return {x.name: x.read_text() for x in [REPO / "README.md", *sorted(REPO.glob("docs/*.md"))]}


def every_block() -> list[Block]:
    return [block for page, text in pages().items() for block in parse(page, text)]


def find(page: str, phrase: str) -> Block:
    found = [block for block in parse(page, pages()[page]) if phrase in block.text]
    assert len(found) == 1, f"{len(found)} blocks of {page} have {phrase!r}, and one should"
    return found[0]
