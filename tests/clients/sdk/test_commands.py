"""Commands and cells, the same on a local and on a remote daemon."""

import hashlib
import pickle
import random
import signal
from concurrent.futures import ThreadPoolExecutor

import hutch
import pytest
from support import MIB, refused


def test_a_command_is_shell_text_or_arguments(box):
    result = box.exec("echo out; echo err >&2; exit 3")
    assert (result.stdout, result.stderr, result.exit_code) == ("out\n", "err\n", 3)
    assert (result.reason, result.denied, result.truncated) == ("exited", [], False)
    assert isinstance(result.duration_ms, int)
    assert box.exec(["printf", "%s|", "$HOME; a", ""]).stdout == "$HOME; a||"
    assert box.exec(["no-such-program"]).exit_code == 127
    assert box.exec("echo $A $PWD", env={"A": "é b"}, cwd="/tmp").stdout == "é b /tmp\n"
    box.exec("cd /tmp; kept=1", shell="main")
    assert box.exec("echo $kept $PWD", shell="main").stdout == "1 /tmp\n"
    with refused(hutch.ForbiddenError, "permission_denied"):
        box.exec("id", user="root")


@pytest.mark.parametrize("options", [{}, {"on_stdout": len}], ids=["plain", "streamed"])
def test_streaming_changes_nothing_of_a_result(box, options):
    late = box.exec("echo before; sleep 600", timeout_seconds=1.5, **options)
    assert (late.reason, late.exit_code, late.stdout) == ("timeout", 124, "before\n")
    assert late.message
    (denial,) = box.exec("getent hosts closed.example", **options).denied
    assert (denial.host, denial.grant) == ("closed.example", "--allow closed.example")
    assert box.exec("od -An -tx1", stdin=b"\0\xff", **options).stdout.split() == ["00", "ff"]
    assert box.exec("cat", stdin="", **options).exit_code == 0
    assert box.exec(r"printf 'a\xc3'", **options).stdout == "a\ufffd"
    flood = box.exec("echo first; head -c 6M /dev/zero; echo last", **options)
    assert flood.truncated and MIB <= len(flood.stdout) < MIB + 200
    assert flood.stdout.startswith("first\n") and flood.stdout.endswith("last\n")


def test_output_arrives_while_the_command_runs(box):
    seen, complaints = [], []

    def answer(text):
        seen.append(text)
        box.filesystem.write("heard", "")

    script = r"printf 'a\xc3'; until [ -e heard ]; do sleep 0.01; done; printf '\xa9'; echo no >&2"
    result = box.exec(script, on_stdout=answer, on_stderr=complaints.append)
    assert (seen, complaints, result.stdout) == (["a", "é"], ["no\n"], "aé")


def test_a_callback_that_raises_ends_the_command(box):
    with pytest.raises(ZeroDivisionError):
        box.exec("echo go; sleep 601", on_stdout=lambda text: 1 / 0)
    assert not [each for each in box.processes() if "601" in each.command]


def test_large_input_and_output_flow_together(box):
    text = random.Random(1).randbytes(5 * MIB).hex()
    digest = hashlib.sha256()
    box.exec("cat", stdin=text, on_stdout=lambda piece: digest.update(piece.encode()))
    assert digest.digest() == hashlib.sha256(text.encode()).digest()
    assert box.exec("head -c 3", stdin=text).stdout == text[:3]


def test_a_background_command_is_fed_found_and_resumed(box):
    started = box.start("cat; echo done >&2", stdin=True)
    started.send("one ")
    first = next(started.output())
    assert (first.stream, first.offset, first.data) == ("stdout", 0, b"one ")
    assert [piece.text for piece in started.output(follow=False)] == ["one "]
    with pytest.raises(TimeoutError):
        started.wait(timeout_seconds=0.05)
    found = hutch.Sandbox.connect(box.id).process(started.id)
    assert found.is_running() and found.id in [each.id for each in box.processes()]
    found.send(b"two")
    found.close_stdin()
    rest = {(piece.stream, piece.offset, piece.text) for piece in found.output(stdout_offset=4)}
    assert rest == {("stdout", 4, "two"), ("stderr", 0, "done\n")}
    assert started.wait(timeout_seconds=0).stdout == "one two"
    with refused(hutch.ConflictError, "conflict"):
        started.send("late")
    with refused(hutch.NotFoundError, "no_such_process"):
        box.process(99999)


def test_output_that_is_no_longer_kept_is_said_to_be_missing(box):
    process = box.start("head -c 9M /dev/zero")
    assert process.wait(timeout_seconds=600).truncated
    with refused(hutch.ConflictError, "offset_expired"):
        next(process.output(stdout_offset=0))
    whole = box.start("head -c 9M /dev/zero", lossless=True)
    assert sum(len(piece.data) for piece in whole.output(stdout_offset=0)) == 9 * MIB


def test_a_background_command_is_signalled_or_killed(box):
    first, second = box.start(["sleep", "600"]), box.start(["sleep", "600"])
    first.signal(signal.SIGTERM)
    second.kill()
    assert (first.wait().exit_code, second.wait().exit_code) == (143, 137)
    assert not second.is_running()


def test_a_terminal_has_a_size_and_takes_keys(box):
    terminal = box.start("stty size; read word; stty size; echo got $word", terminal=(24, 80))
    assert next(terminal.output()).text.startswith("24 80")
    terminal.resize(30, 100)
    terminal.send("hello\n")
    assert terminal.wait().stdout.endswith("30 100\r\ngot hello\r\n")


def test_threads_share_a_box(box):
    with ThreadPoolExecutor(8) as pool:
        said = list(pool.map(lambda n: box.exec(f"echo {n}").stdout, range(32)))
    assert said == [f"{n}\n" for n in range(32)]


def test_bad_input_is_refused_and_harms_nothing(box):
    with refused(hutch.LimitError, "too_large") as caught:
        box.exec("#" * 8 * MIB)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
    for options in {"timeout_seconds": -1}, {"timeout_seconds": float("nan")}, {"shell": "a b"}:
        with refused(hutch.InvalidRequestError, "invalid_request"):
            box.exec("true", **options)
    for command in [], "a\0b":
        with refused(hutch.InvalidRequestError, "invalid_request"):
            box.exec(command)
    assert box.exec("echo fine").stdout == "fine\n"


RICH = """
class Chart:
    def _repr_html_(self): return '<b>chart</b>'
    def _repr_png_(self): return b'\\x89PNG'
print('drawing')
Chart()
"""


def test_cells_keep_state_and_give_rich_results(box):
    assert box.run_code("x = 6").text is None
    assert box.run_code("x * 7").text == "42"
    assert box.run_code("echo $A", language="bash", env={"A": "b"}).stdout == "b\n"
    printed, shown = [], []
    drawn = box.run_code(RICH, on_stdout=printed.append, on_result=shown.append)
    assert ("".join(printed), shown) == ("drawing\n", drawn.results)
    assert (shown[0].html, shown[0].png, shown[0].table) == ("<b>chart</b>", b"\x89PNG", None)
    failed = box.run_code("1 / 0")
    assert (failed.reason, failed.error.name) == ("error", "ZeroDivisionError")
    assert box.run_code("print('x' * 3_000_000)").truncated
    with refused(hutch.InvalidRequestError, "invalid_request", "cobol"):
        box.run_code("1", language="cobol")


def test_contexts_are_separate_and_can_be_interrupted(box):
    context = box.create_context(cwd="/tmp")
    assert context.id in [each.id for each in box.contexts()]
    assert box.run_code("import os, time; y = os.getcwd(); y", context=context).text == "'/tmp'"
    assert box.run_code("y").error.name == "NameError"
    sleeper = "print('asleep', end='', flush=True); time.sleep(600)"
    stopped = box.run_code(sleeper, context=context, on_stdout=lambda _: context.interrupt())
    assert (stopped.reason, stopped.state_lost) == ("interrupted", False)
    assert box.run_code(sleeper, context=context.id, timeout_seconds=0.2).reason == "timeout"
    assert box.run_code("y", context=context).error is None
    context.restart()
    assert box.run_code("y", context=context).error.name == "NameError"
    context.remove()
    with refused(hutch.NotFoundError, "no_such_context"):
        box.run_code("1", context=context)
