import os
import re

import pexpect
import pytest

from harness.box import FOREVER, output_of
from harness.settings import until

CONTROL_CHARACTERS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]")


def test_an_attached_shell_resizes_and_has_job_control(hutch, box):
    def sleeper_state():
        return box.exec("ps -C sleep -o stat=")["stdout"].strip().replace("N", "")  # niceness

    def until_sleeper_has_the_terminal():
        foreground = "S" if hutch.tier == "gvisor" else "S+"  # whose /proc does not mark it
        until("sleep is in the foreground", lambda: sleeper_state() == foreground)

    around = 'echo "<$(stty -g)>"; "$@"; echo "status=$?"; echo "<$(stty -g)>"'
    terminal = hutch.on_terminal(["sh", "-c", around, "sh", *hutch.argv("shell", box.id)])
    terminal.expect("<([0-9a-f:]+)>")
    settings_before = terminal.match[1]
    terminal.expect(r"\$ ")
    terminal.sendline("stty size")
    terminal.expect("24 80")
    terminal.setwinsize(50, 132)
    terminal.sendline('until [ "$(stty size)" != "24 80" ]; do :; done; stty size')
    terminal.expect("50 132")

    terminal.sendline(FOREVER)
    until_sleeper_has_the_terminal()
    terminal.sendcontrol("z")
    terminal.expect("Stopped")
    assert sleeper_state() == "T"
    terminal.sendline("fg")
    until_sleeper_has_the_terminal()
    terminal.sendcontrol("c")
    until("sleep is interrupted", lambda: not sleeper_state())
    terminal.sendline("echo interrupted=$?")
    terminal.expect("interrupted=130")

    terminal.sendline("exit 5")
    terminal.expect("status=5")
    terminal.expect("<([0-9a-f:]+)>")
    assert terminal.match[1] == settings_before


def test_the_outer_terminal_is_restored_when_the_box_is_removed(hutch, box):
    around = 'before=$(stty -g); "$@"; [ "$before" = "$(stty -g)" ] && echo restored'
    terminal = hutch.on_terminal(["sh", "-c", around, "sh", *hutch.argv("shell", box.id)])
    terminal.expect(r"\$ ")
    hutch("rm", box.id)
    terminal.expect("restored")


def test_the_api_resizes_a_terminal_and_types_into_it(box):
    process = box.start("stty size; read -r line; stty size", tty={"rows": 10, "cols": 20})
    box.until_printed(process, b"10 20")
    box.api.post(f"{process}/resize", {"rows": 30, "cols": 40})
    box.api.post(f"{process}/stdin", b"\n")
    assert output_of(box.api.get(f"{process}/output", follow=True)).endswith(b"30 40\r\n")


def test_the_foreground_program_hears_of_a_new_size_and_of_control_c(box):
    script = "trap 'echo resized' WINCH; trap 'exit 7' INT; echo ready; while :; do sleep 0.1; done"
    process = box.start(script, tty={"rows": 10, "cols": 20})
    box.until_printed(process, b"ready")
    box.api.post(f"{process}/resize", {"rows": 30, "cols": 40})
    box.until_printed(process, b"resized")
    box.api.post(f"{process}/stdin", b"\x03")
    assert box.result(process)["exit_code"] == 7


def test_a_box_never_gets_the_users_terminal(hutch):
    script = "for fd in 0 1 2; do test -t $fd && echo tty$fd; done; (: </dev/tty) 2>&- && echo ctty"
    terminal = hutch.on_terminal(hutch.argv("run", "-c", script + "; echo end"))
    assert re.findall(rb"tty\d|ctty|end(?=\r)", terminal.read()) == [b"end"]

    terminal = hutch.on_terminal(hutch.argv("run", "-t", "-c", script + "; stat -Lc @%d /dev/fd/0"))
    shown = terminal.read()
    assert re.findall(rb"tty\d", shown) == [b"tty0", b"tty1", b"tty2"]
    assert b"ctty" in shown or hutch.tier == "gvisor"  # the older ones cannot open /dev/tty
    assert int(shown.rpartition(b"@")[2]) != os.stat("/dev/pts").st_dev


@pytest.mark.parametrize("options", [["-t"], []], ids=["own-terminal", "pipes"])
def test_clipboard_sequences_are_dropped_and_colours_are_not(hutch, box, options):
    script = (
        r"printf 'A\033]52;c;c2VjcmV0\aB\033]52;c;?\033\\C\033]5'; sleep 0.2;"
        r"printf '2;c;c2VjcmV0\aD\033[31mE'"
    )
    terminal = hutch.on_terminal(hutch.argv("exec", box.id, *options, "-c", script))
    terminal.expect(pexpect.EOF)
    assert b"ABCD\x1b[31mE" in terminal.before


def test_control_characters_are_escaped_in_all_that_hutch_prints(hutch):
    evil = "x\x1b]0;title\x07\x9b31m\r\u202ey"
    box = hutch.create("--label", f"note={evil}", "--session", evil, "--workflow", evil)
    box.start(["sh", "-c", FOREVER, evil])
    box.write(evil, b"")
    listings = [("ps", box.id), ("events", box.id), ("inspect", box.id)]
    failures = [("cp", f"{box.id}:missing{evil}", "."), ("inspect", evil), (f"--{evil}",)]
    for args in listings + failures:
        done = hutch(*args, code=125 if args in failures else 0)
        assert "title" in done.out + done.err, args
        assert not CONTROL_CHARACTERS.search(done.out + done.err), args
    assert not CONTROL_CHARACTERS.search(hutch("ls").out)
    assert hutch("inspect", box.id, "--json").json["labels"] == {"note": evil}
