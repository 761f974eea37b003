import os
import signal
import subprocess

import pytest

from harness import host, spec
from harness.box import FOREVER, Box
from harness.settings import MIB, until


@pytest.mark.smoke
@pytest.mark.tier_smoke
def test_output_and_status_come_back_and_the_box_goes(hutch):
    done = hutch("run", "--", "sh", "-c", "echo out; echo err >&2; exit 3", code=3)
    assert (done.out, done.notes) == ("out\n", ["err"])
    assert hutch.boxes() == []
    hutch.assert_no_box_remains()


def test_arguments_arrive_unchanged(hutch):
    words = [b"", b"two words", b"$HOME;*", b"--json", b"line\nbreak", b"\xff\xfe", "🐇".encode()]
    assert hutch("run", "--", "printf", r"%s\0", *words).raw == b"".join(w + b"\0" for w in words)


def test_exit_statuses_are_a_shells(hutch):
    assert "no-such-program" in hutch("run", "--", "no-such-program", code=127).err
    assert "/etc/passwd" in hutch("run", "--", "/etc/passwd", code=126).err
    hutch("run", "--", "sh", "-c", "exit 255", code=255)
    assert len(hutch("run", "-c", "kill -TERM $$", code=143).notes) == 1


def test_a_timeout_is_one_line_after_the_output(hutch):
    done = hutch("run", "--timeout", "1s", "-c", f"echo mine >&2; {FOREVER}", code=124)
    assert done.notes[0] == "mine"
    assert len(done.notes) == 2
    assert "time" in done.notes[1]


def test_json_is_one_object_in_place_of_the_output(hutch):
    done = hutch("run", "--json", "-c", "echo out; echo err >&2; exit 3", code=3)
    spec.check_schema("Result", done.json)
    expected = {"exit_code": 3, "reason": "exited", "stdout": "out\n", "stderr": "err\n"}
    expected |= {"truncated": False, "isolation": hutch.tier, "denied": []}
    assert {key: done.json[key] for key in expected} == expected
    assert done.notes == []


def test_50_mb_pass_through_cat_unchanged(hutch):
    data = os.urandom(50 * MIB)
    identical = hutch("run", "--", "cat", stdin=data).raw == data
    assert identical


def test_a_command_need_not_read_its_input(hutch):
    assert hutch("run", "--", "head", "-c2", stdin=b"x" * 20 * MIB).out == "xx"
    client = hutch.spawn("run", "--", "true", stdin=subprocess.PIPE)
    assert host.has_ended(client.pid), "hutch waited for the end of an input that nobody reads"
    assert hutch.finish(client).code == 0


def test_a_closed_pipe_ends_the_run(hutch):
    client = hutch.spawn("run", "--", "yes")
    assert client.stdout.read(2) == b"y\n"
    client.stdout.close()
    assert host.has_ended(client.pid)
    hutch.assert_no_box_remains()


def test_a_killed_client_takes_its_box_along(hutch):
    client = hutch.spawn("run", "-c", f"setsid {FOREVER} & {FOREVER}")
    hutch.until_box_runs(*FOREVER.split())
    assert len(hutch.boxes()) == 1
    client.kill()
    hutch.assert_no_box_remains()
    until("the box is off the list", lambda: not hutch.boxes())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["INT", "TERM"])
def test_a_signal_to_the_client_reaches_the_command(hutch, number):
    script = f"trap 'echo caught; exit 9' INT TERM; echo ready; {FOREVER} & wait"
    client = hutch.spawn("run", "--", "sh", "-c", script)
    assert client.stdout.readline() == b"ready\n"
    client.send_signal(number)
    done = hutch.finish(client)
    assert (done.code, done.out) == (9, "caught\n")


def test_a_detached_run_is_attached_to_and_waited_for(hutch):
    script = (
        "echo first; until [ -e go ]; do sleep 0.05; done; echo second; echo kept >/out/f; exit 4"
    )
    box = hutch.detach("--out", "results", "-c", script)
    attached = hutch.spawn("attach", box.id)
    assert attached.stdout.readline() == b"first\n"
    box.write("go", b"")
    done = hutch.finish(attached)
    assert (done.code, done.out) == (4, "second\n")
    assert hutch("wait", box.id, code=4).out == "first\nsecond\n"
    assert (hutch.work / "results/f").read_text() == "kept\n"
    result = hutch("wait", "--json", box.id, code=4).json
    assert (result["reason"], result["stdout"]) == ("exited", "first\nsecond\n")
    hutch.assert_no_box_remains()


def test_leaving_an_attached_run_does_not_end_it(hutch):
    box = hutch.detach("-c", f"echo ready; {FOREVER}")
    attached = hutch.spawn("attach", box.id)
    assert attached.stdout.readline() == b"ready\n"
    attached.kill()
    hutch.finish(attached)
    box.until(f"pgrep -xf '{FOREVER}'")


def test_removing_a_box_stops_its_run_and_says_so(hutch):
    client = hutch.spawn("run", "--name", "doomed", "--json", "--", *FOREVER.split())
    hutch.until_box_runs(*FOREVER.split())
    assert Box(hutch.api, "doomed").show()["ephemeral"]
    hutch("rm", "doomed")
    assert hutch.finish(client).json["reason"] == "stopped"
