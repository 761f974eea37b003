"""The page, in Chromium. Each test also fails on a console error, a breach of the content security
policy, or a request to another origin."""

# ruff: noqa: F811

import base64
import json
import re

import pytest

from harness import approving, broker, models, routes_browser, routes_desktop
from harness.dashboard import dash, driver, expect  # noqa: F401
from harness.mcp import tool_call
from harness.remote import manifest, remote
from harness.settings import until

pytestmark = [pytest.mark.clients, pytest.mark.one_tier, pytest.mark.plain_build]

MARKUP = "<img src=x onerror=alert(1)>"
BACKWARDS = "safe\u202egnp.exe"


def test_boxes_show_live_with_their_forks_spend_and_cost(hutch, world, dash):
    models.price(hutch)
    llm = world.http("llm.test", models.answer)
    page = dash.log_in()
    assert "login" not in page.url
    dash.shows("hutch create --name work")

    options = ("--workflow", "triage", "--budget", "usd=2", "--memory", "256m", "--allow", llm.pin)
    parent = hutch.create("--name", "parent", *options)
    other = hutch.create("--name", "other")
    hutch("fork", "parent", "--name", "child")
    parent.ok(models.curl(f"{llm.url}/v1/messages", models.asking()))
    expect(dash.rows().get_by_role("link")).to_have_text(["other", "parent", "child"])
    expect(dash.rows().locator(".twig")).to_have_count(1)
    for text in "running", "container", "triage", "/ 256 MiB", "$0.01 / $2.00":
        expect(dash.rows().nth(1)).to_contain_text(text)
    hutch.api.post(f"{other.url}/end")
    expect(dash.rows()).to_have_count(2)

    page.keyboard.press("/")
    page.keyboard.type("triage pare")
    expect(dash.rows().get_by_role("link")).to_have_text(["parent"])
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.get_by_role("img", name="Memory since")).to_be_visible()
    expect(page.get_by_role("img", name="CPUs since")).to_be_visible()
    expect(page.get_by_role("region", name="Budget")).to_contain_text("$0.01 / $2.00")
    expect(page.get_by_role("region", name="Forks")).to_contain_text("child")

    page.keyboard.press("2")
    dash.shows("box.forked")
    page.get_by_label("Type", exact=True).select_option("model.*")
    expect(dash.rows()).to_have_count(1)
    parent.ok(models.curl(f"{llm.url}/v1/messages", models.asking()))
    expect(dash.rows()).to_have_count(2)
    dash.rows().first.click()
    expect(page.get_by_label("Event", exact=True)).to_contain_text('"output_tokens": 100')

    hutch("outcome", "parent", "success")
    page.keyboard.type("gc")
    expect(page.get_by_role("row").filter(has_text="triage")).to_contain_text("100%")
    expect(page.get_by_role("region", name="Cost of a success")).to_contain_text("$0.02")


def test_requests_are_approved_or_rejected_and_denials_granted(hutch, world, dash):
    asked, narrow = world.http("asked.test"), world.http("narrow.test")
    approving.ask_about(hutch, asked)
    box = hutch.create("--name", "work")
    page = dash.log_in()
    dash.go("approvals")
    for verb, succeeds in ("Reject", False), ("Approve", True):
        dash.shows("Nothing waits")
        process, request = approving.start_fetch(hutch, box, asked)
        assert json.loads(page.get_by_label("Arguments").inner_text()) == request["arguments"]
        expect(page).to_have_title("(1) Approvals · hutch")
        assert asked.requests == []
        dash.button(f"{verb} {request['id']}").click()
        assert (box.result(process)["exit_code"] == 0) == succeeds
    assert len(asked.requests) == 1

    hutch("allow", "work", narrow.rule('methods: [GET], paths: ["/open"]'))
    box.fails(f"curl -fsS -X POST {narrow.url}/shut")
    box.fails("curl -fsS http://elsewhere.test/")
    dash.go("denials")
    rule = '{host: narrow.test, port: 80, methods: [POST], paths: ["/shut"]'
    row = page.get_by_role("listitem").filter(has_text=rule)
    shown, before = row.locator("code").inner_text(), box.show()["network"]["allow"]
    # A row that arrives pushes the others down, so a click at that moment must do nothing.
    page.evaluate("""() => new MutationObserver((_, observer) => {
        if (!document.querySelector("li").textContent.includes("late.test")) return;
        observer.disconnect();
        setTimeout(() => document.querySelector("li button").click());
    }).observe(document.querySelector("main"), {childList: true, subtree: true})""")
    box.fails("curl -fsS http://late.test/")
    dash.shows("late.test")
    row.get_by_role("button", name="Grant").click()
    expect(row).to_contain_text("Granted")
    assert [x["rule"] for x in box.show()["network"]["allow"] if x not in before] == [shown]
    expect(dash.button("Grant asked.test:80 to work")).to_be_visible()
    box.ok(f"curl -fsS -X POST {narrow.url}/shut")
    box.fails(f"curl -fsS -X POST {narrow.url}/other")
    box.fails(f"curl -fsS -X PUT {narrow.url}/shut")

    dash.go("boxes/work/access")
    dash.button(f"Revoke {shown}").click()
    expect(dash.button(f"Grant {shown} to work")).to_be_visible()
    box.fails(f"curl -fsS -X POST {narrow.url}/shut")


def test_each_scope_is_stopped_and_lifted(hutch, dash):
    box = hutch.create("--name", "work", "--session", "run-1", "--workflow", "nightly")
    sibling = hutch.create("--workflow", "nightly")
    page = dash.log_in()
    dialog = page.get_by_role("dialog")

    def stop(scope, how):
        dash.button("Stop…").click()
        dialog.get_by_label(scope).check()
        dialog.get_by_role("radio", name=how).first.check()
        dash.button("Freeze" if how == "Freeze" else "Stop").click()
        expect(dialog).to_be_hidden()
        return [each.show()["state"] for each in (box, sibling)]

    dash.go("boxes/work")
    for scope, others in ("The session run-1", "running"), ("The workflow nightly", "paused"):
        assert stop(scope, "Freeze") == ["paused", others]
        dash.shows("frozen")
        dash.button("Lift the stop").click()
        expect(dash.button("Pause")).to_be_visible()
    assert stop("The box work", "End") == ["ended", "running"]
    assert box.show()["reason"] == "stopped"

    dash.go("stops")
    dash.button("New stop…").click()
    dialog.get_by_label("Kind").select_option("tool")
    dialog.get_by_label("Name").fill("tickets.push")
    dialog.get_by_label("Reason").fill(MARKUP)
    page.keyboard.press("Enter")
    dash.shows(MARKUP)
    assert [x["kind"] for x in hutch.api.items("/v1/stops", tool="tickets.push")] == ["tool"]
    dash.button("Lift the stop of tickets.push").click()
    until("it is lifted", lambda: not hutch.api.items("/v1/stops", tool="tickets.push"))


def test_a_terminal_is_real_and_outlives_the_page_and_the_daemon(hutch, dash):
    box = hutch.create("--name", "work")
    page = dash.log_in()
    dash.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.evaluate("navigator.clipboard.writeText('mine')")
    dash.go("boxes/work/terminal")
    dash.button("Open a shell").click()
    screen = page.locator(".xterm-rows")
    expect(screen).to_contain_text("$")

    def run(command, output):
        screen.click(force=True)
        page.keyboard.type(f"{command}\n")
        expect(screen).to_contain_text(output)

    run("kept=$((6 * 7)); stty size > /tmp/size; echo is-$kept", "is-42")
    assert int(box.read("/tmp/size").split()[0]) == screen.locator("> div").count()
    link = b"\x1b]8;;http://evil.test/\a\x1b[38;2;255;120;0mlink-42\x1b[0m\x1b]8;;\a"
    box.write("/tmp/x", b"\x1b]52;c;dGhlaXJz\a\x1b]0;theirs\a" + link + b"\n")
    run("cat /tmp/x", "link-42")
    expect(screen.get_by_text("link-42")).to_have_css("color", "rgb(255, 120, 0)")
    screen.get_by_text("link-42").click(force=True)
    assert page.evaluate("navigator.clipboard.readText()") == "mine"
    assert (page.title(), dash.context.pages) == ("work · hutch", [page])
    page.keyboard.press("Control+]")
    expect(page.get_by_role("link", name="Terminal")).to_be_focused()

    assert dash.failed_loads == []
    hutch.crash()
    expect(page.get_by_role("alert")).to_contain_text("The daemon has not answered")
    hutch("ls")
    expect(page.get_by_role("alert")).to_have_count(0)
    run("echo still-$kept", "still-42")
    page.reload()
    expect(screen).to_contain_text("still-42")
    run("echo anew-$kept", "anew-42")
    dash.button("Close the shell").click()
    expect(dash.button("Open a shell")).to_be_visible()
    assert hutch.api.items(f"{box.url}/processes") == []
    dash.excuse_failed_loads()


def test_what_a_box_sends_stays_visible_text(hutch, dash):
    hutch.plant("project/kept.py", "one\ntwo\nthree\n")
    hutch.plant("project/gone.txt", "old\n")
    profile = {"servers": {"tickets": broker.STUB}, "tools": {"tickets.push": "ask"}}
    box = broker.box_with(hutch, "--project", "project", "--workflow", MARKUP, **profile)
    html = "<script>alert(1)</script>"
    long_name = "deep" * 30
    box.write(f"/workspace/{BACKWARDS}", html.encode())
    box.write(f"/workspace/{long_name}/{MARKUP}", b"\x1b[2Jnew\n")
    box.write(b"/workspace/latin-\xe9", b"not UTF-8\n")
    box.ok(f"rm gone.txt; sed -i 's/two/{BACKWARDS}/' kept.py # {MARKUP}")
    arguments = {MARKUP: [BACKWARDS, "p\u0430ypal\n\x1b", 2**62 + 1], "__proto__": {"x": 1}}
    call = tool_call("tickets.push", **arguments)
    box.start(["curl", "-sS", "--data-binary", json.dumps(call), broker.URL])
    page = dash.log_in()
    spelled = r"safe\u202egnp.exe"

    def shows(place, *texts):
        dash.go(place)
        for text in texts:
            dash.shows(text)
        assert not {"\u202e", "\x1b"} & set(page.locator("body").text_content())
        expect(page.locator("main img, main script")).to_have_count(0)

    shows("boxes", MARKUP, "tool server tickets")
    shows("approvals", spelled, r"p\u0430ypal\n\u001b")
    assert json.loads(page.get_by_label("Arguments").inner_text()) == arguments
    shows("cost", MARKUP)
    shows(f"boxes/{box.id}/timeline", spelled, f"kept.py # {MARKUP}", str(2**62 + 1))

    shows(f"boxes/{box.id}/changes", "5 files changed", f"{long_name}/{MARKUP}", r"\x1b[2Jnew")
    patch = page.get_by_label("kept.py")
    expect(patch.locator(".removed")).to_have_text(["2-two"])
    expect(patch.locator(".added")).to_have_text([f"2+{spelled}"])
    expect(page.get_by_label("gone.txt")).to_contain_text("deleted")

    shows(f"boxes/{box.id}/files", spelled)
    page.get_by_role("link", name=r"latin-\xe9").click()
    dash.shows("not UTF-8")
    page.go_back()
    page.get_by_role("link", name=spelled).click()
    expect(page.get_by_label("Content")).to_have_text(html)
    with page.expect_download() as saving:
        dash.button("Download").click()
    assert saving.value.path().read_text() == html
    assert "\u202e" not in saving.value.suggested_filename


def test_the_screen_shows_a_browser_and_a_desktop_is_taken_over(hutch, dash):
    """Programs pose as both, and send a picture that Chromium made."""
    box = hutch.create("--name", "work")
    page = dash.log_in()
    dash.go("boxes/work/screen")
    dash.shows("Nothing is on screen")
    picture = page.screenshot(type="jpeg", clip={"x": 0, "y": 0, "width": 321, "height": 200})
    image = base64.b64encode(picture).decode()
    tab = {"id": "1", "url": "javascript:alert(1)", "title": MARKUP + BACKWARDS, "current": True}
    process = routes_browser.pose_as_browser(box, {"image": image, "tabs": [tab]})
    expect(page.get_by_alt_text("The box's browser")).to_have_js_property("naturalWidth", 321)
    dash.shows(MARKUP + r"safe\u202egnp.exe")
    expect(page.get_by_role("link", name=tab["url"])).to_have_count(0)
    hutch.api.call("DELETE", process)
    dash.shows("The browser has closed or crashed")

    desktop = routes_desktop.Impostor(box)
    desktop.says(image=image, password="abcd1234")
    expect(page.get_by_alt_text("The box's desktop")).to_have_js_property("naturalWidth", 321)
    page.evaluate("() => { window.open = (url) => { window.opened = `${url}`; }; }")
    dash.button("Take over").click()
    dash.shows("A person has control")
    view = hutch.api.post(f"{desktop.url}/view", {"control": True})["url"]
    # The token differs, since a login's ends with it.
    token = re.compile(r"(?<=hutch_token=)\w+")
    opened = page.evaluate("window.opened")
    assert token.sub("", opened) == token.sub("", view) != view
    assert not view.startswith(dash.origin)
    dash.button("Hand back").click()
    dash.shows("The agent has control")
    assert not hutch.api.get(desktop.url)["taken_over"]
    dash.excuse_failed_loads()


def test_it_needs_a_link_or_a_key(hutch, dash):
    manifest(hutch)
    hutch.create("--name", "owners")
    alice = remote(hutch, "--principal", "alice")
    alice.create(name="hers")
    page, link = dash.page, dash.new_link()
    dash.go("boxes")
    dash.shows("Sign in to hutch")
    page.goto(link)
    expect(dash.rows().get_by_role("link")).to_have_text(["hers", "owners"])
    dash.button("Sign out").click()
    dash.shows("Sign in to hutch")
    page.goto(link)
    expect(page.get_by_role("status")).to_contain_text("hutch dashboard")

    page.get_by_label("API key").fill("wrong")
    dash.button("Sign in").click()
    expect(page.get_by_role("alert")).to_be_visible()
    page.get_by_label("API key").fill(alice.key)
    dash.button("Sign in").click()
    expect(dash.rows().get_by_role("link")).to_have_text(["hers"])
    hutch("key", "revoke", alice.key)
    dash.shows("You have been signed out")
    dash.excuse_failed_loads()
