"""The browser's resident, which ends with its Chromium. Actions take turns, and looks do not."""

import asyncio
import contextlib
import re
import time

from browser_actions import ACTIONS, STIRRING, photograph
from browser_session import Session
from playwright.async_api import Error, Request
from resident import Json, Line, RefusalError

LONGEST_MESSAGE = 2000
# After an action: for the page to react, for what it then asks for, and for Chromium to close.
REACTION_SECONDS, REQUEST_SECONDS, CLOSE_SECONDS, GRACE_SECONDS = 0.05, 1, 10, 0.5


def failure(code: str, message: str) -> Json:
    return {"error": {"code": code, "message": message[:LONGEST_MESSAGE]}}


def explain(error: Error) -> Json:
    """Without the name of Playwright's method, or its log, which quotes what was typed."""
    message = re.sub(r"^(\w+\.\w+: )?(Error: )?", "", error.message.split("\nCall log:")[0]).strip()
    return failure("navigation_failed" if message.startswith("net::") else "failed", message)


def explain_timeout(request: Json) -> Json:
    message = f"`{request['action']}` did not finish within {request['timeout_ms'] / 1000:g} s"
    if element := request.get("selector") or request.get("ref"):
        message += f"; {element} may be absent, hidden, disabled or covered"
    return failure("timeout", message)


def is_for_a_tab(request: Request) -> bool:
    try:
        return request.is_navigation_request() and request.frame.parent_frame is None
    except Error:  # a new tab has no frame yet
        return True


async def settle(session: Session, earlier: set[asyncio.Task[None]], seconds: float) -> None:
    """So that the result tells what the action led to. A page that never rests is no failure."""
    await asyncio.sleep(REACTION_SECONDS)
    began = time.monotonic()
    while (waited := time.monotonic() - began) < seconds and (
        session.unfinished - earlier
        or any(is_for_a_tab(r) or waited < REQUEST_SECONDS for r in session.loading)
    ):
        await asyncio.sleep(0.01)
    with contextlib.suppress(Error, asyncio.TimeoutError):
        loaded = (await session.page()).wait_for_load_state("domcontentloaded")
        await asyncio.wait_for(loaded, max(seconds - waited, 0.01))


class Driver:
    def __init__(self) -> None:
        self._starting: asyncio.Task[Session] | None = None
        self._turn = asyncio.Lock()

    async def answer(self, request: Json) -> Json:
        started = self._starting is None
        self._starting = self._starting or asyncio.create_task(Session.start(request))
        session = await asyncio.shield(self._starting)
        if request.get("looks"):
            return await self._look(session, request)
        if request["action"] == "close":
            session.is_closing = True
            with contextlib.suppress(Error, asyncio.TimeoutError):
                await asyncio.wait_for(session.context.close(), CLOSE_SECONDS)
            return {"last": True}
        due = time.monotonic() + request["timeout_ms"] / 1000
        try:
            await asyncio.wait_for(self._turn.acquire(), due - time.monotonic())
        except asyncio.TimeoutError:
            return failure("timeout", "earlier actions took all of its time")
        try:
            session.acting.set()
            session.accepts_dialogs = request.get("accept_dialogs", False)
            result = await self._act(session, request, due)
            return await session.report() | result | {"started": started}
        finally:
            session.acting.clear()
            session.accepts_dialogs = False
            session.loading.clear()
            self._turn.release()

    async def _look(self, session: Session, request: Json) -> Json:
        if request["action"] == "tabs":
            return {"tabs": await session.list_tabs()}
        page = session.tabs.get(session.current)
        return await photograph(page, request) if page else failure("failed", "it has no tab")

    async def _act(self, session: Session, request: Json, due: float) -> Json:
        name, earlier = request["action"], set(session.unfinished)
        result: Json = {}
        try:
            if name == "cdp" or session.tabs.get(session.current) not in session.crashed:
                if name in STIRRING:
                    await session.claim_downloads()
                work = ACTIONS[name](session, request)
                given = await asyncio.wait_for(work, due - time.monotonic())
                result = given or {}
                if name in STIRRING and request.get("wait_until") != "commit":
                    await settle(session, earlier, due - time.monotonic())
        except RefusalError as refusal:
            result = failure(refusal.code, str(refusal))
        except asyncio.TimeoutError:
            result = explain_timeout(request)
        except Error as error:
            result = explain(error)
            if "crashed" in error.message:
                # For the news of a crash, which may be the cause.
                await asyncio.sleep(GRACE_SECONDS)
        except Exception as error:  # as Playwright raises once its own process has gone
            result = failure("failed", str(error))
        if "error" in result:
            await session.leave_if_dead()
        page = session.tabs.get(session.current)
        if name != "cdp" and page and page in session.crashed:
            await session.context.new_page()
            await page.close()
            return failure("crashed", "the tab has crashed, and an empty one has taken its place")
        return result


def main() -> None:
    asyncio.run(Line().serve(Driver().answer))
