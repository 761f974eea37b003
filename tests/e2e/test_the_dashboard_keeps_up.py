"""The page at full size. Run with -s, these print how long things took."""

# ruff: noqa: F811

import contextlib
import sqlite3
import statistics
import time

import pytest

from harness.dashboard import dash, driver, expect  # noqa: F401

pytestmark = [pytest.mark.clients, pytest.mark.one_tier, pytest.mark.plain_build, pytest.mark.full]

BOXES, LIVE, EVENTS = 1000, 50, 100_000
FILL = """
    WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < :count)
    INSERT INTO events (time, type, source, box, session, workflow, principal, data)
    SELECT :now, 'file.read', 'host', :box, :box, 'default', 'root',
        json_object('path', '/workspace/file-' || n || '.txt', 'bytes', n)
    FROM numbers
"""
# Scrolls a page in each frame, so that no row is used again. Returns the times between frames.
SCROLL = """async (grid) => {
    const times = [];
    grid.scrollTop = 0;
    for (let last = await new Promise(requestAnimationFrame); times.length < 300; ) {
        grid.scrollTop = (grid.scrollTop + grid.clientHeight) % (grid.scrollHeight - 1000);
        const now = await new Promise(requestAnimationFrame);
        times.push(now - last);
        last = now;
    }
    return times;
}"""


@contextlib.contextmanager
def timed(what):
    began = time.monotonic()
    yield
    print(f"{what}: {time.monotonic() - began:.2f} s")


def scroll(dash, what):
    """The page's CPU time means something on a busy machine too."""
    devtools = dash.context.new_cdp_session(dash.page)
    devtools.send("Performance.enable", {"timeDomain": "threadTicks"})
    times = dash.page.get_by_role("grid").evaluate(SCROLL)
    metrics = {x["name"]: x["value"] for x in devtools.send("Performance.getMetrics")["metrics"]}
    cpu = 1000 * metrics["TaskDuration"] / len(times)
    print(f"{what}: a frame in {statistics.median(times):.0f} ms, with {cpu:.1f} ms of CPU")
    assert 10 < dash.rows().count() < 60


def test_a_thousand_boxes(hutch, api, dash):
    for n in range(BOXES):
        box = api.post("/v1/boxes", {"name": f"box-{n}.", "workflow": f"flow-{n % 7}"})
        if n < BOXES - LIVE:
            api.post(f"/v1/boxes/{box['id']}/end")
    page = dash.log_in()
    grid = page.get_by_role("grid")
    expect(grid).to_have_attribute("aria-rowcount", str(LIVE + 1))
    with timed("showing all boxes"):
        page.get_by_label("Which boxes").select_option("all")
        expect(grid).to_have_attribute("aria-rowcount", str(BOXES + 1))
    scroll(dash, "boxes")
    grid.press("End")
    expect(dash.rows().last).to_contain_text("box-0.")
    with timed("filtering them"):
        page.get_by_label("Filter boxes").fill("box-123.")
        expect(dash.rows().get_by_role("link")).to_have_text(["box-123."])


def test_a_hundred_thousand_events(hutch, box, dash):
    def change(statement, **values):
        hutch.stop_daemon()
        with contextlib.closing(sqlite3.connect(hutch.home / "state/state.db")) as db, db:
            db.execute(statement, values)
        hutch.daemon()

    change(FILL, count=EVENTS, now=int(time.time() * 1000), box=box.id)
    page = dash.log_in()
    grid = page.get_by_role("grid")
    with timed("the first page"):
        dash.go(f"boxes/{box.id}/timeline")
        dash.shows(f"file-{EVENTS}.txt")
    with timed("searching back to the oldest"):
        page.get_by_label("Search events").fill("box.created")
        expect(dash.rows()).to_have_count(1)
    page.get_by_label("Search events").fill("")
    dash.shows(f"{EVENTS // 1000},00")
    scroll(dash, "events")

    grid.press("End")
    expect(dash.rows().last).to_contain_text("box.created")
    seen, count = dash.rows().all_inner_texts(), int(grid.get_attribute("aria-rowcount"))
    box.ok("true")
    expect(grid).to_have_attribute("aria-rowcount", str(count + 2))
    assert dash.rows().all_inner_texts() == seen, "new events moved what was being read"
    grid.press("Home")
    expect(dash.rows().first).to_contain_text("command.ended")
    page.close()
    change("DELETE FROM events WHERE type = 'file.read'")


def test_more_terminals_than_a_browser_has_connections(hutch, box, dash):
    page = dash.log_in()
    dash.go(f"boxes/{box.id}/terminal")
    dash.button("Open a shell").click()
    tabs = [page, *(dash.context.new_page() for _ in range(6))]
    for tab in tabs:
        dash.go(f"boxes/{box.id}/terminal", tab)
        expect(tab.locator(".xterm-rows")).to_contain_text("$")
    tabs[-1].keyboard.type("echo $((6 * 7))x\n")
    for tab in tabs:
        expect(tab.locator(".xterm-rows")).to_contain_text("42x")
