"""The pages on building images, browsers, desktops, agents and SDKs."""

# ruff: noqa: F811

import json
import shlex
import shutil

import pytest

from harness import browser, registries
from harness.browser import browser_image  # noqa: F401
from harness.client_sets import client_set
from harness.desktop import desktop_image  # noqa: F401
from harness.pages import servers
from harness.pages.reader import MARKS, reader, reads  # noqa: F401
from harness.settings import REPO, need, until

pytestmark = [*MARKS, pytest.mark.full]

IS_PNG = "assert png.startswith(b'\\x89PNG')"
SDK = "from hutch import AsyncSandbox, Sandbox"
LIST_TOOLS = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/list"})
# test_real_coding_agents_work_in_a_box.py runs the real ones.
AGENT = '#!/bin/sh\necho "$(basename "$0") with $ANTHROPIC_API_KEY$OPENAI_API_KEY: $*"\n'


@pytest.fixture
def agents(hutch, reader):
    hutch.env |= {"ANTHROPIC_API_KEY": "made-up-key-1", "OPENAI_API_KEY": "made-up-key-2"}
    for name in "claude", "codex":
        hutch.plant(f"agents/bin/{name}", AGENT, 0o755)
    hutch.env["PATH"] += f":{hutch.work}/agents/bin"


@pytest.fixture
def with_browser(browser_image, reader):
    browser.install(reader.hutch)


@pytest.fixture
def with_desktop(desktop_image, reader):
    reader.hutch("image", "import", desktop_image, "desktop")


@pytest.fixture
def with_interpreter(reader):
    """The real image's libraries would come from a real index, so it has those of a client set."""
    libraries = next(client_set("interpreter").path.glob("venv/lib/*/site-packages"))
    shutil.copytree(libraries, reader.hutch.work / "stand-in/libraries")
    reader.stand_in("code-interpreter", "COPY libraries /libraries\nENV PYTHONPATH=/libraries\n")


@reads("README.md", "hutch agent", "from hutch import")
def test_the_readmes_clients(reader, agents):
    reader.use_python("sdk", sdk=False)
    shutil.copytree(REPO / "sdk/python", reader.project / "sdk/python")
    reader.run("agent", "claude with")
    reader.run("env e2b")
    assert "http://" in reader.shell("echo $E2B_API_URL").out
    reader.run("mcp", '"tools"', stdin=LIST_TOOLS + "\n")
    reader.run("pip install", "Successfully installed hutch")
    assert reader.python("Sandbox").strip() == "3 plan.txt"


@reads("README.md", "--profile desktop")
def test_the_readmes_screens(with_browser, with_desktop, reader, hutch):
    hutch("exec", reader.run("browser").strip(), "--", "chromium", "--version")
    hutch("exec", reader.run("desktop").strip(), "-c", "command -v mousepad")
    reader.run("dashboard", "http://")


@reads("agents.md", "hutch agent codex")
def test_coding_agents(reader, agents):
    need("npm")
    reader.run("claude", "-placeholder")
    reader.run("--continue", "--continue")
    reader.run("-p", "-p Fix the failing test")
    reader.run("codex", "exec Fix the failing test")
    reader.run("agent", "agents/bin/codex")


@reads("agents.md", "program: helper")
def test_adding_an_agent(reader, agents, hutch):
    hutch.env["EXAMPLE_API_KEY"] = "made-up-key-3"
    hutch.plant("agents/bin/helper", '#!/bin/sh\necho "$@"; cat ~/.helper/config.json\n', 0o755)
    hutch.home.mkdir(0o700)
    (hutch.home / "agents.yaml").write_text(reader.take("helper"))
    arguments, settings = hutch("agent", "helper").out.splitlines()
    assert arguments == "--yes"
    assert json.loads(settings) == {
        "endpoint": "https://api.example.com/v1",
        "key": "hutch-secret-EXAMPLE_API_KEY-placeholder",
    }


@reads("mcp.md", '"command"', "--http", '"url"')
def test_mcp(reader):
    reader.fill["/path/to/repository"] = str(reader.project)
    server = json.loads(reader.take("mcpServers"))["mcpServers"]["hutch"]
    listed = reader.shell(shlex.join([server["command"], *server["args"]]), LIST_TOOLS + "\n")
    assert listed.json["result"]["tools"]

    serving = reader.start("--http")
    reader.fill["http://127.0.0.1:PORT/mcp/BOX/TOKEN"] = serving.stdout.readline().decode().strip()
    url = json.loads(reader.take("mcpServers"))["mcpServers"]["hutch"]["url"]
    assert reader.shell(f"curl -f {url} --json @-", LIST_TOOLS).json["result"]["tools"]
    reader.interrupt(serving)


@reads("compatibility.md", "env e2b")
def test_e2b(reader, with_interpreter):
    reader.use_python("e2b")
    reader.run("eval")
    assert reader.run("python -c").split() == ["user", "42"]


@reads("compatibility.md", "env daytona")
def test_daytona(reader):
    reader.use_python("daytona")
    reader.run("pip install", "daytona")
    reader.run("eval")
    assert reader.run("python -c").strip() == "Linux"


@reads("python.md", "# the distribution", "box.fork()", "async with", "box.start")
def test_the_sdk(reader):
    reader.use_python("sdk", sdk=False)
    shutil.copytree(REPO / "sdk/python", reader.project / "sdk/python")
    reader.run("pip install", "Successfully installed hutch")
    assert "3 plan.txt" in reader.python("fork", after="assert data == b'one two three'")
    assert "hello" in reader.python("async with", SDK)
    shown = reader.python("box.start", f"{SDK}; box = Sandbox.create()")
    assert "http://8000-" in shown
    assert "24 80" in shown


@reads("python.md", "box.browser", "box.desktop")
def test_the_sdks_screens(with_browser, with_desktop, reader):
    reader.use_python("sdk")
    reader.python("box.browser", SDK, IS_PNG)
    assert "/boots" in [request.target for request in reader.internet.sent_to("shop.example")]
    reader.python("box.desktop", SDK, IS_PNG)


@reads("python.md", "run_code", "create_deep_agent")
def test_the_sdks_interpreter(reader, with_interpreter):
    reader.use_python("sdk")
    reader.python("run_code", SDK, IS_PNG)
    model = "from langchain_anthropic import ChatAnthropic as C; model = C(model='m', api_key='k')"
    assert "tools" in reader.python("deepagents", f"{SDK}\n{model}", "print(list(agent.nodes))")


@reads("interpreter.md", "pandas")
def test_the_interpreter(reader, with_interpreter):
    reader.run("create")
    reader.run("curl", "<table")


@reads("browser.md", "--out shots", "gvisor")
def test_browser_boxes(with_browser, reader, hutch):
    need("runsc")
    reader.run("playwright")
    assert reader.internet.sent_to("example.com")
    assert (reader.project / "shots/page.png").read_bytes().startswith(b"\x89PNG")
    hutch("exec", reader.run("gvisor").strip(), "--", "chromium", "--version")


@reads("browser-actions.md", "from hutch", "curl", "connect_over_cdp")
def test_browser_actions(with_browser, reader):
    reader.use_python("sdk", "playwright")
    assert 'searchbox "Search" [ref=e4]' in reader.python("goto", after=IS_PNG)
    assert "/?q=boots" in [request.target for request in reader.internet.sent_to("shop.example")]
    reader.run("create")
    reader.run("curl", "Mock")
    before = f"""{SDK}
import os, playwright.sync_api
box, playwright = Sandbox.connect(os.environ["id"]), playwright.sync_api.sync_playwright().start()
"""
    shown = reader.python("over_cdp", before, "print(page.url); playwright.stop()")
    assert shown == "https://shop.example/\n"


@reads("desktop.md", "desktop view", "from hutch", "desktop.act", "FROM desktop")
def test_desktops(with_desktop, reader, hutch):
    reader.use_python("sdk")
    reader.run("create")
    reader.run("view", "http://")
    reader.python("mousepad", after=IS_PNG)
    until("it is typed in", lambda: "*Untitled" in hutch("exec", "work", "wmctrl", "-l").out)
    from_models = f"""{SDK}
from types import SimpleNamespace as Reply
class Input(dict):
    def model_dump(self):
        return {{"coordinate": [7, 9]}}
desktop = Sandbox.connect("work").desktop
block = Reply(name="mouse_move", input=Input(action="screenshot"))
call = Reply(action={{"type": "move", "x": 1, "y": 2}})
"""
    reader.python("desktop.act", from_models)
    assert "x:7 y:9" in hutch("exec", "work", "xdotool", "getmouselocation").out
    reader.internet.publish_debs("libreoffice-calc")
    reader.plant("Dockerfile", reader.take("FROM"))
    hutch("image", "build", "-t", "office", "--allow", "@apt", ".")
    hutch("run", "--image", "office", "--", "dpkg-query", "--show", "libreoffice-calc")


@reads("image-boxes.md", "--entrypoint")
def test_boxes_on_images(debian_image, busybox_image, reader, hutch):
    reader.internet.publish_image("12", debian_image)
    reader.internet.publish_debs("jq")
    server = busybox_image.plus(Entrypoint=["sleep"], Cmd=["1000"])
    hutch("image", "import", server.archive(hutch.top / "server.tar"), "my-server")
    reader.run("os-release", "bookworm")
    reader.run("@apt", "Setting up jq")
    assert "sleep 1000" in hutch("ps", reader.run("--entrypoint").strip()).out


@reads("building-images.md", "cat >Dockerfile")
def test_building_an_image(reader, hutch):
    reader.stand_in("debian:12-slim")
    reader.internet.publish_debs("python3-venv")
    reader.internet.publish("pip", registries.python_index("greet"))
    reader.plant("requirements.txt", "greet\n")
    reader.run("cat")
    reader.run("image build")
    reader.run("--version", "Python 3")
    assert hutch("run", "--image", "tools", "python", "-m", "greet").out == "greet works\n"


@reads("building-images.md", "HUTCH_BASE_IMAGE")
def test_building_the_base(reader, hutch):
    need("node")
    for name in "registry.corp.example/debian:12", "ubuntu:24.04":
        reader.stand_in(name, f"ENV ORIGIN={name}\n")
    reader.internet.publish_debs(*servers.base_packages())
    origin = "run", "--image", "base", "-c", "echo $ORIGIN"
    assert reader.run("node --version").startswith("v")
    assert hutch(*origin).out == "registry.corp.example/debian:12\n"
    reader.run("--no-cache")
    assert hutch(*origin).out == "ubuntu:24.04\n"
