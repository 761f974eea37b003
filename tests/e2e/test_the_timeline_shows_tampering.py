"""The hash chain, retention, floods and filters."""

import contextlib
import hashlib
import json
import sqlite3

import pytest

from harness import formats
from harness.remote import manifest, remote
from harness.settings import until

pytestmark = [pytest.mark.one_tier, pytest.mark.once]

COLUMNS = "seq, time, type, source, box, session, workflow, principal, names_box, data, traceparent"
TRACE = "00-0123456789abcdef0123456789abcdef-0123456789abcdef-01"


@contextlib.contextmanager
def database(hutch):
    hutch.daemon()
    hutch.stop_daemon()
    with (
        hutch.identity.acting(),
        contextlib.closing(sqlite3.connect(hutch.home / "state/state.db")) as db,
        db,
    ):
        yield db


def some_history(hutch):
    """Twelve events."""
    box = hutch.create()
    for number in range(5):
        box.ok(f"echo {number}")
    hutch("rm", box.id)


def problems(hutch, *options):
    done = hutch("audit", "verify", "--json", *options, code=None)
    assert done.code == (0 if done.json["intact"] else 1)
    return [tuple(problem.values()) for problem in done.json["problems"]]


def chain_anew(db):
    """By the definition in docs/timeline.md."""
    digest = bytes(32)
    for row in db.execute(f"SELECT {COLUMNS} FROM events ORDER BY seq").fetchall():
        hashed = hashlib.sha256(digest)
        for value in row:
            text = b"" if value is None else str(value).encode()
            kind = 5 if value is None else 1 if isinstance(value, int) else 3
            hashed.update(bytes([kind]) + len(text).to_bytes(8, "big") + text)
        digest = hashed.digest()
        link = row[0].to_bytes(8, "big") + digest
        db.execute("UPDATE events SET link = ? WHERE seq = ?", (link, row[0]))
        db.execute("UPDATE chain SET head = ?, head_link = ?", (row[0], link))


def test_an_edited_removed_reordered_or_added_event_is_named(hutch):
    some_history(hutch)
    assert "intact: 12 events" in hutch("audit", "verify").out
    with database(hutch) as db:
        db.execute("CREATE TABLE sound AS SELECT * FROM events")
    swap = "UPDATE events SET seq = -seq WHERE seq IN (4, 7); UPDATE events SET seq = 11 + seq"
    for change, found in [
        ("UPDATE events SET data = replace(data, 'echo 1', 'echo x')", [("edited", 4, 4)]),
        ("UPDATE events SET time = time + 1 WHERE seq = 12", [("edited", 12, 12)]),
        ("UPDATE events SET box = CAST(box AS BLOB) WHERE seq = 1", [("edited", 1, 1)]),
        ("DELETE FROM events WHERE seq IN (1, 5, 6)", [("removed", 1, 1), ("removed", 5, 6)]),
        ("DELETE FROM events", [("removed", 1, 12)]),
        (f"{swap} WHERE seq < 0", [("moved", 4, 4, 7), ("moved", 7, 7, 4)]),
        (
            "INSERT INTO events VALUES (13, 0, 'x', '', '', '', '', '', '', '{}', NULL, NULL)",
            [("added", 13, 13)],
        ),
        ("", []),
        ("DELETE FROM events WHERE seq > 10", [("removed", 11, 12)]),
    ]:
        with database(hutch) as db:
            db.executescript(
                f"DELETE FROM events; INSERT INTO events SELECT * FROM sound; {change}"
            )
        assert problems(hutch) == found, change
    hutch("run", "--", "true")
    assert "events 11 to 12: removed" in hutch("audit", "verify", code=1).out


def test_a_head_that_is_kept_elsewhere_shows_a_whole_new_chain(hutch):
    some_history(hutch)
    head = hutch("audit", "verify", "--json").json["head"]
    hutch("run", "--", "true")
    with database(hutch) as db:
        chain_anew(db)
    assert problems(hutch, "--head", head) == []
    for change, found in [
        ("UPDATE events SET data = '{}' WHERE seq = 4", "head_differs"),
        ("DELETE FROM events WHERE seq > 8", "head_missing"),
    ]:
        with database(hutch) as db:
            db.execute(change)
            chain_anew(db)
        assert problems(hutch) == []
        assert problems(hutch, "--head", head) == [(found, 12, 12)]
    hutch.refused("audit", "verify", "--head", "12:abc", mentions="64 hex digits")


def test_events_from_before_the_chain_join_it(hutch):
    some_history(hutch)
    formats.turn_back(hutch, 4, "DELETE FROM events WHERE seq < 3")
    hutch("run", "--", "true")
    audit = hutch("audit", "verify", "--json").json
    assert (audit["first"], audit["events"]) == (3, 14)
    assert len(hutch.api.items("/v1/events", since="1h")) == 14
    with database(hutch) as db:
        db.execute("UPDATE events SET principal = 'other' WHERE seq = 3")
    assert problems(hutch) == [("edited", 3, 3)]


def test_retention_keeps_the_chain_and_nothing_else_passes_for_it(hutch):
    early = hutch("audit", "verify", "--json").json["head"]
    hutch("run", "--", "true")
    expiring = hutch("audit", "verify", "--json").json["head"]
    some_history(hutch)
    with database(hutch) as db:
        db.execute("UPDATE events SET data = '{}' WHERE seq = 2")
    manifest(hutch, "version: 1\nevents: {max: 10}")
    hutch.daemon()
    (pruned,) = until("some are gone", lambda: hutch.api.items("/v1/events", type="events.pruned"))
    assert pruned["data"]["problems"] == [{"problem": "edited", "first": 2, "last": 2}]
    assert [event["seq"] for event in hutch.api.items("/v1/events")] == list(range(8, 18))
    assert problems(hutch, "--head", early) == []
    assert problems(hutch, "--head", pruned["data"]["head"]) == []
    assert problems(hutch, "--head", expiring) == [("head_expired", 4, 4)]
    with database(hutch) as db:
        db.executescript("""
            UPDATE chain SET base = 9, base_link = (SELECT link FROM events WHERE seq = 9);
            DELETE FROM events WHERE seq <= 9""")
    assert problems(hutch) == [("removed", 8, 9)]


def test_events_are_kept_as_long_as_the_manifest_says(hutch):
    some_history(hutch)
    with database(hutch) as db:
        for seq, days in (1, 90), (2, 40):
            db.execute("UPDATE events SET time = time - ? WHERE seq = ?", (days * 86400000, seq))
        chain_anew(db)
    for text, first in ("version: 1\nevents: {keep: 60d}", 2), ("version: 1", 3):
        manifest(hutch, text)
        hutch("run", "--", "true")
        until("the old ones are gone", lambda n=first: hutch.api.get("/v1/audit")["first"] == n)
        assert problems(hutch) == []
    manifest(hutch, "version: 1\nevents: {kep: 1d}")
    hutch.refused("create", mentions="keep")


def test_a_flood_is_counted_through_a_crash_and_crowds_out_nothing(hutch):
    manifest(hutch, "version: 1\nevents: {burst: 5, rate: 1}")
    box, other = hutch.create(), hutch.create()

    def flood():
        for _ in range(40):
            box.api.get(f"{box.url}/files/stat", path=".")

    flood()
    for _ in range(10):
        box.ok("true")
    hutch.crash()
    hutch.daemon()
    flood()
    box.write("f", b"")
    other.api.get(f"{other.url}/files/stat", path=".")
    hutch("rm", box.id)
    summaries = [event["data"] for event in box.events("events.summary")]
    assert {summary["type"] for summary in summaries} == {"file.stat"}
    assert len(box.events("file.stat")) + sum(summary["count"] for summary in summaries) == 80
    assert len(box.events("command.started")) == len(box.events("command.ended")) == 10
    assert box.events("file.write")
    assert other.events("file.stat")
    assert box.events()[-1]["type"] == "box.ended"
    assert problems(hutch) == []


def test_filters_agree_with_reading_everything(hutch):
    hutch.daemon()
    day, types = 86400000, ["tool.called", "file.read", "file.write", "filed"]
    rows = [
        # The clock goes back once.
        (
            n,
            (40000 + n // 100 % 90) * day,
            types[n % 4],
            f"b{n % 7}",
            f"s{n % 2}",
            f"w{n // 5000}",
            "rare" if n % 4001 == 0 else "usual",
        )
        for n in range(1, 12001)
    ]
    with database(hutch) as db:
        db.executemany(
            "INSERT INTO events (seq, time, type, box, session, workflow, principal, source, data) "
            "VALUES (?, ?, ?, ?, ?, ?, ?, 'host', '{}')",
            rows,
        )
    hutch.daemon()
    day_11 = {"since": "2079-07-19", "until": "2079-07-19T03:00:00.5+02:00"}
    for query, suits in [
        ({"principal": "rare"}, lambda r: r[6] == "rare"),
        (
            {"type": "file.*", "box": "b3", "workflow": "w2"},
            lambda r: r[2].startswith("file.") and r[3] == "b3" and r[5] == "w2",
        ),
        (day_11, lambda r: r[1] == 40011 * day),
        (day_11 | {"type": "filed"}, lambda r: r[1] == 40011 * day and r[2] == "filed"),
        ({"type": "tool.called", "session": "s1"}, lambda r: False),
        ({"type": "file"}, lambda r: False),
        ({"until": "1h"}, lambda r: False),
    ]:
        found = [event["seq"] for event in hutch.api.items("/v1/events", limit=70, **query)]
        assert found == [row[0] for row in rows if suits(row)], query
    shown = hutch("events", "--json", "--principal", "rare", "--type", "file*", "--since", "1h").out
    assert [json.loads(line)["seq"] for line in shown.splitlines()] == [4001, 8002]
    assert hutch("events", "-f", "--until", "1h").out == ""
    hutch.refused("events", "--since", "2030-02-30", mentions="a time or a duration")


def test_a_key_sees_and_replays_only_its_own(hutch):
    manifest(hutch)
    owners = hutch.create()
    alice = remote(hutch, "--principal", "alice")
    box = alice.create()
    box.ok("echo mine")
    assert {event["box"] for event in alice.items("/v1/events", principal="alice")} == {box.id}
    assert alice.refused("GET", "/v1/events", principal=hutch.daemon()["principal"])[0] == 403
    assert alice.refused("GET", "/v1/audit")[0] == 403
    assert "same" in hutch("replay", box.id, env=alice.env).out
    assert alice.refused("POST", "/v1/boxes", {"replay_of": owners.id}) == (404, "no_such_box")
    assert alice.refused("POST", "/v1/boxes", {"replay_of": box.id, "image": "host"})[0] == 400


def test_events_carry_a_valid_trace(hutch):
    box = hutch("create", "--", "true", env={"TRACEPARENT": TRACE}).out.strip()
    for header in TRACE, f"01{TRACE[2:]}-more", TRACE.upper(), f"00-{'0' * 32}{TRACE[35:]}":
        hutch.api.post(f"/v1/boxes/{box}/exec", {"argv": ["true"]}, headers={"traceparent": header})
    hutch("exec", box, "--", "true", env={"TRACEPARENT": f"{TRACE}\r\nHost: other"})
    events = [e for e in hutch.api.items("/v1/events") if e["type"] != "command.ended"]
    assert [event.get("traceparent") for event in events] == [TRACE] * 4 + [None] * 3
