import re

import pytest

from harness import packages
from harness.settings import SYSTEM_PATH, need

pytestmark = [pytest.mark.once, pytest.mark.one_tier]

# What is typed, and what Tab makes of it.
COMPLETED = {
    "hutch rollb": "hutch rollback",
    "hutch image pru": "hutch image prune",
    "hutch run -e A=b:c --isol": "hutch run -e A=b:c --isolation",
    "hutch run --in sal": "hutch run --in sales.csv",
    "hutch run --in=sal": "hutch run --in=sales.csv",
    "hutch run --memory sal": "hutch run --memory sal",
    "hutch exec wor": "hutch exec worker",
    "hutch daemon j": "hutch daemon jwks",
}
# Each loads the installed file, and makes Ctrl-T save the line and clear it.
SHELLS = {
    "bash": (
        ["bash", "--norc", "--noprofile"],
        "source share/bash-completion/completions/hutch; "
        """bind -x '"\\C-t": echo "$READLINE_LINE" >>lines; READLINE_LINE='""",
    ),
    "zsh": (
        ["zsh", "-f"],
        "fpath=($PWD/share/zsh/site-functions $fpath); autoload compinit; compinit -u -D; "
        "save() { echo $BUFFER >>lines; BUFFER= }; zle -N save; bindkey '^T' save",
    ),
}


@pytest.fixture
def installed(hutch):
    packages.run(packages.REPO / "packaging/install-data", hutch.programs / "hutch", hutch.work)
    hutch.plant("sales.csv")
    hutch.env["PATH"] = f"{hutch.programs}:{SYSTEM_PATH}"


def commands(hutch):
    sections = hutch("help", "--json").json["sections"]
    groups = [command for section in sections for command in section["commands"]]
    return [command for group in groups for command in (group, *group["actions"])]


def offered(hutch, *words):
    """None stands for the names of files."""
    done = hutch("--complete", *words, code=None)
    assert (done.code in (0, 1), done.err) == (True, "")
    return None if done.code else [line.split("\t")[0] for line in done.out.splitlines()]


@pytest.mark.plain_build
def test_each_command_has_a_page_and_completions_with_all_its_options(hutch, installed):
    need("mandoc")
    pages, described = hutch.work / "share/man/man1", commands(hutch)
    assert packages.run("mandoc", "-Tlint", "-Wwarning", *pages.iterdir()).stdout == ""
    listed = re.findall(r"^  (?!hutch )([a-z-]+) ", hutch("--help").out, re.M)
    assert offered(hutch, "") == listed == [x["name"] for x in described if " " not in x["name"]]
    for command in described:
        words = command["name"].split()
        usage, _, rest = hutch(*words, "--help").out.partition("\nOptions:\n")
        shown, _, examples = rest.partition("\nExamples:\n")
        rendered = packages.run("mandoc", "-Tascii", pages / f"hutch-{'-'.join(words)}.1").stdout
        page = " ".join(re.sub(".\b", "", rendered).split())
        for line in [usage.splitlines()[0][7:], *shown.splitlines(), *examples.splitlines()]:
            assert " ".join(line.removesuffix(":").split()) in page
        if not command["actions"]:
            options = re.findall(r"^  (?:-., |    )(--\S+)", shown, re.M)
            assert sorted(offered(hutch, *words, "--")) == sorted(options)
    assert not hutch.api.path.exists()


def test_completion_knows_where_it_is_on_the_line(hutch):
    assert offered(hutch, "exec", "") == []
    assert not hutch.api.path.exists(), "a key press started the daemon"
    box = hutch.create("--name", "worker")
    for line, expected in {
        "exec ": ["worker", box.id],
        "exec -tw /tmp w": ["worker"],
        "exec -w/tmp w": ["worker"],
        "exec -tw w": None,
        "exec worker cat --j": None,
        "exec worker -- --j": None,
        "exec worker --j": ["--json"],
        "rm worker w": ["worker"],
        "mcp --box w": ["worker"],
        "key revoke ": [],
        "outcome worker s": ["success"],
        "help key r": ["revoke"],
        "help run ": [],
        "image import ": None,
        "nonesuch ": [],
        "image nonesuch --": [],
        "run --nonesuch --pi": ["--pids"],
    }.items():
        assert offered(hutch, *line.split(" ")) == expected, line
    assert "run" in offered(hutch)
    assert hutch("help", "key", "ls", "--json").json in commands(hutch)


@pytest.mark.plain_build
@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_in(hutch, installed, shell):
    need(shell)
    hutch.create("--name", "worker")
    argv, setup = SHELLS[shell]
    terminal = hutch.on_terminal(argv, PS1="ready>")
    terminal.expect_exact("ready>")
    terminal.sendline(f"{setup}; PS1=$((6 * 7))'>'")
    terminal.expect_exact("42>")
    terminal.send("".join(f"{typed}\t\x14" for typed in COMPLETED) + "exit\r")
    terminal.read()
    lines = (hutch.work / "lines").read_text().splitlines()
    assert [line.strip() for line in lines] == list(COMPLETED.values())


@pytest.mark.plain_build
def test_tab_completes_in_fish(hutch, installed):
    need("fish")
    hutch.create("--name", "worker")
    script = "source share/fish/vendor_completions.d/hutch.fish; complete -C $argv[1]"
    for typed, completed in COMPLETED.items():
        done = hutch.program("fish", "--no-config", "-c", script, typed)
        found = [line.split("\t")[0] for line in done.out.splitlines()]
        assert (found, done.err) == ([] if typed == completed else completed.split()[-1:], "")
