import base64
import concurrent.futures
import socket

import pytest

from harness.box import FOREVER, output_of
from harness.settings import SLOWDOWN, until


@pytest.mark.smoke
def test_a_command_takes_argv_or_text_with_cwd_env_and_stdin(box):
    assert box.ok(["echo", "$HOME"]) == "$HOME\n"
    assert box.ok("echo $HOME; pwd") == "/home/user\n/workspace\n"
    script = 'pwd; echo "$A"; cat'
    assert box.ok(script, cwd="/tmp", env={"A": "b=c d"}, stdin="in\0put") == "/tmp\nb=c d\nin\0put"
    assert box.ok('echo "${A-unset}"') == "unset\n"


def test_a_commands_environment_wins_over_its_boxs(hutch):
    box = hutch.create("-e", "A=box", "-e", "B=box")
    done = hutch("exec", box.id, "-e", "B=command", "--cwd", "/tmp", "-c", "echo $A $B $PWD")
    assert done.out == "box command /tmp\n"


def test_a_background_child_neither_holds_up_exec_nor_dies_of_it(box):
    child = f"until [ -e go ]; do sleep 0.05; done; echo late; touch /tmp/ok; {FOREVER}"
    assert box.ok(["sh", "-c", f"echo hi; ({child}) &"]) == "hi\n"
    box.write("go", b"")
    box.until(f"test -e /tmp/ok && pgrep -xf '{FOREVER}'")


def test_a_background_child_that_never_stops_writing_does_not_hold_up_exec(box):
    assert box.ok("echo hi; yes >&2 &") == "hi\n"
    box.until("pkill -x yes")


@pytest.mark.smoke
@pytest.mark.tier_smoke
def test_a_timeout_kills_all_that_the_command_started_and_nothing_else(box):
    box.ok("setsid sleep 86401 >/dev/null 2>&1 &")
    script = f'echo a; setsid {FOREVER} & (setsid {FOREVER} &); trap "" TERM; {FOREVER}'
    result = box.exec(["sh", "-c", script], timeout=SLOWDOWN)
    assert (result["stdout"], result["reason"], result["exit_code"]) == ("a\n", "timeout", 124)
    assert result["message"]
    assert (box.count(FOREVER), box.count("sleep 86401")) == (0, 1)


def test_stdin_is_closed_unless_asked_for(hutch, box):
    assert box.ok(["cat"]) == ""
    assert hutch("exec", box.id, "--", "cat").out == ""
    assert box.result(box.start(["cat"]))["exit_code"] == 0


def test_stdin_can_be_sent_again_without_doubling(box):
    api, process = box.api, box.start(["cat"], stdin=True)
    assert api.post(f"{process}/stdin", b"abc", offset=0) == {"offset": 3}
    assert api.post(f"{process}/stdin", b"bcde", offset=1) == {"offset": 5}
    assert api.refused("POST", f"{process}/stdin", b"gap", offset=9) == (409, "conflict")
    api.post(f"{process}/stdin", b"f", close=True)
    assert output_of(api.get(f"{process}/output", follow=True)) == b"abcdef"
    assert api.refused("POST", f"{process}/stdin", b"late") == (409, "conflict")


def test_every_ending_has_its_reason(box):
    def ending(script, **fields):
        result = box.exec(["sh", "-c", script], **fields)
        assert bool(result["message"]) == (result["reason"] != "exited")
        return result["reason"], result["exit_code"], result.get("signal")

    assert ending("exit 137") == ("exited", 137, None)
    assert ending("exit 124", timeout="1h") == ("exited", 124, None)
    assert ending("kill -9 $$") == ("signaled", 137, 9)
    assert ending("kill -SEGV $$") == ("signaled", 139, 11)
    process = box.start(FOREVER)
    box.api.post(f"{box.url}/end")
    assert box.result(process)["reason"] == "stopped"


def test_a_missing_directory_or_user_is_named(hutch, box):
    hutch.refused("exec", box.id, "--cwd", "/no/such", "--", "true", mentions="/no/such")
    hutch.refused("exec", box.id, "--user", "root", "--", "true", mentions="--root")
    assert hutch("exec", box.id, "--user", "user", "--", "id", "-u").out == "1000\n"


def test_a_signal_goes_to_the_group_or_to_the_whole_tree(box):
    script = (
        f"trap 'echo caught' USR1; setsid sleep 86401 & echo ready; while :; do {FOREVER}; done"
    )
    process = box.start(["sh", "-c", script])
    box.until(f"pgrep -xf 'sleep 86401' && pgrep -xf '{FOREVER}'")
    box.api.post(f"{process}/signal", {"signal": "USR1"})
    box.until_printed(process, b"caught")
    assert box.count("sleep 86401") == 1
    box.api.post(f"{process}/signal", {"signal": 15, "tree": True})
    assert box.result(process)["signal"] == 15
    until("the child in another session ends", lambda: box.count("sleep 86401") == 0)


def test_background_processes_are_listed_read_and_killed(hutch, box):
    script = f"echo out; echo err >&2; setsid {FOREVER} & {FOREVER}"
    process = hutch("exec", box.id, "-d", "-c", script).out.strip()
    follower = hutch.spawn("logs", box.id, process, "-f")
    assert follower.stdout.readline() == b"out\n"
    until("both children run", lambda: box.count(FOREVER) == 2)
    logs = hutch("logs", box.id, process)
    assert (logs.out, logs.err) == ("out\n", "err\n")
    assert [p["id"] for p in hutch("ps", box.id, "--json").json] == [int(process)]
    hutch("kill", box.id, process)
    assert box.count(FOREVER) == 0
    hutch.finish(follower)
    until("ps is empty", lambda: hutch("ps", box.id, "--json").json == [])
    listed = {p["id"]: p for p in hutch("ps", box.id, "--all", "--json").json}
    assert listed[int(process)]["state"] == "ended"


def test_kill_sends_the_signal_that_is_named(hutch, box):
    process = box.start(FOREVER.split())
    hutch("kill", box.id, process.rpartition("/")[2], "-s", "HUP")
    assert box.result(process)["signal"] == 1


def test_an_exec_dies_with_its_client(box):
    with box.api.send("POST", f"{box.url}/exec", {"command": FOREVER}) as client:
        until("it runs", lambda: box.count(FOREVER))
        client.shutdown(socket.SHUT_RDWR)
    until("it is gone", lambda: not box.count(FOREVER))


def test_concurrent_commands_keep_their_own_streams(box):
    def run(number):
        return box.ok(f"cat; seq {number} 20000", stdin=f"<{number}>")

    with concurrent.futures.ThreadPoolExecutor(24) as pool:
        for number, text in enumerate(pool.map(run, range(48))):
            assert text == f"<{number}>" + "".join(f"{n}\n" for n in range(number, 20001))


def test_arguments_and_environment_may_be_any_bytes(box):
    odd = {"base64": base64.b64encode(b"\xff\x01").decode()}
    argv = ["sh", "-c", 'printf %s "$0$A" | od -An -tx1', odd]
    assert box.ok(argv, env={"A": odd}).split() == ["ff", "01", "ff", "01"]


def test_orphans_are_reaped(box):
    box.ok("for i in 1 2 3 4 5; do (sleep 0.05 &); done")
    box.until("! pgrep -x sleep")
