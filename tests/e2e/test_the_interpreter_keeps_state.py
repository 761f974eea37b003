"""Cells of Python, JavaScript and bash."""

import base64
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.box import Box
from harness.client_sets import client_set
from harness.settings import need, until

pytestmark = [pytest.mark.one_tier, pytest.mark.once]

# For each language: set a variable, print it, loop for ever, fail, and end the interpreter.
CELLS = {
    "python": ("x = 41", "print(x + 1)", "while True: pass", "1 / 0", "import os; os._exit(1)"),
    "javascript": ("let x = 41", "console.log(x + 1)", "for (;;);", "null.x", "process.exit(1)"),
    "bash": (
        "declare x=41; f() { while :; do :; done; }",
        "echo $((${x:?} + 1))",
        "while :; do f; done",
        "set -e; false",
        "exit 1",
    ),
}


def run(box, code, **fields):
    return box.api.post(f"{box.url}/code", {"code": code, **fields})


def value(box, code, **fields):
    result = run(box, code, **fields)
    assert result["error"] is None, result
    return result["results"][-1]["data"]["text/plain"]


def stream(box, code, **fields):
    return box.api.open("POST", f"{box.url}/code", {"code": code, **fields}, stream=True)


@pytest.mark.parametrize("language", CELLS)
def test_variables_outlast_errors_and_interrupts_but_not_an_exit(box, language):
    need("node")
    keep, show, loop, fail, end = CELLS[language]

    def cell(code, **fields):
        return run(box, code, language=language, **fields)

    assert cell(keep)["reason"] == "finished"
    for code, fields, reason in (fail, {}, "error"), (loop, {"timeout": 0.2}, "timeout"):
        result = cell(code, **fields)
        assert (result["reason"], result["state_lost"]) == (reason, False)
        assert result["error"]["name"]
        assert cell(show)["stdout"] == "42\n"
    with stream(box, f"{show}\n{loop}", language=language) as reply:
        items = reply.lines()
        assert next(items)["text"].startswith("42")
        box.api.post(f"{box.url}/contexts/{language}/interrupt")
        assert list(items)[-1]["reason"] == "interrupted"
    with stream(box, f"{show}\n{loop}", language=language) as reply:
        next(reply.lines())
    assert cell(show)["stdout"] == "42\n"

    died = cell(end)
    assert (died["reason"], died["state_lost"]) == ("died", True)
    assert "variables are lost" in died["error"]["value"]
    assert cell(keep)["execution_count"] == 1
    assert cell(show)["stdout"] == "42\n"


def test_javascript_prints_again_after_an_interrupt_within_a_write(box):
    need("node")
    stuck = """
        let x = 42;
        process.stdout._write = () => {
            delete process.stdout._write;
            require("fs").writeSync(2, "writing\\n");
            for (;;);
        };
        console.log("never");
    """
    with stream(box, stuck, language="javascript") as reply:
        items = reply.lines()
        assert next(items)["text"].startswith("writing")
        box.api.post(f"{box.url}/contexts/javascript/interrupt")
        assert list(items)[-1]["state_lost"] is False
    assert run(box, "console.log(x)", language="javascript")["stdout"] == "42\n"


@pytest.mark.every_tier
@pytest.mark.tier_smoke
@pytest.mark.slow_in_a_microvm
def test_many_small_cells_all_complete(hutch, box):
    count = 1000 if hutch.tier == "container" and not hutch.pods else 30
    run(box, "n = 0")
    for i in range(1, count + 1):
        result = run(box, "n += 1; print(n)")
        assert (result["stdout"], result["execution_count"]) == (f"{i}\n", i + 1)


def test_cells_sent_together_take_turns(box):
    run(box, "import time; n = 0")
    code = "m = n; time.sleep(0.01); n = m + 1; print(n)"
    with ThreadPoolExecutor(16) as pool:
        results = pool.map(lambda _: run(box, code)["stdout"], range(32))
    assert sorted(map(int, results)) == list(range(1, 33))


def test_output_of_every_origin_belongs_to_its_cell(box):
    result = run(
        box,
        "import os, sys\nprint('é' * 100000, end='')\nos.system('echo child >&2')\n"
        "os.write(1, b'\\x1e0\\xff')\nprint(repr(sys.stdin.read()))",
    )
    assert (result["stdout"], result["stderr"]) == ("é" * 100000 + "\x1e0\ufffd''\n", "child\n")
    flood = run(box, "for _ in range(20): print('x' * 1000000)")
    assert flood["truncated"]
    with stream(box, "for _ in range(20): print('x' * 1000000)") as reply:
        assert sum(len(item.get("text", "")) for item in reply.lines()) == 20_000_020
    assert run(box, "'x' * 17_000_000")["error"]["name"] == "ResultTooLarge"
    assert value(box, "os.close(1); sys.stdout = None; 'still here'") == "'still here'"


def test_python_reads_like_a_notebook(box):
    box.write("helper.py", b"ANSWER = 42")
    assert value(box, "import helper, asyncio\nawait asyncio.sleep(0, helper.ANSWER)") == "42"
    assert run(box, "1 + 1;")["results"] == []
    assert run(box, "%cd /tmp\n!pwd\n%matplotlib inline")["stdout"] == "/tmp\n"
    assert value(box, "import os; os.environ['K']", env={"K": "a=b\n"}) == "'a=b\\n'"
    assert value(box, "'K' in os.environ") == "False"
    assert value(box, "import pickle\nclass C: pass\ntype(pickle.loads(pickle.dumps(C())))")
    rich = run(
        box,
        "class P:\n  def _repr_html_(s): return '<b>'\n  def _repr_png_(s): return b'png'\n"
        "display(P())\n{'big': 2**70, 'nan': float('nan'), 'odd': '\\ud800'}",
    )["results"]
    assert [result["main"] for result in rich] == [False, True]
    assert (rich[0]["data"]["text/html"], rich[0]["data"]["image/png"]) == ("<b>", "cG5n")
    assert rich[1]["data"]["application/json"] == {"big": str(2**70), "nan": None, "odd": "?"}
    error = run(box, "def f():\n    raise KeyError('k')\nf()")["error"]
    assert (error["name"], error["value"]) == ("KeyError", "'k'")
    assert "raise KeyError('k')" in error["traceback"]
    assert "<hutch>" not in error["traceback"]
    assert run(box, "def f(:")["error"]["name"] == "SyntaxError"
    assert run(box, "import sys; sys.exit(3)")["state_lost"] is False


def test_files_named_like_standard_modules_do_not_stop_python(box):
    for name in "token", "signal", "json":
        box.write(f"{name}.py", b"raise SystemExit(1)")
    assert value(box, "6 * 7") == "42"


def test_a_result_of_very_many_values_is_not_built_in_the_daemon(box):
    need("node")
    for language, code in ("python", "[{}] * 300_000"), ("javascript", "Array(3e5).fill({})"):
        assert list(run(box, code, language=language)["results"][0]["data"]) == ["text/plain"]
    run(box, "class Many(int):\n  def _repr_json_(self): return [{}] * self")
    assert run(box, "Many(300_000)")["error"]["name"] == "ResultTooLarge"
    assert value(box, "',[{' * 300_000")
    several = run(box, "for _ in range(12): display(Many(50_000))")
    assert several["truncated"]
    assert 0 < len(several["results"]) < 12


def test_commands_that_pose_as_kernels_make_no_end_of_contexts(box):
    for number in range(40):
        tagged = {"argv": ["sleep", "1000"], "tag": f"hutch-code {number} bash "}
        box.api.post(f"{box.url}/processes", tagged)
    assert len(box.api.items(f"{box.url}/contexts")) == 35


def test_javascript_reads_like_a_console(box):
    need("node")

    def js(code, **fields):
        return run(box, code, language="javascript", **fields)

    js("const a = 1")
    assert js("const a = await Promise.resolve(2); ({a})")["results"][0]["data"] == {
        "text/plain": "{ a: 2 }",
        "application/json": {"a": 2},
    }
    loaded = js(
        "require('path').sep + (await load('node:path')).sep + process.env.K", env={"K": "k"}
    )
    assert loaded["results"][0]["data"]["text/plain"] == "'//k'"
    assert js("await new Promise(() => {})", timeout=0.1)["reason"] == "timeout"
    assert js("setTimeout(() => { throw 1 }); await new Promise((r) => setTimeout(r, 20)); a")[
        "results"
    ]


def test_contexts_are_apart_and_can_be_restarted_and_removed(box):
    api, contexts = box.api, f"{box.url}/contexts"
    made = api.post(contexts, {"cwd": "/tmp"})["id"]
    run(box, "x = 1")
    assert value(box, "import os; x = 2; os.getcwd()", context=made) == "'/tmp'"
    assert value(box, "x") == "1"
    assert [context["id"] for context in api.items(contexts)] == [made, "python"]
    api.post(f"{contexts}/{made}/restart")
    fresh = run(box, "x", context=made)
    assert (fresh["error"]["name"], fresh["state_lost"]) == ("NameError", False)
    api.call("DELETE", f"{contexts}/{made}")
    until("one is left", lambda: len(api.items(f"{box.url}/processes")) == 1)
    for request, refusal in (
        ({"code": "1", "context": made}, (404, "no_such_context")),
        ({"code": "1", "language": "cobol"}, (400, "invalid_request")),
        ({"code": "1", "language": "bash", "context": "python"}, (400, "invalid_request")),
        ({"code": "\0"}, (400, "invalid_request")),
        ({}, (400, "invalid_request")),
        ({"code": "#" * (2 << 20)}, (413, "too_large")),
    ):
        assert api.refused("POST", f"{box.url}/code", request) == refusal
    assert api.refused("POST", contexts, {"cwd": "/absent"})[0] == 404
    assert [context["id"] for context in api.items(contexts)] == ["python"]
    assert value(box, "#" * 900_000 + "\nx") == "1"


def test_a_loss_between_cells_is_told_by_the_next(box):
    pid = value(box, "import os; x = 1; os.getpid()")
    box.ok(f"kill -9 {pid}")
    until("it has ended", lambda: not box.api.items(f"{box.url}/processes"))
    result = run(box, "'x' in dir()")
    assert (result["results"][0]["data"]["text/plain"], result["state_lost"]) == ("False", True)


@pytest.mark.waits
def test_code_that_ignores_an_interrupt_is_killed(box):
    code = "import signal; signal.signal(2, signal.SIG_IGN)\nwhile True: signal.pause()"
    result = run(box, code, timeout=1)
    assert (result["reason"], result["state_lost"]) == ("timeout", True)
    assert value(box, "1") == "1"


def test_a_missing_interpreter_and_a_box_that_ends_are_errors(hutch):
    bare = hutch.create("-e", "PATH=/nowhere")
    assert bare.api.refused("POST", f"{bare.url}/code", {"code": "1"}) == (422, "unsupported")
    box = hutch.create()
    with stream(box, "print(1)\nwhile True: pass") as reply:
        items = reply.lines()
        next(items)
        ender = threading.Thread(target=hutch, args=("rm", box.id))
        ender.start()
        assert list(items)[-1]["error"]["code"] == "box_ended"
        ender.join()


def test_variables_outlive_the_daemon(hutch, box):
    made = box.api.post(f"{box.url}/contexts", {"language": "bash"})["id"]
    run(box, "x=kept", context=made)
    run(box, "x = 'kept'; print('earlier')")
    hutch.crash()
    hutch.daemon()
    assert run(box, "echo $x", context=made)["stdout"] == "kept\n"
    assert run(box, "print(x)")["stdout"] == "kept\n"
    assert "print(x)" in hutch("events", box.id, "--type", "code.started").out


@pytest.mark.sandboxes("gvisor")
def test_clones_keep_variables_and_differ_in_random_numbers(hutch, box):
    run(box, "import random; kept = random.random()")
    children = [Box(box.api, name) for name in hutch("fork", box.id, "-n", "8").out.split()]
    assert {value(each, "kept") for each in children} == {value(box, "kept")}
    assert len({value(each, "random.random()") for each in (box, *children)}) == 9


@pytest.fixture(scope="module")
def libraries():
    return next(client_set("interpreter").path.glob("venv/lib/*/site-packages"))


def check_plots_and_tables(box):
    results = run(
        box,
        "import matplotlib.pyplot as plt, pandas\nplt.plot([1, 2]); plt.show()\n"
        "plt.bar([1], [2])\npandas.DataFrame({'n': [1.5, None]})",
    )["results"]
    shown, table, left_open = (result["data"] for result in results)
    for figure in shown, left_open:
        assert base64.b64decode(figure["image/png"]).startswith(b"\x89PNG")
    assert "<table" in table["text/html"]
    assert table["application/vnd.hutch.table+json"] == {
        "columns": ["n"],
        "index": [0, 1],
        "data": [[1.5], [None]],
        "total_rows": 2,
    }
    assert run(box, "x = 1")["results"] == []


@pytest.mark.clients
@pytest.mark.plain_build
def test_plots_and_tables_are_rich_results(libraries, hutch):
    check_plots_and_tables(hutch.create("--in", libraries, "-e", "PYTHONPATH=/in/site-packages"))
