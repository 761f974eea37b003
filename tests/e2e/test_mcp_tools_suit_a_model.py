"""What each tool of `hutch mcp` does and says."""

import base64
import re

import pytest

from harness.mcp import Answer, Stdio, tool_call

pytestmark = [pytest.mark.one_tier, pytest.mark.once]

PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 4
PLOTS = """
class Plot:
    def __init__(self, png): self.png = png
    def _repr_png_(self): return self.png
"""


@pytest.fixture
def tools(hutch):
    server = Stdio(hutch)
    yield server
    server.close()


def saved_in(text):
    return re.search(r"/tmp/hutch-output/\w+\.txt", text)[0]


def test_a_command_tells_how_it_went(tools):
    assert tools.ok("run", command="pwd", cwd="/usr") == "/usr\n"
    assert tools.ok("run", command="cat") == "[exit code 0]"
    failed = tools.fails("run", command="printf out; echo err >&2; exit 3")
    assert failed == "out\n[stderr]\nerr\n[exit code 3]"
    assert tools.ok("run", command=r"printf 'a\0\377b'") == "a\0\ufffdb"
    assert "SIGSEGV" in tools.fails("run", command="kill -SEGV $$")
    late = tools.fails("run", command="echo begun; sleep 86400", timeout=1.0)
    assert "killed after 1 s" in late
    assert "longer `timeout`" in late
    tools.ok("run", command="sleep 86400 >/tmp/log 2>&1 &", box="", cwd=None)
    tools.until("pgrep -xf 'sleep 86400'")
    assert "/nowhere" in tools.fails("run", command="true", cwd="/nowhere")


def test_long_output_is_cut_and_the_rest_can_be_had(tools):
    for last, is_kept_whole in (50_000, True), (1_000_000, False):
        text = tools.ok("run", command=f"seq {last}")
        head, cut, tail, note = re.fullmatch(
            r"(.*)\[\.\.\. (\d+) bytes cut \.\.\.\]\n(.*)(\[.*\])", text, re.S
        ).groups()
        whole = "".join(f"{n}\n" for n in range(1, last + 1))
        assert 15_000 < len(head + tail) <= 16_384
        assert whole.startswith(head)
        assert whole.endswith("\n" + tail)
        assert len(head + tail) + int(cut) == len(whole)
        assert ("To keep it all" not in note) == is_kept_whole
        compared = tools.call("run", command=f"seq {last} | cmp - {saved_in(note)}")
        assert compared.is_error != is_kept_whole

    both = tools.ok("run", command="yes ☃ | tr -d '\\n' | head -c 3000000 | tee /dev/stderr")
    assert len(both.encode()) < 25_000
    assert "\ufffd" not in both
    assert sum(map(int, re.findall(r"(\d+) (?:more )?bytes cut", both))) > 5_970_000

    unsaved = tools.ok("run", command="rm -r /tmp/hutch-output; touch /tmp/hutch-output; seq 9999")
    assert "send the output to a file" in unsaved


def test_files_are_read_in_pages(tools):
    tools.ok("run", command="seq 100000 >long; : >empty; printf 'a\\nb' >short; mkfifo fifo")
    assert tools.ok("read", path="short") == "     1\ta\n     2\tb\n"
    assert tools.ok("read", path="short", limit=1).endswith(
        "a\n[There is more: read on with offset 2.]"
    )
    assert tools.ok("read", path="short", offset=3) == "[The file has 2 lines.]"
    assert tools.ok("read", path="empty") == "[The file has 0 lines.]"
    assert tools.ok("read", path="long", offset=100000, limit=1) == "100000\t100000\n"
    seen, offset = [], 90_000
    while offset:
        page = tools.ok("read", path="long", offset=offset, limit=1_000_000)
        assert len(page) < 33_000
        seen += re.findall(r"^ *(\d+)\t\1$", page, re.M)
        offset = (more := re.search(r"offset (\d+)", page)) and int(more[1])
    assert seen == [str(n) for n in range(90_000, 100_001)]

    tools.ok("write", path="wide", content="☃" * 500_000 + "\nnext\n")
    cut, following = tools.ok("read", path="wide").splitlines()
    assert re.fullmatch(r" +1\t☃{1365} \[\.\.\. the line is cut.*", cut)
    assert following == "     2\tnext"
    assert "neither text nor" in tools.fails("read", path="/bin/sh")
    for path in "missing", "fifo", "/usr":
        assert re.fullmatch(r"Error: .+\. .+\.", tools.fails("read", path=path))


def test_a_directory_is_listed_in_pages(tools):
    tools.ok("run", command=r"mkdir -p a/d b; cd a; echo x >$'f\n\377'; ln -s d l; mkfifo p")
    assert tools.ok("list", path="a") == "d/\nf\\n\\xff\t2 bytes\nl -> d\np\tspecial\n"
    assert tools.ok("list") == "a/\nb/\n"
    assert tools.ok("list", path="b") == "[no entries]"
    tools.ok("run", command="cd b; touch $(seq 100 499)")
    first = tools.ok("list", path="b")
    second = tools.ok("list", path="b", after=re.search(r'after "(.+)"', first)[1])
    assert re.findall(r"^(\d+)\t", f"{first}\n{second}", re.M) == list(map(str, range(100, 500)))


def test_an_edit_is_exact_or_changes_nothing(tools):
    path = "a b/$(touch x)&user=root?#%41"
    tools.ok("write", path=path, content="aaa b b\r\n")
    tools.ok("run", command=r"chmod 750 a*/*; printf '\377' | tee -a a*/*")
    for old, complaint in ("c", "is not in"), ("b", "more than once"), ("aa", "more than once"):
        assert complaint in tools.fails("edit", path=path, old_text=old, new_text="z")
    assert "empty" in tools.fails("edit", path=path, old_text="", new_text="z")
    assert "2 occ" in tools.ok("edit", path=path, old_text="b", new_text="bb", replace_all=True)
    tools.ok("edit", path=path, old_text="aaa ", new_text="")
    shown = tools.ok("run", command="stat -c '%n %a' a*/*; cat -v a*/*")
    assert shown == f"{path} 750\nbb bb^M\nM-^?"

    tools.ok("run", command="head -c 9M /dev/zero >big; yes | head -c 1M >grows")
    assert "8 MiB" in tools.fails("edit", path="big", old_text="a", new_text="b")
    wide = {"old_text": "y", "new_text": "y" * 99, "replace_all": True}
    assert "8 MiB" in tools.fails("edit", path="grows", **wide)
    assert "ermission" in tools.fails("write", path="/etc/passwd", content="")

    tools.ok("write", path="shared", content="".join(f"<{n}>" for n in range(20)))
    for n in range(20):
        tools.send(tool_call("edit", n, path="shared", old_text=f"<{n}>", new_text="."))
    assert not any(Answer.of(tools.receive(id=n)).is_error for n in range(20))
    assert tools.ok("run", command="cat shared") == "." * 20


def test_code_keeps_its_variables_and_shows_images(tools):
    assert tools.ok("run_code", code=f"{PLOTS}\nx, png = 6, {PNG!r}") == "[no output]"
    assert tools.ok("run_code", code="print('so'); x * 7") == "so\n[result]\n42"
    assert tools.ok("run_code", code="echo ${x:-apart}", language="bash") == "apart\n"
    assert "ZeroDivisionError" in tools.fails("run_code", code="1 / 0")
    assert "interrupted after 1 s" in tools.fails(
        "run_code", code="import time; time.sleep(86400)", timeout=1
    )
    cut = tools.ok("run_code", code="list(range(9999))")
    assert len(cut) < 8400
    assert tools.ok("run", command=f"grep -c ' 5000,' {saved_in(cut)}") == "1\n"

    image = {"type": "image", "mimeType": "image/png", "data": base64.b64encode(PNG).decode()}
    assert tools.call("run_code", code="Plot(png)").images == [image]
    many = tools.call("run_code", code="for _ in range(10): display(Plot(png))")
    assert (len(many.images), "images left out: 2" in many.text) == (8, True)
    for bad in "b'<svg>'", "'not base64'", "png + bytes(4 << 20)":
        answer = tools.call("run_code", code=f"Plot({bad})")
        assert (answer.images, "images left out: 1" in answer.text) == ([], True)
    tools.ok("run_code", code="open('p', 'wb').write(png); open('q', 'wb').write(png * 4000)")
    assert tools.call("read", path="p").images == [image]
    assert "3 MiB" in tools.fails("read", path="q")

    assert "variables" in tools.fails("run_code", code="import os; os._exit(1)")
    assert "NameError" in tools.fails("run_code", code="x")


def test_a_denial_comes_with_the_grant_that_the_user_can_give(hutch, world):
    site = world.http("allowed.example")
    tools = Stdio(hutch, "--allow", site.pin)
    assert tools.ok("run", command=f"curl -s {site.url}") == "hello from allowed.example"
    (box,) = hutch.boxes()
    denied = tools.fails("run", command="curl -s one.example")
    assert "[network] one.example was denied" in denied
    assert f"`hutch allow {box} one.example`" in denied
    in_cell = tools.fails("run_code", code="import socket; socket.gethostbyname('two.example')")
    assert f"`hutch allow {box} two.example`" in in_cell
    assert "one.example" not in in_cell
    assert tools.ok("run_code", code="1") == "1"
    flood = tools.call("run", command="for n in `seq 9`; do getent hosts $n.example; done").text
    assert (flood.count("hutch allow"), "More was denied" in flood) == (5, True)
    hutch("allow", box, world.http("one.example").pin)
    assert tools.ok("run", command="curl -s one.example") == "hello from one.example"
    tools.close()


def test_bad_arguments_are_explained_to_the_model(tools):
    for tool, arguments, complaint in [
        ("run", {}, "command must be given"),
        ("run", {"command": ["ls"]}, "command must be a string"),
        ("run", {"command": "a\0b"}, "NUL"),
        ("run", {"command": "#" * 300_000}, "256 KiB"),
        ("run", {"command": "true", "timeout": 3601}, "from 1 to 3600"),
        ("run", {"command": "true", "timeout": 1.5}, "from 1 to 3600"),
        ("read", {"path": "a\0b"}, "without NUL"),
        ("read", {"path": "a", "offset": 0}, "offset must be"),
        ("run_code", {"code": "1", "language": "cobol"}, "python, javascript, bash"),
        ("edit", {"path": "a", "old_text": "a", "new_text": "b", "replace_all": 1}, "true or"),
        ("snapshot", {"name": "../x"}, "letters, digits"),
    ]:
        assert complaint in tools.fails(tool, **arguments)
    assert tools.ok("run", command="echo fine", timeout=3600) == "fine\n"


@pytest.mark.every_tier
@pytest.mark.sandboxes("gvisor")
def test_in_a_sandbox_copies_keep_variables(hutch, tier):
    tools = Stdio(hutch, *hutch.isolation(tier))
    tools.ok("run_code", code="x = 1")
    assert "running programs" in tools.ok("snapshot", name="one")
    tools.ok("run_code", code="x = 2")
    fork = tools.fork()
    tools.ok("restore", snapshot="one")
    assert [tools.ok("run_code", code="x", box=box) for box in (None, fork)] == ["1", "2"]
    tools.close()
