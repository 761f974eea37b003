import pytest

from harness.box import FOREVER

ORDINARY_TEXT = [
    ("set -euo pipefail; false", 1, ""),
    ("cat <<'END'\none $HOME\ntwo\nEND", 0, "one $HOME\ntwo\n"),
    ("echo 'unclosed", 2, ""),
    ("if true; then", 2, ""),
    ("PS1=x", 0, ""),
    ("exec >/dev/null", 0, ""),
    ("exec 2>&- <&-", 0, ""),
    ("cat", 0, ""),
    ("printf 'no newline'", 0, "no newline"),
    ("echo comment # and no more", 0, "comment\n"),
    (f"{FOREVER} &", 0, ""),
    ("trap 'true' EXIT", 0, ""),
    ("exit 7", 7, ""),
    ("exec true", 0, ""),
    ("kill -9 $$", 137, ""),
]


@pytest.mark.smoke
def test_directory_variables_and_functions_persist(box):
    box.ok("cd /tmp; export A='x  y'; B=plain; greet() { echo hello; }", shell="one")
    assert box.ok('pwd; printenv A; echo "$B"; greet', shell="one") == "/tmp\nx  y\nplain\nhello\n"
    for elsewhere in {"shell": "two"}, {}:
        assert box.ok('pwd; echo "${A-unset}"', **elsewhere) == "/workspace\nunset\n"


def test_each_text_returns_its_true_status_and_the_next_one_works(box):
    for text, status, output in ORDINARY_TEXT:
        box.ok("set +euo pipefail; cd /tmp; export KEPT=yes", shell="main")
        result = box.exec(text, shell="main")
        assert (result["exit_code"], result["stdout"]) == (status, output), text
        assert box.ok("echo ok", shell="main") == "ok\n", text
        state = box.ok('echo "$PWD ${KEPT-lost}"', shell="main")
        assert state == "/tmp yes\n" or result.get("shell_restarted"), text


def test_a_timeout_says_that_the_commands_changes_were_lost(box):
    box.ok("cd /tmp", shell="main")
    result = box.exec(f"cd /usr; trap '' TERM; {FOREVER}", shell="main", timeout="500ms")
    assert (result["reason"], result["shell_restarted"]) == ("timeout", True)
    assert box.ok("pwd", shell="main") == "/tmp\n"


def test_the_cli_names_a_shell(hutch, box):
    hutch("exec", box.id, "--shell", "work", "--", "cd /tmp && export A=b")
    assert hutch("exec", box.id, "--shell", "work", "--", "echo $PWD $A").out == "/tmp b\n"
