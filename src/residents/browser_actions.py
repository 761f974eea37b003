"""The actions. The daemon has checked each request, against src/daemon/core/browser/request.c."""

import asyncio
import base64
import contextlib
import json
import urllib.request
from collections.abc import Awaitable, Callable
from pathlib import Path

from browser_session import MOST_TABS, Session, first_of
from playwright.async_api import Error, Locator, Page, Response
from resident import Json, RefusalError

MOST_IMAGE_BYTES, MOST_VALUE_BYTES, MOST_VALUES = 8 * 1024 * 1024, 1024 * 1024, 50_000
USUAL_CHARACTERS, TALLEST_IMAGE, MOST_REDIRECTS = 50_000, 16_384, 5
EMPTY_PAGE: Json = {"content_type": "text/html", "body": "<link rel=icon href=data:,>"}
SAVE_THIS = "Object.assign(document.createElement('a'), {href: location, download: ''}).click()"
STEPS = {"up": (0, -1), "down": (0, 1), "left": (-1, 0), "right": (1, 0)}
# Smooth scrolling has ended once nothing has moved for a few frames.
STILLNESS = """() => new Promise(done => {
    let timer = setTimeout(end, 100);
    function end() { removeEventListener("scroll", again, true); done(); }
    function again() { clearTimeout(timer); timer = setTimeout(end, 100); }
    addEventListener("scroll", again, true);
    setTimeout(end, 1000);
})"""

Action = Callable[[Session, Json], Awaitable[Json | None]]


async def find(page: Page, request: Json) -> Locator | None:
    """A reference is there or never will be; a selector is waited for."""
    if "selector" in request:
        return page.locator(request["selector"])
    if "ref" not in request:
        return None
    element = page.locator(f"aria-ref={request['ref']}")
    with contextlib.suppress(Error):
        if await element.count():
            return element
    raise RefusalError("no_such_element", f"the page has no element {request['ref']}")


async def target(session: Session, request: Json) -> Locator:
    page = await session.page()
    return await find(page, request) or page.locator("body")


async def navigate(page: Page, going: Awaitable[Response | None]) -> Json:
    arrived = asyncio.Event()

    def note(_: Page) -> None:
        arrived.set()

    page.on("domcontentloaded", note)
    try:
        response = await going
    except Error as error:
        # The error page comes a little later, and would interrupt the next action.
        if "net::" in error.message and "ERR_ABORTED" not in error.message:
            with contextlib.suppress(asyncio.TimeoutError):
                await asyncio.wait_for(arrived.wait(), 2)
        if "Download is starting" not in error.message:
            raise
        return {}
    finally:
        page.remove_listener("domcontentloaded", note)
    return {"status": response.status} if response else {}


async def goto(session: Session, request: Json) -> Json:
    page = await session.page()
    return await navigate(page, page.goto(request["url"], wait_until=request.get("wait_until")))


async def revisit(session: Session, request: Json) -> Json:
    page = await session.page()
    go = {"back": page.go_back, "forward": page.go_forward, "reload": page.reload}
    return await navigate(page, go[request["action"]](wait_until=request.get("wait_until")))


async def click(session: Session, request: Json) -> None:
    button, count = request.get("button"), request.get("count")
    if "x" in request:
        mouse = (await session.page()).mouse
        await mouse.click(request["x"], request["y"], button=button, click_count=count)
    else:
        await (await target(session, request)).click(button=button, click_count=count)


async def hover(session: Session, request: Json) -> None:
    if "x" in request:
        await (await session.page()).mouse.move(request["x"], request["y"])
    else:
        await (await target(session, request)).hover()


async def type_text(session: Session, request: Json) -> None:
    page = await session.page()
    element = await find(page, request)
    await (element.fill(request["text"]) if element else page.keyboard.type(request["text"]))
    if request.get("submit"):
        await (element or page.keyboard).press("Enter")


async def press(session: Session, request: Json) -> None:
    page = await session.page()
    await (await find(page, request) or page.keyboard).press(request["keys"])


async def select(session: Session, request: Json) -> Json:
    return {"value": await (await target(session, request)).select_option(request["values"])}


async def upload(session: Session, request: Json) -> None:
    for path in request["paths"]:
        if not Path(path).is_file():
            raise RefusalError("failed", f"the box has no file {path}")
    await (await target(session, request)).set_input_files(request["paths"])


async def scroll(session: Session, request: Json) -> Json:
    page = await session.page()
    element = await find(page, request)
    if element and "direction" not in request and "pixels" not in request:
        await element.scroll_into_view_if_needed()
    else:
        size = page.viewport_size or {"width": 1280, "height": 720}
        x, y = request.get("x", size["width"] / 2), request.get("y", size["height"] / 2)
        await (element.hover() if element else page.mouse.move(x, y))
        across, down = STEPS[request.get("direction", "down")]
        pixels = request.get("pixels", 0.8 * (size["height"] if down else size["width"]))
        await page.mouse.wheel(across * pixels, down * pixels)
    await page.evaluate(STILLNESS)
    return {"value": await page.evaluate("({x: scrollX, y: scrollY})")}


async def read(session: Session, request: Json) -> Json:
    page, form = await session.page(), request.get("format", "text")
    element = await find(page, request)
    if form == "tree":
        text = await (element or page).aria_snapshot(mode="ai")
    elif form == "html":
        text = await (element.evaluate("e => e.outerHTML") if element else page.content())
    elif element:
        text = await element.inner_text()
    else:
        text = await page.evaluate(
            "document.body?.innerText ?? document.documentElement.textContent"
        )
    start = request.get("offset", 0)
    end = start + request.get("limit", USUAL_CHARACTERS)
    return {"text": text[start:end], "next_offset": end if end < len(text) else None}


async def photograph(page: Page, request: Json) -> Json:
    """Hiding the caret, as Playwright would, changes the page."""
    options: Json = {"type": request.get("format", "png"), "caret": "initial"}
    if options["type"] == "jpeg":
        options["quality"] = request.get("quality", 80)
    if request.get("full_page"):
        width = page.viewport_size["width"] if page.viewport_size else 1280
        whole = {"x": 0, "y": 0, "width": width, "height": TALLEST_IMAGE}
        options |= {"full_page": True, "clip": whole}
    image = await (await find(page, request) or page).screenshot(**options)
    if len(image) > MOST_IMAGE_BYTES:
        raise RefusalError("too_large", "the screenshot is larger than 8 MiB")
    return {"image": base64.b64encode(image).decode()}


async def screenshot(session: Session, request: Json) -> Json:
    return await photograph(await session.page(), request)


async def fetch(session: Session, url: str) -> None:
    """Going there would show a picture or a text rather than save it. A link can ask for that, but
    only within its own origin, so an empty page stands in there."""
    current, page = session.current, await session.context.new_page()
    session.current = current
    try:
        await page.route("**", lambda route: route.fulfill(**EMPTY_PAGE), times=1)
        await page.goto(url)
        for _ in range(MOST_REDIRECTS):
            async with page.expect_event("domcontentloaded"):
                await page.evaluate(SAVE_THIS)
            # It led to another origin, whose file is now shown.
            if not page.url.startswith("http"):
                break
        raise RefusalError("failed", "the download was redirected to a place that gave no file")
    finally:
        session.finish_later(page.close())


async def download(session: Session, request: Json) -> None:
    async def cause() -> None:
        await (fetch(session, request["url"]) if "url" in request else click(session, request))
        await asyncio.Event().wait()

    session.downloaded.clear()
    await first_of(cause(), session.downloaded.wait())
    if failure := session.downloads[-1].get("failure"):
        raise RefusalError("failed", f"the download failed: {failure}")


async def wait(session: Session, request: Json) -> None:
    page = await session.page()
    if "duration_ms" in request:
        await asyncio.sleep(request["duration_ms"] / 1000)
    elif element := await find(page, request) or (
        page.get_by_text(request["for_text"]) if "for_text" in request else None
    ):
        shown = element.filter(visible=True).first
        await shown.wait_for(state="hidden" if request.get("gone") else "visible")
    else:
        await page.wait_for_load_state("networkidle")


async def evaluate(session: Session, request: Json) -> Json:
    page = await session.page()
    value = await (await find(page, request) or page).evaluate(request["script"])
    text = json.dumps(value, default=str)
    if len(text) > MOST_VALUE_BYTES or sum(map(text.count, ",:[{")) > MOST_VALUES:
        raise RefusalError("too_large", "the value has more than 1 MiB, or 50,000 parts")
    return {"value": json.loads(text, parse_constant=lambda _: None, parse_int=whole_number)}


def whole_number(digits: str) -> float:
    return int(digits) if len(digits) < 19 else float(digits[:300])


async def resize(session: Session, request: Json) -> None:
    page = await session.page()
    await page.set_viewport_size({"width": request["width"], "height": request["height"]})


async def tabs(session: Session, _: Json) -> Json:
    return {"tabs": await session.list_tabs()}


async def open_tab(session: Session, request: Json) -> Json:
    if len(session.tabs) >= MOST_TABS:
        raise RefusalError("too_large", f"the browser has {MOST_TABS} tabs, which is the most")
    await session.context.new_page()
    return await goto(session, request) if "url" in request else {}


def tab_of(session: Session, request: Json) -> Page:
    number = request.get("tab", session.current)
    if number not in session.tabs:
        raise RefusalError("no_such_tab", f"the browser has no tab {number}")
    return session.tabs[number]


async def switch_tab(session: Session, request: Json) -> None:
    await tab_of(session, request).bring_to_front()
    session.current = request["tab"]


async def close_tab(session: Session, request: Json) -> None:
    page = tab_of(session, request)
    if len(session.tabs) == 1:
        await session.context.new_page()
    await page.close()


async def cdp(session: Session, request: Json) -> Json:
    def ask() -> str:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://127.0.0.1:{request['port']}/json/version", timeout=10) as reply:
            return str(json.load(reply)["webSocketDebuggerUrl"])

    return {"text": (await asyncio.to_thread(ask)).rpartition("/")[2]}


# These may load a page or start a download, which is then waited for.
STIRRING: dict[str, Action] = {
    "goto": goto,
    "back": revisit,
    "forward": revisit,
    "reload": revisit,
    "click": click,
    "type": type_text,
    "press": press,
    "select": select,
    "upload": upload,
    "download": download,
    "evaluate": evaluate,
    "open_tab": open_tab,
}
ACTIONS: dict[str, Action] = STIRRING | {
    "hover": hover,
    "scroll": scroll,
    "read": read,
    "screenshot": screenshot,
    "wait": wait,
    "resize": resize,
    "tabs": tabs,
    "switch_tab": switch_tab,
    "close_tab": close_tab,
    "cdp": cdp,
}
