"""Reading events from a long timeline, beside a short one."""

import sqlite3
import time
from contextlib import closing

from rig import BenchError, Home, Rig
from table import Row, Series

OWN_EVENTS = 1000
# Each finds the same events whatever the timeline's length.
READS = {
    "one box's timeline": "box=wanted",
    "one principal's": "principal=wanted",
    "by type prefix and workflow": "type=tool.*&workflow=wanted",
    "by time": "since=2100-01-01",
}
FILL = """
    WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < :count),
    owners AS (SELECT n, n % (:count / :own) = 0 AS wanted FROM numbers)
    INSERT INTO events (time, type, source, box, session, workflow, principal, data)
    SELECT iif(n > :count - :own, 4102444800000, :now), iif(wanted, 'tool.called', 'file.read'),
        'host', iif(wanted, 'wanted', n / 100), n / 100, iif(wanted, 'wanted', 'default'),
        iif(wanted, 'wanted', 'other'), json_object('path', '/workspace/' || n, 'bytes', n)
    FROM owners
"""


def fill(home: Home, count: int) -> None:
    """The wanted events are spread evenly, so that no two share a page of the longer one."""
    home.hutch("ls")
    home.stop()
    with closing(sqlite3.connect(home.path / "state/state.db")) as database, database:
        database.execute(FILL, {"count": count, "own": OWN_EVENTS, "now": int(time.time() * 1000)})
    home.hutch("ls")


def read_ms(home: Home, query: str) -> float:
    found, after, started = 0, "0", time.perf_counter()
    while after:
        page = home.get(f"/v1/events?{query}&limit=1000&after={after}")
        found, after = found + len(page["items"]), page["next"]
    if found != OWN_EVENTS:
        raise BenchError(f"{query} found {found} events, not {OWN_EVENTS}")
    return (time.perf_counter() - started) * 1000


def measure(rig: Rig) -> list[Row]:
    few, many, rounds = (10_000, 100_000, 5) if rig.quick else (100_000, 1_000_000, 30)
    rows = []
    with rig.home() as short, rig.home() as long:
        fill(short, few)
        fill(long, many)
        for name, query in READS.items():
            pairs = [(read_ms(short, query), read_ms(long, query)) for _ in range(rounds)]
            rows.append(
                Row(
                    Series(f"{name}, of {many:,} events", [pair[1] for pair in pairs]),
                    Series(f"of {few:,}", [pair[0] for pair in pairs]),
                    at_most=2,
                    notes=f"{OWN_EVENTS} events, through the API",
                )
            )
    return rows
