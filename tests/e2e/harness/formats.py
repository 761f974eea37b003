"""The state's database as earlier releases wrote it."""

import contextlib
import sqlite3

from .install import Hutch

# What each format added. A released format never changes.
ADDED = {
    1: """
        CREATE TABLE boxes (seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, name TEXT,
            state TEXT NOT NULL, session TEXT NOT NULL, workflow TEXT NOT NULL,
            request_key TEXT UNIQUE, ended_at INTEGER, record TEXT NOT NULL);
        CREATE INDEX boxes_by_name ON boxes (name) WHERE name IS NOT NULL;
        CREATE INDEX boxes_alive ON boxes (seq) WHERE state <> 'ended';
        CREATE TABLE processes (box TEXT NOT NULL, id INTEGER NOT NULL, running INTEGER NOT NULL,
            record TEXT NOT NULL, PRIMARY KEY (box, id)) WITHOUT ROWID;
        CREATE TABLE outputs (box TEXT NOT NULL, lane INTEGER NOT NULL, start INTEGER NOT NULL,
            bytes BLOB NOT NULL, PRIMARY KEY (box, lane));
        CREATE TABLE events (seq INTEGER PRIMARY KEY, time INTEGER NOT NULL, type TEXT NOT NULL,
            source TEXT NOT NULL, box TEXT NOT NULL, session TEXT NOT NULL, workflow TEXT NOT NULL,
            principal TEXT NOT NULL, names_box TEXT, data TEXT NOT NULL);
        CREATE INDEX events_by_box ON events (box);
        CREATE INDEX events_by_name ON events (names_box) WHERE names_box IS NOT NULL;
    """,
    2: """
        CREATE TABLE sealed (name TEXT PRIMARY KEY, created_at INTEGER NOT NULL,
            updated_at INTEGER NOT NULL, bytes BLOB NOT NULL);
        CREATE TABLE traffic (box TEXT PRIMARY KEY, record TEXT NOT NULL) WITHOUT ROWID;
    """,
    3: """
        CREATE TABLE images (seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE,
            record TEXT NOT NULL);
        CREATE TABLE image_names (name TEXT PRIMARY KEY, image TEXT NOT NULL) WITHOUT ROWID;
        CREATE TABLE build_steps (key TEXT PRIMARY KEY, image TEXT NOT NULL) WITHOUT ROWID;
        CREATE TABLE snapshots (seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, name TEXT UNIQUE,
            record TEXT NOT NULL);
        CREATE TABLE projects (seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE,
            record TEXT NOT NULL);
        CREATE TABLE drive (path TEXT NOT NULL, version INTEGER NOT NULL, content TEXT UNIQUE,
            record TEXT NOT NULL, PRIMARY KEY (path, version));
        CREATE TABLE drive_use (family TEXT PRIMARY KEY, bytes INTEGER NOT NULL) WITHOUT ROWID;
    """,
    4: """
        CREATE TABLE keys (seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, record TEXT NOT NULL);
        CREATE TABLE settings (name TEXT PRIMARY KEY, value INTEGER NOT NULL) WITHOUT ROWID;
    """,
}


def turn_back(hutch: Hutch, version: int, then: str = "") -> None:
    """Stops the daemon, and leaves only the tables, columns and indexes of that format. `then` is
    SQL for what the records themselves lacked."""
    hutch.stop_daemon()
    with (
        hutch.identity.acting(),
        contextlib.closing(sqlite3.connect(hutch.home / "state/state.db")) as today,
        contextlib.closing(sqlite3.connect(":memory:")) as old,
    ):
        old.executescript("".join(ADDED[each] for each in range(1, version + 1)))
        tables = old.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        for (table,) in tables:
            columns = [row[1] for row in old.execute(f"PRAGMA table_info({table})")]
            old.executemany(
                f"INSERT INTO {table} VALUES ({', '.join('?' * len(columns))})",
                today.execute(f"SELECT {', '.join(columns)} FROM {table}"),
            )
        old.executescript(f"{then}; PRAGMA user_version = {version}")
        old.backup(today)
