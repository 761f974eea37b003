"""The README's examples, as a reader would paste them."""

import re

from .settings import REPO


def blocks(language: str) -> list[str]:
    return re.findall(rf"^```{language}\n(.*?)^```", (REPO / "README.md").read_text(), re.M | re.S)


def commands() -> list[str]:
    """Each shell command, with its continuation lines and its comment."""
    lines = (line for block in blocks("sh") for line in re.split(r"(?<!\\)\n", block))
    return [line for line in lines if line and not line.startswith("#")]


def first_example() -> str:
    """It prints 42."""
    return next(line for line in commands() if line.startswith("hutch run"))
