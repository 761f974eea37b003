"""A real Chromium, through the API, MCP, the SDK and CDP. They share one to save time."""

import base64
import json
import re
import struct

import pytest

from harness import sdk as sdks
from harness import spec
from harness.api import Reply
from harness.box import Box
from harness.browser import browser_box, browser_image, install  # noqa: F401
from harness.client_sets import client_set
from harness.mcp import Stdio, request
from harness.settings import DEADLINE, until

pytestmark = [
    pytest.mark.clients,
    pytest.mark.one_tier,
    pytest.mark.plain_build,
    pytest.mark.static_guest,
    pytest.mark.usefixtures("browser_image"),
]

PASSWORD = "hunter2-ünïcode"
SHOP = """<!doctype html><meta charset=utf-8><title>Shop</title><h1>Sign in</h1>
<form method=post action=/login>
<label>User <input id=user name=user></label>
<label>Password <input id=password name=password type=password></label>
<select id=size name=size><option value=s>Small<option value=l>Large</select>
<input id=file type=file><button>Enter</button></form>
<a id=report href=/report>Report</a> <a id=other href=/ target=_blank>Other</a>
<button id=ask onclick="document.title = confirm('Sure?') ? 'Yes' : 'No'">Ask</button>
<button id=leak onclick="fetch('https://leak.example/')">Leak</button>
<div style="height: 3000px"></div>"""
HOSTILE = """<title>Hostile\x1b[2J</title><img src=https://pixel.example/p.png>
<script src=https://script.example/s.js></script><iframe src=https://frame.example/></iframe>"""
PAGES = {"/": SHOP, "/hostile": HOSTILE}
HTML = {"Content-Type": "text/html; charset=utf-8"}


def answer(request):
    path = request.target.partition("?")[0]
    if path == "/login":
        cookie = {"Set-Cookie": "who=ada; Max-Age=3600", "Cache-Control": "max-age=60"}
        request.reply(f"<title>In</title>Welcome {request.body.decode()}", headers=HTML | cookie)
    elif path == "/report":
        request.reply("a,b\n", headers={"Content-Disposition": 'attachment; filename="../r.csv"'})
    elif path == "/cookie.txt":
        request.reply(request.headers.get("Cookie", ""), headers={"Content-Type": "text/plain"})
    elif path == "/away":
        request.reply(status=302, headers={"Location": "https://away.example/file"})
    else:
        request.reply(PAGES.get(path, "none"), 200 if path in PAGES else 404, HTML)


class Browser:
    def __init__(self, box):
        self.box, self.url = box, f"{box.url}/browser"

    def act(self, action, **members):
        return self.box.api.post(f"{self.url}/actions", {"action": action, **members})

    def ok(self, action, **members):
        result = self.act(action, **members)
        assert result["error"] is None, result
        return result

    def fails(self, code, action, **members):
        result = self.act(action, **members)
        assert result["error"] and result["error"]["code"] == code, result
        return result


def ref_of(tree, element):
    return re.search(rf"{element}.*?\[ref=(\w+)\]", tree)[1]


def size_of(png):
    return struct.unpack(">II", png[16:24])


def image_of(result):
    return base64.b64decode(result["image"]["base64"])


def hosts_of(result):
    return {denial["host"] for denial in result["denied"]}


def fill_a_form(browser, site):
    opened = browser.ok("goto", url=f"{site.url}/?session=in-the-query")
    assert (opened["started"], opened["status"], opened["title"]) == (True, 200, "Shop")
    assert opened["denied"] == []
    tree = browser.ok("read", format="tree")["text"]
    browser.ok("type", ref=ref_of(tree, 'textbox "User"'), text="ad")
    browser.ok("press", keys="a")
    browser.ok("click", ref=ref_of(tree, 'textbox "Password"'))
    browser.ok("type", text=PASSWORD)
    browser.ok("select", selector="#size", values=["Large"])
    sent = browser.ok("click", ref=ref_of(tree, 'button "Enter"'))
    assert (sent["started"], sent["title"], sent["url"]) == (False, "In", f"{site.url}/login")
    [login] = [each for each in site.requests if each.method == "POST"]
    assert login.body == b"user=ada&password=hunter2-%C3%BCn%C3%AFcode&size=l"
    part = browser.ok("read", offset=3, limit=4)
    assert (part["text"], part["next_offset"]) == ("come", 7)
    browser.fails("no_such_element", "click", ref=ref_of(tree, 'button "Enter"'))

    recorded = json.dumps(browser.box.events(), ensure_ascii=False)
    assert "hunter2" not in recorded and "in-the-query" not in recorded
    actions = [event["data"] for event in browser.box.events("browser.action")]
    assert actions[0] == {"action": "goto", "url": f"{site.url}/"}
    assert {"action": "type", "characters": len(PASSWORD)} in actions
    assert {"action": "press", "keys": "*"} in actions
    assert browser.box.events("browser.ended")[-1]["data"]["outcome"] == "no_such_element"


def check_the_sandbox(box):
    """A sandboxed renderer is in a user namespace of its own."""
    spaces = box.ok("readlink /proc/self/ns/user; ps -o userns=,args= -C chromium").splitlines()
    renderers = [line for line in spaces if "--type=renderer" in line]
    assert renderers and not any(line.split()[0] in spaces[0] for line in renderers), spaces
    assert not any("--no-sandbox" in line for line in spaces)


def move_about(browser, site):
    assert browser.ok("back")["title"] == "Shop"
    assert browser.ok("scroll", pixels=300)["value"] == {"x": 0, "y": 300}
    assert size_of(image_of(browser.ok("screenshot"))) == (1280, 720)
    assert size_of(image_of(browser.ok("screenshot", full_page=True)))[1] > 3000
    asked = browser.ok("click", selector="#ask")
    assert asked["title"] == "No"
    assert asked["dialogs"] == [{"type": "confirm", "message": "Sure?", "accepted": False}]
    assert (
        "absent"
        in browser.fails("timeout", "click", selector="#no", timeout=0.2)["error"]["message"]
    )
    assert "3 elements" in browser.fails("failed", "click", selector="button")["error"]["message"]
    browser.fails("too_large", "evaluate", script="'x'.repeat(2 ** 20)")
    odd = browser.ok("evaluate", script="[NaN, 1e30, '\\ud800', undefined]")
    assert odd["value"] == [None, 1e30, "\ufffd", None]

    browser.ok("click", selector="#other")
    tabs = until("it has two", lambda: (t := browser.ok("tabs")["tabs"])[1:] and t)
    assert [tab["current"] for tab in tabs] == [False, True]
    assert browser.ok("close_tab")["tab"] == tabs[0]["id"]
    browser.fails("no_such_tab", "switch_tab", tab=tabs[1]["id"])
    assert browser.ok("goto", url=f"{site.url}/missing")["status"] == 404


def download(browser, site):
    browser.ok("goto", url=site.url)
    [first] = browser.ok("download", selector="#report")["downloads"]
    [second] = browser.ok("download", url=f"{site.url}/report")["downloads"]
    home = browser.box.ok("echo ~").strip()
    assert first["path"] != second["path"]
    for saved in first, second:
        assert saved["path"].rpartition("/")[0] == f"{home}/Downloads"
        assert browser.box.read(saved["path"]) == b"a,b\n"
    shown = browser.ok("download", url=f"{site.url}/cookie.txt")
    assert (browser.box.read(shown["downloads"][0]["path"]), shown["title"]) == (b"who=ada", "Shop")
    assert hosts_of(browser.fails("failed", "download", url=f"{site.url}/away")) == {"away.example"}
    assert hosts_of(browser.fails("failed", "download", url="https://no.example/f")) == {
        "no.example"
    }


def meet_denials(browser, site, later):
    assert hosts_of(browser.ok("click", selector="#leak")) == {"leak.example"}
    hostile = browser.ok("goto", url=f"{site.url}/hostile")
    assert hosts_of(hostile) == {"pixel.example", "script.example", "frame.example"}
    assert browser.ok("read")["denied"] == []
    for _ in range(2):  # the gate reports a repeat only once
        [denial] = browser.fails("navigation_failed", "goto", url=later.url)["denied"]
        assert denial["grant"] == f"--allow {later.name}"
    browser.box.api.post(f"{browser.box.url}/allow", {"allow": [later.pin]})
    assert browser.ok("goto", url=later.url)["denied"] == []
    devtools = browser.fails("navigation_failed", "goto", url="http://127.0.0.1:6566/json")
    assert "ERR_UNSAFE_PORT" in devtools["error"]["message"]


def look_on(browser, site):
    api, box = browser.box.api, browser.box
    browser.ok("goto", url=site.url)
    with api.send("POST", f"{browser.url}/actions", {"action": "wait", "duration": "10m"}):
        until("it waits", lambda: box.events()[-1]["data"].get("action") == "wait")
        before = box.events()
        assert size_of(api.get(f"{browser.url}/screenshot")) == (1280, 720)
        assert api.get(f"{browser.url}/screenshot", format="jpeg").startswith(b"\xff\xd8")
        assert [tab["title"] for tab in api.get(browser.url)["tabs"]] == ["Shop"]
        after = [e for e in box.events()[len(before) :] if not e["type"].startswith("network.")]
        assert after == []
    browser.ok("read")  # which the wait no longer holds up


def drive_from_outside(hutch, browser, playwright):
    browser.ok("type", selector="#user", text="from inside")
    cdp = json.dumps(hutch.api.post(f"{browser.url}/cdp"))
    program = playwright.source / "over_cdp.py"
    done = hutch.program(playwright.python, program, "from outside", env={"CDP": cdp})
    assert done.code == 0, done.err
    assert (done.json["found"], done.json["image"]) == ("from inside", b"\x89PNG".hex())
    codes = [re.search(r'"code":"(\w+)"', text)[1] for text in done.json["refusals"]]
    assert codes == ["bad_token", "bad_token", "foreign_site"]
    inside = browser.ok("evaluate", selector="#user", script="e => e.value")
    assert (inside["value"], inside["title"]) == ("from outside", "Yes")
    assert browser.ok("download", selector="#report")["downloads"][0]["size"] == 4


def use_as_tools(hutch, box, site):
    server = Stdio(hutch, "--box", box.id)
    listed = [tool["name"] for tool in server.ask(request("tools/list"))["result"]["tools"]]
    assert {"run", "browser_goto", "browser_screenshot"} < set(listed)
    hostile = server.ok("browser_goto", url=f"{site.url}/hostile")
    assert f"hutch allow {box.id} pixel.example" in hostile and "\x1b" not in hostile
    server.ok("browser_goto", url=site.url)
    tree = server.ok("browser_read")
    server.ok("browser_select", ref=ref_of(tree, "combobox"), value="Large")
    server.ok("browser_upload", selector="#file", path="/etc/passwd")
    server.ok("browser_hover", selector="#ask")
    assert "[dialog, accepted] Sure?" in server.ok(
        "browser_click", selector="#ask", accept_dialogs=True
    )
    assert "| 4 bytes" in server.ok("browser_download", selector="#report")
    assert '"y": 576' in server.ok("browser_scroll")
    [image] = server.call("browser_screenshot").images
    assert (image["mimeType"], size_of(base64.b64decode(image["data"]))) == (
        "image/png",
        (1280, 720),
    )
    server.ok("browser_type", ref=ref_of(tree, 'textbox "User"'), text="model")
    server.ok("browser_press", keys="Enter")
    server.ok("browser_wait", for_text="Welcome")
    assert "user=model&password=&size=l" in server.ok("browser_read", format="text")
    assert server.ok("browser_evaluate", script="6 * 7").endswith("\n42")
    assert ", current]" in server.ok("browser_manage", action="tabs")
    assert "references go with the page" in server.fails("browser_click", ref="e999")
    server.close()


def crash_and_recover(hutch, browser, site):
    box = browser.box
    hutch.crash()
    hutch.daemon()
    assert browser.ok("read")["title"] == "Shop"

    box.ok("pkill -KILL -f 'chromium.*--type=[r]enderer'")
    assert "tab" in browser.fails("crashed", "read")["error"]["message"]
    assert browser.ok("goto", url=site.url)["started"] is False

    browser.ok("close")
    assert box.api.refused("GET", f"{browser.url}/screenshot") == (404, "no_browser")
    assert browser.ok("goto", url=f"{site.url}/cookie.txt")["started"]
    assert browser.ok("read")["text"] == "who=ada"

    box.ok("pkill -KILL -x chromium")
    until("it is missed", lambda: not box.api.get(browser.url)["running"])
    assert "has crashed" in browser.fails("crashed", "read")["error"]["message"]
    again = browser.ok("goto", url=site.url)
    assert (again["started"], again["title"]) == (True, "Shop")


@pytest.fixture(scope="module")
def playwright():
    return client_set("playwright")


@pytest.fixture(scope="module")
def sdk(scratch):
    return sdks.install(scratch)


def test_one_browser_serves_every_kind_of_client(playwright, sdk, hutch, world):
    site, later = world.https("shop.example", answer), world.http("later.example")
    hutch.api.deadline = 4 * DEADLINE
    box = browser_box(hutch, "--allow", site.pin)
    browser = Browser(box)
    fill_a_form(browser, site)
    check_the_sandbox(box)
    move_about(browser, site)
    download(browser, site)
    meet_denials(browser, site, later)
    look_on(browser, site)
    drive_from_outside(hutch, browser, playwright)
    use_as_tools(hutch, box, site)
    sdk.passes(hutch, "test_browser.py", env={"BROWSER_BOX": box.id, "SITE": site.url})
    crash_and_recover(hutch, browser, site)

    unnested = Browser(hutch.create("--image", "browser"))
    with hutch.api.open("POST", f"{unnested.url}/actions", {"action": "tabs"}) as reply:
        error = reply.body()["error"]
    assert (reply.status, error["code"]) == (422, "unsupported")
    assert "nesting: true" in error["message"] and "--profile browser" in error["remedy"]


@pytest.mark.full
def test_it_recovers_from_whatever_hangs_or_dies(hutch, world):
    site = world.https("shop.example", answer)
    box = browser_box(hutch, "--allow", site.pin)
    browser = Browser(box)
    browser.ok("goto", url=site.url)
    browser.fails("timeout", "evaluate", script="for (;;);", timeout=0.5)
    browser.ok("close_tab")
    browser.ok("goto", url=f"{site.url}/login")

    for harm in "-KILL -f [r]un-driver", "-STOP -x chromium", "-STOP -f [H]UTCH_LOADER":
        box.ok(["pkill", *harm.split()])
        browser.fails("crashed", "read", timeout=1)
        assert browser.ok("goto", url=site.url)["started"], harm

    waiting = box.api.send("POST", f"{browser.url}/actions", {"action": "wait", "selector": "#no"})
    until("it waits", lambda: box.events("browser.action")[-1]["data"]["action"] == "wait")
    box.ok("pkill -KILL -x chromium")
    with Reply(waiting, spec.find_operation("POST", f"{browser.url}/actions")) as reply:
        assert reply.body()["error"]["code"] == "crashed"
    browser.ok("goto", url=f"{site.url}/login")

    [fork] = box.api.post(f"{box.url}/fork")["boxes"]
    assert Browser(Box(box.api, fork["id"])).ok("goto", url=site.url)["started"]
    snapshot = box.api.post(f"{box.url}/snapshot")
    box.api.post(f"{box.url}/rollback", {"snapshot": snapshot["name"]})
    assert browser.ok("goto", url=site.url)["started"]


@pytest.mark.full
@pytest.mark.sandboxes("gvisor")
def test_it_runs_within_gvisor(hutch, world):
    site = world.https("shop.example", answer)
    install(hutch)
    browser = Browser(hutch.create("--image", "browser", "--allow", site.pin))
    assert browser.ok("goto", url=site.url, timeout=120)["title"] == "Shop"
    assert size_of(image_of(browser.ok("screenshot", timeout=120))) == (1280, 720)
