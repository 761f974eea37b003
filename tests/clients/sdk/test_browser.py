"""Run by test_a_browser_takes_actions.py, which has the box and the site."""

import asyncio
import os
import pickle

import pytest
from hutch import AsyncSandbox, BrowserError, Sandbox

BOX, SITE = os.environ["BROWSER_BOX"], os.environ["SITE"]


def test_a_form_is_filled_and_a_file_comes_back():
    box = Sandbox.connect(BOX)
    browser = box.browser
    assert browser.goto(SITE).status == 200
    browser.type("sdk", "#user")
    assert browser.select("Large", "#size").value == ["l"]
    browser.upload("/etc/passwd", "#file")
    assert browser.evaluate("e => e.files[0].name", "#file").value == "passwd"
    assert browser.click("#ask", accept_dialogs=True).dialogs[0].accepted
    browser.hover("#user")
    assert browser.scroll("down", 200).value["y"] >= 200
    assert box.filesystem.read(browser.download(selector="#report").downloads[-1].path) == b"a,b\n"
    browser.press("Enter", "#user")
    browser.wait(for_text="Welcome")
    assert "user=sdk" in browser.read().text
    assert browser.back().title == "Shop"
    assert browser.forward().url == f"{SITE}/login"
    first = browser.tabs()[0].id
    second = browser.open_tab(SITE).tab
    browser.resize(400, 300)
    assert browser.reload().tab == second
    assert browser.switch_tab(first).title == "In"
    browser.close_tab(second)
    assert browser.cdp_url().startswith("ws://")


def test_a_failure_is_raised_with_its_denials():
    async def main():
        browser = (await AsyncSandbox.connect(BOX)).browser
        with pytest.raises(BrowserError, match=r"--allow sdk\.example") as caught:
            await browser.goto("https://sdk.example/")
        error = pickle.loads(pickle.dumps(caught.value))
        assert (error.code, error.result.denied[0].host) == ("navigation_failed", "sdk.example")
        await browser.goto(SITE)
        text, shot = await asyncio.gather(browser.read("tree"), browser.screenshot(format="jpeg"))
        assert "[ref=" in text.text
        assert shot.image.startswith(b"\xff\xd8\xff")

    asyncio.run(main())
