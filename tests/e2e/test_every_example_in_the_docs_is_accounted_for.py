"""Each block of README.md and docs/*.md is run by a test, validated here, or listed in not_run.py.

With -s, the first test prints how many there are of each.
"""

import collections
import importlib
import json
import re
import shlex
import textwrap
from pathlib import Path

import jsonschema
import pytest
import yaml

from harness.pages import blocks, not_run
from harness.pages.reader import reader  # noqa: F401
from harness.settings import REPO

pytestmark = [pytest.mark.one_tier, pytest.mark.plain_build]

PROFILES = {"tools", "secrets"}
LIKE_A_COMMAND = re.compile(r"^(\$|hutch|sudo|make|curl|pip) |/hutch \w", re.M)
SEPARATORS = set("();&|<>")


def blocks_that_tests_read():
    files = Path(__file__).parent.glob("test_the_docs_*_run_as_written.py")
    tests = [x for file in files for x in vars(importlib.import_module(file.stem)).values()]
    return {blocks.find(*each) for x in tests if callable(x) for each in vars(x).get("reads", ())}


def fate(block, read):
    """None if nobody looks at it."""
    listed = [not_run.entry(step) for step in block.steps()]
    if all(listed):
        return "run elsewhere" if all(entry.run_by for entry in listed) else "only checked"
    if block in read:
        return "run in part" if any(listed) else "run"
    if block.language in ("yaml", "json"):
        return "validated"
    if not block.language and not LIKE_A_COMMAND.search(block.text):
        return "output or a diagram"
    return None


def test_each_block_is_run_or_listed():
    read = blocks_that_tests_read()
    fates = {block: fate(block, read) for block in blocks.every_block()}
    print(collections.Counter(fates.values()))
    neglected = [str(block) for block in fates if not fates[block]]
    assert not neglected, "follow it in test_the_docs_*.py, or list it in harness/pages/not_run.py"


@pytest.mark.parametrize(
    "text", ["```sh\nmake demo\nhutch ls\n```", "  ```python\n  pass\n  ```", "```\nhutch ls\n```"]
)
def test_a_new_block_is_noticed(text):
    (block,) = blocks.parse("README.md", f"Try this:\n\n{text}\n")
    assert fate(block, set()) is None
    assert fate(block, {block}).startswith("run")


def test_no_block_escapes_the_parser():
    for page, text in blocks.pages().items():
        prose = blocks.FENCED.sub("", text)
        assert not re.search(r"^ *(```|~~~)|\n\n {4,}\S", prose, re.M), f"{page}: fence it with ```"


def test_the_list_is_up_to_date():
    steps = [step for block in blocks.every_block() for step in block.steps()]
    for entry in not_run.ENTRIES:
        assert any(map(entry.covers, steps)), entry
        assert not entry.run_by or (REPO / entry.run_by).is_file(), entry


def calls(command):
    """The words after each `hutch` that is a command, as opposed to a name."""
    lexer = shlex.shlex(command.replace("\\\n", ""), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    words, is_command = [], True
    for word in [*lexer, ";"]:
        if set(word) <= SEPARATORS:
            if words:
                yield words[1:]
            words, is_command = [], True
        elif words or (is_command and word == "hutch"):
            words.append(word)
        else:
            is_command = word in ("--", "sudo") or "=" in word
            for inner in re.findall(r"\$\((hutch .*)\)", word):
                yield from calls(inner)


def complaint(commands, words):
    """None if the CLI has this command and these options. Arguments may be missing."""
    if not words or words[0] in ("--help", "--version", "--complete") or words[0].isupper():
        return None
    if not (command := commands.get(words[0])):
        return f"no command {words[0]}"
    rest = iter(words[1:])
    if command["actions"] and words[1:] and not words[1].startswith("-"):
        actions = {action["name"].split()[-1]: action for action in command["actions"]}
        if not (command := actions.get(next(rest))):
            return f"no action {words[1]}"
    described = command["options"] + command["box_options"]
    options = {x[key]: x for x in described for key in ("name", "short")}
    for word in iter(lambda: next(rest, "--"), "--"):
        if word.startswith("-") and word not in ("-", "--help"):
            if not (option := options.get(word.partition("=")[0])):
                return f"no option {word}"
            if option["value"] and "=" not in word:
                next(rest, None)
    return None


@pytest.mark.once
def test_every_hutch_line_has_a_real_command_and_real_options(hutch):
    sections = hutch("help", "--json").json["sections"]
    commands = {command["name"]: command for x in sections for command in x["commands"]}

    def complaints(text):
        return [said for words in calls(text) if (said := complaint(commands, words))]

    assert complaints('eval "$(hutch env e2b --bogus)" && x=1 hutch image lst | hutch rn') == [
        "no option --bogus",
        "no action lst",
        "no command rn",
    ]
    assert complaints("kubectl -n hutch exec pod -- hutch run -e --x -- ls --bogus") == []
    shell = [block for block in blocks.every_block() if block.language in blocks.SHELLS]
    lines = [(step.page, step.text) for block in shell for step in block.steps()]
    for page, text in blocks.pages().items():
        spans = re.findall(r"`([^`]+)`", blocks.FENCED.sub("", text))
        lines += [(page, x.replace("\\|", "|")) for x in spans if x.startswith("hutch ")]
    assert [(page, text, said) for page, text in lines if (said := complaints(text))] == []


def as_file(text):
    """Its name and its text. A fragment is put beneath the keys that its page leaves out."""
    keys = yaml.safe_load(text).keys()
    if all("." in key for key in keys):
        return as_file("tools:\n" + textwrap.indent(text, "  "))
    if keys <= PROFILES:
        return as_file("profiles:\n  default:\n" + textwrap.indent(text, "    "))
    if keys == {"kubernetes"}:
        text += "  namespace: boxes\n  runtime_image: hutch:1\n  image: box:1\n"
    name = "policy.yaml" if keys <= {"version", "profiles"} else "manifest.yaml"
    return name, text if "version" in keys else f"version: 1\n{text}"


@pytest.mark.as_root
@pytest.mark.unsanitized
def test_each_policy_passes_the_check_and_the_schema(reader, hutch):  # noqa: F811
    schema = jsonschema.Draft202012Validator(hutch("policy", "schema").json)
    faults, read = [], blocks_that_tests_read()
    for block in blocks.every_block():
        if block.language == "json":
            json.loads(block.text)
        if block.language == "yaml" and fate(block, read) == "validated":
            name, text = as_file(block.text)
            if (done := hutch("policy", "check", reader.plant(name, text), code=None)).code:
                faults.append(f"{block}: {done.err}")
            faults += [f"{block}: {x.message}" for x in schema.iter_errors(yaml.safe_load(text))]
    assert faults == []
