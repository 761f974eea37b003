"""Turns `hutch help --json`, on stdin, into man pages in the directory that is named."""

import json
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Row = dict[str, Any]

ENVIRONMENT = {
    "HUTCH_HOME": "All state, and the daemon's socket. By default $XDG_STATE_HOME/hutch or "
    "~/.local/state/hutch, and /var/lib/hutch for root.",
    "HUTCH_URL, HUTCH_API_KEY": "A remote daemon, and the key for it.",
}
STATUSES = {
    "124": "The timeout or the box's ttl ran out.",
    "125": "hutch failed or refused. One line on stderr gives the cause and the remedy.",
    "126, 127": "The command cannot be executed, or was not found.",
    "128+N": "Signal N ended the command; 137 also for running out of memory.",
}
# Left to itself, roff prints look-alikes of these, which a shell does not understand.
ESCAPES = str.maketrans(
    {"\\": r"\e", "-": r"\-", "'": r"\(aq", "`": r"\(ga", "~": r"\(ti", "^": r"\(ha"}
)


def text(plain: str) -> str:
    lines = plain.translate(ESCAPES).splitlines()
    return "\n".join(rf"\&{line}" if line.startswith(".") else line or ".PP" for line in lines)


def bold(plain: str) -> str:
    return rf"\fB{text(plain)}\fR"


def page_name(command: Row) -> str:
    return f"hutch {command['name']}".replace(" ", "-")


def items(heading: str, rows: dict[str, str]) -> Iterator[str]:
    if rows:
        yield heading
    for term, meaning in rows.items():
        yield from (".TP", term, text(meaning))


def options(rows: list[Row]) -> dict[str, str]:
    def form(option: Row) -> str:
        names = ", ".join(bold(name) for name in (option["short"], option["name"]) if name)
        return rf"{names} \fI{text(option['value'])}\fR" if option["value"] else names

    return {form(option): option["help"] for option in rows}


def links(commands: list[Row]) -> dict[str, str]:
    return {f"{bold(page_name(command))}(1)": command["summary"] for command in commands}


def examples(lines: str) -> list[str]:
    return [".SH EXAMPLES", ".nf", text(lines), ".fi"]


def command_page(command: Row) -> Iterator[str]:
    yield from (".SH SYNOPSIS", f"{bold('hutch ' + command['name'])} {text(command['usage'])}")
    yield from (".SH DESCRIPTION", text(command["summary"] + "."))
    if command["details"]:
        yield from (".PP", text(command["details"]))
    yield from items(".SH ACTIONS", links(command["actions"]))
    yield from items(".SH OPTIONS", options(command["options"]))
    yield from items(".SS Box options (with their defaults)", options(command["box_options"]))
    yield from examples(command["examples"])
    yield from (".SH SEE ALSO", f"{bold('hutch')}(1)")


def overview(hutch: Row) -> Iterator[str]:
    yield from (".SH SYNOPSIS", f"{bold('hutch')} COMMAND [OPTIONS] [ARGUMENTS]")
    yield from (".SH DESCRIPTION", text(f"hutch {hutch['summary']}."))
    yield "The first command that needs a daemon starts one."
    for section in hutch["sections"]:
        yield from items(f".SS {text(section['heading'])}", links(section["commands"]))
    yield from items(".SH ENVIRONMENT", {bold(k): v for k, v in ENVIRONMENT.items()})
    statuses = ".SH EXIT STATUS\nThat of the command in the box, or else:"
    yield from items(statuses, {bold(k): v for k, v in STATUSES.items()})
    yield from examples(hutch["examples"])


def main() -> None:
    hutch, folder = json.load(sys.stdin), Path(sys.argv[1])
    made = time.gmtime(int(os.environ.get("SOURCE_DATE_EPOCH") or time.time()))
    footer = f'{time.strftime("%Y-%m-%d", made)} "hutch {hutch["version"]}"'
    folder.mkdir(parents=True, exist_ok=True)

    def write(name: str, summary: str, body: Iterator[str]) -> None:
        head = [f".TH {text(name.upper())} 1 {footer}", ".nh", ".ad l"]
        title = [".SH NAME", rf"{text(name)} \- {text(summary)}"]
        (folder / f"{name}.1").write_text("\n".join([*head, *title, *body, ""]))

    write("hutch", hutch["summary"], overview(hutch))
    for section in hutch["sections"]:
        for group in section["commands"]:
            for command in group, *group["actions"]:
                write(page_name(command), command["summary"], command_page(command))


if __name__ == "__main__":
    main()
